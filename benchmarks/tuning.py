"""Each peer's best settings for a case: all are tried once, and the fastest correct one is remembered."""

import json
from pathlib import Path

from benchmarks.engines import Setup
from benchmarks.materials import Materials
from benchmarks.worker import EngineFailure, Worker

_TRIAL_SECONDS = 0.3
#: Processor time on one thread, so that other work on the machine cannot spoil a remembered choice.
_CLOCK = "process_time"


def candidates(engine: str, materials: Materials) -> list[Setup]:
    is_legacy = materials.graph.suffix != ".json"
    if engine == "paddle":
        choices = [["onednn", "pir"], ["onednn"], []] if is_legacy else [["onednn", "pir"], ["pir"]]
        return [materials.setup(engine, *options) for options in choices]
    graphs = [materials.onnx] if materials.onnx else []
    if engine == "openvino" and is_legacy:
        graphs.append(materials.graph)
    shapes = [[]] if materials.case.is_stream else [["static"], []]
    return [materials.setup(engine, *options, graph=graph) for graph in graphs for options in shapes]


def best_setup(engine: str, materials: Materials) -> Setup:
    """Raises `EngineFailure` if the engine has no way to get the right answer."""
    if engine == "sampan":
        return materials.setup(engine)
    setups = {str(setup): setup for setup in candidates(engine, materials)}
    trials = _trials(list(setups.values()), materials, materials.folder / f"{engine}.json")
    times = {label: outcome for label, outcome in trials.items() if isinstance(outcome, float)}
    if not times:
        raise EngineFailure(next(iter(trials.values()), "Paddle2ONNX cannot convert it"))
    return setups[min(times, key=times.get)]


def _trials(setups: list[Setup], materials: Materials, record: Path) -> dict[str, float | str]:
    """Each setup's time, or why it failed."""
    trials = json.loads(record.read_text()) if record.exists() else {}
    for setup in setups:
        if str(setup) not in trials:
            with Worker(setup.engine) as worker:
                trials[str(setup)] = _trial(worker, setup, materials)
            record.write_text(json.dumps(trials, indent=1))
    return {str(setup): trials[str(setup)] for setup in setups}


def _trial(worker: Worker, setup: Setup, materials: Materials) -> float | str:
    references = materials.references
    try:
        worker.call("load", setup, 1, materials.feeds[0])
        worker.call("run")
        materials.verify(worker, references[0])
        if not materials.case.is_stream:
            return worker.call("run", _TRIAL_SECONDS, _CLOCK)
        times = []
        for feed in materials.feeds[1:5]:
            worker.call("use", feed)
            times.append(worker.call("run", 0, _CLOCK))
        return sum(times) / len(times)
    except EngineFailure as error:
        return str(error)
