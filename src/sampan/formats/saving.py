"""Saving a program as a model folder."""

from __future__ import annotations

import contextlib
import os
import tempfile
from pathlib import Path

from sampan.base.errors import SampanError
from sampan.formats.locate import PathLike, as_path
from sampan.formats.pir_writer import write_graph
from sampan.formats.weights import write_weights
from sampan.ir import Program
from sampan.ir.verifier import verify

_GRAPH, _WEIGHTS = "inference.json", "inference.pdiparams"


def save(program: Program, folder: PathLike) -> None:
    """Write `inference.json` and `inference.pdiparams`, which Paddle 3.3 and Sampan both load.

    The folder is made if need be, and its other files are left alone. If saving fails, it is as it was.
    """
    if not isinstance(program, Program):
        raise SampanError(f"expected a Program, as `sampan.load` gives, got {type(program).__name__}")
    verify(program)
    graph = write_graph(program)
    used = (op.attrs["parameter_name"] for op in program.block.walk() if op.name == "builtin.parameter")
    target = as_path(folder)
    try:
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".saving-", dir=target) as scratch:
            staging = Path(scratch)
            with (staging / _GRAPH).open("wb") as graph_file, (staging / _WEIGHTS).open("wb") as weights_file:
                graph_file.write(graph)
                write_weights(weights_file, {name: program.parameters[name] for name in used})
                for file in (graph_file, weights_file):
                    file.flush()
                    os.fsync(file.fileno())
            _publish(staging, target)
    except OSError as error:
        raise SampanError(f"cannot save the model in {target}: {error.strerror}") from error


def _publish(staging: Path, target: Path) -> None:
    """Two files cannot be renamed at once, so the old graph goes first and the new one comes last.

    At no moment does a graph lie beside weights that are not its own.
    """
    old = [
        (target / name, staging / f"old-{name}") for name in (_GRAPH, _WEIGHTS) if (target / name).is_file()
    ]
    new = [(staging / name, target / name) for name in (_WEIGHTS, _GRAPH)]
    with contextlib.ExitStack() as undo:
        for source, destination in old + new:
            source.replace(destination)
            undo.callback(destination.replace, source)
        undo.pop_all()
