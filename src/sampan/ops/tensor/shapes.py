"""Ops that rearrange or repeat the elements of one tensor. They are all views."""

from collections.abc import Sequence

from sampan import prims
from sampan.base.errors import SampanError
from sampan.ir import Size, Value, sizes
from sampan.ops.common import broadcast_all, documented, flattened, flipped, insert_axis, without
from sampan.ops.registry import Ints, Sizes, op


def is_negative(size: Size) -> Size:
    """1 or 0."""
    return sizes.minimum(sizes.maximum(-size, 0), 1)


def _comes_from_data(size: Size) -> bool:
    atom = sizes.as_atom(size)
    return atom is not None and atom.kind == "symbol" and atom.low < 0


@op
def reshape(x: Value, shape: Sizes) -> Value:
    """Gives the same elements, in row-major order, another shape.

    Args:
        x: The tensor to reshape.
        shape: The new sizes. A 0 copies the size of that axis of `x`, and one -1 is whatever is left.

    Returns:
        out: The reshaped tensor.
    """
    count = sizes.product(x.shape)
    if shape.count(-1) > 1:
        raise SampanError(f"only one size can be -1, got {shape}")
    target = list(shape)
    for axis, (size, old) in enumerate(zip(shape, x.shape)):
        if (size == 0 and (count != 0 or -1 in shape)) or _comes_from_data(size):
            target[axis] = size + old * (1 - sizes.minimum(abs(size), 1))
    if -1 not in shape:
        rest = (
            count // sizes.maximum(sizes.product(map(abs, target)), 1)
            if any(map(_comes_from_data, shape))
            else 0
        )
        target = [
            new + is_negative(size) * (rest + 1) if _comes_from_data(size) else new
            for size, new in zip(shape, target)
        ]
    return prims.reshape(x, target)


@op
def flatten(x: Value, *, start_axis: int = 1, stop_axis: int = 1) -> Value:
    """Merges neighbouring axes into one.

    Args:
        x: The tensor to flatten.
        start_axis: The first axis to merge.
        stop_axis: The last axis to merge.

    Returns:
        out: The same elements with fewer axes.
    """
    start, stop = prims.normal_axis(start_axis, x.rank), prims.normal_axis(stop_axis, x.rank) + 1
    if start >= stop:
        raise SampanError(f"`start_axis` {start_axis} comes after `stop_axis` {stop_axis}")
    return prims.reshape(x, [*x.shape[:start], sizes.product(x.shape[start:stop]), *x.shape[stop:]])


@op
def squeeze(x: Value, axis: Ints) -> Value:
    """Removes axes of size 1.

    Args:
        x: The tensor to squeeze.
        axis: The axes to remove. One with another fixed size stays, and a dynamic one must turn out to be
            1. An empty list means every axis whose size is fixed at 1.

    Returns:
        out: The same elements with fewer axes.
    """
    listed = {prims.normal_axis(each, x.rank) for each in axis}
    dropped = [
        each
        for each, size in enumerate(x.shape)
        if (size == 1 and not listed) or (each in listed and size != 0 and not sizes.at_least(size, 2))
    ]
    for each in dropped:
        prims.require_equal(x.shape[each], 1, "cannot squeeze an axis of size {}: it must be {}")
    x = prims.with_shape(x, [1 if each in dropped else size for each, size in enumerate(x.shape)])
    return prims.reshape(x, without(x.shape, *dropped))


@op
def unsqueeze(x: Value, axis: Ints) -> Value:
    """Inserts axes of size 1.

    Args:
        x: The tensor to extend.
        axis: Where each new axis goes. They are inserted one after another.

    Returns:
        out: The same elements with more axes.
    """
    for each in axis:
        x = insert_axis(x, each)
    return x


@op
def transpose(x: Value, *, perm: list[int]) -> Value:
    """Reorders the axes.

    Args:
        x: The tensor to transpose.
        perm: For each axis of the result, the axis of `x` that it is.

    Returns:
        out: The transposed tensor.
    """
    return prims.transpose(x, perm)


