"""Generated code that shares a grid of tiles among threads.

The caller deals the tiles out as one range for each thread, and posts to the workers' mailboxes. A thread
takes tiles from the front of its own range, then from the back of the others'. So a thread tends to get the
same part of consecutive layers, and the caller can finish alone if no worker comes.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from sampan.base.abi import MAILBOX_CELLS, Cell, PoolCell
from sampan.base.dtypes import bool_, i32, i64
from sampan.base.target import Target
from sampan.codegen.builder import ADDRESS, Function, Int, Pointer, Val
from sampan.codegen.module import Module
from sampan.schedule.tiling import WORTH_SHARING

_IDLE, _POSTED, _WORKING = range(3)
#: In a mailbox: the state, and, on a cache line of its own, the range of tiles as two halves of a word.
_STATE, _RANGE = 0, MAILBOX_CELLS // 2
#: How often a worker looks at its mailbox after a call ends, before it goes to sleep: about a millisecond.
_PATIENCE = 40_000


def _mailbox(pool: Pointer, thread: Int) -> Pointer:
    return pool + PoolCell.MAILBOXES + thread * MAILBOX_CELLS


def _read(cell: Pointer) -> Val:
    return cell.base.f.emit(f"load atomic i64, {cell.address} acquire, align 8", i64)


def _publish(cell: Pointer, value: int) -> None:
    cell.base.f.write(f"store atomic i64 {value}, {cell.address} release, align 8")


def _exchange(cell: Pointer, expected: Int, new: Int) -> Val:
    """Whether the cell held `expected`, and so now holds `new`."""
    f = cell.base.f
    pair = f.emit(f"cmpxchg {cell.address}, {f.value(expected)}, {f.value(new)} acq_rel acquire", i64)
    return f.emit(f"extractvalue {{i64, i1}} {pair.text}, 1", bool_)


def _pause(f: Function) -> None:
    if f.target.architecture == "x86_64":
        f.declarations.add("declare void @llvm.x86.sse2.pause()")
        f.call("llvm.x86.sse2.pause")
    else:
        f.declarations.add("declare void @llvm.aarch64.hint(i32)")
        f.call("llvm.aarch64.hint", f.value(1, i32))


@contextmanager
def flushing_denormals(f: Function) -> Iterator[None]:
    """Denormals are slow, so every thread treats them as zero. The caller's mode is restored."""
    if f.target.architecture == "x86_64":
        f.declarations |= {f"declare void @llvm.x86.sse.{name}(ptr)" for name in ("stmxcsr", "ldmxcsr")}
        saved, changed = f.stack(i32, 1), f.stack(i32, 1)
        f.call("llvm.x86.sse.stmxcsr", saved.address)
        changed.store(0x9FC0)  # Also: round to nearest, with all exceptions masked.
        f.call("llvm.x86.sse.ldmxcsr", changed.address)
        yield
        f.call("llvm.x86.sse.ldmxcsr", saved.address)
    else:
        f.declarations |= {"declare i64 @llvm.aarch64.get.fpcr()", "declare void @llvm.aarch64.set.fpcr(i64)"}
        mode = f.call_for(i64, "llvm.aarch64.get.fpcr")
        f.call("llvm.aarch64.set.fpcr", f.value(1 << 24))
        yield
        f.call("llvm.aarch64.set.fpcr", mode)


def clock(f: Function) -> Val:
    """Ticks of unknown length."""
    if f.target.architecture == "x86_64":
        f.declarations.add("declare i64 @llvm.readcyclecounter()")
        return f.call_for(i64, "llvm.readcyclecounter")
    f.declarations.add("declare i64 @llvm.read_volatile_register.i64(metadata)")
    return f.emit('call i64 @llvm.read_volatile_register.i64(metadata !{!"cntvct_el0"})', i64)


def _add_work(module: Module) -> str:
    """`work(pool, thread)` runs tiles until none is left to claim."""
    f = Function(module.target, [ADDRESS, i64])
    pool, me = Pointer(f.args[0], i64), f.args[1]
    threads = (pool + PoolCell.THREADS).load()
    task, frame = ((pool + cell).of(ADDRESS).load() for cell in (PoolCell.TASK, PoolCell.FRAME))
    with f.loop(0, threads) as distance, f.forever() as exhausted:
        cell = _mailbox(pool, (me + distance) % threads) + _RANGE
        word = _read(cell)
        front, back, mine = word & 0xFFFFFFFF, word >> 32, distance.equals(0)
        f.jump(exhausted, front >= back)
        with f.when(_exchange(cell, word, f.select(mine, word + 1, word - (1 << 32)))):
            f.call(task, frame, f.select(mine, front, back - 1), me)
    return module.add(f, "work")


