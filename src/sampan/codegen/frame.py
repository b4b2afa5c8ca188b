"""The frame: the cells in which one call keeps everything that outlives a step."""

from __future__ import annotations

from collections.abc import Hashable

from sampan.base.abi import Cell, Interface
from sampan.base.dtypes import Array, i64, u8
from sampan.codegen.arithmetic import compute_size
from sampan.codegen.builder import ADDRESS, Function, Pointer, Val
from sampan.ir import Size
from sampan.schedule.buffers import Buffer, Slot, aligned


class Layout:
    """Gives out the cells of the frame, and the offsets of constants among the weights."""

    def __init__(self, interface: Interface) -> None:
        self.interface = interface
        #: Each thread's strips: a slot, and the distance between threads' parts of it.
        self.scratch, self.scratch_stride = Slot(), self.new_cells(1)
        self.weights: list[tuple[int, Array]] = []
        self._cells: dict[Hashable, int] = {}
        self._offsets: dict[Buffer, int] = {}
        self._weight_bytes = 0

    def new_cells(self, count: int) -> int:
        self.interface.cells += count
        return self.interface.cells - count

    def cell(self, key: str | Buffer | Slot) -> int:
        """Where a symbol's value, a planned buffer's address, or a slot's address and capacity are."""
        if key not in self._cells:
            self._cells[key] = self.new_cells(2 if isinstance(key, Slot) else 1)
        return self._cells[key]

    def weight_offset(self, buffer: Buffer) -> int:
        assert buffer.constant is not None
        if buffer not in self._offsets:
            self._offsets[buffer] = self._weight_bytes
            self.weights.append((self._weight_bytes, buffer.constant))
            self._weight_bytes += aligned(buffer.constant.nbytes)
        return self._offsets[buffer]


class Frame:
    """The frame, as a function whose first parameter it is sees it."""

    def __init__(self, f: Function, layout: Layout) -> None:
        self.f, self.layout = f, layout
        self.pointer = Pointer(f.args[0], i64)

    def __getitem__(self, key: int | str | Buffer | Slot) -> Pointer:
        return self.pointer + (key if isinstance(key, int) else self.layout.cell(key))

    def symbol(self, name: str) -> Val:
        return self[name].load(invariant=True)

    def size(self, size: Size, *, saturate: bool = False) -> Val:
        return compute_size(self.f, size, self.symbol, saturate=saturate)

    def memory(self, key: int | Buffer | Slot) -> Pointer:
        return Pointer(self[key].of(ADDRESS).load(), u8)

    def origin(self, buffer: Buffer) -> Pointer:
        """Where index zero of a full-size buffer is."""
        if buffer.constant is not None:
            start = self.memory(Cell.WEIGHTS) + self.layout.weight_offset(buffer)
        else:
            start = self.memory(buffer.slot or buffer)
        return start.of(buffer.dtype) + self.size(
            buffer.offset(tuple(before for before, _ in buffer.margins))
        )
