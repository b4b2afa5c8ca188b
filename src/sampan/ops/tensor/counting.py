"""Ops that find distinct elements or count them. The sizes of their results depend on the data."""

from collections.abc import Sequence

from sampan import prims
from sampan.base.dtypes import DType, f32, f64, i64
from sampan.ir import Value, sizes
from sampan.ops.common import along, flattened, one_of, take
from sampan.ops.registry import Extent, op
from sampan.ops.tensor.sorting import differs_from_previous


def _as_rows(x: Value, axis: Sequence[int]) -> tuple[Value, int, Value]:
    """The tensor to pick from, the axis to pick along, and a matrix with a row for each candidate."""
    x, picked_axis = (x, axis[0]) if axis else (flattened(x), 0)
    slices = prims.move_axis(x, picked_axis, 0)
    return x, picked_axis, prims.reshape(slices, [slices.shape[0], sizes.product(slices.shape[1:])])


def _runs(rows: Value) -> tuple[Value, Value, Value]:
    """Where each run of equal rows starts, which run each row is in, and the length of each run."""
    changes = prims.reduce(differs_from_previous(rows, 0), prims.maximum, [1], keep=False)
    starts = prims.nonzero(changes)
    ends = prims.narrow(prims.concat([starts, prims.from_sizes([rows.shape[0]])], 0), 0, 1, starts.shape[0])
    return starts, prims.scan(prims.cast(changes, i64), prims.add) - 1, ends - starts


def _dictionary_order(rows: Value) -> Value:
    def sort_by_column(remaining: Value, order: Value) -> list[Value]:
        column = remaining - 1
        return [column > 0, column, prims.gather(order, prims.argsort(prims.gather(rows, order, column)))]

    if rows.shape[1] == 1:
        return prims.argsort(flattened(rows))
    columns = prims.from_sizes([rows.shape[1]], shape=())
    return prims.loop(columns > 0, [columns, prims.iota(rows.shape[0])], sort_by_column)[1]


def _inverted(order: Value) -> Value:
    places = prims.iota(order.shape[0])
    return prims.scatter(places, order, places)


@op
def unique(
    x: Value,
    *,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Sequence[int] = (),
    dtype: DType = i64,
    is_sorted: bool = False,
) -> tuple[Value, Value, Value, Value]:
    """Finds the distinct elements, or the distinct slices along an axis.

    Args:
        x: The tensor to search.
        return_index: Whether `indices` is wanted.
        return_inverse: Whether `inverse` is wanted.
        return_counts: Whether `counts` is wanted.
        axis: The axis that slices are taken along. An empty list means the elements of the flattened tensor.
        dtype: The type of positions and counts, int32 or int64.
        is_sorted: Whether the result rises. Otherwise it is in order of first appearance.

    Returns:
        out: The distinct elements or slices.
        indices: Where each first appears in `x`.
        inverse: For each of those in `x`, its position in `out`.
        counts: How often each appears.
    """
    x, picked_axis, rows = _as_rows(x, axis)
    order = _dictionary_order(rows)
    starts, runs, counts = _runs(prims.gather(rows, order))
    first, inverse = prims.gather(order, starts), prims.gather(runs, _inverted(order))
    if not is_sorted:
        seen = prims.argsort(first)
        first, inverse, counts = (
            prims.gather(first, seen),
            prims.gather(_inverted(seen), inverse),
            prims.gather(counts, seen),
        )
    return (
        take(x, first, picked_axis),
        prims.cast(first, dtype),
        prims.cast(inverse, dtype),
        prims.cast(counts, dtype),
    )


