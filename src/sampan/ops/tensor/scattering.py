"""Writing at positions that a tensor holds. Of several writes to one place, the last wins."""

from collections.abc import Sequence

from sampan import prims
from sampan.base.dtypes import bool_, i64
from sampan.ir import Value, sizes
from sampan.ops.common import checked, flattened, one_of, wrapped
from sampan.ops.registry import op
from sampan.ops.tensor.gathering import coordinates, true_positions


def scatter_at(x: Value, positions: Sequence[Value], updates: Value, combine: str) -> Value:
    """NumPy's `x[p0, p1, ...] = updates`, or a `combine` of the two, for positions that are not negative."""
    count = len(positions)
    prims.require(x.rank - count, "cannot index {} axes of a tensor of rank {}", (count, x.rank))
    rows = prims.constant(0, i64)
    for position, size in zip(positions, x.shape):
        rows = rows * size + checked(position, size)
    row_shape = x.shape[count:]
    updates = prims.broadcast_to(updates, rows.shape + row_shape)
    table = prims.reshape(x, [sizes.product(x.shape[:count]), *row_shape])
    rows = flattened(rows)
    return prims.reshape(
        prims.scatter(table, rows, prims.reshape(updates, rows.shape + row_shape), combine), x.shape
    )


@op
def scatter(x: Value, index: Value, updates: Value, *, overwrite: bool = True) -> Value:
    """Replaces whole rows.

    Args:
        x: The tensor to write to.
        index: The row that each update goes to. Negative ones count from the end.
        updates: The new rows.
        overwrite: Whether the last update of a row wins. Otherwise the row becomes the sum of its updates.

    Returns:
        out: `x` with those rows replaced.
    """
    rows = wrapped(flattened(index), x.shape[0])
    updates = prims.expand_rank(updates, x.rank)
    prims.require(
        updates.shape[0] - rows.shape[0],
        "there are {} updates for {} rows",
        (updates.shape[0], rows.shape[0]),
    )
    updates = prims.narrow(updates, 0, 0, rows.shape[0])
    if overwrite:
        return prims.scatter(x, rows, updates)
    return prims.scatter(prims.scatter(x, rows, prims.full(updates.shape, 0, x.dtype)), rows, updates, "add")


@op
def scatter_nd_add(x: Value, index: Value, updates: Value) -> Value:
    """Adds to elements or slices given by their coordinates.

    Args:
        x: The tensor to add to.
        index: Along its last axis, coordinates on the leading axes of `x`.
        updates: What to add at each of them.

    Returns:
        out: `x` with the updates added.
    """
    if positions := coordinates(x, index):
        return scatter_at(x, positions, updates, "add")
    return x + prims.reduce(updates, prims.add, range(index.rank - 1), keep=False)


@op
def index_add(x: Value, index: Value, add_value: Value, *, axis: int = 0) -> Value:
    """Adds to slices along one axis.

    Args:
        x: The tensor to add to.
        index: The position that each slice of `add_value` goes to.
        add_value: What to add.
        axis: The axis that the positions lie along.

    Returns:
        out: `x` with the slices added.
    """
    rows, updates = (prims.move_axis(each, axis, 0) for each in (x, add_value))
    return prims.move_axis(
        prims.scatter(rows, wrapped(flattened(index), rows.shape[0]), updates, "add"), 0, axis
    )


@op
def index_put(x: Value, indices: list[Value], value: Value, *, accumulate: bool = False) -> Value:
    """Assigns through tensor indices, as `x[i, j] = value` does.

    Args:
        x: The tensor to write to.
        indices: Positions for the leading axes, which broadcast together, or boolean masks over them.
        value: What to write. It broadcasts to what the indices select.
        accumulate: Whether to add to the elements rather than replace them.

    Returns:
        out: `x` with the values written.
    """
    value, (first, *others) = prims.cast(value, x.dtype), indices
    if first.dtype == bool_ and not others and (value.rank <= x.rank - first.rank or set(value.shape) == {1}):
        mask = prims.with_shape(first, x.shape[: first.rank])
        value = prims.reshape(value, ()) if set(value.shape) == {1} else value
        return prims.where(
            prims.reshape(mask, mask.shape + (1,) * (x.rank - mask.rank)),
            x + value if accumulate else value,
            x,
        )
    positions = [
        each for index in indices for each in (true_positions(index) if index.dtype == bool_ else [index])
    ]
    prims.require(
        x.rank - len(positions), "cannot index {} axes of a tensor of rank {}", (len(positions), x.rank)
    )
    positions = [wrapped(position, size) for position, size in zip(positions, x.shape)]
    return scatter_at(x, positions, value, "add" if accumulate else "replace")


_COMBINE = {
    "assign": "replace", "add": "add", "mean": "add", "mul": "multiply", "multiply": "multiply",
    "amax": "maximum", "amin": "minimum",
}  # fmt: skip


@op
def put_along_axis(
    arr: Value, indices: Value, values: Value, *, axis: int, reduce: str = "assign", include_self: bool = True
) -> Value:
    """Writes one element along an axis for each element of an index.

    Args:
        arr: The tensor to write to.
        indices: Positions along `axis`, in a tensor of the same rank. Negative ones count from the end.
        values: What to write, at least as large as `indices` along each axis.
        axis: The axis that the positions lie along.
        reduce: How values that meet are combined: assign, add, mul, multiply, mean, amax or amin.
        include_self: Whether the element of `arr` is among those combined.

    Returns:
        out: `arr` with the values written.
    """
    combine, axis = one_of("reduce", reduce, _COMBINE), prims.normal_axis(axis, arr.rank)
    prims.require_equal(indices.rank, arr.rank, "the indices have rank {}, but the tensor has rank {}")
    positions = [prims.iota(size, each, arr.rank) for each, size in enumerate(indices.shape)]
    positions[axis] = wrapped(indices, arr.shape[axis])
    values = prims.expand_rank(prims.cast(values, arr.dtype), arr.rank)
    corner = [sizes.minimum(have, want) for have, want in zip(values.shape, indices.shape)]
    values = prims.view(values, corner, lambda *index: index)
    if not include_self and combine != "replace":
        arr = scatter_at(
            arr, positions, prims.constant(prims.identity_of(combine, arr.dtype), arr.dtype), "replace"
        )
    result = scatter_at(arr, positions, values, combine)
    if reduce != "mean":
        return result
    counts = scatter_at(
        prims.full(arr.shape, include_self, arr.dtype), positions, prims.constant(1, arr.dtype), "add"
    )
    counts = prims.maximum(counts, 1)
    return result / counts if arr.dtype.kind == "f" else result // counts
