"""Groups consecutive stages into chains, which run tile by tile with no full-size tensor in between.

A chain cuts its last stage's result into tiles. For each tile, every earlier stage computes just the part
that is needed, halo included, into a strip that stays in the thread's cache. A cost model weighs the
traffic saved against the halos recomputed and the weights read again, and dynamic programming picks the
cuts. No sum is ever split between tiles, so results do not depend on tiles or threads.
"""

from __future__ import annotations

from collections import defaultdict

from sampan.schedule.buffers import Buffer
from sampan.schedule.estimates import Estimates
from sampan.schedule.spans import Span, Spans, provided, reaches, union
from sampan.schedule.stages import Sequential, Stage
from sampan.schedule.tiling import Chain, Tiling

_LONGEST_CHAIN = 12


def form_chains(stages: list[Stage], used_elsewhere: set[Buffer], typical: Estimates) -> list[Chain]:
    """`used_elsewhere` are the buffers that anything but these stages touches."""
    readers: dict[Buffer, set[int]] = defaultdict(set)
    writers: dict[Buffer, set[int]] = defaultdict(set)
    for number, stage in enumerate(stages):
        writers[stage.window.buffer].add(number)
        for load in stage.loads:
            readers[load.buffer].add(number)
    needs = {stage: [(load.buffer, reaches(stage, load)) for load in stage.loads] for stage in stages}

    best: list[tuple[float, list[Tiling]]] = [(0.0, [])]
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
                spans[stage] = provided(wanted[buffer], [stages[number] for number in writers[buffer]])
            for source, axes in needs[stage]:
                need = tuple(reach and reach.of(spans[stage]) for reach in axes)
                wanted[source] = tuple(map(union, need, wanted.get(source, need)))
            if all(min(writers[member.window.buffer]) >= first for member in stages[first:last]):
                tiling = Tiling(Chain(stages[first : last + 1], dict(spans)), dict(wanted), typical)
                options.append((best[first][0] + tiling.cost, [*best[first][1], tiling]))
        best.append(min(options, key=lambda option: option[0]))
    return [tiling.adopt() for tiling in best[-1][1]]
