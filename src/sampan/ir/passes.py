"""Runs passes in order, and times, verifies and dumps the IR between them."""

from __future__ import annotations

import functools
import os
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, NamedTuple, TextIO, TypeVar

from sampan.base.errors import SampanError
from sampan.ir import verifier
from sampan.ir.core import Block
from sampan.ir.program import Program

IR = TypeVar("IR", Block, Program)


class PassTiming(NamedTuple):
    name: str
    seconds: float
    ops_before: int
    ops_after: int


class PassManager(Generic[IR]):
    """A pipeline. A pass is any callable that edits the block or program it is given, in place.

    Args:
        passes: The passes, in order. Each goes by its function's name.
        verify: Whether to verify the input, and the result of each pass.
        dump: A stream to print the IR to, or a folder for one numbered file per step.
    """

    def __init__(
        self,
        passes: Iterable[Callable[[IR], object]] = (),
        *,
        verify: bool = False,
        dump: TextIO | str | os.PathLike[str] | None = None,
    ) -> None:
        self.passes: list[Callable[[IR], object]] = list(passes)
        self.verify, self.dump = verify, dump
        #: One entry for each pass of the latest run.
        self.timings: list[PassTiming] = []

    def add(self, step: Callable[[IR], object]) -> Callable[[IR], object]:
        """Append a pass. It is returned, so this works as a decorator too."""
        self.passes.append(step)
        return step

    def run(self, target: IR) -> list[PassTiming]:
        timings: list[PassTiming] = []
        self.timings = timings
        self._inspect(target, 0, "input", "before the first pass")
        ops = _count_ops(target)
        for position, step in enumerate(self.passes, 1):
            name, start = _name_of(step), time.perf_counter()
            try:
                step(target)
            except Exception as error:
                error.add_note(f"(in the pass {name})")
                raise
            seconds = time.perf_counter() - start
            self._inspect(target, position, name, f"after the pass {name}")
            timings.append(PassTiming(name, seconds, ops, ops := _count_ops(target)))
        return timings

    def report(self) -> str:
        """The latest run's timings, as a table."""
        width = max([len("pass"), *(len(timing.name) for timing in self.timings)])
        lines = [f"{'pass':<{width}} {'ms':>9}  ops"]
        for name, seconds, before, after in self.timings:
            lines.append(f"{name:<{width}} {seconds * 1e3:9.2f}  {before} -> {after}")
        return "\n".join(lines)

    def _inspect(self, target: IR, position: int, name: str, when: str) -> None:
        if self.dump is not None:
            text = f"# {when}\n{_block_of(target).text(origins=True)}\n"
            if isinstance(self.dump, str | os.PathLike):
                _write(Path(self.dump, f"{position:02}-{re.sub(r'[^A-Za-z0-9_]', '', name)}.ir"), text)
            else:
                self.dump.write(text)
        if self.verify:
            try:
                verifier.verify(target)
            except SampanError as error:
                raise SampanError(f"the IR is invalid {when}: {error}") from error


def _name_of(step: object) -> str:
    if isinstance(step, functools.partial):
        return _name_of(step.func)
    return getattr(step, "__name__", type(step).__name__)


def _block_of(target: Block | Program) -> Block:
    return target.block if isinstance(target, Program) else target


def _count_ops(target: Block | Program) -> int:
    ops = _block_of(target).ops
    return len(ops) + sum(_count_ops(region.block) for op in ops for region in op.regions)


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise SampanError(f"cannot dump the IR to {path}: {error.strerror}") from None
