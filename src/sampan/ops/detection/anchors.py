"""The boxes that a detector starts from at each cell of a feature map."""

from __future__ import annotations

import math
from collections.abc import Sequence

from sampan import prims
from sampan.base.errors import SampanError
from sampan.ir import Value
from sampan.ops.common import insert_axis
from sampan.ops.detection.geometry import around, cell_positions, joined, width_and_height
from sampan.ops.nn.layout import expect_rank
from sampan.ops.registry import op


def _with_variances(boxes: Value, variances: Sequence[float]) -> tuple[Value, Value]:
    return boxes, prims.broadcast_to(prims.constant(variances, boxes.dtype), boxes.shape)


def _expect_sizes(**attributes: Sequence[float]) -> None:
    for name, numbers in attributes.items():
        if not numbers or min(numbers) <= 0:
            raise SampanError(f"{name} must be one or more positive numbers, got {list(numbers)}")


@op
def prior_box(
    input: Value,
    image: Value,
    *,
    min_sizes: Sequence[float],
    max_sizes: Sequence[float] = (),
    aspect_ratios: Sequence[float] = (),
    variances: Sequence[float] = (),
    flip: bool = True,
    clip: bool = True,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Value, Value]:
    """The default boxes of SSD, as shares of the image.

    Args:
        input: The feature map. Only its size is read.
        image: The image. Only its size is read.
        min_sizes: The sides of the square boxes, in pixels.
        max_sizes: For each of those, a side whose geometric mean with it gives one more square.
        aspect_ratios: Widths over heights, for more boxes with the area of each first square.
        variances: The four factors on a box's predicted change.
        flip: Whether each ratio's inverse is used too.
        clip: Whether to hold the boxes inside the image.
        step_w: The pixels between columns. If a step is 0, both follow from the sizes.
        step_h: The pixels between rows.
        offset: Where in its cell a box is centred.
        min_max_aspect_ratios_order: Whether the second square comes before the other ratios.

    Returns:
        out: The corners, `[H, W, boxes, 4]`.
        var: `variances`, repeated to that shape.
    """
    expect_rank(input, 4)
    expect_rank(image, 4, what="the image")
    _expect_sizes(min_sizes=min_sizes, max_sizes=max_sizes or [1], aspect_ratios=aspect_ratios or [1])
    if max_sizes and len(max_sizes) != len(min_sizes):
        raise SampanError(f"there are {len(min_sizes)} min_sizes, but {len(max_sizes)} max_sizes")
    ratios = [1.0]
    for ratio in aspect_ratios:
        if all(abs(ratio - seen) >= 1e-6 for seen in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    shapes = []
    for n, side in enumerate(min_sizes):
        first, *others = [(side * math.sqrt(ratio), side / math.sqrt(ratio)) for ratio in ratios]
        second = [(mean := math.sqrt(side * max_sizes[n]), mean)] if max_sizes else []
        shapes += [first, *second, *others] if min_max_aspect_ratios_order else [first, *others, *second]

    extent = prims.cast(width_and_height(image), input.dtype)
    step = (
        prims.constant([step_w, step_h], input.dtype)
        if step_w and step_h
        else extent / width_and_height(input)
    )
    centres = insert_axis((cell_positions(input) + offset) * step, 2)
    boxes = around(centres, prims.constant(shapes, input.dtype)) / joined(extent, extent)
    return _with_variances(prims.clip(boxes, 0, 1) if clip else boxes, variances)


@op
def anchor_generator(
    input: Value,
    *,
    anchor_sizes: Sequence[float],
    aspect_ratios: Sequence[float],
    variances: Sequence[float],
    stride: Sequence[float] = (16.0, 16.0),
    offset: float = 0.5,
) -> tuple[Value, Value]:
    """The anchors of Faster R-CNN, in pixels.

    Args:
        input: The feature map. Only its size is read.
        anchor_sizes: The sides of the square anchors.
        aspect_ratios: Heights over widths. Each has an anchor of each size.
        variances: The four factors on an anchor's predicted change.
        stride: The pixels between columns, and between rows.
        offset: Where in its cell an anchor is centred.

    Returns:
        anchors: The corners, `[H, W, anchors, 4]`.
        variances_out: `variances`, repeated to that shape.
    """
    expect_rank(input, 4)
    _expect_sizes(anchor_sizes=anchor_sizes, aspect_ratios=aspect_ratios, stride=stride)
    step_x, step_y = stride
    shapes = []
    for ratio in aspect_ratios:
        width = math.floor(math.sqrt(step_x * step_y / ratio) + 0.5)
        height = math.floor(width * ratio + 0.5)
        shapes += [(side / step_x * width - 1, side / step_y * height - 1) for side in anchor_sizes]
    step = prims.constant(stride, input.dtype)
    centres = insert_axis(cell_positions(input) * step + (step - 1) * offset, 2)
    return _with_variances(around(centres, prims.constant(shapes, input.dtype)), variances)
