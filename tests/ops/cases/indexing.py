"""Slices, gathers and scatters, and Python's indexing, which is made of them."""

import numpy as np
import paddle

from ops.table import H, N, W, booleans, case, floats, integers, traced

case(
    "slice",
    lambda x: [x[1:], x[:, :-1], x[:, -3:, 1:100], x[-1], x[0, :, 2], x[..., None, 1], x[0, 0, 0]],
    floats(N, H, W),
)
case(
    "slice_wide_bounds", lambda x: [paddle.slice(x, [1, 0], [-100, 1], [10_000_000, 2**31 - 1])], floats(N, W)
)
case("slice_to_nothing", lambda x: [x[:, 3:2], x[:, 50:]], floats(N, W), formats="pir")
case(
    "slice_by_shape",
    lambda x, y: [x[:, : paddle.shape(y)[0]], x[:, paddle.shape(y)[0] - 1]],
    floats(N, W),
    floats(H),
)
case(
    "slice_from_data",
    lambda x, i, j: [x[:, i], x[:, i:], x[:, :j], x[:, i : i + 2], x[:, j]],
    floats(N, W),
    integers(low=0, high=4),
    integers(low=-4, high=-1),
)
case(
    "strided_slice",
    lambda x: [x[::2], x[:, 1::3], x[::-1], x[:, -2::-2], x[:, 5:1:-1], x[1, ::2], x[:, :-100:-3]],
    floats(H, W),
)
case(
    "strided_slice_from_data",
    lambda x, i: paddle.strided_slice(x, [1], [i], [100], [2]),
    floats(N, W),
    integers(1, low=-4, high=4, dtype="int32"),
)
case(
    "crop",
    lambda x, offsets: [
        paddle.crop(x, [2, 3], [1, 2]),
        paddle.crop(x, [2, 2], offsets),
        paddle.crop(x, [-1, 2], [0, 1]),
    ],
    floats(H, W),
    integers(2, low=0, high=3, dtype="int32"),
)


def assigned(x, *pairs):
    return [paddle.static.setitem(x * 1, index, value) for index, value in pairs]


S = np.s_
case(
    "set_value",
    lambda x: assigned(
        x, (S[1], 5.0), (S[:, 1:3], -1.0), (S[::2, -1], 2.0), (S[:, 5:0:-2], 3.0), (S[:, 50:], 4.0)
    ),
    floats(H, W),
)
case("set_value_integers", lambda x: assigned(x, (S[0, 1], 77), (S[:, :2], np.array([8, 9]))), integers(H, W))
case(
    "set_value_with_tensor",
    lambda x, row, block: assigned(
        x,
        (S[1], row),
        (S[:, 1:4], block),
        (S[:, 0:6:2], block),
        (S[:, 4:1:-1], block),
        (S[1:3], row),
        (S[:, -1], block[:, 0]),
        (S[None, 2], row),
    ),
    floats(H, W),
    floats(W),
    floats(H, 3),
)
case(
    "set_value_from_data",
    lambda x, i, column: assigned(x, (S[:, i], column), (S[:, i:], 0.5), (S[:, :i], x[:, :i] * 2)),
    floats(H, W, 2),
    integers(low=1, high=5),
    floats(H, 2),
)
case(
    "set_value_dynamic_extent",
    lambda x, y: assigned(x, (S[:, : paddle.shape(y)[1]], y)),
    floats(N, W),
    floats(N, H),
)


def assignment_in_place(x, row):
    y = x * 2
    before = y + 1
    y[0] = row
    y[:, 1] = 7.0
    y[1, 2:4] += 1
    return before, y


traced(assignment_in_place, floats(N, W), floats(W))


