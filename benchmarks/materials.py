"""What a case needs on disk, each made once: model files, ONNX conversion, feeds and Paddle's answers."""

import hashlib
import json
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.cases import TINY, Case
from benchmarks.engines import Feed, Setup
from benchmarks.worker import EngineFailure, Worker
from benchmarks.workspace import BUILD, shared_tool

#: The smallest page on which the shared tool prints anything.
_ONE_CELL = (48, 128)


class Materials:
    def __init__(self, case: Case, models_dir: Path) -> None:
        self.case = case
        folder, tool = _model_folder(case, models_dir), shared_tool("prepare_models")
        self.graph, self.params = tool.graph_file(folder), tool.params_file(folder)
        # Keyed by content, since two exports of one model number their parameters differently.
        digest = hashlib.sha256(self.graph.read_bytes() + self.params.read_bytes()).hexdigest()
        self.converted = BUILD / "cases" / f"{case.model}-{digest[:8]}"
        self.folder = self.converted / hashlib.sha256(json.dumps(case.inputs).encode()).hexdigest()[:8]
        self.folder.mkdir(parents=True, exist_ok=True)

    def setup(self, engine: str, *options: str, graph: Path | None = None) -> Setup:
        return Setup(engine, str(graph or self.graph), str(self.params), list(options))

    @cached_property
    def onnx(self) -> Path | None:
        """The model as Paddle2ONNX converts it, if it does."""
        path, failure = self.converted / "model.onnx", self.converted / "not-converted.txt"
        if not path.exists() and not failure.exists():
            with Worker("paddle") as worker:
                try:
                    worker.call("convert", self.graph, self.params, path)
                except EngineFailure as error:
                    failure.write_text(f"{error}\n")
        return path if path.exists() else None

    @cached_property
    def feeds(self) -> list[Path]:
        paths = [self.folder / f"feed{index}.npz" for index in range(len(self.case.inputs))]
        for path, inputs in zip(paths, self.case.inputs):
            if not path.exists():
                partial = path.with_suffix(".partial.npz")
                np.savez(partial, **_sample(inputs))
                partial.replace(path)
        return paths

    @cached_property
    def references(self) -> list[Path]:
        """For each feed, the outputs of Paddle with neither oneDNN nor optimisation passes."""
        paths = [self.folder / f"reference{index}.npz" for index in range(len(self.feeds))]
        if not all(path.exists() for path in paths):
            with Worker("paddle") as worker:
                worker.call("load", self.setup("paddle", "plain"), 1, self.feeds[0])
                for feed, path in zip(self.feeds, paths):
                    worker.call("use", feed)
                    worker.call("run")
                    worker.call("save_outputs", path)
        return paths

    def verify(self, worker: Worker, reference: Path) -> None:
        """Raise unless the worker's last outputs are within the model's tolerance of the reference."""
        difference = worker.call("difference", reference, self.case.entry.get("metric", "max"))
        if not difference <= self.case.entry.get("tolerance", 0.001):
            raise EngineFailure(f"wrong outputs, off by {difference:.2g}")


def _model_folder(case: Case, models_dir: Path) -> Path:
    if (models_dir / case.model).exists():
        return models_dir / case.model
    folder = BUILD / "models" / case.model
    if not folder.exists():
        with Worker("paddle") as worker:
            if case.model == TINY:
                worker.call("export_tiny", folder / "inference")
            else:
                worker.call("lay_out", case.model, case.entry, folder.parent)
    return folder


def _sample(inputs: dict) -> Feed:
    sample_inputs = shared_tool("prepare_models").sample_inputs
    match inputs:
        case {"x": {"page": [batch, channels, height, width]}}:
            # A blank page would make the check of the outputs worthless, so crop a printed one.
            printed = [batch, channels, *map(max, (height, width), _ONE_CELL)]
            page = sample_inputs({"inputs": {"x": {"page": printed}}})["x"]
            return {"x": np.ascontiguousarray(page[..., :height, :width])}
    return sample_inputs({"inputs": inputs})
