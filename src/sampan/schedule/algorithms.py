"""Chooses how each convolution and matrix product is computed, and rewrites it in those terms.

These choices decide how results are rounded, so they must not depend on the number of threads.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from sampan import prims
from sampan.base.dtypes import f32
from sampan.ir import Block, Operation, Shape, Size, Value
from sampan.ir.rewriting import Pattern, apply_patterns, rewrite
from sampan.schedule import strassen, winograd
from sampan.schedule.estimates import L3_BYTES, L3_RATE, MEMORY_RATE, Estimates
from sampan.schedule.tiles import product_cycles, register_tile, typical_rows


def is_depthwise(op: Operation) -> bool:
    return op.name == prims.CONV.name and op.operand(1).shape[2:] == (1, op.attrs["groups"]) != (1, 1)


def pixel_under(conv: Operation, index: Sequence[Size], taps: Sequence[Size]) -> Shape:
    """The sample, row and column that a convolution reads, for this result and this tap of its window."""
    steps = zip(index[1:3], conv.attrs["strides"], taps, conv.attrs["dilations"])
    return (index[0], *(position * stride + tap * dilation for position, stride, tap, dilation in steps))


def _patches(conv: Operation) -> Value:
    """What each result reads: `[sample, row, column, group, tap row, tap column, channel]`."""
    x, weights = conv.operands
    shape = (*conv.result().shape[:3], conv.attrs["groups"], *weights.shape[:3])
    return prims.view(x, shape, lambda *i: (*pixel_under(conv, i, i[4:6]), i[3] * weights.shape[2] + i[6]))


def choose_algorithms(block: Block, typical: Estimates) -> None:
    weights = sum(op.attrs["value"].nbytes for op in block.walk() if op.name == prims.CONSTANT.name)
    rate = L3_RATE if weights < L3_BYTES else MEMORY_RATE
    patterns = [
        product_as_reduction,
        convolution_as_reduction,
        repeat_depthwise_input,
        Pattern((prims.CONV.name,), lambda op: _widen_groups(op, typical.target.lanes)),
    ]
    apply_patterns(block, patterns)
    apply_patterns(block, [Pattern((prims.CONV.name,), lambda op: _fast_convolution(op, typical, rate))])
    products = (prims.CONV.name, prims.MATMUL.name)
    apply_patterns(block, [Pattern(products, lambda op: _fast_product(op, typical, rate))])


@rewrite(prims.MATMUL)
def product_as_reduction(op: Operation) -> Value | None:
    """The tiled kernel is for float32 and vectorises over columns. Anything else is a sum of products."""
    a, b = op.operands
    if a.dtype == f32 and b.shape[-1] != 1:
        return None
    rows = prims.view(a, (*a.shape[:-1], 1, a.shape[-1]), lambda *i: (*i[:-2], i[-1]))
    columns = prims.view(b, (*b.shape[:-2], 1, b.shape[-1], b.shape[-2]), lambda *i: (*i[:-3], i[-1], i[-2]))
    return prims.reduce(rows * columns, prims.add, [-1], keep=False)


@rewrite(prims.CONV)
def convolution_as_reduction(op: Operation) -> Value | None:
    x, weights = op.operands
    if x.dtype == f32:
        return None
    patches, per_group = _patches(op), weights.shape[3] // op.attrs["groups"]
    shape = (*op.result().shape, *weights.shape[:3])
    patches = prims.view(patches, shape, lambda *i: (*i[:3], i[3] // per_group, *i[4:]))
    return prims.reduce(patches * prims.move_axis(weights, 3, 0), prims.add, [4, 5, 6], keep=False)


@rewrite(prims.CONV)
def repeat_depthwise_input(op: Operation) -> Value | None:
    """With several outputs for each channel, repeating the channels makes a plain depthwise convolution."""
    x, weights = op.operands
    groups, (depth, outputs) = op.attrs["groups"], prims.static(weights.shape[2:])
    if depth != 1 or not 1 < groups < outputs < 4 * groups:
        return None
    repeated = prims.view(x, (*x.shape[:3], outputs), lambda *i: (*i[:3], i[3] // (outputs // groups)))
    return prims.CONV.build(repeated, weights, **{**op.attrs, "groups": outputs})


def _widen_groups(op: Operation, lanes: int) -> Value | None:
    """Groups narrower than a vector share one, with block-diagonal weights."""
    groups, weights = op.attrs["groups"], prims.constant_of(op.operand(1))
    if weights is None or is_depthwise(op):
        return None
    depth, columns = weights.shape[2], weights.shape[3] // groups
    shared = max(count for count in range(1, max(lanes // columns, 1) + 1) if groups % count == 0)
    if shared == 1:
        return None
    own = np.arange(shared * depth)[:, None] // depth == np.arange(weights.shape[3]) // columns % shared
    widened = prims.constant(np.where(own, np.tile(weights, (1, 1, shared, 1)), 0), weights.dtype)
    return prims.CONV.build(op.operand(0), widened, **{**op.attrs, "groups": groups // shared})


def _fast_convolution(op: Operation, typical: Estimates, weight_rate: float) -> Value | None:
    weights = prims.constant_of(op.operand(1))
    if weights is None or op.attrs["strides"] != (1, 1) or op.attrs["dilations"] != (1, 1):
        return None
    if op.operand(0).defined_by(winograd.TO_POINTS):
        return None  # A second transform would multiply the errors, and the size of the weights.
    (*window, depth, outputs), lanes, groups = weights.shape, typical.target.lanes, op.attrs["groups"]
    outputs //= groups
    if window == [1, 1] or min(depth, outputs) < 8 or not np.isfinite(weights).all():
        return None
    batch, *image, _ = map(typical, op.result().shape)
    in_vectors, out_vectors = math.ceil(depth / lanes), math.ceil(outputs / lanes)

    def product(rows: int, matrices: int) -> float:
        matrices *= groups
        arithmetic = matrices * (rows + 1) * (depth + 6) * out_vectors * lanes / typical.multiply_adds
        fetching = matrices * depth * outputs * 4 / weight_rate
        return float(max(arithmetic, fetching) + min(arithmetic, fetching) / 2)

    def cycles(down: winograd.Scheme, across: winograd.Scheme) -> float:
        tiles = batch * math.ceil(image[0] / down.outputs) * math.ceil(image[1] / across.outputs)
        points = down.points * across.points
        transforms = groups * tiles * points * (4 * in_vectors + 6 * out_vectors)
        return product(tiles, points * down.chunks * across.chunks) + float(transforms)

    choices = itertools.product(winograd.schemes(window[0]), winograd.schemes(window[1]))
    best = min(choices, key=lambda pair: cycles(*pair), default=None)
    if best is None or cycles(*best) > 0.8 * product(batch * math.prod(image), math.prod(window)):
        return None
    return winograd.convolve(op.operand(0), weights, groups, best)


def _fast_product(op: Operation, typical: Estimates, weight_rate: float) -> Value | None:
    target, (x, weights), shape = typical.target, op.operands, op.result().shape
    array, is_matmul = prims.constant_of(weights), op.name == prims.MATMUL.name
    if array is None or op.attrs.get("groups", 1) > 1 or (is_matmul and math.prod(array.shape[:-2]) > 1):
        return None
    # The rows of a plain matrix may be samples, which must not mix.
    if len(shape) < 3 or array.shape[-2] % 2 or typical(shape[-2]) < 4:
        return None
    depth, columns, rows = math.prod(array.shape[:-1]), array.shape[-1], typical_rows(shape[:-1], typical)
    line = typical(shape[-2])
    pairs = math.ceil(rows / 2 * (1 + (line % 2 if isinstance(shape[-2], int) else 0.5) / line))
    halves = pairs, depth // 2, math.ceil(columns / 2), target
    tile = register_tile(*halves, whole_panels=True)
    summing = pairs * 11 * (depth + columns) / target.lanes
    # The weights grow by three quarters, and may serve only one sample's rows.
    fetching = 3 * array.size / weight_rate * rows / typical.count(shape[1:-1])
    seven = 7 * product_cycles(tile, *halves, whole_panels=True) + summing + fetching
    whole = rows, depth, columns, target
    if seven > 0.98 * product_cycles(register_tile(*whole), *whole):
        return None
    # Weights that are mostly zero select or permute, and their results are expected to be exact.
    if 2 * np.count_nonzero(array) < array.size or not np.isfinite(array).all():
        return None
    window = (1, 1, depth) if is_matmul else array.shape[:3]
    patches = prims.reshape(x if is_matmul else _patches(op), (*shape[:-1], *window))
    return strassen.multiply(patches, array.reshape(*window, columns), tile)
