"""Stacking, tiling, strided slices, gathers and scatters."""

from __future__ import annotations

from sampan.formats.legacy.rule import LegacyOp, direct, rule
from sampan.ir import TensorType

direct("broadcast_tensors", "broadcast_tensors", "X", "Out*")
direct("expand_as", "expand_as", "X target_tensor")
direct("expand_as_v2", "expand_as", "X Y|target_tensor")
direct("flip", axis="axis|dims")
direct("reverse", "flip")
direct("roll", "roll", "X ShiftsTensor|shifts", axis="axis|dims")
direct("tile", "tile", "X RepeatTimes|repeat_times_tensor|repeat_times")
direct("stack", "stack", "X", "Y")
direct("unbind", "unbind", "X", "Out*")
direct("unstack", "unstack", "X", "Y*")
direct("multiplex", "multiplex", "X Ids")
direct("crop_tensor", "crop", "X Shape|ShapeTensor|shape Offsets|OffsetsTensor|offsets")

direct("gather_nd", "gather_nd", "X Index")
direct("index_sample", "index_sample", "X Index")
direct("index_select", "index_select", "X Index", axis="dim")
direct("masked_select", "masked_select", "X Mask", "Y")
direct("take_along_axis", "take_along_axis", "Input Index", "Result", axis="Axis")
direct("shard_index")
direct("where_index", "nonzero", "Condition")

direct("index_add", "index_add", "X Index AddValue")
direct("index_put", "index_put", "x indices value", "out")
direct("scatter", "scatter", "X Ids Updates")
direct("scatter_nd_add", "scatter_nd_add", "X Index Updates")
direct(
    "put_along_axis",
    "put_along_axis",
    "Input Index Value",
    "Result",
    axis="Axis",
    reduce="Reduce",
    include_self="Include_self",
)


@rule("gather")
def gather(op: LegacyOp) -> None:
    op.become("gather", op["X"], op["Index"], op.get("Axis|axis", 0))


@rule("repeat_interleave")
def repeat_interleave(op: LegacyOp) -> None:
    if counts := op.get("RepeatsTensor"):
        op.become("repeat_interleave_with_tensor_index", op["X"], counts, axis=op.get("dim", 0))
    else:
        op.become("repeat_interleave", op["X"], repeats=op["Repeats"], axis=op.get("dim", 0))


@rule("strided_slice")
def strided_slice(op: LegacyOp) -> None:
    """PIR's op cannot drop an axis, so a `squeeze` follows it."""
    x = op["Input"]
    bounds = [
        op[f"{name.title()}Tensor|{name.title()}TensorList|{name}"] for name in ("starts", "ends", "strides")
    ]
    if dropped := op.get("decrease_axis"):
        type = TensorType((-1,) * x.rank, x.dtype)
        op.become("squeeze", op.build("strided_slice", x, *bounds, type=type, axes=op["axes"]), dropped)
    else:
        op.become("strided_slice", x, *bounds)
