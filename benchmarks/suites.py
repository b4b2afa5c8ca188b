"""The suites. Each yields rows of results."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

from benchmarks import cases, footprint, timing
from benchmarks.cases import Case
from benchmarks.engines import ENGINES
from benchmarks.materials import Materials
from benchmarks.worker import Worker

_HELD_TO_AVX2 = {"SAMPAN_TARGET": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}


class Suite(NamedTuple):
    engines: tuple[str, ...]
    rows: Callable[[Namespace], Iterator[dict]]


def _chosen(suite: Iterable[Case], options: Namespace) -> Iterator[Materials]:
    for case in suite:
        if not options.models or any(part in case.name for part in options.models):
            yield Materials(case, options.models_dir)


def _races(suite: Iterable[Case], options: Namespace, settings: dict[str, str]) -> Iterator[dict]:
    with ExitStack() as stack:
        workers = {engine: stack.enter_context(Worker(engine, settings)) for engine in options.engines}
        for materials in _chosen(suite, options):
            for threads in options.threads:
                yield timing.race(materials, workers, threads, options.rounds)


def _startup(options: Namespace) -> Iterator[dict]:
    return footprint.startup(options.models_dir, max(options.threads), options.rounds)


def _memory(options: Namespace) -> Iterator[dict]:
    for materials in _chosen(cases.memory_suite(), options):
        yield footprint.memory(materials, max(options.threads))


SUITES = {
    "speed": Suite(tuple(ENGINES), lambda options: _races(cases.speed_suite(), options, {})),
    "unseen": Suite(tuple(ENGINES), lambda options: _races(cases.unseen_suite(), options, {})),
    "avx2": Suite(
        ("sampan", "openvino"), lambda options: _races(cases.speed_cases(), options, _HELD_TO_AVX2)
    ),
    "startup": Suite(tuple(ENGINES), _startup),
    "memory": Suite(("sampan", "openvino"), _memory),
}
