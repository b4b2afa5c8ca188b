"""Where values live: buffers, the windows of them that values occupy, and the memory behind them."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache

from sampan.base.abi import ALIGNMENT
from sampan.base.dtypes import Array, DType
from sampan.ir import Shape, Size, sizes


class Slot:
    """Memory that the runtime grows on request: an arena, a feed, a fetch, or the state of a loop."""


@dataclass(eq=False)
class Buffer:
    """A row-major tensor in memory. Unless it holds a `constant` or has its own `slot`, it is planned."""

    shape: Shape
    dtype: DType
    constant: Array | None = None
    slot: Slot | None = None
    #: Elements of `fill` around each axis, so that windows can be read with no bounds checks.
    margins: list[tuple[Size, Size]] = field(default_factory=list)
    fill: float | None = None
    #: The axes along which several values share it.
    joined: set[int] = field(default_factory=set)
    #: If it is a strip, which holds one tile's part in a thread's own memory: the most that it holds.
    strip: Shape | None = None
    #: Unused elements after each run of the last axis.
    gap: int = 0

    def __post_init__(self) -> None:
        self.margins = self.margins or [(0, 0)] * len(self.shape)

    @property
    def is_planned(self) -> bool:
        return self.constant is None and self.slot is None

    @property
    def padded_shape(self) -> Shape:
        return tuple(size + before + after for size, (before, after) in zip(self.shape, self.margins))

    @property
    def extents(self) -> Shape:
        extents = self.strip or self.padded_shape
        return (*extents[:-1], extents[-1] + self.gap) if extents else ()

    @property
    def strides(self) -> Shape:
        return _strides(self.extents)

    @property
    def nbytes(self) -> Size:
        return sizes.product(self.extents) * self.dtype.itemsize

    def offset(self, index: Shape) -> Size:
        """In elements, from index zero."""
        return sizes.total(position * stride for position, stride in zip(index, self.strides, strict=True))


@dataclass(frozen=True)
class Window:
    """A value's place: its element `i` is the buffer's element `start + i`."""

    buffer: Buffer
    start: Shape

    @staticmethod
    def onto(buffer: Buffer) -> Window:
        return Window(buffer, (0,) * len(buffer.shape))

    def index(self, index: Shape) -> Shape:
        return tuple(start + position for start, position in zip(self.start, index, strict=True))


@lru_cache(maxsize=1024)
def _strides(extents: Shape) -> Shape:
    return tuple(sizes.product(extents[axis + 1 :]) for axis in range(len(extents)))


def aligned(nbytes: int) -> int:
    return -(-nbytes // ALIGNMENT) * ALIGNMENT
