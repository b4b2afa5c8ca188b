"""Ops that make tensors from numbers and shapes."""

from collections.abc import Sequence

import numpy as np

from sampan import prims
from sampan.base.dtypes import DType, f32, f64, i32, i64
from sampan.ir import Value, sizes
from sampan.ops.common import along, checked, documented, insert_axis, require_true, scalar
from sampan.ops.registry import Extent, Sizes, op

_FILLED = "out: The filled tensor."
_SHAPE, _DTYPE = "The size of each axis.", "The element type of the result."


def literal(values: float | Sequence[float], dtype: DType) -> Value:
    """Numbers from a file, which stores them all as doubles: the largest int64 comes back as 2^63."""
    if dtype.kind in "iu":
        limits = np.iinfo(i64)
        whole = [int(min(max(value, limits.min), limits.max)) for value in np.ravel(values).tolist()]
        return prims.constant(np.array(whole, i64).astype(dtype).reshape(np.shape(values)))
    with np.errstate(over="ignore"):
        return prims.constant(np.array(values, f64).astype(dtype))


@op
def full(*, shape: list[int], value: float, dtype: DType = f32) -> Value:
    """Makes a tensor of one repeated number.

    Args:
        shape: The size of each axis.
        value: The number.
        dtype: The element type of the result.

    Returns:
        out: The filled tensor.
    """
    return prims.broadcast_to(literal(value, dtype), shape)


@op
def full_with_tensor(value: Value, shape: Sizes, *, dtype: DType = f32) -> Value:
    """Makes a tensor of one repeated number, where the number and the shape are computed.

    Args:
        value: The number, a tensor of one element.
        shape: The size of each axis.
        dtype: The element type of the result.

    Returns:
        out: The filled tensor.
    """
    return prims.broadcast_to(scalar(value, dtype), shape)


@op
def full_like(x: Value, value: Value, *, dtype: DType | None = None) -> Value:
    """Makes a tensor of one repeated number, shaped like another.

    Args:
        x: The tensor whose shape to copy.
        value: The number, a tensor of one element.
        dtype: The element type of the result, if not that of `x`.

    Returns:
        out: The filled tensor.
    """
    return prims.broadcast_to(scalar(value, dtype or x.dtype), x.shape)


@op
def fill(x: Value, value: Value) -> Value:
    """Sets every element to one number.

    Args:
        x: The tensor to fill.
        value: The number, a tensor of one element.

    Returns:
        out: The filled tensor.
    """
    return full_like(x, value)


@op
def full_batch_size_like(
    input: Value, *, shape: list[int], dtype: DType, value: float, input_dim_idx: int, output_dim_idx: int
) -> Value:
    """Makes a tensor of one repeated number, taking one of its sizes from another tensor.

    Args:
        input: The tensor that supplies a size.
        shape: The size of each axis. The one at `output_dim_idx` is replaced.
        dtype: The element type of the result.
        value: The number.
        input_dim_idx: The axis of `input` to measure.
        output_dim_idx: The axis of the result that gets that size.

    Returns:
        out: The filled tensor.
    """
    return prims.broadcast_to(
        literal(value, dtype), prims.replaced(shape, output_dim_idx, input.shape[input_dim_idx])
    )


@op
def full_int_array(*, value: list[int], dtype: DType = f32) -> Value:
    """Makes a vector of integers, which is how a constant shape or list of axes reaches an op.

    Args:
        value: The integers.
        dtype: The element type of the result.

    Returns:
        out: The vector.
    """
    return literal(value, dtype)


_LITERAL = {"shape": _SHAPE, "dtype": _DTYPE, "values": "The elements, in row-major order."}


@op
@documented("Makes a tensor from a list of numbers.", "out: The tensor.", **_LITERAL)
def assign_value(*, shape: list[int], dtype: DType, values: list[float]) -> Value:
    return prims.reshape(literal(values, dtype), shape)


@op
@documented(
    "Overwrites a tensor with a list of numbers.",
    "out: The new contents.",
    output="The tensor to overwrite.",
    **_LITERAL,
)
def assign_value_(output: Value, *, shape: list[int], dtype: DType, values: list[float]) -> Value:
    return assign_value(shape=shape, dtype=dtype, values=values)


@op
@documented(
    "Makes a tensor whose contents do not matter. They are zeros.", _FILLED, shape=_SHAPE, dtype=_DTYPE
)
def empty(shape: Sizes, *, dtype: DType = f32) -> Value:
    return prims.full(shape, 0, dtype)


@op
def empty_like(x: Value, *, dtype: DType | None = None) -> Value:
    """Makes a tensor shaped like another, whose contents do not matter. They are zeros.

    Args:
        x: The tensor whose shape to copy.
        dtype: The element type of the result, if not that of `x`.

    Returns:
        out: The filled tensor.
    """
    return prims.full(x.shape, 0, dtype or x.dtype)


