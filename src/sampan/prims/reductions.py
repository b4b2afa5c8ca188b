"""Primitives that combine many elements: reductions, scans, matrix products and convolutions."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sampan.base.dtypes import Array, DType
from sampan.base.errors import SampanError
from sampan.ir import TensorType, Value, sizes
from sampan.prims.checks import require, require_equal
from sampan.prims.elementwise import Elementwise, add, equal, maximum, minimum, not_equal, where
from sampan.prims.primitive import Primitive, static
from sampan.prims.views import (
    broadcast_shapes,
    broadcast_to,
    common_shape,
    expand_rank,
    iota,
    normal_axis,
    replaced,
    reshape,
    view,
    with_shape,
)


def identity_of(combine: str, dtype: DType) -> Any:
    """What a reduction of no elements gives."""
    if combine in ("add", "multiply"):
        return int(combine == "multiply")
    if dtype.kind == "f":
        return -math.inf if combine == "maximum" else math.inf
    if dtype.kind == "b":
        return combine == "minimum"
    return np.iinfo(dtype).min if combine == "maximum" else np.iinfo(dtype).max


def _reduced_type(x: TensorType, combine: str, axes: tuple[int, ...]) -> TensorType:
    return TensorType(tuple(1 if axis in axes else size for axis, size in enumerate(x.shape)), x.dtype)


def _evaluate_reduce(x: Array, combine: str, axes: tuple[int, ...]) -> Any:
    wide = np.dtype("f8") if x.dtype.kind == "f" else x.dtype
    return getattr(np, combine).reduce(x, axes, wide, keepdims=True, initial=identity_of(combine, x.dtype))


def _reduce_sizes(x: Array, combine: str, axes: tuple[int, ...]) -> Any:
    function = {"maximum": sizes.maximum, "minimum": sizes.minimum}.get(combine)
    ufunc = np.frompyfunc(function, 2, 1) if function else getattr(np, combine)
    for axis in axes:
        x = ufunc.reduce(x, axis, keepdims=True)
    return x


REDUCE = Primitive("reduce", _reduced_type, _evaluate_reduce, _reduce_sizes)


def reduce(x: Value, combine: Elementwise, axes: Iterable[int], *, keep: bool = True) -> Value:
    """Fold `axes` with `add`, `multiply`, `maximum` or `minimum`. They stay, with size 1, if `keep`."""
    combine.infer(x.tensor_type, x.tensor_type)
    axes = sorted({normal_axis(axis, x.rank) for axis in axes}) if x.rank else []
    if folded := tuple(axis for axis in axes if x.shape[axis] != 1):
        x = REDUCE.build(x, combine=combine.short_name, axes=folded)
    return x if keep else reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


def mean(x: Value, axes: Iterable[int], *, keep: bool = True) -> Value:
    axes = {normal_axis(axis, x.rank) for axis in axes} if x.rank else set()
    return reduce(x, add, axes, keep=keep) / sizes.product(x.shape[axis] for axis in axes)


def arg_extreme(x: Value, extreme: Elementwise, axis: int, *, keep: bool = True) -> Value:
    """The first position of the `maximum` or `minimum` along an axis. A NaN beats any number."""
    assert extreme in (maximum, minimum)
    found = equal(x, reduce(x, extreme, [axis]))
    if x.dtype.kind == "f":
        found = found | not_equal(x, x)
    length = x.shape[axis]
    return reduce(where(found, iota(length, axis, x.rank), length), minimum, [axis], keep=keep)


SCAN = Primitive("scan", lambda x, combine: x, lambda x, combine: getattr(np, combine).accumulate(x, -1))


def scan(x: Value, combine: Elementwise) -> Value:
    """Running results of `add`, `multiply`, `maximum` or `minimum` along the last axis."""
    return SCAN.build(x, combine=combine.short_name)


def _matmul_type(a: TensorType, b: TensorType) -> TensorType:
    if a.dtype != b.dtype or a.shape[-1] != b.shape[-2]:
        raise SampanError(f"cannot multiply {a.dtype}{list(a.shape)} by {b.dtype}{list(b.shape)}")
    batch = common_shape([TensorType(type.shape[:-2], type.dtype) for type in (a, b)])
    return TensorType((*batch, a.shape[-2], b.shape[-1]), a.dtype)


MATMUL = Primitive("matmul", _matmul_type, np.matmul)


def matmul(a: Value, b: Value) -> Value:
    """`[..., M, K] x [..., K, N]`; the leading axes broadcast."""
    assert min(a.rank, b.rank) >= 2
    depth = require_equal(a.shape[-1], b.shape[-2], "cannot multiply {} columns by {} rows")
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a = with_shape(a, replaced(a.shape, -1, depth))
    b = expand_rank(with_shape(b, replaced(b.shape, -2, depth)), len(batch) + 2)
    shared = [1 if have == 1 else size for have, size in zip(b.shape, batch)]
    return MATMUL.build(broadcast_to(a, (*batch, *a.shape[-2:])), broadcast_to(b, (*shared, *b.shape[-2:])))


def _conv_type(x: TensorType, w: TensorType, strides: Any, dilations: Any, groups: int) -> TensorType:
    if x.dtype != w.dtype or x.shape[3] != w.shape[2] * groups or w.shape[3] % groups != 0:
        raise SampanError(f"cannot convolve {x.dtype}{list(x.shape)} with {w.dtype}{list(w.shape)}")
    image = [(x.shape[1 + n] - (w.shape[n] - 1) * dilations[n] - 1) // strides[n] + 1 for n in range(2)]
    return TensorType((x.shape[0], *image, w.shape[3]), x.dtype)


def _evaluate_conv(x: Array, w: Array, strides: Any, dilations: Any, groups: int) -> Array:
    type = _conv_type(TensorType(x.shape, x.dtype), TensorType(w.shape, w.dtype), strides, dilations, groups)
    batch, height, width, channels = static(type.shape)
    depth, pixels = w.shape[2], batch * height * width
    result = np.zeros((groups, pixels, channels // groups), x.dtype)
    for row, column in np.ndindex(w.shape[:2]):
        patch = x[:, row * dilations[0] :: strides[0], column * dilations[1] :: strides[1]]
        rows = patch[:, :height, :width].reshape(pixels, groups, depth).transpose(1, 0, 2)
        weights = w[row, column].reshape(depth, groups, -1).transpose(1, 0, 2)
        result += rows * weights if depth == 1 else rows @ weights
    return result.transpose(1, 0, 2).reshape(batch, height, width, channels)


CONV = Primitive("conv", _conv_type, _evaluate_conv)
_TOO_SMALL = "the input is too small: a window of {} does not fit in {}, padding included"


def conv(
    x: Value, w: Value, strides: Sequence[int] = (1, 1), dilations: Sequence[int] = (1, 1), groups: int = 1
) -> Value:
    """Convolve `[N, H, W, C]` with `[kh, kw, C / groups, outputs]`. It does not pad: `pad` does."""
    *window, depth, _ = static(w.shape, "the shape of a convolution's weights")
    if min(*strides, *dilations, groups) < 1:
        raise SampanError("a convolution's strides, dilations and groups must be positive")
    channels = require_equal(x.shape[3], depth * groups, "the input has {} channels, but the filter takes {}")
    for size, taps, dilation in zip(x.shape[1:3], window, dilations):
        require(size - (reach := (taps - 1) * dilation + 1), _TOO_SMALL, (reach, size))
    x = with_shape(x, replaced(x.shape, 3, channels))
    return CONV.build(x, w, strides=static(strides), dilations=static(dilations), groups=groups)


def pool(x: Value, combine: Elementwise, window: Sequence[int], strides: Sequence[int]) -> Value:
    """Reduce each whole window of `[N, *image, C]`. It does not pad: `pad` does."""
    count = len(window)
    if min(*window, *strides) < 1:
        raise SampanError("a pooling window and its strides must be positive")
    for size, taps in zip(x.shape[1:], window):
        require(size - taps, _TOO_SMALL, (taps, size))
    image = [(size - taps) // stride + 1 for size, taps, stride in zip(x.shape[1:], window, strides)]
    windows = view(
        x,
        (x.shape[0], *image, *window, x.shape[-1]),
        lambda n, *i: (n, *(i[k] * strides[k] + i[count + k] for k in range(count)), i[-1]),
    )
    return reduce(windows, combine, range(1 + count, 1 + 2 * count), keep=False)
