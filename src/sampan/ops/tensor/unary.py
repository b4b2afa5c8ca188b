"""Functions of one tensor, element by element."""

import functools
import math
from collections.abc import Callable

from sampan import prims
from sampan.base.dtypes import DType, f64
from sampan.ir import Value
from sampan.ops.common import documented, floating, is_nan, scalar
from sampan.ops.registry import op


def _define(name: str, meaning: str, function: Callable[[Value], Value]) -> None:
    @op(name=name)
    @documented(f"Gives {meaning}.", "out: The result for each element.", x="A tensor of any shape.")
    def apply(x: Value) -> Value:
        return function(x)


def _real(name: str, meaning: str, function: Callable[[Value], Value]) -> None:
    _define(name, f"{meaning}. Integers become float32", lambda x: function(floating(x)))


def _rounding(name: str, meaning: str, function: Callable[[Value], Value]) -> None:
    _define(name, meaning, lambda x: function(x) if x.dtype.kind == "f" else x)


def _sign(x: Value) -> Value:
    if x.dtype.kind != "f":
        return prims.clip(x, -1 if x.dtype.kind == "i" else 0, 1)
    return prims.where(x > 0, 1, prims.where(x < 0, -1, x))


def _digamma(x: Value) -> Value:
    wide = prims.cast(x, f64)
    z, total = prims.where(wide < 0, 1 - wide, wide), prims.constant(0.0, f64)
    for _ in range(10):  # ψ(z) = ψ(z + 1) - 1/z, until the asymptotic series is good to 1e-13.
        z, total = z + 1, total - 1 / z
    w = 1 / (z * z)
    tail = w * (1 / 12 - w * (1 / 120 - w * (1 / 252 - w * (1 / 240 - w / 132))))
    total = total + prims.log(z) - 0.5 / z - tail
    fraction = wide - prims.floor(wide)
    reflected = prims.where(fraction > 0, total - math.pi / prims.tan(math.pi * fraction), math.nan)
    return prims.cast(prims.where(wide < 0, reflected, total), x.dtype)


def _erfinv(x: Value) -> Value:
    y = prims.absolute(prims.cast(x, f64))
    # Winitzki's approximation is good to 0.2%, and each of Halley's steps triples the digits.
    log = prims.log1p(-y * y)
    middle = 2 / (math.pi * 0.147) + log / 2
    root = prims.sqrt(prims.maximum(prims.sqrt(middle * middle - log / 0.147) - middle, 0))
    for _ in range(2):
        step = (prims.erf(root) - y) * prims.exp(root * root) * (math.sqrt(math.pi) / 2)
        root = root - step / (1 + root * step)
    return prims.cast(prims.where(prims.equal(y, 1), math.inf, root), x.dtype) * _sign(x)


_define("abs", "the absolute value", prims.absolute)
_define("square", "the square", lambda x: x * x)
_define("sign", "-1 for a negative element, 1 for a positive one, and zero or NaN as it is", _sign)
_real("sqrt", "the square root", prims.sqrt)
_real("rsqrt", "one over the square root", lambda x: 1 / prims.sqrt(x))
_real("reciprocal", "one over each element", lambda x: 1 / x)
_real("exp", "e to the power of each element", prims.exp)
_real("expm1", "`exp(x) - 1`, accurately near zero", prims.expm1)
_real("log", "the natural logarithm", prims.log)
_real("log1p", "`log(1 + x)`, accurately near zero", prims.log1p)
# The quotient is taken in float64 so that a power of the base gives a whole number: detectors floor it.
_real(
    "log2",
    "the logarithm to base 2",
    lambda x: prims.cast(prims.log(prims.cast(x, f64)) / math.log(2), x.dtype),
)
_real(
    "log10",
    "the logarithm to base 10",
    lambda x: prims.cast(prims.log(prims.cast(x, f64)) / math.log(10), x.dtype),
)
_real("sin", "the sine of an angle in radians", prims.sin)
_real("cos", "the cosine of an angle in radians", prims.cos)
_real("tan", "the tangent of an angle in radians", prims.tan)
_real("asin", "the inverse sine, in radians", prims.asin)
_real("acos", "the inverse cosine, in radians", prims.acos)
_real("atan", "the inverse tangent, in radians", prims.atan)
_real("sinh", "the hyperbolic sine", prims.sinh)
_real("cosh", "the hyperbolic cosine", prims.cosh)
_real("tanh", "the hyperbolic tangent", prims.tanh)
_real("asinh", "the inverse hyperbolic sine", prims.asinh)
_real("acosh", "the inverse hyperbolic cosine", prims.acosh)
_real("atanh", "the inverse hyperbolic tangent", prims.atanh)
_real("erf", "the Gauss error function", prims.erf)
_real("erfinv", "the inverse of the Gauss error function", _erfinv)
_real("lgamma", "the logarithm of the gamma function's magnitude", prims.lgamma)
_real("gammaln", "the same as `lgamma`", prims.lgamma)
_real("digamma", "the derivative of `lgamma`", _digamma)
_rounding("floor", "the largest whole number that is not above each element", prims.floor)
_rounding("ceil", "the smallest whole number that is not below each element", prims.ceil)
_rounding("rint", "the nearest whole number, the even one in a tie", prims.rint)
_define("isnan", "whether each element is NaN", is_nan)
_define(
    "isinf", "whether each element is infinite", lambda x: prims.equal(prims.absolute(floating(x)), math.inf)
)
_define(
    "isfinite",
    "whether each element is neither infinite nor NaN",
    lambda x: prims.absolute(floating(x)) < math.inf,
)
_define("logical_not", "whether each element is zero or false", lambda x: prims.equal(x, 0))
_define("bitwise_not", "each integer or boolean with all its bits inverted", prims.invert)


