"""Algebra on linear layers: constants move into their weights, and work moves to where there is less."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from sampan import prims
from sampan.base.dtypes import Array
from sampan.ir import Operation, Value, sizes
from sampan.ir.rewriting import rewrite
from sampan.passes.layout import rough_count


def _per_channel(x: Value) -> Array | None:
    """A finite float constant that varies along the last axis at most, as a vector."""
    array = prims.constant_of(x)
    if array is None or array.dtype.kind != "f" or not array.ndim or array.size != array.shape[-1]:
        return None
    return array.ravel() if np.isfinite(array).all() else None


def _with_constant(x: Value, kind: prims.Primitive) -> tuple[Value, Array] | None:
    """`(y, c)`, if `x` is `kind(y, c)` for a constant per channel."""
    op = x.defined_by(kind)
    if op is None or (factors := _per_channel(op.operand(1))) is None or op.operand(0).shape != x.shape:
        return None
    return op.operand(0), factors


@dataclass(frozen=True)
class _Layer:
    """A convolution or a matrix product with constant weights, and the bias that follows it."""

    op: Operation
    x: Value
    weights: Array
    bias: Array

    @staticmethod
    def ending_in(value: Value) -> _Layer | None:
        """The layer that computes `value`, if nothing else reads the product before its bias."""
        product, bias = _with_constant(value, prims.add) or (value, np.zeros(1, value.dtype))
        op = product.defined_by(prims.CONV, prims.MATMUL)
        if op is None or not (product is value or product.has_one_use) or value.dtype.kind != "f":
            return None
        weights = prims.constant_of(op.operand(1))
        if weights is None or (op.name == prims.MATMUL.name and weights.size != np.prod(weights.shape[-2:])):
            return None
        return _Layer(op, op.operand(0), weights, bias)

    @property
    def groups(self) -> int:
        return int(self.op.attrs.get("groups", 1))

    @property
    def is_pointwise(self) -> bool:
        """Whether it only mixes the channels of each position."""
        plain = self.groups == 1 and self.op.attrs.get("strides", (1, 1)) == (1, 1)
        return plain and self.weights.size == math.prod(self.weights.shape[-2:])

    def per_input(self, factors: Array) -> Array:
        """One number for each input channel, arranged like the weights."""
        depth, outputs = self.weights.shape[-2:]
        by_group = np.broadcast_to(factors, self.groups * depth).reshape(self.groups, depth).T
        return by_group if self.groups == 1 else by_group.repeat(outputs // self.groups, 1)

    def build(self) -> Value:
        weights = prims.constant(self.weights, self.x.dtype)
        product = prims.primitive_of(self.op).build(self.x, weights, **self.op.attrs)
        return product + prims.constant(self.bias, self.x.dtype) if self.bias.any() else product


@rewrite(prims.add, prims.multiply, prims.maximum, prims.minimum)
def constant_to_the_right(op: Operation) -> Value | None:
    a, b = op.operands
    if prims.constant_of(a) is None or prims.constant_of(b) is not None:
        return None
    return prims.primitive_of(op).build(b, a)


@rewrite(prims.add, prims.multiply)
def drop_neutral_constant(op: Operation) -> Value | None:
    """x + 0, x * 1  ->  x"""
    x, array = op.operand(0), prims.constant_of(op.operand(1))
    neutral = array is not None and (array == (op.name == prims.multiply.name)).all()
    return x if neutral and x.shape == op.result().shape else None


@rewrite(prims.subtract)
def add_negated_constant(op: Operation) -> Value | None:
    """x - c  ->  x + -c"""
    return None if prims.constant_of(op.operand(1)) is None else op.operand(0) + -op.operand(1)


@rewrite(prims.power)
def expand_small_power(op: Operation) -> Value | None:
    x, exponent = op.operand(0), prims.constant_of(op.operand(1))
    if exponent is None or exponent.size != 1:
        return None
    forms = {1: lambda: x, 2: lambda: x * x, 3: lambda: x * x * x, -1: lambda: 1 / x}
    forms |= {0.5: lambda: prims.sqrt(x), -0.5: lambda: 1 / prims.sqrt(x)}  # type: ignore[dict-item]
    return forms[exponent.item()]() if exponent.item() in forms else None


@rewrite(prims.add, prims.multiply, prims.divide)
def fold_into_earlier_layer(op: Operation) -> Value | None:
    """(conv(x, w) + b) * s  ->  conv(x, w * s) + b * s, and likewise for a further bias."""
    found = _with_constant(op.result(), prims.primitive_of(op))
    if found is None or not found[0].has_one_use or (layer := _Layer.ending_in(found[0])) is None:
        return None
    factors = found[1]
    if op.name == prims.add.name:
        has_bias = found[0].defining_op is not layer.op
        return replace(layer, bias=layer.bias + factors).build() if has_bias else None
    if op.name == prims.divide.name:
        if not factors.all():
            return None
        factors = 1 / factors
    return replace(layer, weights=layer.weights * factors, bias=layer.bias * factors).build()


@rewrite(prims.CONV, prims.MATMUL)
def fold_into_later_layer(op: Operation) -> Value | None:
    """conv(x * s, w)  ->  conv(x, w * s), and  conv(x + c, w)  ->  conv(x, w) + conv(c, w)."""
    layer = _Layer.ending_in(op.result())
    if layer is None or not layer.x.has_one_use:
        return None
    if scaled := _with_constant(layer.x, prims.multiply):
        return replace(layer, x=scaled[0], weights=layer.weights * layer.per_input(scaled[1])).build()
    if (shifted := _with_constant(layer.x, prims.add)) and _is_mild(shifted[1]):
        terms = layer.weights.astype("f8") * layer.per_input(shifted[1])
        return replace(layer, x=shifted[0], bias=terms.reshape(-1, terms.shape[-1]).sum(0)).build()
    return None


def _is_mild(shift: Array) -> bool:
    """A large shift usually centres its input. Taking it out after the sums would lose their precision."""
    return bool(np.abs(shift).max() <= 16)


@rewrite(prims.PAD)
def pad_before_scalar(op: Operation) -> Value | None:
    """pad(x * s + c, 0)  ->  pad(x, -c / s) * s + c, so that the convolution after it absorbs both."""
    x, fill = op.operand(0), op.attrs["fill"]
    if not x.has_one_use or any(user.name != prims.CONV.name for user in op.result().users):
        return None
    if (shifted := _with_constant(x, prims.add)) and shifted[1].size == 1 and _is_mild(shifted[1]):
        # Rows of zeros can be skipped, which on a low image is worth more than the addition.
        if fill == 0 and x.rank == 4 and sizes.at_least(16, x.shape[1]):
            return None
        return prims.pad(shifted[0], op.attrs["widths"], fill - shifted[1].item()) + prims.constant(
            shifted[1]
        )
    if scaled := _with_constant(x, prims.multiply):
        source, factors = scaled
        if fill == 0 and op.attrs["widths"][-1] == (0, 0):
            return prims.pad(source, op.attrs["widths"]) * prims.constant(factors)
        if factors.size == 1 and abs(factors.item()) > 1e-3:
            return prims.pad(source, op.attrs["widths"], fill / factors.item()) * prims.constant(factors)
    return None


@rewrite(prims.REDUCE)
def sum_before_pointwise_layer(op: Operation) -> Value | None:
    """sum(conv1x1(x))  ->  conv1x1(sum(x)), when `x` is narrower. The wide tensor need not be stored."""
    layer, axes = _Layer.ending_in(op.operand(0)), op.attrs["axes"]
    if layer is None or op.attrs["combine"] != "add" or op.operand(0).rank - 1 in axes:
        return None
    if not layer.is_pointwise or layer.weights.shape[-2] > layer.weights.shape[-1]:
        return None
    summed = replace(layer, x=prims.reduce(layer.x, prims.add, axes), bias=np.zeros(1)).build()
    count = sizes.product(layer.x.shape[axis] for axis in axes)
    return summed + prims.constant(layer.bias) * count if layer.bias.any() else summed


@rewrite(prims.CONV, prims.MATMUL)
def merge_consecutive_layers(op: Operation) -> Value | None:
    """conv1x1(conv(x, a), b)  ->  conv(x, a @ b), when that is less work than the two."""
    second = _Layer.ending_in(op.result())
    if second is None or not second.is_pointwise or not second.x.has_one_use:
        return None
    first = _Layer.ending_in(second.x)
    if first is None or first.groups > 1:
        return None
    middle, outputs = second.weights.shape[-2:]
    mixing = second.weights.reshape(middle, outputs)
    if first.weights.size // middle * outputs >= first.weights.size + mixing.size:
        return None
    bias = np.broadcast_to(first.bias, middle) @ mixing
    return replace(first, weights=first.weights @ mixing, bias=bias).build()


@rewrite(prims.CONV)
def convolve_before_upsampling(op: Operation) -> Value | None:
    """conv1x1(concat(upsample(x), y))  ->  upsample(conv1x1(x)) + conv1x1(y)"""
    layer = _Layer.ending_in(op.result())
    if layer is None or not layer.is_pointwise:
        return None
    joined = layer.x.defined_by(prims.CONCAT)
    parts = joined.operands if joined and joined.attrs["axis"] == 3 else [layer.x]
    if not any(map(_upsampling, parts)):
        return None
    ends = np.cumsum(prims.static([part.shape[3] for part in parts]))
    terms: list[Value] = []
    for part, weights in zip(parts, np.split(layer.weights, ends[:-1], 2)):
        # Full-size terms come first, so that the others are added in their epilogue.
        terms.insert(
            len(terms) if _upsampling(part) else 0,
            _applied_while_small(replace(layer, weights=weights), part),
        )
    return sum(terms[1:], terms[0])


def _applied_while_small(layer: _Layer, x: Value) -> Value:
    if (op := _upsampling(x)) is None:
        return replace(layer, x=x).build()
    small = _applied_while_small(layer, op.operand(0))
    if op.name == prims.GATHER.name:
        return prims.GATHER.build(small, *op.operands[1:])
    *pixel, _ = op.attrs["index"]
    shape = (*x.shape[:-1], small.shape[-1])
    return prims.view(small, shape, lambda *i: [*(prims.at_index(position, i) for position in pixel), i[-1]])


def _upsampling(x: Value) -> Operation | None:
    """The view or the gather that `x` is, if it repeats pixels and leaves channels alone."""
    op = x.defined_by(prims.VIEW, prims.GATHER)
    if op is None or op.operand(0).shape[3:] != x.shape[3:]:
        return None
    if op.name == prims.GATHER.name:
        untouched = len(op.operands) <= 4
    else:
        *pixel, channel = op.attrs["index"]
        untouched = channel == prims.axis_symbols(x.shape)[3] and "i3" not in sizes.symbols_in(pixel)
    return op if untouched and rough_count(x.shape) >= 1.5 * rough_count(op.operand(0).shape) else None


def _unpadded(layer: _Layer) -> tuple[Value, float, Array] | None:
    """A plain convolution's input before padding, the fill, and the padding of rows and of columns."""
    if layer.op.name != prims.CONV.name or layer.op.attrs["dilations"] != (1, 1):
        return None
    pad = layer.x.defined_by(prims.PAD)
    if pad is None:
        return layer.x, 0.0, np.zeros((2, 2), int)
    batch, rows, columns, channels = pad.attrs["widths"]
    plain = batch == channels == (0, 0) and prims.is_static([*rows, *columns])
    return (pad.operand(0), pad.attrs["fill"], np.array([rows, columns])) if plain else None


