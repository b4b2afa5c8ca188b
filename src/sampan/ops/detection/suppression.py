"""Non-maximum suppression: of boxes that overlap, keep the best."""

from __future__ import annotations

import math

from sampan import prims
from sampan.base.dtypes import f32, i32, i64
from sampan.ir import Value, sizes
from sampan.ops.common import insert_axis, take_along
from sampan.ops.detection.batches import at_most, best, compact, detections, owners, pick
from sampan.ops.detection.geometry import overlap
from sampan.ops.nn.layout import expect_rank
from sampan.ops.nn.loops import for_each, largest
from sampan.ops.registry import op


def _without_class(scores: Value, label: int) -> Value:
    if label < 0:
        return scores
    return prims.where(prims.equal(prims.iota(scores.shape[1], 1, 3), label), -math.inf, scores)


def _sorted(x: Value) -> Value:
    return take_along(x, prims.argsort(x), -1)


@op
def multiclass_nms3(
    bboxes: Value,
    scores: Value,
    rois_num: Value | None,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
) -> tuple[Value, Value, Value]:
    """Greedy suppression within each class, then the best detections of each image.

    Args:
        bboxes: Corners, either `[images, boxes, 4]` or, with a box for each class, `[boxes, classes, 4]`.
        scores: `[images, classes, boxes]` in the first case, and `[boxes, classes]` in the second.
        rois_num: In the second case, how many boxes each image has.
        score_threshold: Only scores above it count.
        nms_top_k: How many of a class's best boxes are candidates, or -1 for all.
        keep_top_k: How many detections an image keeps, or -1 for all.
        nms_threshold: The largest intersection over union that a box may have with a better one.
        normalized: Whether corners are continuous. If not, they are pixels, and a side is one longer.
        nms_eta: What that threshold is multiplied by after each kept box, while it is above 0.5.
        background_label: The class to leave out, or -1 for none.

    Returns:
        out: A row of label, score and corners for each detection, by image and then by class.
        index: Each detection's position among the flattened boxes, `[detections, 1]`.
        nms_rois_num: How many detections each image has.
    """
    expect_rank(bboxes, 3, what="the boxes")
    expect_rank(scores, 2, 3, what="the scores")
    shared_boxes = scores.rank == 3
    if not shared_boxes:
        image = prims.iota(1 if rois_num is None else rois_num.shape[0], 0, 3)
        own = prims.equal(image, owners(rois_num, scores.shape[0]))
        scores = prims.where(own, prims.transpose(scores, [1, 0]), -math.inf)
    images, classes, boxes = scores.shape
    candidates, rivals = _without_class(scores, background_label), bboxes
    if not shared_boxes:
        by_class = prims.transpose(prims.with_shape(bboxes, (boxes, classes, 4)), [1, 0, 2])
        rivals = prims.reshape(prims.broadcast_to(by_class, (*scores.shape, 4)), (images * classes, boxes, 4))
        candidates = prims.reshape(candidates, (images * classes, 1, boxes))
    count = at_most(nms_top_k, boxes)
    limits = {"min_score": score_threshold, "max_overlap": nms_threshold, "eta": nms_eta}
    kept = prims.nms(rivals, candidates, count, offset=float(not normalized), **limits)

    # No class can place more than `keep_top_k`, so the rest of its list need not be ranked.
    slots = at_most(keep_top_k, count)
    kept = prims.narrow(prims.reshape(kept, (images, classes, count)), 2, 0, slots)
    kept = prims.reshape(kept if shared_boxes else _sorted(kept), (images, classes * slots))
    labels = prims.reshape(prims.indices((images, classes, slots), lambda _, label, __: label), kept.shape)
    if keep_top_k >= 0:
        kept_scores = prims.gather(scores, prims.iota(images, 0, 2), labels, prims.maximum(kept, 0))
        chosen = _sorted(best(kept_scores, kept >= 0, keep_top_k))
        kept, labels = pick(kept, chosen), chosen // slots

    image, slot, counts = compact(kept >= 0)
    box, label = prims.gather(kept, image, slot), prims.gather(labels, image, slot)
    major, minor = (image, box) if shared_boxes else (box, label)
    out = detections(label, prims.gather(scores, image, label, box), prims.gather(bboxes, major, minor))
    return out, insert_axis(prims.cast(major * bboxes.shape[1] + minor, i32), -1), counts


