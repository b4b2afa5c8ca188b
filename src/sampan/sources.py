"""What a model is compiled from, and the way to its compiled form: the cache, or else the compiler.

The compiler and the loaders are imported only on a miss, which is what makes a warm start quick.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sampan.base.errors import SampanError
from sampan.base.target import Target
from sampan.formats.locate import PathLike, locate
from sampan.runtime import cache
from sampan.runtime.executable import Artifact

if TYPE_CHECKING:
    from sampan.ir import Program


class Source:
    """A model, fixed as it was when this was made. `digests` identify it."""

    digests: list[object]

    def program(self) -> Program:
        raise NotImplementedError

    def artifact(
        self, target: Target, threads: int, fetch: Sequence[str] | None, *, speculate: bool
    ) -> Artifact:
        # Any plan runs on any number of threads, but one that expects few can keep longer chains.
        threads = min(1 << (threads - 1).bit_length(), 8)
        key = cache.key_for([self.digests, target, threads, fetch, speculate])
        if (cached := cache.load(key)) is not None:
            return cached
        from sampan.compiler import compile_program, uses_only_own_ops

        program = self.program()
        artifact = compile_program(program, target, threads, fetch, speculate=speculate)
        if uses_only_own_ops(program):  # The key cannot cover the code of a user's ops.
            cache.store(key, artifact)
        return artifact


class Files(Source):
    def __init__(self, path: PathLike) -> None:
        self.graph = locate(path).graph.absolute()
        self.digests = self._read_digests()

    def _read_digests(self) -> list[object]:
        try:
            return [(path.name, cache.digest_of(path)) for path in locate(self.graph).paths]
        except OSError as error:
            raise SampanError(f"cannot read {error.filename}: {error.strerror}") from error

    def program(self) -> Program:
        from sampan.formats.loading import load

        program = load(self.graph)
        if self._read_digests() != self.digests:
            raise SampanError(f"the model at {self.graph} has changed since it was opened: compile it again")
        return program


class Snapshot(Source):
    """A copy of a program, which its owner may go on editing."""

    def __init__(self, program: Program) -> None:
        self._program = program.clone()
        arrays = self._program.parameters
        for name, array in arrays.items():
            arrays[name] = np.array(array, copy=np.asarray(array).flags.writeable or None, order="C")
        self.digests = [hashlib.sha256(str(self._program).encode()).digest()]
        self.digests += [
            (name, a.dtype, a.shape, hashlib.sha256(a.reshape(-1).view("u1").data).digest())
            for name, a in arrays.items()
        ]

    def program(self) -> Program:
        return self._program
