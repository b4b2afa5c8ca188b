"""Matrix products in seven half-size products instead of eight: Strassen's algorithm, in Winograd's form.

The two halves of the rows are a pixel and its right-hand neighbour, so samples never mix, and results do not
depend on how rows are tiled. Depth and columns are scaled by powers of two first, which is exact, so that
the halves that get added are of one size. Errors are then about twice those of a plain product.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sampan import prims
from sampan.base.dtypes import Array
from sampan.ir import Shape, TensorType, Value, sizes
from sampan.schedule.tiles import RegisterTile

PRODUCTS = 7


def row_terms(a11: Any, a12: Any, a21: Any, a22: Any) -> list[Any]:
    """The left factors, from the two halves of the depth of two rows, in the order that the kernel uses."""
    s1 = a21 + a22
    s2 = s1 - a11
    return [a11, s2, a11 - a21, s1, a12, a22, a12 - s2]


def column_terms(weights: Array, half: int) -> Array:
    """The right factors, `[product, depth / 2, columns / 2]`, of `[*window, depth, columns]`.

    Columns pair up in runs of `half`. With `p` the products, and `u = p[0] + p[1]`, the results are
    `[[p[0] + p[4], u + p[3] + p[6]], [u + p[2] + p[5], u + p[2] + p[3]]]`.
    """
    *window, depth, columns = weights.shape
    padded = np.pad(weights, [(0, 0)] * (weights.ndim - 1) + [(0, -columns % (2 * half))])
    quarters = padded.reshape(math.prod(window), 2, depth // 2, -1, 2, half)
    (b11, b12), (b21, b22) = quarters.transpose(1, 4, 0, 2, 3, 5)
    t1 = b12 - b11
    t2 = b22 - t1
    return np.stack([b11, t2, b22 - b12, t1, b21, b21 - t2, b22]).reshape(
        PRODUCTS, weights.size // columns // 2, -1
    )


def _sums_type(x: TensorType) -> TensorType:
    *leading, width = x.shape[:-3]
    depth = math.prod(prims.static(x.shape[-3:]))
    return TensorType((*leading, sizes.ceildiv(width, 2), PRODUCTS * depth // 2), x.dtype)


def _sum_rows(x: Array) -> Array:
    width = x.shape[-4]
    top, bottom = (x.take(np.arange(n, width + n, 2).clip(max=width - 1), -4) for n in (0, 1))
    terms = np.stack(row_terms(*np.split(top, 2, -1), *np.split(bottom, 2, -1)), -4)
    return terms.reshape(*terms.shape[:-4], -1)


def _multiply(sums: Array, weights: Array, shape: Shape, tile: RegisterTile) -> Array:
    rows = sums.reshape(*sums.shape[:-1], PRODUCTS, -1)
    p = np.einsum("...pk,pkn->p...n", rows, column_terms(weights, 1))
    u = p[0] + p[1]
    top, bottom = (
        np.stack([p[0] + p[4], u + p[3] + p[6]], -1),
        np.stack([u + p[2] + p[5], u + p[2] + p[3]], -1),
    )
    result = np.stack([top, bottom], -3).reshape(*sums.shape[:-2], 2 * sums.shape[-2], -1)
    return result[..., : shape[-2], : shape[-1]]


#: `[..., pixel, *three axes of depth]` to `[..., pair of pixels, product * depth / 2]`.
PAIR_SUMS = prims.Primitive("pair_sums", _sums_type, _sum_rows)
SEVEN_PRODUCTS = prims.Primitive(
    "seven_products", lambda x, w, shape, tile: TensorType(shape, x.dtype), _multiply
)


def _typical_magnitude(weights: Array, axes: tuple[int, ...]) -> Array:
    """A power of two, or zero where all the weights are."""
    with np.errstate(divide="ignore"):
        result: Array = np.exp2(np.round(np.log2(np.abs(weights).mean(axes, keepdims=True))))
    return result


def multiply(patches: Value, weights: Array, tile: RegisterTile) -> Value:
    """The product of `[..., pixel, *three axes of depth]` and `[*three axes of depth, column]`."""
    # What a channel's weights lose its activations gain, so that these show what each contributes.
    per_channel = _typical_magnitude(weights, (0, 1, 3))
    per_channel = (per_channel / per_channel.max()).clip(2.0**-60)
    weights = weights / per_channel
    per_column = _typical_magnitude(weights, (0, 1, 2))
    balanced = prims.constant(weights / per_column.clip(2.0**-100))
    shape = (*patches.shape[:-3], weights.shape[3])
    sums = PAIR_SUMS.build(patches * prims.constant(per_channel[..., 0]))
    return SEVEN_PRODUCTS.build(sums, balanced, shape=shape, tile=tile) * prims.constant(per_column.ravel())
