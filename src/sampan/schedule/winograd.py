"""Fast convolution: in a transformed space, a tile of outputs takes one product for each point.

F(m, r) gives m outputs of an r-tap filter from m + r - 1 products (Toom and Cook; Lavin and Gray for
networks). A longer filter is cut into chunks that start m taps apart. Each chunk then reads the next
tile's transformed input, so the products become a small grouped convolution over tiles.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from sampan import prims
from sampan.base.dtypes import Array
from sampan.ir import TensorType, Value

#: Pairs of opposite points share most of their arithmetic. Beyond eight points float32 loses too much:
#: with these, errors are about 1e-5 of the largest output.
_PAIRS = (1.0, -1.0, 2.0, -2.0, 0.5, -0.5)


class Scheme(NamedTuple):
    """How one axis is handled: F(`outputs`, `taps`) on each of `chunks` parts of the filter."""

    outputs: int
    taps: int
    chunks: int

    @property
    def points(self) -> int:
        return self.outputs + self.taps - 1


def schemes(window: int) -> Iterator[Scheme]:
    if window == 1:
        yield Scheme(1, 1, 1)
        return
    for points in range(3, len(_PAIRS) + 3):
        for outputs in range(2, points):
            taps = points - outputs + 1
            if taps == window or outputs <= taps < window:
                yield Scheme(outputs, taps, -((taps - window) // outputs) + 1)


@cache
def matrices(scheme: Scheme) -> tuple[Array, Array, Array]:
    """What to multiply an input, a filter and the products by. The last point is infinity."""
    count = scheme.points
    finite = np.array([0.0] * (count % 2 == 0) + list(_PAIRS[: (count - 1) // 2 * 2]))
    inputs, filters, outputs = (np.zeros((count, size)) for size in (count, scheme.taps, scheme.outputs))
    for row, point in enumerate(finite):
        others = np.delete(finite, row)
        inputs[row, :-1] = np.atleast_1d(np.poly(others))[::-1]
        filters[row] = point ** np.arange(scheme.taps) / np.prod(point - others)
        outputs[row] = point ** np.arange(scheme.outputs)
    inputs[-1] = np.atleast_1d(np.poly(finite))[::-1]
    filters[-1, -1] = outputs[-1, -1] = 1
    return inputs, filters, outputs.T


def _points_type(x: TensorType, schemes: tuple[Scheme, Scheme]) -> TensorType:
    tiles = [(size - scheme.points) // scheme.outputs + 1 for size, scheme in zip(x.shape[1:3], schemes)]
    return TensorType((x.shape[0], *tiles, schemes[0].points * schemes[1].points * x.shape[3]), x.dtype)


def _to_points(x: Array, schemes: tuple[Scheme, Scheme]) -> Array:
    rows, columns = schemes
    tiles = np.lib.stride_tricks.sliding_window_view(x, (rows.points, columns.points), (1, 2))
    tiles = tiles[:, :: rows.outputs, :: columns.outputs]
    points: Array = np.einsum("ai,bj,nyxcij->nyxabc", matrices(rows)[0], matrices(columns)[0], tiles)
    return points.reshape(*points.shape[:3], -1)


def _from_points(y: Array, schemes: tuple[Scheme, Scheme], shape: tuple[int, ...]) -> Array:
    rows, columns = schemes
    y = y.reshape(*y.shape[:3], rows.points, columns.points, -1)
    image: Array = np.einsum("ia,jb,nyxabc->nyixjc", matrices(rows)[2], matrices(columns)[2], y)
    return image.reshape(len(y), y.shape[1] * rows.outputs, -1, shape[3])[:, : shape[1], : shape[2]]


TO_POINTS = prims.Primitive("to_points", _points_type, _to_points)
FROM_POINTS = prims.Primitive(
    "from_points", lambda y, schemes, shape: TensorType(shape, y.dtype), _from_points
)


def _transformed_filter(weights: Array, schemes: tuple[Scheme, Scheme]) -> Array:
    """`[chunk row, chunk column, input, point * output]`."""
    spreads = []
    for window, scheme in zip(weights.shape, schemes):
        spread = np.zeros((scheme.chunks, scheme.points, window))
        for tap in range(window):
            chunk = min(tap // scheme.outputs, scheme.chunks - 1)
            spread[chunk, :, tap] = matrices(scheme)[1][:, tap - chunk * scheme.outputs]
        spreads.append(spread)
    both = np.einsum("uai,vbj->uvabij", *spreads)
    chunks, depth = both.shape[:2], weights.shape[2]
    both = both.reshape(*chunks, 1, -1, weights.shape[0] * weights.shape[1])
    taps = weights.reshape(-1, *weights.shape[2:]).transpose(1, 0, 2)
    result: Array = both.astype(weights.dtype) @ np.ascontiguousarray(taps)
    return result.reshape(*chunks, depth, -1)


def convolve(x: Value, weights: Array, groups: int, schemes: tuple[Scheme, Scheme]) -> Value:
    """`prims.conv(x, weights)` with unit strides."""
    image = [size - window + 1 for size, window in zip(x.shape[1:3], weights.shape)]
    # Enough for a last tile that holds one output, and for the taps that round the filter up to chunks.
    extra = []
    for size, window, (outputs, taps, chunks) in zip(image, weights.shape, schemes):
        spare = -size % outputs if isinstance(size, int) else outputs - 1
        extra.append((0, spare + (chunks - 1) * outputs + taps - window))
    widths, fill = [(0, 0), *extra, (0, 0)], 0.0
    if pad := x.defined_by(prims.PAD):
        widths = [(before, after + more) for (before, after), (_, more) in zip(pad.attrs["widths"], widths)]
        x, fill = pad.operand(0), pad.attrs["fill"]
    points = TO_POINTS.build(prims.pad(x, widths, fill), schemes=schemes)
    filters = prims.constant(_transformed_filter(weights, schemes))
    products = prims.CONV.build(
        points,
        filters,
        strides=(1, 1),
        dilations=(1, 1),
        groups=groups * schemes[0].points * schemes[1].points,
    )
    return FROM_POINTS.build(products, schemes=schemes, shape=(points.shape[0], *image, weights.shape[3]))
