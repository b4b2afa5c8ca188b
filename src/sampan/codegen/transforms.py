"""The two ends of a fast convolution. Each multiplies a tile by a small matrix down, and then across."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from sampan import prims
from sampan.base.dtypes import Array, f32
from sampan.codegen.builder import Pointer, Val
from sampan.codegen.kernel import Element, Kernel
from sampan.ir import sizes
from sampan.schedule.estimates import Estimates
from sampan.schedule.formula import Load
from sampan.schedule.stages import FromPoints, ToPoints, Transform


def _combination(terms: Sequence[tuple[float, Val]]) -> Val:
    """Starting from a factor of 1, where there is one, saves a multiplication."""
    (factor, total), *rest = sorted((term for term in terms if term[0]), key=lambda term: term[0] != 1)
    total = total if factor == 1 else total * factor
    for factor, x in rest:
        total = total + x if factor == 1 else total - x if factor == -1 else x.f.fma(x, factor, total)
    return total


def _mirrored(a: Array, b: Array) -> bool:
    """Whether two vectors belong to opposite points: every other entry agrees, and the rest are negated."""
    return any(np.array_equal(a * sign * (-1) ** np.arange(len(a)), b) for sign in (1, -1)) and len(a) > 1


def _evaluate_at_points(matrix: Array, inputs: list[Val]) -> list[Val]:
    """`matrix @ inputs`. The rows of opposite points are the sum and the difference of two shared parts."""
    results: list[Val] = []
    while (row := len(results)) < len(matrix):
        if (
            row + 1 < len(matrix)
            and _mirrored(matrix[row], matrix[row + 1])
            and np.count_nonzero(matrix[row]) > 1
        ):
            same = matrix[row] == matrix[row + 1]
            shared, opposed = (list(zip(matrix[row] * mask, inputs)) for mask in (same, ~same))
            scale = next(factor for factor, _ in reversed(opposed) if factor)
            a, b = _combination(shared), _combination([(factor / scale, x) for factor, x in opposed])
            results += [_combination([(1, a), (sign * scale, b)]) for sign in (1, -1)]
        else:
            results.append(_combination(list(zip(matrix[row], inputs))))
    return results


def _interpolate(matrix: Array, inputs: list[Val]) -> list[Val]:
    """`matrix @ inputs`. The columns of opposite points meet as their sum and their difference."""
    rows: list[list[tuple[float, Val]]] = [[] for _ in matrix]
    column = 0
    while column < len(inputs):
        paired = column + 1 < len(inputs) and _mirrored(matrix[:, column], matrix[:, column + 1])
        for terms, factors in zip(rows, matrix):
            x = inputs[column]
            if paired:
                x = (
                    x + inputs[column + 1]
                    if factors[column] == factors[column + 1]
                    else x - inputs[column + 1]
                )
            terms.append((factors[column], x))
        column += 1 + paired
    return [_combination(terms) for terms in rows]


def _down_then_across(
    k: Kernel, stage: Transform, at: Element, multiply: Callable[[Array, list[Val]], list[Val]]
) -> Callable[[Val], list[Val]]:
    """Emits the first pass, and gives a function that emits the second for one row of the result."""
    (source,), (down, across) = stage.operands, stage.matrices
    assert isinstance(source, Load) and at.lanes is not None
    width, columns = at.lanes.width, across.shape[1]
    between: Pointer = k.stack(f32, len(down) * columns * k.lanes)
    with k.loop(0, columns) as column:
        pointers = [
            k.address(source, {**at.indices, "ir0": k.value(row), "ir1": column})
            for row in range(down.shape[1])
        ]
        for row, value in enumerate(multiply(down, [pointer.load(width) for pointer in pointers])):
            (between + (column + row * columns) * k.lanes).store(value)
    return lambda row: multiply(
        across, [(between + row * (columns * k.lanes) + n * k.lanes).load(width) for n in range(columns)]
    )


def to_points_kernel(k: Kernel, stage: ToPoints, typical: Estimates) -> None:
    rows, columns, channels = prims.static(stage.inner)
    with k.loops([0, 1, 2]) as tile:
        for (lanes,) in k.runs("ir2", 0, channels, channels):
            second_pass = _down_then_across(k, stage, Element(k, tile, lanes), _evaluate_at_points)
            with k.loop(0, rows) as row:
                first = k.address(stage.store, {**tile, "i3": lanes.first + row * (columns * channels)})
                for column, value in enumerate(second_pass(row)):
                    (first + column * channels).store(value)


def from_points_kernel(k: Kernel, stage: FromPoints, typical: Estimates) -> None:
    height, width = (len(matrix) for matrix in stage.matrices)
    (top, bottom), (left, right) = k.bounds(1), k.bounds(2)
    tiles = [
        (k.size(start // size), k.size(sizes.ceildiv(stop, size)))
        for (start, stop), size in zip(k.box[1:3], (height, width))
    ]
    with k.loops([0]) as image, k.loop(*tiles[0]) as tile_row, k.loop(*tiles[1]) as tile_column:
        y, x = tile_row * height, tile_column * width
        for (lanes,) in k.runs("i3", *k.box[3], stage.shape[3]):
            second_pass = _down_then_across(
                k, stage, Element(k, {**image, "i1": y, "i2": x}, lanes), _interpolate
            )
            with k.loop(k.maximum(top - y, 0), k.minimum(bottom - y, height)) as row:
                for column, value in enumerate(second_pass(row)):
                    with k.when((x + column >= left) & (x + column < right)):
                        pixel = {**image, "i1": y + row, "i2": x + column}
                        Element(k, pixel, lanes, value).store(stage.store, stage.result)
