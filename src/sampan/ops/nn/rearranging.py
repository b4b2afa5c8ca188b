"""Ops that move an image's cells without computing: borders, shuffles and patches."""

from __future__ import annotations

from collections.abc import Sequence

from sampan import prims
from sampan.base.errors import SampanError
from sampan.ir import Size, Value, sizes
from sampan.ops.nn.layout import (
    Widths,
    channel_axis,
    channels_last,
    expect_one_of,
    expect_positive,
    expect_rank,
    in_format,
    pad_image,
)
from sampan.ops.registry import Sizes, op


@op
def pad3d(
    x: Value, paddings: Sizes, *, mode: str = "constant", pad_value: float = 0.0, data_format: str = "NCDHW"
) -> Value:
    """Put a border around volumes. Paddle pads signals and images with this op too.

    Args:
        x: The volumes.
        paddings: The cells to add left, right, above, below, in front and behind. A negative number crops.
        mode: The border is a "constant", or the volume in "reflect", "replicate" or "circular" continuation.
        pad_value: The constant.
        data_format: Whether the channels come second (NCDHW) or last (NDHWC).

    Returns:
        out: The larger volumes.
    """
    expect_rank(x, 5)
    expect_one_of("mode", mode, ("constant", "reflect", "replicate", "circular"))
    if len(paddings) != 6:
        raise SampanError(f"paddings must be 6 numbers, got {paddings}")
    volume = channels_last(x, data_format)
    widths = list(zip(paddings[4::-2], paddings[5::-2]))
    if mode != "constant":
        for axis, (before, after) in enumerate(widths, 1):
            volume = _continued(volume, axis, before, after, mode)
        return in_format(volume, data_format)
    grown = [(sizes.maximum(before, 0), sizes.maximum(after, 0)) for before, after in widths]
    padded = pad_image(volume, grown, pad_value)
    for axis, (before, after) in enumerate(widths, 1):
        padded = prims.narrow(padded, axis, sizes.maximum(-before, 0), before + volume.shape[axis] + after)
    return in_format(padded, data_format)


def _continued(x: Value, axis: int, before: Size, after: Size, mode: str) -> Value:
    if (before, after) == (0, 0):
        return x
    extent, widest = x.shape[axis], sizes.maximum(before, after, 0)
    slack = extent - 1 - (widest if mode == "reflect" else 0)
    prims.require(slack, f"cannot {mode}-pad {{}} cells by {{}}", (extent, widest))

    def source(*index: Size) -> tuple[Size, ...]:
        position, last = index[axis] - before, extent - 1
        if mode == "reflect":
            position = sizes.minimum(abs(position), 2 * last - position)
        elif mode == "replicate":
            position = sizes.minimum(sizes.maximum(position, 0), last)
        else:
            position = position % extent
        return prims.replaced(index, axis, position)

    return prims.view(x, prims.replaced(x.shape, axis, before + extent + after), source)


