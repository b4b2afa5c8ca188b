"""Norms and distances, and ops that limit a norm."""

import math
from collections.abc import Sequence

from sampan import prims
from sampan.ir import Value
from sampan.ops.common import documented
from sampan.ops.registry import Ints, op
from sampan.ops.tensor.reductions import AXES, EVERY_AXIS, INPUT, KEEP, REDUCED, reduce
from sampan.ops.tensor.unary import power

_ORDER = "The power p. Infinities take the extreme magnitude, and 0 counts the elements that are not zero."


def _norm(x: Value, order: float, axes: Sequence[int], keep: bool) -> Value:
    if order == 0:
        return reduce(prims.cast(prims.not_equal(x, 0), x.dtype), prims.add, axes, keep)
    if math.isinf(order):
        return reduce(prims.absolute(x), prims.maximum if order > 0 else prims.minimum, axes, keep)
    return power(
        reduce(power(x if order == 2 else prims.absolute(x), y=order), prims.add, axes, keep), y=1 / order
    )


@op
@documented(
    "Gives the p-norm of the vectors along an axis.",
    REDUCED,
    x=INPUT,
    porder=_ORDER,
    axis="The axis that the vectors lie along.",
    epsilon="Guards the gradient only.",
    keepdim=KEEP,
    asvector="Whether the whole tensor is one vector.",
)
def p_norm(
    x: Value,
    *,
    porder: float = 2.0,
    axis: int = -1,
    epsilon: float = 1e-12,
    keepdim: bool = False,
    asvector: bool = False,
) -> Value:
    return _norm(x, porder, [] if asvector else [axis], keepdim)


@op
@documented(
    "Gives the root of the sum of squares.", REDUCED, x=INPUT, axis=AXES, keep_dim=KEEP, reduce_all=EVERY_AXIS
)
def frobenius_norm(x: Value, axis: Ints, *, keep_dim: bool = False, reduce_all: bool = False) -> Value:
    return _norm(x, 2, [] if reduce_all else axis, keep_dim)


@op
@documented("Adds up the squares of all the elements.", "out: The sum, a vector of one element.", x=INPUT)
def squared_l2_norm(x: Value) -> Value:
    return prims.reshape(reduce(x * x, prims.add, [], False), [1])


@op
def dist(x: Value, y: Value, *, p: float = 2.0) -> Value:
    """Gives the p-norm of the difference of two tensors.

    Args:
        x: One tensor.
        y: The other, which broadcasts with `x`.
        p: The order of the norm, as for `p_norm`.

    Returns:
        out: The distance, a 0-D tensor.
    """
    return _norm(x - y, p, [], False)


@op
def clip_by_norm(x: Value, *, max_norm: float) -> Value:
    """Scales a tensor down if its Euclidean norm is above a limit.

    Args:
        x: The tensor to limit.
        max_norm: The largest norm allowed.

    Returns:
        out: The scaled tensor.
    """
    return _limited(x, _norm(x, 2, [], True), max_norm)


@op
def renorm(x: Value, *, p: float, axis: int, max_norm: float) -> Value:
    """Scales down each slice along an axis whose norm is above a limit.

    Args:
        x: The tensor to limit.
        p: The order of the norm.
        axis: The axis that the slices are taken along.
        max_norm: The largest norm allowed.

    Returns:
        out: The scaled tensor.
    """
    others = [each for each in range(x.rank) if each != prims.normal_axis(axis, x.rank)]
    return _limited(x, _norm(x, p, others, True) if others else prims.absolute(x), max_norm)


def _limited(x: Value, norms: Value, limit: float) -> Value:
    return x * prims.where(norms > limit, limit / norms, 1)
