"""Memory for each place, with a count of how much of it is in use."""

from __future__ import annotations

import ctypes
import weakref

import numpy as np

from sampan.base.abi import ALIGNMENT
from sampan.base.dtypes import Array, u8
from sampan.base.errors import SampanError
from sampan.base.place import CPU, Place


def address_of(array: Array) -> int:
    """`array.ctypes.data`, at a fifth of the cost: in NumPy's C interface it follows the object header."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value


class Allocator:
    """Hands out host memory, which is freed when the last array that views it is collected.

    The counters need no lock: CPython switches threads only at calls and backward jumps, and their updates
    contain neither. A lock would have to survive both `fork` and a collection that starts while it is held.
    """

    def __init__(self, place: Place) -> None:
        self.place = place
        self.current_bytes = 0
        self.peak_bytes = 0
        # A weak reference calls back only while it is alive itself. It is as unhashable as its array.
        self._live: dict[int, tuple[weakref.ref[Array], int]] = {}

    def allocate(self, nbytes: int) -> Array:
        """A vector of `nbytes` uninitialised bytes that starts on a multiple of `ALIGNMENT`."""
        if nbytes < 0:
            raise SampanError(f"cannot allocate {nbytes} bytes")
        try:
            storage = np.empty(nbytes + ALIGNMENT, u8)
        except (MemoryError, ValueError):
            raise SampanError(f"out of memory on {self.place}: cannot allocate {nbytes} bytes") from None
        watcher = weakref.ref(storage, self._release)
        self._live[id(watcher)] = watcher, nbytes
        self.current_bytes += nbytes
        if self.current_bytes > self.peak_bytes:
            self.peak_bytes = self.current_bytes
        start = -address_of(storage) % ALIGNMENT
        return storage[start : start + nbytes]

    def reset_peak(self) -> None:
        """Measure the peak afresh from what is in use now."""
        self.peak_bytes = self.current_bytes

    def _release(self, watcher: weakref.ref[Array]) -> None:
        _, nbytes = self._live.pop(id(watcher))
        self.current_bytes -= nbytes

    def __repr__(self) -> str:
        return f"<Allocator for {self.place}: {self.current_bytes} bytes in use, {self.peak_bytes} at peak>"


_ALLOCATORS = {CPU: Allocator(CPU)}


def allocator_for(place: Place | str) -> Allocator:
    """The process's one allocator for a place. It is an error if the place is unavailable."""
    place = Place.parse(place)
    allocator = _ALLOCATORS.get(place)
    if allocator is None:
        raise SampanError(f"{place} is unavailable: Sampan has no GPU backend, so use the place 'cpu'")
    return allocator
