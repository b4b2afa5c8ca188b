"""Rules for the ops that give a program its structure: feeds, fetches, weights, vectors and control flow.

They compare counts and kinds, not shapes: the shapes that a Paddle file declares are only hints.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence, Sized

from sampan.base.errors import SampanError
from sampan.ir.core import Operation, Value
from sampan.ir.types import TensorType, VectorType


def _count(things: Sized, expected: int, what: str) -> None:
    if len(things) != expected:
        raise SampanError(f"the number of {what} must be {expected}, not {len(things)}")


def _named(attribute: str, *, operands: int, results: int) -> Callable[[Operation], None]:
    def check(op: Operation) -> None:
        _count(op.operands, operands, "operands")
        _count(op.results, results, "results")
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
    """`values` flow into the op's results."""
    _count(values, len(op.results), what)
    if op.name.startswith("prim."):  # Only the primitives' types are exact.
        for value, result in zip(values, op.results):
            if not isinstance(value.type, TensorType) or (value.dtype, value.rank) != (
                result.dtype,
                result.rank,
            ):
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
    "builtin.parameter": _named("parameter_name", operands=0, results=1),
    "builtin.shadow_output": _named("output_name", operands=1, results=0),
    "pd_op.data": _named("name", operands=0, results=1),
    "pd_op.feed": _named("name", operands=0, results=1),
    "pd_op.fetch": _named("name", operands=1, results=1),
    "builtin.combine": _combine,
    "builtin.split": _split,
    "builtin.slice": _slice,
    "pd_op.if": _if,
    "prim.if": _if,
    "pd_op.while": _while,
    "prim.while": _while,
}
