"""Data movement as indexing: one primitive reads its operand at an expression of the result's index."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sampan.base.dtypes import Array, DType, i64
from sampan.base.errors import SampanError
from sampan.ir import Builder, Expr, Operation, Shape, Size, TensorType, Value, sizes
from sampan.prims.checks import abbreviated, assume, require, require_equal, simpler
from sampan.prims.primitive import Primitive, as_shape, constant, from_sizes, static


def axis_symbols(shape: Shape) -> Shape:
    """The index of an element of a tensor of this shape. An axis of size 1 has only position 0."""
    return tuple(0 if size == 1 else sizes.axis_symbol(axis) for axis, size in enumerate(shape))


def at_index(size: Size, index: Sequence[Size]) -> Size:
    """An expression over axis symbols, at the given index."""
    return sizes.substitute(size, {f"i{axis}": position for axis, position in enumerate(index)})


def within(size: Size, shape: Shape) -> Size:
    """An expression over axis symbols, simplified for indices inside `shape`."""
    return sizes.simplify(size, {f"i{axis}": extent for axis, extent in enumerate(shape)})


def _grid(size: Size, shape: tuple[int, ...]) -> Any:
    return sizes.evaluate(size, {f"i{n}": grid for n, grid in enumerate(np.indices(shape, sparse=True))})


def _evaluate_view(x: Array, shape: tuple[int, ...], index: Shape) -> Array:
    if 0 in shape:
        return np.empty(shape, x.dtype)
    positions = [np.asarray(_grid(size, shape)) for size in index]
    assert all(p.min() >= 0 and p.max() < n for p, n in zip(positions, x.shape)), "a view leaves its operand"
    # Weights are large, so share their memory wherever strides can express the view.
    offset = sizes.total(size * stride for size, stride in zip(index, x.strides))
    strides = [sizes.coefficient(offset, sizes.axis_symbol(axis)) for axis in range(len(shape))]
    if x.dtype != object and x.ndim and all(isinstance(stride, int) for stride in strides):
        start = x[tuple(slice(p.flat[0], None) for p in positions)]
        return np.lib.stride_tricks.as_strided(start, shape, strides, writeable=False)  # type: ignore[arg-type]
    return np.broadcast_to(np.asarray(x[tuple(positions)], x.dtype), shape)


VIEW = Primitive("view", lambda x, shape, index: TensorType(shape, x.dtype), _evaluate_view, _evaluate_view)
INDICES = Primitive(
    "indices",
    lambda shape, value: TensorType(shape, i64),
    lambda shape, value: np.broadcast_to(_grid(value, shape), shape),
)


def _valid(shape: Sequence[Size]) -> Shape:
    for size in shape:
        require(size, "a size must not be negative, but is {}", [size])
    return as_shape(shape)


def view(x: Value, shape: Sequence[Size], index: Callable[..., Sequence[Size]]) -> Value:
    """`result[i, j, ...] = x[index(i, j, ...)]`. The caller sees to it that the index stays inside `x`."""
    shape = _valid(shape)
    source = as_shape(index(*axis_symbols(shape)))
    assert len(source) == x.rank, f"a view of a tensor of rank {x.rank} has the index {source}"
    source = tuple(0 if size == 1 else position for position, size in zip(source, x.shape))
    if inner := x.defined_by(INDICES):
        return INDICES.build(shape=shape, value=within(at_index(inner.attrs["value"], source), shape))
    if inner := x.defined_by(VIEW):
        x, source = inner.operand(0), tuple(at_index(size, source) for size in inner.attrs["index"])
    source = tuple(within(size, shape) for size in source)
    if shape == x.shape and source == axis_symbols(shape):
        return x
    return VIEW.build(x, shape=shape, index=source)


def indices(shape: Sequence[Size], value: Callable[..., Size]) -> Value:
    """The int64 tensor `result[i, j, ...] = value(i, j, ...)`."""
    shape = _valid(shape)
    return INDICES.build(shape=shape, value=as_shape([value(*axis_symbols(shape))])[0])


def iota(size: Size, axis: int = 0, rank: int = 1) -> Value:
    """0, 1, 2, ... along one axis of a tensor whose other sizes are 1."""
    axis = normal_axis(axis, rank)
    return indices([size if other == axis else 1 for other in range(rank)], lambda *index: index[axis])


def full(shape: Sequence[Size], value: float | Size, dtype: DType) -> Value:
    """A tensor of one repeated number. A symbolic one needs an integer `dtype`."""
    with np.errstate(all="ignore"):
        scalar = from_sizes([value], dtype, ()) if isinstance(value, Expr) else constant(value, dtype)
    return view(scalar, shape, lambda *_: ())


def normal_axis(axis: int, rank: int) -> int:
    """An axis counted from the front. As in Paddle, a 0-D tensor has an axis 0 and -1."""
    if not -max(rank, 1) <= axis < max(rank, 1):
        raise SampanError(f"axis {axis} is out of range for a tensor of rank {rank}")
    return axis % max(rank, 1)


def replaced(shape: Sequence[Size], axis: int, size: Size) -> Shape:
    """A shape or an index with one entry changed."""
    return (*shape[:axis], size, *shape[axis:][1:])


def transpose(x: Value, order: Sequence[int]) -> Value:
    """Axis `k` of the result is axis `order[k]` of `x`."""
    order = [normal_axis(axis, x.rank) for axis in order]
    if sorted(order) != list(range(x.rank)):
        raise SampanError(f"{order} is not a permutation of {x.rank} axes")
    shape = [x.shape[axis] for axis in order]
    return view(x, shape, lambda *index: [index[order.index(axis)] for axis in range(x.rank)])


def move_axis(x: Value, source: int, destination: int) -> Value:
    order = list(range(x.rank))
    if order:
        order.insert(normal_axis(destination, x.rank), order.pop(normal_axis(source, x.rank)))
    return transpose(x, order)


def narrow(x: Value, axis: int, start: Size, count: Size, step: Size = 1) -> Value:
    """`count` positions along one axis: `start`, `start + step`, ..., which must lie inside `x`."""
    axis = normal_axis(axis, x.rank)
    return view(x, replaced(x.shape, axis, count), lambda *i: replaced(i, axis, start + i[axis] * step))


def reshape(x: Value, shape: Sequence[Size]) -> Value:
    """The same elements in row-major order. One size may be -1: whatever is left."""
    count = sizes.product(x.shape)
    if -1 in shape:
        axis = list(shape).index(-1)
        shape = replaced(shape, axis, count // sizes.product(replaced(shape, axis, 1)))
    shape = _valid(shape)
    require_equal(count, sizes.product(shape), "cannot reshape {} elements into {}")

    def source(*index: Size) -> list[Size]:
        result: list[Size] = [0] * x.rank
        for old, new in _matching_runs(x.shape, shape):
            flat: Size = 0
            for axis in new:
                flat = flat * shape[axis] + index[axis]
            for axis in reversed(old[1:]):
                above = within(flat // x.shape[axis], shape)
                result[axis], flat = flat - above * x.shape[axis], above
            if old:
                result[old[0]] = flat
        return result

    return view(x, shape, source)


def _matching_runs(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """Cut both shapes wherever the products so far agree, so that few digits need a division."""
    runs: list[tuple[list[int], list[int]]] = []
    left, right = ([axis for axis, size in enumerate(shape) if size != 1] for shape in (old, new))
    while left and right:
        ends = [(a, b) for a in range(1, len(left) + 1) for b in range(1, len(right) + 1)]
        equal = (
            (a, b)
            for a, b in ends
            if sizes.product(old[n] for n in left[:a]) == sizes.product(new[n] for n in right[:b])
        )
        a, b = next(equal, ends[-1])
        runs.append((left[:a], right[:b]))
        left, right = left[a:], right[b:]
    return runs


def expand_rank(x: Value, rank: int) -> Value:
    """Leading axes of size 1, up to this rank."""
    extra = rank - x.rank
    return view(x, (1,) * extra + x.shape, lambda *index: index[extra:]) if extra > 0 else x


def with_shape(x: Value, shape: Sequence[Size]) -> Value:
    """The same tensor, after a check that it has this shape, typed as having it."""
    if x.rank != len(shape):
        raise SampanError(f"expected the shape {list(shape)}, got {list(x.shape)}")
    for have, want in zip(x.shape, shape):
        require_equal(have, want)
    return view(x, shape, lambda *index: index)


def _can_be_equal(a: Size, b: Size) -> bool:
    return not sizes.at_least(a, b + 1) and not sizes.at_least(b, a + 1)


_MISMATCH = "sizes {} and {} do not broadcast: they must be equal, or one of them 1"


def _broadcast_size(a: Size, b: Size) -> Size:
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    require(-sizes.minimum(abs(a - b), abs(a - 1), abs(b - 1)), _MISMATCH, (a, b))
    if isinstance(a, int) or isinstance(b, int):
        return simpler(a, b)
    if Builder.current().speculate and _can_be_equal(a, b):
        assume(sizes.minimum(a - b, b - a))
        return simpler(a, b)
    return abbreviated(sizes.maximum(a, b) * sizes.minimum(a, b, 1))


def broadcast_shapes(*shapes: Shape) -> Shape:
    """NumPy's rule."""
    result: list[Size] = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis in range(-len(shape), 0):
            result[axis] = _broadcast_size(result[axis], shape[axis])
    return tuple(result)


