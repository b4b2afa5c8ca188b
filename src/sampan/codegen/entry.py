"""The entry point: one function that follows the plan, and can return to Python and resume.

Nothing lives in a register from one step to the next, so resuming is a jump.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

from sampan import prims
from sampan.base.abi import Cell, HostCall, Interface, KernelInfo, Port, SizeCell, Status
from sampan.base.dtypes import Array, i64
from sampan.codegen.arithmetic import saturated_product
from sampan.codegen.builder import ADDRESS, Function, Int, Val
from sampan.codegen.frame import Frame, Layout
from sampan.codegen.module import Module
from sampan.codegen.tasks import Task, add_lap, bytes_of, offsets_of
from sampan.codegen.threads import add_launch, flushing_denormals
from sampan.ir import Expr, Origin, Size, sizes
from sampan.prims.assembly import OUT_OF_RANGE
from sampan.schedule.buffers import Buffer, Slot
from sampan.schedule.formula import Load
from sampan.schedule.plan import Allocate, Branch, CallHost, Check, Loop, NameSize, Plan, ReadSize, Run, Step

#: Passes of a loop between chances for Python to handle a signal.
_POLL_PERIOD = 256


class Generated(NamedTuple):
    module: Module
    interface: Interface
    #: Each constant, with its offset in bytes.
    weights: list[tuple[int, Array]]


def generate(plan: Plan) -> Generated:
    """A module that exports `run(frame) -> Status`. Its ports are not yet named."""
    entry = _Entry(plan)
    entry.build()
    return Generated(entry.module, entry.interface, entry.layout.weights)


class _Entry:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.module, self.interface = plan, Module(plan.typical.target), Interface()
        self.layout = Layout(self.interface)
        self.f = Function(self.module.target, [ADDRESS], i64)
        self.frame = Frame(self.f, self.layout)
        self.launch, self.lap = add_launch(self.module), add_lap(self.module)
        self.resume_points: list[str] = []
        self.chains = 0

    def build(self) -> None:
        f, interface = self.f, self.interface
        dispatch = f.label()
        f.jump(dispatch)
        self._resume_point()
        interface.feeds = [self._port(buffer, given=True) for buffer in self.plan.feeds]
        for size in (size for buffer in self.plan.feeds for size in buffer.shape if isinstance(size, Expr)):
            with f.when(self.frame.size(size) < int(sizes.bounds(size)[0])):
                self._leave(Status.GUESSED_WRONG)
        self._steps(self.plan.body.steps)
        interface.fetches = [self._port(buffer) for buffer in self.plan.body.yields]
        f.leave(Status.DONE)
        f.mark(dispatch)
        f.switch(self.frame[Cell.RESUME].load(), self.resume_points)
        steps = self.module.add(f, "steps", optimise=False)

        run = Function(self.module.target, [ADDRESS], i64)
        with flushing_denormals(run):
            status = run.call_for(i64, steps, *run.args)
        run.leave(status)
        self.module.add(run, "run", exported=True)

    def _port(self, buffer: Buffer, *, given: bool = False) -> Port:
        """Sizes that are `given` are symbols that Python sets. Others are left in cells for it to read."""
        assert buffer.slot is not None
        cells = [
            self.layout.cell(str(size)) if given and isinstance(size, Expr) else self._shown(size).cell
            for size in buffer.shape
        ]
        shape = tuple(size if isinstance(size, int) else -1 for size in buffer.shape)
        return Port("", buffer.dtype, buffer.dtype, shape, self.layout.cell(buffer.slot), tuple(cells))

    def _shown(self, size: Size) -> SizeCell:
        cell = self.layout.new_cells(1)
        self.frame[cell].store(self.frame.size(size))
        return SizeCell(cell)

    # Leaving and resuming

    def _resume_point(self) -> int:
        self.resume_points.append(label := self.f.label())
        self.f.mark(label)
        return len(self.resume_points) - 1

    def _leave(self, status: Status, resume: int = 0, detail: int = 0, shown: Sequence[Int] = ()) -> None:
        for cell, value in [(Cell.RESUME, resume), (Cell.DETAIL, detail), *enumerate(shown, Cell.SHOWN)]:
            self.frame[cell].store(value)
        self.f.leave(status)

    def _fail(self, origins: Sequence[Origin], message: str, shown: Sequence[Size] = ()) -> None:
        self.interface.messages.append(prims.blame(origins).replace("{", "{{").replace("}", "}}") + message)
        self._leave(
            Status.FAILED,
            0,
            len(self.interface.messages) - 1,
            [self.frame.size(size, saturate=True) for size in shown],
        )

    def _reserve(self, slot: Slot, nbytes: Val, retry: int) -> None:
        with self.f.when((self.frame[slot] + 1).load() < nbytes):
            self._leave(Status.NEED_MEMORY, retry, self.layout.cell(slot), [nbytes])

    # Steps

    def _steps(self, steps: list[Step]) -> None:
        for step in steps:
            match step:
                case Check():
                    self._check(step)
                case NameSize(symbol, value):
                    self._bind({symbol.text: self.frame.size(value, saturate=True)})
                case Allocate():
                    self._allocate(step)
                case Run():
                    self._run(step)
                case ReadSize(symbol, source):
                    self._bind({symbol.text: self._read(source)})
                case CallHost():
                    self._call_host(step)
                case Branch():
                    self._branch(step)
                case Loop():
                    self._loop(step)

    def _read(self, scalar: Load) -> Val:
        return (self.frame.origin(scalar.buffer) + self.frame.size(scalar.offset)).load()

    def _bind(self, values: dict[str, Val]) -> None:
        for name, value in values.items():
            self.frame[name].store(value)
        self.f.mark(self.f.label())  # Sizes computed from the old values must not be reused.

    def _bind_shapes(self, binds: Sequence[Expr], receivers: list[Buffer], sources: list[Buffer]) -> None:
        pairs = [
            pair for receiver, source in zip(receivers, sources) for pair in zip(receiver.shape, source.shape)
        ]
        self._bind({str(symbol): self.frame.size(size) for symbol, size in pairs if symbol in binds})

    def _check(self, step: Check) -> None:
        attrs = step.op.attrs
        with self.f.when(self.frame.size(attrs["slack"], saturate=True) < 0):
            if step.op.name == prims.ASSUME.name:
                self._leave(Status.GUESSED_WRONG)
            else:
                self._fail(step.op.origins, attrs["message"], attrs["shown"])

    def _allocate(self, step: Allocate) -> None:
        frame, retry = self.frame, self._resume_point()
        offsets, total = offsets_of(step.berths, frame)
        self._reserve(step.arena, total, retry)
        for buffer, offset in offsets.items():
            frame[buffer].of(ADDRESS).store((frame.memory(step.arena) + offset).address)
        for buffer in step.with_slots:
            assert buffer.slot is not None
            retry = self._resume_point()
            self._reserve(buffer.slot, bytes_of(buffer, frame), retry)

    def _describe(
        self, kind: str, description: str, origins: Sequence[Origin], *, on_host: bool = False
    ) -> int:
        kernels, timer = self.interface.kernels, self.layout.new_cells(2)
        kernels.append(
            KernelInfo(
                f"{kind.replace(' ', '_')}_{len(kernels)}",
                description,
                tuple(origins),
                self.chains,
                on_host,
                timer,
            )
        )
        return timer

    def _run(self, step: Run) -> None:
        f, frame, chain = self.f, self.frame, step.chain
        timers = [self._describe(stage.kind, stage.description, stage.origins) for stage in chain.stages]
        task = Task(self.module, self.layout, step, self.plan.typical).build(self.lap, timers)
        self.chains += 1
        retry = self._resume_point()
        if step.strips:
            stride = offsets_of(step.strips, frame)[1]
            threads = frame[Cell.THREADS].load() if chain.grid else f.value(1)
            self._reserve(self.layout.scratch, saturated_product(threads, stride), retry)
            frame[self.layout.scratch_stride].store(stride)
        shape = chain.stages[-1].shape
        if chain.grid:
            for position, (axis, granule, most) in enumerate(chain.grid):
                units = frame.size(sizes.maximum(sizes.ceildiv(shape[axis], granule), 1))
                frame[Cell.UNITS + position].store(units)
                frame[Cell.PIECES + position].store((units + (most - 1)) // most if most else 1)
            cycles = reduce(Val.__mul__, map(frame.size, shape), f.value(round(16 * chain.cycles))) >> 4
            operands = frame.pointer.address, f.function_address(task), f.value(len(chain.grid)), cycles
            with f.when(f.call_for(i64, self.launch, *operands) > 0):
                self._leave(Status.NEED_WORKERS, retry)
        else:
            f.call(task, frame.pointer.address, f.value(0), f.value(0))
        with f.when(frame[Cell.PROFILING].load() > 0):
            for stage, timer in zip(chain.stages, timers):
                if stage.flops != 0:
                    flops = reduce(Val.__mul__, map(frame.size, (*stage.shape, stage.flops)))
                    frame[timer + 1].store(frame[timer + 1].load() + flops)
        if culprits := [stage for stage in chain.stages if stage.indexers is not None]:
            with f.when(frame[Cell.BAD_INDEX].load() > 0):
                self._fail(culprits[0].indexers or (), OUT_OF_RANGE)

    def _call_host(self, step: CallHost) -> None:
        def with_cells(option: Any) -> Any:
            if isinstance(option, tuple):
                return tuple(map(with_cells, option))
            return self._shown(option) if isinstance(option, Expr) else option

        calls, function = self.interface.host_calls, step.op.attrs["function"]
        self._describe("host", function, step.op.origins, on_host=True)
        self.chains += 1
        ports = tuple(map(self._port, step.operands)), self._port(step.result)
        calls.append(
            HostCall(function, *ports, with_cells(step.op.attrs["options"]), len(self.interface.kernels) - 1)
        )
        self._leave(Status.CALL_HOST, len(self.resume_points), len(calls) - 1)
        self._resume_point()

    def _branch(self, step: Branch) -> None:
        f = self.f
        starts, end = [f.label(), f.label()], f.label()
        f.jump(starts[1], self._read(step.condition) ^ True)
        for start, body in zip(starts, step.bodies):
            f.mark(start)
            self._steps(body.steps)
            self._bind_shapes(step.binds, step.results, body.yields)
            f.jump(end)
        f.mark(end)

    def _loop(self, step: Loop) -> None:
        f, frame = self.f, self.frame
        self._bind_shapes(step.binds, step.state, step.initial)
        top, end = self._resume_point(), f.label()
        f.jump(end, self._read(Load(step.state[0], ())) ^ True)
        self._steps(step.body.steps)
        self._bind_shapes(step.binds, step.state, step.body.yields)
        for current, following in zip(step.state, step.body.yields):
            assert current.slot is not None and following.slot is not None
            a, b = frame[current.slot], frame[following.slot]
            for cell, value in [(a, b.load(2)), (b, a.load(2))]:
                cell.store(value)
        passes = frame[Cell.BACK_EDGES].load() + 1
        frame[Cell.BACK_EDGES].store(passes)
        f.jump(self.resume_points[top], (passes % _POLL_PERIOD).differs(0))
        self._leave(Status.POLL, top)
        f.mark(end)
