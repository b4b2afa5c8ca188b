"""Ops that join tensors, and ops that cut one into several."""

import itertools

from sampan import prims
from sampan.base.errors import SampanError
from sampan.ir import Size, Value, sizes
from sampan.ops.common import flattened, insert_axis, promoted, select
from sampan.ops.registry import Int, Sizes, op


@op
def concat(x: list[Value], axis: Int) -> Value:
    """Joins tensors along an axis that they have.

    Args:
        x: The tensors, which agree in size along every other axis.
        axis: The axis to join along.

    Returns:
        out: The joined tensor.
    """
    parts = [part if part.rank else insert_axis(part, 0) for part in promoted(*x)]
    # A list that grows often starts as an empty vector, whatever is appended to it.
    return prims.concat([part for part in parts if part.shape != (0,)] or parts, axis)


@op
def stack(x: list[Value], *, axis: int = 0) -> Value:
    """Joins tensors along a new axis.

    Args:
        x: The tensors, all of one shape.
        axis: Where the new axis goes in the result.

    Returns:
        out: The stacked tensor.
    """
    if {part.shape for part in x} == {(), (1,)}:  # Older files hold a scalar as a vector of one.
        x = [prims.reshape(part, x[0].shape) for part in x]
    if len({part.rank for part in x}) != 1:
        raise SampanError(f"cannot stack the shapes {[list(part.shape) for part in x]}")
    return prims.stack(promoted(*x), axis)


@op
def split(x: Value, sections: Sizes, axis: Int) -> list[Value]:
    """Cuts a tensor into parts of given lengths.

    Args:
        x: The tensor to cut.
        sections: The length of each part. One -1 is whatever is left.
        axis: The axis to cut along.

    Returns:
        out: The parts, in order.
    """
    length = x.shape[prims.normal_axis(axis, x.rank)]
    rest = length - sizes.total(size for size in sections if size != -1)
    counts: list[Size] = [rest if size == -1 else size for size in sections]
    prims.require_equal(sizes.total(counts), length, "the sections add up to {}, but the axis has size {}")
    for count in counts:
        prims.require(count, "a section cannot have the length {}", [count])
    starts = itertools.accumulate([0, *counts])
    return [prims.narrow(x, axis, start, count) for start, count in zip(starts, counts)]


@op
def split_with_num(x: Value, axis: Int, *, num: int) -> list[Value]:
    """Cuts a tensor into equal parts.

    Args:
        x: The tensor to cut.
        axis: The axis to cut along.
        num: How many parts to make. It must divide the size of the axis.

    Returns:
        out: The parts, in order.
    """
    return split(x, [x.shape[prims.normal_axis(axis, x.rank)] // num] * num, axis)


@op
def unstack(x: Value, *, axis: int = 0, num: int = 0) -> list[Value]:
    """Takes a tensor apart into its slices along an axis.

    Args:
        x: The tensor to take apart.
        axis: The axis that the slices lack.
        num: The size of that axis, which is needed only where it is dynamic.

    Returns:
        out: The slices, in order.
    """
    axis = prims.normal_axis(axis, x.rank)
    if num > 0:
        x = prims.with_shape(x, prims.replaced(x.shape, axis, num))
    return [
        select(x, axis, position) for position in range(prims.static_size(x, axis, "the number of slices"))
    ]


@op
def unbind(input: Value, *, axis: int = 0) -> list[Value]:
    """Takes a tensor apart into its slices along an axis of fixed size.

    Args:
        input: The tensor to take apart.
        axis: The axis that the slices lack.

    Returns:
        out: The slices, in order.
    """
    return unstack(input, axis=axis)


@op
def multiplex(inputs: list[Value], index: Value) -> Value:
    """Takes each row from the tensor that an index names.

    Args:
        inputs: The tensors to choose from, all of one shape.
        index: For each row, the position of a tensor in `inputs`.

    Returns:
        out: The chosen rows.
    """
    choices = flattened(index)
    return prims.gather(prims.stack(inputs), choices, prims.iota(choices.shape[0]))