@op
def expand(x: Value, shape: Sizes) -> Value:
    """Repeats a tensor along its axes of size 1, and along new leading axes.

    Args:
        x: The tensor to repeat.
        shape: The sizes of the result. A -1 keeps the size that `x` has.

    Returns:
        out: The broadcast tensor.
    """
    x = prims.expand_rank(x, len(shape))
    if x.rank > len(shape):
        raise SampanError(f"cannot expand the shape {list(x.shape)} to {shape}")
    kept = [
        size + is_negative(size) * (old + 1) if size == -1 or _comes_from_data(size) else size
        for size, old in zip(shape, x.shape)
    ]
    return prims.broadcast_to(x, kept)


@op
def expand_as(x: Value, y: Value | None, *, target_shape: Sequence[int] = ()) -> Value:
    """Broadcasts a tensor to the shape of another.

    Args:
        x: The tensor to repeat.
        y: The tensor whose shape to copy.
        target_shape: The shape to use when `y` is absent.

    Returns:
        out: The broadcast tensor.
    """
    return expand(x, list(y.shape if y else target_shape))


@op
def broadcast_tensors(input: list[Value]) -> list[Value]:
    """Broadcasts several tensors to their common shape.

    Args:
        input: The tensors.

    Returns:
        out: Each of them at the common shape.
    """
    return broadcast_all(*input)


@op
def tile(x: Value, repeat_times: Sizes) -> Value:
    """Lays copies of a tensor side by side.

    Args:
        x: The tensor to repeat.
        repeat_times: How many copies go along each of the last axes.

    Returns:
        out: The tiled tensor.
    """
    x = prims.expand_rank(x, len(repeat_times))
    counts = [1] * (x.rank - len(repeat_times)) + repeat_times
    shape = [size * count for size, count in zip(x.shape, counts)]
    return prims.view(
        x,
        shape,
        lambda *index: [i if count == 1 else i % size for i, size, count in zip(index, x.shape, counts)],
    )


_FLIP = {"x": "The tensor to reverse.", "axis": "The axes to reverse."}


@op
@documented("Reverses the order of elements along some axes.", "out: The reversed tensor.", **_FLIP)
def flip(x: Value, *, axis: list[int]) -> Value:
    return flipped(x, *axis)


@op
@documented("Does what `flip` does. Converted models have it.", "out: The reversed tensor.", **_FLIP)
def reverse(x: Value, axis: Ints) -> Value:
    return flipped(x, *axis)


@op
def roll(x: Value, shifts: Sizes, *, axis: Sequence[int] = ()) -> Value:
    """Rotates elements along some axes: those that leave at one end come back at the other.

    Args:
        x: The tensor to rotate.
        shifts: How far the elements move along each axis, toward its end.
        axis: The axes. An empty list rotates the flattened tensor.

    Returns:
        out: The rotated tensor.
    """
    if not axis:
        return prims.reshape(roll(flattened(x), shifts, axis=[0]), x.shape)
    moves: list[Size] = [0] * x.rank
    for each, shift in zip(axis, shifts, strict=True):
        moves[prims.normal_axis(each, x.rank)] += shift
    return prims.view(
        x,
        x.shape,
        lambda *index: [
            (i - move) % size if move and size else i for i, move, size in zip(index, moves, x.shape)
        ],
    )


@op
def repeat_interleave(x: Value, *, repeats: int, axis: int, output_size: int = -1) -> Value:
    """Repeats each slice along an axis the same number of times.

    Args:
        x: The tensor whose slices to repeat.
        repeats: How many times each appears.
        axis: The axis to lengthen.
        output_size: A hint of the new length, which is not needed.

    Returns:
        out: The lengthened tensor.
    """
    axis = prims.normal_axis(axis, x.rank)
    shape = prims.replaced(x.shape, axis, x.shape[axis] * repeats)
    return prims.view(x, shape, lambda *index: prims.replaced(index, axis, index[axis] // max(repeats, 1)))