@op
def unique_consecutive(
    x: Value,
    *,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Sequence[int] = (),
    dtype: DType = f32,
) -> tuple[Value, Value, Value]:
    """Collapses each run of equal elements, or of equal slices along an axis, into one.

    Args:
        x: The tensor to collapse.
        return_inverse: Whether `index` is wanted.
        return_counts: Whether `counts` is wanted.
        axis: The axis that slices are taken along. An empty list means the elements of the flattened tensor.
        dtype: The type of positions and counts.

    Returns:
        out: One element or slice for each run.
        index: For each of those in `x`, its position in `out`.
        counts: The length of each run.
    """
    x, picked_axis, rows = _as_rows(x, axis)
    starts, runs, counts = _runs(rows)
    return take(x, starts, picked_axis), prims.cast(runs, dtype), prims.cast(counts, dtype)


@op
def bincount(x: Value, weights: Value | None, minlength: Extent) -> Value:
    """Counts how often each integer appears.

    Args:
        x: A vector of integers, none negative.
        weights: What each appearance counts for, if not 1.
        minlength: The least length of the result.

    Returns:
        out: The total for each integer from 0 to the largest.
    """
    x = prims.cast(flattened(x), i64)
    length = prims.read_size(prims.maximum(prims.reduce(x, prims.maximum, [0]), -1) + 1, 0)
    weights = weights or prims.full(x.shape, 1, i64)
    dtype = f64 if weights.dtype.kind == "f" and weights.dtype != f32 else weights.dtype
    return prims.scatter(prims.full([sizes.maximum(length, minlength)], 0, dtype), x, weights, "add")


@op
def histogram(
    input: Value,
    weight: Value | None,
    *,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    density: bool = False,
) -> Value:
    """Counts the elements that fall in each of several equal intervals.

    Args:
        input: The elements to count.
        weight: What each element counts for, if not 1.
        bins: The number of intervals.
        min: Where the first interval starts. If it equals `max`, the elements' own range is used.
        max: Where the last interval ends, that point included.
        density: Whether to scale the counts so that the histogram's area is 1.

    Returns:
        out: The total for each interval: int64 for plain counts, and float32 otherwise.
    """
    x = prims.cast(flattened(input), input.dtype if input.dtype.kind == "f" else f64)
    low, high = prims.constant(min, x.dtype), prims.constant(max, x.dtype)
    if min == max:
        low, high = (prims.reduce(x, extreme, [0]) for extreme in (prims.minimum, prims.maximum))
        margin = prims.cast(prims.equal(low, high), x.dtype)
        low, high = low - margin, high + margin
    slots = prims.minimum(prims.cast((x - low) * bins / (high - low), i64), bins - 1)
    amounts = (
        prims.cast(flattened(weight), f32) if weight else prims.full(x.shape, 1, f32 if density else i64)
    )
    totals = prims.full([bins + 1], 0, amounts.dtype)
    totals = prims.scatter(totals, prims.where((x >= low) & (x <= high), slots, bins), amounts, "add")
    totals = prims.narrow(totals, 0, 0, bins)
    return (
        totals / (prims.reduce(totals, prims.add, [0]) * prims.cast(high - low, f32) / bins)
        if density
        else totals
    )


@op
def segment_pool(x: Value, segment_ids: Value, *, pooltype: str = "SUM") -> Value:
    """Combines the rows that belong to each segment.

    Args:
        x: The rows.
        segment_ids: The segment of each row, counted from 0.
        pooltype: How to combine them: SUM, MEAN, MAX or MIN.

    Returns:
        out: A row for each segment up to the last. One without rows gives zeros.
    """
    combine = one_of("pooltype", pooltype, {"SUM": "add", "MEAN": "add", "MAX": "maximum", "MIN": "minimum"})
    counts = along(bincount(segment_ids, None, 0), 0, x.rank)
    start = prims.full((counts.shape[0], *x.shape[1:]), prims.identity_of(combine, x.dtype), x.dtype)
    pooled = prims.scatter(start, flattened(segment_ids), x, combine)
    if pooltype == "MEAN":
        pooled = prims.cast(prims.cast(pooled, f64) / prims.cast(counts, f64), x.dtype)
    return prims.where(counts > 0, pooled, 0)
