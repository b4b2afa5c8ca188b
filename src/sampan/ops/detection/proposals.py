"""The first stage of a two-stage detector, and the levels of its feature pyramid."""

from __future__ import annotations

import math
from collections.abc import Sequence

from sampan import prims
from sampan.base.dtypes import i32, i64
from sampan.base.errors import SampanError
from sampan.ir import Size, Value
from sampan.ops.common import flattened, insert_axis, take_along
from sampan.ops.detection.batches import at_most, compact, owners, pick
from sampan.ops.detection.geometry import area, both, centre_and_size, clipped, halves, moved, swapped
from sampan.ops.nn.layout import channels_last, expect_rank
from sampan.ops.registry import op

#: An anchor of 16 pixels may grow to 1000.
_MOST_GROWTH = math.log(1000 / 16)


@op
def generate_proposals(
    scores: Value,
    bbox_deltas: Value,
    im_shape: Value,
    anchors: Value,
    variances: Value,
    *,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float = 1.0,
    pixel_offset: bool = True,
) -> tuple[Value, Value, Value]:
    """Move the best anchors as predicted, and keep those that are large enough and distinct.

    Args:
        scores: `[N, anchors, H, W]`.
        bbox_deltas: Each anchor's predicted change, `[N, anchors * 4, H, W]`.
        im_shape: Each image's height and width.
        anchors: The corners, `[H, W, anchors, 4]`.
        variances: The factors on the changes, in that shape too.
        pre_nms_top_n: How many of an image's best anchors are candidates, or 0 for all.
        post_nms_top_n: How many proposals suppression leaves an image, or 0 for all.
        nms_thresh: The largest intersection over union with a better proposal, or 0 for no suppression.
        min_size: The shortest side that a proposal may have. It counts as at least 1.
        eta: What `nms_thresh` is multiplied by after each kept box, while it is above 0.5.
        pixel_offset: Whether corners are whole pixels, so that a side is one longer.

    Returns:
        rpn_rois: The corners, by image and best first. An image without any gets one of zeros.
        rpn_roi_probs: Their scores, `[proposals, 1]`.
        rpn_rois_num: How many proposals each image has.
    """
    expect_rank(scores, 4, what="the scores")
    expect_rank(bbox_deltas, 4, what="the changes")
    images, kinds, height, width = scores.shape
    total, offset = kinds * height * width, float(pixel_offset)
    scores = prims.reshape(channels_last(scores), (images, total))
    count = at_most(pre_nms_top_n or -1, total)
    order = prims.argsort(scores, count, descending=True)
    anchors, variances = (prims.gather(prims.reshape(x, (total, 4)), order) for x in (anchors, variances))
    deltas = pick(prims.reshape(channels_last(bbox_deltas), (images, total, 4)), order)
    scores = pick(scores, order)

    extent = swapped(insert_axis(prims.with_shape(im_shape, (images, im_shape.shape[-1])), 1))
    boxes = clipped(moved(anchors, deltas * variances, offset, most_growth=_MOST_GROWTH), extent - offset)
    centre, size = centre_and_size(boxes, offset)
    valid = both((size >= max(min_size, 1)) & (centre <= extent))

    rivals = insert_axis(prims.where(valid, scores, -math.inf), 1)
    limit = nms_thresh if nms_thresh > 0 else math.inf
    kept = prims.nms(boxes, rivals, count, min_score=-math.inf, max_overlap=limit, eta=eta, offset=offset)
    slots = at_most(post_nms_top_n or -1, count) if nms_thresh > 0 else count
    kept = prims.narrow(prims.reshape(kept, (images, count)), 1, 0, slots)
    image, slot, counts = compact((kept >= 0) | prims.equal(prims.iota(slots), 0))
    box = prims.gather(kept, image, slot)
    rois, probabilities = (
        prims.where(insert_axis(box >= 0, 1), prims.gather(x, image, prims.maximum(box, 0)), 0)
        for x in (boxes, insert_axis(scores, 2))
    )
    return rois, probabilities, counts


def _count_by_image(image: Value, images: Size) -> Value:
    return prims.reduce(
        prims.cast(prims.equal(prims.iota(images, 0, 2), image), i32), prims.add, [1], keep=False
    )


@op
def distribute_fpn_proposals(
    fpn_rois: Value,
    rois_num: Value | None,
    *,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = True,
) -> tuple[list[Value], list[Value], Value]:
    """Send each proposal to the level of a feature pyramid that suits its size.

    Args:
        fpn_rois: The corners, `[proposals, 4]`.
        rois_num: How many proposals each image has. Without it, there is one image.
        min_level: The finest level.
        max_level: The coarsest level.
        refer_level: The level for a square of side `refer_scale`. Each doubling goes one higher.
        refer_scale: That side.
        pixel_offset: Whether corners are whole pixels, so that a side is one longer.

    Returns:
        multi_fpn_rois: Each level's proposals, in their first order.
        multi_level_rois_num: For each level, how many each image has.
        restore_index: Each proposal's position among those of all levels, `[proposals, 1]`.
    """
    expect_rank(fpn_rois, 2, what="the proposals")
    if not 0 <= max_level - min_level < 32:
        raise SampanError(f"levels {min_level} to {max_level} do not make a pyramid")
    ratio = prims.sqrt(area(*halves(fpn_rois), float(pixel_offset))) / refer_scale + 1e-6
    # Comparing with powers of two is exact, where the floor of a logarithm may not be.
    bounds = prims.constant([2.0 ** (n + 1 - refer_level) for n in range(min_level, max_level)], ratio.dtype)
    levels = prims.reduce(prims.cast(insert_axis(ratio, 1) >= bounds, i64), prims.add, [1], keep=False)
    members = [prims.nonzero(prims.equal(levels, level)) for level in range(max_level - min_level + 1)]
    image, images = owners(rois_num, fpn_rois.shape[0]), 1 if rois_num is None else rois_num.shape[0]
    return (
        [prims.gather(fpn_rois, member) for member in members],
        [_count_by_image(prims.gather(image, member), images) for member in members],
        insert_axis(prims.cast(prims.argsort(prims.argsort(levels)), i32), 1),
    )


@op
def collect_fpn_proposals(
    multi_level_rois: list[Value],
    multi_level_scores: list[Value],
    multi_level_rois_num: list[Value] | None,
    *,
    post_nms_topn: int,
) -> tuple[Value, Value]:
    """Keep the best proposals from all levels of a feature pyramid.

    Args:
        multi_level_rois: Each level's corners, `[proposals, 4]`.
        multi_level_scores: Each level's scores, `[proposals, 1]`.
        multi_level_rois_num: For each level, how many each image has. Without it, there is one image.
        post_nms_topn: How many to keep, over all images.

    Returns:
        fpn_rois: The corners, by image and best first.
        rois_num: How many each image has.
    """
    rois = prims.concat(multi_level_rois, 0)
    scores = prims.with_shape(flattened(prims.concat(multi_level_scores, 0)), rois.shape[:1])
    counts: Sequence[Value | None] = multi_level_rois_num or [None for _ in multi_level_rois]
    image = prims.concat([owners(count, level.shape[0]) for count, level in zip(counts, multi_level_rois)], 0)
    chosen = prims.argsort(scores, at_most(post_nms_topn, rois.shape[0]), descending=True)
    image = prims.gather(image, chosen)
    images = multi_level_rois_num[0].shape[0] if multi_level_rois_num else 1
    return prims.gather(rois, take_along(chosen, prims.argsort(image), 0)), _count_by_image(image, images)
