"""Losses, and the ops that prepare their labels or count their hits."""

from __future__ import annotations

from sampan import prims
from sampan.base.dtypes import f32, i32, i64
from sampan.base.errors import SampanError
from sampan.ir import Value, sizes
from sampan.ops.common import flattened, insert_axis, take_along
from sampan.ops.nn.activations import log_softmax, softmax
from sampan.ops.nn.layout import expect_one_of, expect_rank
from sampan.ops.registry import op


def _total(x: Value) -> Value:
    return prims.reduce(x, prims.add, range(x.rank), keep=False)


def _reduced(losses: Value, reduction: str) -> Value:
    expect_one_of("reduction", reduction, ("none", "sum", "mean", "batchmean"))
    if reduction == "none":
        return losses
    counted = {"sum": (), "mean": losses.shape, "batchmean": losses.shape[:1]}[reduction]
    return _total(losses) / sizes.product(counted)


def _log_one_plus_exp(x: Value) -> Value:
    return prims.maximum(x, 0) + prims.log1p(prims.exp(-prims.absolute(x)))


@op
def cross_entropy_with_softmax(
    input: Value,
    label: Value,
    *,
    soft_label: bool = False,
    use_softmax: bool = True,
    numeric_stable_mode: bool = True,
    ignore_index: int = -100,
    axis: int = -1,
) -> tuple[Value, Value]:
    """The cross entropy between labels and the softmax of logits.

    Args:
        input: The logits or, without `use_softmax`, the probabilities.
        label: A class on an axis of size 1 or, with `soft_label`, a probability for each class.
        soft_label: Whether the labels are probabilities.
        use_softmax: Whether `input` holds logits.
        numeric_stable_mode: Has no effect: the result is always computed stably.
        ignore_index: The class whose loss is 0.
        axis: The axis of the classes.

    Returns:
        softmax: The probabilities.
        loss: The losses, with the axis of the classes at size 1.
    """
    probabilities = softmax(input, axis=axis) if use_softmax else input
    logs = log_softmax(input, axis=axis) if use_softmax else prims.maximum(prims.log(input), -1e20)
    if soft_label:
        return probabilities, -prims.reduce(logs * prims.with_shape(label, input.shape), prims.add, [axis])
    label = prims.reshape(prims.cast(label, i64), prims.replaced(input.shape, axis, 1))
    ignored = prims.equal(label, ignore_index)
    return probabilities, prims.where(ignored, 0, -take_along(logs, prims.where(ignored, 0, label), axis))


@op
def nll_loss(
    input: Value, label: Value, weight: Value | None, *, ignore_index: int = -100, reduction: str = "mean"
) -> tuple[Value, Value]:
    """Minus the log-probability of each label.

    Args:
        input: Log-probabilities, with the classes second.
        label: The classes, in the shape of `input` without that axis.
        weight: A weight for each class.
        ignore_index: The class whose weight is 0.
        reduction: "none", "sum", or the weighted "mean".

    Returns:
        out: The loss.
        total_weight: The sum of the labels' weights, or 0 without a reduction.
    """
    expect_one_of("reduction", reduction, ("none", "sum", "mean"))
    expect_rank(input, 2, 4)
    label = prims.with_shape(label, (input.shape[0], *input.shape[2:]))
    counted = prims.not_equal(label, ignore_index)
    classes = prims.where(counted, label, 0)
    weights = prims.cast(counted, input.dtype)
    weights = weights if weight is None else weights * prims.gather(weight, classes)
    logs = prims.reshape(take_along(input, insert_axis(classes, 1), 1), label.shape)
    losses = prims.where(counted, -logs * weights, 0)
    if reduction == "none":
        return losses, prims.constant(0, input.dtype)
    loss, total = _total(losses), _total(weights)
    return loss if reduction == "sum" else prims.where(prims.equal(total, 0), loss, loss / total), total


@op
def bce_loss(input: Value, label: Value) -> Value:
    """The binary cross entropy of probabilities. Each logarithm is held above -100.

    Args:
        input: The predicted probabilities.
        label: The true ones.

    Returns:
        out: The losses.
    """
    yes, no = (prims.maximum(prims.log(p), -100) for p in (input, 1 - input))
    return (label - 1) * no - label * yes


@op
def log_loss(input: Value, label: Value, *, epsilon: float = 1e-4) -> Value:
    """The binary cross entropy of probabilities, each raised a little first.

    Args:
        input: The predicted probabilities.
        label: The true ones.
        epsilon: Added before taking a logarithm.

    Returns:
        out: The losses.
    """
    return (label - 1) * prims.log(1 - input + epsilon) - label * prims.log(input + epsilon)


@op
def sigmoid_cross_entropy_with_logits(
    x: Value, label: Value, pos_weight: Value | None, *, normalize: bool = False, ignore_index: int = -100
) -> Value:
    """The binary cross entropy of logits.

    Args:
        x: The logits.
        label: The true probabilities.
        pos_weight: For each label, `1 + label * (w - 1)`, where `w` weighs the positive class.
        normalize: Whether to divide by the number of labels that are not ignored.
        ignore_index: The label whose loss is 0.

    Returns:
        out: The losses.
    """
    missed = _log_one_plus_exp(-x)
    losses = (1 - label) * x + (missed if pos_weight is None else missed * pos_weight)
    counted = prims.not_equal(prims.trunc(label), ignore_index)
    losses = prims.where(counted, losses, 0)
    return losses / prims.maximum(_total(prims.cast(counted, x.dtype)), 1e-5) if normalize else losses


