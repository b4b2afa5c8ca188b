"""The ops around an object detector's network. Importing a module registers its ops."""

from sampan.ops.detection import anchors, boxes, proposals, regions, suppression

__all__ = ["anchors", "boxes", "proposals", "regions", "suppression"]
