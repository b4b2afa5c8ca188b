"""Features of a fixed size for each region of interest. Regions differ in cost, so they go one by one."""

from __future__ import annotations

import math
from collections.abc import Callable

from sampan import prims
from sampan.base.dtypes import i64
from sampan.ir import Size, Value, sizes
from sampan.ops.common import along, insert_axis
from sampan.ops.detection.batches import owners
from sampan.ops.nn.indexed_pooling import Bins, bin_cells
from sampan.ops.nn.layout import channels_last, expect_positive, expect_rank, in_format, unstack
from sampan.ops.nn.loops import for_each, largest
from sampan.ops.nn.quantization import round_outward
from sampan.ops.nn.sampling import sample
from sampan.ops.registry import op


def _each_region(
    x: Value,
    boxes: Value,
    boxes_num: Value | None,
    grid: tuple[int, int],
    channels: Size,
    pool: Callable[[Value, list[tuple[Value, Value]]], Value],
) -> Value:
    """Stack `pool(image number, [(top, bottom), (left, right)])`, which gives `[*grid, channels]`."""
    expect_rank(boxes, 2, what="the boxes")
    expect_positive(2, pooled_size=grid)
    counted = 1 if boxes_num is None else sizes.product(boxes_num.shape)
    prims.require_equal(x.shape[0], counted, "there are {} images, but boxes_num is for {}")
    images = owners(boxes_num, boxes.shape[0])

    def region(number: Value) -> Value:
        left, top, right, bottom = unstack(prims.gather(prims.cast(boxes, x.dtype), number), 0, 4)
        return pool(prims.gather(images, number), [(top, bottom), (left, right)])

    return in_format(for_each((boxes.shape[0], *grid, channels), x.dtype, region))


def _steps(count: Size, like: Value) -> Value:
    return prims.cast(prims.iota(count), like.dtype)


@op
def roi_align(
    x: Value,
    boxes: Value,
    boxes_num: Value | None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Value:
    """Cut each box into a grid of bins, and average bilinear samples in each.

    Args:
        x: The feature maps, with their channels second.
        boxes: The corners, `[boxes, 4]`.
        boxes_num: How many boxes each image has. Without it, there is one image.
        pooled_height: The rows of the grid.
        pooled_width: The columns of the grid.
        spatial_scale: The cells of `x` for each unit of the boxes.
        sampling_ratio: The samples along a bin's side. If not positive, one for each cell, rounded up.
        aligned: Whether a cell's centre is half a unit from its corner.

    Returns:
        out: `[boxes, channels, pooled_height, pooled_width]`.
    """
    expect_rank(x, 4)
    grid = pooled_height, pooled_width

    def pool(image: Value, spans: list[tuple[Value, Value]]) -> Value:
        coordinates, counts = [], []
        for axis, (span, bins, extent) in enumerate(zip(spans, grid, x.shape[2:])):
            start, end = (edge * spatial_scale - 0.5 * aligned for edge in span)
            side = (end - start if aligned else prims.maximum(end - start, 1)) / bins
            count = sampling_ratio if sampling_ratio > 0 else largest(prims.cast(prims.ceil(side), i64))
            inner = along((_steps(count, x) + 0.5) / count, 2 + axis, 4)
            at = start + side * (along(_steps(bins, x), axis, 4) + inner)
            # Up to a cell outside the map a sample takes the border's value, and beyond that it is zero.
            coordinates.append(prims.where((at >= -1) & (at <= extent), prims.clip(at, 0, extent - 1), -2))
            counts.append(count)
        sums = prims.reduce(sample(channels_last(x), [image], coordinates), prims.add, [2, 3], keep=False)
        return sums / sizes.maximum(sizes.product(counts), 1)

    return _each_region(x, boxes, boxes_num, grid, x.shape[1], pool)


def _bins(count: int, length: Value, start: Value | float = 0) -> Bins:
    steps, side = _steps(count, length), length / count
    return prims.floor(steps * side + start), prims.ceil((steps + 1) * side + start)


@op
def roi_pool(
    x: Value,
    boxes: Value,
    boxes_num: Value | None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
) -> Value:
    """Cut each box into a grid of bins of whole cells, and take the maximum of each. An empty bin gives 0.

    Args:
        x: The feature maps, with their channels second.
        boxes: The corners, `[boxes, 4]`.
        boxes_num: How many boxes each image has. Without it, there is one image.
        pooled_height: The rows of the grid.
        pooled_width: The columns of the grid.
        spatial_scale: The cells of `x` for each unit of the boxes.

    Returns:
        out: `[boxes, channels, pooled_height, pooled_width]`.
    """
    expect_rank(x, 4)
    grid = pooled_height, pooled_width

    def pool(image: Value, spans: list[tuple[Value, Value]]) -> Value:
        bins = []
        for span, count in zip(spans, grid):
            start, end = (round_outward(edge * spatial_scale) for edge in span)
            firsts, ends = _bins(count, prims.maximum(end - start + 1, 1))
            bins.append((firsts + start, ends + start))
        positions, inside = bin_cells(bins, x.shape[2:])
        inside = insert_axis(inside, -1)
        cells = prims.where(inside, prims.gather(channels_last(x), image, *positions), -math.inf)
        filled, maxima = (prims.reduce(each, prims.maximum, [2, 3], keep=False) for each in (inside, cells))
        return prims.where(filled, maxima, 0)

    return _each_region(x, boxes, boxes_num, grid, x.shape[1], pool)


@op
def psroi_pool(
    x: Value,
    boxes: Value,
    boxes_num: Value | None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    output_channels: int = 1,
    spatial_scale: float = 1.0,
) -> Value:
    """Position-sensitive pooling: each bin of a box averages channels of its own.

    Args:
        x: The feature maps, with `output_channels * pooled_height * pooled_width` channels.
        boxes: The corners, `[boxes, 4]`.
        boxes_num: How many boxes each image has. Without it, there is one image.
        pooled_height: The rows of the grid.
        pooled_width: The columns of the grid.
        output_channels: The channels of the result.
        spatial_scale: The cells of `x` for each unit of the boxes.

    Returns:
        out: `[boxes, output_channels, pooled_height, pooled_width]`.
    """
    expect_rank(x, 4)
    grid = pooled_height, pooled_width
    by_bin = channels_last(prims.reshape(x, (x.shape[0], output_channels, *grid, *x.shape[2:])))

    def pool(image: Value, spans: list[tuple[Value, Value]]) -> Value:
        bins = []
        for (low, high), count in zip(spans, grid):
            start, end = round_outward(low) * spatial_scale, (round_outward(high) + 1) * spatial_scale
            bins.append(_bins(count, prims.maximum(end - start, 0.1), start))
        positions, inside = bin_cells(bins, x.shape[2:])
        inside = insert_axis(inside, -1)
        own = [prims.iota(count, axis, 4) for axis, count in enumerate(grid)]
        cells = prims.where(inside, prims.gather(by_bin, image, *own, *positions), 0)
        sums, counts = (
            prims.reduce(prims.cast(y, x.dtype), prims.add, [2, 3], keep=False) for y in (cells, inside)
        )
        return sums / prims.maximum(counts, 1)

    return _each_region(x, boxes, boxes_num, grid, output_channels, pool)
