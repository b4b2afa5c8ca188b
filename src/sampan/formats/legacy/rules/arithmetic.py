"""Elementwise arithmetic, comparisons, reductions and matrix products."""

from __future__ import annotations

import math

from sampan.base.errors import SampanError
from sampan.formats.legacy.rule import LegacyOp, direct, rule
from sampan.formats.legacy.rules.shapes import flattened
from sampan.ir import TensorType, Value

_BINARY = {
    "elementwise_add": "add", "elementwise_sub": "subtract", "elementwise_mul": "multiply",
    "elementwise_div": "divide", "elementwise_pow": "elementwise_pow", "elementwise_mod": "remainder",
    "elementwise_floordiv": "floor_divide", "elementwise_max": "maximum", "elementwise_min": "minimum",
    "elementwise_fmax": "fmax", "elementwise_fmin": "fmin", "elementwise_heaviside": "heaviside",
    "equal": "equal", "not_equal": "not_equal", "less_than": "less_than", "less_equal": "less_equal",
    "greater_than": "greater_than", "greater_equal": "greater_equal",
}  # fmt: skip


@rule(*_BINARY)
def binary(op: LegacyOp) -> None:
    """The operand of lower rank, whichever it is, lines up with the other from `axis` on."""
    x, y, axis = op["X"], op["Y"], op.get("axis", -1)
    rank = max(x.rank, y.rank)

    def aligned(operand: Value) -> Value:
        missing = rank - axis - operand.rank
        if axis < 0 or missing <= 0 or operand.rank == 0:
            return operand
        type = TensorType(operand.shape + (1,) * missing, operand.dtype)
        return op.build("unsqueeze", operand, [-1] * missing, type=type)

    op.become(_BINARY[op.type], aligned(x), aligned(y))


for _name in ("logical_and", "logical_or", "logical_xor"):
    direct(_name, _name, "X Y")
for _name in ("logical_not", "sqrt", "tanh"):
    direct(_name)

direct("cast", dtype="out_dtype")


@rule("scale")
def scale(op: LegacyOp) -> None:
    op.become("scale", op["X"], op.get("ScaleTensor|scale", 1.0))


@rule(*(f"reduce_{kind}" for kind in ("sum", "mean", "max", "min", "prod", "amax", "amin", "all", "any")))
def reduce(op: LegacyOp) -> None:
    kind, keepdim = op.type.removeprefix("reduce_"), op.get("keep_dim", False)
    axes = [] if op.get("reduce_all") else op.get("dim", [0])
    if kind == "sum":
        op.become(kind, op["X"], axes, keepdim=keepdim, dtype=op.get("out_dtype"))
    elif kind == "prod":
        op.become(kind, op["X"], axes, keepdim=keepdim, reduce_all=axes == [])
    elif kind in ("mean", "max", "min"):
        op.become(kind, op["X"], axes, keepdim=keepdim)
    else:
        op.become(kind, op["X"], axis=axes, keepdim=keepdim)


direct("arg_max", "argmax", "X axis")
direct("arg_min", "argmin", "X axis")
direct("top_k", "topk", "X K|k", "Out Indices")
direct("top_k_v2", "topk", "X K|k", "Out Indices")
direct("matmul_v2", "matmul", "X Y", transpose_x="trans_x", transpose_y="trans_y")


@rule("matmul")
def matmul(op: LegacyOp) -> None:
    transposes = {"transpose_x": op.get("transpose_X"), "transpose_y": op.get("transpose_Y")}
    if (alpha := op.get("alpha", 1.0)) == 1:
        op.become("matmul", op["X"], op["Y"], **transposes)
    else:
        op.become("scale", op.build("matmul", op["X"], op["Y"], type=op.declared(), **transposes), alpha)


@rule("mul")
def mul(op: LegacyOp) -> None:
    """Contracts the sizes of X from `x_num_col_dims` on with those of Y up to `y_num_col_dims`."""
    x, y, split = op["X"], op["Y"], op.get("y_num_col_dims", 1)
    rows, columns = flattened(op, x, op.get("x_num_col_dims", 1), x.rank), y.shape[split:]
    matrix = flattened(op, flattened(op, y, split, y.rank), 0, split)
    if len(columns) == 1:
        op.become("matmul", rows, matrix)
        return
    if -1 in columns:
        raise SampanError("the sizes of Y's columns must be known")
    type = TensorType((*rows.shape[:-1], math.prod(columns)), x.dtype)
    op.become("reshape", op.build("matmul", rows, matrix, type=type), [0] * (rows.rank - 1) + list(columns))
