"""Small pieces that several families of ops are built from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from sampan import prims
from sampan.base.dtypes import COMPUTE_DTYPES, DType, f32, i64
from sampan.base.errors import SampanError
from sampan.ir import Shape, Size, Value, sizes

T = TypeVar("T")


def carried(dtype: DType) -> DType:
    """The type that holds values of `dtype` inside a lowered program."""
    if dtype.name in ("float16", "bfloat16"):
        return f32
    if dtype not in COMPUTE_DTYPES:
        raise SampanError(f"the element type {dtype} is not supported")
    return dtype


def promoted(*values: Value) -> list[Value]:
    """The values in one type: the widest float if there is one, else the widest integer.

    As in Paddle, a 0-D tensor does not widen a larger one of its own kind.
    """
    kinds = [[x for x in values if x.dtype.kind in kind] for kind in ("f", "iu", "b")]
    leading = next(group for group in kinds if group)
    dtype = np.result_type(*(x.dtype for x in [x for x in leading if x.rank] or leading))
    return [prims.cast(x, dtype) for x in values]


def floating(x: Value) -> Value:
    """`x`, as float32 unless it is a float already."""
    return x if x.dtype.kind == "f" else prims.cast(x, f32)


def scalar(x: Value, dtype: DType | None = None) -> Value:
    """A one-element tensor of any rank as a 0-D one."""
    return prims.cast(prims.reshape(x, ()), dtype or x.dtype)


def one_of(name: str, value: str, choices: dict[str, T]) -> T:
    """What a string attribute selects."""
    if value not in choices:
        raise SampanError(f"`{name}` must be one of {', '.join(choices)}, got {value!r}")
    return choices[value]


def normal_axes(axes: Sequence[int], rank: int) -> list[int]:
    """The axes to reduce, counted from the front and in order. None at all means every axis."""
    return sorted({prims.normal_axis(axis, rank) for axis in axes}) if axes and rank else list(range(rank))


def without(shape: Sequence[Size], *axes: int) -> Shape:
    """A shape or an index with these axes, counted from the front, left out."""
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def insert_axis(x: Value, axis: int) -> Value:
    """A new axis of size 1, which is axis `axis` of the result."""
    axis = prims.normal_axis(axis, x.rank + 1)
    return prims.view(x, (*x.shape[:axis], 1, *x.shape[axis:]), lambda *index: without(index, axis))


def select(x: Value, axis: int, position: Size) -> Value:
    """The slice at one position along an axis, without that axis. The position must lie inside `x`."""
    axis = prims.normal_axis(axis, x.rank)
    return prims.view(x, without(x.shape, axis), lambda *index: (*index[:axis], position, *index[axis:]))


def flattened(x: Value) -> Value:
    return prims.reshape(x, [sizes.product(x.shape)])


def along(x: Value, axis: int, rank: int) -> Value:
    """A vector laid along one axis of a tensor of this rank, ready to broadcast."""
    return prims.reshape(
        x, prims.replaced((1,) * rank, prims.normal_axis(axis, rank), sizes.product(x.shape))
    )


def wrapped(positions: Value, size: Size) -> Value:
    """Positions as int64, with the negative ones counted from the end."""
    positions = prims.cast(positions, i64)
    return prims.where(positions < 0, positions + size, positions)


def take(x: Value, positions: Value, axis: int) -> Value:
    """NumPy's `take`, for positions that are not negative."""
    axis = prims.normal_axis(axis, x.rank)
    rows, count = prims.gather(prims.move_axis(x, axis, 0), positions), positions.rank
    return prims.transpose(
        rows, [*range(count, count + axis), *range(count), *range(count + axis, rows.rank)]
    )


def take_along(x: Value, positions: Value, axis: int) -> Value:
    """NumPy's `take_along_axis`, for positions that are not negative and have the result's shape."""
    axis = prims.normal_axis(axis, x.rank)
    grid = [prims.iota(size, other, x.rank) for other, size in enumerate(positions.shape)]
    return prims.gather(x, *grid[:axis], positions, *grid[axis + 1 :])


def require_true(condition: Value, message: str) -> None:
    """Fail, when the model runs, unless every element is true."""
    holds = prims.reduce(prims.cast(condition, np.dtype(bool)), prims.minimum, range(condition.rank))
    known = prims.constant_of(holds)
    prims.require((prims.read_size(holds, 0) if known is None else int(known.item())) - 1, message)


def checked(positions: Value, size: Size) -> Value:
    """Positions as int64. Reading one that is not in `range(size)` is an error."""
    return prims.gather(prims.iota(size), positions)


def broadcast_all(*values: Value) -> list[Value]:
    """The values, all with the same shape."""
    shape = prims.broadcast_shapes(*(x.shape for x in values))
    return [prims.broadcast_to(x, shape) for x in values]


def flipped(x: Value, *axes: int) -> Value:
    """`x` reversed along these axes."""
    chosen = {prims.normal_axis(axis, x.rank) for axis in axes}
    return prims.view(
        x,
        x.shape,
        lambda *index: [x.shape[axis] - 1 - i if axis in chosen else i for axis, i in enumerate(index)],
    )


def is_nan(x: Value) -> Value:
    return prims.not_equal(x, x)


def documented(summary: str, output: str, /, **arguments: str) -> Callable[[T], T]:
    """Give a function that a factory makes the docstring that it would have if written out."""

    def attach(function: T) -> T:
        described = "".join(f"    {name}: {text}\n" for name, text in arguments.items())
        function.__doc__ = f"{summary}\n\nArgs:\n{described}\nReturns:\n    {output}\n"
        return function

    return attach
