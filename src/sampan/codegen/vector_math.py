"""Transcendental functions of float32 vectors, with no calls and no branches.

The coefficients are near-minimax fits. Each function keeps NaN, and its stated error is tested.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from sampan.base.dtypes import f32, i32
from sampan.codegen.builder import Val

#: ln 2, in a part with few bits, whose small multiples are exact, and the rest.
_LN2_HIGH, _LN2_LOW = 0.693359375, math.log(2) - 0.693359375


def _polynomial(x: Val, coefficients: Sequence[float]) -> Val:
    """The constant term comes first."""
    result = x.f.value(coefficients[-1], x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        result = x.f.fma(result, x, coefficient)
    return result


def _clip(x: Val, low: float, high: float) -> Val:
    return x.f.minimum(x.f.maximum(x, low), high)


def exp(x: Val) -> Val:
    """`2^n * e^r`. Relative error below 3e-7; results under 2e-38 become zero."""
    f, x = x.f, _clip(x, -87.5, 89.5)
    # Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits, here as the exponent of 2^(n-1).
    magic = 1.5 * 2**23 + 126
    shifted = f.fma(x, math.log2(math.e), magic)
    n = shifted - magic
    r = f.fma(n, -_LN2_LOW, f.fma(n, -_LN2_HIGH, x))
    half_scale = f.convert("bitcast", f.convert("bitcast", shifted, i32) << 23, f32)
    series = [1, 0.999999531, 0.499991405, 0.16668115, 0.0418988074, 0.00826152354]
    return _polynomial(r, [2 * term for term in series]) * half_scale


def log(x: Val) -> Val:
    """`n ln 2 + 2 atanh((m - 1) / (m + 1))`, with m near 1. Relative error below 3e-7."""
    f = x.f
    root_half = 0x3F3504F3
    bits = f.convert("bitcast", x, i32) - root_half
    n = f.convert("sitofp", bits >> 23, f32)
    m = f.convert("bitcast", (bits & 0x7FFFFF) + root_half, f32)
    s = (m - 1) / (m + 1)
    series = s * _polynomial(s * s, [2 / odd for odd in (1, 3, 5, 7, 9)])
    result = f.fma(n, _LN2_HIGH, f.fma(n, _LN2_LOW, series))
    result = f.select(x > 0, result, f.select(x.equals(0), f.value(-math.inf, f32), math.nan))
    return f.select(x < math.inf, result, x)


def log1p(x: Val) -> Val:
    """The quotient undoes the rounding of `1 + x`. Relative error below 5e-7."""
    rounded = x + 1
    exact = rounded.equals(1) | x.equals(math.inf)
    return x.f.select(exact, x, log(rounded) * (x / (rounded - 1)))


def _odd_rational(x: Val, limit: float, above: Sequence[float], below: Sequence[float]) -> Val:
    """For functions that reach ±1, in float32, at ±limit. Beyond it the quotient only grows."""
    square = x.f.minimum(x * x, limit**2)
    return _clip(x * _polynomial(square, above) / _polynomial(square, below), -1, 1)


def tanh(x: Val) -> Val:
    """Relative error below 5e-7."""
    above = [1, 0.133810283, 0.00349559122, 2.06091296e-05, 1.33547202e-08]
    return _odd_rational(x, 9, above, [1, 0.467143439, 0.0258769942, 0.000328563972, 7.77658379e-07])


def erf(x: Val) -> Val:
    """Relative error below 7e-7."""
    above = [1.12837885, 0.315157521, 0.0676250133, 0.00860611638, 0.000306767247]
    below = [1, 0.612625734, 0.164183138, 0.024817181, 0.00216861721, 1.78769487e-05]
    return _odd_rational(x, 3.92, above, below)


def expm1(x: Val) -> Val:
    """Relative error below 1e-6."""
    near_zero = x * _polynomial(x, [1 / math.factorial(n) for n in range(1, 9)])
    return x.f.select(x * x < 0.25, near_zero, exp(x) - 1)


FUNCTIONS: dict[str, Callable[[Val], Val]] = {f.__name__: f for f in (exp, log, log1p, tanh, erf, expm1)}
