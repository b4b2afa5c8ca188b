"""Groups consecutive stages into chains, which run tile by tile with no full-size tensor in between.

A chain cuts its last stage's result into tiles. For each tile, every earlier stage computes just the part
that is needed, halo included, into a strip that stays in the thread's cache. A cost model weighs the
traffic saved against the halos recomputed and the weights read again, and dynamic programming picks the
cuts. No sum is ever split between tiles, so results do not depend on tiles or threads.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sampan.base.abi import GRID_AXES
from sampan.ir import Size, sizes
from sampan.schedule.buffers import Buffer
from sampan.schedule.estimates import L2_RATE, L3_RATE, Estimates
from sampan.schedule.spans import Span, Spans, granules, reaches, union
from sampan.schedule.stages import Product, Sequential, Stage

_LONGEST_CHAIN = 12
_TILE_SIZES = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024, 4096])
#: Cycles of work below which waking another core gains nothing.
WORTH_SHARING = 12_000


class GridAxis(NamedTuple):
    """An axis of the last stage that is cut: into tiles of at most `most` granules, and further for threads."""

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


def form_chains(stages: list[Stage], used_elsewhere: set[Buffer], typical: Estimates) -> list[Chain]:
    """`used_elsewhere` are the buffers that anything but these stages touches."""
    readers: dict[Buffer, set[int]] = defaultdict(set)
    writers: dict[Buffer, set[int]] = defaultdict(set)
    for number, stage in enumerate(stages):
        writers[stage.window.buffer].add(number)
        for load in stage.loads:
            readers[load.buffer].add(number)
    needs = {stage: [(load.buffer, reaches(stage, load)) for load in stage.loads] for stage in stages}

    best: list[tuple[float, list[_Tiling]]] = [(0.0, [])]
    for last, final in enumerate(stages):
        tiled = tuple(
            None if size == 1 or not final.granule(axis) else Span(axis)
            for axis, size in enumerate(final.shape)
        )
        spans, wanted = {final: tiled}, dict[Buffer, Spans]()
        options = []
        for first in range(last, max(last - _LONGEST_CHAIN, -1), -1):
            stage, buffer = stages[first], stages[first].window.buffer
            if first < last:
                private = buffer.is_planned and buffer not in used_elsewhere and buffer in wanted
                inside = private and first < min(readers[buffer]) and max(readers[buffer]) <= last
                if not inside or max(writers[buffer]) >= last or Sequential in (type(stage), type(final)):
                    break
                spans[stage] = tuple(
                    span
                    if axis not in buffer.joined
                    and all(stages[n].takes_any_range(axis) for n in writers[buffer])
                    else None
                    for axis, span in enumerate(wanted[buffer])
                )
            for source, axes in needs[stage]:
                need = tuple(reach and reach.of(spans[stage]) for reach in axes)
                wanted[source] = tuple(map(union, need, wanted.get(source, need)))
            if all(min(writers[member.window.buffer]) >= first for member in stages[first:last]):
                tiling = _Tiling(Chain(stages[first : last + 1], dict(spans)), dict(wanted), typical)
                options.append((best[first][0] + tiling.cost, [*best[first][1], tiling]))
        best.append(min(options, key=lambda option: option[0]))
    return [tiling.adopt() for tiling in best[-1][1]]


class _Tiling:
    """The best tile for a candidate chain. Costs are computed for all tile shapes at once, as arrays."""

    def __init__(self, chain: Chain, wanted: dict[Buffer, Spans], typical: Estimates) -> None:
        self.chain, self.wanted, self.typical = chain, wanted, typical
        self.final = final = chain.stages[-1]
        self.granules = granules(final, list(chain.spans.values()))
        self.extents = [typical(size) for size in final.shape]
        whole = {
            stage: stage.cycles([typical(size) for size in stage.shape], typical) for stage in chain.stages
        }
        self.work = float(sum(whole.values()))

        def repeated(axis: int) -> float:
            return sum(
                work
                for stage, work in whole.items()
                if not any(s and s.axis == axis for s in chain.spans[stage])
            )

        #: The axes along which a cut repeats little work.
        self.divisible = [s.axis for s in chain.spans[final] if s and repeated(s.axis) < 0.15 * self.work]
        self.capped = (
            [axis for axis in self.divisible if axis < len(final.shape) - 1][:3] if chain.strips else []
        )
        choices = [
            np.unique(np.minimum(_TILE_SIZES * self.granules[axis], self._rounded(axis)))
            for axis in self.capped
        ]
        grids = dict(zip(self.capped, np.meshgrid(*choices, indexing="ij")))
        costs = np.asarray(self._cost(grids))
        self.cost = float(costs.min())
        self.tile = {axis: int(grid.flat[costs.argmin()]) for axis, grid in grids.items()}

    def _rounded(self, axis: int) -> int:
        return -(-self.extents[axis] // self.granules[axis]) * self.granules[axis]

    def _box(self, shape: tuple[Size, ...], spans: Spans, tile: dict[int, Any]) -> list[Any]:
        return [
            np.minimum(tile[span.axis] * float(span.scale) + span.after - span.before, self.typical(size))
            if span and span.axis in tile
            else self.typical(size)
            for size, span in zip(shape, spans)
        ]

    def _bytes(self, buffer: Buffer, spans: Spans, tile: dict[int, Any]) -> Any:
        return math.prod(self._box(buffer.padded_shape, spans, tile)) * buffer.dtype.itemsize

    def _strip_bytes(self, tile: dict[int, Any]) -> list[Any]:
        writer = {stage.window.buffer: stage for stage in self.chain.stages[:-1]}
        return [self._bytes(buffer, self.chain.spans[stage], tile) for buffer, stage in writer.items()]

    def _cost(self, caps: dict[int, Any]) -> Any:
        chain, typical, l2 = self.chain, self.typical, self.typical.target.l2
        counts = {axis: np.ceil(self.extents[axis] / cap) for axis, cap in caps.items()}
        tile = {axis: self._rounded(axis) / count for axis, count in counts.items()}
        tiles = math.prod(counts.values())
        cycles = sum(
            stage.cycles(self._box(stage.shape, chain.spans[stage], tile), typical) for stage in chain.stages
        )

        strips = self._strip_bytes(caps)
        outside = {buffer: spans for buffer, spans in self.wanted.items() if buffer not in chain.strips}
        outside[self.final.window.buffer] = chain.spans[self.final]
        weights = 0.0
        for buffer, spans in outside.items():
            whole, part = self._bytes(buffer, spans, {}), self._bytes(buffer, spans, tile)
            if buffer is self.final.window.buffer:
                whole = typical.count(self.final.shape) * buffer.dtype.itemsize
                part = whole / tiles
            if (
                not any(span and span.axis in tile for span in spans)
                and buffer is not self.final.window.buffer
            ):
                weights += whole
                continue
            # The prefetcher takes a few lines to pick up each contiguous run.
            box = self._box(buffer.padded_shape, spans, tile)
            cut = max((axis for axis, span in enumerate(spans) if span and span.axis in tile), default=0)
            run = math.prod(box[cut:]) * buffer.dtype.itemsize
            cycles = cycles + typical.transfer(whole) * part / whole * (1 + 512 / run)

        # Each stage reads one strip and writes the next, while the weights should stay for the next tile.
        live = np.max(np.broadcast_arrays(0, *strips, *map(np.add, strips, strips[1:])), 0)
        spilled = np.clip(live / (0.6 * l2) - 1, 0, 1)
        cycles = (
            cycles + 2 * sum(strips) * (0.25 / L2_RATE + spilled / L3_RATE) + np.maximum(live - 4 * l2, 0)
        )
        evicted = np.clip((live + weights) / (0.6 * l2) - 1, 0, 1)
        shares_weights = len(self.final.shape) - 1 in self.divisible
        passes = tiles if shares_weights else np.maximum(tiles, 2)
        refetch = (passes - 1) * evicted * 0.7 * typical.transfer(weights)
        serial = self.work / 4 * (self.work > WORTH_SHARING and not self.divisible)
        return tiles * cycles + refetch + typical.transfer(weights) + serial

    def adopt(self) -> Chain:
        """Fix the grid, and shrink the buffers between the stages to strips."""
        chain, final, typical = self.chain, self.final, self.typical
        # A dynamic size may be larger than is typical. Its tiles may grow while the strips stay in cache.
        for axis in reversed(self.capped):
            while not isinstance(final.shape[axis], int) and self.extents[axis] <= self.tile[axis] < 4096:
                larger = {**self.tile, axis: 2 * self.tile[axis]}
                if (
                    sum(self._strip_bytes(self.tile)) * larger[axis] / self.extents[axis]
                    > typical.target.l2 / 2
                ):
                    break
                self.tile = larger
        caps = {axis: size for axis, size in self.tile.items() if not sizes.at_least(size, final.shape[axis])}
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
        chain.cycles = self.work / typical.count(final.shape)
        return chain

    def _grid_axes(self, caps: dict[int, int]) -> list[int]:
        final, last = self.final, len(self.final.shape) - 1
        if self.work < WORTH_SHARING and all(isinstance(size, int) for size in final.shape):
            return list(caps)
        order = self.divisible
        if (
            isinstance(final, Product)
            and last in order
            and 2 * self.extents[last] > math.prod(self.extents[:last])
        ):
            order = [
                last,
                *order[:-1],
            ]  # The weights outweigh the rows, so each thread should read only some.
        chosen: list[int] = []
        for axis in order:
            enough = math.prod(self.extents[n] // self.granules[n] or 1 for n in chosen) >= 24
            if axis in caps or (not enough and len({*chosen, *caps}) < GRID_AXES):
                chosen.append(axis)
        return chosen


def _at_most(extent: int, size: Size) -> int:
    return max(min(extent, size) if isinstance(size, int) else extent, 0)
