"""Boxes as pairs of points. `offset` is added to each side: 1 where corners are whole pixels."""

from __future__ import annotations

from sampan import prims
from sampan.ir import Value
from sampan.ops.nn.layout import chunks, unstack


def halves(boxes: Value) -> tuple[Value, Value]:
    """The two (x, y) pairs in the last axis."""
    first, second = chunks(prims.with_shape(boxes, (*boxes.shape[:-1], 4)), 2)
    return first, second


def joined(first: Value, second: Value) -> Value:
    shape = prims.broadcast_shapes(first.shape, second.shape)
    return prims.concat([prims.broadcast_to(first, shape), prims.broadcast_to(second, shape)], -1)


def swapped(pairs: Value) -> Value:
    """(x, y) from the height and width that start the last axis."""
    prims.require(pairs.shape[-1] - 2, "an image's size takes 2 numbers, got {}", pairs.shape[-1:])
    return prims.narrow(pairs, -1, 1, 2, -1)


def both(conditions: Value) -> Value:
    x, y = unstack(conditions, -1, 2)
    return x & y


def centre_and_size(boxes: Value, offset: float) -> tuple[Value, Value]:
    low, high = halves(boxes)
    size = high - low + offset
    return low + size * 0.5, size


def around(centre: Value, size: Value, offset: float = 0) -> Value:
    return joined(centre - size * 0.5, centre + size * 0.5 - offset)


def moved(anchors: Value, deltas: Value, offset: float, *, most_growth: float | None = None) -> Value:
    """Shift each anchor by a share of its size, and stretch it by an exponential."""
    centre, size = centre_and_size(anchors, offset)
    shift, growth = halves(deltas)
    growth = growth if most_growth is None else prims.minimum(growth, most_growth)
    return around(shift * size + centre, prims.exp(growth) * size, offset)


def clipped(boxes: Value, last: Value) -> Value:
    """The boxes held between 0 and the point `last`."""
    return prims.maximum(prims.minimum(boxes, joined(last, last)), 0)


def area(low: Value, high: Value, offset: float) -> Value:
    """Zero for a box that is inside out."""
    width, height = unstack(high - low + offset, -1, 2)
    return prims.where(both(high >= low), width * height, 0)


def overlap(a: Value, b: Value, offset: float) -> Value:
    """The intersection over the union. The boxes broadcast."""
    (a_low, a_high), (b_low, b_high) = halves(a), halves(b)
    shared = area(prims.maximum(a_low, b_low), prims.minimum(a_high, b_high), offset)
    return prims.where(
        shared > 0, shared / (area(a_low, a_high, offset) + area(b_low, b_high, offset) - shared), 0
    )


def cell_positions(features: Value) -> Value:
    """The (x, y) of each cell of `[N, C, H, W]`, as `[H, W, 2]`."""
    cells = prims.indices((*features.shape[2:], 2), lambda y, x, axis: x + (y - x) * axis)
    return prims.cast(cells, features.dtype)


def width_and_height(image: Value) -> Value:
    return prims.cast(prims.from_sizes(image.shape[:1:-1]), image.dtype)
