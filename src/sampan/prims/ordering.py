"""Primitives that rank elements: sorting, top-k and non-maximum suppression."""

from __future__ import annotations

import numpy as np

from sampan.base.dtypes import Array, f32, i64
from sampan.ir import Size, TensorType, Value, sizes
from sampan.prims.checks import require
from sampan.prims.elementwise import cast
from sampan.prims.primitive import Primitive
from sampan.prims.views import with_shape


def _evaluate_argsort(x: Array, count: int, descending: bool) -> Array:
    if not descending:
        return np.argsort(x, -1, stable=True)[..., :count]
    rising: Array = x.shape[-1] - 1 - np.argsort(x[..., ::-1], -1, stable=True)
    return rising[..., ::-1][..., :count]


ARGSORT = Primitive(
    "argsort", lambda x, count, descending: TensorType((*x.shape[:-1], count), i64), _evaluate_argsort
)


def argsort(x: Value, count: Size | None = None, *, descending: bool = False) -> Value:
    """The positions of the first `count` of the sorted last axis. Ties keep their order; NaN is largest."""
    count = x.shape[-1] if count is None else count
    require(sizes.minimum(count, x.shape[-1] - count), "cannot take {} of {} elements", (count, x.shape[-1]))
    return ARGSORT.build(x, count=count, descending=descending)


def _evaluate_nms(
    boxes: Array, scores: Array, count: int, min_score: float, max_overlap: float, eta: float, offset: float
) -> Array:
    result = np.full((*scores.shape[:2], count), -1, i64)
    for image, label in np.ndindex(scores.shape[:2]):
        low, high, row = boxes[image, :, :2], boxes[image, :, 2:], scores[image, label]
        areas = np.where((high < low).any(1), 0, (high - low + offset).prod(1))
        passing = np.flatnonzero(row > min_score)
        kept: list[int] = []
        limit = np.float32(max_overlap)
        for box in passing[_evaluate_argsort(row[passing], count, True)]:
            sides = np.minimum(high[kept], high[box]) - np.maximum(low[kept], low[box])
            shared = (sides + offset).prod(1)
            overlaps = np.where((sides < 0).any(1), 0, shared / (areas[kept] + areas[box] - shared))
            if (overlaps <= limit).all():
                kept.append(box)
                limit = limit * eta if eta < 1 and limit > 0.5 else limit
        result[image, label, : len(kept)] = kept
    return result


NMS = Primitive(
    "nms", lambda _, scores, count, **__: TensorType((*scores.shape[:2], count), i64), _evaluate_nms
)


def nms(
    boxes: Value,
    scores: Value,
    count: Size,
    *,
    min_score: float,
    max_overlap: float,
    eta: float = 1.0,
    offset: float = 0.0,
) -> Value:
    """Greedy non-maximum suppression of corner boxes `[B, N, 4]`, for each row of scores `[B, C, N]`.

    The candidates are the `count` best boxes that score above `min_score`. One is kept if its
    intersection over union with each kept box is at most `max_overlap`, a limit that is multiplied by
    `eta` after each kept box while it is above 0.5. `offset` is added to each side: 1 for pixel corners.
    The result, `[B, C, count]`, lists the kept boxes best first and is filled up with -1.
    """
    boxes = with_shape(cast(boxes, f32), (scores.shape[0], scores.shape[2], 4))
    limits = {"min_score": min_score, "max_overlap": max_overlap, "eta": eta, "offset": offset}
    return NMS.build(boxes, cast(scores, f32), count=count, **{k: float(v) for k, v in limits.items()})
