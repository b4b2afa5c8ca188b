"""The types of values."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

from sampan.base.dtypes import DType
from sampan.ir.sizes import Shape

#: How types abbreviate NumPy's names for elements. Any other element type goes by its full name.
SHORT_NAMES = {
    "float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64",
    "int8": "i8", "int16": "i16", "int32": "i32", "int64": "i64",
    "uint8": "u8", "uint16": "u16", "uint32": "u32", "uint64": "u64",
    "complex64": "c64", "complex128": "c128",
}  # fmt: skip


@cache
def _element_name(dtype: DType) -> str:
    return SHORT_NAMES.get(str(dtype), str(dtype))


@dataclass(frozen=True, slots=True)
class TensorType:
    """A dense tensor. As in Paddle's files, -1 is a size that is not known and has no name."""

    shape: Shape
    dtype: DType

    def __repr__(self) -> str:
        sizes = ", ".join(["?" if size == -1 else str(size) for size in self.shape])
        return f"{_element_name(self.dtype)}[{sizes}]"


@dataclass(frozen=True, slots=True)
class VectorType:
    """A fixed number of values passed as one, such as the inputs of `pd_op.concat`."""

    elements: tuple[Type, ...]

    def __repr__(self) -> str:
        return f"vec<{', '.join(map(str, self.elements))}>"


@dataclass(frozen=True, slots=True)
class ArrayType:
    """A list of tensors that can grow while the program runs."""

    element: TensorType

    def __repr__(self) -> str:
        return f"array<{self.element}>"


@dataclass(frozen=True, slots=True)
class NullType:
    """The type of an optional result that an op does not produce."""

    def __repr__(self) -> str:
        return "null"


Type: TypeAlias = TensorType | VectorType | ArrayType | NullType
