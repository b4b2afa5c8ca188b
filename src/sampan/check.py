"""Whether a compiled model is right, and if not, the op at which it goes wrong."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

import sampan
from sampan import prims
from sampan.base.dtypes import Array
from sampan.base.errors import SampanError
from sampan.formats.locate import PathLike, locate
from sampan.ir import Operation, Program, TensorType, Value
from sampan.ops.lowering import lower

Feed: TypeAlias = Mapping[str, Array]
Reference: TypeAlias = Literal["numpy", "paddle"]
#: Computes the named values of a model, or with None its fetches.
_Engine: TypeAlias = Callable[[list[str] | None], list[Array]]


@dataclass(frozen=True)
class Difference:
    """How far one value is from its reference."""

    name: str
    #: The largest error over the reference's largest magnitude. Infinite if the shapes differ.
    error: float
    agrees: bool


@dataclass(frozen=True)
class Culprit:
    """An op whose result differs although nothing that it reads was seen to."""

    op: Operation
    difference: Difference


@dataclass(frozen=True)
class Comparison:
    outputs: list[Difference]
    #: None if the outputs agree, or if they differ only while the model is whole.
    culprit: Culprit | None

    @property
    def agrees(self) -> bool:
        return all(output.agrees for output in self.outputs)


def check(
    path: PathLike,
    feed: Feed,
    against: Reference = "numpy",
    *,
    tolerance: float = 1e-3,
    threads: int | None = None,
) -> Comparison:
    """Compare the compiled model with the NumPy evaluation of its primitives, or with Paddle."""
    program = sampan.load(path)

    def compiled(fetch: list[str] | None) -> list[Array]:
        return sampan.compile(path, threads=threads, fetch=fetch).run(feed)

    def evaluated(fetch: list[str] | None) -> list[Array]:
        lowered = lower(program, fetch=fetch)
        outputs = prims.evaluate(lowered.block, [feed[port.name] for port in lowered.feeds])
        return [output.astype(port.dtype) for output, port in zip(outputs, lowered.fetches)]

    def in_paddle(fetch: list[str] | None) -> list[Array]:
        if fetch is None:
            return run_paddle(path, feed)
        with tempfile.TemporaryDirectory() as folder:
            sampan.save(program.cut(outputs=fetch), folder)
            return run_paddle(folder, feed)

    return compare(program, compiled, {"numpy": evaluated, "paddle": in_paddle}[against], tolerance)


def compare(program: Program, subject: _Engine, reference: _Engine, tolerance: float) -> Comparison:
    """Compare two ways to run a program, and trace the first output that differs back to an op."""

    def probe(value: Value) -> Difference:
        names = [str(value.name)]
        return difference(names[0], subject(names)[0], reference(names)[0], tolerance)

    triples = zip(program.fetch_names, subject(None), reference(None), strict=True)
    outputs = [difference(name, got, want, tolerance) for name, got, want in triples]
    wrong = [op.operand(0) for (_, op), output in zip(program.fetches, outputs) if not output.agrees]
    return Comparison(outputs, _bisect(program, wrong[0], probe) if wrong else None)


def difference(name: str, got: Array, want: Array, tolerance: float) -> Difference:
    """Integers and booleans must be equal, and so must infinities and NaNs."""
    if got.shape != want.shape:
        return Difference(name, math.inf, agrees=False)
    differs = (got != want) & ~(np.isnan(got) & np.isnan(want))
    scale = np.abs(want[np.isfinite(want)].astype("f8")).max(initial=1e-30)
    gap = np.abs(got[differs].astype("f8") - want[differs].astype("f8")).max(initial=0)
    error = math.inf if np.isnan(gap) else float(gap / scale)
    return Difference(name, error, not differs.any() if want.dtype.kind in "biu" else error <= tolerance)


def _bisect(program: Program, wrong: Value, probe: Callable[[Value], Difference]) -> Culprit | None:
    """Halve the values that lead to a wrong one. A value that agrees clears all that lead to it.

    Each probe fetches one value, so what comes before it is fused as it is in the whole model.
    """
    culprit = None
    suspects = _leading_to(program, wrong)
    while suspects:
        value = suspects[len(suspects) // 2]
        found, sources = probe(value), set(_leading_to(program, value))
        if found.agrees:
            suspects = [suspect for suspect in suspects if suspect not in sources]
        else:
            assert value.defining_op is not None
            culprit = Culprit(value.defining_op, found)
            suspects = [suspect for suspect in suspects if suspect in sources and suspect is not value]
    return culprit


def _leading_to(program: Program, value: Value) -> list[Value]:
    """The computed tensors that a value depends on, in program order, and the value itself."""
    needed, found = {value}, []
    for op in reversed(program.block.ops):
        if results := [result for result in op.results if result in needed]:
            reads = _reads(op)
            needed.update(reads)
            found += [x for x in results if reads and x.name and isinstance(x.type, TensorType)]
    return found[::-1]


def _reads(op: Operation) -> Sequence[Value]:
    return op.operands + [value for block in op.blocks for inner in block.walk() for value in inner.operands]


def run_paddle(path: PathLike, feed: Feed) -> list[Array]:
    """A model's outputs on Paddle's plain CPU path: no oneDNN, and no optimisation passes."""
    from paddle import inference

    files, config = locate(path), inference.Config()
    if files.weights is not None and files.weights.is_dir():
        config.set_model(str(files.weights))
    else:
        config.set_model(str(files.graph), str(files.weights or ""))
    config.disable_gpu()
    config.disable_mkldnn()
    config.switch_ir_optim(False)
    config.disable_glog_info()
    try:
        predictor = inference.create_predictor(config)
        for name in predictor.get_input_names():
            predictor.get_input_handle(name).copy_from_cpu(feed[name].copy())
        predictor.run()
        return [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]
    except Exception as error:  # Paddle maps its failures onto most of Python's built-in exceptions.
        raise SampanError(f"Paddle cannot run this model: {' '.join(str(error).split())[-300:]}") from error
