"""Teaches `pickle` and `copy.deepcopy` about the IR. Left alone, they would recurse along the op list.

An outermost block is stored as a flat list of records. Anything inside it is stored as the way to reach it
from there, so that a value pickled beside its program is still a value of that program.
"""

from __future__ import annotations

import copyreg
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from sampan.base.abi import Origin
from sampan.base.errors import SampanError
from sampan.ir.core import Block, Operation, OpOperand, Region, Value
from sampan.ir.types import Type

_Reduced: TypeAlias = tuple[Callable[..., Any], tuple[Any, ...]]


class _BlockRecord(NamedTuple):
    arg_types: list[Type]
    ops: list[_OpRecord]


class _OpRecord(NamedTuple):
    name: str
    #: Positions in the outermost block's `values()`.
    sources: list[int | None]
    result_types: list[Type]
    attrs: dict[str, Any]
    blocks: list[_BlockRecord]
    origins: tuple[Origin, ...]


def _record(block: Block, positions: dict[Value, int]) -> _BlockRecord:
    ops = []
    for op in block.ops:
        if not all(operand in positions for operand in op.operands):
            raise SampanError(f"cannot copy {op.name}: it reads a value from outside its program")
        sources = [positions[use.source] if use.source else None for use in op.op_operands]
        blocks = [_record(inner, positions) for inner in op.blocks]
        ops.append(_OpRecord(op.name, sources, [r.type for r in op.results], op.attrs, blocks, op.origins))
    return _BlockRecord([arg.type for arg in block.args], ops)


def _rebuild(record: _BlockRecord, names: list[tuple[str | None, tuple[str, ...]]]) -> Block:
    uses: list[tuple[OpOperand, int | None]] = []

    def build(record: _BlockRecord) -> Block:
        block = Block(record.arg_types)
        for name, sources, types, attrs, blocks, origins in record.ops:
            op = block.insert(Operation(name, [None] * len(sources), types, attrs, map(build, blocks)))
            op.origins = origins
            uses.extend(zip(op.op_operands, sources))
        return block

    block = build(record)
    values = list(block.values())
    for value, (name, aliases) in zip(values, names):
        value.name, value.aliases = name, aliases
    for use, position in uses:
        use.set_source(None if position is None else values[position])
    return block


def _part(owner: Block | Operation, attribute: str, index: int) -> Any:
    return getattr(owner, attribute)[index]


def _reduce_block(block: Block) -> _Reduced:
    if block.region is not None:
        return getattr, (block.region, "block")
    positions = {value: position for position, value in enumerate(block.values())}
    return _rebuild, (_record(block, positions), [(value.name, value.aliases) for value in positions])


def _reduce_region(region: Region) -> _Reduced:
    return _part, (region.owner, "regions", region.owner.regions.index(region))


def _reduce_op(op: Operation) -> _Reduced:
    return _part, (op.parent_block, "ops", op.parent_block.ops.index(op))


def _reduce_use(use: OpOperand) -> _Reduced:
    return _part, (use.owner, "op_operands", use.index)


def _reduce_value(value: Value) -> _Reduced:
    return _part, (value.owner, "results" if value.defining_op else "args", value.index)


def register() -> None:
    copyreg.pickle(Block, _reduce_block)
    copyreg.pickle(Region, _reduce_region)
    copyreg.pickle(Operation, _reduce_op)
    copyreg.pickle(OpOperand, _reduce_use)
    copyreg.pickle(Value, _reduce_value)
