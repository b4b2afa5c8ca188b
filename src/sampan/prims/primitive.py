"""What a primitive is, and the two that hold known contents. Building one folds it where it can."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sampan.base.dtypes import Array, DType, i64
from sampan.base.errors import SampanError
from sampan.ir import Builder, Expr, OpDefinition, Operation, Shape, Size, TensorType, Value
from sampan.ir.definitions import definitions

#: Folding may make a constant this large from nothing. A larger one is cheaper to compute than to load.
_FOLDED_ELEMENTS = 1 << 16
#: Shape arithmetic works on short vectors.
_SYMBOLIC_ELEMENTS = 64


class Primitive(OpDefinition):
    """An op with one result, defined by a type rule and a NumPy evaluation.

    Both take the op's attributes by keyword. `symbolic`, where given, evaluates the op on object arrays
    of sizes, which is how shape arithmetic folds away. It gives None for an element that it cannot express.
    """

    def __init__(
        self,
        name: str,
        infer: Callable[..., TensorType],
        evaluate: Callable[..., Any],
        symbolic: Callable[..., Any] | None = None,
        *,
        pure: bool = True,
    ) -> None:
        super().__init__(f"prim.{name}", pure=pure)
        self.short_name, self.infer, self.evaluate, self.symbolic = name, infer, evaluate, symbolic

    def build(self, *operands: Value, **attrs: Any) -> Value:
        type = self.infer(*(operand.tensor_type for operand in operands), **attrs)
        folded = self._fold(type, operands, attrs) if self.pure else None
        return folded or Builder.current().create(self.name, operands, [type], attrs).result()

    def verify(self, op: Operation) -> None:
        expected = self.infer(*(operand.tensor_type for operand in op.operands), **op.attrs)
        if [result.type for result in op.results] != [expected]:
            raise SampanError(f"the result should have the type {expected}")

    def _fold(self, type: TensorType, operands: Sequence[Value], attrs: dict[str, Any]) -> Value | None:
        if not is_static(type.shape) or any(name[0] != "i" for name in symbols_of(attrs)):
            return None
        count = math.prod(static(type.shape))
        arrays = [array for operand in operands if (array := constant_of(operand)) is not None]
        if len(arrays) == len(operands):
            if count > _FOLDED_ELEMENTS + 32 * sum(array.size for array in arrays):
                return None
            with np.errstate(all="ignore"):
                return constant(self.evaluate(*arrays, **attrs), type.dtype)
        if self.symbolic and type.dtype.kind == "i" and count <= _SYMBOLIC_ELEMENTS:
            contents = [known for operand in operands if (known := contents_of(operand)) is not None]
            if len(contents) == len(operands):
                result = np.asarray(self.symbolic(*contents, **attrs), object)
                if None not in (elements := list(result.flat)):
                    return from_sizes(elements, type.dtype, static(type.shape))
        return None


def primitive_of(op: Operation) -> Primitive:
    definition = definitions[op.name]
    assert isinstance(definition, Primitive), op.name
    return definition


def symbols_of(attribute: object) -> set[str]:
    """The names of the symbols in an attribute, or in a collection of them."""
    if isinstance(attribute, Expr):
        return set(attribute.symbols)
    if isinstance(attribute, TensorType):
        return symbols_of(attribute.shape)
    if isinstance(attribute, dict):
        return symbols_of(list(attribute.values()))
    return set().union(*map(symbols_of, attribute)) if isinstance(attribute, tuple | list) else set()


def is_static(sizes: Sequence[Size]) -> bool:
    return not any(isinstance(size, Expr) for size in sizes)


def static(sizes: Sequence[Size], what: str = "these sizes") -> tuple[int, ...]:
    """The sizes as integers, where an op cannot do without."""
    known = tuple(int(size) for size in sizes if not isinstance(size, Expr))
    if len(known) != len(sizes):
        raise SampanError(f"{what} must be known when the model is compiled, but got {list(sizes)}")
    return known


def as_shape(sizes: Sequence[Size]) -> Shape:
    """The sizes as a tuple, with NumPy's integers made Python's."""
    return tuple(size if isinstance(size, Expr) else int(size) for size in sizes)


CONSTANT = Primitive("constant", lambda value: TensorType(value.shape, value.dtype), lambda value: value)
SIZES = Primitive(
    "sizes",
    lambda values, shape, dtype: TensorType(shape, dtype),
    lambda values, shape, dtype: np.array(values, dtype).reshape(shape),
)


def constant(value: ArrayLike, dtype: DType | None = None) -> Value:
    """A tensor known at compile time. The array is shared, so it must not change afterwards."""
    array = np.asarray(value, dtype)
    type = TensorType(array.shape, array.dtype)
    return Builder.current().create(CONSTANT.name, [], [type], {"value": array}).result()


def from_sizes(values: Sequence[Size], dtype: DType = i64, shape: Sequence[int] | None = None) -> Value:
    """An integer tensor that holds these sizes: a vector, unless `shape` says otherwise."""
    shape = (len(values),) if shape is None else tuple(shape)
    if is_static(values):
        return constant(np.array(values, i64).astype(dtype).reshape(shape))
    return SIZES.build(values=as_shape(values), shape=shape, dtype=dtype)


def constant_of(value: Value) -> Array | None:
    op = value.defined_by(CONSTANT)
    return op.attrs["value"] if op else None


def contents_of(value: Value) -> Array | None:
    """A short integer tensor's elements as an object array of sizes, if they are known."""
    if op := value.defined_by(SIZES):
        return np.array(op.attrs["values"], object).reshape(op.attrs["shape"])
    array = constant_of(value)
    if array is not None and array.dtype.kind in "iu" and array.size <= _SYMBOLIC_ELEMENTS:
        return array.astype(object)
    return None
