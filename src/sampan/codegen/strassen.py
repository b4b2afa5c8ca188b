"""The two kernels of `sampan.schedule.strassen`: sums of pairs of rows, and the seven products."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from sampan import prims
from sampan.base.dtypes import f32
from sampan.codegen.builder import Int, Pointer, Val
from sampan.codegen.kernel import Element, Indices, Kernel
from sampan.codegen.product import ProductKernel
from sampan.codegen.sums import Sums, Tile
from sampan.ir import Size
from sampan.schedule.estimates import Estimates
from sampan.schedule.stages import PairSums, SevenProducts
from sampan.schedule.strassen import row_terms


def pair_sums_kernel(k: Kernel, stage: PairSums, typical: Estimates) -> None:
    _, rows, columns, channels = prims.static(stage.inner)
    half, last = channels // 2, len(stage.shape) - 1
    with k.loops(range(last)) as pair, k.loop(0, rows) as y, k.loop(0, columns) as x:
        # The last pixel of an odd row pairs with itself.
        neighbour = k.minimum(k.size(stage.pixels - 1) - 2 * pair[f"i{last - 1}"], 1)
        sums = k.address(stage.store, {**pair, f"i{last}": (y * columns + x) * half})
        for (lanes,) in k.runs("ir3", 0, half, half):
            halves = (
                lanes,
                lanes._replace(first=lanes.first + half, alignment=1 if half % k.lanes else k.lanes),
            )
            pixels = [{**pair, "ir0": pixel, "ir1": y, "ir2": x} for pixel in (k.value(0), neighbour)]
            quarters = [Element(k, *at).vector(stage.operands[0]) for at in itertools.product(pixels, halves)]
            for number, term in enumerate(row_terms(*quarters)):
                (sums + lanes.first + number * rows * columns * half).store(term)


def seven_products_kernel(k: Kernel, stage: SevenProducts, typical: Estimates) -> None:
    _SevenProducts(k, stage, typical).emit()


class _SevenProducts(ProductKernel):
    """A tile is twice as high and as wide as the registers hold. Its quarters start from shared sums."""

    def panels(self) -> Iterator[tuple[Val, Size]]:
        k, width = self.k, self.stage.width
        start, stop = k.box[-1]
        with k.loop(k.size(start // width), k.size((stop + width - 1) // width)) as panel:
            yield panel, width

    def tile(self, indices: Indices, first_row: Val, columns: Size) -> None:
        k, stage = self.k, self.stage
        (height, vectors, _), half = stage.tile, stage.width // 2
        (depth,) = prims.static(stage.inner[1:])
        rows, panel = self.operands(indices, [self.table.row(first_row, 2 * n) for n in range(height)])
        shared = k.stack(f32, 5 * height * half)

        def cells(number: Int) -> list[list[Pointer]]:
            first = shared + number * (height * half)
            return [[first + row * half + n * k.lanes for n in range(vectors)] for row in range(height)]

        def load(number: Int) -> Tile:
            return [[cell.load(k.lanes) for cell in row] for row in cells(number)]

        def add_product(sums: Sums, number: Val) -> None:
            sums.accumulate([row + number * depth for row in rows], panel + number * (depth * half), first=1)

        for cell in itertools.chain(*cells(0)):
            cell.store(k.value(0, f32, k.lanes))
        # 1: p0.  2: u = p0 + p1.  3: u + p2.  4: u + p3.  Then 2 becomes u + p2 + p3.
        with k.loop(0, 4) as number:
            sums = Sums(k, stage, load(k.minimum(number, 2)), self.turn(first_row))
            add_product(sums, number)
            for cell, total in zip(itertools.chain(*cells(number + 1)), itertools.chain(*sums.totals)):
                cell.store(total)
        for u, left_sum, right_sum in zip(*(itertools.chain(*cells(number)) for number in (2, 3, 4))):
            u.store(left_sum.load(k.lanes) + (right_sum.load(k.lanes) - u.load(k.lanes)))

        # Quarters 0 to 3 are top left, bottom right, bottom left and top right. The top ones go last, since
        # at the end of an odd line both rows are stored at the one pixel that is left.
        with k.loop(1, 5) as turn:
            quarter = turn & 3
            sums = Sums(k, stage, load(quarter + 1), self.turn(first_row))
            with k.when(quarter.differs(1)):
                add_product(sums, k.maximum(quarter + 3, 4))
            top, left = (
                first_row + (((quarter + 1) >> 1) & 1),
                self.first_column(indices) + (quarter & 1) * half,
            )
            totals, count = sums.totals, k.minimum(k.size(stage.columns) - left, half)
            whole = count.equals(half) if stage.columns % stage.width != 0 else k.value(0).equals(0)
            with k.when(whole):
                self.finish(indices, [self.table.row(top, 2 * n) for n in range(height)], left, half, totals)
            with k.when(whole ^ True):
                self.finish_some(indices, top, 2, left, count, totals)
