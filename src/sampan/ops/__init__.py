"""Paddle's ops, each defined once over primitives. Importing this package registers them all."""

from sampan.ops import detection, nn, tensor
from sampan.ops.lowering import Lowered, Port, lower
from sampan.ops.registry import Extent, Int, Ints, Number, Sizes, op, registered

__all__ = [
    "Extent", "Int", "Ints", "Lowered", "Number", "Port", "Sizes", "detection", "lower", "nn", "op",
    "registered", "tensor",
]  # fmt: skip
