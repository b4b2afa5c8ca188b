"""A chain's task: the function that works out one tile's boxes, and calls each stage's kernel on its box."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from sampan.base.abi import ALIGNMENT, Cell
from sampan.base.dtypes import i64
from sampan.codegen.arithmetic import compute_size, saturated_product, saturated_sum
from sampan.codegen.builder import ADDRESS, Function, Pointer, Val
from sampan.codegen.depthwise import depthwise_kernel
from sampan.codegen.frame import Frame, Layout
from sampan.codegen.kernel import Box, Kernel
from sampan.codegen.loops import map_kernel, reduce_kernel
from sampan.codegen.module import Module
from sampan.codegen.product import product_kernel
from sampan.codegen.sequential import sequential_kernel
from sampan.codegen.strassen import pair_sums_kernel, seven_products_kernel
from sampan.codegen.threads import clock
from sampan.codegen.transforms import from_points_kernel, to_points_kernel
from sampan.ir import sizes
from sampan.schedule import stages
from sampan.schedule.buffers import Buffer
from sampan.schedule.estimates import Estimates
from sampan.schedule.formula import Number
from sampan.schedule.memory import Berth
from sampan.schedule.plan import Run
from sampan.schedule.stages import Stage

_KERNELS: dict[type[Stage], Callable[[Kernel, Any, Estimates], None]] = {
    Stage: map_kernel,
    stages.Reduce: reduce_kernel,
    stages.Product: product_kernel,
    stages.PairSums: pair_sums_kernel,
    stages.SevenProducts: seven_products_kernel,
    stages.Depthwise: depthwise_kernel,
    stages.ToPoints: to_points_kernel,
    stages.FromPoints: from_points_kernel,
    stages.Sequential: sequential_kernel,
}


def offsets_of(berths: list[Berth], frame: Frame) -> tuple[dict[Buffer, Val], Val]:
    """Each buffer's offset in bytes, and the total. A total that overflows is more than any machine has."""
    f, starts, ends = frame.f, dict[Buffer, Val](), dict[Buffer, Val]()
    for buffer, above in berths:
        starts[buffer] = reduce(f.maximum, [ends[other] for other in above] or [f.value(0)])
        ends[buffer] = (
            saturated_sum(starts[buffer], saturated_sum(bytes_of(buffer, frame), f.value(ALIGNMENT - 1)))
            & -ALIGNMENT
        )
    covered = {other for _, above in berths for other in above}
    return starts, reduce(
        f.maximum, [end for buffer, end in ends.items() if buffer not in covered], f.value(0)
    )


def bytes_of(buffer: Buffer, frame: Frame) -> Val:
    fixed = math.prod(size for size in buffer.extents if isinstance(size, int)) * buffer.dtype.itemsize
    varying = [frame.size(size, saturate=True) for size in buffer.extents if not isinstance(size, int)]
    return reduce(saturated_product, varying, frame.size(fixed))


def add_lap(module: Module) -> str:
    """`lap(frame, started, timer)` adds the time since `started` to a timer, if profiling."""
    f = Function(module.target, [ADDRESS] * 3)
    frame, started, timer = (Pointer(argument, i64) for argument in f.args)
    with f.when((frame + Cell.PROFILING).load() > 0):
        now = clock(f)
        f.write(f"atomicrmw add {timer.address}, {now - started.load()} monotonic")
        started.store(now)
    return module.add(f, "lap")


