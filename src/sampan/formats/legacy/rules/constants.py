"""Ops that make tensors from their attributes."""

from __future__ import annotations

from typing import Any

from sampan.base.dtypes import f32, i64
from sampan.formats.legacy.rule import LegacyOp, rule
from sampan.formats.legacy.rules.shapes import literal_values, sizes_of
from sampan.ir import Value


def _fill(op: LegacyOp, shape: Any) -> None:
    dtype = op.get("dtype", f32)
    # `str_value` keeps the digits, and the infinities, that the float32 `value` loses.
    value = op.get("ValueTensor") or float(op.get("str_value") or op.get("value", 0))
    if isinstance(value, Value) or isinstance(shape, Value) or any(isinstance(size, Value) for size in shape):
        value = value if isinstance(value, Value) else op.constant(value, dtype)
        op.become("full_with_tensor", value, shape, dtype=dtype)
    else:
        op.become("full", shape=shape, value=value, dtype=dtype)


def _batch_shape(op: LegacyOp) -> list[Value]:
    """`shape`, with one of its sizes taken from `Input`."""
    source, position = op.get("input_dim_idx", 0), op.get("output_dim_idx", 0)
    batch = sizes_of(op, op["Input"], source, source + 1)
    return [batch if axis == position else op.constant(size, i64) for axis, size in enumerate(op["shape"])]


@rule("fill_constant")
def fill_constant(op: LegacyOp) -> None:
    _fill(op, op.get("ShapeTensor|ShapeTensorList|shape", []))


@rule("fill_constant_batch_size_like")
def fill_constant_batch_size_like(op: LegacyOp) -> None:
    _fill(op, _batch_shape(op))


@rule("uniform_random_batch_size_like")
def uniform_random_batch_size_like(op: LegacyOp) -> None:
    op.become(
        "uniform", _batch_shape(op), op.get("min", -1.0), op.get("max", 1.0), dtype=op.get("dtype", f32)
    )


@rule("gaussian_random_batch_size_like")
def gaussian_random_batch_size_like(op: LegacyOp) -> None:
    op.become("gaussian", _batch_shape(op), dtype=op.get("dtype", f32))


@rule("assign_value")
def assign_value(op: LegacyOp) -> None:
    op.become("assign_value", values=literal_values(op))
