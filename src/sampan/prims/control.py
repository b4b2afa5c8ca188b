"""Branches, loops, and sizes that depend on data. An op lists the symbols that it sets in `binds`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

from sampan.base.dtypes import bool_, i64
from sampan.base.errors import SampanError
from sampan.ir import Block, Builder, OpDefinition, Shape, Size, TensorType, Value, sizes
from sampan.prims.assembly import scatter
from sampan.prims.elementwise import add, cast, where
from sampan.prims.primitive import constant_of, contents_of, static
from sampan.prims.reductions import reduce, scan
from sampan.prims.views import full, iota, narrow, reshape

YIELD = OpDefinition("cf.yield", pure=False)
#: Sets the symbol in `binds` to its operand, a 0-D int64.
READ_SIZE = OpDefinition("prim.read_size", pure=False)
#: `(condition) -> results`, with a block for each branch. Sizes that differ become the symbols in `binds`.
IF = OpDefinition("prim.if", pure=False)
#: `(condition, *state) -> state`. The body maps a state to the next condition and state. Sizes that change
#: are the symbols in `binds`, which the body's arguments and the results share.
WHILE = OpDefinition("prim.while", pure=False)


def read_size(x: Value, least: Literal[0, 1, None] = None) -> Size:
    """A one-element tensor as a size. The caller vouches that it is at least `least`."""
    x = reshape(cast(x, i64), ())
    if (known := contents_of(x)) is not None:
        size: Size = known.item()
        return size
    symbol = sizes.fresh_symbol(least)
    Builder.current().create(READ_SIZE.name, [x], attrs={"binds": (symbol,)})
    return symbol


def read_sizes(x: Value) -> list[Size]:
    """The elements of a short tensor as sizes. They cost nothing where shape arithmetic has folded."""
    (count,) = static([sizes.product(x.shape)], "the length of a list of sizes")
    flat = reshape(x, [count])
    return [read_size(narrow(flat, 0, position, 1)) for position in range(count)]


def nonzero(mask: Value) -> Value:
    """The positions of the true elements of a vector."""
    (length,) = mask.shape
    ones = cast(cast(mask, bool_), i64)
    slots = where(mask, scan(ones, add) - 1, length)
    positions = scatter(full([length + 1], 0, i64), slots, iota(length))
    return narrow(positions, 0, 0, read_size(reduce(ones, add, [0]), 0))


def _condition(x: Value) -> Value:
    return reshape(cast(x, bool_), ())


def _block(types: Sequence[TensorType], body: Callable[..., Sequence[Value]]) -> Block:
    block = Block(types)
    with Builder.current().nested(block) as builder:
        builder.create(YIELD.name, body(*block.args))
    return block


def _bound_in(block: Block) -> frozenset[str]:
    return sizes.symbols_in(symbol for op in block.ops for symbol in op.attrs.get("binds", ()))


def _covering(a: TensorType, b: TensorType, binds: list[Size], hidden: frozenset[str]) -> TensorType:
    """A type for both, with a new symbol in `binds` for each size that they do not share."""
    if a.dtype != b.dtype or len(a.shape) != len(b.shape):
        raise SampanError(
            f"a value is {a.dtype}{list(a.shape)} on one path, {b.dtype}{list(b.shape)} on another"
        )
    shape: Shape = ()
    for mine, theirs in zip(a.shape, b.shape):
        if mine not in binds and (mine != theirs or hidden & sizes.symbols_in([mine])):
            binds.append(mine := sizes.fresh_symbol())
        shape += (mine,)
    return TensorType(shape, a.dtype)


def branch(
    condition: Value, then: Callable[[], Sequence[Value]], otherwise: Callable[[], Sequence[Value]]
) -> list[Value]:
    """`then() if condition else otherwise()`. Their results agree in rank and type, not always in size."""
    condition = _condition(condition)
    if (known := constant_of(condition)) is not None:
        return list(then() if known else otherwise())
    blocks = [_block([], then), _block([], otherwise)]
    binds: list[Size] = []
    pairs = zip(blocks[0].yielded, blocks[1].yielded, strict=True)
    types = [_covering(a.tensor_type, b.tensor_type, binds, _bound_in(blocks[0])) for a, b in pairs]
    return Builder.current().create(IF.name, [condition], types, {"binds": tuple(binds)}, blocks).results


def loop(condition: Value, state: Sequence[Value], body: Callable[..., Sequence[Value]]) -> list[Value]:
    """`while condition: condition, *state = body(*state)`. Ranks and types stay; sizes may change.

    `body` is traced again each time a size turns out to change, so it must have no other effect.
    """

    def step(*values: Value) -> list[Value]:
        again, *rest = body(*values)
        return [_condition(again), *rest]

    condition = _condition(condition)
    types = [value.tensor_type for value in state]
    binds: list[Size] = []
    while True:
        block = _block(types, step)
        pairs = zip(types, block.yielded[1:], strict=True)
        wider = [_covering(type, value.tensor_type, binds, frozenset()) for type, value in pairs]
        if wider == types:
            operands, attrs = [condition, *state], {"binds": tuple(binds)}
            return Builder.current().create(WHILE.name, operands, types, attrs, [block]).results
        types = wider
        for op in reversed(block.ops):
            op.erase()
