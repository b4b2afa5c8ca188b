"""Primitives that work element by element. Operands broadcast, and numbers take their neighbours' type."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from sampan.base.dtypes import Array, DType, bool_, i64
from sampan.base.errors import SampanError
from sampan.ir import Expr, Size, TensorType, Value, sizes
from sampan.ir.definitions import operators
from sampan.prims.primitive import Primitive, constant, from_sizes
from sampan.prims.views import broadcast, common_shape

Operand: TypeAlias = "Value | Size | float | Array"
#: Every primitive whose result at an index depends only on its operands at that index.
ELEMENTWISE: list[Primitive] = []
_KIND_NAMES = {"f": "floats", "i": "integers", "u": "bytes", "b": "booleans"}


class Elementwise(Primitive):
    """Call it to build it. `kinds` are the NumPy kinds of element that it takes."""

    def __init__(
        self,
        name: str,
        evaluate: Callable[..., Any],
        kinds: str = "f",
        *,
        result: DType | None = None,
        symbolic: Callable[..., Any] | None = None,
    ) -> None:
        def infer(*types: TensorType) -> TensorType:
            dtypes = [type.dtype for type in types[name == "where" :]]
            if len(set(dtypes)) != 1 or dtypes[0].kind not in kinds:
                wanted = " or ".join(_KIND_NAMES[kind] for kind in kinds)
                raise SampanError(f"{name} takes {wanted} of one type, got {', '.join(map(str, dtypes))}")
            return TensorType(common_shape(types), dtypes[0] if result is None else result)

        super().__init__(name, infer, evaluate, symbolic and _on_objects(symbolic))
        operators[name] = self
        ELEMENTWISE.append(self)

    def __call__(self, *operands: Operand) -> Value:
        return self.build(*broadcast(*_alike(*operands)))


def _on_objects(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arrays: np.frompyfunc(function, len(arrays), 1)(*arrays)


def _dividing(function: Callable[[Any, Any], Size]) -> Callable[[Size, Size], Size | None]:
    """Sizes cannot express a division by a size that may be negative."""
    return lambda a, b: function(a, b) if not isinstance(b, Expr) or sizes.at_least(b, 0) else None


def _alike(*operands: Operand) -> list[Value]:
    dtype = next(operand.dtype for operand in operands if isinstance(operand, Value))
    return [operand if isinstance(operand, Value) else as_value(operand, dtype) for operand in operands]


def as_value(operand: Operand, dtype: DType) -> Value:
    """A value, a size, a number or an array as a value of this type."""
    if isinstance(operand, Expr):
        operand = from_sizes([operand], i64, ())
    return cast(operand if isinstance(operand, Value) else constant(operand), dtype)


def _evaluate_cast(x: Array, dtype: DType) -> Array:
    if x.dtype.kind == "f" and dtype.kind in "iu":
        # As x86 does it: what does not fit in 32 or 64 bits becomes the least integer of that width.
        wide = np.dtype("int64" if dtype.itemsize == 8 else "int32")
        least = np.iinfo(wide).min
        x = np.where(np.abs(x) < -float(least), x, least).astype(wide)
    return x.astype(dtype)


CAST = Primitive("cast", lambda x, dtype: TensorType(x.shape, dtype), _evaluate_cast, lambda x, dtype: x)
ELEMENTWISE.append(CAST)


def cast(x: Value, dtype: DType) -> Value:
    """Floats truncate toward zero; anything but zero is true."""
    return x if x.dtype == dtype else CAST.build(x, dtype=dtype)


def _from_math(function: Callable[[float], float]) -> Callable[[Array], Array]:
    return lambda x: np.fromiter(map(function, x.ravel().tolist()), "f8", x.size).reshape(x.shape)


def _lgamma(x: float) -> float:
    return math.inf if x <= 0 and (math.isinf(x) or x.is_integer()) else math.lgamma(x)


_NUMBERS, _BITS, _ALL = "fiu", "iub", "fiub"

negate = Elementwise("negate", np.negative, _NUMBERS, symbolic=operator.neg)
absolute = Elementwise("absolute", np.abs, _NUMBERS, symbolic=abs)
invert = Elementwise("invert", np.invert, _BITS)
sqrt = Elementwise("sqrt", np.sqrt)
exp = Elementwise("exp", np.exp)
expm1 = Elementwise("expm1", np.expm1)
log = Elementwise("log", np.log)
log1p = Elementwise("log1p", np.log1p)
erf = Elementwise("erf", _from_math(math.erf))
lgamma = Elementwise("lgamma", _from_math(_lgamma))
sin = Elementwise("sin", np.sin)
cos = Elementwise("cos", np.cos)
tan = Elementwise("tan", np.tan)
asin = Elementwise("asin", np.arcsin)
acos = Elementwise("acos", np.arccos)
atan = Elementwise("atan", np.arctan)
sinh = Elementwise("sinh", np.sinh)
cosh = Elementwise("cosh", np.cosh)
tanh = Elementwise("tanh", np.tanh)
asinh = Elementwise("asinh", np.arcsinh)
acosh = Elementwise("acosh", np.arccosh)
atanh = Elementwise("atanh", np.arctanh)
floor = Elementwise("floor", np.floor)
ceil = Elementwise("ceil", np.ceil)
trunc = Elementwise("trunc", np.trunc)
rint = Elementwise("rint", np.rint)  # Ties go to the even integer.

add = Elementwise("add", np.add, _NUMBERS, symbolic=operator.add)
subtract = Elementwise("subtract", np.subtract, _NUMBERS, symbolic=operator.sub)
multiply = Elementwise("multiply", np.multiply, _NUMBERS, symbolic=operator.mul)
divide = Elementwise("divide", np.divide)
# Both round toward minus infinity, and give 0 for an integer divisor of 0.
floor_divide = Elementwise("floor_divide", np.floor_divide, "iu", symbolic=_dividing(operator.floordiv))
remainder = Elementwise("remainder", np.remainder, _NUMBERS, symbolic=_dividing(operator.mod))
power = Elementwise("power", np.power)
atan2 = Elementwise("atan2", np.arctan2)
# A NaN in either operand is the result.
maximum = Elementwise("maximum", np.maximum, _ALL, symbolic=sizes.maximum)
minimum = Elementwise("minimum", np.minimum, _ALL, symbolic=sizes.minimum)
bitwise_and = Elementwise("bitwise_and", np.bitwise_and, _BITS)
bitwise_or = Elementwise("bitwise_or", np.bitwise_or, _BITS)
bitwise_xor = Elementwise("bitwise_xor", np.bitwise_xor, _BITS)
shift_left = Elementwise("shift_left", np.left_shift, "iu")
shift_right = Elementwise("shift_right", np.right_shift, "iu")

less = Elementwise("less", np.less, _ALL, result=bool_)
less_equal = Elementwise("less_equal", np.less_equal, _ALL, result=bool_)
equal = Elementwise("equal", np.equal, _ALL, result=bool_)
not_equal = Elementwise("not_equal", np.not_equal, _ALL, result=bool_)

WHERE = Elementwise("where", np.where, _ALL)


def where(condition: Value, chosen: Operand, other: Operand) -> Value:
    """At least one of the two choices must be a value."""
    return WHERE.build(*broadcast(cast(condition, bool_), *_alike(chosen, other)))


def clip(x: Value, low: Operand, high: Operand) -> Value:
    return minimum(maximum(x, low), high)
