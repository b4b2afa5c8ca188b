"""Work that need not be done: twice, at all, or on every pass of a loop."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable

from sampan import prims
from sampan.ir import Block, Operation
from sampan.ir.rewriting import is_dead, replace

_CONDITIONS = (prims.CHECK.name, prims.ASSUME.name)
_BINDERS = (prims.NAME_SIZE.name, prims.READ_SIZE.name, prims.IF.name, prims.WHILE.name)


def symbols_used(op: Operation) -> set[str]:
    """The symbols that the op mentions, not counting its blocks."""
    return prims.symbols_of([op.attrs, [result.type for result in op.results]])


def _identity(op: Operation) -> Hashable | None:
    if op.name == prims.CONSTANT.name:
        array = op.attrs["value"]
        return (array.dtype, array.shape, array.tobytes()) if array.size <= 64 else None
    if op.name in _CONDITIONS:
        return op.name, op.attrs["slack"]
    if op.name in (*_BINDERS, prims.YIELD.name, prims.HOST.name):
        return None
    return op.name, tuple(op.operands), repr(op.attrs)


def merge_duplicates(block: Block, seen: ChainMap[Hashable, Operation] | None = None) -> None:
    seen = ChainMap() if seen is None else seen.new_child()
    for op in block.ops:
        for inner in op.blocks:
            merge_duplicates(inner, seen)
        if op.block is None or (key := _identity(op)) is None:
            continue
        if key in seen and seen[key].block is not None:
            replace(op, seen[key].results)
        else:
            seen[key] = op


def remove_dead_code(block: Block, needed: set[str] | None = None) -> None:
    """`needed` gathers the symbols that live ops mention: the ops that bind them are live too."""
    needed = set() if needed is None else needed
    for op in reversed(block.ops):
        idle = (
            "binds" in op.attrs and not op.regions and needed.isdisjoint(prims.symbols_of(op.attrs["binds"]))
        )
        if idle or is_dead(op):
            op.erase()
            continue
        needed |= symbols_used(op)
        for inner in op.blocks:
            remove_dead_code(inner, needed)


def hoist_loop_invariants(block: Block) -> None:
    for loop in block.ops:
        for inner in loop.blocks:
            hoist_loop_invariants(inner)
        if loop.name == prims.WHILE.name:
            _hoist(block, loop)


def _hoist(block: Block, loop: Operation) -> None:
    (body,) = loop.blocks
    varying = set(body.args)
    assert body.last is not None
    for argument, result, initial, end in zip(
        body.args, loop.results, loop.operands[1:], body.last.op_operands[1:]
    ):
        if end.source is argument:
            for value in (argument, result):
                value.replace_all_uses_with(initial)
            end.set_source(argument)
    changing = prims.symbols_of(loop.attrs["binds"])
    # The loop may not run at all, so whatever can fail stays in it, and so does what a check protects.
    pinned = (
        *_BINDERS,
        *_CONDITIONS,
        prims.YIELD.name,
        prims.HOST.name,
        prims.GATHER.name,
        prims.SCATTER.name,
    )
    for op in body.ops:
        mentioned = symbols_used(op) | prims.symbols_of([operand.type for operand in op.operands])
        if op.name in pinned or varying.intersection(op.operands) or changing & mentioned:
            varying.update(op.results)
            changing |= mentioned if op.name in _CONDITIONS else prims.symbols_of(op.attrs.get("binds", ()))
        else:
            block.insert(op, loop)
