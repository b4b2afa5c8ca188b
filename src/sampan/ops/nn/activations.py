"""Activation functions."""

from __future__ import annotations

import math

from sampan import prims
from sampan.base.errors import SampanError
from sampan.ir import Value
from sampan.ops.nn.layout import channel_axis, chunks, expect_one_of, expect_positive, per_channel
from sampan.ops.registry import op


@op
def relu(x: Value) -> Value:
    """`max(x, 0)`.

    Args:
        x: The input.

    Returns:
        out: `x` with its negative elements made zero.
    """
    return prims.maximum(x, 0)


@op
def relu6(x: Value) -> Value:
    """`min(max(x, 0), 6)`.

    Args:
        x: The input.

    Returns:
        out: `x` held between 0 and 6.
    """
    return prims.clip(x, 0, 6)


@op
def leaky_relu(x: Value, *, negative_slope: float = 0.02) -> Value:
    """The identity above zero, and a line of another slope below.

    Args:
        x: The input.
        negative_slope: The slope below zero.

    Returns:
        out: The activations.
    """
    return prims.where(x > 0, x, x * negative_slope)


@op
def prelu(x: Value, alpha: Value, *, data_format: str = "NCHW", mode: str = "all") -> Value:
    """A leaky ReLU whose slopes were learned.

    Args:
        x: The input.
        alpha: The slopes below zero.
        data_format: Whether the channels come second (NCHW) or last (NHWC).
        mode: One slope for "all", one for each "channel", or one for each "element" of a sample.

    Returns:
        out: The activations.
    """
    expect_one_of("mode", mode, ("all", "channel", "element"))
    if mode == "channel":
        slope = per_channel(alpha, channel_axis(data_format), x)
    else:
        slope = prims.reshape(alpha, x.shape[1:] if mode == "element" else ())
    return prims.where(x > 0, x, x * slope)


@op
def rrelu(x: Value, *, lower: float = 1 / 8, upper: float = 1 / 3, is_test: bool = False) -> Value:
    """A leaky ReLU that trains with random slopes, and infers with their mean.

    Args:
        x: The input.
        lower: The least slope.
        upper: The greatest slope.
        is_test: Whether the model was exported for inference. It must be.

    Returns:
        out: The activations.
    """
    if not is_test:
        raise SampanError("rrelu is random in training mode: export the model after calling eval()")
    return leaky_relu(x, negative_slope=(lower + upper) / 2)


@op
def thresholded_relu(x: Value, *, threshold: float = 1.0, value: float = 0.0) -> Value:
    """The identity above a threshold, and a constant elsewhere.

    Args:
        x: The input.
        threshold: Elements above it are kept.
        value: What the others become.

    Returns:
        out: The activations.
    """
    return prims.where(x > threshold, x, value)


@op
def elu(x: Value, *, alpha: float = 1.0) -> Value:
    """The identity above zero, and `alpha * (exp(x) - 1)` below.

    Args:
        x: The input.
        alpha: How far below zero the result can go.

    Returns:
        out: The activations.
    """
    return prims.where(x > 0, x, (prims.exp(x) - 1) * alpha)


@op
def celu(x: Value, *, alpha: float = 1.0) -> Value:
    """The identity above zero, and `alpha * (exp(x / alpha) - 1)` below.

    Args:
        x: The input.
        alpha: How far below zero the result can go.

    Returns:
        out: The activations.
    """
    return prims.where(x > 0, x, (prims.exp(x / alpha) - 1) * alpha)


@op
def selu(x: Value, *, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772) -> Value:
    """`scale * elu(x, alpha)`, which by default keeps the mean and variance of its input.

    Args:
        x: The input.
        scale: The factor on the whole result.
        alpha: The factor on the exponential part.

    Returns:
        out: The activations.
    """
    return elu(x, alpha=alpha) * scale


@op
def sigmoid(x: Value) -> Value:
    """`1 / (1 + exp(-x))`.

    Args:
        x: The logits.

    Returns:
        out: Numbers between 0 and 1.
    """
    return 1 / (1 + prims.exp(-x))


@op
def logsigmoid(x: Value) -> Value:
    """`log(sigmoid(x))`, without overflow.

    Args:
        x: The logits.

    Returns:
        out: The log-probabilities.
    """
    return prims.minimum(x, 0) - prims.log1p(prims.exp(-prims.absolute(x)))


@op(name="swish")
@op
def silu(x: Value) -> Value:
    """`x * sigmoid(x)`, known both as SiLU and as swish.

    Args:
        x: The input.

    Returns:
        out: The activations.
    """
    return x * sigmoid(x)


@op
def swiglu(x: Value, y: Value | None) -> Value:
    """`silu(x) * y`.

    Args:
        x: The gate. Without `y`, its last axis holds the gate and then `y`.
        y: What is gated.

    Returns:
        out: The gated values.
    """
    gate, gated = chunks(x, 2) if y is None else (x, y)
    return silu(gate) * gated


@op
def gelu(x: Value, *, approximate: bool = False) -> Value:
    """`x` times the probability that a standard normal variable is below it.

    Args:
        x: The input.
        approximate: Whether to use the formula with tanh in place of erf.

    Returns:
        out: The activations.
    """
    if approximate:
        return x * (prims.tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)) * 0.5 + 0.5)
    return x * (prims.erf(x * math.sqrt(0.5)) * 0.5 + 0.5)


