"""Fused attention ops, spelled out. Paddle exports them where it has a GPU kernel."""

from __future__ import annotations

import math

import numpy as np

from sampan import prims
from sampan.base.errors import SampanError
from sampan.ir import Value
from sampan.ops.common import insert_axis
from sampan.ops.nn.activations import softmax
from sampan.ops.nn.layout import expect_rank
from sampan.ops.registry import op


def _causal(scores: Value) -> Value:
    """Hide later keys from each query. The last query sees the last key."""
    queries, keys = scores.shape[-2:]
    return prims.where(prims.iota(keys) <= prims.iota(queries, 0, 2) + (keys - queries), scores, -math.inf)


@op
def flash_attn(
    q: Value,
    k: Value,
    v: Value,
    fixed_seed_offset: Value | None,
    attn_mask: Value | None,
    *,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    is_test: bool = False,
    rng_name: str = "",
) -> tuple[Value, Value]:
    """Scaled dot-product attention.

    Args:
        q: The queries, `[batch, time, heads, features]`.
        k: The keys. Neighbouring heads of the queries may share one of theirs.
        v: The values, with as many heads as the keys.
        fixed_seed_offset: The random state for training.
        attn_mask: Added to the scores, `[batch, heads, queries, keys]`.
        dropout: The probability with which training drops a weight.
        causal: Whether a query sees no later key.
        return_softmax: Whether the model reads the second result.
        is_test: Whether the model was exported for inference. It must be, if there is dropout.
        rng_name: The random generator for training.

    Returns:
        out: The weighted values, laid out like `q`.
        softmax: The weights.
    """
    for operand in (q, k, v):
        expect_rank(operand, 4, what="each of the queries, keys and values")
    if dropout and not is_test:
        raise SampanError("dropout is random in training mode: export the model after calling eval()")
    heads = q.shape[2]

    def by_head(x: Value) -> Value:
        x = insert_axis(prims.transpose(x, [0, 2, 1, 3]), 2)
        shared = prims.broadcast_to(x, prims.replaced(x.shape, 2, heads // x.shape[1]))
        return prims.reshape(shared, (x.shape[0], heads, *x.shape[3:]))

    scores = prims.matmul(by_head(q), prims.move_axis(by_head(k), 2, 3))
    scores = scores * (1 / prims.sqrt(prims.as_value(q.shape[3], q.dtype)))
    scores = scores if attn_mask is None else scores + attn_mask
    weights = softmax(_causal(scores) if causal else scores)
    return prims.transpose(prims.matmul(weights, by_head(v)), [0, 2, 1, 3]), weights


@op
def fused_softmax_mask(x: Value, mask: Value) -> Value:
    """`softmax(x + mask)` along the last axis.

    Args:
        x: The scores, `[batch, heads, queries, keys]`.
        mask: What is added, the same for every head.

    Returns:
        out: The weights.
    """
    return softmax(x + mask)


@op
def fused_softmax_mask_upper_triangle(X: Value) -> Value:
    """The softmax of each query's scores for the keys up to its own.

    Args:
        X: The scores, `[batch, heads, time, time]`.

    Returns:
        Out: The weights, zero above the diagonal.
    """
    expect_rank(X, 4)
    return softmax(_causal(X))


@op
def add_position_encoding(x: Value, *, alpha: float = 1.0, beta: float = 1.0) -> Value:
    """Add the sines and cosines that tell a transformer the time.

    Args:
        x: The sequences, `[batch, time, features]`.
        alpha: The factor on `x`.
        beta: The factor on the encoding, whose first half is sines and second half cosines.

    Returns:
        out: The sum.
    """
    expect_rank(x, 3)
    half = prims.static_size(x, 2, "the number of features") // 2
    rates = 1e-4 ** (np.linspace(0, 1, half) if half > 1 else np.ones(half))
    angles = prims.cast(prims.iota(x.shape[1], 0, 2), x.dtype) * prims.constant(rates, x.dtype)
    return x * alpha + prims.concat([prims.sin(angles), prims.cos(angles)], 1) * beta
