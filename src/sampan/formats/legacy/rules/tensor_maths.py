"""Elementwise functions, norms, running sums, sorting and linear algebra."""

from __future__ import annotations

from sampan.base.dtypes import f64
from sampan.formats.legacy.rule import LegacyOp, direct, rule
from sampan.ir import TensorType, Value

for _name in (
    "abs", "acos", "acosh", "asin", "asinh", "atan", "atanh", "bitwise_not", "ceil", "cholesky",
    "clip_by_norm", "cos", "cosh", "cumprod", "digamma", "erf", "erfinv", "exp", "expm1", "floor", "lgamma",
    "log", "log10", "log1p", "log2", "logcumsumexp", "logsumexp", "matrix_power", "multi_dot", "p_norm",
    "reciprocal", "renorm", "round", "rsqrt", "sign", "sin", "sinh", "square", "squared_l2_norm", "tan",
    "trunc",
):  # fmt: skip
    direct(_name)
for _name in (
    "bitwise_and", "bitwise_or", "bitwise_xor", "bmm", "dist", "dot", "equal_all", "fill_diagonal_tensor",
    "kron", "solve",
):  # fmt: skip
    direct(_name, _name, "X Y")
for _name in ("isfinite", "isinf", "isnan"):
    direct(f"{_name}_v2", _name)
for _name in ("argsort", "kthvalue", "mode"):
    direct(_name, _name, "X", "Out Indices")
for _name in ("diag_embed", "diagonal", "trace"):
    direct(_name, _name, "Input")

# Ops added after 2.4 name their slots as PIR does.
for _name in ("bitwise_left_shift", "bitwise_right_shift", "copysign"):
    direct(_name, _name, "x y", "out")
for _name in ("cummax", "cummin"):
    direct(_name, _name, "x", "out indices")
direct("gammaln", "gammaln", "x", "out")
direct("masked_fill", "masked_fill", "x mask value", "out")
direct("reduce_as", "reduce_as", "x target", "out")

direct("addmm", "addmm", "Input X Y", alpha="Alpha", beta="Beta")
direct("atan2", "atan2", "X1 X2")
direct("bincount", "bincount", "X Weights minlength")
direct("clip", "clip", "X Min|min Max|max")
direct("cross", "cross", "X Y", axis="dim")
direct("cumsum", "cumsum", "X axis")
direct("determinant", "det", "Input")
direct("diag_v2", "diag")
direct("einsum", "einsum", "Operands")
direct("frobenius_norm", "frobenius_norm", "X dim")
direct("histogram", "histogram", "X Weight")
direct("inverse", "inverse", "Input", "Output")
direct("lerp", "lerp", "X Y Weight")
direct("mean", "mean_all")
direct("mv", "mv", "X Vec")
direct("searchsorted", "searchsorted", "SortedSequence Values")
direct("segment_pool", "segment_pool", "X SegmentIds")
direct("tril_indices", "tril_indices", "", "out")
direct("triu_indices", "triu_indices", "", "out")
direct("fill_diagonal")
direct("sum", "add_n")
direct("unique", "unique", "X", "Out Indices Index Counts")
direct("unique_consecutive", "unique_consecutive", "X", "Out Index Counts")
direct("where", "where", "Condition X Y")


@rule("pow")
def power(op: LegacyOp) -> None:
    x, exponent = op["X"], op.get("FactorTensor|factor", 1.0)
    if isinstance(exponent, Value):
        op.become(
            "elementwise_pow",
            x,
            op.build("cast", exponent, type=TensorType(exponent.shape, x.dtype), dtype=x.dtype),
        )
    else:
        op.become("pow", x, y=exponent)


@rule("isclose", "allclose")
def closeness(op: LegacyOp) -> None:
    """The tolerances are tensors, or else numbers written as text."""
    tolerances = [op.get(name.title()) or op.constant(float(op[name]), f64) for name in ("rtol", "atol")]
    op.become(op.type, op["Input"], op["Other"], *tolerances)


@rule("tril_triu")
def triangle(op: LegacyOp) -> None:
    op.become("tril" if op.get("lower") else "triu", op["X"])
