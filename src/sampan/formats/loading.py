"""Loading a model of either format into a `Program`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TypeAlias

from sampan.base.errors import SampanError
from sampan.formats import pir_reader
from sampan.formats.legacy import reader as legacy_reader
from sampan.formats.locate import PathLike, locate, locate_weights
from sampan.formats.naming import name_values
from sampan.formats.refusals import refuse_lookalike, refuse_ops
from sampan.formats.weights import read_weights
from sampan.ir import Block, Program, TensorType
from sampan.ir.definitions import definitions
from sampan.ir.verifier import verify

Buffer: TypeAlias = bytes | bytearray | memoryview

#: A ProgramDesc has no magic number, but it starts with its first block: a tag, a length, and the index 0.
_PROGRAM_DESC = re.compile(rb"\x0a[\x80-\xff]*.\x08\x00", re.DOTALL)


def load(model: PathLike | Buffer, weights: PathLike | Buffer | None = None) -> Program:
    """Read a Paddle inference model, in either format.

    Args:
        model: A folder, a graph file, the prefix that a model's files share, or a graph's bytes.
        weights: The weight file or its bytes. By default, what lies beside the graph.
    """
    graph: Path | bytes
    stored: Path | bytes | None = None
    if isinstance(model, Buffer):
        graph = bytes(model)
    else:
        files = locate(model)
        graph, stored = files.graph, files.weights
    try:
        if weights is not None:
            stored = bytes(weights) if isinstance(weights, Buffer) else locate_weights(weights)
        return _load(graph, stored)
    except OSError as error:
        raise SampanError(f"cannot read {error.filename}: {error.strerror}") from error


def _load(graph: Path | bytes, weights: Path | bytes | None) -> Program:
    label = "the graph in memory" if isinstance(graph, bytes) else str(graph)
    try:
        block, declared = _read_graph(graph if isinstance(graph, bytes) else graph.read_bytes())
    except SampanError as error:
        raise SampanError(f"cannot load {label}: {error}") from error.__cause__
    if declared and weights is None:
        remedy = "pass them too" if isinstance(graph, bytes) else f"expected {graph.stem}.pdiparams beside it"
        raise SampanError(f"the weights of {label} are missing: {remedy}")
    arrays = read_weights(weights or b"", declared) if declared else {}
    used = (op.attrs["parameter_name"] for op in block.walk() if op.name == "builtin.parameter")
    program = Program(block, {name: arrays[name] for name in used})
    name_values(program)
    return program


def _read_graph(data: bytes) -> tuple[Block, dict[str, TensorType]]:
    refuse_lookalike(data)
    if not data:
        raise SampanError("it is empty")
    block, declared = (legacy_reader if _PROGRAM_DESC.match(data) else pir_reader).read_graph(data)
    refuse_ops(op.name for op in block.walk() if op.name not in definitions)
    verify(block)
    return block, declared
