"""The layers of convolutional and recurrent networks, with their older versions."""

from __future__ import annotations

from sampan.base.dtypes import i32, u8
from sampan.formats.legacy.rule import LegacyOp, direct, rule
from sampan.ir import TensorType, Value

for _name in ("relu", "sigmoid", "softmax", "swish"):
    direct(_name)
direct("hard_swish", "hardswish")
direct("hard_sigmoid", "hardsigmoid", slope=("slope", 0.2), offset=("offset", 0.5))

for _name in ("conv2d", "depthwise_conv2d"):
    direct(_name, _name, "Input Filter", "Output")


@rule("conv2d_transpose", "depthwise_conv2d_transpose")
def conv2d_transpose(op: LegacyOp) -> None:
    op.become(op.type, op["Input"], op["Filter"], op.get("output_size", []), outputs="Output")


direct("pool2d", "pool2d", "X ksize", exclusive=("exclusive", True))
direct("layer_norm", "layer_norm", "X Scale Bias", "Y Mean Variance")


@rule("batch_norm", "sync_batch_norm")
def batch_norm(op: LegacyOp) -> None:
    operands = map(op.get, ("X", "Mean", "Variance", "Scale", "Bias"))
    outputs = "Y MeanOut VarianceOut SavedMean SavedVariance _"
    op.become("batch_norm", *operands, outputs=outputs, data_format=op.get("data_layout"))


@rule("dropout")
def dropout(op: LegacyOp) -> None:
    mode = op.get("dropout_implementation", "downgrade_in_infer")
    op.become("dropout", op["X"], op.get("Seed"), op.get("dropout_prob", 0.5), outputs="Out Mask", mode=mode)


_SPATIAL_RANKS = {"linear": 1, "nearest": 2, "bilinear": 2, "bicubic": 2, "trilinear": 3}


@rule(*(f"{method}_interp{version}" for method in _SPATIAL_RANKS for version in ("", "_v2")))
def interpolate(op: LegacyOp) -> None:
    method = op.type.partition("_")[0]
    scale = op.get("scale", [])
    if not isinstance(scale, list):  # The first version has one factor for all axes, and 0 for none.
        scale = [scale] * _SPATIAL_RANKS[method] if scale > 0 else []
    op.become(
        f"{method}_interp",
        *map(op.get, ("X", "OutSize", "SizeTensor", "Scale")),
        scale=scale,
        interp_method=method,
        data_format=op.get("data_layout"),
    )


def _without_last_axis(op: LegacyOp, ids: Value) -> Value:
    """The first versions of the look-up ops take indices of shape [..., 1]."""
    return op.build("squeeze", ids, [-1], type=TensorType(ids.shape[:-1], ids.dtype))


@rule("lookup_table", "lookup_table_v2")
def lookup_table(op: LegacyOp) -> None:
    ids = op["Ids"] if op.type.endswith("_v2") else _without_last_axis(op, op["Ids"])
    op.become("embedding", ids, op["W"])


@rule("one_hot", "one_hot_v2")
def one_hot(op: LegacyOp) -> None:
    ids = op["X"] if op.type.endswith("_v2") else _without_last_axis(op, op["X"])
    op.become("one_hot", ids, op["depth_tensor|depth"])


@rule("rnn")
def rnn(op: LegacyOp) -> None:
    operands = map(op.get, ("Input", "PreState", "WeightList", "SequenceLength"))
    op.become("rnn", *operands, op.constant(0, u8), outputs="Out DropoutState State* Reserve")


direct("viterbi_decode", "viterbi_decode", "Input Transition Length", "Scores Path")


@rule("multiclass_nms", "multiclass_nms2", "multiclass_nms3")
def multiclass_nms(op: LegacyOp) -> None:
    nms = op.become(
        "multiclass_nms3", op["BBoxes"], op["Scores"], op.get("RoisNum"), outputs="Out Index NmsRoisNum"
    )
    nms.result(1).type, nms.result(2).type = TensorType((-1, 1), i32), TensorType((-1,), i32)


direct("fake_channel_wise_quantize_dequantize_abs_max", None, "X", "Out OutScale")
direct(
    "fake_quantize_dequantize_moving_average_abs_max",
    None,
    "X InScale InAccum InState",
    "Out OutScale OutState OutAccum",
)