_RANGE = {
    "start": "The first number, a tensor of one element.",
    "end": "Where to stop.",
    "step": "The distance between neighbours, which must not be zero.",
    "dtype": _DTYPE,
}
_ZERO_STEP = "the step of a range must not be zero"


@op
@documented("Counts from `start` up to, but not including, `end`.", "out: A vector of the numbers.", **_RANGE)
def arange(start: Value, end: Value, step: Value, *, dtype: DType = f64) -> Value:
    require_true(step, _ZERO_STEP)
    if all(x.dtype.kind == "i" for x in (start, end, step)) and isinstance(
        stride := prims.read_size(step), int
    ):
        first = prims.read_size(start)
        count = sizes.maximum(-((first - prims.read_size(end)) // stride), 0)
        return prims.cast(prims.indices([count], lambda i: first + i * stride), dtype)
    start, end, step = [scalar(x, dtype if dtype.kind == "f" else f64) for x in (start, end, step)]
    count = prims.read_size(prims.maximum(prims.cast(prims.ceil((end - start) / step), i64), 0), 0)
    return prims.cast(start + prims.cast(prims.iota(count), start.dtype) * step, dtype)


@op
def linspace(start: Value, stop: Value, number: Extent, *, dtype: DType) -> Value:
    """Spaces numbers evenly over an interval, both ends included.

    Args:
        start: The first number, a tensor of one element.
        stop: The last number.
        number: How many to make.
        dtype: The element type of the result.

    Returns:
        out: A vector of the numbers.
    """
    start, stop = (prims.cast(scalar(x, dtype), f64) for x in (start, stop))
    steps, last = prims.cast(prims.iota(number), f64), sizes.maximum(number - 1, 1)
    gap = (stop - start) / last
    return prims.cast(
        prims.where(steps < sizes.maximum(number // 2, 1), start + gap * steps, stop - gap * (last - steps)),
        dtype,
    )


@op
def logspace(start: Value, stop: Value, num: Extent, base: Value, *, dtype: DType) -> Value:
    """Raises a base to evenly spaced exponents.

    Args:
        start: The first exponent, a tensor of one element.
        stop: The last exponent.
        num: How many numbers to make.
        base: The base, a tensor of one element.
        dtype: The element type of the result.

    Returns:
        out: A vector of the powers.
    """
    return prims.cast(prims.power(scalar(base, f64), linspace(start, stop, num, dtype=f64)), dtype)


@op
def eye(num_rows: Extent, num_columns: Extent, *, dtype: DType = f32) -> Value:
    """Makes a matrix with ones on its diagonal and zeros elsewhere.

    Args:
        num_rows: The height.
        num_columns: The width, or -1 for a square.
        dtype: The element type of the result.

    Returns:
        out: The matrix.
    """
    columns = num_rows if num_columns == -1 else num_columns
    return prims.cast(prims.equal(prims.iota(num_rows, 0, 2), prims.iota(columns, 1, 2)), dtype)


@op
def one_hot(x: Value, num_classes: Extent) -> Value:
    """Turns each class number into a row of zeros with a single one.

    Args:
        x: Integers from 0 up to `num_classes`.
        num_classes: The length of each row.

    Returns:
        out: A float32 tensor with one more axis, the last.
    """
    return prims.cast(prims.equal(insert_axis(checked(x, num_classes), -1), prims.iota(num_classes)), f32)


@op
def meshgrid(inputs: list[Value]) -> list[Value]:
    """Makes coordinate grids from one vector for each axis.

    Args:
        inputs: The coordinates along each axis.

    Returns:
        out: For each input, its coordinate at every point of the grid.
    """
    shape = [sizes.product(x.shape) for x in inputs]
    return [prims.broadcast_to(along(x, axis, len(inputs)), shape) for axis, x in enumerate(inputs)]


_MEASURED = "The tensor to measure."


@op
@documented("Gives a tensor's shape as int32.", "out: The size of each axis.", input=_MEASURED)
def shape(input: Value) -> Value:
    return prims.from_sizes(input.shape, i32)


@op
@documented("Gives a tensor's shape as int64.", "out: The size of each axis.", input=_MEASURED)
def shape64(input: Value) -> Value:
    return prims.from_sizes(input.shape)


@op
@documented("Counts a tensor's elements.", "size: The count, a 0-D int64.", x=_MEASURED)
def numel(x: Value) -> Value:
    return prims.from_sizes([sizes.product(x.shape)], shape=())


@op
@documented("Tells whether a tensor has no elements.", "out: One boolean.", x=_MEASURED)
def is_empty(x: Value) -> Value:
    return prims.equal(numel(x), 0)
