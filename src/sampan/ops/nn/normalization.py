"""Ops that bring features to a standard scale."""

from __future__ import annotations

from collections.abc import Sequence

from sampan import prims
from sampan.ir import Value
from sampan.ops.nn.layout import (
    channel_axis,
    channels_last,
    expect_positive,
    expect_rank,
    in_format,
    per_channel,
)
from sampan.ops.registry import op


def _moments(x: Value, axes: Sequence[int]) -> tuple[Value, Value, Value]:
    """The mean, `x` less the mean, and the variance. Two passes, so a large mean costs no precision."""
    mean = prims.mean(x, axes)
    centred = x - mean
    return mean, centred, prims.mean(centred * centred, axes)


def _standardized(x: Value, axes: Sequence[int], epsilon: float) -> Value:
    _, centred, variance = _moments(x, axes)
    return centred * (1 / prims.sqrt(variance + epsilon))


def _scale_and_shift(x: Value, axis: int, scale: Value | None, bias: Value | None) -> Value:
    x = x if scale is None else x * per_channel(scale, axis, x)
    return x if bias is None else x + per_channel(bias, axis, x)


@op(name="sync_batch_norm")
@op
def batch_norm(
    x: Value,
    mean: Value,
    variance: Value,
    scale: Value | None,
    bias: Value | None,
    *,
    is_test: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
    use_global_stats: bool = False,
    trainable_statistics: bool = False,
) -> tuple[Value, Value, Value]:
    """Standardise each channel, then scale and shift it.

    Args:
        x: The input.
        mean: Each channel's running mean.
        variance: Each channel's running variance.
        scale: Each channel's factor.
        bias: Each channel's shift.
        is_test: Whether to use the running statistics and not the batch's own.
        momentum: How much of the running statistics a training step keeps.
        epsilon: Added to the variance.
        data_format: Whether the channels come second (NCHW) or last (NHWC).
        use_global_stats: Whether to use the running statistics even in training.
        trainable_statistics: Whether to use the batch's own statistics even under `is_test`.

    Returns:
        out: The normalised input.
        mean_out: The running mean, unchanged.
        variance_out: The running variance, unchanged.
    """
    expect_rank(x, 2, 3, 4, 5)
    axis = prims.normal_axis(channel_axis(data_format), x.rank)
    if use_global_stats or (is_test and not trainable_statistics):
        factor = _scale_and_shift(1 / prims.sqrt(variance + epsilon), 0, scale, None)
        shift = _scale_and_shift(-mean * factor, 0, None, bias)
        return _scale_and_shift(x, axis, factor, shift), mean, variance
    others = [other for other in range(x.rank) if other != axis]
    return _scale_and_shift(_standardized(x, others, epsilon), axis, scale, bias), mean, variance


@op
def layer_norm(
    x: Value, scale: Value | None, bias: Value | None, *, epsilon: float = 1e-5, begin_norm_axis: int = 1
) -> tuple[Value, Value, Value]:
    """Standardise the trailing axes, then scale and shift each element of them.

    Args:
        x: The input.
        scale: A factor for each element of the trailing axes.
        bias: A shift for each element of the trailing axes.
        epsilon: Added to the variance.
        begin_norm_axis: The first of the trailing axes.

    Returns:
        out: The normalised input.
        mean: The means, in the shape of the leading axes.
        variance: The variances, in that shape too.
    """
    first = prims.normal_axis(begin_norm_axis, x.rank)
    mean, centred, variance = _moments(x, range(first, x.rank))
    out = centred * (1 / prims.sqrt(variance + epsilon))
    if scale is not None:
        out = out * prims.reshape(scale, x.shape[first:])
    if bias is not None:
        out = out + prims.reshape(bias, x.shape[first:])
    return out, prims.reshape(mean, x.shape[:first]), prims.reshape(variance, x.shape[:first])


@op
def rms_norm(
    x: Value, scale: Value | None, *, normalized_shape: Sequence[int] = (), epsilon: float = 1e-5
) -> Value:
    """Divide the trailing axes by their root mean square, then scale each element of them.

    Args:
        x: The input.
        scale: A factor for each element of the trailing axes.
        normalized_shape: The sizes of the trailing axes. If empty, the last axis is meant.
        epsilon: Added to the mean square.

    Returns:
        y: The normalised input.
    """
    first = prims.normal_axis(-max(len(normalized_shape), 1), x.rank)
    out = x * (1 / prims.sqrt(prims.mean(x * x, range(first, x.rank)) + epsilon))
    return out if scale is None else out * prims.reshape(scale, x.shape[first:])


@op
def instance_norm(x: Value, scale: Value | None, bias: Value | None, *, epsilon: float = 1e-5) -> Value:
    """Standardise each channel of each sample, then scale and shift it.

    Args:
        x: The input, with its channels second.
        scale: Each channel's factor.
        bias: Each channel's shift.
        epsilon: Added to the variance.

    Returns:
        y: The normalised input.
    """
    expect_rank(x, 2, 3, 4, 5)
    image = _standardized(channels_last(x), range(1, x.rank - 1), epsilon)
    return in_format(_scale_and_shift(image, -1, scale, bias))


