"""Object code, loaded and ready to be called from any number of threads."""

from __future__ import annotations

import ctypes
import pkgutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sampan.base.abi import Cell, HostCall, Interface, Port, SizeCell, Status
from sampan.base.dtypes import Array
from sampan.base.errors import SampanError
from sampan.base.place import Place
from sampan.runtime.allocators import address_of, allocator_for
from sampan.runtime.linker import link
from sampan.runtime.pool import pool

#: Calls after which a workspace that is far larger than they needed is given up.
_SHRINK_AFTER = 8


@dataclass
class Artifact:
    """A compiled model, as the cache stores it."""

    interface: Interface
    code: list[bytes]
    worker_code: list[bytes]
    weights: Array


class GuessedWrong(Exception):
    """The inputs' sizes are not the usual case that this code was compiled for."""


class _Workspace:
    """The frame and the memory of one running call. It is kept for the next."""

    def __init__(self, artifact: Artifact) -> None:
        self.cells = (ctypes.c_int64 * artifact.interface.cells)()
        self.cells[Cell.WEIGHTS] = artifact.weights.ctypes.data
        #: By address, since generated code swaps the slots of a loop's state.
        self.blocks: dict[int, Array] = {}
        self.largest_input = self.small_calls = 0

    def tensor(self, port: Port, *, take: bool = False) -> Array:
        cells = self.cells
        shape = list(map(cells.__getitem__, port.sizes))
        if 0 in shape:
            return np.empty(shape, port.stored_dtype)
        block = self.blocks[cells[port.slot]]
        if take:
            del self.blocks[cells[port.slot]]
            cells[port.slot] = cells[port.slot + 1] = 0
        return np.ndarray(shape, port.stored_dtype, block)


class Executable:
    def __init__(self, artifact: Artifact, place: Place) -> None:
        self.artifact, self.interface = artifact, artifact.interface
        self._allocate = allocator_for(place).allocate
        self._entry = link(artifact.code, "run", ctypes.c_int64, ctypes.c_void_p)
        self._idle: list[_Workspace] = []
        self._fetch_slots = {port.slot for port in self.interface.fetches}

    def run(self, inputs: Sequence[Array], threads: int, timers: Array | None = None) -> list[Array]:
        """The inputs must be C-contiguous, aligned, and of their ports' types and shapes.

        `timers` has a row for each kernel, to which its ticks (nanoseconds on the host) and flops are added.
        """
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = _Workspace(self.artifact)
        cells, size = workspace.cells, 0
        for port, array in zip(self.interface.feeds, inputs):
            cells[port.slot] = address_of(array)
            size += array.nbytes
            for cell, extent in zip(port.sizes, array.shape):
                cells[cell] = extent
        cells[:_RESET] = [0, 0, threads, 0, timers is not None, 0, 0]
        try:
            self._drive(workspace, timers)
        except GuessedWrong:
            self._idle.append(workspace)
            raise
        outputs = [workspace.tensor(port, take=True) for port in self.interface.fetches]
        if timers is not None:
            for row, kernel in zip(timers, self.interface.kernels):
                row += cells[kernel.timer : kernel.timer + 2]
                cells[kernel.timer : kernel.timer + 2] = [0, 0]
        # One huge input should not hold on to its memory for good.
        workspace.largest_input = max(workspace.largest_input, size)
        workspace.small_calls = (
            workspace.small_calls + 1 if 4 * size < workspace.largest_input > 1 << 20 else 0
        )
        if workspace.small_calls < _SHRINK_AFTER:
            self._idle.append(workspace)
        return outputs

    def _drive(self, workspace: _Workspace, timers: Array | None) -> None:
        cells = workspace.cells
        try:
            while status := self._entry(cells):
                if status == _NEED_MEMORY:
                    self._grow(workspace, cells[_DETAIL], cells[_SHOWN])
                elif status == _NEED_WORKERS:
                    if pool.borrow(cells[_THREADS], self.artifact.worker_code):
                        cells[_POOL] = pool.address
                    else:
                        cells[_THREADS] = 1
                elif status == Status.CALL_HOST:
                    self._call_host(workspace, self.interface.host_calls[cells[Cell.DETAIL]], timers)
                elif status == Status.FAILED:
                    raise SampanError(
                        self.interface.messages[cells[Cell.DETAIL]].format(*cells[Cell.SHOWN : Cell.UNITS])
                    )
                elif status == Status.GUESSED_WRONG:
                    raise GuessedWrong
        finally:
            if cells[_POOL]:
                pool.give_back()

    def _grow(self, workspace: _Workspace, slot: int, nbytes: int) -> None:
        cells = workspace.cells
        if workspace.blocks.pop(cells[slot], None) is not None and slot not in self._fetch_slots:
            nbytes += nbytes // 4  # It has grown before. Pages that are never touched cost nothing.
        block = self._allocate(nbytes)
        cells[slot] = address = address_of(block)
        cells[slot + 1] = nbytes
        workspace.blocks[address] = block

    def _call_host(self, workspace: _Workspace, call: HostCall, timers: Array | None) -> None:
        def with_sizes(option: Any) -> Any:
            if isinstance(option, tuple):
                return tuple(map(with_sizes, option))
            return workspace.cells[option.cell] if isinstance(option, SizeCell) else option

        started = time.perf_counter_ns()
        operands = [workspace.tensor(port).copy() for port in call.operands]
        result = pkgutil.resolve_name(call.function)(*operands, **dict(with_sizes(call.options)))
        destination = workspace.tensor(call.result)
        if np.shape(result) != destination.shape:
            raise SampanError(f"{call.function} gave the shape {np.shape(result)}, not {destination.shape}")
        destination[...] = result
        if timers is not None:
            timers[call.kernel, 0] += time.perf_counter_ns() - started


# Plain integers, since looking up a member of an enum is slow next to a small model's whole run.
_RESET, _DETAIL, _SHOWN, _POOL = map(int, (Cell.WEIGHTS, Cell.DETAIL, Cell.SHOWN, Cell.POOL))
_THREADS, _NEED_MEMORY, _NEED_WORKERS = map(int, (Cell.THREADS, Status.NEED_MEMORY, Status.NEED_WORKERS))
