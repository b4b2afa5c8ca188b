"""Boxes of several images in one list, with a count for each image."""

from __future__ import annotations

import math

from sampan import prims
from sampan.base.dtypes import i32, i64
from sampan.ir import Size, Value, sizes
from sampan.ops.common import insert_axis


def owners(counts: Value | None, total: Size) -> Value:
    """The image that each of `total` boxes belongs to. Without counts there is one image."""
    if counts is None:
        return prims.full([total], 0, i64)
    ends = prims.scan(prims.cast(prims.reshape(counts, [-1]), i64), prims.add)
    return prims.reduce(prims.cast(ends <= prims.iota(total, 0, 2), i64), prims.add, [1], keep=False)


def at_most(limit: int, size: Size) -> Size:
    """`size`, cut to a limit that is off when negative."""
    return size if limit < 0 else sizes.minimum(size, limit)


def pick(rows: Value, positions: Value) -> Value:
    """`rows[n, positions[n, ...]]` for each `n`."""
    return prims.gather(rows, prims.iota(rows.shape[0], 0, positions.rank), positions)


def best(scores: Value, valid: Value, limit: int) -> Value:
    """The positions of the highest valid scores along the last axis. Invalid ones fill up."""
    return prims.argsort(
        prims.where(valid, scores, -math.inf), at_most(limit, scores.shape[-1]), descending=True
    )


def compact(valid: Value) -> tuple[Value, Value, Value]:
    """The image and slot of each true element of `[images, slots]`, and each image's count."""
    images, slots = valid.shape
    found = prims.nonzero(prims.reshape(valid, [images * slots]))
    return found // slots, found % slots, prims.reduce(prims.cast(valid, i32), prims.add, [1], keep=False)


def detections(labels: Value, scores: Value, boxes: Value) -> Value:
    """Rows of label, score and corners."""
    return prims.concat([insert_axis(prims.cast(labels, boxes.dtype), -1), insert_axis(scores, -1), boxes], 1)
