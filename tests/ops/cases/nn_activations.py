"""Activations, and the layers without a window."""

import numpy as np
import paddle
import paddle.nn.functional as F

from ops.layers import channels_last, functional, images, raw_op, weights
from ops.table import N, W, booleans, case, floats, integers, legacy_op

_WIDE_RANGE = floats(N, 6, W, low=-8, high=8)
_EDGES = np.array([-80, -21, -6, -3, -1, -0.5, -0.0, 0, 0.5, 1, 3, 6, 19, 21, 80], "float32")

for _name, _settings in {
    "relu": [],
    "relu6": [],
    "leaky_relu": [{"negative_slope": 0.3}, {"negative_slope": 1.5}],
    "thresholded_relu": [{"threshold": -0.5, "value": 2.0}],
    "elu": [{"alpha": 0.3}],
    "celu": [{"alpha": 2.5}],
    "selu": [{"scale": 1.5, "alpha": 0.5}],
    "sigmoid": [],
    "log_sigmoid": [],
    "silu": [],
    "swish": [],
    "gelu": [{"approximate": True}],
    "hardsigmoid": [{"slope": 0.2, "offset": 0.3}],
    "hardswish": [],
    "hardtanh": [{"min": -3.0, "max": 0.5}],
    "hardshrink": [{"threshold": 3.0}],
    "softshrink": [{"threshold": 3.0}],
    "tanhshrink": [],
    "softplus": [{"beta": 2.0, "threshold": 3.0}],
    "softsign": [],
    "mish": [],
    "softmax": [{"axis": 0}],
    "log_softmax": [{"axis": 0}],
}.items():
    case(
        _name,
        lambda *xs, name=_name, settings=_settings: [
            functional(name)(x, **s) for x in xs for s in [{}, *settings]
        ],
        _WIDE_RANGE,
        _EDGES,
    )

case(
    "activations_float64",
    lambda x: [functional("gelu")(x), F.softmax(x), F.silu(x)],
    floats(N, W, dtype="float64"),
    tolerance=1e-9,
)
case("activations_0d", lambda x: [F.relu(x), F.softmax(x), F.hardswish(x)], floats())
case("softmax_middle_axis", lambda x: [F.softmax(x, 1), F.log_softmax(x, -2)], images())
case("mish_with_a_low_threshold", lambda x: raw_op("mish", {"X": x}, threshold=1.0), _WIDE_RANGE)
case("stanh", lambda x: [paddle.stanh(x), paddle.stanh(x, 0.2, 3.0)], _WIDE_RANGE)
case(
    "rrelu",
    lambda x: [F.rrelu(x, training=False), F.rrelu(x, 0.1, 0.9, training=False)],
    _WIDE_RANGE,
    formats="pir",
)
case("maxout", lambda x: [F.maxout(x, 2), F.maxout(channels_last(x), 3, axis=3)], images(6))
case("glu", lambda x: F.glu(x, 1), images(), formats="pir")
case(
    "swiglu",
    lambda x, y: [raw_op("swiglu", {"x": x, "y": y}, "out"), raw_op("swiglu", {"x": x, "y": None}, "out")],
    floats(N, 6),
    floats(N, 6),
)
case(
    "prelu",
    lambda x, y: [
        F.prelu(x, weights(1)),
        F.prelu(x, weights(4)),
        F.prelu(channels_last(x), weights(4), "NHWC"),
        raw_op("prelu", {"X": y, "Alpha": weights(1, 3, 2)}, data_format="NCHW", mode="element"),
    ],
    images(),
    floats(N, 3, 2),
)

case(
    "dropout",
    lambda x: [
        F.dropout(x, 0.3, training=False),
        F.dropout(x, 0.3, training=False, mode="downscale_in_infer"),
        F.dropout2d(x, 0.3, training=False) * 2,
        F.alpha_dropout(x, 0.3, training=False) * 3,
    ],
    images(),
)
case(
    "embedding",
    lambda ids, short: [
        F.embedding(x, weights(6, 5), padding_idx=idx) for x in (ids, short) for idx in (None, 2, -1)
    ],
    integers(N, W, low=0, high=6),
    integers(W, low=0, high=6, dtype="int32"),
)
case(
    "linear", lambda x: [F.linear(x, weights(5, 3), weights(3)), F.linear(x, weights(5, 3))], floats(N, W, 5)
)
case(
    "linear_v2",
    lambda x: [
        raw_op(
            "linear_v2",
            {"input": x, "weight": weights(5, 5), "bias": weights(5)},
            "out",
            transpose_weight=flag,
        )
        for flag in (False, True)
    ],
    floats(N, W, 5),
    formats="pir",
)
case(
    "fc",
    lambda x: [
        legacy_op("fc", {"Input": x, "W": weights(12, 5), "Bias": weights(5)}, activation_type="relu"),
        legacy_op("fc", {"Input": x, "W": weights(4, 5)}, in_num_col_dims=2),
    ],
    floats(N, 3, 4),
    formats="legacy",
)
case(
    "bilinear",
    lambda x, y: [F.bilinear(x, y, weights(5, 3, 4), weights(1, 5)), F.bilinear(x, y, weights(2, 3, 4))],
    floats(N, 3),
    floats(N, 4),
)
case(
    "distances",
    lambda x, y: [F.cosine_similarity(x, y), F.pairwise_distance(x, y), F.normalize(x), F.normalize(x, 1, 0)],
    floats(N, W),
    floats(N, W),
    formats="pir",
)

case(
    "scaled_dot_product_attention",
    lambda q, k, v, mask: [
        F.scaled_dot_product_attention(q, k, v, training=False),
        F.scaled_dot_product_attention(q, k, v, mask, training=False),
    ],
    floats(N, 5, 2, 8),
    floats(N, W, 2, 8),
    floats(N, W, 2, 8),
    floats(N, 1, 5, W),
    formats="pir",
)


def transformer(source, target, mask):
    layer = paddle.nn.Transformer(8, 2, 1, 1, 16, activation="gelu")
    layer.eval()
    return layer(source, target, src_mask=mask)


case("transformer", transformer, floats(N, W, 8), floats(N, 3, 8), booleans(N, 1, 1, W), formats="pir")
case(
    "fused_softmax_mask",
    lambda x, mask: raw_op("fused_softmax_mask", {"X": x, "Mask": mask}),
    floats(N, 2, 3, W),
    floats(N, 1, 3, W),
)
case(
    "add_position_encoding",
    lambda *xs: [raw_op("add_position_encoding", {"X": x}, alpha=0.5, beta=2.0) for x in xs],
    floats(N, W, 8),
    floats(N, W, 2),
)
