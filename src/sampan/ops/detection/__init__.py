"""The ops around an object detector's network. Importing a module registers its ops."""

from sampan.ops.detection import suppression

__all__ = ["suppression"]
