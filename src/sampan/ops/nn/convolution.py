"""Convolutions over two and three axes, and their transposes. Paddle exports 1-D ones as 2-D."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from sampan import prims
from sampan.base.errors import SampanError
from sampan.ir import Size, Value, sizes
from sampan.ops.nn.layout import (
    Widths,
    channels_last,
    expect_positive,
    expect_rank,
    in_format,
    pad_image,
    padding_widths,
)
from sampan.ops.registry import Sizes, op


@op(name="depthwise_conv2d")
@op
def conv2d(
    input: Value,
    filter: Value,
    *,
    strides: Sequence[int] = (1, 1),
    paddings: Sequence[int] = (0, 0),
    padding_algorithm: str = "EXPLICIT",
    dilations: Sequence[int] = (1, 1),
    groups: int = 1,
    data_format: str = "NCHW",
) -> Value:
    """Slide a bank of filters over a batch of images. It is depthwise when each channel is a group.

    Args:
        input: The images.
        filter: The weights, `[outputs, channels / groups, height, width]`.
        strides: The steps between windows.
        paddings: The zeros around each axis: one number for both ends, or one for each.
        padding_algorithm: "EXPLICIT" uses `paddings`, "VALID" adds none, and "SAME" enough to cover it all.
        dilations: The steps between the taps of a window.
        groups: How many independent parts the channels fall into.
        data_format: Whether the channels come second (NCHW) or last (NHWC).

    Returns:
        out: The feature maps, in the same format.
    """
    expect_rank(input, 4)
    image = channels_last(input, data_format)
    return in_format(
        _forward(image, filter, strides, paddings, padding_algorithm, dilations, groups), data_format
    )


@op
def conv3d(
    input: Value,
    filter: Value,
    *,
    strides: Sequence[int] = (1, 1, 1),
    paddings: Sequence[int] = (0, 0, 0),
    padding_algorithm: str = "EXPLICIT",
    groups: int = 1,
    dilations: Sequence[int] = (1, 1, 1),
    data_format: str = "NCDHW",
) -> Value:
    """Slide a bank of filters over a batch of volumes.

    Args:
        input: The volumes.
        filter: The weights, `[outputs, channels / groups, depth, height, width]`.
        strides: The steps between windows.
        paddings: The zeros around each axis: one number for both ends, or one for each.
        padding_algorithm: "EXPLICIT" uses `paddings`, "VALID" adds none, and "SAME" enough to cover it all.
        groups: How many independent parts the channels fall into.
        dilations: The steps between the taps of a window.
        data_format: Whether the channels come second (NCDHW) or last (NDHWC).

    Returns:
        out: The feature volumes, in the same format.
    """
    expect_rank(input, 5)
    image = channels_last(input, data_format)
    return in_format(
        _forward(image, filter, strides, paddings, padding_algorithm, dilations, groups), data_format
    )


@op(name="depthwise_conv2d_transpose")
@op
def conv2d_transpose(
    x: Value,
    filter: Value,
    output_size: Sizes,
    *,
    strides: Sequence[int] = (1, 1),
    paddings: Sequence[int] = (0, 0),
    output_padding: Sequence[int] = (),
    padding_algorithm: str = "EXPLICIT",
    groups: int = 1,
    dilations: Sequence[int] = (1, 1),
    data_format: str = "NCHW",
) -> Value:
    """Stamp a filter into a larger image for each input pixel: the transpose of `conv2d`.

    Args:
        x: The images.
        filter: The weights, `[channels, outputs / groups, height, width]`.
        output_size: The height and width of the result. If empty, they follow from the rest.
        strides: The steps between stamps.
        paddings: What is cut off each axis: one number for both ends, or one for each.
        output_padding: What is added at the end of each axis.
        padding_algorithm: "EXPLICIT" uses `paddings`, "VALID" cuts none, and "SAME" what `conv2d` would add.
        groups: How many independent parts the channels fall into.
        dilations: The steps between the taps of a stamp.
        data_format: Whether the channels come second (NCHW) or last (NHWC).

    Returns:
        out: The feature maps, in the same format.
    """
    expect_rank(x, 4)
    image = channels_last(x, data_format)
    cuts, dilations = _geometry(image, filter, strides, paddings, padding_algorithm, dilations)
    result = _transposed(image, filter, strides, cuts, dilations, groups, output_size, output_padding)
    return in_format(result, data_format)


@op
def conv3d_transpose(
    x: Value,
    filter: Value,
    *,
    strides: Sequence[int] = (1, 1, 1),
    paddings: Sequence[int] = (0, 0, 0),
    output_padding: Sequence[int] = (),
    output_size: Sequence[int] = (),
    padding_algorithm: str = "EXPLICIT",
    groups: int = 1,
    dilations: Sequence[int] = (1, 1, 1),
    data_format: str = "NCHW",
) -> Value:
    """Stamp a filter into a larger volume for each input voxel: the transpose of `conv3d`.

    Args:
        x: The volumes.
        filter: The weights, `[channels, outputs / groups, depth, height, width]`.
        strides: The steps between stamps.
        paddings: What is cut off each axis: one number for both ends, or one for each.
        output_padding: What is added at the end of each axis.
        output_size: The depth, height and width of the result. If empty, they follow from the rest.
        padding_algorithm: "EXPLICIT" uses `paddings`, "VALID" cuts none, and "SAME" what `conv3d` would add.
        groups: How many independent parts the channels fall into.
        dilations: The steps between the taps of a stamp.
        data_format: Whether the channels come second (NCHW) or last (NHWC).

    Returns:
        out: The feature volumes, in the same format.
    """
    expect_rank(x, 5)
    image = channels_last(x, data_format)
    cuts, dilations = _geometry(image, filter, strides, paddings, padding_algorithm, dilations)
    result = _transposed(image, filter, strides, cuts, dilations, groups, output_size, output_padding)
    return in_format(result, data_format)


def _geometry(
    image: Value,
    filter: Value,
    strides: Sequence[int],
    paddings: Sequence[int],
    algorithm: str,
    dilations: Sequence[int],
) -> tuple[Widths, Sequence[int]]:
    """The padding, and the dilations in effect: Paddle drops them under SAME."""
    expect_rank(filter, image.rank, what="the filter")
    expect_positive(image.rank - 2, dilations=dilations)
    window = prims.static(filter.shape[2:], "the size of a filter")
    widths = padding_widths(image.shape[1:-1], window, strides, paddings, algorithm)
    return widths, [1] * len(window) if algorithm == "SAME" else dilations


def _forward(
    image: Value,
    filter: Value,
    strides: Sequence[int],
    paddings: Sequence[int],
    algorithm: str,
    dilations: Sequence[int],
    groups: int,
) -> Value:
    widths, dilations = _geometry(image, filter, strides, paddings, algorithm, dilations)
    weights = prims.transpose(filter, [*range(2, filter.rank), 1, 0])
    return _convolve(image, weights, widths, strides, dilations, groups)


def _convolve(
    image: Value,
    weights: Value,
    widths: Widths,
    strides: Sequence[int],
    dilations: Sequence[int],
    groups: int,
) -> Value:
    """Convolve a channels-last image or volume with `[*window, channels / groups, outputs]`."""
    if image.rank == 4:
        return prims.conv(pad_image(image, widths), weights, strides, dilations, groups)

    volume = pad_image(image, [widths[0], (0, 0), (0, 0)])
    batch, taps = volume.shape[0], prims.static_size(weights, 0, "the depth of a filter")
    reach = (taps - 1) * dilations[0] + 1
    message = "the input is too shallow: a window of {} does not fit in {}, padding included"
    prims.require(volume.shape[1] - reach, message, (reach, volume.shape[1]))
    depth = (volume.shape[1] - reach) // strides[0] + 1

    def convolve_slices(tap: int) -> Value:
        slices = prims.narrow(volume, 1, tap * dilations[0], depth, strides[0])
        images = prims.reshape(slices, (batch * depth, *volume.shape[2:]))
        plane = prims.reshape(prims.narrow(weights, 0, tap, 1), weights.shape[1:])
        return _convolve(images, plane, widths[1:], strides[1:], dilations[1:], groups)

    total = functools.reduce(prims.add, map(convolve_slices, range(taps)))
    return prims.reshape(total, (batch, depth, *total.shape[1:]))


def _transposed(
    image: Value,
    filter: Value,
    strides: Sequence[int],
    cuts: Widths,
    dilations: Sequence[int],
    groups: int,
    output_size: Sequence[Size],
    output_padding: Sequence[int],
) -> Value:
    """A transposed convolution as a plain one, followed by a pixel shuffle.

    Output `q * stride + p` is the sum over `t` of `x[q - t] * w[t * stride + p]`. So each phase `p` is
    a convolution at the input's resolution, and all the phases can be channels of a single one.
    """
    count = len(strides)
    if {len(output_size), len(output_padding)} - {0, count}:
        raise SampanError(f"output_size and output_padding must be empty, or {count} numbers")
    extents = output_size or [
        (size - 1) * stride + (taps - 1) * dilation + 1 - before - after + extra
        for size, taps, stride, dilation, (before, after), extra in zip(
            image.shape[1:], filter.shape[2:], strides, dilations, cuts, output_padding or [0] * count
        )
    ]
    # Without a stride the convolution can dilate. With one, the filter must hold the gaps as zeros.
    kept = [dilation if stride == 1 else 1 for dilation, stride in zip(dilations, strides)]
    for axis, (dilation, rest) in enumerate(zip(dilations, kept)):
        filter = _dilate(filter, 2 + axis, dilation // rest)
    weights = _phase_weights(filter, strides, groups)

    widths: Widths = []
    starts: list[Size] = []
    for axis, ((cut, _), stride) in enumerate(zip(cuts, strides)):
        prims.require(cut, "padding must not be negative, but is {}", [cut])
        history = (weights.shape[axis] - 1) * kept[axis]
        skipped = sizes.minimum(cut // stride, history)
        tail = sizes.ceildiv(cut + extents[axis], stride) - image.shape[1 + axis]
        widths.append((history - skipped, sizes.maximum(tail, 0)))
        starts.append(cut - skipped * stride)
    phases = _convolve(image, weights, widths, [1] * count, kept, groups)

    outputs = filter.shape[1]

    def shuffled(n: Size, *index: Size) -> list[Size]:
        positions = [position + start for position, start in zip(index, starts)]
        phase = index[-1] // outputs if groups > 1 else 0
        within_group = index[-1] - phase * outputs
        for position, stride in zip(positions, strides):
            phase = phase * stride + position % stride
        return [n, *(p // stride for p, stride in zip(positions, strides)), phase * outputs + within_group]

    return prims.view(phases, (image.shape[0], *extents, groups * outputs), shuffled)


def _dilate(filter: Value, axis: int, dilation: int) -> Value:
    """`dilation - 1` zeros between the taps along an axis."""
    taps = prims.move_axis(filter, axis, -1)
    *rest, length = taps.shape
    spaced = prims.pad(prims.reshape(taps, (*rest, length, 1)), [(0, 0)] * filter.rank + [(0, dilation - 1)])
    flat = prims.reshape(spaced, (*rest, length * dilation))
    return prims.move_axis(prims.narrow(flat, -1, 0, (length - 1) * dilation + 1), -1, axis)


def _phase_weights(filter: Value, strides: Sequence[int], groups: int) -> Value:
    """`[channels, outputs, *window]` as `[*taps, channels / groups, (groups, *phases, outputs)]`."""
    channels, outputs, *window = prims.static(filter.shape, "the shape of a filter")
    if groups < 1 or channels % groups:
        raise SampanError(f"{channels} channels do not fall into {groups} groups")
    count, depth = len(window), channels // groups
    taps = [-(-size // stride) for size, stride in zip(window, strides)]
    padded = prims.pad(
        filter, [(0, 0), (0, 0), *((0, -size % stride) for size, stride in zip(window, strides))]
    )

    def source(*index: Size) -> list[Size]:
        channel, group, *phases, output = index[count:]
        reversed_taps = [(taps[n] - 1 - index[n]) * strides[n] + phases[n] for n in range(count)]
        return [group * depth + channel, output, *reversed_taps]

    arranged = prims.view(padded, (*taps, depth, groups, *strides, outputs), source)
    return prims.reshape(arranged, (*taps, depth, groups * math.prod(strides) * outputs))
