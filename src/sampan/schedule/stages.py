"""Stages: each is one kernel, which computes any box of its result.

Axis `k` of a stage's `shape` is the symbol `ik` in its formulas. The symbols of its `inner` loops, such as
a window's taps, are `ir0`, `ir1`, ...
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from sampan import prims
from sampan.base.dtypes import Array, DType
from sampan.ir import Expr, Origin, Shape, Size, sizes
from sampan.schedule.buffers import Window
from sampan.schedule.estimates import Estimates
from sampan.schedule.formula import Formula, Load, instructions, nodes
from sampan.schedule.tiles import RegisterTile

#: Threads that write side by side should not share a cache line.
_LINE = 16


def inner_symbol(number: int) -> Expr:
    return sizes.symbol(f"ir{number}")


@dataclass(eq=False, kw_only=True)
class Stage:
    """Stores the formula `result` at each index. Subclasses give its `Accumulator` a meaning."""

    kind: ClassVar[str] = "map"
    shape: Shape
    window: Window
    result: Formula
    #: The formulas that the kernel's own loops read.
    operands: tuple[Formula, ...] = ()
    inner: Shape = ()
    origins: tuple[Origin, ...] = ()
    #: If it uses indices that come from data, and so can fail: the ops to blame.
    indexers: tuple[Origin, ...] | None = None

    @cached_property
    def loads(self) -> list[Load]:
        return [node for node in nodes(self.result, *self.operands) if isinstance(node, Load)]

    @cached_property
    def store(self) -> Load:
        """The element that is written, addressed as a read would be."""
        return Load(self.window.buffer, self.window.index(prims.axis_symbols(self.shape)))

    @property
    def description(self) -> str:
        shape = "x".join(str(size) if isinstance(size, int) else "?" for size in self.shape) or "scalar"
        return ", ".join(filter(None, [shape, self.detail, "in strips" if self.window.buffer.strip else ""]))

    @property
    def flops(self) -> Size:
        """The arithmetic of its own loops, for each element."""
        return 0

    def granule(self, axis: int) -> int | None:
        """Its tiles should start at multiples of this. None if the axis cannot be cut."""
        return _LINE if axis == len(self.shape) - 1 else 1

    def cycles(self, box: list[Any], typical: Estimates) -> Any:
        """The time for a box of these extents, whose operands are in cache. Extents may be arrays."""
        work = (self._instructions + len(self.loads) + 1) / 2 / typical.target.lanes
        return math.prod(box) * (work + self._inner_cycles(typical)) + 100

    @cached_property
    def _instructions(self) -> int:
        return instructions(self.result)

    def _inner_cycles(self, typical: Estimates) -> float:
        return typical(self.flops) / 2 / typical.multiply_adds

    @property
    def detail(self) -> str:
        return ""


@dataclass(eq=False, kw_only=True)
class Reduce(Stage):
    """Folds its one operand over the inner loops."""

    kind = "reduce"
    combine: str
    dtype: DType

    @property
    def flops(self) -> Size:
        return sizes.product(self.inner)

    def _inner_cycles(self, typical: Estimates) -> float:
        return typical.count(self.inner) * (1 + instructions(*self.operands) / 2) / typical.target.lanes

    @property
    def detail(self) -> str:
        return self.combine


@dataclass(eq=False, kw_only=True)
class Depthwise(Stage):
    """Operands: the input and the weights, both at the tap `(ir0, ir1)`."""

    kind = "depthwise"

    @property
    def flops(self) -> Size:
        return 2 * sizes.product(self.inner)

    def cycles(self, box: list[Any], typical: Estimates) -> Any:
        return 1.2 * super().cycles([*box[:2], box[2] + 1.5, box[3]], typical)

    @property
    def detail(self) -> str:
        return "{}x{}".format(*self.inner)


#: In the weights of a `Product`: the group, the panel of that group's columns, and the column in the panel.
GROUP, PANEL, COLUMN = (sizes.symbol(name) for name in ("igroup", "ipanel", "icolumn"))


@dataclass(eq=False, kw_only=True)
class Product(Stage):
    """A matrix product or a dense convolution: rows of one operand times panels of the other's columns.

    The last axis holds `groups` runs of `columns`. The other axes together number the rows.
    """

    kind = "matmul"
    groups: int
    columns: Size
    tile: RegisterTile
    #: The columns in a panel.
    width: int

    @property
    def flops(self) -> Size:
        return 2 * sizes.product(self.inner) * self.tile.fold

    @property
    def height(self) -> int:
        """The rows in a tile."""
        return self.tile.rows

    def row_elements(self, typical: Estimates) -> int:
        """What each further row of a block adds to the cache. Windows overlap, so taps do not count."""
        return typical(self.inner[-1]) * self.tile.fold

    def granule(self, axis: int) -> int | None:
        if axis < len(self.shape) - 1:
            return 1
        return self.width if self.groups == 1 else prims.static([self.columns])[0]

    def cycles(self, box: list[Any], typical: Estimates) -> Any:
        rows = math.prod(box[:-1]) + (self.height - 1) / 2  # The last tile is partly empty.
        return super().cycles([rows, box[-1]], typical)

    @property
    def detail(self) -> str:
        depth = "x".join(str(size) if isinstance(size, int) else "?" for size in self.inner)
        depth += f"x{self.tile.fold}" * (self.tile.fold > 1)
        return f"depth {depth}" + f", {self.groups} groups" * (self.groups > 1)


@dataclass(eq=False, kw_only=True)
class SevenProducts(Product):
    """Its inner loops are the seven products of `sampan.schedule.strassen`, and half of the depth."""

    @property
    def flops(self) -> Size:
        return sizes.product(self.inner) // 2

    @property
    def height(self) -> int:
        return 2 * self.tile.rows

    def row_elements(self, typical: Estimates) -> int:
        return typical(self.flops)

    def granule(self, axis: int) -> int | None:
        return 2 if axis == len(self.shape) - 2 else super().granule(axis)

    @property
    def detail(self) -> str:
        return f"depth {2 * self.inner[1]} in seven products"


@dataclass(eq=False, kw_only=True)
class PairSums(Stage):
    """Its operand is channel `ir3` of tap `(ir1, ir2)` of pixel `ir0` of a pair, in a line of `pixels`."""

    kind = "pair sums"
    pixels: Size

    def granule(self, axis: int) -> int | None:
        return 1 if axis < len(self.shape) - 1 else None


@dataclass(eq=False, kw_only=True)
class Transform(Stage):
    """Multiplies each tile of an image by a small matrix on either side: one end of a fast convolution."""

    matrices: tuple[Array, Array]

    @property
    def detail(self) -> str:
        return "{}x{} points".format(*(max(matrix.shape) for matrix in self.matrices))


@dataclass(eq=False, kw_only=True)
class ToPoints(Transform):
    """Its operand is pixel `(ir0, ir1)` of a tile, at channel `ir2`. The last axis is points by channels."""

    kind = "winograd in"

    def granule(self, axis: int) -> int | None:
        return 1 if axis < 3 else None

    def _inner_cycles(self, typical: Estimates) -> float:
        return 2 / typical.target.lanes


@dataclass(eq=False, kw_only=True)
class FromPoints(Transform):
    """Its operand is point `(ir0, ir1)` of the tile that holds the pixel."""

    kind = "winograd out"

    def granule(self, axis: int) -> int | None:
        return len(self.matrices[axis - 1]) if axis in (1, 2) else super().granule(axis)

    def _inner_cycles(self, typical: Estimates) -> float:
        return 4 / typical.target.lanes


@dataclass(eq=False, kw_only=True)
class Sequential(Stage):
    """A scan, sort, suppression or scatter: scalar code that works on whole rows."""

    kind = "sequential"
    name: str
    attrs: dict[str, Any] = field(default_factory=dict)

    def granule(self, axis: int) -> int | None:
        return 1 if self.name != "scatter" and axis < len(self.shape) - 1 else None

    def cycles(self, box: list[Any], typical: Estimates) -> Any:
        return math.prod(box[:-1]) * typical.count(self.inner) * (2 if self.name == "scan" else 10) + 100

    @property
    def detail(self) -> str:
        return self.name
