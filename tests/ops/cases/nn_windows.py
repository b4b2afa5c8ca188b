"""Convolution and pooling."""

import paddle
import paddle.nn.functional as F

from ops.layers import TALL, channels_last, images, volumes, weights
from ops.table import Dynamic, N, case, floats, legacy_op

case(
    "conv2d",
    lambda x: [
        F.conv2d(x, weights(5, 4, 3, 3), weights(5), padding=1),
        F.conv2d(x, weights(5, 4, 1, 1), stride=2),
        F.conv2d(x, weights(6, 2, 2, 3), stride=(2, 1), padding=[0, 1, 2, 0], dilation=(1, 2), groups=2),
        F.conv2d(x, weights(5, 4, 3, 2), stride=(2, 3), padding="SAME"),
        F.conv2d(x, weights(5, 4, 2, 2), padding="SAME", dilation=2),
        F.conv2d(x, weights(5, 4, 3, 3), padding="VALID"),
        F.conv2d(channels_last(x), weights(5, 4, 3, 3), padding=(1, 2), data_format="NHWC"),
    ],
    images(),
)
case("conv2d_fed_filter", lambda x, w: F.conv2d(x, w, padding=1), images(), floats(3, 4, 3, 3))
case(
    "depthwise_conv2d",
    lambda x: [
        F.conv2d(x, weights(4, 1, 3, 3), padding=1, groups=4),
        F.conv2d(x, weights(8, 1, 5, 3), stride=(2, 1), padding=2, dilation=(1, 2), groups=4),
    ],
    images(),
)
case(
    "conv1d",
    lambda x: [
        F.conv1d(x, weights(5, 4, 3), weights(5), stride=2, padding=1),
        F.conv1d(channels_last(x), weights(4, 1, 3), padding="SAME", groups=4, data_format="NLC"),
        F.conv1d_transpose(x, weights(4, 3, 4), stride=2, padding=1),
    ],
    floats(N, 4, TALL),
)
case(
    "conv3d",
    lambda x: [
        F.conv3d(x, weights(3, 4, 3, 3, 3), weights(3), padding=1),
        F.conv3d(
            x, weights(4, 2, 2, 1, 3), stride=(2, 1, 2), padding=(1, 0, 1), dilation=(2, 1, 1), groups=2
        ),
        F.conv3d(channels_last(x), weights(3, 4, 2, 3, 2), stride=2, padding="SAME", data_format="NDHWC"),
    ],
    volumes(),
)
case(
    "conv2d_transpose",
    lambda x: [
        F.conv2d_transpose(x, weights(4, 3, 2, 2), weights(3), stride=2),
        F.conv2d_transpose(x, weights(4, 3, 3, 3), stride=2, padding=1, output_padding=1),
        F.conv2d_transpose(x, weights(4, 3, 4, 5), stride=(2, 3), padding=[1, 2, 4, 0], groups=2),
        F.conv2d_transpose(x, weights(4, 3, 3, 2), stride=(1, 2), padding=(1, 0), dilation=(2, 3)),
        F.conv2d_transpose(x, weights(4, 3, 1, 2), stride=3, padding=(3, 1)),
        F.conv2d_transpose(x, weights(4, 3, 3, 3), stride=2, padding="SAME"),
        F.conv2d_transpose(channels_last(x), weights(4, 2, 3, 3), stride=2, data_format="NHWC"),
    ],
    images(),
)
case(
    "conv2d_transpose_output_size",
    lambda x: F.conv2d_transpose(x, weights(4, 3, 3, 3), stride=2, output_size=[8, 9]),
    floats(N, 4, 3, 4),
)
case(
    "depthwise_conv2d_transpose",
    lambda x: F.conv2d_transpose(x, weights(4, 1, 4, 4), stride=2, padding=1, groups=4),
    images(),
)
case(
    "conv3d_transpose",
    lambda x: [
        F.conv3d_transpose(x, weights(4, 2, 2, 2, 2), stride=2),
        F.conv3d_transpose(
            x, weights(4, 1, 3, 2, 3), stride=(2, 1, 2), padding=1, dilation=(1, 2, 1), groups=2
        ),
        F.conv3d_transpose(x, weights(4, 2, 3, 3, 1), stride=2, output_padding=1),
    ],
    volumes(),
)


def deformable(x, offset, mask):
    convolve = paddle.vision.ops.deform_conv2d
    return [
        convolve(x, offset, weights(6, 2, 3, 2), weights(6), (2, 1), (1, 1), (1, 2), 2, 2, mask),
        convolve(x, offset[:, :12], weights(3, 4, 3, 2), None, (2, 1), (1, 1), (1, 2)),
    ]


