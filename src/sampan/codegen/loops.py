"""The kernels for any formula: one that maps it over a box, and one that reduces it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce

from sampan import prims
from sampan.base.dtypes import DType
from sampan.codegen.arithmetic import apply
from sampan.codegen.builder import Val
from sampan.codegen.kernel import (
    LONG_FORMULA,
    Element,
    Indices,
    Kernel,
    Lanes,
    lane_step,
    store_together,
    vectors_of,
)
from sampan.ir import Size, sizes
from sampan.schedule.estimates import Estimates
from sampan.schedule.formula import Formula, Load, Lookup, instructions, nodes
from sampan.schedule.stages import Reduce, Stage, inner_symbol

#: A sum is carried up after this many terms, so that its error grows with the square root of far fewer.
_BLOCK = 4096


def _vector_cost(k: Kernel, formulas: Sequence[Formula], name: str, start: Size, extent: int) -> float:
    """Instructions for each element, if the lanes of a vector run along the index `name`."""
    width, everything = min(extent, k.lanes), list(nodes(*formulas))
    scattered: set[str] = set()
    for lookup in (node for node in everything if isinstance(node, Lookup)):
        for symbol, position in zip(lookup.symbols, lookup.positions):
            offsets = [node.offset for node in nodes(position) if isinstance(node, Load)]
            if name in sizes.symbols_in(offsets) or not offsets:
                scattered.add(symbol.text)
    cost = 2.0 + instructions(*formulas)
    for load in (node for node in everything if isinstance(node, Load)):
        step = lane_step(load.offset, name, width, k.lanes if start % k.lanes == 0 else 1)
        cost += 1 if step in (0, 1) and scattered.isdisjoint(sizes.symbols_in([load.offset])) else 2 * width
    return cost * -(-extent // k.lanes) / extent


def _outer_order(stage: Stage, axes: list[int], typical: Estimates) -> list[int]:
    """Innermost is the axis along which some large tensor is contiguous."""

    def least_step(axis: int) -> float:
        large = [load for load in (stage.store, *stage.loads) if load.buffer.constant is None]
        steps = [sizes.coefficient(load.offset, sizes.axis_symbol(axis)) for load in large]
        return min((typical(abs(step)) for step in steps if step), default=1)

    return sorted(axes, key=least_step, reverse=True)


def _axes(stage: Stage) -> list[int]:
    return [axis for axis, size in enumerate(stage.shape) if size != 1]


def map_kernel(k: Kernel, stage: Stage, typical: Estimates) -> None:
    if not (axes := _axes(stage)):
        Element(k, {}).store(stage.store, stage.result)
        return

    def cost(axis: int) -> float:
        return _vector_cost(
            k, [stage.result, stage.store], f"i{axis}", k.box[axis][0], typical(stage.shape[axis])
        )

    along = min(reversed(axes), key=cost)
    with k.loops(_outer_order(stage, [axis for axis in axes if axis != along], typical)) as indices:
        work = instructions(stage.result)
        contiguous = cost(along) * k.lanes < work + 12
        unroll = (
            1 if not contiguous or typical.count(stage.shape) < 1024 else 4 if work >= LONG_FORMULA else 2
        )
        for run in k.runs(f"i{along}", *k.box[along], stage.shape[along], unroll):
            store_together([Element(k, indices, lanes) for lanes in run], stage.store, stage.result)


def reduce_kernel(k: Kernel, stage: Reduce, typical: Estimates) -> None:
    """Lanes run along a kept axis, each with its own sum, or along a reduced one, to be summed last."""
    (operand,) = stage.operands
    # The choice decides the order of the sums, so it must not depend on how the stage is tiled.
    candidates = {f"i{axis}": stage.shape[axis] for axis in reversed(_axes(stage))}
    inner = {inner_symbol(number).text: extent for number, extent in enumerate(stage.inner)}
    candidates |= inner

    def cost(name: str) -> float:
        finishing = 8 / typical.count(stage.inner) if name in inner else 0
        return _vector_cost(k, [operand], name, 0, typical(candidates[name])) + finishing

    along = min(candidates, key=cost)
    fold = _Fold(k, stage.combine, stage.dtype)
    loops = [(name, extent) for name, extent in inner.items() if name != along]

    def terms(run: list[Lanes], at: Indices) -> list[Val]:
        return [Element(k, at, lanes).vector(operand) for lanes in run]

    with k.loops([axis for axis in _axes(stage) if f"i{axis}" != along]) as outer:
        if along in inner:
            (total,) = fold.over(loops, outer, [1], lambda at: [fold.along(along, inner[along], operand, at)])
            Element(k, outer, None, total).store(stage.store, stage.result)
            return
        axis = int(along[1:])
        unroll = 4 if instructions(operand) < 8 and cost(along) * k.lanes < 12 else 1
        for run in k.runs(along, *k.box[axis], stage.shape[axis], unroll):
            totals = fold.over(loops, outer, [lanes.width for lanes in run], partial(terms, run))
            for lanes, total in zip(run, totals):
                Element(k, outer, lanes, total).store(stage.store, stage.result)


class _Fold:
    """Each loop keeps its own partial results, which keeps long sums accurate."""

    def __init__(self, k: Kernel, combine: str, dtype: DType) -> None:
        self.k, self.name, self.dtype = k, combine, dtype
        self.identity = prims.identity_of(combine, dtype)

    def combine(self, a: Val, b: Val) -> Val:
        return apply(self.name, [a, b], self.dtype)

    def _blocks(self, extent: Size) -> Iterator[tuple[Val, Val]]:
        with self.k.loop(0, self.k.size(extent), _BLOCK) as start:
            yield start, self.k.minimum(start + _BLOCK, self.k.size(extent))

    def over(
        self,
        loops: list[tuple[str, Size]],
        at: Indices,
        widths: list[int],
        terms: Callable[[Indices], list[Val]],
    ) -> list[Val]:
        if not loops:
            return terms(at)
        k, ((name, extent), *rest) = self.k, loops
        if not rest and isinstance(extent, int) and 0 < extent <= 3:
            unrolled = [terms({**at, name: k.value(position)}) for position in range(extent)]
            return [reduce(self.combine, column) for column in zip(*unrolled)]
        totals = [k.variable(self.identity, self.dtype, width) for width in widths]
        for start, stop in self._blocks(extent):
            partials = [k.variable(self.identity, self.dtype, width) for width in widths]
            with k.loop(start, stop) as position:
                for part, term in zip(partials, self.over(rest, {**at, name: position}, widths, terms)):
                    part.value = self.combine(part.value, term)
            for total, part in zip(totals, partials):
                total.value = self.combine(total.value, part.value)
        return [total.value for total in totals]

    def along(self, name: str, extent: Size, operand: Formula, at: Indices) -> Val:
        k = self.k
        total = k.variable(self.identity, self.dtype)
        short = isinstance(extent, int) and extent <= 8 * _BLOCK
        with k.loop(0, 1 if short else k.size(sizes.ceildiv(extent, 8 * _BLOCK))) as block:
            start: Size = 0 if short else sizes.symbol("iblock") * (8 * _BLOCK)
            stop = extent if short else sizes.minimum(start + 8 * _BLOCK, extent)
            vectors = [k.variable(self.identity, self.dtype, k.lanes) for _ in range(4)]
            for run in k.runs(name, start, stop, extent if short else stop, len(vectors), {"iblock": block}):
                terms = vectors_of([Element(k, at, lanes) for lanes in run], operand)
                for (_, term), vector in zip(terms, vectors):
                    if term.lanes == k.lanes:
                        vector.value = self.combine(vector.value, term)
                    else:
                        total.value = self.combine(total.value, k.across(term, self.combine))
            total.value = self.combine(
                total.value, k.across(reduce(self.combine, [v.value for v in vectors]), self.combine)
            )
        return total.value