class Task:
    """`task(frame, tile, thread)`."""

    def __init__(self, module: Module, layout: Layout, run: Run, typical: Estimates) -> None:
        self.module, self.chain, self.typical = module, run.chain, typical
        self.f = f = Function(module.target, [ADDRESS, i64, i64])
        self.frame = frame = Frame(f, layout)
        self.tile = self._decode(f.args[1])
        self.origins: dict[Buffer, Pointer] = {}
        scratch = frame.memory(layout.scratch) + f.args[2] * frame[layout.scratch_stride].load()
        self.strips = {
            buffer: scratch + offset for buffer, offset in offsets_of(run.strips, frame)[0].items()
        }

    def _decode(self, number: Val) -> dict[int, tuple[Val, Val]]:
        """Where this tile starts and stops along each axis of the grid, not yet cut off at the edge."""
        tile = {}
        for position, (axis, granule, _) in reversed(list(enumerate(self.chain.grid))):
            units, pieces = (self.frame[cell + position].load() for cell in (Cell.UNITS, Cell.PIECES))
            piece, number = number % pieces, number // pieces
            tile[axis] = (piece * units // pieces * granule, (piece + 1) * units // pieces * granule)
        return tile

    def build(self, lap: str, timers: list[int]) -> str:
        f, started = self.f, self.f.stack(i64, 2)
        f.call(lap, f.args[0], started.address, (started + 1).address)
        for stage, timer in zip(self.chain.stages, timers):
            self._stage(stage)
            f.call(lap, f.args[0], started.address, self.frame[timer].address)
        return self.module.add(f, "task", optimise=False)

    def _padded_box(self, stage: Stage) -> list[tuple[Val, Val]]:
        """The part of its result, margins included, that the stage provides for this tile."""
        f, box = self.f, []
        for size, (before, after), span in zip(
            stage.shape, stage.window.buffer.margins, self.chain.spans[stage]
        ):
            low, high = self.frame.size(-before), self.frame.size(size + after)
            if span is not None:
                start, stop = (
                    end * span.scale.numerator // span.scale.denominator for end in self.tile[span.axis]
                )
                if stage is self.chain.stages[-1]:
                    low, high = (
                        f.select(start.equals(0), low, start),
                        f.select(stop < self.frame.size(size), stop, high),
                    )
                else:
                    low, high = f.maximum(start + span.before, low), f.minimum(stop + span.after, high)
            box.append((low, high))
        return box

    def _stage(self, stage: Stage) -> None:
        f, frame, buffer = self.f, self.frame, stage.window.buffer
        padded = self._padded_box(stage)
        if buffer.strip is not None:
            corner = sum(
                (start * frame.size(stride) for (start, _), stride in zip(padded, buffer.strides)), f.value(0)
            )
            self.origins[buffer] = self.strips[buffer].of(buffer.dtype) + (0 - corner)
        extents = [frame.size(size) for size in stage.shape]
        inside = [
            (f.maximum(start, 0), f.minimum(stop, size)) for (start, stop), size in zip(padded, extents)
        ]
        granules = {axis: granule for axis, granule, _ in self.chain.grid if stage is self.chain.stages[-1]}
        cut = {axis: granules.get(axis, 1) for axis, span in enumerate(self.chain.spans[stage]) if span}
        self._call(stage, inside, cut)

        margined = [axis for axis, margin in enumerate(buffer.margins) if margin != (0, 0)]
        if margined:
            assert buffer.fill is not None
            self._fill_margins(stage, Number(buffer.fill, buffer.dtype), padded, margined, cut)

    def _fill_margins(
        self, stage: Stage, fill: Number, box: list[tuple[Val, Val]], axes: list[int], cut: dict[int, int]
    ) -> None:
        # Margins lie outside the shape, so the filler must not take a size of 1 to mean an index of 0.
        loose = dict.fromkeys([*axes, *cut], 1)
        shape = tuple(
            sizes.symbol("smargin") if axis in loose else size for axis, size in enumerate(stage.shape)
        )
        filler = Stage(shape=shape, window=stage.window, result=fill)
        f, box, (name, kernel) = self.f, list(box), self._kernel(filler, loose)
        for axis in axes:
            (start, stop), size = box[axis], self.frame.size(stage.shape[axis])
            slabs = [(start, f.minimum(stop, 0)), (f.maximum(start, size), stop)]
            for slab, width in zip(slabs, stage.window.buffer.margins[axis]):
                if width != 0:
                    self._invoke(name, kernel, [*box[:axis], slab, *box[axis + 1 :]], loose)
            box[axis] = (f.maximum(start, 0), f.minimum(stop, size))

    def _call(self, stage: Stage, box: list[tuple[Val, Val]], cut: dict[int, int]) -> None:
        if 0 not in stage.shape:
            self._invoke(*self._kernel(stage, cut), box, cut)

    def _kernel(self, stage: Stage, cut: dict[int, int]) -> tuple[str, Kernel]:
        """`cut` has the axes whose range the kernel is told, and what each range starts at a multiple of."""
        box: Box = [
            (sizes.symbol(f"vstart{axis}") * cut[axis], sizes.symbol(f"vstop{axis}"))
            if axis in cut
            else (0, size)
            for axis, size in enumerate(stage.shape)
        ]
        kernel = Kernel(self.module.target, box)
        _KERNELS[type(stage)](kernel, stage, self.typical)
        return self.module.add(kernel, stage.kind), kernel

    def _invoke(self, name: str, kernel: Kernel, box: list[tuple[Val, Val]], cut: dict[int, int]) -> None:
        f, frame = self.f, self.frame
        bounds = {f"vstart{axis}": box[axis][0] // step for axis, step in cut.items()}
        bounds |= {f"vstop{axis}": box[axis][1] for axis in cut}
        tests = [test for start, stop in box if (test := start < stop).known != 1]
        with f.when(reduce(operator.and_, tests) if tests else f.value(0).equals(0)):
            arguments = f.stack(i64, len(kernel.arguments))
            for key, number in kernel.arguments.items():
                if isinstance(key, Buffer):
                    (arguments + number).of(ADDRESS).store(
                        (self.origins.get(key) or frame.origin(key)).address
                    )
                else:
                    (arguments + number).store(
                        compute_size(f, key, lambda name: bounds.get(name) or frame.symbol(name))
                    )
            f.call(name, arguments.address, frame.pointer.address)
