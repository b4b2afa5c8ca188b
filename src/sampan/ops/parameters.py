"""What the annotations in an op's signature mean: how each operand and attribute reaches the function."""

from __future__ import annotations

import inspect
import numbers
import types
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import numpy as np

from sampan import prims
from sampan.base.errors import SampanError
from sampan.ir import Expr, Size, Value
from sampan.ops.common import carried
from sampan.ops.tensor_array import TensorArray

#: What a variable of the model is once lowered: a tensor, a vector of tensors, or a tensor array.
Variable: TypeAlias = Value | list[Value] | TensorArray


@dataclass(frozen=True)
class Reading:
    """Marks an operand that Paddle calls a mutable attribute, and says how to read it from its tensor."""

    type: str
    read: Callable[[Any, str], Any]


def _read_sizes(operand: Value | list[Value], name: str) -> list[Size]:
    parts = operand if isinstance(operand, list) else [operand]
    return [size for part in parts for size in prims.read_sizes(part)]


def _read_ints(operand: Value | list[Value], name: str) -> list[int]:
    return list(prims.static(_read_sizes(operand, name), f"`{name}`"))


def _read_number(operand: Value, name: str) -> Any:
    known = prims.constant_of(prims.reshape(operand, ()))
    if known is None:
        raise SampanError(f"`{name}` must be known when the model is compiled")
    return known.item()


#: Integers that may be known only when the model runs.
Sizes: TypeAlias = Annotated[list[int | Expr], Reading("int array", _read_sizes)]
#: One integer that may be known only when the model runs.
Extent: TypeAlias = Annotated[int | Expr, Reading("int", lambda operand, _: prims.read_size(operand))]
#: Integers that must be constant.
Ints: TypeAlias = Annotated[list[int], Reading("constant int array", _read_ints)]
#: One integer that must be constant.
Int: TypeAlias = Annotated[
    int, Reading("constant int", lambda operand, name: int(_read_number(operand, name)))
]
#: One number that must be constant.
Number: TypeAlias = Annotated[float, Reading("constant float", _read_number)]

_SCALARS: dict[Any, tuple[str, Any]] = {
    bool: ("bool", numbers.Integral | np.bool_),
    int: ("int", numbers.Integral),
    float: ("float", numbers.Real | np.bool_),
    str: ("string", str),
    np.dtype: ("dtype", np.dtype),
}
_OPERANDS = {Value: "tensor", list: "tensors", TensorArray: "tensor array"}


def _class_of(annotation: Any) -> Any:
    origin = typing.get_origin(annotation) or annotation
    return list if origin in (Sequence, tuple) else origin


class Parameter:
    """One parameter of an op's function."""

    def __init__(self, parameter: inspect.Parameter, annotation: Any) -> None:
        is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
        choices = typing.get_args(annotation) if is_union else (annotation,)
        #: Paddle's name. Where that is a Python keyword, the parameter has a `_` after it.
        self.name = parameter.name.removesuffix("_")
        self.python_name, self.default = parameter.name, parameter.default
        self.has_default = parameter.default is not parameter.empty
        self.optional = types.NoneType in choices
        self.choices = [choice for choice in choices if choice is not types.NoneType]


class Input(Parameter):
    """A positional parameter: an operand."""

    def __init__(self, parameter: inspect.Parameter, annotation: Any) -> None:
        super().__init__(parameter, annotation)
        if not self.reading and not all(_class_of(choice) in _OPERANDS for choice in self.choices):
            raise SampanError(
                f"the operand `{self.name}` cannot have the type {annotation}; attributes come after `*`"
            )

    @property
    def reading(self) -> Reading | None:
        return next(iter(getattr(self.choices[0], "__metadata__", ())), None)

    @property
    def is_vector(self) -> bool:
        return _class_of(self.choices[0]) is list

    @property
    def type(self) -> str:
        if self.reading:
            return self.reading.type
        return " or ".join(_OPERANDS[_class_of(choice)] for choice in self.choices)

    def convert(self, operand: Variable | None) -> Any:
        if operand is None:
            return None
        if self.reading and not isinstance(operand, TensorArray):
            return self.reading.read(operand, self.name)
        if type(operand) not in map(_class_of, self.choices):
            raise SampanError(f"`{self.name}` takes {self.type}, not {_OPERANDS[type(operand)]}")
        return operand


class Attribute(Parameter):
    """A keyword-only parameter. Numbers of any width are accepted, since file versions differ in that."""

    def __init__(self, parameter: inspect.Parameter, annotation: Any) -> None:
        super().__init__(parameter, annotation)
        self.is_list = _class_of(self.choices[0]) is list
        self.element = _class_of(typing.get_args(self.choices[0])[0] if self.is_list else self.choices[0])
        if self.element not in _SCALARS:
            raise SampanError(f"the attribute `{self.name}` cannot have the type {annotation}")
        self.type = _SCALARS[self.element][0] + " array" * self.is_list

    def accepts(self, value: Any) -> bool:
        if value is None:
            return self.optional
        if self.is_list != isinstance(value, list | tuple):
            return False
        return all(
            isinstance(item, _SCALARS[self.element][1]) for item in (value if self.is_list else [value])
        )

    def convert(self, value: Any) -> Any:
        if value is None:
            return None
        convert = carried if self.element is np.dtype else self.element
        return [convert(item) for item in value] if self.is_list else convert(value)
