"""What the cases of network layers share."""

import numpy as np
import paddle
import paddle.nn.functional as F

from ops.table import Dynamic, Input, floats, legacy_op

#: Sizes large enough for a dilated window, one odd and one even in each run.
TALL, WIDE = Dynamic(9, 12), Dynamic(10, 7)


#: Paddle has no CPU kernel for these, so `test_layers.py` compares them with what they stand for.
GPU_ONLY = {"flash_attn", "fused_softmax_mask_upper_triangle", "rms_norm", "sync_batch_norm"}


def images(channels=4):
    return floats(Dynamic(2, 1), channels, TALL, WIDE)


def volumes(channels=4):
    return floats(Dynamic(2, 1), channels, Dynamic(5, 6), Dynamic(6, 7), Dynamic(7, 5))


def weights(*shape, low=-0.5, high=0.5, dtype="float32"):
    """A stored parameter, so that it is a constant to the compiler."""
    return paddle.create_parameter(shape, dtype, default_initializer=paddle.nn.initializer.Uniform(low, high))


def channels_last(x):
    return x.transpose([0, *range(2, x.ndim), 1])


def boxes(*shape, extent=1.0):
    """Corners of boxes that often overlap, mostly inside a square of side `extent`."""

    def draw(generator, sizes):
        centres, reach = (
            generator.uniform(0.1, 0.9, [*sizes[:-1], 2]),
            generator.uniform(0.03, 0.35, [*sizes[:-1], 2]),
        )
        return np.concatenate([centres - reach, centres + reach], -1) * extent

    return Input((*shape, 4), "float32", draw)


def functional(name):
    """A function of `paddle.nn.functional`, or the op that it wrote before it came to write only PIR."""

    def grid_sample(x, grid, mode, padding_mode="zeros", align_corners=True):
        attrs = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
        return legacy_op("grid_sampler", {"X": x, "Grid": grid}, "Output", **attrs)

    def activation(x, **attrs):
        return legacy_op(name, {"X": x}, **attrs)

    older = {"grid_sample": grid_sample, "gelu": activation, "sigmoid": activation, "softplus": activation}
    return getattr(F, name) if paddle.base.framework.in_pir_mode() or name not in older else older[name]


def raw_op(type, inputs, outputs="Out", /, *, read=1, dtype_of_outputs=None, **attrs):
    """The first results of an op without a Python function. Give inputs and attributes in PIR's order."""
    if paddle.base.framework.in_pir_mode():
        results = getattr(paddle._C_ops, type)(*inputs.values(), *attrs.values())
    else:
        given = {slot: x for slot, x in inputs.items() if x is not None}
        results = legacy_op(type, given, outputs, dtype_of_outputs=dtype_of_outputs, **attrs)
    results = paddle.utils.flatten(results)
    return results[0] if read == 1 else results[:read]
