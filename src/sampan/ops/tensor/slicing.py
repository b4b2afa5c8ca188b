"""Reading and writing regular slices."""

from collections.abc import Sequence
from typing import NamedTuple

from sampan import prims
from sampan.base.errors import SampanError
from sampan.ir import Builder, Size, Value, sizes
from sampan.ops.common import documented, flipped, without
from sampan.ops.registry import Ints, Sizes, op
from sampan.ops.tensor.creation import literal
from sampan.ops.tensor.shapes import is_negative

#: Exporters write an open end as the largest int32 or int64, and old ones as ten million or so.
_OPEN_END, _PROBABLY_OPEN_END = 2**31 - 1, 10**6


class Span(NamedTuple):
    """The positions `start`, `start + step`, ... along one axis."""

    start: Size
    length: Size
    step: int = 1


def _from_front(position: Size, size: Size) -> Size:
    return position + size * is_negative(position)


def _clamped(position: Size, size: Size, low: int) -> Size:
    """A bound of a slice, by Python's rule. `low` is 0 when it steps forwards, and -1 when backwards."""
    if isinstance(position, int) and abs(position) >= _PROBABLY_OPEN_END:
        is_open = abs(position) >= _OPEN_END
        if not is_open and Builder.current().speculate and not isinstance(size, int):
            prims.assume(abs(position) - 1 - size)
            is_open = True
        if is_open:
            return low if position < 0 else size + low
    if sizes.at_least(position, 0):
        return sizes.minimum(position, size + low)
    return sizes.minimum(sizes.maximum(_from_front(position, size), low), size + low)


