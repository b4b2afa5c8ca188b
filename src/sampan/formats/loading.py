"""Loading a model of either format into a `Program`."""

from __future__ import annotations

from sampan.formats import pir_reader
from sampan.formats.locate import PathLike, locate
from sampan.formats.naming import name_values
from sampan.formats.weights import read_weights
from sampan.ir import Program


def load(model: PathLike, weights: PathLike | None = None) -> Program:
    """Read a Paddle inference model."""
    files = locate(model, weights)
    block, declared = pir_reader.read_graph(files.graph.read_bytes())
    program = Program(block, read_weights(files.weights, declared) if files.weights else {})
    name_values(program)
    return program
