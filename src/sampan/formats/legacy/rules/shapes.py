"""Ops that rearrange, cut and join tensors. Their `XShape` outputs serve only gradients, and are dropped."""

from __future__ import annotations

from typing import Any

from sampan.base.dtypes import i64
from sampan.formats.legacy.rule import LegacyOp, direct, rule
from sampan.ir import ArrayType, TensorType, Value, sizes

for _suffix in ("", "2"):
    direct(f"reshape{_suffix}", "reshape", "X ShapeTensor|Shape|shape")
    direct(f"squeeze{_suffix}", "squeeze", "X axes")
    direct(f"unsqueeze{_suffix}", "unsqueeze", "X AxesTensorList|AxesTensor|axes")
    direct(f"transpose{_suffix}", "transpose", perm="axis")

direct("flatten_contiguous_range", "flatten")
direct("shape", "shape", "Input")
direct("concat", "concat", "X AxisTensor|axis")
direct("expand", "tile", "X ExpandTimes|expand_times_tensor|expand_times")
direct("expand_v2", "expand", "X Shape|expand_shapes_tensor|shape")


def flattened(op: LegacyOp, x: Value, start: int, stop: int) -> Value:
    """`x` with the axes from `start` up to `stop` as one, which has size 1 if there are none."""
    merged = x.shape[start:stop]
    if len(merged) == 1:
        return x
    type = TensorType(
        (*x.shape[:start], -1 if -1 in merged else sizes.product(merged), *x.shape[stop:]), x.dtype
    )
    if not merged:
        return op.build("unsqueeze", x, [start], type=type)
    return op.build("flatten", x, type=type, start_axis=start, stop_axis=stop - 1)


@rule("flatten", "flatten2")
def flatten(op: LegacyOp) -> None:
    """A matrix whose rows are the sizes before `axis`."""
    x, axis = op["X"], op.get("axis", 1)
    op.bind("Out", flattened(op, flattened(op, x, axis, x.rank), 0, axis))


@rule("split")
def split(op: LegacyOp) -> None:
    axis = op.get("AxisTensor|axis", 0)
    if sections := op.get("SectionsTensorList|sections"):
        op.become("split", op["X"], sections, axis, outputs="Out*")
    else:
        op.become("split_with_num", op["X"], axis, outputs="Out*", num=len(op.desc.outputs["Out"]))


@rule("slice")
def slice_(op: LegacyOp) -> None:
    x = op["Input"]
    starts, ends = op["StartsTensor|StartsTensorList|starts"], op["EndsTensor|EndsTensorList|ends"]
    if not isinstance(x.type, ArrayType):
        flags = op.get("infer_flags") or [1] * len(op["axes"])
        op.become("slice", x, starts, ends, infer_flags=flags, decrease_axis=op.get("decrease_axis", []))
    elif isinstance(op.scope.declared(op.desc.outputs["Out"][0]), ArrayType):
        op.become("slice_array", x, starts, ends)
    else:
        op.become("slice_array_dense", x, starts)


def literal_values(op: LegacyOp) -> list[Any]:
    """Before 2.5 or so, a literal's elements are in the attribute for their type."""
    kinds = ("", "fp32_", "fp64_", "fp16_", "int32_", "int64_", "int8_", "bool_")
    return next(filter(None, (op.get(f"{kind}values") for kind in kinds)), [])


@rule("set_value")
def set_value(op: LegacyOp) -> None:
    bounds = [op.get(f"{name.title()}TensorList|{name}") for name in ("starts", "ends", "steps")]
    bounds[2] = bounds[2] or [1] * len(op["axes"])
    axes = {name: op.get(name, []) for name in ("axes", "decrease_axes", "none_axes")}
    if values := op.get("ValueTensor"):
        op.become("set_value_with_tensor", op["Input"], values, *bounds, **axes)
    else:
        op.become("set_value", op["Input"], *bounds, values=literal_values(op), **axes)


def sizes_of(op: LegacyOp, x: Value, start: int, stop: int) -> Value:
    """`x.shape[start:stop]`, as a tensor."""
    shape = op.build("shape64", x, type=TensorType((x.rank,), i64))
    attrs = {"axes": [0], "infer_flags": [1], "decrease_axis": []}
    return op.build("slice", shape, [start], [stop], type=TensorType((stop - start,), i64), **attrs)
