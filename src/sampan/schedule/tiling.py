"""The cost of running some stages as one chain, and the tile that makes it least."""

from __future__ import annotations

import math
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sampan.base.abi import GRID_AXES
from sampan.base.dtypes import Array
from sampan.ir import Shape, Size, sizes
from sampan.schedule.buffers import Buffer
from sampan.schedule.estimates import L2_RATE, L3_BYTES, L3_RATE, MEMORY_RATE, Estimates
from sampan.schedule.spans import Spans, granules
from sampan.schedule.stages import Product, Stage

_TILE_SIZES = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024, 4096])
#: Cycles of work below which waking another core gains nothing.
WORTH_SHARING = 12_000


class GridAxis(NamedTuple):
    """An axis of the last stage, cut into tiles of at most `most` granules, and further for threads."""

    axis: int
    granule: int
    most: int | None


@dataclass(eq=False)
class Chain:
    stages: list[Stage]
    #: The part of its buffer that each stage provides for a tile.
    spans: dict[Stage, Spans]
    #: In the order in which threads should share them.
    grid: list[GridAxis] = field(default_factory=list)
    #: Estimated, for each element of the last stage.
    cycles: float = 0.0

    @property
    def strips(self) -> list[Buffer]:
        return list(dict.fromkeys(stage.window.buffer for stage in self.stages[:-1]))


#: Of L2, the share that a tile's strips can count on.
_USABLE = 0.75
#: Of the time to move bytes between L2 and L3, the share that arithmetic does not hide: for weights that
#: are fetched again, and for strips that overflow.
_REFETCH, _SPILL = 0.7, 0.5
#: The bytes that the prefetcher needs to pick up each contiguous run.
_RUN_UP = 512
#: For each axis that is cut, a tile's extent. An array stands for many candidates, which are costed at once.
Tile: TypeAlias = dict[int, Any]


