"""What generated code and the runtime agree on. All shared state is arrays of 64-bit cells."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from sampan.base.dtypes import DType

#: A cache line, and the widest vector.
ALIGNMENT = 64
MAX_THREADS = 256
GRID_AXES = 4


class Status(IntEnum):
    """Why the entry point returned. After all but the first three, calling it again resumes."""

    DONE = 0
    FAILED = 1  # `Cell.DETAIL` is an index into `Interface.messages`.
    GUESSED_WRONG = 2  # These sizes need the code that assumes nothing.
    NEED_MEMORY = 3  # The slot at cell `Cell.DETAIL` must hold `Cell.SHOWN` bytes.
    NEED_WORKERS = 4
    CALL_HOST = 5  # `Cell.DETAIL` is an index into `Interface.host_calls`.
    POLL = 6  # Lets Python handle signals.


class Cell(IntEnum):
    """The fixed start of a call's frame. A model's sizes, slots and timers follow it."""

    RESUME = 0
    DETAIL = 1
    THREADS = 2
    POOL = 3  # Null until the runtime lends the workers.
    PROFILING = 4
    BAD_INDEX = 5  # Kernels set it, and go on with a safe index.
    BACK_EDGES = 6
    WEIGHTS = 7  # This cell and the later ones are not reset for each call.
    SHOWN = 8  # Four sizes for a message.
    UNITS = 12  # For each axis of the running grid: its length in granules,
    PIECES = 12 + GRID_AXES  # and the number of tiles along it.
    FIRST_FREE = 12 + 2 * GRID_AXES


class PoolCell(IntEnum):
    """The start of the worker pool's block. Each thread then has `MAILBOX_CELLS` of its own."""

    LENT = 0  # To how many threads, the caller included.
    TASK = 16
    FRAME = 17
    THREADS = 18
    MAILBOXES = 32


MAILBOX_CELLS = 32
POOL_CELLS = PoolCell.MAILBOXES + MAX_THREADS * MAILBOX_CELLS


class Port(NamedTuple):
    """A tensor that crosses between Python and generated code."""

    name: str
    dtype: DType
    #: The type that it is computed in, which differs for half precision.
    stored_dtype: DType
    #: -1 where a size varies.
    shape: tuple[int, ...]
    #: The cell that holds its address. The next one holds the capacity in bytes.
    slot: int
    #: The cells that hold its sizes.
    sizes: tuple[int, ...]


class HostCall(NamedTuple):
    function: str
    operands: tuple[Port, ...]
    result: Port
    #: Nested tuples of plain values, in which a `SizeCell` stands for a size.
    options: tuple[tuple[str, Any], ...]
    kernel: int


@dataclass(frozen=True)
class SizeCell:
    cell: int


class Origin(NamedTuple):
    """An op of the user's model that a lowered op, or a kernel, came from."""

    op: str
    layer: str
    results: tuple[str, ...]


class KernelInfo(NamedTuple):
    name: str
    description: str
    origins: tuple[Origin, ...]
    #: Kernels of one chain run tile by tile, passing their results through the cache.
    chain: int
    on_host: bool
    #: The cell that counts its clock ticks while profiling. The next one counts its arithmetic.
    timer: int


@dataclass
class Interface:
    """All that the runtime needs to know about a piece of object code."""

    feeds: list[Port] = field(default_factory=list)
    fetches: list[Port] = field(default_factory=list)
    #: The model's feeds that these fetches do not need.
    unused_feeds: list[str] = field(default_factory=list)
    cells: int = Cell.FIRST_FREE
    messages: list[str] = field(default_factory=list)
    host_calls: list[HostCall] = field(default_factory=list)
    kernels: list[KernelInfo] = field(default_factory=list)
    #: For each variable of the model: None if it has a buffer, or else what became of it.
    variables: dict[str, str | None] = field(default_factory=dict)
