"""Packs buffers into one block of memory, so that those alive at the same time never overlap."""

from __future__ import annotations

from typing import NamedTuple

from sampan.schedule.buffers import Buffer, aligned
from sampan.schedule.estimates import Estimates


class Berth(NamedTuple):
    """A buffer starts where the last of the buffers `above` ends. That holds for any sizes."""

    buffer: Buffer
    above: tuple[Buffer, ...]


def pack(lifetimes: dict[Buffer, tuple[int, int]], typical: Estimates) -> list[Berth]:
    """Lowest first. The order comes from placing the largest first, at typical sizes, in the lowest gap."""
    size = {buffer: aligned(typical.count(buffer.extents) * buffer.dtype.itemsize) for buffer in lifetimes}
    offsets: dict[Buffer, int] = {}

    def rivals(buffer: Buffer, others: dict[Buffer, int] | dict[Buffer, set[Buffer]]) -> list[Buffer]:
        first, last = lifetimes[buffer]
        return [other for other in others if lifetimes[other][0] <= last and first <= lifetimes[other][1]]

    for buffer in sorted(lifetimes, key=lambda buffer: -size[buffer]):
        offset = 0
        for other in sorted(rivals(buffer, offsets), key=offsets.__getitem__):
            if offsets[other] >= offset + size[buffer]:
                break
            offset = max(offset, offsets[other] + size[other])
        offsets[buffer] = offset

    berths = []
    beneath: dict[Buffer, set[Buffer]] = {}
    for buffer in sorted(offsets, key=offsets.__getitem__):
        lower = rivals(buffer, beneath)
        implied = set().union(*(beneath[other] for other in lower))
        beneath[buffer] = implied.union(lower)
        berths.append(Berth(buffer, tuple(other for other in lower if other not in implied)))
    return berths