def add_launch(module: Module) -> str:
    """`launch(frame, task, axes, cycles)` runs each tile of the grid that the frame describes.

    It gives 1, having done nothing, if the work is worth sharing and the frame has no pool yet.
    """
    work = _add_work(module)
    f = Function(module.target, [ADDRESS, ADDRESS, i64, i64], i64)
    frame, (_, task, axes, cycles) = Pointer(f.args[0], i64), f.args
    threads = f.maximum(f.minimum((frame + Cell.THREADS).load(), cycles // (WORTH_SHARING // 2)), 1)
    with f.when((threads > 1) & (frame + Cell.POOL).load().equals(0)):
        f.leave(1)
    tiles = _cut_evenly(f, frame, axes, threads)
    threads = f.minimum(threads, tiles)
    with f.when(threads.equals(1)):
        with f.loop(0, tiles) as tile:
            f.call(task, frame.address, tile, f.value(0))
        f.leave(0)

    pool = Pointer((frame + Cell.POOL).of(ADDRESS).load(), i64)
    (pool + PoolCell.TASK).of(ADDRESS).store(task)
    (pool + PoolCell.FRAME).of(ADDRESS).store(frame.address)
    (pool + PoolCell.THREADS).store(threads)
    with f.loop(0, threads) as thread:
        (_mailbox(pool, thread) + _RANGE).store(
            (thread * tiles // threads) | ((thread + 1) * tiles // threads) << 32
        )
    with f.loop(1, threads) as thread:
        _publish(_mailbox(pool, thread) + _STATE, _POSTED)
    f.call(work, pool.address, f.value(0))
    with f.loop(1, threads) as thread:
        state = _mailbox(pool, thread) + _STATE
        _exchange(state, _POSTED, _IDLE)
        with f.forever() as idle:
            f.jump(idle, _read(state).equals(_IDLE))
            _pause(f)
    f.leave(0)
    return module.add(f, "launch")


def _cut_evenly(f: Function, frame: Pointer, axes: Val, threads: Val) -> Val:
    """Cut the grid's axes further, in order, until threads have equal shares. Gives the tile count."""
    tiles = f.variable(1)
    with f.loop(0, axes) as axis:
        tiles.value *= (frame + Cell.PIECES + axis).load()
    with f.loop(0, axes) as axis, f.when((tiles.value % threads).differs(0) & (tiles.value < 8 * threads)):
        units, cell = (frame + Cell.UNITS + axis).load(), frame + Cell.PIECES + axis
        others, pieces = tiles.value // cell.load(), f.variable(cell.load())
        with f.forever() as enough:
            f.jump(enough, (others * pieces.value % threads).equals(0) | (pieces.value >= units))
            pieces.value += 1
        lopsided = (units % pieces.value).differs(0) & (units < 3 * pieces.value)
        cell.store(f.select(lopsided, units, pieces.value))
        tiles.value = others * cell.load()
    return tiles.value


@cache
def worker_code(target: Target) -> list[bytes]:
    """Object code for `serve(pool, thread)`, which returns when there has been no call for a while."""
    module = Module(target)
    work = _add_work(module)
    f = Function(target, [ADDRESS, i64])
    pool, me = Pointer(f.args[0], i64), f.args[1]
    state, waited = _mailbox(pool, me) + _STATE, f.variable(0)
    with flushing_denormals(f), f.forever() as tired:
        with f.when(_read(state).equals(_POSTED)), f.when(_exchange(state, _POSTED, _WORKING)):
            f.call(work, pool.address, me)
            _publish(state, _IDLE)
            waited.value = f.value(0)
        waited.value = f.select(_read(pool + PoolCell.LENT) > me, 0, waited.value + 1)
        f.jump(tired, waited.value > _PATIENCE)
        _pause(f)
    module.add(f, "serve", exported=True)
    return module.object_code()
