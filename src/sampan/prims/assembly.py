"""Primitives that put tensors together or pick them apart by position."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sampan.base.dtypes import Array, i64
from sampan.base.errors import SampanError
from sampan.ir import Size, TensorType, Value, sizes
from sampan.prims.checks import require, require_equal
from sampan.prims.elementwise import cast
from sampan.prims.primitive import Primitive, as_shape, constant_of, contents_of, from_sizes
from sampan.prims.views import broadcast, common_shape, normal_axis, replaced, view, with_shape

OUT_OF_RANGE = "an index is out of range"


def _concat_type(*parts: TensorType, axis: int) -> TensorType:
    if len({(part.dtype, replaced(part.shape, axis, 0)) for part in parts}) != 1:
        raise SampanError("concat takes tensors of one type that differ in size along one axis only")
    length = sizes.total(part.shape[axis] for part in parts)
    return TensorType(replaced(parts[0].shape, axis, length), parts[0].dtype)


def _join(*parts: Array, axis: int) -> Array:
    return np.concatenate(parts, axis)


CONCAT = Primitive("concat", _concat_type, _join, _join)


def concat(parts: Sequence[Value], axis: int) -> Value:
    if len({part.rank for part in parts}) != 1 or parts[0].rank == 0:
        raise SampanError(f"cannot concatenate the shapes {[list(part.shape) for part in parts]}")
    axis = normal_axis(axis, parts[0].rank)
    shape = replaced(parts[0].shape, axis, 0)
    message = "concatenated tensors must agree on their other axes, but have sizes {} and {}"
    for part in parts[1:]:
        shape = tuple(require_equal(a, b, message) for a, b in zip(shape, replaced(part.shape, axis, 0)))
    parts = [part for part in parts if part.shape[axis] != 0] or parts[:1]
    parts = [with_shape(part, replaced(shape, axis, part.shape[axis])) for part in parts]
    return CONCAT.build(*parts, axis=axis) if len(parts) > 1 else parts[0]


def stack(parts: Sequence[Value], axis: int = 0) -> Value:
    at = normal_axis(axis, parts[0].rank + 1)
    slices = [view(x, (*x.shape[:at], 1, *x.shape[at:]), lambda *i: i[:at] + i[at + 1 :]) for x in parts]
    return concat(slices, at)


PAD = Primitive(
    "pad",
    lambda x, widths, fill: TensorType(tuple(n + a + b for n, (a, b) in zip(x.shape, widths)), x.dtype),
    lambda x, widths, fill: np.pad(x, widths, constant_values=fill),
)


def pad(x: Value, widths: Sequence[tuple[Size, Size]], fill: float = 0) -> Value:
    """`widths[axis]` elements of `fill` before and after each axis."""
    assert len(widths) == x.rank
    flat = [width for pair in widths for width in pair]
    for width in flat:
        require(width, "padding must not be negative, but is {}", [width])
    if all(width == 0 for width in flat):
        return x
    return PAD.build(x, widths=tuple(map(as_shape, widths)), fill=x.dtype.type(fill).item())


def _evaluate_gather(x: Array, *positions: Array) -> Array:
    if any(((p < 0) | (p >= size)).any() for p, size in zip(np.broadcast_arrays(*positions), x.shape)):
        raise SampanError(OUT_OF_RANGE)
    return x[positions]


GATHER = Primitive(
    "gather",
    lambda x, *positions: TensorType(common_shape(positions) + x.shape[len(positions) :], x.dtype),
    _evaluate_gather,
)


def gather(x: Value, *positions: Value) -> Value:
    """NumPy's `x[p0, p1, ...]` on the leading axes. A negative or too large position is an error."""
    if not 0 < len(positions) <= x.rank:
        raise SampanError(f"cannot index a tensor of rank {x.rank} along {len(positions)} axes")
    positions = tuple(broadcast(*(cast(position, i64) for position in positions)))
    known, chosen = contents_of(x), [array for p in positions if (array := constant_of(p)) is not None]
    if known is not None and len(chosen) == len(positions):
        picked = np.asarray(_evaluate_gather(known, *chosen), object)
        return from_sizes(list(picked.flat), x.dtype, picked.shape)
    count = sizes.product(common_shape([position.tensor_type for position in positions]))
    for size in x.shape[: len(positions)]:
        require(size - sizes.minimum(count, 1), OUT_OF_RANGE)
    return GATHER.build(x, *positions)


def _evaluate_scatter(x: Array, rows: Array, updates: Array, combine: str) -> Array:
    if ((rows < 0) | (rows >= len(x))).any():
        raise SampanError(OUT_OF_RANGE)
    result = x.copy()
    if combine == "replace":
        result[rows] = updates
    else:
        getattr(np, combine).at(result, rows, updates)
    return result


SCATTER = Primitive("scatter", lambda x, rows, updates, combine: x, _evaluate_scatter)


def scatter(x: Value, rows: Value, updates: Value, combine: str = "replace") -> Value:
    """A copy of `x` in which, for each `k` in turn, row `rows[k]` meets `updates[k]`.

    `combine` is "replace", "add", "multiply", "maximum" or "minimum". A row outside `x` is an error.
    """
    assert rows.rank == 1
    updates = with_shape(cast(updates, x.dtype), rows.shape + x.shape[1:])
    return SCATTER.build(x, cast(rows, i64), updates, combine=combine)