@rewrite(prims.add)
def merge_parallel_convolutions(op: Operation) -> Value | None:
    """conv(x, a) + conv(x, b)  ->  conv(x, a + b), where the window of `b` lies inside that of `a`."""
    layers = [layer for x in op.operands if x.has_one_use and (layer := _Layer.ending_in(x))]
    if (
        len(layers) != 2
        or layers[0].op.attrs != layers[1].op.attrs
        or len({x.shape for x in op.operands}) > 1
    ):
        return None
    inner, outer = sorted(layers, key=lambda layer: layer.weights.size)
    small, large = _unpadded(inner), _unpadded(outer)
    if (
        small is None
        or large is None
        or small[0] is not large[0]
        or (small[2].any() and small[1] != large[1])
    ):
        return None
    before = large[2][:, 0] - small[2][:, 0]
    after = np.subtract(outer.weights.shape[:2], inner.weights.shape[:2]) - before
    if min(*before, *after) < 0:
        return None
    weights = outer.weights + np.pad(inner.weights, [*zip(before, after), (0, 0), (0, 0)])
    return replace(outer, weights=weights, bias=outer.bias + inner.bias).build()


PATTERNS = [
    constant_to_the_right,
    drop_neutral_constant,
    add_negated_constant,
    expand_small_power,
    fold_into_earlier_layer,
    fold_into_later_layer,
    pad_before_scalar,
    merge_consecutive_layers,
    convolve_before_upsampling,
    sum_before_pointwise_layer,
    merge_parallel_convolutions,
]
