"""The process's worker threads. They spin in generated code while a call runs, and sleep on a lock after."""

from __future__ import annotations

import ctypes
import math
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from sampan.base.abi import MAX_THREADS, POOL_CELLS, PoolCell
from sampan.runtime.linker import link

_LENT = int(PoolCell.LENT)


def available_threads() -> int:
    """How many threads can run at once, given this process's affinity and its cgroup's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(
                int, " ".join(Path("/sys/fs/cgroup", name).read_text() for name in names).split()
            )
            if quota > 0:
                count = min(count, math.ceil(quota / period))
    return min(count, MAX_THREADS)


class Pool:
    """One call at a time borrows the workers. Calls that come meanwhile run on their own thread."""

    def __init__(self) -> None:
        self._serve: Any = None
        self._reset()

    def _reset(self) -> None:
        self._cells = (ctypes.c_int64 * POOL_CELLS)()
        self.address = ctypes.addressof(self._cells)
        self._owner = threading.Lock()
        #: A worker waits to acquire its alarm, so releasing that wakes it.
        self._alarms: list[threading.Lock] = []

    def borrow(self, threads: int, worker_code: list[bytes]) -> bool:
        """Wake `threads - 1` workers for the calling thread, unless another has them."""
        if not self._owner.acquire(blocking=False):
            return False
        try:
            self._cells[_LENT] = threads
            self._serve = self._serve or link(worker_code, "serve", None, ctypes.c_void_p, ctypes.c_int64)
            while len(self._alarms) < threads - 1:
                alarm, number = threading.Lock(), len(self._alarms) + 1
                threading.Thread(
                    target=self._work, args=(alarm, number), name=f"sampan-{number}", daemon=True
                ).start()
                self._alarms.append(alarm)
            for alarm in self._alarms[: threads - 1]:
                if alarm.locked():
                    alarm.release()
        except BaseException:
            self.give_back()
            raise
        return True

    def give_back(self) -> None:
        self._cells[_LENT] = 0
        self._owner.release()

    def _work(self, alarm: threading.Lock, number: int) -> None:
        # These references are never dropped, so a worker that is spinning at exit keeps its code and memory.
        serve, cells = self._serve, self._cells
        while True:
            alarm.acquire()
            serve(cells, number)


pool = Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool._reset)
