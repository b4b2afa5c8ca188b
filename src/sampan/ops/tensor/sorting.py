"""Sorting, and ops that pick elements by their rank. NaN is larger than any number."""

from __future__ import annotations

from collections.abc import Sequence

from sampan import prims
from sampan.base.dtypes import i32, i64
from sampan.ir import Size, Value, sizes
from sampan.ops.common import documented, floating, is_nan, normal_axes, one_of, promoted, take_along, without
from sampan.ops.registry import Extent, op


def _ranked(x: Value, axis: int, count: Size | None = None, descending: bool = False) -> tuple[Value, Value]:
    """The first `count` elements in order along an axis, and their positions."""
    if x.rank == 0:
        return x, prims.constant(0, i64)
    positions = prims.argsort(prims.move_axis(x, axis, -1), count, descending=descending)
    positions = prims.move_axis(positions, -1, axis)
    return take_along(x, positions, axis), positions


def _one_along(axis: int, keep: bool, values: Value, positions: Value) -> tuple[Value, Value]:
    shape = values.shape if keep else without(values.shape, prims.normal_axis(axis, values.rank))
    return prims.reshape(values, shape), prims.reshape(positions, shape)


@op
def argsort(
    x: Value, *, axis: int = -1, descending: bool = False, stable: bool = False
) -> tuple[Value, Value]:
    """Sorts along an axis.

    Args:
        x: The tensor to sort.
        axis: The axis to sort along.
        descending: Whether the largest element comes first.
        stable: Whether ties must keep their order. They always do.

    Returns:
        out: The sorted elements.
        indices: The position that each came from.
    """
    return _ranked(x, axis, descending=descending)


@op
def topk(
    x: Value, k: Extent, *, axis: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Value, Value]:
    """Picks the largest or the smallest elements along an axis. The first of a tie wins.

    Args:
        x: The tensor to search.
        k: How many to pick.
        axis: The axis to search along.
        largest: Whether to pick the largest rather than the smallest.
        sorted: Whether they must come best first. They always do.

    Returns:
        out: The picked elements.
        indices: The position of each.
    """
    return _ranked(x, axis, k, largest)


@op
def kthvalue(x: Value, *, k: int = 1, axis: int = -1, keepdim: bool = False) -> tuple[Value, Value]:
    """Picks the k-th smallest element along an axis.

    Args:
        x: The tensor to search.
        k: The rank to pick, counted from 1.
        axis: The axis to search along.
        keepdim: Whether the axis stays, with size 1.

    Returns:
        out: The picked elements.
        indices: The position of each.
    """
    prims.require(k - 1, "`k` must be at least 1, but is {}", [k])
    ranked = _ranked(x, axis, k)
    return (
        _one_along(axis, keepdim, *(prims.narrow(each, axis, k - 1, 1) for each in ranked))
        if x.rank
        else ranked
    )


@op
def mode(x: Value, *, axis: int = -1, keepdim: bool = False) -> tuple[Value, Value]:
    """Picks the most frequent element along an axis, the smallest of them in a tie.

    Args:
        x: The tensor to search.
        axis: The axis to search along.
        keepdim: Whether the axis stays, with size 1.

    Returns:
        out: The picked elements.
        indices: The last position of each.
    """
    if x.rank == 0:
        return _ranked(x, axis)
    values, positions = _ranked(prims.move_axis(x, axis, -1), -1)
    places = prims.iota(values.shape[-1])
    starts = prims.scan(prims.where(differs_from_previous(values, -1), places, 0), prims.maximum)
    longest = prims.arg_extreme(places - starts, prims.maximum, -1)
    return _one_along(
        axis,
        keepdim,
        *(prims.move_axis(take_along(each, longest, -1), -1, axis) for each in (values, positions)),
    )


def _define_median(name: str, summary: str, skips_nan: bool) -> None:
    @op(name=name)
    @documented(
        summary,
        "out: The medians.\n    medians: For the mode min, the position of each.",
        x="The tensor to reduce.",
        axis="The axes to reduce. An empty list means all of them.",
        keepdim="Whether the reduced axes stay, with size 1.",
        mode="What an even count gives: avg for the mean of the middle two, or min for the lesser.",
    )
    def median(
        x: Value, *, axis: Sequence[int] = (), keepdim: bool = True, mode: str = "avg"
    ) -> tuple[Value, Value | None]:
        axes = normal_axes(axis, x.rank)
        kept = [each for each in range(x.rank) if each not in axes]
        rows = prims.reshape(
            prims.transpose(x, kept + axes),
            [*without(x.shape, *axes), sizes.product(x.shape[each] for each in axes)],
        )
        values, positions = _ranked(rows, -1)
        numbers = prims.reduce(prims.cast(~is_nan(rows), i64), prims.add, [-1])
        low, high = prims.maximum(numbers - 1, 0) // 2, numbers // 2
        if not skips_nan:  # The first NaN comes just after the numbers.
            low, high = (prims.where(numbers < rows.shape[-1], numbers, middle) for middle in (low, high))
        shape = (
            [1 if each in axes else size for each, size in enumerate(x.shape)] if keepdim else rows.shape[:-1]
        )
        lesser, greater, place = (
            prims.reshape(take_along(table, at, -1), shape)
            for table, at in ((values, low), (values, high), (positions, low))
        )
        if one_of("mode", mode, {"avg": True, "min": False}):
            return (floating(lesser) + floating(greater)) / 2, None
        return lesser, place


_define_median("median", "Gives the middle element in order, or NaN if there is one.", skips_nan=False)
_define_median(
    "nanmedian", "Gives the middle element in order, among those that are not NaN.", skips_nan=True
)


def differs_from_previous(x: Value, axis: int) -> Value:
    """True where an element is not equal to the one before it along an axis, and for the first."""
    axis = prims.normal_axis(axis, x.rank)
    previous = prims.view(x, x.shape, lambda *i: prims.replaced(i, axis, sizes.maximum(i[axis] - 1, 0)))
    return prims.not_equal(x, previous) | prims.equal(prims.iota(x.shape[axis], axis, x.rank), 0)


@op
def searchsorted(
    sorted_sequence: Value, values: Value, *, out_int32: bool = False, right: bool = False
) -> Value:
    """Finds where values would go in a sorted sequence.

    Args:
        sorted_sequence: One rising vector, or one along the last axis for each row of `values`.
        values: The values to place.
        out_int32: Whether the positions are int32 rather than int64.
        right: Whether a value goes after the elements that equal it, rather than before them.

    Returns:
        out: The position for each value.
    """
    sequence, values = promoted(sorted_sequence, values)
    length = sequence.shape[-1]
    if sequence.rank > 1:
        values = prims.with_shape(values, (*sequence.shape[:-1], values.shape[-1]))

    def halve(width: Value, low: Value) -> list[Value]:
        """The answer lies in `low` to `low + width`."""
        step = (width + 1) // 2
        probe = low + step - 1
        element = take_along(sequence, probe, -1) if sequence.rank > 1 else prims.gather(sequence, probe)
        stays = values < element if right else values <= element
        return [width > 1, width - step, prims.where(stays, low, low + step)]

    width = prims.from_sizes([length], shape=())
    _, positions = prims.loop(width > 0, [width, prims.full(values.shape, 0, i64)], halve)
    return prims.cast(positions, i32 if out_int32 else i64)
