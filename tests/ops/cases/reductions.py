"""Reductions, norms, running results, sorting and counting."""

import numpy as np
import paddle
from paddle import _C_ops

from ops.table import H, N, W, booleans, case, floats, integers, legacy_op


def over_axes(name):
    choices = [{}, {"axis": 1}, {"axis": [0, -1], "keepdim": True}, {"keepdim": True}]
    return lambda x: [getattr(paddle, name)(x, **options) for options in choices]


for name in ("sum", "mean", "prod", "max", "min", "amax", "amin", "logsumexp", "var", "std"):
    case(name, over_axes(name), floats(N, 3, W))
for name in ("all", "any"):
    case(name, over_axes(name), booleans(N, 2, 2))
case(
    "reduce_integers",
    lambda x: [x.sum(), x.sum(1, "float32"), x.prod(0), x.max(1), x.min()],
    integers(N, W, dtype="int32"),
)
case("sum_booleans", lambda x: [x.sum(), x.sum(1), paddle.count_nonzero(x)], booleans(N, W))
case("reduce_scalar", lambda x: [x.sum(), x.mean(), x.max(), x.argmax(), x.cumsum()], floats())
case(
    "reduce_empty",
    lambda x: [x.sum(0), x.sum(1), x.prod(0), (x > 0).all(), (x > 0).any()],
    floats(0, 3),
    formats="pir",
)
case("logsumexp_large", lambda x: paddle.logsumexp(x, 1), floats(N, W, low=-900, high=900))
case("mean_all", lambda x: legacy_op("mean", {"X": x}), floats(N, W), formats="legacy")
case(
    "reduce_as",
    lambda x, y, z: [paddle.reduce_as(x, y), paddle.reduce_as(x, z)],
    floats(2, 3, 4),
    floats(3, 1),
    floats(4),
)
case("nansum", over_axes("nansum"), np.array([[[1, np.nan], [2, 4]]], "float32"), formats="pir")
case(
    "argmax",
    lambda x: [
        [find(), find(1), find(-1, True, "int32"), find(keepdim=True)] for find in (x.argmax, x.argmin)
    ],
    integers(N, 3, W, low=0, high=4, dtype="int32"),
)

case(
    "p_norm",
    lambda x: [
        paddle.linalg.vector_norm(x, p, axis, keep)
        for p in (0.0, 1.0, 2.0, 3.5, np.inf, -np.inf)
        for axis, keep in ((1, False), (None, True))
    ],
    floats(N, 3, W),
)
case(
    "frobenius_norm",
    lambda x: [paddle.linalg.norm(x, "fro", [1, 2]), paddle.linalg.norm(x, "fro", [0, 1], True)],
    floats(N, 3, W),
)
case("squared_l2_norm", lambda x: paddle.nn.clip._squared_l2_norm(x), floats(N, W))
case("dist", lambda x, y: [paddle.dist(x, y, p) for p in (0.0, 1.0, 2.0, np.inf)], floats(N, W), floats(W))
case("clip_by_norm", lambda x: [paddle.nn.clip.clip_by_norm(x, limit) for limit in (1.0, 99.0)], floats(N, W))
case("renorm", lambda x: paddle.renorm(x, 2.0, 1, 4.0), floats(N, 5, W))

DIRECTIONS = [(False, False), (True, False), (False, True), (True, True)]
case(
    "cumsum", lambda x, i: [x.cumsum(), x.cumsum(0), x.cumsum(-1), i.cumsum(1)], floats(N, W), integers(N, W)
)
case(
    "cumsum_directions",
    lambda x: [_C_ops.cumsum(x, 1, False, *each) for each in DIRECTIONS],
    floats(N, W, 2),
    formats="pir",
)
case("cumprod", lambda x: [x.cumprod(0), x.cumprod(-1)], floats(N, W))
case(
    "cumprod_directions",
    lambda x: [_C_ops.cumprod(x, 1, *each) for each in DIRECTIONS],
    floats(N, W),
    formats="pir",
)
case("logcumsumexp", lambda x: [paddle.logcumsumexp(x), paddle.logcumsumexp(x * 500, 1)], floats(N, W))
case(
    "logcumsumexp_directions",
    lambda x: [_C_ops.logcumsumexp(x, 1, False, *each) for each in DIRECTIONS],
    floats(N, W),
    formats="pir",
)
case(
    "cummax",
    lambda x: [paddle.cummax(x, 1), paddle.cummin(x, 0, "int32"), paddle.cummax(x)],
    integers(H, W, low=0, high=5),
)

