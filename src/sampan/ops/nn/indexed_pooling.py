"""Max pooling that says where each maximum was, and the unpooling that puts it back."""

from __future__ import annotations

from collections.abc import Sequence

from sampan import prims
from sampan.base.dtypes import f32, i32, i64
from sampan.base.errors import SampanError
from sampan.ir import Size, Value, sizes
from sampan.ops.common import along, flattened, insert_axis, require_true
from sampan.ops.nn.layout import (
    channels_last,
    expect_one_of,
    expect_positive,
    expect_rank,
    in_format,
    padding_widths,
)
from sampan.ops.nn.loops import largest
from sampan.ops.nn.pooling import adaptive_bin, covering_widths
from sampan.ops.registry import Sizes, op

#: Where each window along one axis starts and ends, as two vectors.
Bins = tuple[Value, Value]


def bin_cells(bins: Sequence[Bins], extents: Sequence[Size]) -> tuple[list[Value], Value]:
    """The cells of all windows, as a position on each axis, and whether a window really has that cell.

    They broadcast to `[*windows, *cells]`. Windows are cut to the image, and short ones filled up.
    """
    count = len(bins)
    positions, inside = [], prims.constant(True)
    for axis, (ends, extent) in enumerate(zip(bins, extents, strict=True)):
        start, end = (along(prims.clip(prims.cast(x, i64), 0, extent), axis, 2 * count) for x in ends)
        cell = start + prims.iota(largest(end - start), count + axis, 2 * count)
        positions.append(prims.minimum(cell, extent - 1))
        inside = inside & (cell < end)
    return positions, inside


def _maxima(x: Value, bins: Sequence[Bins]) -> tuple[Value, Value]:
    """Each window's maximum, and the flat position in its image of the first cell that has it."""
    count, extents = len(bins), x.shape[2:]
    positions, inside = bin_cells(bins, extents)
    cells = prims.gather(channels_last(x), prims.iota(x.shape[0], 0, 1 + 2 * count), *positions)
    inside, axes = insert_axis(inside, -1), range(1 + count, 1 + 2 * count)
    maxima = prims.reduce(
        prims.where(inside, cells, prims.identity_of("maximum", x.dtype)), prims.maximum, axes
    )
    flat = positions[0]
    for position, extent in zip(positions[1:], extents[1:]):
        flat = flat * extent + position
    found = prims.where(inside & prims.equal(cells, maxima), insert_axis(flat, -1), sizes.product(extents))
    first = prims.reduce(prims.cast(found, i32), prims.minimum, axes, keep=False)
    return in_format(prims.reshape(maxima, first.shape)), in_format(first)