def span(size: Size, start: Size, end: Size, step: int = 1) -> Span:
    """What `start:end:step` selects from an axis of this size."""
    if step == 0:
        raise SampanError("the step of a slice must not be zero")
    start, end = (_clamped(bound, size, 0 if step > 0 else -1) for bound in (start, end))
    return Span(start, sizes.maximum(-((start - end) // step), 0), step)


def _single(size: Size, position: Size) -> Span:
    message = "index {} is out of range for an axis of size {}"
    prims.require(sizes.minimum(position + size, size - 1 - position), message, (position, size))
    return Span(_from_front(position, size), 1)


def _spans(
    x: Value, axes: Sequence[int], starts: Sizes, ends: Sizes, steps: Sequence[int], dropped: Sequence[int]
) -> list[Span]:
    if not len(axes) == len(starts) == len(ends) == len(steps):
        raise SampanError(f"a slice along {len(axes)} axes needs as many starts, ends and steps")
    spans = [Span(0, size) for size in x.shape]
    for axis, start, end, step in zip(_from_front_all(axes, x), starts, ends, steps):
        size = x.shape[axis]
        spans[axis] = (
            _single(size, start) if axis in _from_front_all(dropped, x) else span(size, start, end, step)
        )
    return spans


def _from_front_all(axes: Sequence[int], x: Value) -> list[int]:
    return [prims.normal_axis(axis, x.rank) for axis in axes]


def _read(x: Value, spans: Sequence[Span]) -> Value:
    shape = [each.length for each in spans]
    return prims.view(x, shape, lambda *index: [each.start + i * each.step for i, each in zip(index, spans)])


def _written(x: Value, spans: Sequence[Span], values: Value) -> Value:
    """Each element chooses between `x` and a view of `values`, so the write fuses like arithmetic."""
    shape = [1 if have == 1 else each.length for have, each in zip(values.shape, spans)]
    values, inside = prims.broadcast_to(values, shape), prims.constant(True)
    for axis, (size, (start, length, step)) in enumerate(zip(x.shape, spans)):
        if step < 0:
            values, start, step = flipped(values, axis), start + (length - 1) * step, -step
        if (start, length, step) == (0, size, 1):
            continue
        values = _spread(values, axis, size, start, step)
        offset = prims.iota(size, axis, x.rank) - start
        hit = prims.equal(offset, 0) if length == 1 else (offset >= 0) & (offset < length * step)
        inside = inside & (hit & prims.equal(offset % step, 0) if step > 1 else hit)
    return prims.where(inside, values, x)


def _spread(values: Value, axis: int, size: Size, start: Size, step: int) -> Value:
    """`values` moved to their places along an axis of this size. What lies between them is arbitrary."""
    if values.shape[axis] == 1:
        return values
    if not sizes.at_least(values.shape[axis], 1):
        values = prims.pad(values, [(0, int(each == axis)) for each in range(values.rank)])

    def source(*index: Size) -> Sequence[Size]:
        position = sizes.maximum((index[axis] - start) // step, 0)
        return prims.replaced(index, axis, sizes.minimum(position, values.shape[axis] - 1))

    return prims.view(values, prims.replaced(values.shape, axis, size), source)


_BOUNDS = {
    "starts": "The first position along each axis. A negative one counts from the end.",
    "ends": "Where to stop along each axis. Bounds beyond the axis are clamped, as in Python.",
}
_AXES, _STEPS = "The axes to slice.", "The step along each axis, which may be negative."


@op(name="slice")
@documented(
    "Takes a box out of a tensor.",
    "out: The selected elements.",
    input="The tensor to slice.",
    **_BOUNDS,
    axes=_AXES,
    infer_flags="Hints about which bounds are constant, which are not needed.",
    decrease_axis="The axes that are indexed by their start alone, and left out of the result.",
)
def slice_box(
    input: Value,
    starts: Sizes,
    ends: Sizes,
    *,
    axes: list[int],
    infer_flags: Sequence[int] = (),
    decrease_axis: Sequence[int] = (),
) -> Value:
    box = _read(input, _spans(input, axes, starts, ends, [1] * len(axes), decrease_axis))
    return prims.reshape(box, without(box.shape, *_from_front_all(decrease_axis, input)))


@op
@documented(
    "Takes evenly spaced elements along some axes.",
    "out: The selected elements.",
    x="The tensor to slice.",
    **_BOUNDS,
    strides=_STEPS,
    axes=_AXES,
)
def strided_slice(x: Value, starts: Sizes, ends: Sizes, strides: Ints, *, axes: list[int]) -> Value:
    return _read(x, _spans(x, axes, starts, ends, strides, ()))


@op
def crop(x: Value, shape: Sizes, offsets: Sizes) -> Value:
    """Takes a box of a given shape out of a tensor.

    Args:
        x: The tensor to crop.
        shape: The sizes of the box. A -1 reaches to the end of the axis.
        offsets: Where the box starts along each axis.

    Returns:
        out: The selected elements.
    """
    spans = []
    for size, length, start in zip(x.shape, shape, offsets or [0] * x.rank, strict=True):
        spans.append(Span(start, size - start if length == -1 else length))
        message = "cannot crop {} elements from position {} of {}"
        prims.require(sizes.minimum(start, size - start - spans[-1].length), message, (length, start, size))
    return _read(x, spans)


_ASSIGNMENT = {
    **_BOUNDS,
    "steps": _STEPS,
    "axes": _AXES,
    "decrease_axes": "The axes that are indexed by their start alone, and that the values lack.",
    "none_axes": "Where the values have extra axes of size 1, counted among the axes of the index.",
}
_ASSIGNED = "out: `x` with the slice replaced."


@op
@documented(
    "Assigns a tensor to a slice.",
    _ASSIGNED,
    x="The tensor to write to.",
    values="What to write. It broadcasts to the slice.",
    **_ASSIGNMENT,
)
def set_value_with_tensor(
    x: Value,
    values: Value,
    starts: Sizes,
    ends: Sizes,
    steps: Ints,
    *,
    axes: list[int],
    decrease_axes: Sequence[int] = (),
    none_axes: Sequence[int] = (),
) -> Value:
    spans, dropped = _spans(x, axes, starts, ends, steps, decrease_axes), _from_front_all(decrease_axes, x)
    # The axis of `x` behind each axis of the slice as Python sees it; None is one that the index adds.
    sources: list[int | None] = list(range(x.rank))
    for position in none_axes:
        sources.insert(position, None)
    sources = [axis for axis in sources if axis not in dropped]
    values = prims.expand_rank(prims.cast(values, x.dtype), len(sources))
    extents = dict(zip(reversed(sources), reversed(values.shape)))
    return _written(x, spans, prims.reshape(values, [extents.get(axis, 1) for axis in range(x.rank)]))


@op
@documented(
    "Assigns constants to a slice.",
    _ASSIGNED,
    x="The tensor to write to.",
    **_ASSIGNMENT,
    shape="The shape of the constants, which broadcasts to the slice.",
    values="The constants, in row-major order.",
)
def set_value(
    x: Value,
    starts: Sizes,
    ends: Sizes,
    steps: Ints,
    *,
    axes: list[int],
    decrease_axes: Sequence[int] = (),
    none_axes: Sequence[int] = (),
    shape: list[int],
    values: list[float],
) -> Value:
    tensor = prims.reshape(literal(values, x.dtype), shape)
    return set_value_with_tensor(
        x, tensor, starts, ends, steps, axes=axes, decrease_axes=decrease_axes, none_axes=none_axes
    )
