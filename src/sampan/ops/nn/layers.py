"""Embeddings, dense layers and dropout."""

from __future__ import annotations

from sampan import prims
from sampan.base.dtypes import u8
from sampan.base.errors import SampanError
from sampan.ir import Value, sizes
from sampan.ops.common import insert_axis
from sampan.ops.nn.activations import relu
from sampan.ops.nn.layout import expect_one_of, expect_rank
from sampan.ops.registry import Number, op


@op
def embedding(x: Value, weight: Value, *, padding_idx: int = -1, sparse: bool = False) -> Value:
    """Look up a row of a table for each id.

    Args:
        x: The ids. One outside the table is an error.
        weight: The table, `[ids, features]`.
        padding_idx: The id that gives zeros, or -1 for none.
        sparse: Whether training keeps a sparse gradient. It has no effect on the result.

    Returns:
        out: The shape of `x`, with the features as a further axis.
    """
    expect_rank(weight, 2, what="the table")
    rows = prims.gather(weight, x)
    return rows if padding_idx == -1 else prims.where(insert_axis(prims.equal(x, padding_idx), -1), 0, rows)


@op
def dropout(
    x: Value,
    seed_tensor: Value | None,
    p: Number,
    *,
    is_test: bool = False,
    mode: str = "downgrade_in_infer",
    seed: int = 0,
    fix_seed: bool = False,
) -> tuple[Value, Value]:
    """What dropout leaves for inference: nothing, or a constant factor.

    Args:
        x: The input.
        seed_tensor: The seed for training.
        p: The probability with which training drops an element.
        is_test: Whether the model was exported for inference. It must be, unless `p` is 0.
        mode: "downgrade_in_infer" multiplies by `1 - p`; "upscale_in_train" leaves `x` as it is.
        seed: The seed for training, without `seed_tensor`.
        fix_seed: Whether training uses `seed`.

    Returns:
        out: `x`, perhaps scaled.
        mask: 1 for each element that is kept, which is all of them.
    """
    expect_one_of("mode", mode, ("downgrade_in_infer", "upscale_in_train"))
    if not is_test and p != 0:
        raise SampanError("dropout is random in training mode: export the model after calling eval()")
    return x * (1 - p) if mode == "downgrade_in_infer" and p != 0 else x, prims.full(x.shape, 1, u8)


@op
def linear_v2(input: Value, weight: Value, bias: Value, *, transpose_weight: bool = False) -> Value:
    """`input @ weight + bias`.

    Args:
        input: Features along the last axis.
        weight: `[inputs, outputs]`.
        bias: A shift for each output, or one for all.
        transpose_weight: Whether `weight` is `[outputs, inputs]`.

    Returns:
        out: The outputs along the last axis.
    """
    expect_rank(weight, 2, what="the weight")
    weight = prims.transpose(weight, [1, 0]) if transpose_weight else weight
    product = prims.matmul(prims.expand_rank(input, 2), weight)
    return prims.reshape(product, (*input.shape[:-1], weight.shape[1])) + bias


@op
def fc(
    input: Value,
    w: Value,
    bias: Value | None,
    *,
    in_num_col_dims: int = 1,
    activation_type: str = "",
    padding_weights: bool = False,
) -> Value:
    """A dense layer over the flattened trailing axes, as Paddle's optimiser writes it.

    Args:
        input: The features.
        w: `[inputs, outputs]`.
        bias: A shift for each output.
        in_num_col_dims: How many leading axes are kept.
        activation_type: "relu", or empty for none.
        padding_weights: Whether `w` ends in four unused rows and columns.

    Returns:
        out: The leading axes, and then the outputs.
    """
    expect_rank(w, 2, what="the weight")
    expect_one_of("activation_type", activation_type, ("", "relu"))
    if padding_weights:
        w = prims.view(w, [size - 4 for size in w.shape], lambda *index: index)
    kept, flattened = input.shape[:in_num_col_dims], input.shape[in_num_col_dims:]
    rows = prims.matmul(prims.reshape(input, (sizes.product(kept), sizes.product(flattened))), w)
    rows = rows if bias is None else rows + bias
    return prims.reshape(relu(rows) if activation_type else rows, (*kept, w.shape[1]))


@op
def bilinear(x: Value, y: Value, weight: Value, bias: Value | None) -> Value:
    """`x @ weight[k] @ y + bias[k]` for each output `k`.

    Args:
        x: `[N, left]`.
        y: `[N, right]`.
        weight: `[outputs, left, right]`.
        bias: `[1, outputs]`.

    Returns:
        out: `[N, outputs]`.
    """
    expect_rank(x, 2)
    expect_rank(weight, 3, what="the weight")
    outputs, left, right = weight.shape
    halves = prims.matmul(x, prims.reshape(prims.move_axis(weight, 1, 0), (left, outputs * right)))
    y = prims.with_shape(y, (x.shape[0], right))
    terms = prims.reshape(halves, (x.shape[0], outputs, right)) * insert_axis(y, 1)
    out = prims.reduce(terms, prims.add, [2], keep=False)
    return out if bias is None else out + bias
