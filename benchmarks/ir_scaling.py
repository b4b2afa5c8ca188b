"""Shows that the IR's tools take linear time: `python -m benchmarks.ir_scaling`."""

from __future__ import annotations

import gc
import pickle
import time
from collections.abc import Callable
from typing import Any

from sampan import prims
from sampan.base.dtypes import f32
from sampan.ir import Block, Builder, Operation, TensorType, Value, apply_patterns, parse, rewrite, verify

SHORT, LONG, REPEATS = 10_000, 100_000, 3


def chain(length: int) -> Block:
    """`length` negations in a row."""
    block = Block([TensorType((4,), f32)])
    with Builder(block) as builder:
        (x,) = block.args
        for _ in range(length):
            x = -x
        builder.create(prims.YIELD.name, [x])
    return block


@rewrite(prims.negate)
def cancel_negations(op: Operation) -> Value | None:
    """-(-x)  ->  x"""
    inner = op.operand(0).defined_by(prims.negate)
    return inner.operand(0) if inner else None


def measure(length: int) -> dict[str, float]:
    """The CPU seconds that each step takes on one chain."""
    seconds = {}

    def timed(name: str, step: Callable[[], Any]) -> Any:
        gc.collect()
        start = time.process_time()
        result = step()
        seconds[name] = time.process_time() - start
        return result

    block = timed("build", lambda: chain(length))
    timed("verify", lambda: verify(block))
    text = timed("print", lambda: str(block))
    timed("parse", lambda: parse(text, verify=False))
    timed("clone", block.clone)
    timed("pickle", lambda: pickle.loads(pickle.dumps(block)))
    timed("rewrite", lambda: apply_patterns(block, [cancel_negations]))
    return seconds


def best_of_several(length: int) -> dict[str, float]:
    runs = [measure(length) for _ in range(REPEATS)]
    return {step: min(run[step] for run in runs) for step in runs[0]}


def main() -> None:
    short, long = best_of_several(SHORT), best_of_several(LONG)
    print(f"| Step | {SHORT:,} ops, ms | {LONG:,} ops, ms | Ratio |\n|---|--:|--:|--:|")
    for step in short:
        print(
            f"| {step} | {short[step] * 1e3:.0f} | {long[step] * 1e3:.0f} | {long[step] / short[step]:.1f} |"
        )


if __name__ == "__main__":
    main()
