"""Ranges, filled and random tensors, and ops that only pass a tensor on."""

from __future__ import annotations

from sampan.base.dtypes import f32
from sampan.formats.legacy.rule import LegacyOp, direct, rule

_SHAPE = "ShapeTensor|ShapeTensorList|shape"

direct("empty", "empty", _SHAPE)
direct("eye", "eye", "num_rows num_columns")
direct("fill_any", "fill", "X value_float|value")
direct("linspace", "linspace", "Start Stop Num", dtype=("dtype", f32))
direct("logspace", "logspace", "Start Stop Num Base")
direct("meshgrid", "meshgrid", "X", "Out*")
direct("is_empty")
direct("shape64", "shape64", "Input")
direct("size", "numel", "Input")

direct("bernoulli")
direct("gaussian_random", "gaussian", _SHAPE, dtype=("dtype", f32))
direct("multinomial", "multinomial", "X num_samples")
direct("randint", "randint", _SHAPE)
direct("randperm", "randperm", "")
direct("uniform_random", "uniform", f"{_SHAPE} min max", dtype=("dtype", f32))

for _name in ("memcpy", "memcpy_d2h", "memcpy_h2d", "share_data"):
    direct(_name)
direct("print", "print", "In")
direct("assert", "assert", "Cond Data", "")


@rule("fill_any_like", "fill_zeros_like")
def fill_like(op: LegacyOp) -> None:
    op.become("full_like", op["X"], op.get("value", 0.0), dtype=op.get("dtype") or op["X"].dtype)


@rule("range")
def arange(op: LegacyOp) -> None:
    op.become("arange", op["Start"], op["End"], op["Step"], dtype=op["Start"].dtype)
