"""Counted loops that stack what each pass gives."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sampan import prims
from sampan.base.dtypes import DType, i64
from sampan.ir import Size, Value
from sampan.ops.common import insert_axis


def over_time(
    steps: Size,
    state: Sequence[Value],
    advance: Callable[..., Sequence[Value]],
    *,
    reverse: bool = False,
) -> tuple[Value, list[Value]]:
    """Run `state = advance(t, *state)` for each `t`. Gives `state[0]` after each step, and the last state."""

    def body(done: Value, history: Value, *state: Value) -> list[Value]:
        t = steps - 1 - done if reverse else done
        after = [prims.with_shape(new, old.shape) for new, old in zip(advance(t, *state), state, strict=True)]
        history = prims.scatter(history, insert_axis(t, -1), insert_axis(after[0], 0))
        return [done + 1 < steps, done + 1, history, *after]

    start, blank = prims.constant(0, i64), prims.full((steps, *state[0].shape), 0, state[0].dtype)
    _, history, *last = prims.loop(start < steps, [start, blank, *state], body)
    return history, last


def for_each(shape: Sequence[Size], dtype: DType, row: Callable[[Value], Value]) -> Value:
    """The tensor whose row `k` is `row(k)`. Each row may do its own amount of work."""
    return over_time(shape[0], [prims.full(shape[1:], 0, dtype)], lambda k, _: [row(k)])[0]


def largest(counts: Value) -> Size:
    """The largest element as a size, and at least 0."""
    return prims.read_size(prims.maximum(prims.reduce(counts, prims.maximum, range(counts.rank)), 0), 0)
