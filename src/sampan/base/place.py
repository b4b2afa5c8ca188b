"""Where memory lives. As in Paddle, one value type covers every kind of device."""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass

from sampan.base.errors import SampanError


class AllocationType(enum.IntEnum):
    """A kind of memory. The numbers are those in Paddle's files."""

    CPU = 1
    GPU = 2
    GPU_PINNED = 3


_SPELLING = re.compile(r"(?P<kind>cpu|gpu_pinned|gpu)(?::(?P<device>[0-9]{1,3}))?")
_MAX_DEVICE_ID = 127  # Paddle keeps it in an int8.


@dataclass(frozen=True, slots=True, order=True, repr=False)
class Place:
    """An allocation type and a device id. It matches as `case Place(Place.GPU, device_id)`."""

    CPU = AllocationType.CPU
    GPU = AllocationType.GPU
    GPU_PINNED = AllocationType.GPU_PINNED

    allocation_type: AllocationType = AllocationType.CPU
    device_id: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.allocation_type, AllocationType):
            raise SampanError(
                f"{self.allocation_type!r} is not an allocation type: use Place.parse to read a name"
            )
        highest = _MAX_DEVICE_ID if self.allocation_type is AllocationType.GPU else 0
        if not isinstance(self.device_id, int) or not 0 <= self.device_id <= highest:
            raise SampanError(f"a {self.allocation_type.name.lower()} place has no device {self.device_id!r}")

    @staticmethod
    def parse(place: Place | str) -> Place:
        """The place spelled `cpu`, `gpu`, `gpu:N` or `gpu_pinned`, or as it prints; or a place itself."""
        if isinstance(place, Place):
            return place
        text = str(place).strip().lower()
        if text.startswith("place(") and text.endswith(")"):
            text = text.removeprefix("place(")[:-1]
        found = _SPELLING.fullmatch(text)
        if found is None:
            raise SampanError(f"{place!r} is not a place: expected cpu, gpu:N or gpu_pinned")
        return Place(AllocationType[found["kind"].upper()], int(found["device"] or 0))

    @property
    def name(self) -> str:
        """The short spelling, such as `cpu` or `gpu:0`."""
        kind = self.allocation_type.name.lower()
        return f"{kind}:{self.device_id}" if self.allocation_type is AllocationType.GPU else kind

    def __repr__(self) -> str:
        return f"Place({self.name})"


CPU = Place()
