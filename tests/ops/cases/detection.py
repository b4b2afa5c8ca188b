"""The ops around an object detector's network."""

import numpy as np
from paddle.vision import ops

from ops.layers import boxes, raw_op
from ops.table import Dynamic, H, Input, N, W, case, floats, legacy_op

_BOXES = Dynamic(40, 25)
_VARIANCES = [0.1, 0.1, 0.2, 0.3]


def scores(*shape):
    return floats(*shape, low=0, high=1)


#: Ten boxes, shared among the two or three images of `N`.
_COUNTS = Input((N,), "int32", lambda _, shape: [6, 4] if shape == [2] else [3, 2, 5])

case(
    "prior_box",
    lambda x, image: [
        ops.prior_box(x, image, [8.0]),
        ops.prior_box(x, image, [8.0, 12.0], [16.0, 30.0], [2.0, 3.0], flip=True, clip=True),
        ops.prior_box(
            x,
            image,
            [8.0],
            [16.0],
            [1.0, 2.0],
            steps=[4.0, 6.0],
            offset=0.2,
            min_max_aspect_ratios_order=True,
        ),
    ],
    floats(1, 1, H, W),
    floats(1, 1, Dynamic(30, 41), 50),
)
case(
    "anchor_generator",
    lambda x: legacy_op(
        "anchor_generator",
        {"Input": x},
        "Anchors Variances",
        **{"anchor_sizes": [32.0, 64.0], "aspect_ratios": [0.5, 1.0, 2.0], "variances": _VARIANCES},
        **{"stride": [16.0, 8.0], "offset": 0.4},
    ),
    floats(1, 1, H, W),
    formats="legacy",
)
case(
    "box_coder",
    lambda priors, factors, targets, deltas: [
        ops.box_coder(priors, factors, targets),
        ops.box_coder(priors, _VARIANCES, targets, box_normalized=False),
        ops.box_coder(priors, factors, deltas, "decode_center_size"),
        ops.box_coder(priors, _VARIANCES, deltas.transpose([1, 0, 2]), "decode_center_size", False, axis=1),
    ],
    boxes(W, extent=10),
    floats(W, 4, low=0.1, high=0.5),
    boxes(H, extent=10),
    floats(H, W, 4),
)
case(
    "yolo_box",
    lambda x, sizes: [
        ops.yolo_box(x[:, 2:], sizes, [10, 13, 16, 30], 3, 0.4, 8),
        ops.yolo_box(
            x, sizes, [10, 13, 16, 30], 3, 0.2, 16, False, scale_x_y=1.1, iou_aware=True, iou_aware_factor=0.3
        ),
    ],
    floats(N, 18, 4, 3),
    floats(N, 2, low=20, high=60, dtype="int32"),
)


def multiclass_nms(corners, confidence, counts=None, **options):
    attrs = {"score_threshold": 0.3, "nms_top_k": -1, "keep_top_k": -1, "nms_threshold": 0.3}
    attrs |= {"normalized": True, "nms_eta": 1.0, "background_label": -1} | options
    inputs = {"BBoxes": corners, "Scores": confidence, "RoisNum": counts}
    return raw_op("multiclass_nms3", inputs, "Out Index NmsRoisNum", read=3, **attrs)


