"""What a process costs besides its steady speed: the wait for a first result, and peak memory."""

import compileall
import math
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.cases import TINY, usual
from benchmarks.engines import Setup
from benchmarks.materials import Materials
from benchmarks.tuning import candidates
from benchmarks.worker import Worker
from benchmarks.workspace import ROOT


def startup(models_dir: Path, threads: int, rounds: int) -> Iterator[dict]:
    compileall.compile_dir(ROOT / "src", quiet=1)  # As installing does, and did for the peers.
    detector = Materials(usual("PP-OCRv5_mobile_det"), models_dir)
    ours = detector.setup("sampan")
    # A peer counts with whichever settings start it soonest. The conversion to ONNX is not charged.
    peers = {engine: candidates(engine, detector) for engine in ("paddle", "openvino", "onnxruntime")}
    peers["openvino"].append(detector.setup("openvino", "cached", graph=detector.onnx))
    cold, warm = math.inf, math.inf
    theirs = dict.fromkeys(peers, math.inf)
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache:
            settings = {"SAMPAN_CACHE_DIR": cache}
            cold = min(cold, _first_result(ours, detector, threads, settings))
            warm = min(warm, _first_result(ours, detector, threads, settings))
        for engine, setups in peers.items():
            times = [_first_result(setup, detector, threads, {}) for setup in setups]
            theirs[engine] = min(theirs[engine], *times)
    name = f"{detector.case.name}, process start to first result"
    yield {"case": f"{name}, warm cache", "threads": threads, "seconds": {"sampan": warm} | theirs}
    yield {"case": f"{name}, empty cache", "threads": threads, "seconds": {"sampan": cold} | theirs}

    layout = Materials(usual("PP-DocLayout-L"), models_dir)
    with tempfile.TemporaryDirectory() as cache, Worker("sampan", {"SAMPAN_CACHE_DIR": cache}) as worker:
        seconds = worker.call("load", layout.setup("sampan"), threads, layout.feeds[0])
    yield {"case": f"{layout.case.name}, compilation", "threads": threads, "seconds": {"sampan": seconds}}

    tiny = Materials(usual(TINY), models_dir)
    with Worker("sampan") as worker:
        worker.call("load", tiny.setup("sampan"), threads, tiny.feeds[0])
        seconds = worker.call("run", 0.5)
        tiny.verify(worker, tiny.references[0])
    yield {"case": "One call of an 8×8 linear layer", "threads": threads, "seconds": {"sampan": seconds}}


def _first_result(setup: Setup, materials: Materials, threads: int, settings: dict[str, str]) -> float:
    feed, reference = materials.feeds[0], materials.references[0]
    with Worker(setup.engine, settings) as worker:
        start = time.perf_counter()
        worker.call("load", setup, threads, feed)
        worker.call("run")
        seconds = time.perf_counter() - start
        materials.verify(worker, reference)
    return seconds


def memory(materials: Materials, threads: int) -> dict:
    """Peak resident bytes of a process that loads the model and runs it once, input and outputs included.

    Paddle needs tens of gigabytes for the server detector, so here OpenVINO's outputs are the reference.
    """
    feed, reference = materials.feeds[0], materials.folder / "openvino.npz"
    with Worker("openvino") as worker:
        worker.call("load", materials.setup("openvino", "static", graph=materials.onnx), threads, feed)
        worker.call("run")
        theirs = worker.call("peak_bytes")
        worker.call("save_outputs", reference)
    with Worker("sampan") as worker:  # Fills the cache.
        worker.call("load", materials.setup("sampan"), threads, feed)
    with Worker("sampan") as worker:
        worker.call("load", materials.setup("sampan"), threads, feed)
        worker.call("run")
        ours = worker.call("peak_bytes")
        materials.verify(worker, reference)
    return {"case": materials.case.name, "threads": threads, "bytes": {"sampan": ours, "openvino": theirs}}