@op
def kldiv_loss(x: Value, label: Value, *, reduction: str = "mean", log_target: bool = False) -> Value:
    """The Kullback-Leibler divergence: `label * (log(label) - x)`.

    Args:
        x: The predicted log-probabilities.
        label: The true probabilities.
        reduction: "none", "sum", "mean", or "batchmean", which divides the sum by the first size.
        log_target: Whether `label` holds logarithms too.

    Returns:
        out: The loss.
    """
    if log_target:
        return _reduced(prims.exp(label) * (label - x), reduction)
    return _reduced(prims.where(label > 0, label * (prims.log(label) - x), 0), reduction)


@op
def huber_loss(input: Value, label: Value, *, delta: float) -> tuple[Value, Value]:
    """Half the squared error near zero, growing only linearly further out.

    Args:
        input: The predictions.
        label: The true values.
        delta: The error at which the parabola becomes a line.

    Returns:
        out: The losses.
        residual: `label - input`.
    """
    residual = label - input
    error = prims.absolute(residual)
    return prims.where(error <= delta, error * error * 0.5, (error - delta / 2) * delta), residual


@op
def hinge_loss(logits: Value, labels: Value) -> Value:
    """How far each logit falls short of a margin of 1 on its label's side.

    Args:
        logits: The predictions.
        labels: 0 or 1 for each.

    Returns:
        loss: The losses.
    """
    return prims.maximum(1 - logits * (labels * 2 - 1), 0)


@op
def identity_loss(x: Value, *, reduction: int = 1) -> Value:
    """Mark a tensor as the loss.

    Args:
        x: The losses.
        reduction: 0 for their sum, 1 for their mean, and 2 for all of them.

    Returns:
        out: The loss.
    """
    expect_one_of("reduction", reduction, range(3))
    return _reduced(x, ("sum", "mean", "none")[reduction])


@op
def hsigmoid_loss(
    x: Value,
    label: Value,
    w: Value,
    bias: Value | None,
    path: Value | None,
    code: Value | None,
    *,
    num_classes: int = 2,
    is_sparse: bool = False,
) -> Value:
    """The hierarchical sigmoid loss: a binary choice at each node on a tree's way to the label.

    Args:
        x: The features, `[N, features]`.
        label: The classes, `[N, 1]`.
        w: Each node's weights.
        bias: Each node's bias.
        path: In a tree of one's own, each sample's nodes, filled up with -1.
        code: In that tree, the choice at each of them.
        num_classes: The leaves of the default tree, which is complete.
        is_sparse: Whether training keeps a sparse gradient. It has no effect on the result.

    Returns:
        out: The losses, `[N, 1]`.
    """
    expect_rank(x, 2)
    if path is None or code is None:
        if num_classes < 2:
            raise SampanError(f"a tree needs at least 2 classes, got {num_classes}")
        leaves = prims.reshape(prims.cast(label, i64), (x.shape[0], 1)) + num_classes
        below = prims.shift_right(leaves, prims.iota((num_classes - 1).bit_length()))
        path, code = below // 2 - 1, below % 2
    nodes = prims.maximum(path, 0)
    logits = prims.reduce(prims.gather(w, nodes) * insert_axis(x, 1), prims.add, [2], keep=False)
    logits = logits if bias is None else logits + prims.gather(flattened(bias), nodes)
    # As in Paddle, a place past the end of a path counts as a logit of 0.
    logits = prims.where(path >= 0, prims.clip(logits, -40, 40), 0)
    return prims.reduce(_log_one_plus_exp(logits) - logits * prims.cast(code, x.dtype), prims.add, [1])


@op
def label_smooth(label: Value, prior_dist: Value | None, *, epsilon: float = 0.0) -> Value:
    """Mix one-hot labels with a prior.

    Args:
        label: Probabilities along the last axis.
        prior_dist: The prior. It is uniform if absent.
        epsilon: The prior's share.

    Returns:
        out: The smoothed labels.
    """
    prior = 1 / prims.as_value(label.shape[-1], label.dtype) if prior_dist is None else flattened(prior_dist)
    return label * (1 - epsilon) + prior * epsilon


@op
def accuracy(x: Value, indices: Value, label: Value) -> tuple[Value, Value, Value]:
    """The share of samples whose label is among their best classes.

    Args:
        x: The best scores, which are not read.
        indices: The best classes, `[N, k]`.
        label: The true classes, `[N, 1]`.

    Returns:
        accuracy: The share.
        correct: How many samples that is.
        total: How many there are.
    """
    expect_rank(indices, 2)
    total = indices.shape[0]
    hits = prims.reduce(prims.equal(indices, prims.reshape(label, (total, 1))), prims.maximum, [1])
    correct = _total(prims.cast(hits, i32))
    return prims.cast(correct, f32) / sizes.maximum(total, 1), correct, prims.as_value(total, i32)
