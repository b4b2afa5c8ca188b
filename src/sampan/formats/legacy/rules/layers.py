"""The layers of convolutional and recurrent networks, with their older versions."""

from __future__ import annotations

from sampan.base.dtypes import f32, i32, u8
from sampan.formats.legacy.rule import LegacyOp, direct, rule
from sampan.formats.legacy.rules.shapes import sizes_of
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
    x, size, size_list, factors = map(op.get, ("X", "OutSize", "SizeTensor", "Scale"))
    scale = op.get("scale", [])
    if not op.type.endswith("_v2"):
        # The first version uses its one factor, 0 for none, only to find the size. It then samples at
        # steps of in / out, which differ from the second's 1 / factor unless the factor is whole.
        factor, factors, scale = factors or scale or 0, None, []
        if size is None and size_list is None:
            if isinstance(factor, Value) or (factor > 0 and factor % 1):
                size = _scaled_size(op, x, factor)
            elif factor > 0:
                scale = [factor] * _SPATIAL_RANKS[method]
    layout = op.get("data_layout")
    op.become(
        f"{method}_interp", x, size, size_list, factors, scale=scale, interp_method=method, data_format=layout
    )


def _scaled_size(op: LegacyOp, x: Value, factor: Value | float) -> Value:
    first, count = 1 if op.get("data_layout", "NCHW").endswith("C") else 2, x.rank - 2
    exact, whole = TensorType((count,), f32), TensorType((count,), i32)
    sizes = op.build("cast", sizes_of(op, x, first, first + count), type=exact, dtype=f32)
    return op.build("cast", op.build("scale", sizes, factor, type=exact), type=whole, dtype=i32)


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
