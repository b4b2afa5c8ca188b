"""The numbers behind scheduling choices. They affect speed only, never results' validity."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from sampan.base.target import Target
from sampan.ir import Shape, Size, sizes

#: Bytes that one core moves in a cycle, streaming (Zen 3; Zen 5 and Intel servers are within 2x).
L2_RATE, L3_RATE, MEMORY_RATE = 32.0, 14.0, 6.0
#: The share of the last-level cache that one model can count on.
L3_BYTES = 12 << 20


class Estimates:
    """A target, the threads to plan for, and typical values for the sizes that are symbolic."""

    def __init__(self, target: Target, threads: int, feeds: Sequence[Shape]) -> None:
        self.target, self.threads = target, threads
        self._typical: dict[str, int] = defaultdict(lambda: 128)
        self._known: dict[Size, int] = {}
        for shape in feeds:
            free = [size for size in shape[1:] if not isinstance(size, int)]
            # Two free sizes of an image are a page, which comes alone. One is a text line, of several.
            typical = 768 if len(free) > 1 and len(shape) >= 4 else 384 if len(shape) >= 4 else 128
            self._typical |= dict.fromkeys(sizes.symbols_in(free), typical)
            self._typical |= dict.fromkeys(sizes.symbols_in(shape[:1]), 4 if typical == 384 and free else 1)

    def __call__(self, size: Size) -> int:
        """A typical value of the size, at least 1."""
        if size not in self._known:
            self._known[size] = max(1, int(sizes.evaluate(size, self._typical)))
        return self._known[size]

    def count(self, shape: Sequence[Size]) -> int:
        return math.prod(map(self, shape))

    @property
    def multiply_adds(self) -> float:
        """How many a core finishes in a cycle."""
        return self.target.lanes * (2 if self.target.has_fma else 1)

    def transfer(self, nbytes: float) -> float:
        """Cycles to stream a buffer of this size once, from wherever it fits."""
        if nbytes <= self.target.l2 / 4:
            return nbytes / L2_RATE
        return nbytes / (L3_RATE if nbytes <= L3_BYTES / 2 else MEMORY_RATE)
