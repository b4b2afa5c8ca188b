"""Linear algebra that needs a factorisation. It runs in NumPy, at compile time if its input is constant."""

import numpy as np

from sampan import prims
from sampan.base.dtypes import Array
from sampan.base.errors import SampanError
from sampan.ir import Shape, TensorType, Value
from sampan.ops.common import documented, insert_axis, select
from sampan.ops.registry import op

_MATRICES = "Square matrices, along the last two axes."


def call_linalg(*arrays: Array, routine: str) -> Array:
    try:
        return np.asarray(getattr(np.linalg, routine)(*arrays))
    except np.linalg.LinAlgError as error:
        raise SampanError(str(error).lower()) from None


def _linalg(routine: str, shape: Shape, x: Value, *others: Value) -> Value:
    prims.require(x.rank - 2, "expected matrices, got a tensor of rank {}", [x.rank])
    prims.require_equal(x.shape[-2], x.shape[-1], "a {} by {} matrix is not square")
    arrays = [array for each in (x, *others) if (array := prims.constant_of(each)) is not None]
    if len(arrays) > len(others):
        return prims.constant(call_linalg(*arrays, routine=routine), x.dtype)
    return prims.host(call_linalg, [x, *others], TensorType(shape, x.dtype), routine=routine)


@op
@documented("Inverts matrices. A singular one is an error.", "out: The inverses.", x=_MATRICES)
def inverse(x: Value) -> Value:
    return _linalg("inv", x.shape, x)


@op
@documented("Gives the determinants of matrices.", "out: One number for each matrix.", x=_MATRICES)
def det(x: Value) -> Value:
    return _linalg("det", x.shape[:-2], x)


@op
@documented(
    "Factors positive definite matrices as `L @ L.T`.",
    "out: The triangular factors.",
    x=_MATRICES,
    upper="Whether to give `L.T` rather than `L`.",
)
def cholesky(x: Value, *, upper: bool = False) -> Value:
    return prims.move_axis(_linalg("cholesky", x.shape, x), -1, -2 if upper else -1)


@op
@documented(
    "Solves `x @ out = y`.",
    "out: The solutions.",
    x=_MATRICES,
    y="The right-hand sides: matrices whose leading axes broadcast with those of `x`, or one vector.",
)
def solve(x: Value, y: Value) -> Value:
    if y.rank == 1:
        return select(solve(x, insert_axis(y, 1)), -1, 0)
    prims.require_equal(x.shape[-1], y.shape[-2], "there are {} equations, but {} right-hand sides")
    return _linalg("solve", prims.broadcast_shapes(x.shape[:-2], y.shape[:-2]) + y.shape[-2:], x, y)
