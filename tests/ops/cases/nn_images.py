"""Normalising, resizing, sampling and rearranging images."""

import numpy as np
import paddle
import paddle.nn.functional as F

from ops.layers import TALL, channels_last, functional, images, raw_op, volumes, weights
from ops.table import Dynamic, H, N, W, case, floats, legacy_op


def batch_norm(x, data_format="NCHW", **options):
    statistics = weights(4), weights(4, low=0.5, high=2)
    return F.batch_norm(x, *statistics, weights(4), weights(4), data_format=data_format, **options)


case(
    "batch_norm",
    lambda x, rows, volume: [
        batch_norm(x),
        batch_norm(channels_last(x), "NHWC", epsilon=1e-3),
        batch_norm(rows, "NC"),
        batch_norm(volume, "NCDHW"),
        F.batch_norm(x, weights(4), weights(4, low=0.5, high=2)),
    ],
    images(),
    floats(N, 4),
    volumes(),
)
case("batch_norm_by_own_statistics", lambda x: batch_norm(x, use_global_stats=False), images(), formats="pir")
case(
    "layer_norm",
    lambda x: [
        F.layer_norm(x, 6, weights(6), weights(6)),
        F.layer_norm(x, [3, 6], weights(18), None, 1e-3),
        F.layer_norm(x, 6),
    ],
    floats(N, W, 3, 6),
)
case(
    "instance_norm",
    lambda x, y: [F.instance_norm(x, weight=weights(4), bias=weights(4)), F.instance_norm(y, eps=0.1)],
    images(),
    floats(N, 3, W),
)
case(
    "group_norm",
    lambda x, y: [
        F.group_norm(x, 2, weight=weights(6), bias=weights(6)),
        F.group_norm(channels_last(x), 3, epsilon=0.1, weight=weights(6), data_format="NHWC"),
        F.group_norm(y, 1, data_format="NCL"),
    ],
    images(6),
    floats(N, 4, W),
)
case(
    "affine_channel",
    lambda x: [
        raw_op("affine_channel", {"X": y, "Scale": weights(4), "Bias": weights(4)}, data_layout=layout)
        for y, layout in ((x, "NCHW"), (channels_last(x), "NHWC"))
    ],
    images(),
)
case("norm", lambda x: raw_op("norm", {"X": x}, "Out Norm", axis=1, epsilon=0.01, is_test=True), images())
case(
    "lrn",
    lambda x: [
        legacy_op("lrn", {"X": y}, "Out MidOut", n=n, k=1.5, alpha=0.3, beta=0.6, data_format=layout)[0]
        for y, n, layout in ((x, 5, "NCHW"), (channels_last(x), 3, "NHWC"))
    ],
    images(6),
    formats="legacy",
)
case("local_response_norm", lambda x: F.local_response_norm(x, 3, alpha=0.3), floats(N, 6, 4, 5))
case(
    "spectral_norm",
    lambda w: [
        raw_op(
            "spectral_norm",
            {"Weight": w, "U": weights(rows), "V": weights(24 // rows)},
            dim=dim,
            power_iters=n,
            eps=1e-12,
        )
        for dim, rows, n in ((0, 4, 1), (1, 3, 3))
    ],
    floats(4, 3, 2),
)

_ALIGNMENTS = [{}, {"align_mode": 1}, {"align_corners": True}]
case(
    "nearest_interp",
    lambda x: [
        *(F.interpolate(x, scale_factor=factor) for factor in (2, 3, [1, 4], 0.5, 1.5, 0.7, [1.3, 2.2])),
        *(F.interpolate(x, size=size) for size in ([18, 20], [5, 13], [1, 1])),
        F.interpolate(channels_last(x), scale_factor=2, data_format="NHWC"),
    ],
    images(2),
)
case(
    "nearest_interp_align_corners",
    lambda x: raw_op(
        "nearest_interp",
        {"X": x, "OutSize": None, "SizeTensor": None, "Scale": None},
        **{"data_layout": "NCHW", "out_d": -1, "out_h": 14, "out_w": 4, "scale": []},
        **{"interp_method": "nearest", "align_corners": True, "align_mode": 1},
    ),
    images(2),
    formats="pir",
)
case(
    "bilinear_interp",
    lambda x: [
        F.interpolate(x, mode="bilinear", **size, **alignment)
        for size in ({"scale_factor": 2}, {"scale_factor": [0.7, 1.3]}, {"size": [9, 17]}, {"size": [1, 3]})
        for alignment in _ALIGNMENTS
    ],
    images(2),
)
case(
    "interp_to_sizes_known_at_run_time",
    lambda x, y, size, factor: [
        F.interpolate(x, size=paddle.shape(y)[2:], mode="bilinear"),
        F.interpolate(x, size=[paddle.shape(x)[2] * 2, paddle.shape(y)[3]]),
        F.interpolate(x, size=size, mode="bilinear", align_corners=True),
        F.interpolate(x, scale_factor=factor, mode="bilinear"),
    ],
    images(2),
    floats(1, 1, H, W),
    np.array([6, 11], "int32"),
    np.array([1.6], "float32"),
)
case(
    "bicubic_interp",
    lambda x: [
        F.interpolate(x, scale_factor=2, mode="bicubic"),
        F.interpolate(x, size=[5, 16], mode="bicubic", align_corners=True),
        F.interpolate(channels_last(x), size=[1, 4], mode="bicubic", data_format="NHWC"),
    ],
    images(2),
)
case(
    "interp_antialias",
    lambda x: [
        F.interpolate(x, mode=mode, antialias=True, **size)
        for mode in ("bilinear", "bicubic")
        for size in ({"size": [3, 4]}, {"scale_factor": [0.5, 1.5]}, {"size": [4, 13], "align_corners": True})
    ],
    images(2),
    formats="pir",
)
case(
    "linear_interp",
    lambda x: [F.interpolate(x, [14], mode="linear", data_format="NCW", **each) for each in _ALIGNMENTS],
    floats(N, 3, TALL),
)
case(
    "trilinear_interp",
    lambda x: [
        *(F.interpolate(x, [3, 9, 8], mode="trilinear", data_format="NCDHW", **each) for each in _ALIGNMENTS),
        F.interpolate(x, scale_factor=2, mode="nearest", data_format="NCDHW"),
    ],
    volumes(2),
)
case("area_interp", lambda x: F.interpolate(x, [4, 3], mode="area"), images(2))

for _mode in ("bilinear", "nearest"):
    for _name, _inputs in {
        "2d": (images(3), floats(Dynamic(2, 1), H, W, 2, low=-3.5, high=3.5)),
        "3d": (volumes(2), floats(Dynamic(2, 1), 2, H, 3, 3, low=-1.5, high=1.5)),
    }.items():
        case(
            f"grid_sample_{_mode}_{_name}",
            lambda x, grid, mode=_mode: [
                functional("grid_sample")(x, grid, mode, padding, corners)
                for padding in ("zeros", "border", "reflection")
                for corners in (False, True)
            ],
            *_inputs,
        )
case(
    "grid_sample_between_cells",
    lambda x, grid: functional("grid_sample")(x, grid, "nearest"),
    floats(1, 1, 5, 5),
    np.linspace(-1.25, 1.25, 22, dtype="float32").reshape(1, 1, 11, 2) // 0.25 * 0.25,
)
case(
    "affine_grid",
    lambda planar, solid, shape: [
        *(F.affine_grid(planar, [2, 1, 4, 5], corners) for corners in (False, True)),
        F.affine_grid(planar, shape, False),
        F.affine_grid(solid, [2, 1, 3, 2, 4]),
    ],
    floats(2, 2, 3),
    floats(2, 3, 4),
    np.array([2, 3, 1, 6], "int32"),
)

_MODES = ("constant", "reflect", "replicate", "circular")
case(
    "pad3d",
    lambda x, volume, widths: [
        *(F.pad(x, [1, 2, 3, 0], mode, 0.5) for mode in _MODES),
        *(F.pad(channels_last(volume), [0, 2, 1, 1, 2, 1], mode, data_format="NDHWC") for mode in _MODES),
        *(F.pad(x, widths, mode) for mode in _MODES),
        F.pad(x[:, :, 0], [2, 1], "reflect", data_format="NCL"),
    ],
    images(2),
    volumes(2),
    np.array([2, 0, 1, 3], "int32"),
)
case(
    "pixel_shuffle",
    lambda x: [F.pixel_shuffle(x, 2), F.pixel_shuffle(channels_last(x), 2, "NHWC")],
    images(12),
)
case(
    "pixel_unshuffle",
    lambda x: [F.pixel_unshuffle(x, 2), F.pixel_unshuffle(channels_last(x), 3, "NHWC")],
    floats(N, 2, 6, 12),
)
case(
    "channel_shuffle",
    lambda x: [
        F.channel_shuffle(x, 2),
        F.channel_shuffle(channels_last(x), 3, "NHWC"),
        raw_op("shuffle_channel", {"X": x}, group=3),
    ],
    images(6),
)
case(
    "temporal_shift",
    lambda x: [F.temporal_shift(x, 3), F.temporal_shift(channels_last(x), 2, 0.35, data_format="NHWC")],
    floats(Dynamic(6, 12), 20, 2, W),
)
case("unfold", lambda x: [F.unfold(x, 3), F.unfold(x, [2, 3], [2, 1], [0, 1, 2, 1], [1, 2])], images(2))
case(
    "fold",
    lambda x, y: [F.fold(x, [4, 5], 2), F.fold(y, [5, 4], [2, 3], [2, 1], 1, [1, 2])],
    floats(2, 8, 12),
    floats(2, 12, 6),
)
