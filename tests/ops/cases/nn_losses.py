"""Losses, both those with an op of their own and those that Paddle composes."""

import numpy as np
import paddle
import paddle.nn.functional as F

from ops.layers import raw_op, weights
from ops.table import H, N, W, case, floats, integers, legacy_op

_REDUCTIONS = ("none", "mean", "sum")
_CLASSES = integers(W, low=0, high=4)


def shares(*shape):
    return floats(*shape, low=0.01, high=0.99)


case(
    "cross_entropy",
    lambda x, label, soft: [
        F.cross_entropy(x, label),
        F.cross_entropy(x, label, ignore_index=1, reduction="none"),
        F.cross_entropy(x, label, weights(4, low=0.5, high=2)),
        F.cross_entropy(F.softmax(x), label, use_softmax=False, reduction="sum"),
        F.cross_entropy(x, soft, soft_label=True, reduction="none"),
        F.softmax_with_cross_entropy(x, soft, soft_label=True, return_softmax=True, axis=0),
    ],
    floats(W, 4),
    _CLASSES,
    shares(W, 4),
)
case(
    "cross_entropy_of_probabilities",
    lambda x, label: [
        legacy_op("cross_entropy", {"X": x, "Label": label}, "Y", ignore_index=2),
        legacy_op("cross_entropy", {"X": x, "Label": x}, "Y", soft_label=True),
        legacy_op("cross_entropy2", {"X": x, "Label": label}, "Y XShape MatchX")[0],
    ],
    shares(W, 4),
    integers(W, 1, low=0, high=4),
    formats="legacy",
)
# Paddle's kernel corrupts the heap when it reduces several samples, so only a single one is reduced here.
case(
    "nll_loss",
    lambda x, label, image, labels: [
        F.nll_loss(x, label, weights(4, low=0.5, high=2), 1, "none"),
        F.nll_loss(image, labels, reduction="none"),
        *(
            F.nll_loss(x[:1], label[:1] * 0, weights(4, low=0.5, high=2), ignored, reduction)
            for ignored in (0, 1)
            for reduction in ("mean", "sum")
        ),
    ],
    floats(W, 4),
    _CLASSES,
    floats(N, 4, H, 3),
    integers(N, H, 3, low=0, high=4),
)
case(
    "binary_cross_entropy",
    lambda p, x, label: [
        F.binary_cross_entropy(p, label, reduction="none"),
        F.binary_cross_entropy(p.round(), label),
        F.binary_cross_entropy_with_logits(x, label, reduction="none"),
        F.binary_cross_entropy_with_logits(x, label, pos_weight=p * 3),
        F.log_loss(p[:, :1], label[:, :1], 0.01),
    ],
    shares(W, 3),
    floats(W, 3, low=-9, high=9),
    shares(W, 3),
)
case("focal_loss", F.sigmoid_focal_loss, floats(W, 3), shares(W, 3), formats="pir")
case(
    "sigmoid_cross_entropy_ignoring",
    lambda x, label: raw_op(
        "sigmoid_cross_entropy_with_logits",
        {"X": x, "Label": label.astype("float32"), "pos_weight": None},
        normalize=True,
        ignore_index=-1,
    ),
    floats(W, 3),
    integers(W, 3, low=-1, high=2),
)
case(
    "kldiv_loss",
    lambda x, label: [
        *(F.kl_div(x, label, reduction) for reduction in (*_REDUCTIONS, "batchmean")),
        F.kl_div(x, label, log_target=True),
        raw_op("kldiv_loss", {"X": x, "Target": label}, "Loss", reduction="batchmean", log_target=False),
    ],
    floats(W, 3),
    floats(W, 3, low=-0.3, high=1),
)
case(
    "regression_losses",
    lambda x, y: [
        F.smooth_l1_loss(x, y, "none", 0.7),
        F.l1_loss(x, y),
        F.mse_loss(x, y),
        F.square_error_cost(x, y),
        F.poisson_nll_loss(x, y.abs(), full=True),
    ],
    floats(W, 3),
    floats(W, 3),
)
case(
    "margin_losses",
    lambda x, y, z, label: [
        F.margin_ranking_loss(x, y, z.sign(), 0.2),
        F.hinge_embedding_loss(x, z.sign()),
        F.soft_margin_loss(x, z.sign()),
        F.multi_label_soft_margin_loss(x, (z > 0).astype("float32")),
        F.triplet_margin_loss(x, y, z),
        F.cosine_embedding_loss(x, y, z[:, 0].sign()),
        F.dice_loss(F.softmax(x), label.unsqueeze(1)),
        raw_op("hinge_loss", {"Logits": x[:, :1], "Labels": (z[:, :1] > 0).astype("float32")}, "Loss"),
    ],
    floats(7, 4),
    floats(7, 4),
    floats(7, 4),
    integers(7, low=0, high=4),
)
case(
    "identity_loss",
    lambda x: [raw_op("identity_loss", {"X": x}, reduction=n) for n in range(3)],
    floats(N, W),
)
case(
    "hsigmoid_loss",
    lambda x, label, path, code: [
        F.hsigmoid_loss(x, label, 6, weights(5, 3), weights(5, 1)),
        F.hsigmoid_loss(x, label, 6, weights(6, 3), None, path, code),
    ],
    floats(4, 3),
    np.array([[0], [5], [2], [1]]),
    np.array([[0, 1, -1], [0, 2, 5], [0, 2, 4], [0, -1, -1]]),
    np.array([[0, 1, -1], [1, 0, 1], [1, 1, 0], [1, -1, -1]]),
)
case(
    "label_smooth",
    lambda x, prior: [F.label_smooth(x), F.label_smooth(x, prior, 0.3)],
    shares(N, W),
    shares(1, W),
)
case(
    "accuracy",
    lambda x, label: paddle.static.accuracy(x, label, k=2),
    floats(W, 4),
    integers(W, 1, low=0, high=4),
)
