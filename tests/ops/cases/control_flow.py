"""Branches, loops and tensor arrays, as `paddle.jit` writes them."""

# ruff: noqa: SIM108  (a statement and a conditional expression are exported differently)

import numpy as np
import paddle
from paddle.tensor import array_length, array_read, array_write, create_array

from ops.table import H, N, W, case, floats, integers, traced

EVERY_FORMAT = "pir legacy translated"


def both_branches(x):
    if x.sum() > 0:
        a = x * 2
    else:
        a = x.exp()
    if x.sum() <= 0:
        a = a - 5
    return a


traced(both_branches, floats(N, W), formats="translated pir legacy")


def branches_of_different_sizes(x):
    if paddle.shape(x)[0] > 2:
        y = x[:, :2]
    else:
        y = paddle.concat([x, x])
    return y * 2


traced(branches_of_different_sizes, floats(N, W), formats=EVERY_FORMAT)


def set_in_one_branch(x):
    if x.abs().sum() > 0:
        y = x * 3
    if x.abs().sum() > 0:
        x = x + y
    return x


traced(set_in_one_branch, floats(N, W), formats="legacy")


def assignment_in_a_branch(x):
    y = x * 2
    if paddle.shape(x)[0] > 2:
        y[0] = 9.0
    return y


traced(assignment_in_a_branch, floats(N, W), formats="pir")


def branch_on_emptiness(x):
    found = x[x > paddle.shape(x)[0].cast("float32") - 1]
    if paddle.shape(found)[0] > 0:
        best = found.max().reshape([1])
    else:
        best = paddle.full([1], -1.0)
    return best


traced(branch_on_emptiness, floats(N, W), formats=EVERY_FORMAT)


def halve_until_small(x):
    steps = paddle.zeros([], "int64")
    while x.abs().max() > 0.1:
        x = x / 2
        steps += 1
    return x, steps


traced(halve_until_small, floats(N, W), formats=EVERY_FORMAT)


def loop_that_never_runs(x):
    while x.abs().max() > 10:
        x = x / 2
    return x * 2


traced(loop_that_never_runs, floats(N, W))


def nested_loops_with_break(x, count):
    total = paddle.zeros_like(x)
    for i in range(count):
        for j in range(i + 1):
            if j > 2:
                break
            total = total + x * j.cast("float32")
    return total


traced(nested_loops_with_break, floats(N, W), integers(low=3, high=6), formats=EVERY_FORMAT)


def growing_value(x, count):
    y = x * 2
    for _ in range(count):
        y = paddle.concat([y, y[:, -1:] * 0.5 + 1], 1)
    return y


traced(growing_value, floats(N, 1), integers(low=2, high=6), formats=EVERY_FORMAT)


def first_set_inside_a_loop(x, count):
    for i in range(count):
        last = x[:, i] * 2
    return last


traced(first_set_inside_a_loop, floats(N, W), integers(low=2, high=6), formats=EVERY_FORMAT)


def assignment_in_a_loop(x, count):
    out = paddle.zeros_like(x)
    for i in range(count):
        out[:, i] = x[:, i] + out[:, 0]
    return out


traced(assignment_in_a_loop, floats(N, W), integers(low=2, high=6), formats=EVERY_FORMAT)


def list_in_a_loop(x):
    rows = []
    for i in range(paddle.shape(x)[0]):
        rows.append(x[i:][:2].sum(0, keepdim=True) * 2)
    return paddle.concat(rows), paddle.concat(rows, 1), paddle.stack(rows, 1), rows[1], rows[-1]


traced(list_in_a_loop, floats(H, 3), formats=EVERY_FORMAT)


def list_of_ragged_tensors(x):
    rows, columns = [], []
    for i in range(paddle.shape(x)[0]):
        rows.append(x[: i + 1])
        columns.append(x[:, i:])
    return paddle.concat(rows), paddle.concat(columns, 1), rows[2]


traced(list_of_ragged_tensors, floats(H, W), formats="legacy")


def list_filled_in_a_branch(x):
    kept = [x.sum(0)]
    for i in range(paddle.shape(x)[0]):
        if paddle.gather(x, i).sum() > 0:
            kept.append(paddle.gather(x, i) + kept[-1])
    return paddle.stack(kept)


traced(list_filled_in_a_branch, floats(H, W), formats="pir")


def list_popped_and_sliced(x):
    rows = []
    for i in range(paddle.shape(x)[0]):
        rows.append(x[i])
    last = rows.pop()
    return last, paddle.stack(rows), paddle.stack(rows[1:3])


traced(list_popped_and_sliced, floats(H, W))


def array_by_hand(x, y):
    array = create_array("float32")
    for position, value in ((0, x), (1, y), (2, x * 2), (0, y * 3)):
        array_write(value, paddle.full([1], position, "int64"), array)
    joined = paddle.tensor.manipulation.tensor_array_to_tensor(array, 0)[0]
    return joined, array_length(array), array_read(array, paddle.full([1], 2, "int64"))


case("array_by_hand", array_by_hand, floats(N, 3), floats(N, 3))
case("ragged_array_by_hand", array_by_hand, floats(N, 3), floats(H, 3), formats="legacy")


def array_copied(x):
    array = array_write(x, paddle.zeros([1], "int64"))
    copy = paddle.assign(array)
    array_write(x * 2, paddle.ones([1], "int64"), array)
    return array_length(array), array_length(copy), array_read(copy, paddle.zeros([1], "int64"))


case("array_copied", array_copied, floats(N, 3), formats=EVERY_FORMAT)


def switch(x, choice):
    return paddle.static.nn.switch_case(choice, {0: lambda: x * 2, 2: lambda: x.exp()}, lambda: -x)


case(
    "switch",
    lambda x, a, b: [switch(x, a), switch(x, b)],
    floats(N, W),
    np.array([2], "int32"),
    np.array([1], "int32"),
)
