"""The time of one call: engines take turns on the same inputs, and only right answers count."""

import statistics
from collections.abc import Callable
from pathlib import Path

from benchmarks.engines import Setup
from benchmarks.materials import Materials
from benchmarks.tuning import best_setup
from benchmarks.worker import EngineFailure, Worker

_TURN_SECONDS = 0.15


def race(materials: Materials, workers: dict[str, Worker], threads: int, rounds: int) -> dict:
    """One row of results: each engine's best time (a stream's mean), or why it has none."""
    case, feeds, references = materials.case, materials.feeds, materials.references
    setups: dict[str, Setup] = {}
    times: dict[str, list[float]] = {engine: [] for engine in workers}
    failures: dict[str, str] = {}

    def in_turn(step: Callable[..., None], *arguments: Path) -> None:
        for engine in list(times):
            try:
                step(engine, *arguments)
            except EngineFailure as error:
                failures[engine] = str(error)
                del times[engine]

    def warm_up(engine: str) -> None:
        setups[engine] = best_setup(engine, materials)
        workers[engine].call("load", setups[engine], threads, feeds[0])
        workers[engine].call("run")
        materials.verify(workers[engine], references[0])

    def repeat(engine: str) -> None:
        times[engine].append(workers[engine].call("run", _TURN_SECONDS))

    def run_once(engine: str, feed: Path, reference: Path) -> None:
        workers[engine].call("use", feed)
        times[engine].append(workers[engine].call("run"))
        materials.verify(workers[engine], reference)

    in_turn(warm_up)
    if case.is_stream:  # No rounds: an engine that met a size twice would find it in a cache.
        for feed, reference in zip(feeds[1:], references[1:]):
            in_turn(run_once, feed, reference)
    else:
        for _ in range(rounds):
            in_turn(repeat)
    summary = statistics.mean if case.is_stream else min
    return {
        "case": case.name,
        "threads": threads,
        "in_mean": case.in_mean,
        "seconds": {engine: summary(taken) for engine, taken in times.items()},
        "setups": {engine: str(setup) for engine, setup in setups.items()},
        "failures": failures,
    }
