"""Running sums, products and extremes along one axis."""

import math
from collections.abc import Callable

import numpy as np

from sampan import prims
from sampan.base.dtypes import DType, i64
from sampan.ir import Value, sizes
from sampan.ops.common import documented, flattened, flipped, is_nan
from sampan.ops.registry import Int, op

_INPUT, _AXIS = "The tensor to run through.", "The axis to run along."
_RESULT = "out: The result so far at each position."
_FLATTEN = "Whether to run through the flattened tensor instead."
_DIRECTION = {
    "exclusive": "Whether each result leaves out its own element.",
    "reverse": "Whether to start from the end.",
}


def _running(
    x: Value,
    scan: Callable[[Value], Value],
    axis: int,
    identity: float = 0,
    exclusive: bool = False,
    reverse: bool = False,
) -> Value:
    """Apply a scan of the last axis along any axis, in either direction."""
    rows = prims.move_axis(prims.expand_rank(x, 1), axis, -1)
    rows = scan(flipped(rows, -1) if reverse else rows)
    if exclusive:
        rows = prims.narrow(
            prims.pad(rows, [(0, 0)] * (rows.rank - 1) + [(1, 0)], identity), -1, 0, rows.shape[-1]
        )
    return prims.reshape(prims.move_axis(flipped(rows, -1) if reverse else rows, -1, axis), x.shape)


@op
@documented("Gives running sums.", _RESULT, x=_INPUT, axis=_AXIS, flatten=_FLATTEN, **_DIRECTION)
def cumsum(
    x: Value, axis: Int, *, flatten: bool = False, exclusive: bool = False, reverse: bool = False
) -> Value:
    x, axis = (flattened(x), 0) if flatten else (x, axis)
    return _running(x, lambda rows: prims.scan(rows, prims.add), axis, 0, exclusive, reverse)


@op
@documented("Gives running products.", _RESULT, x=_INPUT, dim=_AXIS, **_DIRECTION)
def cumprod(x: Value, *, dim: int, exclusive: bool = False, reverse: bool = False) -> Value:
    return _running(x, lambda rows: prims.scan(rows, prims.multiply), dim, 1, exclusive, reverse)


@op
@documented(
    "Gives `log(cumsum(exp(x)))` without overflow.",
    _RESULT,
    x=_INPUT,
    axis=_AXIS,
    flatten=_FLATTEN,
    **_DIRECTION,
)
def logcumsumexp(
    x: Value, *, axis: int = -1, flatten: bool = False, exclusive: bool = False, reverse: bool = False
) -> Value:
    x, axis = (flattened(x), 0) if flatten else (x, axis)
    return _running(x, _scan_log_sums, axis, float(np.finfo(x.dtype).min), exclusive, reverse)


def _scan_log_sums(rows: Value) -> Value:
    """Each pass doubles how far back the sums reach. No one shift would suit a whole row."""
    length = rows.shape[-1]

    def double(reach: Value, sums: Value) -> list[Value]:
        distance = prims.read_size(reach, 1)
        earlier = prims.view(sums, sums.shape, lambda *i: (*i[:-1], sizes.maximum(i[-1] - distance, 0)))
        high, low = prims.maximum(sums, earlier), prims.minimum(sums, earlier)
        both = prims.where(prims.absolute(high) < math.inf, high + prims.log1p(prims.exp(low - high)), high)
        return [reach * 2 < length, reach * 2, prims.where(prims.iota(length) < reach, sums, both)]

    one = prims.constant(1, i64)
    return prims.loop(one < length, [one, rows], double)[1]


def _define_extreme(name: str, word: str, extreme: prims.Elementwise) -> None:
    @op(name=name)
    @documented(
        f"Gives the {word} element so far.",
        f"{_RESULT}\n    indices: Where each was found: the last place, in a tie.",
        x=_INPUT,
        axis=_AXIS,
        dtype="The type of the positions, int32 or int64.",
    )
    def apply(x: Value, *, axis: int = -1, dtype: DType = i64) -> tuple[Value, Value]:
        def positions(records: Value) -> Value:
            return prims.scan(prims.where(records, prims.iota(records.shape[-1]), 0), prims.maximum)

        best = _running(x, lambda rows: prims.scan(rows, extreme), axis)
        return best, prims.cast(_running(prims.equal(x, best) | is_nan(x), positions, axis), dtype)


_define_extreme("cummax", "largest", prims.maximum)
_define_extreme("cummin", "smallest", prims.minimum)
