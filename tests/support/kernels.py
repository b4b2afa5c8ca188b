"""Compile a function of primitives, and compare it with their NumPy evaluation."""

import ctypes
import mmap
import sys
from dataclasses import replace

import numpy as np

from sampan import prims
from sampan.base.place import CPU
from sampan.base.target import TARGETS, runnable_targets
from sampan.compiler import assemble, generate_code
from sampan.ir import Block, Builder, TensorType, sizes
from sampan.runtime.executable import Executable, GuessedWrong


def _targets():
    """Each target that this CPU runs. The others' kernels are built too, and LLVM splits their vectors."""
    found = dict(runnable_targets())
    host = next(iter(found.values()))
    for name, other in TARGETS.items():
        if name not in found:
            shape = {key: getattr(other, key) for key in ("lanes", "registers", "multiplies_by_lane")}
            found[f"like-{name}"] = replace(host, **shape)
    # A tiny cache makes small tensors take the paths of large ones: many tiles, and streamed weights.
    return found | {"tiny-cache": replace(host, l2=16 << 10)}


ALL_TARGETS = _targets()
HOST = next(iter(ALL_TARGETS.values()))


def guarded(nbytes, alignment=64):
    """Bytes that read as NaN and end at an inaccessible page, so that a stray access cannot pass."""
    size = -(-nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    memory[:] = 0xFF
    if sys.platform != "win32":
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + size), mmap.PAGESIZE, 0)
    return memory[(size - nbytes) // alignment * alignment :][:nbytes]


def _guarded_copy(array):
    copy = guarded(array.nbytes, array.itemsize).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def trace(function, examples, dynamic=(), speculate=False):
    """`dynamic` lists the `(input, axis)` pairs whose size is a symbol."""
    least = 1 if speculate else 0
    block = Block(
        TensorType(
            tuple(sizes.fresh_symbol(least) if (k, n) in dynamic else size for n, size in enumerate(x.shape)),
            x.dtype,
        )
        for k, x in enumerate(examples)
    )
    with Builder(block, speculate=speculate) as builder:
        results = function(*block.args)
        builder.create(prims.YIELD.name, results if isinstance(results, list | tuple) else [results])
    return block


def build(function, examples, dynamic=(), target=HOST, speculate=False, threads=2):
    generated, _ = generate_code(trace(function, examples, dynamic, speculate), target, threads)
    executable = Executable(assemble(generated), CPU)
    executable._allocate = guarded
    return executable


def kinds(executable):
    return [kernel.name.rpartition("_")[0] for kernel in executable.interface.kernels]


def assert_close(got, want, tolerance=1e-5):
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want)
        return
    scale = np.abs(want[np.isfinite(want)]).max(initial=0)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * scale)


def check(function, *feeds, dynamic=(), target=HOST, tolerance=1e-5, speculate=False):
    """One compilation must match on every feed, with the same bits on any number of threads."""
    executable = build(function, feeds[0], dynamic, target, speculate)
    reference = trace(function, feeds[0], dynamic, speculate)
    for feed in feeds:
        inputs = [_guarded_copy(x) for x in feed]
        try:
            alone = executable.run(inputs, 1)
        except GuessedWrong:
            check(function, feed, dynamic=dynamic, target=target, tolerance=tolerance)
            continue
        for got, shared, want in zip(
            alone, executable.run(inputs, 3), prims.evaluate(reference, feed), strict=True
        ):
            assert_close(got, want, tolerance)
            np.testing.assert_array_equal(shared, got)
    return executable


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)
