"""Moves views after the ops that do not care about order, where they meet their inverses and cancel.

Convolutions are lowered as `transpose, conv, transpose`. These patterns leave a whole network in the
channels-last order of its convolutions, and bring each elementwise op up against its producer.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sampan import prims
from sampan.ir import Block, Operation, Shape, Size, Value, sizes
from sampan.ir.rewriting import rewrite


def _rebuilt(op: Operation, operands: Sequence[Value]) -> Value:
    return prims.primitive_of(op).build(*operands, **op.attrs)


def _viewed(x: Value, view: Operation) -> Value:
    return prims.view(x, view.result().shape, lambda *i: [prims.at_index(n, i) for n in view.attrs["index"]])


def _leader(op: Operation) -> Operation | None:
    """The view, if it is one, whose order an elementwise op should adopt: its first whole operand."""
    whole = [x for x in op.operands if x.shape == op.result().shape and prims.constant_of(x) is None]
    computed = [x for x in whole if prims.storage_of(x).defining_op is not None]
    return (computed or whole)[0].defined_by(prims.VIEW) if whole else None


def _storage_order(x: Value) -> list[int] | None:
    """The axes of a view from slowest to fastest in its operand, unless they are in that order already."""
    view = x.defined_by(prims.VIEW)
    if view is None:
        return None
    drives: dict[int, int] = {}
    for source, position in enumerate(view.attrs["index"]):
        for axis in range(x.rank):
            if f"i{axis}" in sizes.symbols_in([position]):
                drives.setdefault(axis, source)
    if view.operand(0).rank == x.rank and len(set(drives.values())) == len(drives):
        places = {source: axis for axis, source in drives.items()}
    else:
        places = dict(zip(sorted(drives), sorted(drives, key=lambda axis: (drives[axis], axis))))
    idle = (axis for axis in range(x.rank) if axis not in drives)
    order = [places[place] if place in places else next(idle) for place in range(x.rank)]
    return None if order == sorted(order) else order


def _restored(x: Value, order: list[int]) -> Value:
    return prims.transpose(x, [order.index(axis) for axis in range(x.rank)])


def _constant_before(view: Operation, factors: Value) -> Value | None:
    """A constant `c` such that `view(c)` is `factors`, which may vary along one axis."""
    array, source = prims.constant_of(factors), view.operand(0).shape
    if array is None or array.size != max(array.shape, default=1):
        return None
    if array.size == 1:
        return prims.constant(array.reshape([1] * len(source)))
    along = sizes.axis_symbol(int(np.argmax(array.shape)))
    for axis, (position, size) in enumerate(zip(view.attrs["index"], source)):
        if isinstance(size, int) and prims.within(position % array.size, view.result().shape) == along:
            shape = [size if other == axis else 1 for other in range(len(source))]
            return prims.constant(np.resize(array, size).reshape(shape))
    return None


def _operand_before(view: Operation, x: Value) -> Value | None:
    source = view.operand(0).shape
    if (twin := x.defined_by(prims.VIEW)) and twin.attrs == view.attrs and twin.operand(0).shape == source:
        return twin.operand(0)
    if (axes := prims.permuted_axes(view)) is None:
        return _constant_before(view, x)
    shape = [1 if axis is None else x.shape[axis] for axis in axes]
    return prims.view(x, shape, lambda *i: [i[axes.index(n)] if n in axes else 0 for n in range(x.rank)])


def rough_count(shape: Shape) -> int:
    """A number of elements that is good enough to compare shapes by."""
    count = sizes.product(shape)
    return int(sizes.evaluate(count, dict.fromkeys(sizes.symbols_in([count]), 256)))


@rewrite(*prims.ELEMENTWISE)
def map_before_view(op: Operation) -> Value | None:
    """f(view(x), y)  ->  view(f(x, y')), when that is no more work."""
    view = _leader(op)
    if view is None or rough_count(view.operand(0).shape) > 1.25 * rough_count(op.result().shape):
        return None
    operands = [moved for x in op.operands if (moved := _operand_before(view, x))]
    if len(operands) < len(op.operands):
        return None
    result = _rebuilt(op, operands)
    result.aliases += op.result().aliases
    return _viewed(result, view)


@rewrite(*prims.ELEMENTWISE)
def map_in_storage_order(op: Operation) -> Value | None:
    """f(x, y)  ->  transpose(f(transpose(x), transpose(y))), where `x` is a view out of order."""
    view = _leader(op)
    if view is None or (order := _storage_order(view.result())) is None:
        return None
    return _named(op, _rebuilt(op, [prims.transpose(x, order) for x in op.operands]), order)


@rewrite(prims.REDUCE)
def reduce_in_storage_order(op: Operation) -> Value | None:
    if (order := _storage_order(op.operand(0))) is None:
        return None
    axes = tuple(sorted(order.index(axis) for axis in op.attrs["axes"]))
    x = prims.transpose(op.operand(0), order)
    return _named(op, prims.REDUCE.build(x, combine=op.attrs["combine"], axes=axes), order)


@rewrite(prims.CONCAT)
def concat_in_storage_order(op: Operation) -> Value | None:
    computed = (x for x in op.operands if prims.constant_of(x) is None)
    if (order := _storage_order(next(computed, op.operand(0)))) is None:
        return None
    parts = [prims.transpose(x, order) for x in op.operands]
    return _named(op, prims.concat(parts, order.index(op.attrs["axis"])), order)


@rewrite(prims.PAD)
def pad_in_storage_order(op: Operation) -> Value | None:
    if (order := _storage_order(op.operand(0))) is None:
        return None
    widths: list[tuple[Size, Size]] = [op.attrs["widths"][axis] for axis in order]
    return _named(op, prims.pad(prims.transpose(op.operand(0), order), widths, op.attrs["fill"]), order)


def _named(op: Operation, result: Value, order: list[int]) -> Value:
    result.aliases += op.result().aliases
    return _restored(result, order)


@rewrite(prims.VIEW)
def compose_views(op: Operation) -> Value | None:
    """view(view(x))  ->  view(x), which may be `x` itself."""
    return _viewed(op.operand(0), op) if op.operand(0).defined_by(prims.VIEW, prims.INDICES) else None


def disown_incidental_views(block: Block) -> None:
    """The transposes around a convolution must not hand its name to their neighbours when they cancel."""
    working = {
        origin for op in block.walk() if op.operands and op.name != prims.VIEW.name for origin in op.origins
    }
    for op in block.walk():
        if op.name == prims.VIEW.name:
            op.origins = tuple(origin for origin in op.origins if origin not in working)


PATTERNS = [
    compose_views,
    map_before_view,
    map_in_storage_order,
    reduce_in_storage_order,
    concat_in_storage_order,
    pad_in_storage_order,
]
