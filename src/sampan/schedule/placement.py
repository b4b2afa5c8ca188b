"""Decides which values are stored, and where. Everything else is fused into the kernel that reads it.

A value is best stored where it is wanted: a part inside its concatenation, a padded tensor inside its
margins, a fetch in the caller's array. Where that cannot be arranged, a copy is inserted.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from sampan import prims
from sampan.ir import Block, Builder, Operation, OpOperand, Shape, Size, Value, sizes
from sampan.schedule.algorithms import is_depthwise
from sampan.schedule.buffers import Buffer, Slot, Window
from sampan.schedule.estimates import Estimates
from sampan.schedule.strassen import PAIR_SUMS, SEVEN_PRODUCTS
from sampan.schedule.winograd import FROM_POINTS, TO_POINTS

COPY = prims.Primitive("copy", lambda x: x, lambda x: x)


def _names(*kinds: prims.Primitive) -> frozenset[str]:
    return frozenset(kind.name for kind in kinds)


#: Ops that only compute an index, or need no operand. They never have a kernel.
LAZY = _names(prims.VIEW, prims.PAD, prims.CONSTANT, prims.INDICES, prims.SIZES)
#: Ops that can be computed one element at a time, inside any kernel.
FUSIBLE = _names(*prims.ELEMENTWISE, prims.GATHER, COPY)
#: Ops with loops of their own, whose kernels can apply a formula to each result before storing it.
ANCHORS = _names(prims.CONV, prims.MATMUL, SEVEN_PRODUCTS, prims.REDUCE, FROM_POINTS)
SEQUENTIAL = _names(prims.SCAN, prims.ARGSORT, prims.NMS, prims.SCATTER)
KERNELS = FUSIBLE | ANCHORS | SEQUENTIAL | _names(TO_POINTS, PAIR_SUMS)
#: A kernel's formula is built and emitted by recursion, and must fit in the instruction cache.
_DEEPEST_FORMULA = 48


def own_slot(value: Value, slot: Slot | None = None) -> Buffer:
    return Buffer(value.shape, value.dtype, slot=slot or Slot())


@dataclass(frozen=True)
class _Reader:
    """A kernel that needs a value, and the views through which it sees it."""

    root: Operation
    views: tuple[Operation, ...] = ()


class Placement:
    """The decisions for a program. `windows` holds each stored value, and `epilogues` each fused anchor."""

    def __init__(self, block: Block, typical: Estimates) -> None:
        self.typical = typical
        self.windows: dict[Value, Window] = {value: Window.onto(own_slot(value)) for value in block.args}
        #: For the op whose result a kernel stores: the anchor inside that kernel.
        self.epilogues: dict[Operation, Operation] = {}
        #: For a `while`: the buffers of its condition and state.
        self.state: dict[Operation, list[Buffer]] = {}
        self._readers: dict[Value, set[_Reader]] = {}
        self._depths: dict[Operation, int] = {}
        self._needs_storage: set[Value] = set()
        self._place_block(block, [Slot() for _ in block.yielded])
        for pad in [op for op in block.walk() if op.name == prims.PAD.name]:
            self._add_margins(pad)

    def _place_block(self, block: Block, slots: list[Slot]) -> None:
        """Users come later, so going backwards settles them first."""
        op = block.last
        while op is not None:
            if op.name == prims.YIELD.name:
                for use, value, slot in zip(op.op_operands, op.operands, slots):
                    if value.defining_op or self.windows[value].buffer.slot is not slot:
                        self._place(use, Window.onto(own_slot(value, slot)))
            else:
                self._visit(op)
            op = op.previous

    def _visit(self, op: Operation) -> None:
        if op.name in (prims.IF.name, prims.WHILE.name):
            self._visit_control(op)
        elif op.name == prims.HOST.name:
            self.windows[op.result()] = Window.onto(own_slot(op.result()))
            for use, value in zip(op.op_operands, op.operands):
                self._place(use, Window.onto(own_slot(value)))
        elif op.name == prims.READ_SIZE.name:
            self._store(op.op_operand(0))
        elif op.name == prims.CONCAT.name:
            self._visit_concat(op)
        elif op.name == prims.PAD.name:
            self._store(op.op_operand(0))
        elif op.name == prims.VIEW.name:
            self._visit_view(op)
        elif op.name in KERNELS:
            self._visit_kernel(op)

    def _visit_control(self, op: Operation) -> None:
        results = [own_slot(result) for result in op.results]
        self.windows |= {result: Window.onto(buffer) for result, buffer in zip(op.results, results)}
        slots = [buffer.slot for buffer in results if buffer.slot]
        if op.name == prims.IF.name:
            for block in op.blocks:
                self._place_block(block, slots)
            self._store(op.op_operand(0))
            return
        (body,) = op.blocks
        self.state[op] = [own_slot(op.operand(0)), *results]
        self.windows |= {argument: Window.onto(buffer) for argument, buffer in zip(body.args, results)}
        kept = [
            slot if _stays_in_place(x, y) else Slot()
            for x, y, slot in zip(body.args, body.yielded[1:], slots)
        ]
        self._place_block(body, [Slot(), *kept])
        for use, value, buffer in zip(op.op_operands, op.operands, self.state[op]):
            self._place(use, Window.onto(own_slot(value, buffer.slot)), exclusively=True)

    def _visit_concat(self, op: Operation) -> None:
        window, axis = self._window(op.result()), op.attrs["axis"]
        window.buffer.joined.add(axis)
        start = window.start[axis]
        for use, part in zip(op.op_operands, op.operands):
            self._place(use, Window(window.buffer, prims.replaced(window.start, axis, start)))
            start = start + part.shape[axis]

    def _visit_view(self, op: Operation) -> None:
        source = op.operand(0)
        readers = self._readers.get(op.result(), set())
        self._readers.setdefault(source, set()).update(_Reader(r.root, (*r.views, op)) for r in readers)
        repeats = self.typical.count(op.result().shape) > 1.5 * self.typical.count(source.shape)
        if op.result() in self._needs_storage or (repeats and not self._is_cheap(source)):
            self._needs_storage.add(source)

    def _visit_kernel(self, op: Operation) -> None:
        value = op.result()
        readers = self._readers.get(value, set())
        free = value not in self.windows and value not in self._needs_storage
        depth = 1 + max((self._depths.get(user, 0) for user in _consumers(value)), default=0)
        local = all(reader.root.block is op.block for reader in readers)
        reader = next(iter(readers)) if free and local and len(readers) == 1 else None
        # What a reduction could take as its prologue is better off as its producer's epilogue.
        inlined = reader is not None and (reader.root.name in FUSIBLE or not _ends_epilogue(op))
        if free and op.name in FUSIBLE and depth < _DEEPEST_FORMULA and (inlined or self._is_cheap(value)):
            self._depths[op] = depth
        else:
            if reader and op.name in ANCHORS and self._can_finish(op, reader):
                self.epilogues[reader.root] = op
            else:
                self._window(value)
            readers = {_Reader(op)}
        for use in op.op_operands:
            self._read(use, readers)

    def _read(self, use: OpOperand, readers: set[_Reader]) -> None:
        op = use.owner
        if op.name not in FUSIBLE and op.name not in (prims.REDUCE.name, PAIR_SUMS.name):
            if not _can_stream(use):
                self._copy(use)
            self._needs_storage.add(op.operand(use.index))
            return
        value = op.operand(use.index)
        self._readers.setdefault(value, set()).update(readers)
        if op.name == prims.GATHER.name and use.index == 0:
            self._needs_storage.add(value)
        elif op.name in FUSIBLE and value.shape != op.result().shape and not self._is_cheap(value):
            self._needs_storage.add(value)  # It is broadcast, so fusing would repeat its work.

    def _can_finish(self, anchor: Operation, reader: _Reader) -> bool:
        """Whether the kernel of `anchor` can take on the reader's formula, and store that instead."""
        root = reader.root
        if root.name not in FUSIBLE or root in self.epilogues or self._is_gathered(anchor.result(), root):
            return False
        shape = root.result().shape
        index = prims.axis_symbols(shape)
        for view in reader.views:
            index = tuple(prims.at_index(position, index) for position in view.attrs["index"])
        symbols = [symbol for symbol in prims.axis_symbols(shape) if symbol != 0]
        used = [position for position, size in zip(index, anchor.result().shape) if size != 1]
        if anchor.name == prims.REDUCE.name:
            return len(used) == len(symbols) and set(used) == set(symbols)
        same_channels = shape[-1:] == anchor.result().shape[-1:]
        if anchor.name == FROM_POINTS.name or is_depthwise(anchor):
            return same_channels and index == prims.axis_symbols(shape)
        pairs_last = anchor.name != SEVEN_PRODUCTS.name or index[-2] == sizes.axis_symbol(len(shape) - 2)
        return same_channels and used == symbols and pairs_last

    def _is_gathered(self, value: Value, root: Operation) -> bool:
        """Whether it reaches `root` as a gather's positions, which lack the result's trailing axes."""
        users = [user for user in _consumers(value) if user is not root]
        return any(user.name == prims.GATHER.name for user in _consumers(value)) or any(
            self._is_gathered(user.result(), root) for user in users[:1]
        )

    def _is_cheap(self, value: Value, depth: int = 3) -> bool:
        """Whether it is a few operations on indices and scalars, and so quicker to repeat than to load."""
        op = value.defining_op
        if op is None or op.name in (prims.PAD.name, prims.GATHER.name, COPY.name):
            return False
        if op.name == prims.CONSTANT.name:
            return bool(op.attrs["value"].size == 1)
        return (
            depth >= 0
            and op.name in LAZY | FUSIBLE
            and all(self._is_cheap(x, depth - 1) for x in op.operands)
        )

    def _window(self, value: Value) -> Window:
        if value not in self.windows:
            self.windows[value] = Window.onto(Buffer(value.shape, value.dtype))
        return self.windows[value]

    def _copy(self, use: OpOperand) -> Value:
        source = use.owner.operand(use.index)
        copy = Builder.at(use.owner).create(COPY.name, [source], [source.type])
        copy.origins = source.defining_op.origins if source.defining_op else copy.origins
        use.set_source(copy.result())
        return copy.result()

    def _store(self, use: OpOperand) -> None:
        """See that an operand is stored as it stands, anywhere."""
        value = use.owner.operand(use.index)
        is_lazy = value.defining_op is not None and value.defining_op.name in LAZY
        self._needs_storage.add(self._copy(use) if is_lazy else value)

    def _place(self, use: OpOperand, window: Window, *, exclusively: bool = False) -> None:
        """See that an operand is stored in this window. `exclusively` if its user will overwrite it."""
        value = use.owner.operand(use.index)
        op = value.defining_op
        movable = (
            op is not None
            and op.block is use.owner.block
            and op.name in KERNELS | {prims.CONCAT.name}
            and value not in self.windows
            and (value.has_one_use or not exclusively)
            and not _bound_between(op, use.owner, window.buffer.shape)
        )
        self.windows[value if movable else self._copy(use)] = window

    def _add_margins(self, pad: Operation) -> None:
        widths, fill = pad.attrs["widths"], pad.attrs["fill"]
        buffer = self.windows[pad.operand(0)].buffer
        padded = {axis for axis, pair in enumerate(widths) if pair != (0, 0)}
        shares = (
            buffer.is_planned
            and buffer.fill in (None, fill)
            and all(prims.is_static(pair) for pair in widths)
            and not padded & buffer.joined
        )
        if not shares:
            buffer = self._window(self._copy(pad.op_operand(0))).buffer
        buffer.fill = fill
        buffer.margins = [
            (sizes.maximum(a, c), sizes.maximum(b, d)) for (a, b), (c, d) in zip(buffer.margins, widths)
        ]


