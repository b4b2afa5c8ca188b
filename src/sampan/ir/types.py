"""The types of values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from sampan.base.dtypes import DType
from sampan.ir.sizes import Shape


@dataclass(frozen=True, slots=True)
class TensorType:
    """A dense tensor. As in Paddle's files, -1 is a size that is not known and has no name."""

    shape: Shape
    dtype: DType


@dataclass(frozen=True, slots=True)
class VectorType:
    """A fixed number of values passed as one, such as the inputs of `pd_op.concat`."""

    elements: tuple[Type, ...]


@dataclass(frozen=True, slots=True)
class ArrayType:
    """A list of tensors that can grow while the program runs."""

    element: TensorType


@dataclass(frozen=True, slots=True)
class NullType:
    """The type of an optional result that an op does not produce."""


Type: TypeAlias = TensorType | VectorType | ArrayType | NullType
