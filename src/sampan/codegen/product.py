"""Matrix products and dense convolutions: register tiles of rows times panels of columns.

There is no im2col. A table gives each row's offset in every tensor, so strides, margins, upsampled
residuals and tiles that straddle image rows all cost the same.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from sampan.base.dtypes import f32
from sampan.codegen.builder import Val
from sampan.codegen.kernel import Indices, Kernel, Lanes, store_together
from sampan.codegen.rows import RowTable
from sampan.codegen.sums import Sums
from sampan.ir import Size, sizes
from sampan.schedule.estimates import Estimates
from sampan.schedule.formula import Load
from sampan.schedule.stages import COLUMN, GROUP, PANEL, Product, inner_symbol


def product_kernel(k: Kernel, stage: Product, typical: Estimates) -> None:
    _Product(k, stage, typical).emit()


class _Product:
    def __init__(self, k: Kernel, stage: Product, typical: Estimates) -> None:
        self.k, self.stage = k, stage
        rows, panels = stage.operands
        assert isinstance(rows, Load) and isinstance(panels, Load)
        self.rows, self.panels = rows, panels
        axes = [axis for axis, size in enumerate(stage.shape[:-1]) if size != 1]
        self.batch_axes = [axis for axis in axes if f"i{axis}" in sizes.symbols_in(panels.index)]

        # Small weights stay in L1, and rows stream past them a tile at a time. Otherwise a panel should
        # serve many tiles before the next is fetched, so a block has as many rows as L2 allows.
        self.keeps_panel = 4 * typical.count(stage.inner) * typical(stage.shape[-1]) > KEEP
        most = (
            min(512, max(48, k.target.l2 // BLOCK // (4 * typical(stage.inner[-1]))))
            if self.keeps_panel
            else 256
        )
        self.capacity = most // stage.tile.rows * stage.tile.rows
        self.table = RowTable(k, stage, [axis for axis in axes if axis not in self.batch_axes], self.capacity)

    def emit(self) -> None:
        k, table, height = self.k, self.table, self.stage.tile.rows
        blocks = (table.count + self.capacity - 1) // self.capacity
        size = ((table.count + blocks - 1) // blocks + height - 1) // height * height
        with k.loops(self.batch_axes) as batch, k.loop(0, (table.count + size - 1) // size) as block:
            count = k.minimum(size, table.count - block * size)
            table.fill(block * size, count)
            for indices in self._groups(batch):
                if self.keeps_panel:
                    for panel, columns in self._panels():
                        with k.loop(0, count, height) as tile:
                            self._tile({**indices, PANEL.text: panel}, tile, columns)
                else:
                    with k.loop(0, count, height) as tile:
                        for panel, columns in self._panels():
                            self._tile({**indices, PANEL.text: panel}, tile, columns)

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
        rows = [self.table.row(tile, number) for number in range(stage.tile.rows)]
        at_start = {
            **indices,
            **{symbol.text: k.value(0) for symbol in (COLUMN, *map(inner_symbol, range(3)))},
        }
        pointers = [k.moved(*row.locate(self.rows), {**at_start, **row.indices}) for row in rows]
        turn = (
            tile // stage.tile.rows if self.keeps_panel and self.panels.buffer.constant is not None else None
        )
        sums = Sums(k, stage, columns if isinstance(columns, int) else stage.width, turn)
        totals = sums.compute(pointers, k.address(self.panels, at_start))

        name = f"i{len(stage.shape) - 1}"
        first = k.size(GROUP * stage.columns + PANEL * stage.width, indices)
        if isinstance(columns, int):
            elements = []
            for row, vectors in zip(rows, totals):
                for start, total in zip(range(0, columns, k.lanes), vectors):
                    lanes = Lanes(name, first + start, min(k.lanes, columns - start))
                    elements.append(row.element(indices, lanes, k.pick(total, range(lanes.width))))
            store_together(elements, stage.store, stage.result)
            return
        spilled = k.stack(f32, len(rows) * stage.width)
        for number, total in enumerate(itertools.chain(*totals)):
            (spilled + number * k.lanes).store(total)
        with k.loop(0, len(rows)) as offset:
            for (lanes,) in k.runs(name, 0, columns, columns):
                kept = (spilled + offset * stage.width + lanes.first).load(lanes.width)
                lanes = Lanes(name, first + lanes.first, lanes.width)
                self.table.row(tile + offset, 0).element(indices, lanes, kept).store(
                    stage.store, stage.result
                )


import os

KEEP = int(os.environ.get("KEEP", 16)) << 10
BLOCK = int(os.environ.get("BLOCK", 2))