@op
def pixel_shuffle(x: Value, *, upscale_factor: int = 1, data_format: str = "NCHW") -> Value:
    """Spread each run of channels over a square of pixels.

    Args:
        x: The images.
        upscale_factor: The side of the square.
        data_format: Whether the channels come second (NCHW) or last (NHWC).

    Returns:
        out: Larger images with fewer channels.
    """
    expect_rank(x, 4)
    expect_positive(1, upscale_factor=[side := upscale_factor])
    image = channels_last(x, data_format)
    batch, height, width, channels = image.shape
    squares = prims.reshape(image, (batch, height, width, channels // side**2, side, side))
    spread = prims.transpose(squares, [0, 1, 4, 2, 5, 3])
    return in_format(
        prims.reshape(spread, (batch, height * side, width * side, spread.shape[-1])), data_format
    )


@op
def pixel_unshuffle(x: Value, *, downscale_factor: int = 1, data_format: str = "NCHW") -> Value:
    """Gather each square of pixels into a run of channels.

    Args:
        x: The images.
        downscale_factor: The side of the square.
        data_format: Whether the channels come second (NCHW) or last (NHWC).

    Returns:
        out: Smaller images with more channels.
    """
    expect_rank(x, 4)
    expect_positive(1, downscale_factor=[side := downscale_factor])
    image = channels_last(x, data_format)
    batch, height, width, channels = image.shape
    for extent in (height, width):
        prims.require(-(extent % side), "a side of {} is not a multiple of {}", (extent, side))
    shape = (batch, height // side, width // side)
    squares = prims.view(
        image, (*shape, channels, side, side), lambda n, y, x, c, dy, dx: (n, y * side + dy, x * side + dx, c)
    )
    return in_format(prims.reshape(squares, (*shape, channels * side**2)), data_format)


@op
def channel_shuffle(x: Value, *, groups: int, data_format: str = "NCHW") -> Value:
    """Interleave groups of channels.

    Args:
        x: The images.
        groups: How many groups the channels fall into.
        data_format: Whether the channels come second (NCHW) or last (NHWC).

    Returns:
        out: The images with their channels reordered.
    """
    expect_rank(x, 4)
    expect_positive(1, groups=[groups])
    axis = channel_axis(data_format)
    channels = x.shape[axis]
    prims.require(-(channels % groups), "{} channels do not fall into {} groups", (channels, groups))
    depth = channels // groups
    return prims.view(
        x, x.shape, lambda *i: prims.replaced(i, axis, i[axis] % groups * depth + i[axis] // groups)
    )


@op
def shuffle_channel(x: Value, *, group: int = 1) -> Value:
    """The older spelling of `channel_shuffle`.

    Args:
        x: The images, with their channels second.
        group: How many groups the channels fall into.

    Returns:
        out: The images with their channels reordered.
    """
    return channel_shuffle(x, groups=group)


@op
def temporal_shift(x: Value, *, seg_num: int, shift_ratio: float = 0.25, data_format: str = "NCHW") -> Value:
    """Take some channels of each frame from the frame before, and as many from the frame after.

    Args:
        x: The frames of all clips, one clip after another.
        seg_num: The frames in a clip.
        shift_ratio: The share of the channels that moves each way.
        data_format: Whether the channels come second (NCHW) or last (NHWC).

    Returns:
        out: The mixed frames. What would come from outside a clip is zero.
    """
    expect_rank(x, 4)
    expect_positive(1, seg_num=[seg_num])
    if not 0 < shift_ratio <= 0.5:
        raise SampanError(f"shift_ratio must be above 0 and at most 0.5, got {shift_ratio}")
    frames = channels_last(x, data_format)
    channels = prims.static_size(frames, -1, "the number of channels")
    clips = prims.reshape(frames, (frames.shape[0] // seg_num, seg_num, *frames.shape[1:]))
    padded = pad_image(clips, [(1, 1), (0, 0), (0, 0)])
    # The ratio went through float32, so allow for a product that falls just short of a whole number.
    first, second = (int(channels * shift_ratio * times * (1 + 2**-24)) for times in (1, 2))
    parts = [
        prims.narrow(prims.narrow(padded, 1, frame, seg_num), -1, start, end - start)
        for frame, start, end in ((0, 0, first), (2, first, second), (1, second, channels))
    ]
    return in_format(prims.reshape(prims.concat(parts, -1), frames.shape), data_format)


def _patch_grid(
    extents: Sequence[Size],
    window: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    dilations: Sequence[int],
) -> tuple[Widths, list[Size]]:
    """The padding, and how many patches fit along each axis."""
    expect_positive(2, kernel_sizes=window, strides=strides, dilations=dilations)
    if len(paddings) != 4 or min(paddings) < 0:
        raise SampanError(f"paddings must be 4 numbers, none negative, got {list(paddings)}")
    counts = []
    for n, extent in enumerate(extents):
        reach, room = (window[n] - 1) * dilations[n] + 1, paddings[n] + extent + paddings[n + 2]
        prims.require(room - reach, "a patch of {} does not fit in {}, padding included", (reach, room))
        counts.append((room - reach) // strides[n] + 1)
    return [(paddings[0], paddings[2]), (paddings[1], paddings[3])], counts


@op
def unfold(
    x: Value,
    *,
    kernel_sizes: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    dilations: Sequence[int],
) -> Value:
    """Lay out the sliding patches of an image as columns.

    Args:
        x: The images, with their channels second.
        kernel_sizes: The size of a patch.
        strides: The steps between patches.
        paddings: The zeros above, to the left, below and to the right.
        dilations: The steps between the cells of a patch.

    Returns:
        out: `[N, channels * cells in a patch, patches]`.
    """
    expect_rank(x, 4)
    widths, counts = _patch_grid(x.shape[2:], kernel_sizes, strides, paddings, dilations)
    patches = prims.view(
        pad_image(channels_last(x), widths),
        (*x.shape[:2], *kernel_sizes, *counts),
        lambda n, c, *i: (n, *(i[k] * dilations[k] + i[2 + k] * strides[k] for k in range(2)), c),
    )
    return prims.reshape(patches, (x.shape[0], sizes.product(patches.shape[1:4]), sizes.product(counts)))


@op
def fold(
    x: Value,
    *,
    output_sizes: Sequence[int],
    kernel_sizes: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    dilations: Sequence[int],
) -> Value:
    """Add columns back into an image as sliding patches: the transpose of `unfold`.

    Args:
        x: `[N, channels * cells in a patch, patches]`.
        output_sizes: The height and width of the result.
        kernel_sizes: The size of a patch.
        strides: The steps between patches.
        paddings: What is cut off above, to the left, below and to the right.
        dilations: The steps between the cells of a patch.

    Returns:
        out: The images, with their channels second.
    """
    expect_rank(x, 3)
    expect_positive(2, output_sizes=output_sizes)
    widths, counts = _patch_grid(output_sizes, kernel_sizes, strides, paddings, dilations)
    batch, channels = x.shape[0], x.shape[1] // sizes.product(kernel_sizes)
    patches = prims.reshape(x, (batch, channels, *kernel_sizes, *counts))
    height, width = (before + extent + after for extent, (before, after) in zip(output_sizes, widths))
    rows, columns = (
        prims.iota(kernel_sizes[k], k, 4) * dilations[k] + prims.iota(counts[k], 2 + k, 4) * strides[k]
        for k in range(2)
    )
    pixels = prims.reshape(rows * width + columns, [-1])
    cells = prims.reshape(prims.transpose(patches, [2, 3, 4, 5, 0, 1]), (*pixels.shape, batch, channels))
    sums = prims.scatter(prims.full((height * width, batch, channels), 0, x.dtype), pixels, cells, "add")
    return prims.view(
        sums,
        (batch, channels, *output_sizes),
        lambda n, c, y, x: ((y + paddings[0]) * width + x + paddings[1], n, c),
    )
