"""The plan of one inference: a list of steps, with control flow, for the code generator to follow."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from sampan import prims
from sampan.base.target import Target
from sampan.ir import Block, Expr, Operation, Size, Value, sizes
from sampan.schedule.algorithms import choose_algorithms
from sampan.schedule.buffers import Buffer, Slot
from sampan.schedule.chains import form_chains
from sampan.schedule.estimates import Estimates
from sampan.schedule.formula import Load
from sampan.schedule.fusion import StageBuilder
from sampan.schedule.memory import Berth, pack
from sampan.schedule.order import in_running_order
from sampan.schedule.placement import KERNELS, Placement
from sampan.schedule.stages import Stage
from sampan.schedule.tiling import Chain

_CONTROL = (prims.READ_SIZE.name, prims.IF.name, prims.WHILE.name, prims.HOST.name)


@dataclass
class Check:
    """A `prim.check` or a `prim.assume`."""

    op: Operation


@dataclass
class NameSize:
    symbol: Expr
    value: Size


@dataclass
class Allocate:
    """Finds memory for the buffers whose sizes have just become known."""

    berths: list[Berth]
    with_slots: list[Buffer]
    arena: Slot = field(default_factory=Slot)


@dataclass
class Run:
    chain: Chain
    strips: list[Berth]


@dataclass
class ReadSize:
    symbol: Expr
    source: Load


@dataclass
class CallHost:
    op: Operation
    operands: list[Buffer]
    result: Buffer


@dataclass
class Body:
    steps: list[Step]
    yields: list[Buffer]


@dataclass
class Branch:
    """Both bodies yield into the slots of `results`."""

    condition: Load
    bodies: list[Body]
    results: list[Buffer]
    binds: tuple[Expr, ...]


@dataclass
class Loop:
    """The first of `state` is the condition. After each pass, the body's yields swap slots with it."""

    initial: list[Buffer]
    state: list[Buffer]
    body: Body
    binds: tuple[Expr, ...]


Step: TypeAlias = Check | NameSize | Allocate | Run | ReadSize | CallHost | Branch | Loop


@dataclass
class Plan:
    typical: Estimates
    feeds: list[Buffer]
    body: Body
    #: The model's names for the values that have a buffer of their full size.
    visible: set[str]


