"""Paddle 3.3 moved some functions to C++, where they write only PIR. These write their old ops."""

import contextlib
from unittest import mock

import paddle
from paddle.base.framework import convert_np_dtype_to_dtype_

from ops.table import legacy_op


def _code(dtype):
    return int(convert_np_dtype_to_dtype_(dtype))


def _unary(type, dtype=None):
    return lambda x, name=None: legacy_op(type, {"X": x}, dtype_of_outputs=dtype)


def _binary(type, dtype=None):
    return lambda x, y, name=None: legacy_op(type, {"X": x, "Y": y}, dtype_of_outputs=dtype)


def _axes(axis):
    return {"reduce_all": axis is None, "dim": [] if axis is None else paddle.utils.flatten(axis)}


def _reduction(type):
    return lambda x, axis=None, keepdim=False: legacy_op(type, {"X": x}, keep_dim=keepdim, **_axes(axis))


def _sum(x, axis=None, dtype=None, keepdim=False, name=None):
    dtype = dtype or ("int64" if x.dtype in (paddle.bool, paddle.int32) else None)
    types = {"in_dtype": int(x.dtype), "out_dtype": _code(dtype)} if dtype else {}
    return legacy_op("reduce_sum", {"X": x}, dtype_of_outputs=dtype, keep_dim=keepdim, **_axes(axis), **types)


def _logsumexp(x, axis=None, keepdim=False):
    axes = _axes(axis)
    return legacy_op("logsumexp", {"X": x}, axis=axes["dim"], reduce_all=axes["reduce_all"], keepdim=keepdim)


def _position(type):
    def search(x, axis=None, keepdim=False, dtype="int64"):
        attrs = {"axis": axis or 0, "flatten": axis is None, "keepdims": keepdim, "dtype": _code(dtype)}
        return legacy_op(type, {"X": x}, dtype_of_outputs=dtype, **attrs)

    return search


def _matmul(x, y, transpose_x=False, transpose_y=False):
    return legacy_op("matmul_v2", {"X": x, "Y": y}, trans_x=transpose_x, trans_y=transpose_y)


def _roll(x, shifts, axis=None):
    axes = [] if axis is None else paddle.utils.flatten(axis)
    if isinstance(shifts, paddle.static.Variable):
        return legacy_op("roll", {"X": x, "ShiftsTensor": shifts}, axis=axes)
    return legacy_op("roll", {"X": x}, shifts=paddle.utils.flatten(shifts), axis=axes)


def _isclose(x, y, rtol=1e-5, atol=1e-8, equal_nan=False):
    attrs = {"rtol": str(rtol), "atol": str(atol), "equal_nan": equal_nan}
    return legacy_op("isclose", {"Input": x, "Other": y}, dtype_of_outputs="bool", **attrs)


def _index_put(x, indices, value, accumulate=False):
    return legacy_op(
        "index_put", {"x": x, "indices": list(indices), "value": value}, "out", accumulate=accumulate
    )


_SAME_NAME = """abs acos acosh asin atanh ceil cos cosh exp expm1 floor log log10 log1p log2 rsqrt sign sin
    sinh sqrt tanh"""
_FUNCTIONS = {
    **{name: _unary(name) for name in _SAME_NAME.split()},
    **{name: _unary(f"{name}_v2", "bool") for name in ("isfinite", "isinf", "isnan")},
    **{name: _binary(name, "bool") for name in ("greater_than", "logical_and", "logical_or", "logical_xor")},
    **{name: _reduction(f"reduce_{name}") for name in ("all", "amax", "amin", "any")},
    "argmax": _position("arg_max"),
    "argmin": _position("arg_min"),
    "bmm": _binary("bmm"),
    "diagonal": lambda x, offset=0, axis1=0, axis2=1: legacy_op(
        "diagonal", {"Input": x}, offset=offset, axis1=axis1, axis2=axis2
    ),
    "dot": _binary("dot"),
    "expand_as": lambda x, y: legacy_op("expand_as_v2", {"X": x, "Y": y}, target_shape=list(y.shape)),
    "index_put": _index_put,
    "isclose": _isclose,
    "logical_not": _unary("logical_not", "bool"),
    "logsumexp": _logsumexp,
    "matmul": _matmul,
    "maximum": _binary("elementwise_max"),
    "minimum": _binary("elementwise_min"),
    "multiply": _binary("elementwise_mul"),
    "roll": _roll,
    "round": lambda x, decimals=0: legacy_op("round", {"X": x}, decimals=decimals),
    "sum": _sum,
    "tril": lambda x, diagonal=0: legacy_op("tril_triu", {"X": x}, diagonal=diagonal, lower=True),
    "triu": lambda x, diagonal=0: legacy_op("tril_triu", {"X": x}, diagonal=diagonal, lower=False),
}


@contextlib.contextmanager
def writing_legacy_ops():
    """Inside, Paddle builds and saves legacy programs."""
    functions = {name: paddle.jit.not_to_static(function) for name, function in _FUNCTIONS.items()}
    with (
        paddle.pir_utils.OldIrGuard(),
        mock.patch.multiple(paddle, **functions),
        mock.patch.multiple(paddle.static.Variable, create=True, **functions),
    ):
        yield
