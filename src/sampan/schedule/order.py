"""The order in which stages run. It decides which can form a chain, and what is alive at once."""

from __future__ import annotations

from collections import defaultdict

from sampan.schedule.buffers import Buffer
from sampan.schedule.estimates import Estimates
from sampan.schedule.stages import Stage


def in_running_order(stages: list[Stage], typical: Estimates) -> list[Stage]:
    """The model's own order, but with stages moved to where they leave less in memory.

    A stage that shrinks its input goes up, to just after that input's other users. Any other stage with
    one reader goes down, to just before it.
    """
    writers: dict[Buffer, list[Stage]] = defaultdict(list)
    needs: dict[Stage, list[Stage]] = {}
    readers: dict[Stage, list[Stage]] = {stage: [] for stage in stages}
    for stage in stages:
        needs[stage] = list(dict.fromkeys(writer for load in stage.loads for writer in writers[load.buffer]))
        writers[stage.window.buffer].append(stage)
        for writer in needs[stage]:
            readers[writer].append(stage)
    size = {stage: typical.count(stage.shape) for stage in stages}

    def shrinks(stage: Stage) -> bool:
        return 2 * size[stage] <= max((size[writer] for writer in needs[stage]), default=0)

    # A stage waits for its one reader if that does not keep larger inputs alive.
    waits: dict[Stage, bool] = {}
    for stage in stages:
        follows = len(needs[stage]) == 1 and waits[needs[stage][0]]
        substantial = len(readers[stage]) == 1 and 8 * size[stage] > size[readers[stage][0]]
        waits[stage] = substantial and (follows or not shrinks(stage))
    order: dict[Stage, None] = {}

    def run(stage: Stage) -> None:
        pending = [stage]
        while pending:
            if missing := [writer for writer in needs[pending[-1]] if writer not in order]:
                pending.append(min(missing, key=size.__getitem__))  # The largest ends up next to its reader.
            else:
                order[pending.pop()] = None

    for stage in stages:
        if stage not in order and not waits[stage]:
            known = len(order)
            run(stage)
            for done in list(order)[known:]:
                for rival in (reader for writer in needs[done] for reader in readers[writer]):
                    if (
                        not waits[rival]
                        and shrinks(rival)
                        and all(writer in order for writer in needs[rival])
                    ):
                        order.setdefault(rival)
    return list(order)