class Tiling:
    """`wanted` has the part that a tile reads of each buffer."""

    def __init__(self, chain: Chain, wanted: dict[Buffer, Spans], typical: Estimates) -> None:
        self.chain, self.wanted, self.typical = chain, wanted, typical
        self.final = final = chain.stages[-1]
        self.granules = granules(final, chain.spans)
        self.units = [-(-typical(size) // granule) for size, granule in zip(final.shape, self.granules)]
        whole = {stage: _whole_cycles(stage, typical) for stage in chain.stages}
        self.work = float(sum(whole.values()))

        def repeated(axis: int) -> float:
            return sum(
                whole[stage] for stage in whole if not any(s and s.axis == axis for s in chain.spans[stage])
            )

        #: The axes along which a cut repeats little work. A dynamic one may have any number of cuts.
        self.divisible = [
            axis
            for axis, span in enumerate(chain.spans[final])
            if span and repeated(axis) <= 0.05 * self.work * isinstance(final.shape[axis], int)
        ]
        #: Of the tensors that every tile reads.
        self._weight_bytes = sum(
            typical.count(buffer.padded_shape) * buffer.dtype.itemsize
            for buffer, spans in wanted.items()
            if buffer.constant is not None or not (any(spans) or buffer in chain.strips)
        )
        self.last = len(final.shape) - 1
        capped = [axis for axis in self.divisible if axis < self.last and chain.strips][:3]
        choices = [np.unique(_TILE_SIZES.clip(max=self.units[axis])) * self.granules[axis] for axis in capped]
        candidates = dict(zip(capped, np.meshgrid(*choices, indexing="ij")))
        costs = np.asarray(self._cost(candidates))
        self.tile = {axis: int(extents.flat[costs.argmin()]) for axis, extents in candidates.items()}
        self.cost = (float(costs.min()) + self._shared_cost(candidates, costs)) / 2

    def _shared_cost(self, candidates: Tile, costs: Array) -> float:
        """The cost if several threads must share one sample."""
        least, within = (
            float(costs.min()),
            [n for n in self.divisible if n or isinstance(self.final.shape[0], int)],
        )
        samples = 1 if 0 in within else math.prod(self.units[:1])
        if self.work / samples < 2 * WORTH_SHARING or not self.chain.strips:
            return least
        pieces = math.prod(
            self._count(n, candidates[n]) if n in candidates else self.units[n] for n in within
        )
        idle = np.maximum(self.typical.threads / np.maximum(pieces, 1), 1) - 1
        # Unless the columns can be shared out, each thread reads all the weights: a lot, for a small input.
        rereading = (
            0
            if self.last in self.divisible
            else (self.typical.threads - 1) * self.typical.transfer(self._weight_bytes)
        )
        return float((costs + idle * self.work).min()) + 2 * samples * rereading

    def _box(self, shape: Shape, spans: Spans, tile: Tile) -> list[Any]:
        return [
            np.minimum(tile[span.axis] * float(span.scale) + span.after - span.before, self.typical(size))
            if span and span.axis in tile
            else self.typical(size)
            for size, span in zip(shape, spans)
        ]

    def _strip_bytes(self, tile: Tile) -> list[Any]:
        spans = {stage.window.buffer: self.chain.spans[stage] for stage in self.chain.stages[:-1]}
        return [math.prod(self._box(b.padded_shape, spans[b], tile)) * b.dtype.itemsize for b in spans]

    def _count(self, axis: int, cap: Any) -> Any:
        """Tiles along an axis. A dynamic size is seldom a multiple of the cap, whatever its typical value."""
        count = self.units[axis] * self.granules[axis] / cap
        return (
            np.ceil(count) if isinstance(self.final.shape[axis], int) else np.where(count > 1, count + 0.5, 1)
        )

    def _cost(self, caps: Tile) -> Any:
        chain, typical, room = self.chain, self.typical, _USABLE * self.typical.target.l2
        counts = {axis: self._count(axis, cap) for axis, cap in caps.items()}
        tile = {axis: self.units[axis] * self.granules[axis] / count for axis, count in counts.items()}
        cycles = sum(
            stage.cycles(self._box(stage.shape, chain.spans[stage], tile), typical) for stage in chain.stages
        )

        weights = self._weight_bytes
        cycles = cycles + self._traffic(
            self.final.window.buffer, self.final.shape, chain.spans[self.final], tile
        )
        for buffer, spans in self.wanted.items():
            if any(spans) and buffer.constant is None and buffer not in chain.strips:
                cycles = cycles + self._traffic(buffer, buffer.padded_shape, spans, tile)

        # Each stage reads one strip and writes the next, while the weights should stay for the next tile.
        strips = self._strip_bytes(tile)
        live = np.max(np.broadcast_arrays(0, *strips, *map(np.add, strips, strips[1:])), 0)
        spilled, evicted = (np.clip(nbytes / room - 1, 0, 1) for nbytes in (live, live + weights))
        cycles = cycles + 2 * sum(strips) * (0.25 / L2_RATE + _SPILL * spilled / L3_RATE)
        cycles = cycles + 2 * np.maximum(live - L3_BYTES / 2, 0) / MEMORY_RATE
        tiles = math.prod(counts.values())
        refetching = evicted * _REFETCH * weights / L3_RATE * (2 if weights > L3_BYTES else 1)
        return tiles * cycles + typical.transfer(weights) + (tiles - 1) * refetching + self._footprint(caps)

    def _footprint(self, caps: Tile) -> Any:
        """A charge for large buffers, so that a page twenty times the typical one still fits in memory."""

        def area_bytes(stage: Stage, capped: Container[int]) -> int:
            """Its typical size, if that grows with both the height and the width."""
            spans = zip(stage.shape[1:], self.chain.spans[stage][1:])
            free = [
                size for size, span in spans if not (isinstance(size, int) or (span and span.axis in capped))
            ]
            return (len(free) > 1) * self.typical.count(stage.shape) * stage.window.buffer.dtype.itemsize

        if any(area_bytes(stage, caps) for stage in self.chain.stages[:-1]):
            return math.inf
        held = [area_bytes(self.final, ()), self.typical.threads * sum(self._strip_bytes(caps))]
        return sum(nbytes / 4 * np.minimum(nbytes / L3_BYTES, 4) for nbytes in held)

    def _traffic(self, buffer: Buffer, shape: Shape, spans: Spans, tile: Tile) -> Any:
        """The time for a tile to read or write its part of a full-size tensor."""
        box, whole = self._box(shape, spans, tile), self.typical.count(shape)
        cut = max((axis for axis, span in enumerate(spans) if span and span.axis in tile), default=0)
        run = math.prod(box[cut:]) * buffer.dtype.itemsize
        return (
            self.typical.transfer(whole * buffer.dtype.itemsize)
            * math.prod(box)
            / whole
            * (1 + _RUN_UP / run)
        )

    def adopt(self) -> Chain:
        """Fix the grid, and shrink the buffers between the stages to strips."""
        chain, final = self.chain, self.final
        caps = {
            axis: size
            for axis, size in self._roomy_tile().items()
            if not sizes.at_least(size, final.shape[axis])
        }
        chain.grid = [
            GridAxis(axis, self.granules[axis], caps[axis] // self.granules[axis] if axis in caps else None)
            for axis in self._grid_axes(caps)
        ]
        cut = {grid.axis for grid in chain.grid}
        chain.spans = {
            stage: tuple(s if s and s.axis in cut else None for s in spans)
            for stage, spans in chain.spans.items()
        }
        for stage in chain.stages[:-1]:
            buffer = stage.window.buffer
            buffer.strip = tuple(
                _at_most(int(caps[span.axis] * span.scale) + span.after - span.before, size)
                if span and span.axis in caps
                else size
                for size, span in zip(buffer.padded_shape, chain.spans[stage])
            )
        chain.cycles = self.work / self.typical.count(final.shape)
        return chain

    def _roomy_tile(self) -> dict[int, int]:
        """A dynamic size may be larger than is typical. Its tiles may grow while the strips stay in cache."""
        tile, nbytes = dict(self.tile), sum(self._strip_bytes(self.tile))
        for axis in reversed(tile):
            if (
                not isinstance(self.final.shape[axis], int)
                and tile[axis] >= self.units[axis] * self.granules[axis]
            ):
                # Somewhat more than is typical should not mean twice the tiles.
                factor = min(max(_USABLE * self.typical.target.l2 / max(nbytes, 1), 1.25 if axis else 1), 64)
                tile[axis] = int(self.units[axis] * factor) * self.granules[axis]
                nbytes *= factor
        return tile

    def _grid_axes(self, caps: dict[int, int]) -> list[int]:
        # Cutting every layer the same way leaves a thread's inputs in its own cache: samples first, then
        # rows, unless the image is much wider than it is high.
        final, order = self.final, list(self.divisible)
        extents = list(map(self.typical, final.shape))
        if len(extents) == 4 and extents[2] >= 2 * extents[1]:
            order.sort(key=[0, 2, 1, 3].index)
        if self.work < WORTH_SHARING and all(isinstance(size, int) for size in final.shape):
            return list(caps)
        rows, columns = self.typical.count(final.shape[:-1]), self.typical.count(final.shape[-1:])
        if isinstance(final, Product) and self.last in order and columns > 8 * rows:
            # The weights far outweigh the rows, so each thread should read only some.
            order.sort(key=lambda axis: axis != self.last)
        chosen: list[int] = []
        for axis in order:
            enough = math.prod(self.units[n] for n in chosen) >= 24
            if axis in caps or (not enough and len({*chosen, *caps}) < GRID_AXES):
                chosen.append(axis)
        return chosen


def _whole_cycles(stage: Stage, typical: Estimates) -> float:
    """With few rows, a product takes as long as fetching its weights."""
    weights = sum(load.buffer.constant.nbytes for load in stage.loads if load.buffer.constant is not None)
    return max(float(stage.cycles(list(map(typical, stage.shape)), typical)), weights / L3_RATE)


def _at_most(extent: int, size: Size) -> int:
    return max(min(extent, size) if isinstance(size, int) else extent, 0)
