"""The ops around an object detector's network."""

from __future__ import annotations

from sampan.formats.legacy.rule import direct

direct("prior_box", None, "Input Image", "Boxes Variances")
direct("anchor_generator", None, "Input", "Anchors Variances")
direct("box_coder", None, "PriorBox PriorBoxVar TargetBox", "OutputBox")
direct("box_clip", None, "Input ImInfo", "Output")
direct("yolo_box", None, "X ImgSize", "Boxes Scores")

direct(
    "generate_proposals_v2",
    "generate_proposals",
    "Scores BboxDeltas ImShape Anchors Variances",
    "RpnRois RpnRoiProbs RpnRoisNum",
    pre_nms_top_n="pre_nms_topN",
    post_nms_top_n="post_nms_topN",
)
direct("distribute_fpn_proposals", None, "FpnRois RoisNum", "MultiFpnRois* MultiLevelRoIsNum* RestoreIndex")
direct(
    "collect_fpn_proposals",
    None,
    "MultiLevelRois MultiLevelScores MultiLevelRoIsNum",
    "FpnRois RoisNum",
    post_nms_topn="post_nms_topN",
)

direct("roi_align", None, "X ROIs RoisNum")
direct("roi_pool", None, "X ROIs RoisNum", "Out Argmax")
direct("psroi_pool", None, "X ROIs RoisNum")

direct("matrix_nms", None, "BBoxes Scores", "Out Index RoisNum")
direct("nms", None, "Boxes", "KeepBoxesIdxs", threshold="iou_threshold")
