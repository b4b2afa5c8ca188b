"""Turns each stored value into a stage, writing the ops that are fused into it as one formula."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from sampan import prims
from sampan.base.dtypes import Array, bool_
from sampan.ir import Expr, Operation, Origin, Shape, Size, Value, sizes
from sampan.schedule import strassen, winograd
from sampan.schedule.algorithms import is_depthwise, pixel_under
from sampan.schedule.buffers import Buffer
from sampan.schedule.formula import Accumulator, Apply, Formula, Load, Lookup, Number, Position
from sampan.schedule.placement import COPY, FUSIBLE, SEQUENTIAL, Placement
from sampan.schedule.stages import (
    COLUMN,
    GROUP,
    PANEL,
    Depthwise,
    FromPoints,
    PairSums,
    Product,
    Reduce,
    Sequential,
    SevenProducts,
    Stage,
    ToPoints,
    inner_symbol,
)
from sampan.schedule.tiles import register_tile, typical_rows


def _inner_index(extents: Shape) -> Shape:
    return tuple(0 if extent == 1 else inner_symbol(number) for number, extent in enumerate(extents))


class StageBuilder:
    """Builds the stage that stores the result of `root`. Stages share the buffers in `constants`."""

    def __init__(self, root: Operation, placement: Placement, constants: dict[Value, Buffer]) -> None:
        self.root, self.placement, self.constants = root, placement, constants
        self.anchor = placement.epilogues.get(root, None if root.name in FUSIBLE else root)
        self.shape = root.result().shape
        self._extents = {f"i{axis}": size for axis, size in enumerate(self.shape)}
        self._origins: dict[Origin, None] = {}
        self._formulas: dict[tuple[Value, Shape], Formula] = {}
        self._anchor_index: Shape = ()
        self._indexers: tuple[Origin, ...] | None = None
        self._lookups = itertools.count()

    def build(self) -> Stage:
        result = self._compute(self.root, prims.axis_symbols(self.shape))
        make: Callable[..., Stage] = Stage
        fields: dict[str, Any] = {}
        if self.anchor is not None:
            make, fields = self._describe(self.anchor, self._anchor_index)
        window = self.placement.windows[self.root.result()]
        return make(
            shape=self.shape,
            window=window,
            result=result,
            origins=tuple(self._origins),
            indexers=self._indexers,
            **fields,
        )

    # Formulas

    def at(self, value: Value, index: Shape) -> Formula:
        index = tuple(
            0 if n == 1 else sizes.simplify(i, self._extents) for i, n in zip(index, value.shape, strict=True)
        )
        if (value, index) not in self._formulas:
            window, op = self.placement.windows.get(value), value.defining_op
            if window is not None:
                self._formulas[value, index] = Load(window.buffer, window.index(index))
            else:
                assert op is not None
                self._formulas[value, index] = self._compute(op, index)
        return self._formulas[value, index]

    def _compute(self, op: Operation, index: Shape) -> Formula:
        formula = self._expand(op, index)
        if op.name in (prims.GATHER.name, prims.SCATTER.name):
            self._indexers = op.origins
        if op.operands:
            self._origins |= dict.fromkeys(op.origins)
        return formula

    def _expand(self, op: Operation, index: Shape) -> Formula:
        value, attrs = op.result(), op.attrs
        if op is self.anchor:
            self._anchor_index = index
            return Accumulator()
        match op.name:
            case prims.CONSTANT.name if attrs["value"].size == 1:
                return Number(attrs["value"].item(), value.dtype)
            case prims.CONSTANT.name:
                buffer = Buffer(value.shape, value.dtype, constant=attrs["value"])
                return Load(self.constants.setdefault(value, buffer), index)
            case prims.INDICES.name:
                return Position(prims.at_index(attrs["value"], index))
            case prims.SIZES.name:
                return _one_of(attrs["values"], Buffer(value.shape, value.dtype).offset(index), value)
            case prims.VIEW.name:
                return self.at(op.operand(0), tuple(prims.at_index(n, index) for n in attrs["index"]))
            case prims.PAD.name:
                window = self.placement.windows[op.operand(0)]
                inside = tuple(position - before for position, (before, _) in zip(index, attrs["widths"]))
                return Load(window.buffer, window.index(inside))
            case prims.GATHER.name:
                source, *positions = op.operands
                leading = positions[0].rank
                symbols = tuple(sizes.symbol(f"ig{next(self._lookups)}") for _ in positions)
                found = tuple(self.at(position, index[:leading]) for position in positions)
                return Lookup(
                    symbols, found, source.shape[: len(symbols)], self.at(source, symbols + index[leading:])
                )
            case COPY.name:
                return self.at(op.operand(0), index)
        operands = tuple(self.at(operand, index) for operand in op.operands)
        return Apply(prims.primitive_of(op).short_name, operands, value.dtype)

    # Anchors

    def _describe(self, op: Operation, index: Shape) -> tuple[Callable[..., Stage], dict[str, Any]]:
        x = op.operand(0)
        if op.name in SEQUENTIAL:
            return Sequential, self._sequential(op, index)
        if op.name == prims.REDUCE.name:
            inner = tuple(x.shape[axis] for axis in op.attrs["axes"])
            for axis, symbol in zip(op.attrs["axes"], self._loops(inner)):
                index = prims.replaced(index, axis, symbol)
            return Reduce, {
                "inner": inner,
                "operands": (self.at(x, index),),
                "combine": op.attrs["combine"],
                "dtype": x.dtype,
            }
        if op.name == strassen.PAIR_SUMS.name:
            pixel, *depth = self._loops(inner := (2, *x.shape[-3:]))
            operand = self.at(x, (*index[:-2], 2 * index[-2] + pixel, *depth))
            return PairSums, {"inner": inner, "operands": (operand,), "pixels": x.shape[-4]}
        if op.name == strassen.SEVEN_PRODUCTS.name:
            return SevenProducts, self._seven_products(op, index)
        if is_depthwise(op):
            return Depthwise, self._depthwise(op, index)
        if op.name in (prims.MATMUL.name, prims.CONV.name):
            return Product, self._product(op, index)
        return self._transform(op, index)

    def _loops(self, extents: Shape) -> Shape:
        self._extents |= {inner_symbol(number).text: extent for number, extent in enumerate(extents)}
        return _inner_index(extents)

    def _depthwise(self, op: Operation, index: Shape) -> dict[str, Any]:
        x, weights = op.operands
        taps = self._loops(inner := weights.shape[:2])
        operands = (
            self.at(x, (*pixel_under(op, index, taps), index[3])),
            self.at(weights, (*taps, 0, index[3])),
        )
        return {"inner": inner, "operands": operands}

    def _product(self, op: Operation, index: Shape) -> dict[str, Any]:
        typical, (x, weights) = self.placement.typical, op.operands
        groups, array = op.attrs.get("groups", 1), prims.constant_of(weights)
        columns, group = weights.shape[-1] // groups, GROUP if groups > 1 else 0
        batch_axes = weights.rank - 2 if op.name == prims.MATMUL.name else 0
        batch = tuple(
            0 if size == 1 else position for position, size in zip(index[:batch_axes], weights.shape)
        )
        *window, depth = weights.shape[batch_axes:-1]

        def row(fold: int) -> Formula:
            *taps, step = self._loops((*window, depth // fold))
            pixel = pixel_under(op, index, taps) if window else index[:-1]
            return self.at(x, (*pixel, group * (x.shape[-1] // groups) + step * fold))

        shared = [n for n, i in zip(self.shape[:-1], prims.axis_symbols(self.shape)) if i not in batch]
        foldable = array is not None and _is_contiguous(row(1), inner_symbol(len(window)))
        folds = [fold for fold in (1, 2, 4) if fold == 1 or (foldable and depth % fold == 0)]
        size = typical_rows(shared, typical), typical.count((*window, depth)), typical(columns)
        tile = register_tile(*size, typical.target, folds)
        inner, width = (*window, depth // tile.fold), tile.width(typical.target)
        if array is not None:
            packed = _pack(array, groups, width, tile.fold, batch_axes)
            buffer = Buffer(packed.shape, packed.dtype, constant=packed)
            panels = Load(buffer, (*batch, group, PANEL, *_inner_index(inner), COLUMN))
        else:
            buffer = self.placement.windows[weights].buffer
            # A panel is read whole, so the last one needs something to read.
            buffer.margins[-1], buffer.fill = (0, width - 1), 0
            panels = Load(buffer, (*batch, *_inner_index(inner), group * columns + PANEL * width + COLUMN))
        operands = row(tile.fold), panels
        return {
            "inner": inner,
            "operands": operands,
            "groups": groups,
            "columns": columns,
            "tile": tile,
            "width": width,
        }

    def _seven_products(self, op: Operation, index: Shape) -> dict[str, Any]:
        (x, weights), tile = op.operands, op.attrs["tile"]
        half, array = tile.width(self.placement.typical.target), prims.constant_of(weights)
        assert array is not None
        packed = _pack(strassen.column_terms(array, half), 1, half, 1, 0)
        product, step = self._loops(inner := packed.shape[2:4])
        rows = self.at(x, (*index[:-2], index[-2] // 2, product * inner[1] + step))
        panels = Load(Buffer(packed.shape, packed.dtype, constant=packed), (0, PANEL, product, step, COLUMN))
        return {
            "inner": inner,
            "operands": (rows, panels),
            "groups": 1,
            "columns": array.shape[-1],
            "tile": tile,
            "width": 2 * half,
        }

    def _transform(self, op: Operation, index: Shape) -> tuple[Callable[..., Stage], dict[str, Any]]:
        x, (rows, columns) = op.operand(0), op.attrs["schemes"]
        batch, y, across, channel = index
        if op.name == winograd.TO_POINTS.name:
            i, j, channel = self._loops(inner := (rows.points, columns.points, x.shape[3]))
            pixel = self.at(x, (batch, y * rows.outputs + i, across * columns.outputs + j, channel))
            matrices = (winograd.matrices(rows)[0], winograd.matrices(columns)[0])
            return ToPoints, {"inner": inner, "operands": (pixel,), "matrices": matrices}
        i, j = self._loops((rows.points, columns.points))
        channel += (i * columns.points + j) * op.result().shape[3]
        point = self.at(x, (batch, y // rows.outputs, across // columns.outputs, channel))
        matrices = (winograd.matrices(rows)[2], winograd.matrices(columns)[2])
        return FromPoints, {
            "inner": (rows.points, columns.points),
            "operands": (point,),
            "matrices": matrices,
        }

    def _sequential(self, op: Operation, index: Shape) -> dict[str, Any]:
        """Each operand is read at position `ir0` of the row."""
        position = inner_symbol(0)
        if op.name == prims.SCATTER.name:
            x, rows, updates = op.operands
            length, operands = (
                rows.shape[0],
                [self.at(x, index), self.at(rows, (position,)), self.at(updates, (position, *index[1:]))],
            )
        elif op.name == prims.NMS.name:
            boxes, scores = op.operands
            corners = [self.at(boxes, (index[0], position, corner)) for corner in range(4)]
            length, operands = scores.shape[2], [self.at(scores, (*index[:2], position)), *corners]
        else:
            length, operands = op.operand(0).shape[-1], [self.at(op.operand(0), (*index[:-1], position))]
        name = prims.primitive_of(op).short_name
        return {"inner": (length,), "operands": tuple(operands), "name": name, "attrs": op.attrs}


def _one_of(values: Shape, position: Size, like: Value) -> Formula:
    choice: Formula = Position(values[position] if isinstance(position, int) else values[-1])
    for number, size in enumerate(() if isinstance(position, int) else values[:-1]):
        matches = Apply("equal", (Position(position), Position(number)), bool_)
        choice = Apply("where", (matches, Position(size), choice), Position.dtype)
    return Apply("cast", (choice,), like.dtype)


def _is_contiguous(operand: Formula, along: Expr) -> bool:
    steps = [sizes.coefficient(n, along) for n in operand.index] if isinstance(operand, Load) else []
    return steps == [0] * (len(steps) - 1) + [1]


def _pack(weights: Array, groups: int, width: int, fold: int, batch_axes: int) -> Array:
    """`[*batch, *depth, columns]` as `[*batch, group, panel, *depth, width]`, in the order it is read.

    With a `fold`, that many steps of the last axis of depth lie side by side in each column.
    """
    *leading, depth, columns = weights.shape
    grouped = weights.reshape(*leading, depth // fold, fold, groups, columns // groups)
    if spare := -grouped.shape[-1] % width:
        grouped = np.pad(grouped, [(0, 0)] * (grouped.ndim - 1) + [(0, spare)])
    panels = grouped.reshape(*grouped.shape[:-1], grouped.shape[-1] // width, width)
    panels = np.moveaxis(panels, (-3, -2, -4), (batch_axes, batch_axes + 1, -1))
    return panels.reshape(*panels.shape[:-2], width * fold)
