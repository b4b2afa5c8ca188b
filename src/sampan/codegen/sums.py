"""The inner loops of a product: one register tile's sums over the whole depth."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple, TypeAlias

from sampan.codegen.builder import Pointer, Val
from sampan.codegen.kernel import Kernel
from sampan.ir import Size, sizes
from sampan.schedule.formula import Load
from sampan.schedule.stages import Product, inner_symbol

#: Steps of depth written out in one pass of the inner loop.
_UNROLL = 4
#: A vector for each row and each part of the panel.
Tile: TypeAlias = list[list[Val]]


class _Depth(NamedTuple):
    """A loop that is summed over, and its steps through the rows and through the panel."""

    extent: Size
    row_step: Size
    panel_step: Size


def _depth_loops(stage: Product, first: int) -> list[_Depth]:
    """Outermost first. A loop that continues where the next one ends is merged with it."""
    loops: list[_Depth] = []
    offsets = [operand.offset for operand in stage.operands if isinstance(operand, Load)]
    for number, extent in enumerate(stage.inner):
        row_step, panel_step = (sizes.coefficient(offset, inner_symbol(number)) for offset in offsets)
        assert row_step is not None and panel_step is not None
        if extent == 1 or number < first:
            continue
        if loops and loops[-1][1:] == (row_step * extent, panel_step * extent):
            extent = extent * loops.pop().extent
        loops.append(_Depth(extent, row_step, panel_step))
    return loops


class Sums:
    """`turn` numbers the tiles that use one panel, if they should share the work of fetching the next."""

    def __init__(self, k: Kernel, stage: Product, initial: Tile, turn: Val | None) -> None:
        self.k, self.stage, self.turn, self.vectors = k, stage, turn, len(initial[0])
        self.variables = [[k.variable(value) for value in row] for row in initial]

    @property
    def totals(self) -> Tile:
        """For each row, vectors of consecutive columns."""
        return [self._unfolded([variable.value for variable in row]) for row in self.variables]

    def accumulate(self, rows: list[Pointer], panel: Pointer, first: int = 0) -> None:
        """Run through the stage's inner loops, from number `first` inwards."""
        k, depths = self.k, _depth_loops(self.stage, first)
        # Short innermost loops, such as a stem's three channels and three taps, are written out.
        steps: list[tuple[Size, Size]] = [(0, 0)]
        while depths and isinstance(extent := depths[-1].extent, int) and extent * len(steps) <= 9:
            _, row_step, panel_step = depths.pop()
            steps = [(n * row_step + a, n * panel_step + b) for n in range(extent) for a, b in steps]
        innermost = depths.pop() if len(steps) == 1 and depths else None
        with ExitStack() as loops:
            row_offset = panel_offset = k.value(0)
            for extent, row_step, panel_step in depths:
                position = loops.enter_context(k.loop(0, k.size(extent)))
                row_offset += position * k.size(row_step)
                panel_offset += position * k.size(panel_step)
            rows, panel = [row + row_offset for row in rows], panel + panel_offset
            if innermost is None:
                self._update(lambda tile: self._plain_steps(tile, rows, panel, steps))
            else:
                self._unrolled_loop(rows, panel, innermost)

    def _unrolled_loop(self, rows: list[Pointer], panel: Pointer, loop: _Depth) -> None:
        k, (extent, row_step, panel_step) = self.k, loop
        whole = k.size(extent // _UNROLL * _UNROLL)
        for count, start, stop in ((_UNROLL, k.value(0), whole), (1, whole, k.size(extent))):
            with k.loop(start, stop, count) as position:
                if count > 1:
                    self._fetch_ahead(panel, position // count, whole // count, count)
                here = (
                    [row + position * k.size(row_step) for row in rows],
                    panel + position * k.size(panel_step),
                )
                steps = [(n * row_step, n * panel_step) for n in range(count)]
                self._update(lambda tile: self._plain_steps(tile, *here, steps))  # noqa: B023

    def _update(self, change: Callable[[Tile], None]) -> None:
        tile = [[variable.value for variable in row] for row in self.variables]
        change(tile)
        for variable, value in zip(itertools.chain(*self.variables), itertools.chain(*tile)):
            variable.value = value

    def _fetch_ahead(self, panel: Pointer, number: Val, passes: Val, steps: int) -> None:
        """Part of the next panel for each pass of `steps` steps, so that six tiles at most fetch it all."""
        if self.turn is None:
            return
        k, stage, line = self.k, self.stage, 16
        step = stage.tile.vectors * k.lanes
        lines = math.ceil(step * steps / line / 6)
        share = k.minimum(self.turn, math.ceil(step * steps / line / lines) - 1)
        ahead = panel + k.size(sizes.product(stage.inner) * step) + (share * passes + number) * (lines * line)
        for offset in range(0, lines * line, line):
            k.prefetch(ahead + offset)

    def _plain_steps(
        self, tile: Tile, rows: list[Pointer], panel: Pointer, steps: Sequence[tuple[Size, Size]]
    ) -> None:
        k, fold = self.k, self.stage.tile.fold
        by_lane = k.target.multiplies_by_lane and [step for step, _ in steps] == list(range(k.lanes))
        held = [row.load(k.lanes) for row in rows] if by_lane else []
        # The operand with fewer registers is held while the other passes by.
        cells = list(itertools.product(range(len(rows)), range(self.vectors)))
        cells.sort(key=lambda cell: cell[len(rows) < self.vectors])
        for number, (row_step, panel_step) in enumerate(steps):

            @cache
            def activation(row: int, number: int = number, step: Size = row_step) -> Val:
                if by_lane:
                    return k.pick(held[row], [number] * k.lanes)
                return k.pick((rows[row] + k.size(step)).load(fold), [lane % fold for lane in range(k.lanes)])

            @cache
            def weights(vector: int, step: Size = panel_step) -> Val:
                return (panel + k.size(step) + vector * k.lanes).load(k.lanes)

            for row, vector in cells:
                tile[row][vector] = k.fma(activation(row), weights(vector), tile[row][vector])

    def _unfolded(self, vectors: list[Val]) -> list[Val]:
        """Add up the neighbouring lanes that belong to one column."""
        k = self.k
        for _ in range(self.stage.tile.fold.bit_length() - 1):
            pairs = [k.join([a, b]) for a, b in zip(vectors[::2], [*vectors[1::2], vectors[-1]])]
            vectors = [k.pick(x, range(0, x.lanes, 2)) + k.pick(x, range(1, x.lanes, 2)) for x in pairs]
        return vectors