case(
    "gather",
    lambda x, i: [
        paddle.gather(x, i),
        paddle.gather(x, i, 1),
        paddle.gather(x, i[0], 1),
        paddle.gather(x, i.unsqueeze(1)),
    ],
    floats(H, W, 2),
    integers(N, low=0, high=4),
)
case(
    "gather_negative",
    lambda x, i: [paddle.gather(x, i), paddle.index_select(x, i, -1)],
    floats(H, W),
    integers(N, low=-4, high=0, dtype="int32"),
    formats="pir",
)
case(
    "index_select",
    lambda x, i: [paddle.index_select(x, i, axis) for axis in (0, 1)],
    floats(H, W),
    integers(N, low=0, high=4),
)
case(
    "gather_nd",
    lambda x, i: [
        paddle.gather_nd(x, i),
        paddle.gather_nd(x, i[0, 0]),
        paddle.gather_nd(x, i[..., :1]),
        paddle.gather_nd(x[..., 0], i),
    ],
    floats(H, W, 2),
    integers(N, 3, 2, low=0, high=4),
)
case(
    "take_along_axis",
    lambda x, i: [paddle.take_along_axis(x, i, 1, False), paddle.take_along_axis(x, i, 0, False)],
    floats(5, 7),
    integers(5, 3, low=0, high=4),
)
case(
    "take_along_axis_broadcast",
    lambda x, i: paddle.take_along_axis(x, i, 1),
    floats(5, 7),
    integers(1, 3, low=-4, high=4),
    formats="pir",
)
case("index_sample", paddle.index_sample, floats(N, W), integers(N, 3, low=0, high=7))
case(
    "nonzero",
    lambda x, y: [
        paddle.nonzero(x),
        paddle.nonzero(y),
        paddle.nonzero(x > 5),
        paddle.nonzero(x[0], as_tuple=True),
    ],
    integers(N, 3, W, low=0, high=2),
    booleans(W),
)
case(
    "masked_select",
    lambda x, mask: [paddle.masked_select(x, x > 0), paddle.masked_select(x, mask)],
    floats(N, W),
    booleans(W),
)
case(
    "fancy_indexing",
    lambda x, i, j: [x[i], x[:, i], x[i, j], x[i, :, j[0]], x[[0, 2]], x[1:, i, ::2]],
    floats(H, W, 4),
    integers(N, low=0, high=4),
    integers(N, low=0, high=4),
)
case("mask_indexing", lambda x, mask: [x[x > 0], x[mask], x[:, x[0] > 0]], floats(H, W), booleans(H))

REPEATED = np.array([3, 0, 3, 1])
case(
    "scatter",
    lambda x, i, rows: [paddle.scatter(x, i, rows), paddle.scatter(x, i, rows, overwrite=False)],
    floats(H, W),
    REPEATED,
    floats(4, W),
)
case("scatter_scalar_index", paddle.scatter, floats(H), np.array(2), floats())
case(
    "scatter_nd_add",
    lambda x, i, rows: [paddle.scatter_nd_add(x, i, rows), paddle.scatter_nd(i, rows, [4, 4, 2])],
    floats(H, W, 2),
    integers(N, 6, 2, low=0, high=3),
    floats(N, 6, 2),
)
case(
    "index_add",
    lambda x, i, y: [paddle.index_add(x, i, 1, y), paddle.index_add(x.T, i, 0, y.T)],
    floats(N, W),
    REPEATED,
    floats(N, 4),
)
case(
    "index_put",
    lambda x, i, j, y: [paddle.index_put(x, (i, j), y), paddle.index_put(x, (i, i), y, True)],
    floats(H, W),
    REPEATED,
    np.array([0, -1, 2, 1]),
    floats(4),
)
case(
    "index_put_mask",
    lambda x, mask, row: [paddle.index_put(x, (mask,), row), paddle.index_put(x, (x > 0,), row[:1], True)],
    floats(H, W),
    booleans(H),
    floats(W),
)
case(
    "fancy_assignment",
    lambda x, i, row: assigned(
        x, (i, row), (S[:, i], 2.0), (x > 0, 0.0), ((i, i), 9.0), (x < 0, x[x < 0] * 2)
    ),
    floats(H, W),
    np.array([2, 0]),
    floats(W),
    formats="pir",
)
case(
    "put_along_axis",
    lambda x, i, y: [
        paddle.put_along_axis(x, i, y, 1, how, own, False)
        for how in ("assign", "add", "mul", "mean", "amax", "amin")
        for own in (True, False)
    ],
    floats(4, 7),
    integers(4, 3, low=0, high=3),
    floats(4, 3),
)
case(
    "put_along_axis_number",
    lambda x, i: paddle.put_along_axis(x, i, 5.0, 0),
    floats(4, 7),
    integers(1, 7, low=0, high=4),
)
case("shard_index", lambda x: paddle.shard_index(x, 20, 3, 1, -7), integers(W, 1, low=0, high=20))
