"""An op from outside the package: a softmax with a temperature takes the place of a model's own."""

from pathlib import Path

import numpy as np

import sampan
from sampan import prims
from sampan.ir import Builder, Operation, Value, apply_patterns, rewrite
from sampan.ops import documents, op


@op(name="custom_op.tempered_softmax")
def tempered_softmax(x: Value, *, temperature: float = 1.0) -> Value:
    """Turns scores into probabilities along the last axis.

    Args:
        x: The scores.
        temperature: Above 1, it makes the probabilities more even.

    Returns:
        out: Probabilities that add up to 1.
    """
    if temperature <= 0:
        raise sampan.SampanError(f"the temperature must be positive, got {temperature}")
    weights = prims.exp((x - prims.reduce(x, prims.maximum, [-1])) / temperature)
    return weights / prims.reduce(weights, prims.add, [-1])


@rewrite("pd_op.softmax")
def warm_up(softmax: Operation) -> Value:
    """softmax(x)  ->  tempered_softmax(x)"""
    types, attrs = [softmax.result().type], {"temperature": 2.0}
    return Builder.current().create("custom_op.tempered_softmax", softmax.operands, types, attrs).result()


def main() -> None:
    print(documents.render("custom_op.tempered_softmax"))
    original = sampan.load(Path(__file__).parents[1] / "demo" / "model")
    program = original.clone()
    apply_patterns(program.block, [warm_up])

    lines = np.random.default_rng(0).uniform(-1, 1, (2, 1, 32, 64)).astype("float32")
    roots = np.sqrt(sampan.compile(original)(lines))
    assert np.allclose(sampan.compile(program)(lines), roots / roots.sum(-1, keepdims=True), atol=1e-5)


if __name__ == "__main__":
    main()
