"""Arithmetic, comparison and logic on tensors that broadcast together."""

import functools
from collections.abc import Callable

from sampan import prims
from sampan.base.dtypes import bool_, f64, u8
from sampan.ir import Value, sizes
from sampan.ops.common import documented, floating, is_nan, promoted, scalar
from sampan.ops.registry import op
from sampan.ops.tensor.unary import integer_power

Function = Callable[[Value, Value], Value]
_OPERANDS = {"x": "The left operand.", "y": "The right operand, which broadcasts with `x`."}
_RESULT = "out: The result for each pair of elements."


def _define(name: str, meaning: str, function: Function) -> None:
    @op(name=name)
    @documented(f"Gives {meaning}.", _RESULT, **_OPERANDS)
    def apply(x: Value, y: Value) -> Value:
        return function(*promoted(x, y))


def _or_on_booleans(numbers: Function, booleans: Function) -> Function:
    return lambda x, y: booleans(x, y) if x.dtype == bool_ else numbers(x, y)


def _logical(function: Function) -> Function:
    return lambda x, y: function(prims.cast(x, bool_), prims.cast(y, bool_))


def _truncated_quotient(x: Value, y: Value) -> Value:
    if x.dtype.kind != "i":
        return prims.trunc(x / y) if x.dtype.kind == "f" else x // y
    # In this form, a size divided by a constant stays one plain expression.
    divisor = prims.absolute(y)
    return (prims.maximum(x, 0) // divisor - prims.maximum(-x, 0) // divisor) * prims.clip(y, -1, 1)


def _divide(x: Value, y: Value) -> Value:
    return x / y if x.dtype.kind == "f" else _truncated_quotient(x, y)


def _floor_divide(x: Value, y: Value) -> Value:
    if x.dtype.kind != "f":
        return x // y
    return prims.where(prims.equal(y, 0), x / y, prims.rint((x - x % y) / y))


def _power(x: Value, y: Value) -> Value:
    return prims.power(x, y) if x.dtype.kind == "f" else integer_power(x, y)


def _ignoring_nan(extreme: Function) -> Function:
    return lambda x, y: extreme(prims.where(is_nan(x), y, x), prims.where(is_nan(y), x, y))


def _heaviside(x: Value, y: Value) -> Value:
    return prims.where(prims.equal(x, 0), y, prims.cast(x > 0, x.dtype))


def _copysign(x: Value, y: Value) -> Value:
    negative = (y < 0) | (1 / floating(y) < 0)  # The quotient tells -0.0 from 0.0.
    return prims.where(negative, -prims.absolute(x), prims.absolute(x))


def _atan2(x: Value, y: Value) -> Value:
    dtype = x.dtype if x.dtype.kind == "f" else f64
    return prims.atan2(prims.cast(x, dtype), prims.cast(y, dtype))


_add = _or_on_booleans(prims.add, prims.bitwise_or)

_define("add", "`x + y`", _add)
_define("subtract", "`x - y`", prims.subtract)
_define("multiply", "`x * y`", _or_on_booleans(prims.multiply, prims.bitwise_and))
_define("divide", "`x / y`. A quotient of integers is truncated", _divide)
_define("floor_divide", "`x / y` rounded down", _floor_divide)
_define("trunc_divide", "`x / y` rounded toward zero", _truncated_quotient)
_define("remainder", "what `floor_divide` leaves over, which has the sign of `y`", prims.remainder)
_define("elementwise_pow", "`x` to the power of `y`", _power)
_define("maximum", "the larger operand, or NaN if either is NaN", prims.maximum)
_define("minimum", "the smaller operand, or NaN if either is NaN", prims.minimum)
_define("fmax", "the larger operand, ignoring a NaN", _ignoring_nan(prims.maximum))
_define("fmin", "the smaller operand, ignoring a NaN", _ignoring_nan(prims.minimum))
_define("heaviside", "0 where `x` is negative, 1 where it is positive, and `y` where it is zero", _heaviside)
_define("copysign", "the magnitude of `x` with the sign of `y`", _copysign)
_define("atan2", "the angle of the point `(y, x)`, in radians", _atan2)
_define("equal", "whether `x == y`", prims.equal)
_define("not_equal", "whether `x != y`", prims.not_equal)
_define("less_than", "whether `x < y`", prims.less)
_define("less_equal", "whether `x <= y`", prims.less_equal)
_define("greater_than", "whether `x > y`", lambda x, y: x > y)
_define("greater_equal", "whether `x >= y`", lambda x, y: x >= y)
_define("logical_and", "whether both operands are true, that is, not zero", _logical(prims.bitwise_and))
_define("logical_or", "whether either operand is true, that is, not zero", _logical(prims.bitwise_or))
_define("logical_xor", "whether exactly one operand is true, that is, not zero", _logical(prims.bitwise_xor))
_define("bitwise_and", "the bits that are set in both operands", prims.bitwise_and)
_define("bitwise_or", "the bits that are set in either operand", prims.bitwise_or)
_define("bitwise_xor", "the bits that are set in exactly one operand", prims.bitwise_xor)


@op
def bitwise_left_shift(x: Value, y: Value, *, is_arithmetic: bool = True) -> Value:
    """Shifts bits toward the high end. A count that is negative or too large gives 0.

    Args:
        x: The integers to shift.
        y: The number of places, which broadcasts with `x`.
        is_arithmetic: Makes no difference in this direction.

    Returns:
        out: The shifted integers.
    """
    x, y = promoted(x, y)
    count, valid = _shift_count(y)
    return prims.where(valid, prims.shift_left(x, count), 0)


@op
def bitwise_right_shift(x: Value, y: Value, *, is_arithmetic: bool = True) -> Value:
    """Shifts bits toward the low end. A count that is negative or too large shifts them all out.

    Args:
        x: The integers to shift.
        y: The number of places, which broadcasts with `x`.
        is_arithmetic: Whether copies of the sign bit come in, rather than zeros.

    Returns:
        out: The shifted integers.
    """
    x, y = promoted(x, y)
    count, valid = _shift_count(y)
    shifted = prims.shift_right(x, count)
    if x.dtype != u8:
        if is_arithmetic:
            return shifted
        sign_bit = prims.constant(-(1 << (8 * x.dtype.itemsize - 1)), x.dtype)
        shifted = shifted & ~prims.shift_left(prims.shift_right(sign_bit, count), 1)
    return prims.where(valid, shifted, 0)


def _shift_count(y: Value) -> tuple[Value, Value]:
    most = 8 * y.dtype.itemsize - 1
    valid = (y >= 0) & (y <= most)
    return prims.where(valid, y, most), valid


@op
def add_n(inputs: list[Value]) -> Value:
    """Adds any number of tensors.

    Args:
        inputs: Tensors of one shape.

    Returns:
        out: Their sum.
    """
    return functools.reduce(_add, promoted(*inputs))


@op
def lerp(x: Value, y: Value, weight: Value) -> Value:
    """Interpolates linearly: `x + weight * (y - x)`.

    Args:
        x: The result at a weight of 0.
        y: The result at a weight of 1.
        weight: How far to go. All three operands broadcast together.

    Returns:
        out: The interpolated elements.
    """
    x, y, weight = promoted(x, y, weight)
    return x + weight * (y - x)


@op
def where(condition: Value, x: Value, y: Value) -> Value:
    """Chooses each element from one of two tensors.

    Args:
        condition: Which to choose. All three operands broadcast together.
        x: What is chosen where the condition is true.
        y: What is chosen where it is false.

    Returns:
        out: The chosen elements.
    """
    return prims.where(condition, *promoted(x, y))


@op
def masked_fill(x: Value, mask: Value, value: Value) -> Value:
    """Replaces the elements that a mask marks.

    Args:
        x: A tensor of any shape.
        mask: True where to replace. It broadcasts with `x`.
        value: The replacement, which broadcasts too.

    Returns:
        out: `x` with the replacements made.
    """
    return prims.where(mask, prims.cast(value, x.dtype), x)


_CLOSENESS = {
    "x": "The tensor to test.",
    "y": "The reference, of the same shape.",
    "rtol": "The tolerance relative to the magnitude of `y`.",
    "atol": "The absolute tolerance, which is added to the relative one.",
    "equal_nan": "Whether two NaNs count as close.",
}


@op
@documented(
    "Tells which elements are close to a reference.", "out: A boolean for each element.", **_CLOSENESS
)
def isclose(x: Value, y: Value, rtol: Value, atol: Value, *, equal_nan: bool = False) -> Value:
    x, y = prims.cast(x, f64), prims.cast(y, f64)
    gap, allowed = prims.absolute(x - y), scalar(atol, f64) + scalar(rtol, f64) * prims.absolute(y)
    close = prims.equal(x, y) | (gap <= allowed)
    return close | (is_nan(x) & is_nan(y)) if equal_nan else close


@op
@documented("Tells whether every element is close to a reference.", "out: One boolean.", **_CLOSENESS)
def allclose(x: Value, y: Value, rtol: Value, atol: Value, *, equal_nan: bool = False) -> Value:
    return _everywhere(isclose(x, y, rtol, atol, equal_nan=equal_nan))


@op
def equal_all(x: Value, y: Value) -> Value:
    """Tells whether two tensors have the same shape and the same elements.

    Args:
        x: One tensor.
        y: The other.

    Returns:
        out: One boolean.
    """
    if x.rank != y.rank:
        return prims.constant(False)
    shared = [sizes.minimum(a, b) for a, b in zip(x.shape, y.shape)]
    same_shape = _everywhere(prims.equal(prims.from_sizes(x.shape), prims.from_sizes(y.shape)))
    return same_shape & _everywhere(
        prims.equal(*(prims.view(t, shared, lambda *i: i) for t in promoted(x, y)))
    )


def _everywhere(x: Value) -> Value:
    return prims.reduce(x, prims.minimum, range(x.rank), keep=False)