@op
def hardsigmoid(x: Value, *, slope: float = 0.2, offset: float = 0.5) -> Value:
    """`slope * x + offset`, held between 0 and 1.

    Args:
        x: The input.
        slope: The slope of the middle part.
        offset: The result at zero.

    Returns:
        out: Numbers between 0 and 1.
    """
    return prims.clip(x * slope + offset, 0, 1)


@op
def hardswish(x: Value) -> Value:
    """Zero below -3, the identity above 3, and a parabola joining them.

    Args:
        x: The input.

    Returns:
        out: The activations.
    """
    return x * hardsigmoid(x, slope=1 / 6)


@op
def hardtanh(x: Value, *, t_min: float = 0.0, t_max: float = 24.0) -> Value:
    """`x` held between two bounds.

    Args:
        x: The input.
        t_min: The lower bound.
        t_max: The upper bound.

    Returns:
        out: The activations.
    """
    return prims.clip(x, t_min, t_max)


@op
def hardshrink(x: Value, *, threshold: float = 0.5) -> Value:
    """Zero near zero, and the identity elsewhere.

    Args:
        x: The input.
        threshold: Elements of a smaller magnitude become zero.

    Returns:
        out: The activations.
    """
    return prims.where(prims.absolute(x) < threshold, 0, x)


@op
def softshrink(x: Value, *, threshold: float = 0.5) -> Value:
    """Each element moved toward zero, and no further.

    Args:
        x: The input.
        threshold: How far it moves.

    Returns:
        out: The activations.
    """
    return x - prims.clip(x, -threshold, threshold)


@op
def tanh_shrink(x: Value) -> Value:
    """`x - tanh(x)`.

    Args:
        x: The input.

    Returns:
        out: The activations.
    """
    return x - prims.tanh(x)


@op
def stanh(x: Value, *, scale_a: float = 0.67, scale_b: float = 1.7159) -> Value:
    """`scale_b * tanh(scale_a * x)`.

    Args:
        x: The input.
        scale_a: The factor on the input.
        scale_b: The factor on the result.

    Returns:
        out: The activations.
    """
    return prims.tanh(x * scale_a) * scale_b


@op
def softplus(x: Value, *, beta: float = 1.0, threshold: float = 20.0) -> Value:
    """`log(1 + exp(beta * x)) / beta`, a smooth ReLU.

    Args:
        x: The input.
        beta: How sharp the bend is.
        threshold: Where `beta * x` is above it, the result is `x`.

    Returns:
        out: The activations.
    """
    scaled = x * beta
    return prims.where(scaled > threshold, x, prims.log1p(prims.exp(scaled)) / beta)


@op
def softsign(x: Value) -> Value:
    """`x / (1 + |x|)`.

    Args:
        x: The input.

    Returns:
        out: Numbers between -1 and 1.
    """
    return x / (1 + prims.absolute(x))


@op
def mish(x: Value, *, lambda_: float = 20.0) -> Value:
    """`x * tanh(softplus(x))`.

    Args:
        x: The input.
        lambda: Above it, `softplus(x)` is taken to be `x`.

    Returns:
        out: The activations.
    """
    # With e = exp(x), tanh(log(1 + e)) = n / (n + 2) for n = e * (e + 2). From x = 20 on, that is 1.
    e = prims.exp(prims.minimum(x, 20))
    n = e * (e + 2)
    smooth = n / (n + 2)
    return x * (smooth if lambda_ >= 20 else prims.where(x > lambda_, prims.tanh(x), smooth))


@op
def maxout(x: Value, *, groups: int, axis: int = 1) -> Value:
    """The largest of each run of neighbouring channels.

    Args:
        x: The input.
        groups: How many channels make a run.
        axis: The axis of the channels.

    Returns:
        out: `x` with `groups` times fewer channels.
    """
    expect_positive(1, groups=[groups])
    axis = prims.normal_axis(axis, x.rank)
    runs = prims.reshape(x, (*x.shape[:axis], x.shape[axis] // groups, groups, *x.shape[axis + 1 :]))
    return prims.reduce(runs, prims.maximum, [axis + 1], keep=False)


@op
def softmax(x: Value, *, axis: int = -1) -> Value:
    """`exp(x)`, scaled to sum to 1 along an axis.

    Args:
        x: The logits.
        axis: The axis of the classes.

    Returns:
        out: The probabilities.
    """
    e = prims.exp(x - prims.reduce(x, prims.maximum, [axis]))
    return e * (1 / prims.reduce(e, prims.add, [axis]))


@op
def log_softmax(x: Value, *, axis: int = -1) -> Value:
    """`log(softmax(x))`. As on Paddle's CPU, a logit counts as at most 64 below the largest.

    Args:
        x: The logits.
        axis: The axis of the classes.

    Returns:
        out: The log-probabilities.
    """
    shifted = prims.maximum(x - prims.reduce(x, prims.maximum, [axis]), -64)
    return shifted - prims.log(prims.reduce(prims.exp(shifted), prims.add, [axis]))
