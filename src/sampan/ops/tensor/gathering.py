"""Reading at positions that a tensor holds. A position out of range is an error."""

from sampan import prims
from sampan.base.dtypes import i64
from sampan.ir import Value, sizes
from sampan.ops.common import (
    broadcast_all,
    checked,
    flattened,
    require_true,
    select,
    take,
    take_along,
    wrapped,
)
from sampan.ops.registry import Int, op


def coordinates(x: Value, index: Value) -> list[Value]:
    """One tensor of positions for each leading axis of `x`, from the last axis of `index`."""
    count = prims.static_size(index, -1, "the last size of an index")
    prims.require(x.rank - count, "cannot index {} axes of a tensor of rank {}", (count, x.rank))
    return [wrapped(select(index, -1, axis), x.shape[axis]) for axis in range(count)]


def true_positions(mask: Value) -> list[Value]:
    """For each axis, the positions of the true elements, in row-major order."""
    flat = prims.nonzero(flattened(mask))
    strides = [sizes.product(mask.shape[axis + 1 :]) for axis in range(mask.rank)]
    return [flat // stride % size for stride, size in zip(strides, mask.shape)]


def as_vector(index: Value) -> Value:
    """Paddle takes a column of positions for a vector of them."""
    return flattened(index) if index.rank == 2 and index.shape[1] == 1 else index


@op
def gather(x: Value, index: Value, axis: Int) -> Value:
    """Picks slices along one axis.

    Args:
        x: The tensor to pick from.
        index: A vector of positions, or a 0-D one, which drops the axis. Negative ones count from the end.
        axis: The axis to pick along.

    Returns:
        out: The picked slices.
    """
    return index_select(x, as_vector(index), axis=axis)


@op
def index_select(x: Value, index: Value, *, axis: int = 0) -> Value:
    """Picks slices along one fixed axis.

    Args:
        x: The tensor to pick from.
        index: A vector of positions. Negative ones count from the end.
        axis: The axis to pick along.

    Returns:
        out: The picked slices.
    """
    x = prims.expand_rank(x, 1)
    return take(x, wrapped(index, x.shape[prims.normal_axis(axis, x.rank)]), axis)


@op
def gather_nd(x: Value, index: Value) -> Value:
    """Picks elements or slices by their coordinates.

    Args:
        x: The tensor to pick from.
        index: Along its last axis, coordinates on the leading axes of `x`.

    Returns:
        out: A tensor with the other axes of `index`, then the axes of `x` that were not indexed.
    """
    positions = coordinates(x, index)
    return prims.gather(x, *positions) if positions else prims.broadcast_to(x, index.shape[:-1] + x.shape)


@op
def take_along_axis(arr: Value, indices: Value, *, axis: int) -> Value:
    """Picks one element along an axis for each element of an index.

    Args:
        arr: The tensor to pick from.
        indices: Positions along `axis`, in a tensor of the same rank. Negative ones count from the end.
        axis: The axis to pick along.

    Returns:
        out: The picked elements, in the shape of `indices`.
    """
    prims.require_equal(indices.rank, arr.rank, "the indices have rank {}, but the tensor has rank {}")
    return take_along(arr, wrapped(indices, arr.shape[prims.normal_axis(axis, arr.rank)]), axis)


@op
def index_sample(x: Value, index: Value) -> Value:
    """Picks columns from each row of a matrix.

    Args:
        x: The matrix to pick from.
        index: For each row, the columns to pick.

    Returns:
        out: The picked elements, in the shape of `index`.
    """
    return take_along(x, index, 1)


@op
def nonzero(condition: Value) -> Value:
    """Finds the elements that are not zero.

    Args:
        condition: The tensor to search.

    Returns:
        out: A row of int64 coordinates for each, in row-major order.
    """
    if condition.rank == 0:
        return prims.full([prims.nonzero(flattened(condition)).shape[0], 0], 0, i64)
    return prims.stack(true_positions(condition), 1)


@op
def masked_select(x: Value, mask: Value) -> Value:
    """Picks the elements that a mask marks.

    Args:
        x: The tensor to pick from.
        mask: True where to pick. It broadcasts with `x`.

    Returns:
        out: A vector of the picked elements, in row-major order.
    """
    x, mask = broadcast_all(x, mask)
    return prims.gather(flattened(x), prims.nonzero(flattened(mask)))


@op
def repeat_interleave_with_tensor_index(
    x: Value, repeats: Value, *, axis: int, output_size: int = -1
) -> Value:
    """Repeats each slice along an axis its own number of times.

    Args:
        x: The tensor whose slices to repeat.
        repeats: How many times each slice appears.
        axis: The axis to lengthen.
        output_size: A hint of the new length, which is not needed.

    Returns:
        out: The lengthened tensor.
    """
    counts = prims.broadcast_to(prims.cast(repeats, i64), [x.shape[prims.normal_axis(axis, x.rank)]])
    require_true(counts >= 0, "`repeats` must not be negative")
    total = prims.read_size(prims.reduce(counts, prims.add, [0]), 0)
    # Mark where each run ends: the marks up to a position count the slices before it.
    ends = prims.scatter(
        prims.full([total + 1], 0, i64),
        prims.scan(counts, prims.add),
        prims.full(counts.shape, 1, i64),
        "add",
    )
    return take(x, prims.narrow(prims.scan(ends, prims.add), 0, 0, total), axis)


@op
def shard_index(
    input: Value, *, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> Value:
    """Renumbers positions for one of several equal shards of a table.

    Args:
        input: Positions in the whole table.
        index_num: The length of the whole table.
        nshards: The number of shards.
        shard_id: The shard to renumber for.
        ignore_value: What a position in another shard becomes.

    Returns:
        out: The positions within the shard.
    """
    length, positions = sizes.ceildiv(index_num, nshards), checked(input, index_num)
    return prims.cast(
        prims.where(prims.equal(positions // length, shard_id), positions % length, ignore_value), input.dtype
    )
