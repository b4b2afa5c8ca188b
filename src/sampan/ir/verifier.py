"""Checks that IR is well formed, and points at the first op that is not."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from sampan.base.dtypes import Array
from sampan.base.errors import SampanError
from sampan.ir.core import Block, Operation, Value
from sampan.ir.definitions import definitions
from sampan.ir.printer import Printer
from sampan.ir.program import Program
from sampan.ir.sizes import Expr
from sampan.ir.structure import STRUCTURAL_RULES
from sampan.ir.types import ArrayType, NullType, TensorType, VectorType


class VerificationError(SampanError):
    """Ill-formed IR. `op` is the op at fault, and `cause` what is wrong with it."""

    def __init__(self, op: Operation, cause: str, context: str) -> None:
        super().__init__(f"{op.name}: {cause}\n{context}")
        self.op, self.cause = op, cause


def verify(target: Program | Block) -> None:
    """Raise `VerificationError` unless the IR is well formed. For a program, that covers its weights too.

    A nested block is checked together with the blocks around it, since it may read their values.
    """
    if isinstance(target, Program):
        _Verifier(target.block, target.parameters).check()
    else:
        _Verifier(target.outermost, None).check()


class _Verifier:
    def __init__(self, root: Block, parameters: Mapping[str, Array] | None) -> None:
        self.root, self.parameters = root, parameters
        self.visible: set[Value] = set()

    def check(self) -> None:
        _check_definitions(self.root, self.root.args, "argument")
        self._block(self.root)

    def _block(self, block: Block) -> None:
        self.visible.update(block.args)
        previous, op = None, block.first
        while op is not None:
            # Checked before anything walks the list, which might otherwise never end.
            if op.block is not block or op.previous is not previous or (not op.next and block.last is not op):
                raise VerificationError(op, "its links to its block or its neighbours are broken", repr(op))
            try:
                self._op(op)
            except VerificationError:
                raise
            except SampanError as error:
                raise VerificationError(op, str(error), self._context(op)) from None
            self.visible.update(op.results)
            previous, op = op, op.next
        self.visible.difference_update(block.args, (result for op in block.ops for result in op.results))

    def _op(self, op: Operation) -> None:
        for index, use in enumerate(op.op_operands):
            if use.owner is not op or use.index != index or (use.source and use not in use.source._uses):
                raise SampanError(f"operand {index} is not in the use list of the value that it reads")
            if use.source and use.source not in self.visible:
                raise SampanError(f"operand {index} {self._why_invisible(use.source)}")
        _check_definitions(op, op.results, "result")
        for name, attribute in op.attrs.items():
            if not isinstance(name, str) or not _is_attribute(attribute):
                raise SampanError(f"the attribute {name} cannot hold {attribute!r}")
        if op.name == "cf.yield" and op.next is not None:
            raise SampanError("it must be the last op of its block")
        for index, region in enumerate(op.regions):
            if region.owner is not op or region.block.region is not region:
                raise SampanError(f"the block of region {index} belongs to another op")
            if op.results and (region.block.last is None or region.block.last.name != "cf.yield"):
                raise SampanError(f"region {index} must end in cf.yield")
            _check_definitions(region.block, region.block.args, "argument")
            self._block(region.block)
        if rule := STRUCTURAL_RULES.get(op.name):
            rule(op)
        if definition := definitions.get(op.name):
            try:
                definition.verify(op)
            except (TypeError, ValueError, LookupError, AttributeError) as error:
                # A type rule takes attributes as its arguments, so Python finds the missing and wrong ones.
                raise SampanError(f"its operands and attributes do not fit its definition: {error}") from None
        if self.parameters is not None and op.name == "builtin.parameter":
            _check_weight(op, self.parameters)

    def _why_invisible(self, value: Value) -> str:
        home = value.owner if isinstance(value.owner, Block) else value.owner.block
        if home is None or home.outermost is not self.root:
            return "reads a value that was erased, or that belongs to another program"
        return "reads a value that does not dominate it: one defined later, or inside another region"

    def _context(self, op: Operation) -> str:
        """The op, marked, between its neighbours."""
        printer = Printer(self.root)
        shown = [near for near in (op.previous, op, op.next) if near is not None]
        return "\n".join(f"{'>' if near is op else ' '} {printer.signature(near)}" for near in shown)


def _check_definitions(owner: Operation | Block, values: list[Value], role: str) -> None:
    for index, value in enumerate(values):
        if value.owner is not owner or value.index != index:
            raise SampanError(f"{role} {index} belongs elsewhere")
        if not _is_type(value.type):
            raise SampanError(f"{role} {index} has the invalid type {value.type!r}")
        for use in value._uses:
            operands = use.owner.op_operands
            if use.source is not value or use.index >= len(operands) or operands[use.index] is not use:
                raise SampanError(f"the use list of {role} {index} names {use.owner.name}, wrongly")
            if use.owner.block is None:
                raise SampanError(f"{role} {index} is used by a {use.owner.name} that is in no block")


def _check_weight(op: Operation, parameters: Mapping[str, Array]) -> None:
    name = op.attrs.get("parameter_name")
    if not isinstance(name, str) or name not in parameters:
        raise SampanError(f"the program has no parameter named {name!r}")
    declared, actual = op.result().tensor_type, TensorType(parameters[name].shape, parameters[name].dtype)
    sizes_agree = all(size in (-1, real) for size, real in zip(declared.shape, actual.shape))
    if declared.dtype != actual.dtype or len(declared.shape) != len(actual.shape) or not sizes_agree:
        raise SampanError(f"it is declared as {declared}, but the parameter {name!r} is {actual}")


def _is_type(type: object) -> bool:
    match type:
        case TensorType(tuple(shape), np.dtype()):
            return all(isinstance(size, Expr) or (isinstance(size, int) and size >= -1) for size in shape)
        case VectorType(tuple(elements)):
            return all(map(_is_type, elements))
        case ArrayType(TensorType() as element):
            return _is_type(element)
    return isinstance(type, NullType)


def _is_attribute(value: object) -> bool:
    """Whether the text form can spell it."""
    match value:
        case None | int() | float() | complex() | str() | Expr() | np.dtype() | np.number() | np.bool_():
            return True
        case list() | tuple():
            return all(map(_is_attribute, value))
        case dict():
            return all(isinstance(name, str) and _is_attribute(item) for name, item in value.items())
        case np.ndarray():
            return value.dtype.kind not in "OSUT"
    return _is_type(value)