@op(name="max_pool2d_with_index")
@op(name="max_pool3d_with_index")
def max_pool_with_index(
    x: Value,
    *,
    kernel_size: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    global_pooling: bool = False,
    adaptive: bool = False,
    ceil_mode: bool = False,
) -> tuple[Value, Value]:
    """The maximum of each window of an image or volume, and where it is.

    Args:
        x: The input, with its channels second.
        kernel_size: The size of a window or, if `adaptive`, of the result.
        strides: The steps between windows.
        paddings: The cells around each axis.
        global_pooling: Whether the whole image is one window.
        adaptive: Whether the windows are chosen to give a result of `kernel_size`.
        ceil_mode: Whether a last window that sticks out is kept.

    Returns:
        out: The maxima.
        mask: The position of each in its flattened channel.
    """
    expect_rank(x, len(kernel_size) + 2)
    extents = x.shape[2:]
    if global_pooling or adaptive:
        expect_positive(
            len(extents), kernel_size=(counts := [1] * len(extents) if global_pooling else kernel_size)
        )
        return _maxima(x, list(map(_adaptive_bins, extents, counts)))
    widths = padding_widths(extents, kernel_size, strides, paddings)
    bins = []
    for extent, taps, stride, (before, after) in zip(
        extents, kernel_size, strides, covering_widths(extents, kernel_size, strides, widths, ceil_mode)
    ):
        room = before + extent + after
        prims.require(room - taps, "a window of {} does not fit in {}, padding included", (taps, room))
        starts = prims.iota((room - taps) // stride + 1) * stride - before
        bins.append((starts, starts + taps))
    return _maxima(x, bins)


def _adaptive_bins(extent: Size, count: Size) -> Bins:
    return (
        prims.indices([count], lambda position: adaptive_bin(position, extent, count)[0]),
        prims.indices([count], lambda position: adaptive_bin(position, extent, count)[1]),
    )


@op(name="fractional_max_pool2d")
@op(name="fractional_max_pool3d")
def fractional_max_pool(
    x: Value,
    *,
    output_size: Sequence[int],
    kernel_size: Sequence[int] = (),
    random_u: float = 0.0,
    return_mask: bool = True,
) -> tuple[Value, Value]:
    """Max pooling by a ratio that need not be whole, over windows that one number places.

    Args:
        x: The images or volumes, with their channels second.
        output_size: The size of the result.
        kernel_size: The size of a window. With zeros, each one reaches to the next.
        random_u: The phase of the windows, between 0 and 1. It must be given: at 0 Paddle draws one.
        return_mask: Whether the model reads the second result.

    Returns:
        out: The maxima.
        mask: The position of each in its flattened channel.
    """
    expect_rank(x, len(output_size) + 2)
    expect_positive(x.rank - 2, output_size=output_size)
    if not 0 < random_u < 1:
        raise SampanError(
            "fractional max pooling is random unless the model gives it a random_u between 0 and 1"
        )
    window = kernel_size or [0] * len(output_size)
    return _maxima(x, [_fractional_bins(*each, random_u) for each in zip(x.shape[2:], output_size, window)])


def _fractional_bins(extent: Size, count: int, taps: int, phase: float) -> Bins:
    prims.require(extent - count - max(taps - 1, 0), "cannot pool {} cells into {}", (extent, count))
    ratio = prims.as_value(extent - taps, f32) / max(count - (taps > 0), 1)
    shift = prims.constant(phase, f32)
    if not taps:
        whole = extent // count
        limits = (whole + 2) / ratio - 1, (extent + 1 - whole) / ratio - (count - 1)
        shift = shift * prims.minimum(*limits)

    def edges(positions: Value) -> Value:
        return prims.trunc((prims.cast(positions, f32) + shift) * ratio) - prims.trunc(shift * ratio)

    starts = edges(prims.iota(count))
    return starts, starts + taps if taps else edges(prims.iota(count) + 1)


def _unpooled(
    x: Value,
    indices: Value,
    window: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    output_size: Sequence[Size],
) -> Value:
    count = x.rank - 2
    widths = padding_widths(x.shape[2:], window, strides, paddings)
    extents = list(output_size[-count:])
    if len(extents) != count or any(sizes.at_least(0, extent) for extent in extents):
        extents = [
            (extent - 1) * stride + taps - before - after
            for extent, taps, stride, (before, after) in zip(x.shape[2:], window, strides, widths)
        ]
    planes, cells = x.shape[0] * x.shape[1], sizes.product(extents)
    places = prims.reshape(
        prims.cast(prims.with_shape(indices, x.shape), i64), (planes, sizes.product(x.shape[2:]))
    )
    require_true((places >= 0) & (places < cells), "an index of unpooling lies outside the result")
    rows = flattened(places + prims.iota(planes, 0, 2) * cells)
    filled = prims.scatter(prims.full([planes * cells], 0, x.dtype), rows, flattened(x))
    return prims.reshape(filled, (*x.shape[:2], *extents))


@op
def unpool(
    x: Value,
    indices: Value,
    output_size: Sizes,
    *,
    ksize: Sequence[int],
    strides: Sequence[int] = (1, 1),
    padding: Sequence[int] = (0, 0),
    data_format: str = "NCHW",
) -> Value:
    """Put maxima back where pooling found them, in images of zeros.

    Args:
        x: The maxima.
        indices: The position of each in its flattened channel.
        output_size: The height and width of the result. With zeros, they follow from the rest.
        ksize: The size of the pooling window.
        strides: The steps between windows.
        padding: The cells that pooling put around each axis.
        data_format: Must be NCHW.

    Returns:
        out: The sparse images.
    """
    expect_rank(x, 4)
    expect_one_of("data_format", data_format, ["NCHW"])
    return _unpooled(x, indices, ksize, strides, padding, output_size)


@op
def unpool3d(
    x: Value,
    indices: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int] = (1, 1, 1),
    paddings: Sequence[int] = (0, 0, 0),
    output_size: Sequence[int] = (0, 0, 0),
    data_format: str = "NCDHW",
) -> Value:
    """Put maxima back where pooling found them, in volumes of zeros.

    Args:
        x: The maxima.
        indices: The position of each in its flattened channel.
        ksize: The size of the pooling window.
        strides: The steps between windows.
        paddings: The cells that pooling put around each axis.
        output_size: The depth, height and width of the result. With zeros, they follow from the rest.
        data_format: Must be NCDHW.

    Returns:
        out: The sparse volumes.
    """
    expect_rank(x, 5)
    expect_one_of("data_format", data_format, ["NCDHW"])
    return _unpooled(x, indices, ksize, strides, paddings, output_size)
