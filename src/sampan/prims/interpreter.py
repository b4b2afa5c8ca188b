"""The reference meaning of a block of primitives, in NumPy. Tests and `sampan check` use it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from sampan.base.dtypes import Array
from sampan.base.errors import SampanError
from sampan.ir import Block, Expr, Operation, Origin, TensorType, Value, sizes
from sampan.prims.checks import ASSUME, CHECK, NAME_SIZE
from sampan.prims.control import IF, READ_SIZE, WHILE, YIELD
from sampan.prims.primitive import primitive_of


def resolve(attribute: Any, symbols: Mapping[str, int]) -> Any:
    """An attribute with the given symbols replaced by their values."""
    if isinstance(attribute, Expr):
        return sizes.substitute(attribute, symbols)
    if isinstance(attribute, TensorType):
        return TensorType(resolve(attribute.shape, symbols), attribute.dtype)
    return tuple(resolve(item, symbols) for item in attribute) if isinstance(attribute, tuple) else attribute


def blame(origins: Sequence[Origin]) -> str:
    """The start of an error message: which op of the model is meant."""
    if not origins:
        return ""
    origin = origins[0]
    return f"{origin.op} at {origin.layer}: " if origin.layer else f"{origin.op}: "


def evaluate(
    block: Block, inputs: Sequence[Array], observe: Callable[[Value, Array], None] | None = None
) -> list[Array]:
    """What the block yields for these arguments. `observe` sees each value as it is computed."""
    with np.errstate(all="ignore"):
        return _Interpreter(observe).run(block, inputs)


class _Interpreter:
    def __init__(self, observe: Callable[[Value, Array], None] | None) -> None:
        self.observe = observe
        self.arrays: dict[Value, Array] = {}
        self.symbols: dict[str, int] = {}

    def run(self, block: Block, inputs: Sequence[Array]) -> list[Array]:
        self.define(block.args, inputs)
        ops = block.ops
        last_reader = {value: op for op in ops for value in _read_by(op)}
        for op in ops:
            operands = [self.arrays[operand] for operand in op.operands]
            if op.name == YIELD.name:
                return operands
            self.define(op.results, self.apply(op, operands))
            for value in _read_by(op):
                if last_reader[value] is op and value.defining_op and value.defining_op.block is block:
                    self.arrays.pop(value, None)
        return []

    def define(self, values: Sequence[Value], arrays: Sequence[Array]) -> None:
        for value, array in zip(values, arrays, strict=True):
            self.arrays[value] = array = np.asarray(array, value.dtype)
            for size, actual in zip(value.shape, array.shape, strict=True):
                if (atom := sizes.as_atom(size)) and atom.kind == "symbol":
                    self.symbols[atom.text] = actual
            if self.observe:
                self.observe(value, array)

    def apply(self, op: Operation, operands: list[Array]) -> list[Array]:
        if op.name == IF.name:
            return self.run(op.blocks[0 if operands[0] else 1], [])
        if op.name == WHILE.name:
            while operands[0]:
                operands = self.run(op.blocks[0], operands[1:])
            return operands[1:]
        if op.name == READ_SIZE.name:
            self.symbols[op.attrs["binds"][0].text] = int(operands[0])
            return []
        attrs = {name: resolve(attribute, self.symbols) for name, attribute in op.attrs.items()}
        if op.name == NAME_SIZE.name:
            self.symbols[op.attrs["binds"][0].text] = attrs["value"]
            return []
        try:
            if op.name not in (CHECK.name, ASSUME.name):
                return [primitive_of(op).evaluate(*operands, **attrs)]
            if attrs["slack"] < 0:
                raise SampanError(
                    attrs.get("message", "a guess about sizes failed").format(*attrs.get("shown", ()))
                )
        except SampanError as error:
            raise SampanError(f"{blame(op.origins)}{error}") from None
        return []


def _read_by(op: Operation) -> list[Value]:
    return op.operands + [value for block in op.blocks for inner in block.walk() for value in inner.operands]
