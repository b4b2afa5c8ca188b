"""Reshaping, repeating, joining and cutting."""

import numpy as np
import paddle

from ops.table import H, N, W, case, floats, integers, legacy_op

case(
    "reshape",
    lambda x: [x.reshape(shape) for shape in ([-1], [0, -1], [0, 2, 3, -1], [-1, 3, 1])],
    floats(N, 6, W),
)
case("reshape_scalar", lambda x, y: [x.reshape([1, 1]), y.reshape([])], floats(), floats(1, 1))
case(
    "reshape_by_shape",
    lambda x, y: [x.reshape(paddle.shape(y)), x.reshape([paddle.shape(y)[0], -1])],
    floats(N, W),
    floats(W, N),
)
case(
    "reshape_from_data",
    lambda x, a, b: [x.reshape(a), x.reshape(b)],
    floats(N, 6, W),
    np.array([0, -1, 2], "int32"),
    np.array([-1, 3], "int32"),
)
case("reshape_empty", lambda x: [x.reshape([-1, 2]), x.reshape([0, 2, 2])], floats(0, 4), formats="pir")
case("flatten", lambda x: [x.flatten(), x.flatten(1), x.flatten(0, 1), x.flatten(-2, -2)], floats(N, 3, W))
case("flatten_scalar", paddle.flatten, floats())
case("squeeze", lambda x: [x.squeeze(), x.squeeze(1), x.squeeze([-1, 1]), x.squeeze(2)], floats(N, 1, 3, 1))
case("unsqueeze", lambda x: [x.unsqueeze(axes) for axes in (0, -1, [1, 2], [0, -1], [2, 0])], floats(N, W))
case(
    "transpose",
    lambda x: [x.transpose([2, 0, 1]), x.transpose([0, 2, 1]), paddle.moveaxis(x, 0, -1)],
    floats(N, 3, W),
)
case(
    "expand",
    lambda x, y: [x.expand([2, -1, 4]), x.expand([paddle.shape(x)[0], paddle.shape(y)[1]]), x.expand_as(y)],
    floats(N, 1),
    floats(N, W),
)
case("expand_from_data", lambda x, shape: x.expand(shape), floats(N, 1), np.array([3, -1, 2], "int32"))
case("broadcast_tensors", lambda x, y: paddle.broadcast_tensors([x, y]), floats(N, 1, 3), floats(4, 1))
case("tile", lambda x: [x.tile([2]), x.tile([2, 1, 3]), x.tile([paddle.shape(x)[0], 1])], floats(N, W))
case("flip", lambda x: [x.flip([0]), x.flip([1, -1])], floats(N, 3, W))
case("reverse", lambda x: legacy_op("reverse", {"X": x}, axis=[1]), floats(N, W), formats="translated legacy")
case(
    "roll",
    lambda x, shift: [x.roll(2), x.roll(-9, 1), x.roll([1, 3], [0, -1]), x.roll(shift, 1)],
    floats(N, W),
    integers(1),
)
# The legacy op crashes Paddle 3.3.1 now and then, so `test_lowering.py` checks its translation.
case(
    "repeat_interleave",
    lambda x: [x.repeat_interleave(2), x.repeat_interleave(3, 1), x.repeat_interleave(2, -2)],
    floats(N, W),
    formats="pir",
)
case(
    "repeat_interleave_counts",
    lambda x, counts: x.repeat_interleave(counts, 1),
    floats(N, W),
    integers(W, low=0, high=4),
    formats="pir",
)
case(
    "concat",
    lambda x, y: [paddle.concat([x, y, x], 1), paddle.concat([x, x], 0), paddle.concat([y], -1)],
    floats(N, H),
    floats(N, W),
)
case("concat_empty", lambda x, y: paddle.concat([x, y]), floats(0, 3), floats(N, 3))
case("stack", lambda x, y: [paddle.stack([x, y], axis) for axis in (0, 1, -1)], floats(N, W), floats(N, W))
case("stack_scalars", lambda x, y: paddle.stack([x, y]), floats(), floats())
case(
    "split",
    lambda x: [x.split(3, 1), x.split([1, -1, 2], -2), x.split([2, -1], 2), x.chunk(2, 1)],
    floats(N, 6, W),
)
case(
    "split_by_shape",
    lambda x, y: paddle.concat([x, y], 1).split([paddle.shape(y)[1], paddle.shape(x)[1]], 1),
    floats(N, H),
    floats(N, W),
)
case("unstack", lambda x: [paddle.unstack(x, 1), paddle.unbind(x, -2)], floats(N, 3, W))
case(
    "multiplex",
    lambda x, y, index: paddle.multiplex([x, y], index),
    floats(H, 3),
    floats(H, 3),
    integers(H, 1, low=0, high=2, dtype="int32"),
)
