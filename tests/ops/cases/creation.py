"""Filled tensors, ranges and shapes, and the ops that pass a tensor on."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import _C_ops

from ops.table import H, N, W, case, floats, integers, legacy_op, traced

case(
    "full",
    lambda x: [
        x + paddle.full([3], 1.5),
        paddle.full([], 7, "int32"),
        paddle.ones([2, 2], "bool"),
        paddle.full([2], -np.inf),
        paddle.full([1], 2**40 + 1, "int64"),
    ],
    floats(N, 3),
)
case(
    "full_computed",
    lambda x, size: [
        paddle.full([paddle.shape(x)[0], 2], 3.0),
        paddle.zeros(paddle.shape(x), "int64"),
        paddle.full(size, x.sum()),
    ],
    floats(N, W),
    integers(2, low=1, high=5),
)
case(
    "full_like",
    lambda x: [paddle.full_like(x, 2.5), paddle.zeros_like(x, "int32"), paddle.ones_like(x > 0)],
    floats(N, W),
)
case("fill", lambda x: _C_ops.fill(x, 4.0), floats(N, W), formats="pir")
case("fill_any", lambda x: legacy_op("fill_any", {"X": x}, value=4.0), floats(N, W), formats="legacy")
case(
    "full_batch_size_like",
    lambda x: _C_ops.full_batch_size_like(x, [4, -1], paddle.float32, 2.0, 0, 1, paddle.CPUPlace()),
    floats(N, W),
    formats="pir",
)
case(
    "assign_value",
    lambda x: [
        x * paddle.assign(np.array([[1.5], [2.5]], "float32")),
        paddle.assign(np.array([3, -4])),
        paddle.assign(np.array([True, False])),
    ],
    floats(W),
)
case(
    "assign_value_fresh",
    lambda x: x + _C_ops.assign_value([2], paddle.float32, [1.0, 2.0], paddle.CPUPlace()),
    floats(N, 2),
    formats="pir",
)
case(
    "empty",
    lambda x: [paddle.shape(paddle.empty([paddle.shape(x)[0], 3])), paddle.shape(paddle.empty_like(x))],
    floats(N, W),
)
case(
    "arange",
    lambda x: [
        paddle.arange(paddle.shape(x)[1]),
        paddle.arange(1, paddle.shape(x)[1], 3, "int32"),
        paddle.arange(paddle.shape(x)[1], dtype="float32"),
        paddle.arange(9, -2, -4),
        paddle.arange(0.5, 2.0, 0.25),
    ],
    floats(N, W),
)
case(
    "arange_from_data",
    lambda end, step: paddle.arange(-1.0, end, step, "float32"),
    floats(1, low=3, high=9),
    floats(1, low=0.3, high=1),
)
case(
    "arange_integer_step",
    lambda end, step: paddle.arange(2, end, step),
    integers(1, low=5, high=30),
    integers(1, low=1, high=4),
)
case(
    "linspace",
    lambda x, n: [
        paddle.linspace(x, 5.0, n),
        paddle.linspace(0, 10, 4, "int32"),
        paddle.linspace(2, 3, 1),
        paddle.linspace(-1, 1, 6),
    ],
    floats(1),
    integers(1, low=2, dtype="int32"),
)
case("logspace", lambda x: paddle.logspace(x, 3.0, 5, 2.0), floats(1))
case("eye", lambda x: [x @ paddle.eye(3), paddle.eye(2, 4, "int64")], floats(N, 3))
case("one_hot", lambda x: F.one_hot(x, 5), integers(N, W, low=0, high=5))
case("meshgrid", lambda x, y: paddle.meshgrid(x, y, x), floats(H), floats(W))
case(
    "shape", lambda x: [paddle.shape(x), paddle.numel(x), paddle.is_empty(x), paddle.rank(x)], floats(N, 3, W)
)
case("shape_int32", lambda x: _C_ops.shape(x), floats(N, 3, W), formats="pir")
case("is_empty", paddle.is_empty, floats(0, 3))


def shape_arithmetic(x):
    n, h, w = (paddle.shape(x)[axis] for axis in range(3))
    halved = (w.cast("float32") * 0.5).cast("int32")
    return [x.reshape([n * h, w]), paddle.stack([h // 2, w % 4, w - h]), paddle.ones([halved, n + 1])]


case("shape_arithmetic", shape_arithmetic, floats(N, H, W))
case("assign", lambda x: [paddle.assign(x), paddle.assign(x * 2, paddle.zeros_like(x))], floats(N, W))
case("share_data", lambda x: (x * 2).detach() * 3, floats(N, W))
case("memcpy", lambda x: [_C_ops.memcpy(x * 2, 0), _C_ops.memcpy_d2h(x * 3, 0)], floats(N, W), formats="pir")
case("print", lambda x: paddle.static.Print(x * 2, message="doubled", summarize=2) * 3, floats(N, W))


def assertion(x):
    while x.abs().max() > 0.5:  # Outside a loop, the exporter drops an op that has no result.
        assert x.abs().max() < 10
        x = x / 2
    return x


traced(assertion, floats(N, W))
case(
    "empty_like",
    lambda x: paddle.shape(_C_ops.empty_like(x, x.dtype, paddle.CPUPlace())),
    floats(N, W),
    formats="pir",
)
case(
    "memcpy_h2d",
    lambda x: legacy_op("memcpy_h2d", {"X": x * 2}, dst_place_type=0),
    floats(N, W),
    formats="legacy",
)
case(
    "memcpy_legacy",
    lambda x: [legacy_op(type, {"X": x * 2}, dst_place_type=0) for type in ("memcpy", "memcpy_d2h")],
    floats(N, W),
    formats="legacy",
)
