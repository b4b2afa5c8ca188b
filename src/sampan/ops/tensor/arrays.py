"""Ops on tensor arrays, which is what a Python list becomes when a loop appends to it."""

from sampan import prims
from sampan.base.dtypes import DType, i32
from sampan.ir import Value
from sampan.ops.common import documented, select
from sampan.ops.registry import Extent, Sizes, op
from sampan.ops.tensor.shapes import is_negative
from sampan.ops.tensor.slicing import span
from sampan.ops.tensor_array import TensorArray

_ARRAY = "The tensor array."


@op
@documented(
    "Makes an empty tensor array.",
    "out: The array.",
    dtype="A hint of the element type. The first write decides it.",
)
def create_array(*, dtype: DType | None = None) -> TensorArray:
    return TensorArray.empty()


@op
@documented("Counts the tensors in an array.", "out: The count, an int64 vector of one element.", x=_ARRAY)
def array_length(x: TensorArray) -> Value:
    return prims.from_sizes([x.length])


@op
@documented(
    "Reads one tensor of an array.",
    "out: The tensor.",
    array=_ARRAY,
    i="The position. A negative one counts from the end.",
)
def array_read(array: TensorArray, i: Extent) -> Value:
    return array.read(i + array.length * is_negative(i))


@op
@documented(
    "Replaces a tensor of an array, or appends one.",
    "out: The changed array.",
    array=_ARRAY,
    x="The tensor, of the same rank and type as the others.",
    i="The position, at most the length of the array.",
)
def array_write_(array: TensorArray, x: Value, i: Extent) -> TensorArray:
    return array.written(i, x)


@op
@documented(
    "Removes one tensor from an array.",
    "array_out: The shortened array.\n    out: The tensor.",
    input=_ARRAY,
    index="The position. A negative one counts from the end.",
)
def array_pop(input: TensorArray, *, index: int) -> tuple[TensorArray, Value]:
    position = index + input.length * is_negative(index)
    popped = input.read(position)
    return input.part(0, position).followed_by(input.part(position + 1, input.length)), popped


@op
@documented(
    "Reads one tensor of an array, as `array[i]` does.",
    "out: The tensor.",
    input=_ARRAY,
    starts="The position. A negative one counts from the end.",
)
def slice_array_dense(input: TensorArray, starts: Sizes) -> Value:
    return array_read(input, starts[0])


@op
@documented(
    "Takes a run of tensors from an array, as `array[i:j]` does.",
    "out: An array of them.",
    input=_ARRAY,
    starts="The first position.",
    ends="Where to stop.",
)
def slice_array(input: TensorArray, starts: Sizes, ends: Sizes) -> TensorArray:
    start, length, _ = span(input.length, starts[0], ends[0])
    return input.part(start, start + length)


@op
@documented("Copies a tensor array.", "out: The copy.", x=_ARRAY)
def assign_array(x: TensorArray) -> TensorArray:
    return x


@op
def array_to_tensor(x: TensorArray, *, axis: int, use_stack: bool) -> tuple[Value, Value]:
    """Joins all the tensors of an array.

    Args:
        x: The tensor array, which must not be empty.
        axis: The axis to join along.
        use_stack: Whether that is a new axis.

    Returns:
        out: The joined tensor.
        out_index: The size of each tensor along `axis`, as int32.
    """
    prims.require(x.length - 1, "cannot join the tensors of an empty array")
    joined = prims.move_axis(x.stacked(), 0, axis) if use_stack else x.concatenated(axis)
    shapes = prims.pad(x.shapes, [(0, 0), (0, use_stack)], 1)
    return joined, prims.cast(select(shapes, 1, prims.normal_axis(axis, joined.rank)), i32)
