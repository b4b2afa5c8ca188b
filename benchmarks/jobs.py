"""The worker's side: a process that answers each line of JSON with the result of one method of `Jobs`."""

import json
import math
import os
import sys
import time
import traceback
from pathlib import Path

import numpy as np

from benchmarks.engines import ENGINES, Feed, Setup
from benchmarks.workspace import shared_tool


def read_arrays(path: str) -> Feed:
    with np.load(path) as archive:
        return dict(archive)


class Jobs:
    """Holds at most one model, with the feed that it last ran and the outputs that it gave."""

    def __init__(self) -> None:
        self.unload()

    def unload(self) -> None:
        self.runner = self.feed = self.outputs = None

    def load(self, setup: list, threads: int, feed: str) -> float:
        """Seconds to load or compile a model. An engine may specialise it to the shapes of `feed`."""
        self.unload()
        chosen, self.feed = Setup(*setup), read_arrays(feed)
        start = time.perf_counter()
        self.runner = ENGINES[chosen.engine].load(chosen, threads, self.feed)
        return time.perf_counter() - start

    def use(self, feed: str) -> None:
        self.feed = read_arrays(feed)

    def run(self, seconds: float = 0, clock: str = "perf_counter") -> float:
        """The best time of as many calls as fit in `seconds`, and at least one."""
        now, best = getattr(time, clock), math.inf
        deadline = now() + seconds
        while True:
            start = now()
            self.outputs = self.runner(self.feed)
            best = min(best, now() - start)
            if now() >= deadline:
                return best

    def save_outputs(self, path: str) -> None:
        partial = Path(path).with_suffix(".partial.npz")
        np.savez(partial, *self.outputs)
        partial.replace(path)

    def difference(self, reference: str, metric: str) -> float:
        return shared_tool("compare").difference(self.outputs, list(read_arrays(reference).values()), metric)

    def peak_bytes(self) -> int:
        # Not getrusage: its figure starts from the parent's.
        status = Path("/proc/self/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    def version(self, distribution: str) -> str:
        import importlib.metadata

        return importlib.metadata.version(distribution)

    def lay_out(self, name: str, entry: dict, folder: str) -> None:
        tool = shared_tool("prepare_models")
        tool.prepare(name, entry, tool.MANIFEST.parent, Path(folder))

    def export_tiny(self, prefix: str) -> None:
        import paddle

        net = paddle.nn.Sequential(paddle.nn.Linear(8, 8), paddle.nn.Tanh())
        paddle.jit.save(net, prefix, input_spec=[paddle.static.InputSpec([None, 8], "float32", "x")])

    def convert(self, graph: str, params: str, onnx: str) -> None:
        import paddle2onnx

        paddle2onnx.export(graph, params, f"{onnx}.partial", opset_version=17, optimize_tool=None)
        os.replace(f"{onnx}.partial", onnx)


def serve() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever an engine prints goes to the log, not among the replies.
    jobs = Jobs()
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        try:
            reply = {"result": getattr(jobs, name)(*arguments)}
        except Exception as error:
            traceback.print_exc()
            reply = {"error": " ".join(f"{type(error).__name__}: {error}".split())[:200]}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve()
