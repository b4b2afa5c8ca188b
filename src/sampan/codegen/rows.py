"""The rows of a product's box, numbered through, with a table of where each lies in each tensor."""

from __future__ import annotations

import math
from functools import cache

from sampan.base.dtypes import i64
from sampan.codegen.builder import Pointer, Val
from sampan.codegen.kernel import Element, Indices, Kernel, Lanes, by_index, is_index
from sampan.ir import Size, sizes
from sampan.schedule.formula import Load, Position, nodes
from sampan.schedule.stages import Product


class RowTable:
    """For a block of rows: the part of each offset that depends on the row alone."""

    def __init__(self, k: Kernel, stage: Product, axes: list[int], capacity: int) -> None:
        self.k, self.axes = k, axes
        #: Rows that go together. A line of pixels is filled up to a multiple of this with its last one.
        self.unit = stage.height // stage.tile.rows
        self.spare = stage.height - self.unit
        self.names = frozenset(f"i{axis}" for axis in axes)
        self.split = cache(self._split)
        offsets = [self.split(load.offset) for load in (stage.store, *stage.loads)]
        positions = [node.value for node in nodes(stage.result) if isinstance(node, Position)]
        #: Row indices that formulas need as such.
        self.raw = sorted(self.names & sizes.symbols_in([rest for _, rest in offsets] + positions))
        parts = [part for part, _ in offsets if part != 0] + [sizes.symbol(name) for name in self.raw]
        self.columns = {part: k.stack(i64, capacity + self.spare) for part in dict.fromkeys(parts)}
        extents = [stop - start for start, stop in map(k.bounds, axes)]
        self.line = (extents.pop() + self.unit - 1) // self.unit * self.unit if extents else k.value(1)
        self.count = math.prod(extents, start=self.line)

    def _split(self, offset: Size) -> tuple[Size, Size]:
        own = [
            (a, b)
            for a, b in by_index(offset)
            if a != 1 and not any(map(is_index, sizes.symbols_in([a]) - self.names))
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
        width = self.line
        with k.loop(first // width, (first + count - 1) // width + 1) as line:
            indices, rest = {}, line
            for axis in reversed(outer):
                start, stop = k.bounds(axis)
                indices[f"i{axis}"] = start + (rest if axis == outer[0] else rest % (stop - start))
                rest = rest if axis == outer[0] else rest // (stop - start)
            shift = line * width - first - left
            with k.loop(k.maximum(left, 0 - shift), k.minimum(left + width, count - shift)) as position:
                indices[f"i{innermost}"] = k.minimum(position, right - 1) if self.unit > 1 else position
                for part, column in self.columns.items():
                    (column + shift + position).store(k.size(part, indices))
        for column in self.columns.values():
            last = [(column + count + (number - self.unit)).load() for number in range(self.unit)]
            for spare in range(self.spare):
                (column + count + spare).store(last[spare % self.unit])

    def row(self, tile: Val, number: int) -> Row:
        return Row(self, tile, number)


class Row:
    def __init__(self, table: RowTable, tile: Val, number: int) -> None:
        self.table = table
        self.cell = cache(lambda part: (table.columns[part] + tile + number).load())

    @property
    def indices(self) -> Indices:
        return {name: self.cell(sizes.symbol(name)) for name in self.table.raw}

    def locate(self, load: Load) -> tuple[Pointer, Size]:
        part, rest = self.table.split(load.offset)
        return self.table.k.origin(load.buffer) + (0 if part == 0 else self.cell(part)), rest

    def element(self, indices: Indices, lanes: Lanes, total: Val) -> Element:
        return Element(self.table.k, {**indices, **self.indices}, lanes, total, self.locate)
