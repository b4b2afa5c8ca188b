"""Activations, norms, losses and the other layers that have kept one version."""

from __future__ import annotations

from sampan.formats.legacy.rule import LegacyOp, direct, rule
from sampan.ir import TensorType, Value

for _name in (
    "add_position_encoding", "celu", "channel_shuffle", "elu", "fused_softmax_mask_upper_triangle", "gelu",
    "identity_loss", "log_softmax", "logsigmoid", "maxout", "pixel_shuffle", "pixel_unshuffle", "relu6",
    "selu", "shuffle_channel", "silu", "softplus", "softsign", "stanh", "tanh_shrink", "temporal_shift",
    "thresholded_relu",
):  # fmt: skip
    direct(_name)
direct("brelu", "hardtanh")
direct("hard_shrink", "hardshrink")
direct("leaky_relu", negative_slope="alpha")
direct("softshrink", threshold="lambda")
direct("prelu", None, "X Alpha")
direct("rrelu", None, "X", "Out Noise")
direct("swiglu", None, "x y", "out")
direct("mish", **{"lambda": "threshold"})

for _name in ("conv3d", "conv3d_transpose"):
    direct(_name, None, "Input Filter", "Output")
for _name in ("deformable_conv", "deformable_conv_v1"):
    direct(_name, "deformable_conv", "Input Offset Filter Mask", "Output")

direct("pool3d", kernel_size="ksize")
direct("lp_pool2d", None, "x", "out")
for _axes in "23":
    direct(f"max_pool{_axes}d_with_index", None, "X", "Out Mask", kernel_size="ksize")
    direct(f"fractional_max_pool{_axes}d", None, "x", "out mask")
direct("unpool3d", None, "X Indices")


@rule("unpool")
def unpool(op: LegacyOp) -> None:
    op.become("unpool", op["X"], op["Indices"], op.get("output_size", [0, 0]), padding=op.get("paddings"))


direct("instance_norm", None, "X Scale Bias", "Y SavedMean SavedVariance")
direct("group_norm", None, "X Scale Bias", "Y Mean Variance", data_format="data_layout")
direct("rms_norm", None, "x scale", "y invvar")
direct("affine_channel", None, "X Scale Bias")
direct("norm", None, "X", "Out Norm")
direct("lrn", None, "X", "Out MidOut")
direct("spectral_norm", None, "Weight U V")

direct("pad3d", None, "X Paddings|paddings", pad_value="value")
direct("unfold", None, "X", "Y")
direct("fold", None, "X", "Y")
direct("grid_sampler", "grid_sample", "X Grid", "Output")
direct("affine_grid", None, "Theta OutputShape|output_shape", "Output")


@rule("pad2d")
def pad2d(op: LegacyOp) -> None:
    """Pad the image as a volume of depth 1. The old widths are top, bottom, left and right."""
    x, given, mode = op["X"], op["Paddings|paddings"], op.get("mode", "constant")
    data_format, depth_axis = ("NDHWC", 1) if op.get("data_format") == "NHWC" else ("NCDHW", 2)
    widths: list[int] | Value
    if isinstance(given, list):
        widths = [*given[2:], *given[:2], 0, 0]
    else:
        turned = op.build("roll", given, [2], type=given.type, axis=[0])
        parts = [turned, op.constant(0, given.dtype, [2])]
        widths = op.build("concat", parts, 0, type=TensorType((6,), given.dtype))
    volume = TensorType((-1,) * 5, x.dtype)
    padded = op.build(
        "pad3d",
        op.build("unsqueeze", x, [depth_axis], type=volume),
        widths,
        type=volume,
        mode="replicate" if mode == "edge" else mode,
        pad_value=op.get("pad_value"),
        data_format=data_format,
    )
    op.become("squeeze", padded, [depth_axis])


direct("fc", None, "Input W Bias")
direct("linear_v2", None, "input weight bias", "out")
direct("bilinear_tensor_product", "bilinear", "X Y Weight Bias")
direct("flash_attn", None, "q k v fixed_seed_offset attn_mask", "out softmax softmax_lse seed_offset")
direct("fused_softmax_mask", None, "X Mask")

direct("crf_decoding", None, "Emission Transition Label Length", "ViterbiPath")
direct("ctc_align", None, "Input InputLength", "Output OutputLength")
direct("gather_tree", None, "Ids Parents")


@rule("sequence_mask")
def sequence_mask(op: LegacyOp) -> None:
    op.become("sequence_mask", op["X"], op.get("MaxLenTensor|maxlen", -1), outputs="Y")


direct("softmax_with_cross_entropy", "cross_entropy_with_softmax", "Logits Label", "Softmax Loss")
direct("nll_loss", None, "X Label Weight", "Out Total_weight")
direct("bce_loss", None, "X Label")
direct("log_loss", None, "Predicted Labels", "Loss")
direct("sigmoid_cross_entropy_with_logits", None, "X Label pos_weight")
direct("kldiv_loss", None, "X Target", "Loss")
direct("huber_loss", None, "X Y", "Out Residual")
direct("hinge_loss", None, "Logits Labels", "Loss")
direct("hierarchical_sigmoid", "hsigmoid_loss", "X Label W Bias PathTable PathCode", "Out PreOut _")
direct("label_smooth", None, "X PriorDist")
direct("accuracy", None, "Out Indices Label", "Accuracy Correct Total")
direct("warpctc", None, "Logits Label LogitsLength LabelLength", "Loss WarpCTCGrad")
direct("warprnnt", None, "input label input_lengths label_lengths", "loss warprnntgrad")


@rule("cross_entropy", "cross_entropy2")
def cross_entropy(op: LegacyOp) -> None:
    op.become("cross_entropy_with_softmax", op["X"], op["Label"], outputs="_ Y", use_softmax=False)


for _name in ("quantize_abs_max", "quantize_dequantize_abs_max", "channel_wise_quantize_abs_max"):
    direct(f"fake_{_name}", None, "X", "Out OutScale")
_AVERAGES = "Out OutScale OutState OutAccum"
direct("fake_quantize_moving_average_abs_max", None, "X InScale InAccum InState", _AVERAGES)
direct("fake_quantize_range_abs_max", None, "X InScale Iter", "Out OutScale OutScales")
direct("moving_average_abs_max_scale", None, "X InAccum InState", _AVERAGES)
direct("fake_dequantize_max_abs", None, "X Scale")
direct("dequantize_abs_max", None, "X Scale")
direct("fake_channel_wise_dequantize_max_abs", None, "X Scales")


@rule("quantize_linear", "dequantize_linear")
def quantize_linear(op: LegacyOp) -> None:
    """Before Paddle 3 the range of the levels followed from their bits."""
    half = 1 << (min(max(op.get("bit_length", 8), 1), 32) - 1)
    operands = map(op.get, ("X", "Scale", "ZeroPoint", "InAccum", "InState"))
    levels = {"qmin": op.get("qmin", -half), "qmax": op.get("qmax", half - 1)}
    op.become(op.type, *operands, outputs="Y OutState OutAccum OutScale", **levels)
