"""Between boxes and the numbers that a network predicts for them."""

from __future__ import annotations

from collections.abc import Sequence

from sampan import prims
from sampan.base.errors import SampanError
from sampan.ir import Value
from sampan.ops.common import insert_axis
from sampan.ops.detection.geometry import (
    cell_positions,
    centre_and_size,
    clipped,
    halves,
    joined,
    moved,
    swapped,
    width_and_height,
)
from sampan.ops.nn.activations import sigmoid
from sampan.ops.nn.layout import expect_one_of, expect_rank
from sampan.ops.nn.quantization import round_outward
from sampan.ops.registry import op


@op
def box_coder(
    prior_box: Value,
    prior_box_var: Value | None,
    target_box: Value,
    *,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    variance: Sequence[float] = (),
) -> Value:
    """Express boxes as changes to prior boxes, or apply such changes.

    Args:
        prior_box: The priors' corners, `[priors, 4]`.
        prior_box_var: For each prior, the four factors on its change.
        target_box: Corners to encode, `[boxes, 4]`, or changes to decode, `[rows, columns, 4]`.
        code_type: "encode_center_size" or "decode_center_size".
        box_normalized: Whether corners are continuous. If not, they are pixels, and a side is one longer.
        axis: In decoding, 0 if each column has a prior, and 1 if each row has.
        variance: Four factors for all priors, in place of `prior_box_var`.

    Returns:
        output_box: The changes, `[boxes, priors, 4]`, or the corners, shaped like `target_box`.
    """
    expect_one_of("code_type", code_type, ("encode_center_size", "decode_center_size"))
    expect_one_of("axis", axis, (0, 1))
    decoding, offset = code_type == "decode_center_size", float(not box_normalized)
    expect_rank(prior_box, 2, what="the priors")
    expect_rank(target_box, 3 if decoding else 2, what="the targets")
    factors = prior_box_var or prims.constant([variance or [1] * 4], prior_box.dtype)
    if decoding:
        return moved(insert_axis(prior_box, axis), target_box * insert_axis(factors, axis), offset)
    centre, size = centre_and_size(prior_box, offset)
    low, high = halves(insert_axis(target_box, 1))
    growth = prims.log(prims.absolute((high - low + offset) / size))
    return joined(((low + high) * 0.5 - centre) / size, growth) / factors


@op
def box_clip(input: Value, im_info: Value) -> Value:
    """Hold boxes inside their original image.

    Args:
        input: Corners in pixels: `[images, boxes, 4]`, or those of a single image in any shape.
        im_info: For each image, its height and width after scaling, and the scale.

    Returns:
        output: The clipped corners.
    """
    expect_rank(im_info, 2, what="im_info")
    expect_rank(input, 2, 3)
    images = im_info.shape[0]
    if input.rank == 2:
        images = prims.require_equal(images, 1, "boxes of {} images can be told apart only by their LoD")
    info = prims.reshape(im_info, (images, *[1] * (input.rank - 2), 3))
    return clipped(input, round_outward(swapped(info) / prims.narrow(info, -1, 2, 1)) - 1)


@op
def yolo_box(
    x: Value,
    img_size: Value,
    *,
    anchors: Sequence[int] = (),
    class_num: int = 1,
    conf_thresh: float = 0.01,
    downsample_ratio: int = 32,
    clip_bbox: bool = True,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Value, Value]:
    """Decode one head of YOLOv3.

    Args:
        x: For each anchor, channels for the centre, the size, the confidence and the classes.
        img_size: Each image's height and width.
        anchors: Each anchor's width and height.
        class_num: How many classes there are.
        conf_thresh: A box of less confidence is all zeros, as are its scores.
        downsample_ratio: The network's input pixels for each cell.
        clip_bbox: Whether to hold the boxes inside the image.
        scale_x_y: How far a centre can range, in cells.
        iou_aware: Whether `x` starts with a channel for each anchor that predicts its overlap.
        iou_aware_factor: That prediction's weight in a geometric mean with the confidence.

    Returns:
        boxes: Corners in the image's pixels, `[N, anchors * H * W, 4]`.
        scores: `[N, anchors * H * W, classes]`.
    """
    expect_rank(x, 4)
    if not anchors or len(anchors) % 2:
        raise SampanError(f"anchors must be pairs of a width and a height, got {list(anchors)}")
    count, (batch, channels, height, width) = len(anchors) // 2, x.shape
    skipped = count * iou_aware
    prims.require_equal(channels, skipped + count * (5 + class_num), "the head has {} channels, but needs {}")

    def fields(first: int, step: int, length: int) -> Value:
        """Some channels of each anchor, as `[N, anchors, H, W, length]`."""
        shape = (batch, count, height, width, length)
        return prims.view(
            x, shape, lambda n, anchor, row, column, c: (n, first + anchor * step + c, row, column)
        )

    position, growth, confidence, classes = (
        fields(skipped + first, 5 + class_num, length)
        for first, length in ((0, 2), (2, 2), (4, 1), (5, class_num))
    )
    confidence = sigmoid(confidence)
    if iou_aware:
        overlap = sigmoid(fields(0, 1, 1))
        confidence = prims.power(confidence, 1 - iou_aware_factor) * prims.power(overlap, iou_aware_factor)

    extent = swapped(prims.reshape(prims.cast(img_size, x.dtype), (batch, 1, 1, 1, 2)))
    cell = extent / width_and_height(x)
    centre = (cell_positions(x) + sigmoid(position) * scale_x_y - (scale_x_y - 1) / 2) * cell
    shapes = prims.reshape(prims.constant(anchors, x.dtype), (count, 1, 1, 2))
    reach = prims.exp(growth) * shapes * (cell / (2 * downsample_ratio))
    low, high = centre - reach, centre + reach
    corners = (
        joined(prims.maximum(low, 0), prims.minimum(high, extent - 1)) if clip_bbox else joined(low, high)
    )
    boxes, scores = (
        prims.reshape(
            prims.where(confidence < conf_thresh, 0, each), (batch, count * height * width, each.shape[-1])
        )
        for each in (corners, confidence * sigmoid(classes))
    )
    return boxes, scores
