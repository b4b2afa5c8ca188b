"""Saving a program as a model folder."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from sampan.base.errors import SampanError
from sampan.formats.locate import PathLike, as_path
from sampan.formats.pir_writer import write_graph
from sampan.formats.weights import records_of
from sampan.ir import Program
from sampan.ir.verifier import verify

_GRAPH, _WEIGHTS = "inference.json", "inference.pdiparams"


def save(program: Program, folder: PathLike) -> None:
    """Write `inference.json` and `inference.pdiparams`, which Paddle 3.3 and Sampan both load.

    The folder is made if need be, and its other files are left alone. If saving fails, a model that was
    there stays. As in Paddle, a program without parameters has no weight file.
    """
    if not isinstance(program, Program):
        raise SampanError(f"expected a Program, as `sampan.load` gives, got {type(program).__name__}")
    verify(program)
    graph, target = write_graph(program), as_path(folder)
    used = {op.attrs["parameter_name"] for op in program.block.walk() if op.name == "builtin.parameter"}
    try:
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".saving-", dir=target) as scratch:
            staging = Path(scratch)
            _write(staging / _GRAPH, [graph])
            if used:
                _write(staging / _WEIGHTS, records_of({name: program.parameters[name] for name in used}))
            _publish(staging, target)
    except OSError as error:
        raise SampanError(f"cannot save the model in {target}: {error.strerror}") from error


def _write(path: Path, pieces: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(pieces)
        file.flush()
        os.fsync(file.fileno())


def _publish(staging: Path, target: Path) -> None:
    """Two files cannot be renamed at once, so the old graph goes first and the new one comes last.

    That way `inference.json` never lies beside weights that are not its own.
    """
    old = [(target / name, staging / f"old-{name}") for name in (_GRAPH, _WEIGHTS)]
    new = [(staging / name, target / name) for name in (_WEIGHTS, _GRAPH)]
    with contextlib.ExitStack() as undo:
        for source, destination in old + new:
            if source.is_file():
                source.replace(destination)
                undo.callback(destination.replace, source)
        undo.pop_all()