def _stays_in_place(before: Value, after: Value) -> bool:
    """Whether a loop's state needs no second buffer: a pass leaves it alone, or only scatters into it."""
    scatter = after.defined_by(prims.SCATTER)
    in_body = scatter is not None and scatter.block is before.owner
    return after is before or (in_body and before.uses == scatter.op_operands[:1] and after.has_one_use)  # type: ignore[union-attr]


def _ends_epilogue(last: Operation) -> bool:
    """Whether some product's result reaches the rest of the program only through maps that end in `last`."""
    cone, pending = {last}, [last]
    while pending and len(cone) < _DEEPEST_FORMULA:
        for value in pending.pop().operands:
            op = value.defining_op
            alike = op is not None and op.block is last.block and value.shape == last.result().shape
            if op and alike and op not in cone and cone.issuperset(value.users):
                if op.name in ANCHORS:
                    return True
                if op.name in FUSIBLE:
                    cone.add(op)
                    pending.append(op)
    return False


def _consumers(value: Value) -> Iterator[Operation]:
    """The ops that read a value, directly or through views."""
    for user in value.users:
        yield from _consumers(user.result()) if user.name == prims.VIEW.name else [user]


def _bound_between(first: Operation, last: Operation, shape: Shape) -> bool:
    """Whether some size of the shape is still unknown when `first`, or any part of it, runs."""
    symbols = sizes.symbols_in(shape)
    op: Operation | None = first
    while symbols and op is not None and op is not last:
        if symbols & sizes.symbols_in(op.attrs.get("binds", ())):
            return True
        op = op.next
    return False