@op
def matrix_nms(
    bboxes: Value,
    scores: Value,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    post_threshold: float = 0.0,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
) -> tuple[Value, Value, Value]:
    """Lower each box's score by its overlap with better ones of its class, and keep the best that remain.

    Args:
        bboxes: The corners, `[images, boxes, 4]`.
        scores: `[images, classes, boxes]`.
        score_threshold: Only scores above it count.
        nms_top_k: How many of a class's best boxes are candidates, or -1 for all.
        keep_top_k: How many detections an image keeps, or -1 for all.
        post_threshold: Only lowered scores above it count.
        use_gaussian: Whether scores fall with a Gaussian of the overlap, and not linearly.
        gaussian_sigma: How fast that Gaussian falls.
        background_label: The class to leave out, or -1 for none.
        normalized: Whether corners are continuous. If not, they are pixels, and a side is one longer.

    Returns:
        out: A row of label, lowered score and corners for each detection, by image and best first.
        index: Each detection's position among the flattened boxes, `[detections, 1]`.
        roisnum: How many detections each image has.
    """
    expect_rank(scores, 3, what="the scores")
    images, classes, boxes = scores.shape
    bboxes = prims.with_shape(bboxes, (images, boxes, 4))
    rows = prims.reshape(_without_class(scores, background_label), (images * classes, boxes))
    passing = rows > score_threshold
    counts = prims.reduce(prims.cast(passing, i64), prims.add, [1], keep=False)
    counts = prims.minimum(counts, at_most(nms_top_k, boxes))
    slots = largest(counts)
    order = prims.argsort(prims.where(passing, rows, -math.inf), slots, descending=True)

    # The work is quadratic in a class's candidates, and most classes have few, so they go one by one.
    def lowered(row: Value) -> Value:
        count = sizes.minimum(largest(prims.gather(counts, row)), slots)
        ranked = prims.narrow(prims.gather(order, row), 0, 0, count)
        corners = prims.gather(bboxes, row // classes, ranked)
        beaten = prims.iota(count, 0, 2) < prims.iota(count)
        shared = prims.where(beaten, overlap(insert_axis(corners, 1), corners, float(not normalized)), 0)
        own = prims.transpose(prims.reduce(shared, prims.maximum, [0]), [1, 0])
        decay = (
            prims.exp((own * own - shared * shared) * gaussian_sigma)
            if use_gaussian
            else (1 - shared) / (1 - own)
        )
        least = prims.reduce(prims.where(beaten & (decay < 1), decay, 1), prims.minimum, [0], keep=False)
        return prims.pad(least * prims.gather(rows, row, ranked), [(0, slots - count)], -math.inf)

    final = prims.reshape(for_each(order.shape, scores.dtype, lowered), (images, classes * slots))
    chosen = best(final, final > post_threshold, keep_top_k)
    image, slot, totals = compact(pick(final, chosen) > post_threshold)
    place = prims.gather(chosen, image, slot)
    box = prims.gather(prims.reshape(order, final.shape), image, place)
    out = detections(place // slots, prims.gather(final, image, place), prims.gather(bboxes, image, box))
    return out, insert_axis(prims.cast(image * boxes + box, i32), -1), totals


@op
def nms(x: Value, *, threshold: float = 1.0) -> Value:
    """Greedy suppression of boxes that are sorted best first.

    Args:
        x: The corners, `[boxes, 4]`.
        threshold: The largest intersection over union that a box may have with an earlier kept one.

    Returns:
        out: The positions of the kept boxes.
    """
    expect_rank(x, 2, what="the boxes")
    count = x.shape[0]
    tied = prims.full((1, 1, count), 1, f32)
    kept = prims.reshape(
        prims.nms(insert_axis(x, 0), tied, count, min_score=0, max_overlap=threshold), [count]
    )
    return prims.gather(kept, prims.nonzero(kept >= 0))