case(
    "multiclass_nms3",
    lambda corners, confidence: [
        multiclass_nms(corners, confidence),
        multiclass_nms(corners, confidence, nms_top_k=12, keep_top_k=10, background_label=0),
        multiclass_nms(corners, confidence, keep_top_k=300, nms_threshold=0.8, nms_eta=0.9, normalized=False),
        multiclass_nms(corners, (confidence * 4).round(), keep_top_k=7),
        multiclass_nms(corners, confidence, score_threshold=2.0),
    ],
    boxes(N, _BOXES, extent=20),
    scores(N, 3, _BOXES),
)
case(
    "multiclass_nms3_with_a_box_for_each_class",
    lambda *inputs: [multiclass_nms(*inputs), multiclass_nms(*inputs, keep_top_k=4, background_label=1)],
    boxes(10, 3),
    scores(10, 3),
    _COUNTS,
)
case(
    "matrix_nms",
    lambda corners, confidence: [
        ops.matrix_nms(corners, confidence, 0.3, 0.2, -1, -1, return_index=True),
        ops.matrix_nms(corners, confidence, 0.1, 0.3, 12, 9, True, 1.5, -1, False, return_index=True),
        ops.matrix_nms(corners, confidence, 2.0, 0.0, 12, 9, return_index=True),
    ],
    boxes(N, _BOXES, extent=20),
    scores(N, 3, _BOXES),
)
case(
    "nms",
    lambda corners, confidence: [ops.nms(corners), ops.nms(corners, 0.1, confidence)],
    boxes(_BOXES),
    scores(_BOXES),
)

case(
    "generate_proposals",
    lambda *inputs: [
        ops.generate_proposals(*inputs, 30, 8, 0.5, 4.0, return_rois_num=True),
        ops.generate_proposals(*inputs, 1000, 100, 0.7, 0.1, 0.8, pixel_offset=True, return_rois_num=True),
        ops.generate_proposals(*inputs, 30, 8, 0.5, 500.0, return_rois_num=True),
    ],
    scores(N, 2, H, W),
    floats(N, 8, H, W, low=-1, high=1),
    floats(N, 2, low=15, high=25),
    boxes(H, W, 2, extent=20),
    floats(H, W, 2, 4, low=0.2, high=1),
    tolerance=2e-5,
)
case(
    "distribute_fpn_proposals",
    lambda rois, counts: [
        ops.distribute_fpn_proposals(rois, 2, 5, 4, 40, rois_num=counts),
        ops.distribute_fpn_proposals(rois, 1, 2, 2, 30, pixel_offset=True, rois_num=counts),
    ],
    boxes(10, extent=100),
    _COUNTS,
)
case(
    "collect_fpn_proposals",
    lambda fine, coarse, fine_scores, coarse_scores, counts: raw_op(
        "collect_fpn_proposals",
        {
            "MultiLevelRois": [fine, coarse],
            "MultiLevelScores": [fine_scores, coarse_scores],
            "MultiLevelRoIsNum": [counts, counts],
        },
        "FpnRois RoisNum",
        read=2,
        post_nms_topN=17,
    ),
    boxes(10),
    boxes(10),
    scores(10, 1),
    scores(10, 1),
    _COUNTS,
)


def box_clip(rois, count, info):
    """Paddle's op needs a LoD, which proposals get on their way to a level."""
    (level, _), _, _ = ops.distribute_fpn_proposals(rois, 2, 3, 2, 40, rois_num=count)
    return raw_op("box_clip", {"Input": level, "ImInfo": info}, "Output")


case("box_clip", box_clip, boxes(10, extent=30), np.array([10], "int32"), np.array([[37, 50, 2]], "float32"))

_REGIONS = (floats(N, 12, H, W), boxes(10, extent=16), _COUNTS)
case(
    "roi_align",
    lambda *inputs: [
        ops.roi_align(*inputs, 2, 0.5),
        ops.roi_align(*inputs, (3, 2), 0.25, 2, aligned=False),
        ops.roi_align(*inputs, 1, aligned=False),
    ],
    *_REGIONS,
)
case("roi_pool", lambda *inputs: [ops.roi_pool(*inputs, 2, 0.5), ops.roi_pool(*inputs, (3, 2))], *_REGIONS)
case(
    "psroi_pool",
    lambda x, rois, counts: [
        raw_op(
            "psroi_pool",
            {"X": x, "ROIs": rois, "RoisNum": counts},
            **{
                "pooled_height": rows,
                "pooled_width": 2,
                "output_channels": 6 // rows,
                "spatial_scale": scale,
            },
        )
        for rows, scale in ((2, 0.4), (3, 1.0))
    ],
    *_REGIONS,
)
