"""Kernels whose rows must be walked in order: scans, scatters, sorting and non-maximum suppression."""

from __future__ import annotations

from collections.abc import Callable

from sampan import prims
from sampan.base.dtypes import f32
from sampan.codegen.arithmetic import apply
from sampan.codegen.builder import Int, Val
from sampan.codegen.kernel import Element, Indices, Kernel
from sampan.codegen.loops import map_kernel
from sampan.schedule.estimates import Estimates
from sampan.schedule.formula import Formula, Load
from sampan.schedule.stages import Sequential, Stage


def sequential_kernel(k: Kernel, stage: Sequential, typical: Estimates) -> None:
    if stage.name == "scatter":
        _scatter(k, stage, typical)
        return
    with k.loops(range(len(stage.shape) - 1)) as indices:
        {"scan": _scan, "argsort": _argsort, "nms": _suppress}[stage.name](_Row(k, stage, indices))


class _Row:
    def __init__(self, k: Kernel, stage: Sequential, indices: Indices) -> None:
        self.k, self.stage, self.indices = k, stage, indices
        self.length, self.count = k.size(stage.inner[0]), k.size(stage.shape[-1])
        #: The row of the result. The last axis of any buffer is contiguous.
        self.result = k.address(stage.store, {**indices, f"i{len(stage.shape) - 1}": k.value(0)})

    def read(self, formula: Formula, position: Val) -> Val:
        return Element(self.k, {**self.indices, "ir0": position}).value(formula)


def _scan(row: _Row) -> None:
    k, combine, dtype = row.k, row.stage.attrs["combine"], row.result.dtype
    total = k.variable(prims.identity_of(combine, dtype), dtype)
    with k.loop(0, row.length) as position:
        total.value = apply(combine, [total.value, row.read(row.stage.operands[0], position)], dtype)
        (row.result + position).store(total.value)


def _scatter(k: Kernel, stage: Sequential, typical: Estimates) -> None:
    (source, rows, updates), combine, rank = stage.operands, stage.attrs["combine"], len(stage.shape)
    slot = stage.window.buffer.slot
    if not (slot and isinstance(source, Load) and source.buffer.slot is slot):
        map_kernel(k, Stage(shape=stage.shape, window=stage.window, result=source), typical)
    with k.loop(0, k.size(stage.inner[0])) as position:
        row = k.checked(Element(k, {"ir0": position}).value(rows), stage.shape[0])
        with k.loops(range(1, rank - 1)) as indices:
            for (lanes,) in k.runs(f"i{rank - 1}", *k.box[-1], stage.shape[-1]) if rank > 1 else [[None]]:
                at = Element(k, {**indices, "i0": row, "ir0": position}, lanes)
                update = at.vector(updates)
                if combine != "replace":
                    update = apply(combine, [at.read(stage.store), update], update.dtype)
                at.write(stage.store, update)


def _ranking(row: _Row, descending: bool) -> Callable[[Val, Val], Val]:
    """Whether one position sorts before another. NaN is the largest value, and ties keep their order."""

    def smaller(a: Val, b: Val) -> Val:
        return (a < b) | (a.equals(a) & b.differs(b))

    def precedes(first: Val, second: Val) -> Val:
        a, b = (row.read(row.stage.operands[0], position) for position in (first, second))
        a, b = (b, a) if descending else (a, b)
        return smaller(a, b) | ((smaller(b, a) ^ True) & (first < second))

    return precedes


def _select(
    row: _Row, precedes: Callable[[Val, Val], Val], wanted: Callable[[Val], Val] | None = None
) -> Val:
    """Sort the best of the wanted positions into the result, and give their number.

    The result is kept as a heap with its worst on top, so most of a long row costs one comparison.
    """
    k, heap = row.k, row.result

    def sink(position: Val, size: Int) -> None:
        hole = k.variable(0)
        with k.forever() as done:
            left = hole.value * 2 + 1
            k.jump(done, left >= size)
            right = k.minimum(left + 1, size - 1)
            worse = k.select(precedes((heap + left).load(), (heap + right).load()), right, left)
            child = (heap + worse).load()
            k.jump(done, precedes(child, position))
            (heap + hole.value).store(child)
            hole.value = worse
        (heap + hole.value).store(position)

    def rise(position: Val, size: Val) -> None:
        hole = k.variable(size)
        with k.forever() as done:
            k.jump(done, hole.value.equals(0))
            above = (hole.value - 1) >> 1
            parent = (heap + above).load()
            k.jump(done, precedes(position, parent))
            (heap + hole.value).store(parent)
            hole.value = above
        (heap + hole.value).store(position)

    size = k.variable(0)
    with k.loop(0, row.length) as position, k.when(wanted(position) if wanted else k.value(0).equals(0)):
        filled = size.value
        with k.when(filled.equals(row.count)), k.when(precedes(position, heap.load())):
            sink(position, filled)
        with k.when(filled < row.count):
            rise(position, filled)
            size.value = filled + 1
    found = size.value
    with k.loop(1, found) as step:
        last = heap + (found - step)
        moved = last.load()
        last.store(heap.load())
        sink(moved, found - step)
    return found


def _argsort(row: _Row) -> None:
    _select(row, _ranking(row, row.stage.attrs["descending"]))


def _suppress(row: _Row) -> None:
    k, attrs, (scores, *corners) = row.k, row.stage.attrs, row.stage.operands
    found = _select(
        row, _ranking(row, descending=True), lambda box: row.read(scores, box) > attrs["min_score"]
    )

    def read_box(box: Val) -> tuple[list[Val], Val]:
        left, top, right, bottom = edges = [row.read(corner, box) for corner in corners]
        area = (right - left + attrs["offset"]) * (bottom - top + attrs["offset"])
        return edges, k.select((right < left) | (bottom < top), 0, area)

    kept, limit = k.variable(0), k.variable(attrs["max_overlap"], f32)
    with k.loop(0, found) as candidate:
        box = (row.result + candidate).load()
        (mine, my_area), rival = read_box(box), k.variable(0)
        with k.forever() as done:
            k.jump(done, rival.value >= kept.value)
            theirs, their_area = read_box((row.result + rival.value).load())
            wide, tall = (
                k.minimum(mine[n + 2], theirs[n + 2]) - k.maximum(mine[n], theirs[n]) for n in range(2)
            )
            shared = (wide + attrs["offset"]) * (tall + attrs["offset"])
            overlap = k.select((wide < 0) | (tall < 0), 0, shared / (their_area + my_area - shared))
            k.jump(done, (overlap <= limit.value) ^ True)
            rival.value += 1
        with k.when(rival.value >= kept.value):
            (row.result + kept.value).store(box)
            kept.value += 1
            if attrs["eta"] < 1:
                limit.value = k.select(limit.value > 0.5, limit.value * attrs["eta"], limit.value)
    with k.loop(kept.value, row.count) as position:
        (row.result + position).store(-1)
