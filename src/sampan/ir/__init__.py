"""A PIR-style SSA form: programs, ops, values and their types."""

from sampan.ir.builder import Builder
from sampan.ir.core import Block, Operation, OpOperand, Origin, Region, Value
from sampan.ir.definitions import OpDefinition
from sampan.ir.program import Program
from sampan.ir.sizes import Expr, Shape, Size
from sampan.ir.types import ArrayType, NullType, TensorType, Type, VectorType

__all__ = [
    "ArrayType", "Block", "Builder", "Expr", "NullType", "OpDefinition", "OpOperand", "Operation", "Origin",
    "Program", "Region", "Shape", "Size", "TensorType", "Type", "Value", "VectorType",
]  # fmt: skip