def _can_stream(use: OpOperand) -> bool:
    """Whether a kernel's inner loops can read this operand where it lies, in constant steps."""
    op, value = use.owner, use.owner.operand(use.index)
    if op.name in SEQUENTIAL:
        return True
    if use.index == 1:  # Weights are packed now, or copied next to a margin when the model runs.
        return prims.constant_of(value) is not None
    view = value.defined_by(prims.VIEW)
    source = view.operand(0) if view else value
    if source.defined_by(prims.INDICES, prims.SIZES) or (
        source.defined_by(prims.CONSTANT) and sizes.product(source.shape) == 1
    ):
        return False
    if view is None:
        return True

    def steps(axis: int) -> list[Size | None]:
        return [sizes.coefficient(position, sizes.axis_symbol(axis)) for position in view.attrs["index"]]

    windowed = op.name != prims.MATMUL.name and (
        op.name != prims.CONV.name or is_depthwise(op) or op.operand(1).shape[:2] != (1, 1)
    )
    inner = [1, 2, 3] if windowed else [value.rank - 1]
    if any(not isinstance(step, int) for axis in inner for step in steps(axis)):
        return False
    contiguous = steps(value.rank - 1) == [0] * (source.rank - 1) + [1]
    broadcasts = op.name == prims.MATMUL.name or (op.name == prims.CONV.name and not is_depthwise(op))
    return contiguous or (broadcasts and sizes.at_least(4, value.shape[-1]))
