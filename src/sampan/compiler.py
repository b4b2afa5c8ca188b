"""The way through: a program of Paddle's ops becomes object code and packed weights."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from sampan.base.abi import Interface, Port
from sampan.base.dtypes import Array
from sampan.base.place import CPU
from sampan.base.target import Target
from sampan.codegen.entry import Generated, generate
from sampan.codegen.threads import worker_code
from sampan.ir import Block, Program
from sampan.ir.definitions import definitions
from sampan.ir.passes import PassManager
from sampan.ops import lowering
from sampan.ops.registry import Op
from sampan.passes.pipeline import PASSES
from sampan.runtime.allocators import allocator_for
from sampan.runtime.executable import Artifact
from sampan.schedule.plan import make_plan


def compile_program(
    program: Program, target: Target, threads: int, fetch: Sequence[str] | None, *, speculate: bool
) -> Artifact:
    style = "{desc}: {percentage:3.0f}%|{bar:30}| {elapsed}"
    with tqdm(desc="Compiling", total=100, bar_format=style, disable=None, leave=False) as bar:
        lowered = lowering.lower(program, fetch=fetch, speculate=speculate)
        computed = {name for op in lowered.block.walk() for origin in op.origins for name in origin.results}
        computed |= _aliases(lowered.block)
        bar.update(10)
        generated, visible = generate_code(lowered.block, target, threads, bar.update)
        artifact = assemble(generated)
        bar.update(40)
    interface = artifact.interface
    interface.feeds, interface.fetches = (
        _named(interface.feeds, lowered.feeds),
        _named(interface.fetches, lowered.fetches),
    )
    interface.unused_feeds = [
        name for name in program.feed_names if all(name != port.name for port in interface.feeds)
    ]
    visible |= {port.name for port in (*interface.feeds, *interface.fetches)}
    interface.variables = _fates(program, interface, visible, computed)
    return artifact


def uses_only_own_ops(program: Program) -> bool:
    used = [definitions[name] for name in {op.name for op in program.block.walk()} & definitions.keys()]
    return all(op.function.__module__.startswith("sampan.") for op in used if isinstance(op, Op))


def generate_code(
    block: Block, target: Target, threads: int, advance: Callable[[int], object] = lambda percent: None
) -> tuple[Generated, set[str]]:
    """Optimise a block of primitives in place. Gives its code, and the names that keep a buffer."""
    dump = os.environ.get("SAMPAN_DUMP") or None
    PassManager[Block](PASSES, dump=dump).run(block)
    plan = make_plan(block, target, threads)
    advance(25)
    generated = generate(plan)
    advance(25)
    if dump:
        for name, text in [
            ("scheduled.ir", block),
            ("kernels.ll", generated.module),
            ("kernels.s", generated.module.assembly()),
        ]:
            Path(dump, name).write_text(str(text), encoding="utf-8")
    return generated, plan.visible


def assemble(generated: Generated) -> Artifact:
    module = generated.module
    weights = _joined(generated.weights)  # Meanwhile LLVM finishes.
    return Artifact(generated.interface, module.object_code(), worker_code(module.target), weights)


def _joined(weights: list[tuple[int, Array]]) -> Array:
    total = max((offset + array.nbytes for offset, array in weights), default=0)
    joined = allocator_for(CPU).allocate(total)
    joined[:] = 0
    for offset, array in weights:
        np.ndarray(array.shape, array.dtype, joined, offset)[...] = array
    return joined


def _aliases(block: Block) -> set[str]:
    return {name for op in block.walk() for result in op.results for name in result.aliases}


def _named(ports: list[Port], declared: list[lowering.Port]) -> list[Port]:
    return [
        port._replace(name=name, dtype=dtype) for port, (name, dtype, _) in zip(ports, declared, strict=True)
    ]


def _fates(
    program: Program, interface: Interface, visible: set[str], computed: set[str]
) -> dict[str, str | None]:
    absorbed = {
        name: kernel.name
        for kernel in interface.kernels
        for origin in kernel.origins
        for name in origin.results
    }

    def fate(name: str) -> str | None:
        if name in visible:
            return None
        if name in absorbed:
            return f"absorbed by the kernel {absorbed[name]}"
        return "folded at compile time" if name in computed else "dead: no fetch needs it"

    names = [result.name for op in program.block.walk() for result in op.results if result.name]
    return {name: fate(name) for name in [*names, *(port.name for port in interface.fetches)]}
