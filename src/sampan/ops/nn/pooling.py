"""Maxima, means and norms over sliding or adaptive windows."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from sampan import prims
from sampan.base.errors import SampanError
from sampan.ir import Builder, Size, Value, sizes
from sampan.ops.nn.layout import (
    Widths,
    channels_last,
    expect_one_of,
    expect_rank,
    in_format,
    pad_image,
    padding_widths,
)
from sampan.ops.registry import Sizes, op


@op
def pool2d(
    x: Value,
    kernel_size: Sizes,
    *,
    strides: Sequence[int] = (1, 1),
    paddings: Sequence[int] = (0, 0),
    ceil_mode: bool = False,
    exclusive: bool = True,
    data_format: str = "NCHW",
    pooling_type: str = "max",
    global_pooling: bool = False,
    adaptive: bool = False,
    padding_algorithm: str = "EXPLICIT",
) -> Value:
    """The maximum or mean of each window of an image.

    Args:
        x: The images.
        kernel_size: The size of a window or, if `adaptive`, of the result.
        strides: The steps between windows.
        paddings: The cells around each axis: one number for both ends, or one for each.
        ceil_mode: Whether a last window that sticks out is kept.
        exclusive: Whether a mean leaves the padding out of its count.
        data_format: Whether the channels come second (NCHW) or last (NHWC).
        pooling_type: "max" or "avg".
        global_pooling: Whether the whole image is one window.
        adaptive: Whether the windows are chosen to give a result of `kernel_size`.
        padding_algorithm: "EXPLICIT" uses `paddings`, "VALID" adds none, and "SAME" enough to cover it all.

    Returns:
        out: The pooled images, in the same format.
    """
    expect_rank(x, len(kernel_size) + 2)
    expect_one_of("pooling_type", pooling_type, ("max", "avg"))
    image, average = channels_last(x, data_format), pooling_type == "avg"
    if global_pooling or adaptive:
        counts = [1] * len(kernel_size) if global_pooling else kernel_size
        return in_format(_adaptive(image, counts, average), data_format)
    if (
        list(kernel_size) == list(image.shape[1:-1])
        and not any(paddings)
        and padding_algorithm != "SAME"
        and not ceil_mode
    ):
        return in_format(_adaptive(image, [1] * len(kernel_size), average), data_format)

    window = prims.static(kernel_size, "the size of a pooling window")
    widths = padding_widths(image.shape[1:-1], window, strides, paddings, padding_algorithm)
    widths = covering_widths(image.shape[1:-1], window, strides, widths, ceil_mode)
    if not average:
        padded = pad_image(image, widths, prims.identity_of("maximum", x.dtype))
        return in_format(prims.pool(padded, prims.maximum, window, strides), data_format)
    sums = prims.pool(pad_image(image, widths), prims.add, window, strides)
    return in_format(sums * (1 / _cell_counts(image, sums, window, strides, widths, exclusive)), data_format)


@op
def pool3d(
    x: Value,
    *,
    kernel_size: Sequence[int],
    strides: Sequence[int] = (1, 1, 1),
    paddings: Sequence[int] = (0, 0, 0),
    ceil_mode: bool = False,
    exclusive: bool = True,
    data_format: str = "NCDHW",
    pooling_type: str = "max",
    global_pooling: bool = False,
    adaptive: bool = False,
    padding_algorithm: str = "EXPLICIT",
) -> Value:
    """The maximum or mean of each window of a volume.

    Args:
        x: The volumes.
        kernel_size: The size of a window or, if `adaptive`, of the result.
        strides: The steps between windows.
        paddings: The cells around each axis: one number for both ends, or one for each.
        ceil_mode: Whether a last window that sticks out is kept.
        exclusive: Whether a mean leaves the padding out of its count.
        data_format: Whether the channels come second (NCDHW) or last (NDHWC).
        pooling_type: "max" or "avg".
        global_pooling: Whether the whole volume is one window.
        adaptive: Whether the windows are chosen to give a result of `kernel_size`.
        padding_algorithm: "EXPLICIT" uses `paddings`, "VALID" adds none, and "SAME" enough to cover it all.

    Returns:
        out: The pooled volumes, in the same format.
    """
    return pool2d(
        x,
        list(kernel_size),
        strides=strides,
        paddings=paddings,
        ceil_mode=ceil_mode,
        exclusive=exclusive,
        data_format=data_format,
        pooling_type=pooling_type,
        global_pooling=global_pooling,
        adaptive=adaptive,
        padding_algorithm=padding_algorithm,
    )


@op
def lp_pool2d(
    x: Value,
    *,
    kernel_size: Sequence[int],
    strides: Sequence[int] = (1, 1),
    paddings: Sequence[int] = (0, 0),
    ceil_mode: bool = False,
    exclusive: bool = True,
    data_format: str = "NCHW",
    pooling_type: str = "",
    global_pooling: bool = False,
    adaptive: bool = False,
    padding_algorithm: str = "EXPLICIT",
    norm_type: float = 0.0,
) -> Value:
    """`sum(x ** p) ** (1 / p)` over each window of an image.

    Args:
        x: The images.
        kernel_size: The size of a window.
        strides: The steps between windows.
        paddings: The zeros around each axis: one number for both ends, or one for each.
        ceil_mode: Whether a last window that sticks out is kept.
        exclusive: Has no effect on a sum.
        data_format: Whether the channels come second (NCHW) or last (NHWC).
        pooling_type: Always "lp".
        global_pooling: Whether the whole image is one window.
        adaptive: Must be false.
        padding_algorithm: "EXPLICIT" uses `paddings`, "VALID" adds none, and "SAME" enough to cover it all.
        norm_type: The exponent `p`. Infinity gives the maximum.

    Returns:
        out: The pooled images, in the same format.
    """
    expect_rank(x, 4)
    if adaptive or norm_type == 0:
        raise SampanError("lp_pool2d takes a norm_type other than 0, and cannot be adaptive")
    image, finite = channels_last(x, data_format), math.isfinite(norm_type)
    terms, combine = (prims.power(image, norm_type), prims.add) if finite else (image, prims.maximum)
    if global_pooling:
        pooled = prims.reduce(terms, combine, [1, 2])
    else:
        widths = padding_widths(image.shape[1:-1], kernel_size, strides, paddings, padding_algorithm)
        widths = covering_widths(image.shape[1:-1], kernel_size, strides, widths, ceil_mode)
        padded = pad_image(terms, widths, prims.identity_of(combine.short_name, x.dtype))
        pooled = prims.pool(padded, combine, kernel_size, strides)
    return in_format(prims.power(pooled, 1 / norm_type) if finite else pooled, data_format)


def covering_widths(
    extents: Sequence[Size], window: Sequence[int], strides: Sequence[int], widths: Widths, ceil_mode: bool
) -> Widths:
    """The padding, lengthened so that every window that Paddle keeps is whole."""
    result: Widths = []
    for extent, taps, stride, (before, after) in zip(extents, window, strides, widths):
        after += (stride - 1) * ceil_mode
        slack = before + extent + after - taps
        if isinstance(slack, int) and slack >= 0:
            after = sizes.maximum(after - slack % stride, 0) if ceil_mode else after
        elif Builder.current().speculate and not isinstance(slack, int):
            prims.assume(slack)
        else:
            # Paddle divides toward zero, so an image less than a stride too small still has one window.
            after += sizes.minimum(sizes.maximum(-slack, 0), stride - 1)
        result.append((before, after))
    return result


def _cell_counts(
    image: Value, sums: Value, window: Sequence[int], strides: Sequence[int], widths: Widths, exclusive: bool
) -> Value:
    """What each window's sum is divided by. Paddle counts the leading padding for both ends."""

    def count_along(axis: int) -> Value:
        (before, after), taps, extent = widths[axis], window[axis], image.shape[1 + axis]
        if (before, after) == (0, 0) or (not exclusive and sizes.at_least(before, after)):
            return prims.as_value(taps, image.dtype)
        start = prims.iota(sums.shape[1 + axis], 1 + axis, sums.rank) * strides[axis] - before
        margin = 0 if exclusive else before
        cells = prims.minimum(start + taps, extent + margin) - prims.maximum(start, -margin)
        return prims.cast(cells, image.dtype)

    return functools.reduce(prims.multiply, map(count_along, range(len(window))))


