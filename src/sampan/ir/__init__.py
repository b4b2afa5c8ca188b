"""A PIR-style SSA form: programs, ops, values and their types, and the tools to read and edit them."""

from sampan.base.abi import Origin
from sampan.ir import pickling
from sampan.ir.builder import Builder, OperationArgument
from sampan.ir.core import Block, Operation, OpOperand, Region, Value
from sampan.ir.definitions import OpDefinition
from sampan.ir.parser import parse
from sampan.ir.passes import PassManager, PassTiming
from sampan.ir.program import Program
from sampan.ir.rewriting import Declined, Pattern, RewriteEvent, apply_patterns, rewrite
from sampan.ir.sizes import Expr, Shape, Size
from sampan.ir.types import ArrayType, NullType, TensorType, Type, VectorType
from sampan.ir.verifier import VerificationError, verify

pickling.register()

__all__ = [
    "ArrayType", "Block", "Builder", "Declined", "Expr", "NullType", "OpDefinition", "OpOperand", "Operation",
    "OperationArgument", "Origin", "PassManager", "PassTiming", "Pattern", "Program", "Region",
    "RewriteEvent", "Shape", "Size", "TensorType", "Type", "Value", "VectorType", "VerificationError",
    "apply_patterns", "parse", "rewrite", "verify",
]  # fmt: skip