@op
def trunc(input: Value) -> Value:
    """Drops the fraction, rounding toward zero.

    Args:
        input: A tensor of any shape.

    Returns:
        out: The whole part of each element.
    """
    return prims.trunc(input) if input.dtype.kind == "f" else input


@op(name="round")
def round_to(x: Value, *, decimals: int = 0) -> Value:
    """Rounds to a number of decimal places. A tie goes to the even neighbour.

    Args:
        x: A tensor of any shape.
        decimals: The places to keep. A negative count rounds to tens, hundreds and so on.

    Returns:
        out: The rounded elements.
    """
    if x.dtype.kind != "f":
        return x
    unit = 10.0 ** abs(decimals)
    if decimals == 0:
        return prims.rint(x)
    return prims.rint(x * unit) / unit if decimals > 0 else prims.rint(x / unit) * unit


@op(name="pow")
def power(x: Value, *, y: float = 1.0) -> Value:
    """Raises each element to a fixed power.

    Args:
        x: The bases.
        y: The exponent.

    Returns:
        out: The powers, in the type of `x`.
    """
    if y in (1, 2, 3, 4):
        return functools.reduce(prims.multiply, [x] * int(y))
    if x.dtype.kind != "f":
        return integer_power(x, prims.constant(int(y), x.dtype))
    if y in (0.5, -0.5, -1):
        return prims.sqrt(x) if y > 0 else 1 / (x if y == -1 else prims.sqrt(x))
    return prims.power(x, y)


def integer_power(x: Value, y: Value) -> Value:
    """Exact up to 2^53, as in Paddle. A negative exponent truncates."""
    real = prims.power(prims.cast(x, f64), prims.cast(y, f64))
    return prims.cast(prims.where(y < 0, real, prims.rint(real)), x.dtype)


@op
def scale(x: Value, scale: Value, *, bias: float = 0.0, bias_after_scale: bool = True) -> Value:
    """Multiplies by one number and adds another. For integers, both numbers are truncated first.

    Args:
        x: A tensor of any shape.
        scale: The factor, a tensor of one element.
        bias: What to add.
        bias_after_scale: Whether to compute `x * scale + bias` rather than `(x + bias) * scale`.

    Returns:
        out: The result, in the type of `x`.
    """
    factor = scalar(scale, x.dtype)
    if bias and not bias_after_scale:
        x = x + bias
    if prims.constant_of(factor) != 1:
        x = x * factor
    return x + bias if bias and bias_after_scale else x


@op
def increment(x: Value, *, value: float = 1.0) -> Value:
    """Adds a fixed number, usually to a loop counter.

    Args:
        x: The counter.
        value: What to add.

    Returns:
        out: The sum, in the type of `x`.
    """
    return x + value


@op
def clip(x: Value, min: Value, max: Value) -> Value:
    """Limits each element to a range.

    Args:
        x: A tensor of any shape.
        min: The lower limit, a tensor of one element.
        max: The upper limit, a tensor of one element.

    Returns:
        out: The limited elements.
    """
    return prims.clip(x, _limit(min, x.dtype), _limit(max, x.dtype))


def _limit(bound: Value, dtype: DType) -> Value:
    """An absent limit of an integer tensor arrives as a float too large for it."""
    if dtype.kind == "i" and bound.dtype.kind == "f":
        largest = math.nextafter(2.0 ** (8 * dtype.itemsize - 1), 0)
        bound = prims.clip(prims.cast(bound, f64), -largest, largest)
    return scalar(bound, dtype)


@op
def cast(x: Value, *, dtype: DType) -> Value:
    """Converts to another element type. Half-precision types are computed as float32.

    Args:
        x: A tensor of any shape.
        dtype: The new type. Floats truncate toward zero, and anything but zero is true.

    Returns:
        out: The converted elements.
    """
    return prims.cast(x, dtype)