def adaptive_bin(position: Size, extent: Size, count: Size) -> tuple[Size, Size]:
    """Where one of `count` bins starts and ends. Neighbours share a cell that they both touch."""
    return position * extent // count, sizes.ceildiv((position + 1) * extent, count)


def _adaptive(image: Value, counts: Sequence[Size], average: bool) -> Value:
    extents, axes = image.shape[1:-1], range(1, image.rank - 1)
    if all(count == 1 for count in counts):
        return prims.mean(image, axes) if average else prims.reduce(image, prims.maximum, axes)
    for size in (*extents, *counts):
        prims.require(size - 1, "adaptive pooling takes and gives sizes of at least 1, but got {}", [size])
    if prims.is_static([*extents, *counts]) and all(a % b == 0 for a, b in zip(extents, counts)):
        window = prims.static([extent // count for extent, count in zip(extents, counts)])
        pooled = prims.pool(image, prims.add if average else prims.maximum, window, window)
        return pooled / math.prod(window) if average else pooled
    for axis, count in zip(axes, counts):
        if image.shape[axis] != count:
            image = _adaptive_along(image, axis, count, average)
    return image


def _adaptive_along(image: Value, axis: int, count: Size, average: bool) -> Value:
    extent = image.shape[axis]
    if count == 1:
        return prims.mean(image, [axis]) if average else prims.reduce(image, prims.maximum, [axis])
    longest = sizes.ceildiv(extent, count) + 1

    def cell(*index: Size) -> tuple[Size, ...]:
        start, end = adaptive_bin(index[axis], extent, count)
        # A short bin repeats its last cell.
        return (*index[:axis], sizes.minimum(start + index[axis + 1], end - 1), *index[axis + 2 :])

    def length(*index: Size) -> Size:
        start, end = adaptive_bin(index[axis], extent, count)
        return end - start

    bins = prims.view(image, (*image.shape[:axis], count, longest, *image.shape[axis + 1 :]), cell)
    if not average:
        return prims.reduce(bins, prims.maximum, [axis + 1], keep=False)
    lengths = prims.indices(prims.replaced([1] * bins.rank, axis, count), length)
    inside = prims.iota(longest, axis + 1, bins.rank) < lengths
    means = prims.reduce(prims.where(inside, bins, 0), prims.add, [axis + 1]) / prims.cast(
        lengths, image.dtype
    )
    return prims.reshape(means, prims.replaced(image.shape, axis, count))