def broadcast_to(x: Value, shape: Sequence[Size]) -> Value:
    """Repeat `x` along new leading axes, and along those of size 1."""
    if x.rank > len(shape):
        raise SampanError(f"cannot broadcast the shape {list(x.shape)} to {list(shape)}")
    x = expand_rank(x, len(shape))
    steps: list[Size] = []
    for have, want in zip(x.shape, shape):
        step: Size = 1
        if have not in (1, want):
            require(-sizes.minimum(abs(have - want), abs(have - 1)), _MISMATCH, (have, want))
            if not isinstance(have, int):
                if Builder.current().speculate and _can_be_equal(have, want):
                    assume(sizes.minimum(have - want, want - have))
                else:
                    step = sizes.minimum(have - 1, 1)
        steps.append(step)
    return view(x, shape, lambda *index: [position * step for position, step in zip(index, steps)])


def broadcast(*values: Value) -> list[Value]:
    """The values at one rank, each size either the common one or a literal 1."""
    shape = broadcast_shapes(*(value.shape for value in values))
    ranked = [expand_rank(value, len(shape)) for value in values]
    return [broadcast_to(x, [1 if n == 1 else size for n, size in zip(x.shape, shape)]) for x in ranked]


def common_shape(types: Sequence[TensorType]) -> Shape:
    """The shape that operands prepared by `broadcast` share."""
    result = []
    for column in zip(*(type.shape for type in types), strict=True):
        if len(distinct := set(column) - {1}) > 1:
            raise SampanError(_MISMATCH.format(*distinct))
        result.append(distinct.pop() if distinct else 1)
    return tuple(result)


def storage_of(x: Value) -> Value:
    """The value that holds `x`'s elements: its operand, if it is a view that keeps them all."""
    op = x.defined_by(VIEW)
    return op.operand(0) if op and sizes.product(x.shape) == sizes.product(op.operand(0).shape) else x


def permuted_axes(view: Operation) -> list[int | None] | None:
    """If a view only reorders axes, and adds or drops some of size 1: where each axis of its operand went."""
    shape = view.result().shape
    axis_of = {symbol: axis for axis, symbol in enumerate(axis_symbols(shape)) if symbol != 0}
    axes = [axis_of.pop(position, None) for position in view.attrs["index"]]
    kept = tuple(1 if axis is None else shape[axis] for axis in axes)
    return axes if not axis_of and kept == view.operand(0).shape else None


def static_size(x: Value, axis: int, what: str) -> int:
    return static([x.shape[axis]], what)[0]
