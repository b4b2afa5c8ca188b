"""Matrix products and dense convolutions: register tiles of rows times panels of columns.

There is no im2col. A table gives each row's offset in every tensor, so strides, margins, upsampled
residuals and tiles that straddle image rows all cost the same.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from sampan.base.dtypes import f32
from sampan.codegen.builder import Pointer, Val
from sampan.codegen.kernel import Indices, Kernel, Lanes, store_together
from sampan.codegen.rows import Row, RowTable
from sampan.codegen.sums import Sums, Tile
from sampan.ir import Size, sizes
from sampan.schedule.estimates import Estimates
from sampan.schedule.formula import Load
from sampan.schedule.stages import COLUMN, GROUP, PANEL, Product, inner_symbol


def product_kernel(k: Kernel, stage: Product, typical: Estimates) -> None:
    ProductKernel(k, stage, typical).emit()


class ProductKernel:
    def __init__(self, k: Kernel, stage: Product, typical: Estimates) -> None:
        self.k, self.stage = k, stage
        rows, panels = stage.operands
        assert isinstance(rows, Load) and isinstance(panels, Load)
        self.rows, self.weights, self.channel = rows, panels, f"i{len(stage.shape) - 1}"
        axes = [axis for axis, size in enumerate(stage.shape[:-1]) if size != 1]
        self.batch_axes = [axis for axis in axes if f"i{axis}" in sizes.symbols_in(panels.index)]

        # Small weights stay in L1, and rows stream past them a tile at a time. Otherwise a panel should
        # serve many tiles before the next is fetched, so a block has as many rows as L2 allows.
        self.keeps_panel = 2 * typical(stage.flops) * typical(stage.shape[-1]) > k.target.l1 / 2
        most = (
            min(512, max(48, k.target.l2 // 2 // (4 * stage.row_elements(typical))))
            if self.keeps_panel
            else 256
        )
        self.capacity = most // stage.height * stage.height
        self.table = RowTable(k, stage, [axis for axis in axes if axis not in self.batch_axes], self.capacity)

    def emit(self) -> None:
        k, table, height = self.k, self.table, self.stage.height
        blocks = (table.count + self.capacity - 1) // self.capacity
        size = ((table.count + blocks - 1) // blocks + height - 1) // height * height
        with k.loops(self.batch_axes) as batch, k.loop(0, (table.count + size - 1) // size) as block:
            count = k.minimum(size, table.count - block * size)
            table.fill(block * size, count)
            for indices in self._groups(batch):
                if self.keeps_panel:
                    for panel, columns in self.panels():
                        with k.loop(0, count, height) as tile:
                            self.tile({**indices, PANEL.text: panel}, tile, columns)
                else:
                    with k.loop(0, count, height) as tile:
                        for panel, columns in self.panels():
                            self.tile({**indices, PANEL.text: panel}, tile, columns)

    def _groups(self, indices: Indices) -> Iterator[Indices]:
        k, stage = self.k, self.stage
        start, stop = (k.size(end // stage.columns) for end in k.box[-1]) if stage.groups > 1 else (0, 1)
        with k.loop(start, stop) as group:
            yield {**indices, GROUP.text: group}

    def panels(self) -> Iterator[tuple[Val, Size]]:
        """The whole panels of the box, and then the last one's columns, if it is partial."""
        k, stage = self.k, self.stage
        start, stop = k.box[-1] if stage.groups == 1 else (0, stage.columns)
        if not sizes.at_least(stage.width - 1, stage.columns):
            with k.loop(k.size(start // stage.width), k.size(stop // stage.width)) as panel:
                yield panel, stage.width
        if (rest := stage.columns % stage.width) != 0:
            with k.when(k.size(stop % stage.width) > 0):
                yield k.size(stage.columns // stage.width), rest

    def tile(self, indices: Indices, first_row: Val, columns: Size) -> None:
        k, stage = self.k, self.stage
        rows = [self.table.row(first_row, number) for number in range(stage.tile.rows)]
        vectors = -(-columns * stage.tile.fold // k.lanes) if isinstance(columns, int) else stage.tile.vectors
        sums = Sums(k, stage, [[k.value(0, f32, k.lanes)] * vectors for _ in rows], self.turn(first_row))
        sums.accumulate(*self.operands(indices, rows))
        if isinstance(columns, int):
            self.finish(indices, rows, self.first_column(indices), columns, sums.totals)
        else:
            self.finish_some(indices, first_row, 1, self.first_column(indices), k.size(columns), sums.totals)

    def operands(self, indices: Indices, rows: list[Row]) -> tuple[list[Pointer], Pointer]:
        """Where the rows and the panel start."""
        k = self.k
        start = {**indices, **{symbol.text: k.value(0) for symbol in (COLUMN, *map(inner_symbol, range(3)))}}
        pointers = [k.moved(*row.locate(self.rows), {**start, **row.indices}) for row in rows]
        return pointers, k.address(self.weights, start)

    def turn(self, first_row: Val) -> Val | None:
        return (
            first_row // self.stage.height
            if self.keeps_panel and self.weights.buffer.constant is not None
            else None
        )

    def first_column(self, indices: Indices) -> Val:
        return self.k.size(GROUP * self.stage.columns + PANEL * self.stage.width, indices)

    def finish(self, indices: Indices, rows: list[Row], first: Val, columns: int, totals: Tile) -> None:
        """Apply the fused formula to sums in registers, and store the results."""
        k, elements = self.k, []
        for row, vectors in zip(rows, totals):
            for start, total in zip(range(0, columns, k.lanes), vectors):
                lanes = Lanes(self.channel, first + start, min(k.lanes, columns - start))
                elements.append(row.element(indices, lanes, k.pick(total, range(lanes.width))))
        store_together(elements, self.stage.store, self.stage.result)

    def finish_some(
        self, indices: Indices, top: Val, step: int, first: Val, columns: Val, totals: Tile
    ) -> None:
        """The same for a number of columns that is known only at run time, by way of the stack."""
        k, width = self.k, len(totals[0]) * self.k.lanes
        spilled = k.stack(f32, len(totals) * width)
        for number, total in enumerate(itertools.chain(*totals)):
            (spilled + number * k.lanes).store(total)
        count = sizes.symbol("icount")
        with k.loop(0, len(totals)) as row:
            for (lanes,) in k.runs(
                self.channel, 0, count, count, indices={count.text: k.maximum(columns, 0)}
            ):
                kept = (spilled + row * width + lanes.first).load(lanes.width)
                at = Lanes(self.channel, first + lanes.first, lanes.width)
                self.table.row(top + row * step, 0).element(indices, at, kept).store(
                    self.stage.store, self.stage.result
                )
