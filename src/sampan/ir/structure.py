"""Rules for structural ops, beyond those in their definitions: names, vector lengths and carried types."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Sized

from sampan.base.errors import SampanError
from sampan.ir.core import Operation, Value
from sampan.ir.types import VectorType


def _count(things: Sized, expected: int, what: str) -> None:
    if len(things) != expected:
        raise SampanError(f"the number of {what} must be {expected}, not {len(things)}")


def _named_by(attribute: str) -> Callable[[Operation], None]:
    def check(op: Operation) -> None:
        if not isinstance(op.attrs.get(attribute), str):
            raise SampanError(f"it needs a string in the attribute {attribute}")

    return check


def _elements(values: Sequence[Value], what: str) -> Sized:
    _count(values, 1, f"{what}s")
    if not isinstance(type := values[0].type, VectorType):
        raise SampanError(f"its {what} must be a vector, not {type}")
    return type.elements


def _combine(op: Operation) -> None:
    _count(op.op_operands, len(_elements(op.results, "result")), "operands")


def _split(op: Operation) -> None:
    _count(op.results, len(_elements(op.operands, "operand")), "results")


def _slice(op: Operation) -> None:
    _count(op.results, 1, "results")
    length = len(_elements(op.operands, "operand"))
    if op.attrs.get("index") not in range(length):
        raise SampanError(f"the index {op.attrs.get('index')} is outside a vector of {length}")


def _carries(op: Operation, values: Sequence[Value], what: str) -> None:
    """`values` flow into the op's results. Their sizes may differ."""
    _count(values, len(op.results), what)
    for value, result in zip(values, op.results):
        if (value.dtype, value.rank) != (result.dtype, result.rank):
            raise SampanError(f"one of its {what} is {value.type}, where the result is {result.type}")


def _if(op: Operation) -> None:
    _count(op.operands, 1, "operands")
    _count(op.regions, 2, "regions")
    for block in op.blocks:
        _count(block.args, 0, "block arguments")
        _carries(op, block.yielded, "yielded values")


def _while(op: Operation) -> None:
    _count(op.regions, 1, "regions")
    (body,) = op.blocks
    if not op.operands or not body.yielded:
        raise SampanError("its operands and its yielded values must start with the condition")
    _carries(op, op.operands[1:], "operands after the condition")
    _carries(op, body.args, "block arguments")
    _carries(op, body.yielded[1:], "yielded values after the condition")


STRUCTURAL_RULES: dict[str, Callable[[Operation], None]] = {
    "pd_op.data": _named_by("name"),
    "pd_op.feed": _named_by("name"),
    "pd_op.fetch": _named_by("name"),
    "builtin.combine": _combine,
    "builtin.split": _split,
    "builtin.slice": _slice,
    "prim.if": _if,
    "prim.while": _while,
}
