"""Matrix products and dense convolutions: a register tile of rows times a panel of columns.

There is no im2col. The rows of a box are numbered through, and a small table gives each one's offset in
every tensor, so strides, margins, upsampled residuals and tiles that straddle image rows all cost the same.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

from sampan.base.dtypes import f32, i64
from sampan.codegen.builder import Pointer, Val, Variable
from sampan.codegen.kernel import Element, Indices, Kernel, Lanes, by_index
from sampan.ir import Size, sizes
from sampan.schedule.estimates import Estimates
from sampan.schedule.formula import Load, Position, nodes
from sampan.schedule.stages import GROUP, PANEL, Product, inner_symbol

#: Steps of depth written out in one pass of the inner loop.
_UNROLL = 4


class _Depth(NamedTuple):
    """A loop that is summed over, and its steps through the rows and through the panel."""

    extent: Size
    row_step: Size
    panel_step: Size


class _RowTable:
    """For a block of rows: the part of each offset that depends on the row alone."""

    def __init__(self, k: Kernel, stage: Product, axes: list[int], capacity: int) -> None:
        self.k, self.axes, self.spare = k, axes, stage.tile.rows - 1
        self.names = frozenset(f"i{axis}" for axis in axes)
        self.split = cache(self._split)
        offsets = [self.split(load.offset) for load in (stage.store, *stage.loads)]
        positions = [node.value for node in nodes(stage.result) if isinstance(node, Position)]
        #: Row indices that formulas need as such.
        self.raw = sorted(self.names & sizes.symbols_in([rest for _, rest in offsets] + positions))
        parts = [part for part, _ in offsets if part != 0] + [sizes.symbol(name) for name in self.raw]
        self.columns = {part: k.stack(i64, capacity + self.spare) for part in dict.fromkeys(parts)}
        extents = [stop - start for start, stop in map(k.bounds, axes)]
        self.count = math.prod(extents, start=k.value(1))

    def _split(self, offset: Size) -> tuple[Size, Size]:
        own = [
            (a, b)
            for a, b in by_index(offset)
            if a != 1 and {n for n in sizes.symbols_in([a]) if n[0] == "i"} <= self.names
        ]
        part = sizes.total(varying * fixed for varying, fixed in own)
        return part, offset - part

    def fill(self, first: Val, count: Val) -> None:
        """The last row is repeated, so that a last, partial tile needs no code of its own."""
        if not self.axes:
            return
        k = self.k
        *outer, innermost = self.axes
        left, right = k.bounds(innermost)
        width = right - left
        with k.loop(first // width, (first + count - 1) // width + 1) as line:
            indices, rest = {}, line
            for axis in reversed(outer):
                start, stop = k.bounds(axis)
                indices[f"i{axis}"] = start + (rest if axis == outer[0] else rest % (stop - start))
                rest = rest if axis == outer[0] else rest // (stop - start)
            shift = line * width - first - left
            with k.loop(k.maximum(left, 0 - shift), k.minimum(right, count - shift)) as position:
                for part, column in self.columns.items():
                    (column + shift + position).store(k.size(part, {**indices, f"i{innermost}": position}))
        for column in self.columns.values():
            last = (column + count + -1).load()
            for spare in range(self.spare):
                (column + count + spare).store(last)

    def row(self, tile: Val, number: int) -> _Row:
        return _Row(self, tile, number)


class _Row:
    def __init__(self, table: _RowTable, tile: Val, number: int) -> None:
        self.table = table
        self.cell = cache(lambda part: (table.columns[part] + tile + number).load() if part != 0 else 0)

    def locate(self, load: Load) -> tuple[Pointer, Size]:
        part, rest = self.table.split(load.offset)
        return self.table.k.origin(load.buffer) + self.cell(part), rest

    def element(self, indices: Indices, lanes: Lanes, total: Val) -> Element:
        raw = {name: self.cell(sizes.symbol(name)) for name in self.table.raw}
        return Element(self.table.k, {**indices, **raw}, lanes, total, self.locate)


def product_kernel(k: Kernel, stage: Product, typical: Estimates) -> None:
    _Product(k, stage, typical).emit()


class _Product:
    def __init__(self, k: Kernel, stage: Product, typical: Estimates) -> None:
        self.k, self.stage = k, stage
        rows, panels = stage.operands
        assert isinstance(rows, Load) and isinstance(panels, Load)
        self.rows, self.panels = rows, panels
        self.last = len(stage.shape) - 1
        axes = [axis for axis in range(self.last) if stage.shape[axis] != 1]
        self.batch_axes = [axis for axis in axes if f"i{axis}" in sizes.symbols_in(panels.index)]
        self.depths = _depth_loops(stage, rows, panels)

        # A block of rows meets every panel in turn. Small weights stay in cache, so then rows stream through
        # a tile at a time. Large ones should be fetched seldom, so as many rows as L2 allows share each pass.
        depth, l2 = typical.count(stage.inner), k.target.l2
        self.streams_weights = 4 * depth * typical(stage.shape[-1]) > l2 / 4
        most = min(512, max(48, l2 // 2 // (4 * typical(stage.inner[-1])))) if self.streams_weights else 256
        self.capacity = most // stage.tile.rows * stage.tile.rows
        self.table = _RowTable(
            k, stage, [axis for axis in axes if axis not in self.batch_axes], self.capacity
        )

    def emit(self) -> None:
        k, table, height = self.k, self.table, self.stage.tile.rows
        blocks = (table.count + self.capacity - 1) // self.capacity
        size = ((table.count + blocks - 1) // blocks + height - 1) // height * height
        with k.loops(self.batch_axes) as batch, k.loop(0, (table.count + size - 1) // size) as block:
            count = k.minimum(size, table.count - block * size)
            table.fill(block * size, count)
            for indices in self._groups(batch):
                if self.streams_weights:
                    for panel, vectors in self._panels():
                        with k.loop(0, count, height) as tile:
                            self._tile({**indices, PANEL.text: panel}, tile, vectors)
                else:
                    with k.loop(0, count, height) as tile:
                        for panel, vectors in self._panels():
                            self._tile({**indices, PANEL.text: panel}, tile, vectors)

    def _groups(self, indices: Indices) -> Iterator[Indices]:
        k, stage = self.k, self.stage
        start, stop = (k.size(end // stage.columns) for end in k.box[-1]) if stage.groups > 1 else (0, 1)
        with k.loop(start, stop) as group:
            yield {**indices, GROUP.text: group}

    def _panels(self) -> Iterator[tuple[Val, Size]]:
        """The whole panels of the box, and then the last one's columns, if it is partial."""
        k, stage = self.k, self.stage
        start, stop = k.box[-1] if stage.groups == 1 else (0, stage.columns)
        if not sizes.at_least(stage.width - 1, stage.columns):
            with k.loop(k.size(start // stage.width), k.size(stop // stage.width)) as panel:
                yield panel, stage.width
        if (rest := stage.columns % stage.width) != 0:
            with k.when(k.size(stop % stage.width) > 0):
                yield k.size(stage.columns // stage.width), rest

    def _tile(self, indices: Indices, tile: Val, columns: Size) -> None:
        k, stage = self.k, self.stage
        vectors = -(-columns // k.lanes) if isinstance(columns, int) else stage.tile.vectors
        rows = [self.table.row(tile, number) for number in range(stage.tile.rows)]
        at_start = {**indices, "icolumn": k.value(0), **{inner_symbol(n).text: k.value(0) for n in range(3)}}
        pointers = []
        for row in rows:
            raw = {name: row.cell(sizes.symbol(name)) for name in self.table.raw}
            pointers.append(k.moved(*row.locate(self.rows), {**at_start, **raw}))
        sums = [[k.variable(0, f32, k.lanes) for _ in range(vectors)] for _ in rows]
        self._accumulate(sums, pointers, k.address(self.panels, at_start), tile)

        name = f"i{self.last}"
        first = k.size(GROUP * stage.columns + PANEL * stage.width, indices)
        if isinstance(columns, int):
            for row, totals in zip(rows, sums):
                for start, total in zip(range(0, columns, k.lanes), totals):
                    lanes = Lanes(name, first + start, min(k.lanes, columns - start))
                    row.element(indices, lanes, k.pick(total.value, range(lanes.width))).store(
                        stage.store, stage.result
                    )
            return
        spilled = k.stack(f32, len(rows) * stage.width)
        for number, total in enumerate(itertools.chain(*sums)):
            (spilled + number * k.lanes).store(total.value)
        with k.loop(0, len(rows)) as offset:
            for (lanes,) in k.runs(name, 0, columns, columns):
                kept = (spilled + offset * stage.width + lanes.first).load(lanes.width)
                lanes = Lanes(name, first + lanes.first, lanes.width)
                self.table.row(tile + offset, 0).element(indices, lanes, kept).store(
                    stage.store, stage.result
                )

    def _accumulate(self, sums: list[list[Variable]], rows: list[Pointer], panel: Pointer, tile: Val) -> None:
        k, depths = self.k, list(self.depths)
        # Short innermost loops, such as a stem's three channels and three taps, are written out.
        steps: list[tuple[Size, Size]] = [(0, 0)]
        while depths and isinstance(extent := depths[-1].extent, int) and extent * len(steps) <= 9:
            _, row_step, panel_step = depths.pop()
            steps = [(n * row_step + a, n * panel_step + b) for n in range(extent) for a, b in steps]
        unrolled = depths.pop() if len(steps) == 1 and depths else None
        with ExitStack() as loops:
            row_offset = panel_offset = k.value(0)
            for extent, row_step, panel_step in depths:
                position = loops.enter_context(k.loop(0, k.size(extent)))
                row_offset += position * k.size(row_step)
                panel_offset += position * k.size(panel_step)
            rows, panel = [row + row_offset for row in rows], panel + panel_offset
            if unrolled is None:
                self._steps(sums, rows, panel, steps)
                return
            extent, row_step, panel_step = unrolled
            whole = k.size(extent // _UNROLL * _UNROLL)
            for count, start, stop in ((_UNROLL, k.value(0), whole), (1, whole, k.size(extent))):
                with k.loop(start, stop, count) as position:
                    here = panel + position * k.size(panel_step)
                    if count > 1 and self.streams_weights and self.panels.buffer.constant is not None:
                        self._fetch_ahead(panel, position, tile)
                    steps = [(n * row_step, n * panel_step) for n in range(count)]
                    self._steps(sums, [row + position * k.size(row_step) for row in rows], here, steps)

    def _fetch_ahead(self, panel: Pointer, position: Val, tile: Val) -> None:
        """The tiles that use one panel share the work of fetching the next, a line for each pass."""
        stage, k = self.stage, self.k
        size, run = k.size(sizes.product(stage.inner) * stage.width), k.size(self.depths[-1].extent)
        turns = max(stage.width * _UNROLL // 16, 1)
        share = k.minimum(tile // stage.tile.rows, turns - 1)
        k.prefetch(panel + size + share * run * (16 // _UNROLL) + position * (16 // _UNROLL))

    def _steps(
        self, sums: list[list[Variable]], rows: list[Pointer], panel: Pointer, steps: list[tuple[Size, Size]]
    ) -> None:
        k = self.k
        totals = [[total.value for total in row] for row in sums]
        by_lane = k.target.multiplies_by_lane and [step for step, _ in steps] == list(range(k.lanes))
        held = [row.load(k.lanes) for row in rows] if by_lane else []
        for number, (row_step, panel_step) in enumerate(steps):

            @cache
            def activation(row: int, number: int = number, step: Size = row_step) -> Val:
                return k.pick(held[row], [number] * k.lanes) if by_lane else (rows[row] + k.size(step)).load()

            @cache
            def weights(vector: int, step: Size = panel_step) -> Val:
                return (panel + k.size(step) + vector * k.lanes).load(k.lanes)

            cells = list(itertools.product(range(len(rows)), range(len(totals[0]))))
            for row, vector in (
                cells if len(rows) >= len(totals[0]) else sorted(cells, key=lambda cell: cell[1])
            ):
                totals[row][vector] = k.fma(activation(row), weights(vector), totals[row][vector])
        for total, value in zip(itertools.chain(*sums), itertools.chain(*totals)):
            total.value = value


def _depth_loops(stage: Product, rows: Load, panels: Load) -> list[_Depth]:
    """Outermost first. A loop that continues where the next one ends is merged with it."""
    loops: list[_Depth] = []
    for number, extent in enumerate(stage.inner):
        row_step, panel_step = (
            sizes.coefficient(load.offset, inner_symbol(number)) for load in (rows, panels)
        )
        assert row_step is not None and panel_step is not None
        if extent == 1:
            continue
        if loops and loops[-1][1:] == (row_step * extent, panel_step * extent):
            extent = extent * loops.pop().extent
        loops.append(_Depth(extent, row_step, panel_step))
    return loops