def walk(steps: list[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        for body in (
            step.bodies if isinstance(step, Branch) else [step.body] if isinstance(step, Loop) else []
        ):
            yield from walk(body.steps)


def make_plan(block: Block, target: Target, threads: int) -> Plan:
    """Schedule a block of primitives, rewriting it on the way."""
    typical = Estimates(target, threads, [value.shape for value in block.args])
    choose_algorithms(block, typical)
    placement = Placement(block, typical)
    body = _Planner(block, placement).plan(block)
    stored = [value for value, window in placement.windows.items() if window.buffer.strip is None]
    visible = {name for value in stored for name in value.aliases}
    return Plan(typical, [placement.windows[value].buffer for value in block.args], body, visible)


class _Planner:
    def __init__(self, block: Block, placement: Placement) -> None:
        self.placement, self.typical = placement, placement.typical
        constants: dict[Value, Buffer] = {}
        roots = [op for op in block.walk() if op.name in KERNELS and op.result() in placement.windows]
        self.stages = {op: StageBuilder(op, placement, constants).build() for op in roots}
        _space_rows(list(self.stages.values()))

    def _buffers(self, values: list[Value]) -> list[Buffer]:
        return [self.placement.windows[value].buffer for value in values]

    def _scalar(self, value: Value) -> Load:
        window = self.placement.windows[value]
        return Load(window.buffer, window.start)

    def _touched(self, op: Operation) -> set[Buffer]:
        if op in self.stages:
            return {load.buffer for load in (self.stages[op].store, *self.stages[op].loads)}
        if op.name not in _CONTROL:
            return set()
        inside = (self._touched(inner) for block in op.blocks for inner in block.ops)
        return set(self._buffers(op.operands)).union(*inside)

    def plan(self, block: Block) -> Body:
        acting = [op for op in block.ops if op in self.stages or op.name in _CONTROL]
        touched = {op: self._touched(op) for op in acting}
        steps: list[Step] = []
        uses: list[set[Buffer]] = []
        for are_stages, group in itertools.groupby(acting, self.stages.__contains__):
            ops = list(group)
            if not are_stages:
                steps += map(self._control, ops)
                uses += [touched[op] for op in ops]
                continue
            elsewhere = set().union(*(touched[op] for op in touched.keys() - ops))
            for chain in form_chains(
                in_running_order([self.stages[op] for op in ops], self.typical), elsewhere, self.typical
            ):
                by_stage = [{load.buffer for load in (stage.store, *stage.loads)} for stage in chain.stages]
                steps.append(Run(chain, pack(_lifetimes(by_stage, set(chain.strips)), self.typical)))
                uses.append(set().union(*by_stage))
        return Body(self._with_preparations(block, steps, uses), self._buffers(block.yielded))

    def _control(self, op: Operation) -> Step:
        if op.name == prims.READ_SIZE.name:
            return ReadSize(op.attrs["binds"][0], self._scalar(op.operand(0)))
        if op.name == prims.HOST.name:
            return CallHost(op, self._buffers(op.operands), self._buffers(op.results)[0])
        bodies = [self.plan(block) for block in op.blocks]
        if op.name == prims.IF.name:
            return Branch(self._scalar(op.operand(0)), bodies, self._buffers(op.results), op.attrs["binds"])
        return Loop(self._buffers(op.operands), self.placement.state[op], bodies[0], op.attrs["binds"])

    def _with_preparations(self, block: Block, steps: list[Step], uses: list[set[Buffer]]) -> list[Step]:
        """Check sizes and find memory as soon as the symbols involved have their values."""
        ready: dict[str, int] = {}
        for number, step in enumerate(steps):
            binds = (step.symbol,) if isinstance(step, ReadSize) else getattr(step, "binds", ())
            ready |= dict.fromkeys(sizes.symbols_in(binds), number + 1)

        def moment(*mentions: object) -> int:
            return max((ready.get(name, 0) for name in prims.symbols_of(mentions)), default=0)

        before: dict[int, list[Step]] = {number: [] for number in range(len(steps) + 1)}
        for op in block.ops:
            if op.name in (prims.CHECK.name, prims.ASSUME.name):
                before[moment(op.attrs)].append(Check(op))
            elif op.name == prims.NAME_SIZE.name:
                (symbol,), value = op.attrs["binds"], op.attrs["value"]
                ready[symbol.text] = moment(value)
                before[moment(value)].append(NameSize(symbol, value))
        written = [self.stages[op].window.buffer for op in block.ops if op in self.stages]
        written += [step.result for step in steps if isinstance(step, CallHost)]
        owned = [buffer for buffer in dict.fromkeys(written) if buffer.strip is None]
        lifetimes = _lifetimes(uses, set(owned))
        moments = {buffer: moment(buffer.padded_shape) for buffer in owned}
        for number in sorted(set(moments.values())):
            due = [buffer for buffer in owned if moments[buffer] == number]
            berths = pack({buffer: lifetimes[buffer] for buffer in due if buffer.is_planned}, self.typical)
            before[number].append(Allocate(berths, [buffer for buffer in due if buffer.slot]))
        return [item for number, first in before.items() for item in (*first, *steps[number : number + 1])]


def _lifetimes(uses: list[set[Buffer]], buffers: set[Buffer]) -> dict[Buffer, tuple[int, int]]:
    lifetimes: dict[Buffer, tuple[int, int]] = {}
    for number, used in enumerate(uses):
        for buffer in sorted(used & buffers, key=lambda buffer: str(buffer.shape)):
            lifetimes[buffer] = (lifetimes.get(buffer, (number,))[0], number)
    return lifetimes


def _space_rows(stages: list[Stage]) -> None:
    """Rows that are a multiple of 512 bytes apart compete for a few cache sets, so leave a line between them.

    A buffer that is read through a reshape must stay dense, or its index would not simplify.
    """
    reshaped = {
        load.buffer for stage in stages for load in stage.loads if load.index and "//" in str(load.index[-1])
    }
    for buffer in {stage.window.buffer for stage in stages} - reshaped:
        if (
            buffer.is_planned
            and len(buffer.shape) > 1
            and (buffer.padded_shape[-1] * buffer.dtype.itemsize) % 512 == 0
        ):
            buffer.gap = 64 // buffer.dtype.itemsize
