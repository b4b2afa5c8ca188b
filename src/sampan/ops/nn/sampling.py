"""Reading images between their pixels, at positions that are data."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

from sampan import prims
from sampan.base.dtypes import i64
from sampan.base.errors import SampanError
from sampan.ir import Size, Value, sizes
from sampan.ops.common import insert_axis
from sampan.ops.nn.layout import (
    channels_last,
    expect_one_of,
    expect_positive,
    expect_rank,
    in_format,
    unstack,
)
from sampan.ops.registry import Sizes, op


def sample(
    image: Value, leading: Sequence[Value], coordinates: Sequence[Value], *, nearest: bool = False
) -> Value:
    """`image[*leading, *coordinates]`, interpolated linearly. The image is zero beyond its edges.

    `leading` are integers and `coordinates` floats. They broadcast, and the channels come last.
    """
    extents = image.shape[len(leading) : -1]
    taps = [
        _taps(coordinate, extent, nearest) for coordinate, extent in zip(coordinates, extents, strict=True)
    ]
    terms = []
    for corner in itertools.product(*taps):
        positions, weights = zip(*corner)
        weight = functools.reduce(prims.multiply, weights)
        terms.append(prims.gather(image, *leading, *positions) * insert_axis(weight, -1))
    return functools.reduce(prims.add, terms)


def _taps(coordinate: Value, extent: Size, nearest: bool) -> list[tuple[Value, Value]]:
    """The cells that a coordinate reads, with their weights. One outside moves in and weighs nothing."""

    def tap(cell: Value, weight: Value) -> tuple[Value, Value]:
        inside = (cell >= 0) & (cell < extent)
        return prims.cast(prims.where(inside, cell, 0), i64), prims.where(inside, weight, 0)

    if nearest:
        return [tap(prims.rint(coordinate), prims.constant(1, coordinate.dtype))]
    first = prims.floor(coordinate)
    share = coordinate - first
    return [tap(first, 1 - share), tap(first + 1, share)]


@op
def grid_sample(
    x: Value, grid: Value, *, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool = True
) -> Value:
    """Read images or volumes at the points of a grid.

    Args:
        x: The input, with its channels second.
        grid: For each cell of the result, a point (x, y) or (x, y, z). The input spans -1 to 1.
        mode: "bilinear" or "nearest".
        padding_mode: What lies outside the input: "zeros", its "border", or its "reflection".
        align_corners: Whether -1 and 1 are the centres of the outer cells, and not their outer edges.

    Returns:
        out: The samples, with their channels second.
    """
    expect_rank(x, 4, 5)
    expect_rank(grid, x.rank, what="the grid")
    expect_one_of("mode", mode, ("bilinear", "nearest"))
    expect_one_of("padding_mode", padding_mode, ("zeros", "border", "reflection"))
    batch = prims.require_equal(x.shape[0], grid.shape[0], "there are {} images, but {} grids")
    coordinates = []
    for unit, extent in zip(reversed(unstack(grid, -1, x.rank - 2)), x.shape[2:]):
        span = prims.as_value(extent - 1 if align_corners else extent, grid.dtype)
        distance = (unit + 1) * (span * 0.5)
        if padding_mode == "reflection":
            period = prims.maximum(span * 2, 1)
            distance = prims.absolute(distance)
            distance = distance - prims.floor(distance / period) * period
            distance = prims.minimum(distance, period - distance)
        coordinate = distance if align_corners else distance - 0.5
        coordinates.append(coordinate if padding_mode == "zeros" else prims.clip(coordinate, 0, extent - 1))
    samples = prims.iota(batch, 0, x.rank - 1)
    return in_format(sample(channels_last(x), [samples], coordinates, nearest=mode == "nearest"))


@op
def affine_grid(input: Value, output_shape: Sizes, *, align_corners: bool = True) -> Value:
    """The grid with which `grid_sample` applies an affine map.

    Args:
        input: A matrix for each sample, `[N, 2, 3]` or `[N, 3, 4]`.
        output_shape: The shape of the sampled result, with its channels second.
        align_corners: Whether -1 and 1 are the centres of the outer cells, and not their outer edges.

    Returns:
        output: The points, `[N, H, W, 2]` or `[N, D, H, W, 3]`.
    """
    if len(output_shape) not in (4, 5):
        raise SampanError(f"output_shape must be 4 or 5 sizes, got {output_shape}")
    expect_rank(input, 3)
    extents = output_shape[2:]
    count = len(extents)
    matrices = prims.reshape(input, (input.shape[0], *[1] * count, count, count + 1))
    *columns, points = unstack(matrices, -1, count + 1)
    for axis, (extent, column) in enumerate(zip(extents, reversed(columns))):
        cells = prims.cast(prims.iota(extent, 1 + axis, count + 2), input.dtype)
        doubled = cells * 2 / sizes.maximum(extent - 1, 1) if align_corners else (cells * 2 + 1) / extent
        points = points + (doubled - 1) * column
    return points


@op
def deformable_conv(
    x: Value,
    offset: Value,
    filter: Value,
    mask: Value | None,
    *,
    strides: Sequence[int] = (1, 1),
    paddings: Sequence[int] = (0, 0),
    dilations: Sequence[int] = (1, 1),
    deformable_groups: int = 1,
    groups: int = 1,
    im2col_step: int = 64,
) -> Value:
    """A convolution whose taps are each moved, and perhaps weighted, at every position.

    Args:
        x: The images, with their channels second.
        offset: For each deformable group and tap, a move down and a move right, as channels.
        filter: The weights, `[outputs, channels / groups, height, width]`.
        mask: For each deformable group and tap, a weight.
        strides: The steps between windows.
        paddings: The zeros above and to the left.
        dilations: The steps between the taps of a window.
        deformable_groups: How many parts of the channels have offsets of their own.
        groups: How many independent parts the channels fall into.
        im2col_step: How many images Paddle handles at once. It has no effect on the result.

    Returns:
        out: The feature maps.
    """
    for operand in (x, offset, filter):
        expect_rank(operand, 4, what="each operand")
    expect_positive(2, strides=strides, dilations=dilations, paddings=[width + 1 for width in paddings])
    expect_positive(1, groups=[groups], deformable_groups=[deformable_groups])
    outputs, depth, *window = prims.static(filter.shape, "the shape of a filter")
    batch, channels, taps = x.shape[0], depth * groups, window[0] * window[1]
    extents = [
        (x.shape[2 + n] + 2 * paddings[n] - (window[n] - 1) * dilations[n] - 1) // strides[n] + 1
        for n in range(2)
    ]

    def by_tap(field: Value, parts: int) -> list[Value]:
        """Each part as `[N, H, W, kh, kw, deformable groups]`."""
        field = prims.with_shape(field, (batch, deformable_groups * taps * parts, *extents))
        split = prims.reshape(field, (batch, deformable_groups, *window, parts, *extents))
        return unstack(prims.transpose(split, [0, 5, 6, 2, 3, 1, 4]), -1, parts)

    coordinates = []
    for n, move in enumerate(by_tap(offset, 2)):
        regular = (
            prims.iota(extents[n], 1 + n, 6) * strides[n] + prims.iota(window[n], 3 + n, 6) * dilations[n]
        )
        coordinates.append(prims.cast(regular - paddings[n], x.dtype) + move)
    parted = prims.reshape(x, (batch, deformable_groups, channels // deformable_groups, *x.shape[2:]))
    leading = [prims.iota(batch, 0, 6), prims.iota(deformable_groups, 5, 6)]
    patches = sample(prims.move_axis(parted, 2, -1), leading, coordinates)
    if mask is not None:
        patches = patches * insert_axis(by_tap(mask, 1)[0], -1)

    grouped = prims.transpose(
        prims.reshape(patches, (batch, *extents, taps, groups, depth)), [0, 1, 2, 4, 3, 5]
    )
    weights = prims.reshape(prims.transpose(filter, [2, 3, 1, 0]), (1, 1, taps * depth, outputs))
    return in_format(
        prims.conv(prims.reshape(grouped, (batch, *extents, taps * channels)), weights, groups=groups)
    )
