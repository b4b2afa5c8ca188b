"""The quantise and dequantise ops of slim models."""

import numpy as np
import paddle

from ops.layers import images, raw_op, weights
from ops.table import N, W, case, floats, integers

#: With a scale of 127, these lie exactly between two levels, or beyond the last.
_TIES = np.array([[-200, -2.5, -1.5, -0.5], [0.5, 1.5, 2.5, 200]], "float32")
_SETTINGS = [{"bit_length": 8, "round_type": 1}, {"bit_length": 4, "round_type": 0}]
_AVERAGES = "Out OutScale OutState OutAccum"


def scale(value):
    return paddle.full([1], value, "float32")


for _name in ("fake_quantize_abs_max", "fake_quantize_dequantize_abs_max"):
    case(
        _name,
        lambda x, name=_name: [raw_op(name, {"X": x}, "Out OutScale", read=2, **each) for each in _SETTINGS],
        images(),
    )
case(
    "fake_channel_wise_quantize_dequantize_abs_max",
    lambda x: [
        raw_op(
            "fake_channel_wise_quantize_dequantize_abs_max",
            {"X": x},
            "Out OutScale",
            read=2,
            **each,
            quant_axis=axis,
        )
        for axis, each in enumerate(_SETTINGS)
    ],
    floats(5, 4, 3, 2),
)


def quantize_weights(x):
    """An exported op finds its scales in its own output, where training left them."""
    values = np.linspace(-1, 2, 12, dtype="float32").reshape(3, 4) ** 3
    weight, scales = (
        paddle.create_parameter(
            array.shape, "float32", default_initializer=paddle.nn.initializer.Assign(array)
        )
        for array in (values, np.abs(values).max(0))
    )
    block = x.block
    levels = block.create_var(dtype="float32")
    outputs = {"Out": levels, "OutScale": scales}
    block.append_op(
        type="fake_channel_wise_quantize_abs_max",
        inputs={"X": weight},
        outputs=outputs,
        attrs={"quant_axis": 1},
    )
    return x + levels


case("fake_channel_wise_quantize_abs_max", quantize_weights, floats(3, 4), formats="legacy")
for _name in ("fake_quantize_moving_average_abs_max", "fake_quantize_dequantize_moving_average_abs_max"):
    case(
        _name,
        lambda x, ties, name=_name: [
            raw_op(
                name,
                {"X": y, "InScale": scale(top), "InAccum": None, "InState": None},
                _AVERAGES,
                **{"moving_rate": 0.9, "bit_length": 8, "is_test": True, "round_type": rounding},
            )
            for y, top in ((x, 1.5), (ties, 127))
            for rounding in (0, 1)
        ],
        images(),
        _TIES,
    )
case(
    "fake_quantize_range_abs_max",
    lambda x: raw_op(
        "fake_quantize_range_abs_max",
        {"X": x, "InScale": scale(1.5), "Iter": None},
        "Out OutScale OutScales",
        **{"window_size": 10, "bit_length": 6, "is_test": True, "round_type": 1},
    ),
    images(),
)
case(
    "moving_average_abs_max_scale",
    lambda x: (
        raw_op(
            "moving_average_abs_max_scale",
            {"X": x, "InAccum": None, "InState": None},
            _AVERAGES,
            moving_rate=0.9,
            is_test=True,
        )
        * 2
    ),
    images(),
    formats="legacy",
)
case(
    "dequantize_abs_max",
    lambda x: [
        raw_op("fake_dequantize_max_abs", {"X": x.astype("float32"), "Scale": scale(1.5)}, max_range=127.0),
        raw_op(
            "dequantize_abs_max", {"X": x, "Scale": scale(1.5)}, dtype_of_outputs="float32", max_range=127.0
        ),
    ],
    integers(N, W, low=-127, high=128, dtype="int8"),
)
case(
    "fake_channel_wise_dequantize_max_abs",
    lambda x: [
        raw_op(
            "fake_channel_wise_dequantize_max_abs",
            {"X": x, "Scales": scales},
            **{"quant_bits": [8, 4][: len(scales)], "quant_axis": axis, "x_num_col_dims": columns},
        )
        for scales, axis, columns in [
            ([weights(2)], 0, 1),
            ([weights(3)], 1, 1),
            ([weights(3), scale(1.5)], 0, 1),
            ([weights(4), scale(1.5)], 0, 2),
        ]
    ],
    floats(2, 3, 4, low=-100, high=100),
)


def linear(name, x, scales, axis, bits=8, rounding=0, observing=False):
    half = 1 << (bits - 1)
    averages = dict.fromkeys(
        ("InAccum", "InState"), scale(1) if paddle.base.framework.in_pir_mode() else None
    )
    return raw_op(
        name,
        {"X": x, "Scale": scales, "ZeroPoint": paddle.zeros(scales.shape), **averages},
        "Y",
        dtype_of_outputs="float32",
        **{"quant_axis": axis, "bit_length": bits, "qmin": -half, "qmax": half - 1, "round_type": rounding},
        **{"is_test": True, "only_observer": observing},
    )


case(
    "quantize_linear",
    lambda x, ties: [
        linear("quantize_linear", x, scale(1.5), -1),
        linear("quantize_linear", x, weights(4, low=0.5, high=2), 1, bits=4, rounding=1),
        linear("quantize_linear", x, scale(1.5), -1, observing=True),
        linear("quantize_linear", ties, scale(127), -1),
    ],
    images(),
    _TIES,
)
# In a PIR program Paddle runs the kernel of `quantize_linear` for this op, so it is no oracle there.
case(
    "dequantize_linear",
    lambda x: [
        linear("dequantize_linear", x.astype("float32"), scale(1.5), -1, bits=4),
        linear("dequantize_linear", x, weights(4, low=0.5, high=2), 0),
        linear("dequantize_linear", x, weights(3, low=0.5, high=2), 1),
    ],
    integers(4, 3, low=-127, high=128, dtype="int8"),
    formats="legacy",
)