@op
def group_norm(
    x: Value,
    scale: Value | None,
    bias: Value | None,
    *,
    epsilon: float = 1e-5,
    groups: int = -1,
    data_format: str = "NCHW",
) -> Value:
    """Standardise each group of channels of each sample, then scale and shift each channel.

    Args:
        x: The input.
        scale: Each channel's factor.
        bias: Each channel's shift.
        epsilon: Added to the variance.
        groups: How many groups the channels fall into.
        data_format: Whether the channels come second (NCHW) or last (NHWC).

    Returns:
        y: The normalised input.
    """
    expect_rank(x, 2, 3, 4, 5)
    expect_positive(1, groups=[groups])
    image = channels_last(x, data_format)

    def group_mean(terms: Value) -> Value:
        """Pixels first, so that the large reduction runs over whole rows of channels."""
        means = prims.mean(terms, range(1, x.rank - 1))
        grouped = prims.reshape(means, (image.shape[0], groups, image.shape[-1] // groups))
        return prims.reshape(prims.broadcast_to(prims.mean(grouped, [2]), grouped.shape), means.shape)

    centred = image - group_mean(image)
    standardized = centred * (1 / prims.sqrt(group_mean(centred * centred) + epsilon))
    return in_format(_scale_and_shift(standardized, -1, scale, bias), data_format)


@op
def affine_channel(x: Value, scale: Value, bias: Value, *, data_layout: str = "AnyLayout") -> Value:
    """Scale and shift each channel: a frozen batch norm.

    Args:
        x: The input.
        scale: Each channel's factor.
        bias: Each channel's shift.
        data_layout: NCHW if the channels come second. Otherwise they come last.

    Returns:
        out: The transformed input.
    """
    return _scale_and_shift(x, 1 if data_layout == "NCHW" else -1, scale, bias)


@op
def norm(x: Value, *, axis: int = 1, epsilon: float = 1e-10, is_test: bool = False) -> tuple[Value, Value]:
    """Divide by the Euclidean length along an axis.

    Args:
        x: The input.
        axis: The axis of the vectors.
        epsilon: Added to the squared length.
        is_test: Whether Paddle leaves out the second result.

    Returns:
        out: Vectors of length 1.
        norm: Their lengths before, on an axis of size 1.
    """
    length = prims.sqrt(prims.reduce(x * x, prims.add, [axis]) + epsilon)
    return x / length, length


@op
def lrn(
    x: Value,
    *,
    n: int = 5,
    k: float = 2.0,
    alpha: float = 1e-4,
    beta: float = 0.75,
    data_format: str = "AnyLayout",
) -> Value:
    """Local response normalisation: `x / (k + alpha * sum(x ** 2)) ** beta`, summed over nearby channels.

    Args:
        x: The images.
        n: How many channels each sum covers.
        k: The offset.
        alpha: The factor on the sum.
        beta: The exponent.
        data_format: Whether the channels come second (NCHW) or last (NHWC).

    Returns:
        out: The normalised images.
    """
    expect_rank(x, 4)
    expect_positive(1, n=[n])
    image = channels_last(x, data_format)
    squares = prims.pad(image * image, [(0, 0)] * 3 + [((n - 1) // 2, n // 2)])
    nearby = prims.view(squares, (*image.shape[:3], n, image.shape[3]), lambda *i: (*i[:3], i[3] + i[4]))
    energy = prims.reduce(nearby, prims.add, [3], keep=False)
    return in_format(image * prims.power(energy * alpha + k, -beta), data_format)


@op
def spectral_norm(
    weight: Value, u: Value, v: Value, *, dim: int = 0, power_iters: int = 1, eps: float = 1e-12
) -> Value:
    """Divide a weight by its largest singular value, as power iteration estimates it.

    Args:
        weight: The weight, taken as a matrix whose rows run along `dim`.
        u: The first guess at the left singular vector.
        v: The first guess at the right singular vector.
        dim: The axis of the rows.
        power_iters: How many times the guesses are improved.
        eps: Added to a vector's length before dividing by it.

    Returns:
        out: The scaled weight.
    """

    def unit(vector: Value) -> Value:
        return vector / (prims.sqrt(prims.reduce(vector * vector, prims.add, [0, 1])) + eps)

    rows = prims.move_axis(weight, dim, 0)
    matrix = prims.reshape(rows, (rows.shape[0], -1))
    u, v = prims.reshape(u, (-1, 1)), prims.reshape(v, (1, -1))
    for _ in range(power_iters):
        v = unit(prims.reduce(matrix * u, prims.add, [0]))
        u = unit(prims.reduce(matrix * v, prims.add, [1]))
    return weight / prims.reduce(matrix * u * v, prims.add, [0, 1], keep=False)