_ROWS, _COLUMNS = Dynamic(5, 6), Dynamic(10, 7)
case(
    "deformable_conv",
    deformable,
    images(),
    floats(Dynamic(2, 1), 24, _ROWS, _COLUMNS, low=-3, high=3),
    floats(Dynamic(2, 1), 12, _ROWS, _COLUMNS, low=0, high=1),
)

case(
    "max_pool2d",
    lambda x: [
        F.max_pool2d(x, 3, 2, 1),
        F.max_pool2d(x, (2, 3), (2, 1), [0, 1, 1, 0]),
        F.max_pool2d(x, 3, 2, ceil_mode=True),
        F.max_pool2d(x, 2, 1, "SAME"),
        F.max_pool2d(channels_last(x), 3, 2, "SAME", data_format="NHWC"),
    ],
    images(),
)
case(
    "avg_pool2d",
    lambda x: [
        F.avg_pool2d(x, 2),
        *(F.avg_pool2d(x, 3, 2, 1, ceil, exclusive) for ceil in (False, True) for exclusive in (False, True)),
        F.avg_pool2d(x, 3, 1, [0, 1, 2, 0], exclusive=False),
        F.avg_pool2d(x, (2, 3), 2, "SAME"),
        F.avg_pool2d(x, 2, divisor_override=3),
    ],
    images(),
)
case(
    "pool2d_window_as_large_as_the_image",
    lambda x: [F.max_pool2d(x, 2, 2), F.avg_pool2d(x, (3, 4), 3), F.avg_pool2d(x, (2, 4))],
    floats(N, 3, Dynamic(1, 2), 4),
)
case(
    "pool2d_global",
    lambda x: [
        legacy_op("pool2d", {"X": x}, pooling_type=kind, ksize=[2, 2], paddings=[1, 1], global_pooling=True)
        for kind in ("max", "avg")
    ],
    images(),
    formats="legacy",
)
case(
    "adaptive_pool2d",
    lambda x: [
        *(F.adaptive_avg_pool2d(x, size) for size in (1, (3, 5), (1, 4), (13, 1))),
        F.adaptive_avg_pool2d(channels_last(x), 2, "NHWC"),
        F.adaptive_max_pool2d(x, 1),
        F.adaptive_max_pool2d(x, (4, 3), return_mask=True),
    ],
    images(),
)
case(
    "pool1d",
    lambda x: [
        F.max_pool1d(x, 3, 2, 1),
        F.avg_pool1d(x, 2, 2, ceil_mode=True),
        F.adaptive_avg_pool1d(x, 5),
        F.adaptive_max_pool1d(x, 4),
    ],
    floats(N, 4, TALL),
)
case(
    "pool3d",
    lambda x: [
        F.max_pool3d(x, 3, 2, 1),
        F.avg_pool3d(x, (2, 3, 2), 2, (0, 1, 0), ceil_mode=True),
        F.avg_pool3d(channels_last(x), 3, 2, 1, exclusive=False, data_format="NDHWC"),
        F.adaptive_avg_pool3d(x, 1),
        F.adaptive_avg_pool3d(x, (2, 3, 4)),
        F.adaptive_max_pool3d(x, (2, 3, 4), return_mask=True),
    ],
    volumes(2),
)
case(
    "lp_pool2d",
    lambda x: [
        F.lp_pool2d(x, 2, 2),
        F.lp_pool2d(x.abs(), 1.5, 3, 2, 1, ceil_mode=True),
        F.lp_pool2d(x, float("inf"), 2),
        F.lp_pool2d(channels_last(x), 4, 2, data_format="NHWC"),
    ],
    images(),
)
case(
    "max_pool_with_index",
    lambda x, y: [
        F.max_pool2d(x, 3, 2, 1, return_mask=True),
        F.max_pool2d(x.round(), (2, 3), 2, return_mask=True, ceil_mode=True),
        F.max_pool3d(y, 2, 2, 1, return_mask=True),
    ],
    images(),
    volumes(2),
)
case(
    "fractional_max_pool",
    lambda x, y: [
        F.fractional_max_pool2d(x, (4, 3), random_u=0.3, return_mask=True),
        F.fractional_max_pool2d(x, 3, 2, random_u=0.7, return_mask=True),
        F.fractional_max_pool3d(y, (2, 3, 2), random_u=0.6, return_mask=True),
    ],
    images(),
    volumes(2),
)


def unpooled(x, y):
    image, volume = F.max_pool2d(x, 2, return_mask=True), F.max_pool3d(y, 2, return_mask=True)
    return [
        F.max_unpool2d(*image, 2),
        F.max_unpool2d(*image, 2, output_size=[7, 9]),
        F.max_unpool3d(*volume, 2),
    ]


case("unpool", unpooled, floats(N, 3, 6, 8), floats(N, 2, 4, 2, 6))
