"""A pass from outside the package. A greedy decoder only wants the best class, so it needs no softmax."""

from pathlib import Path

import numpy as np

import sampan
from sampan.ir import Declined, Operation, PassManager, Program, RewriteEvent, Value, apply_patterns, rewrite


@rewrite("pd_op.softmax")
def fetch_logits(op: Operation) -> Value | Declined:
    """fetch(softmax(x))  ->  fetch(x)"""
    if op.attrs["axis"] != -1:
        return Declined("it is not over the classes")
    if any(user.name != "pd_op.fetch" for user in op.result().users):
        return Declined("another op needs the probabilities")
    return op.operand(0)


def drop_final_softmax(program: Program) -> None:
    log: list[RewriteEvent] = []
    apply_patterns(program.block, [fetch_logits], log)
    print(*log, sep="\n")


def main() -> None:
    original = sampan.load(Path(__file__).parents[1] / "demo" / "model")
    program = original.clone()

    manager = PassManager([drop_final_softmax], verify=True)
    manager.run(program)
    print(manager.report())

    lines = np.random.default_rng(0).uniform(-1, 1, (2, 1, 32, 64)).astype("float32")
    logits, probabilities = sampan.compile(program)(lines), sampan.compile(original)(lines)
    assert logits.max() > 1
    assert np.array_equal(logits.argmax(-1), probabilities.argmax(-1))


if __name__ == "__main__":
    main()