case("argsort", lambda x: [x.argsort(), x.argsort(0, True), x.sort(1), x.sort(-1, True)], floats(N, H, W))
case(
    "argsort_ties",
    lambda x: [x.argsort(stable=True), x.argsort(descending=True, stable=True)],
    integers(N, W, low=0, high=3),
)
case(
    "argsort_nan",
    lambda x: [x.argsort(), x.topk(2), x.topk(2, largest=False)],
    np.array([1, np.nan, -np.inf, 3], "float32"),
)
case(
    "topk",
    lambda x, k: [x.topk(3), x.topk(2, 1, False), x.topk(k)],
    floats(N, H, W),
    integers(1, low=1, high=6, dtype="int32"),
)
case("kthvalue", lambda x: [x.kthvalue(2), x.kthvalue(3, 0, True)], floats(H, W))
case(
    "mode",
    lambda x: [paddle.mode(x)[0], paddle.mode(x, 0, True)[0], paddle.mode(x)[1]],
    integers(H, W, low=0, high=3),
)
case(
    "median",
    lambda x: [
        paddle.median(x),
        paddle.median(x, 1),
        paddle.median(x, 0, True),
        paddle.median(x, 1, mode="min"),
    ],
    floats(4, 7),
    formats="pir",
)
case(
    "searchsorted",
    lambda x, y: [
        paddle.searchsorted(x.sort(), y),
        paddle.searchsorted(x.sort(), y, True, True),
        paddle.bucketize(y, x[0].sort()),
    ],
    integers(N, W, low=0, high=6),
    integers(N, H, low=-1, high=7),
)
case(
    "unique",
    lambda x: [
        paddle.unique(x),
        paddle.unique(x, True, True, True),
        paddle.unique(x, return_counts=True, dtype="int32"),
    ],
    integers(N, W, low=0, high=6),
)
case(
    "unique_slices",
    lambda x: [paddle.unique(x, True, True, True, axis) for axis in (0, 1)],
    integers(3, W, low=0, high=2),
)
case(
    "unique_unsorted",
    lambda x: legacy_op("unique", {"X": x}, "Out Index", dtype=3),
    integers(W, low=0, high=5),
    formats="legacy",
)
case(
    "unique_consecutive",
    lambda x: [paddle.unique_consecutive(x, True, True), paddle.unique_consecutive(x, True, True, 1)],
    integers(2, W, low=0, high=2),
)
case(
    "bincount",
    lambda x, weights: [paddle.bincount(x), paddle.bincount(x, weights, 12)],
    integers(W, low=0, high=6),
    floats(W),
)
case(
    "histogram",
    lambda x, weights: [
        paddle.histogram(x, 5),
        paddle.histogram(x, 4, -1, 1),
        paddle.histogram(x, 4, -1, 1, weights),
        paddle.histogram(x, 3, -1, 2, density=True),
    ],
    floats(N, W),
    floats(N, W),
)

GAPS = np.array([[4, np.nan, 1, 9, 3], [2, 8, 5, np.nan, np.nan], [7, 6, 1, 0, 3]], "float32")
case(
    "median_with_nan",
    lambda x: [
        paddle.median(x, 1),
        paddle.nanmedian(x),
        paddle.nanmedian(x, 1),
        paddle.nanmedian(x, 0, True),
        paddle.nanmedian(x, 1, mode="min"),
    ],
    GAPS,
    formats="pir",
)
case("quantile", lambda x: paddle.quantile(x, [0.2, 0.5], 1), floats(4, 7), formats="pir")
case(
    "segment_pool",
    lambda x, ids: [
        getattr(paddle.geometric, f"segment_{kind}")(x, ids) for kind in ("sum", "mean", "max", "min")
    ],
    floats(5, W),
    np.array([0, 0, 2, 3, 3]),
)
