"""Which part of each tensor one tile of a chain needs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from sampan.ir import Size, sizes
from sampan.schedule.formula import Load
from sampan.schedule.stages import Stage, inner_symbol


class Span(NamedTuple):
    """For the tile `[start, stop)` along `axis`: `[start * scale + before, stop * scale + after)`.

    Tiles start at multiples of the denominator of `scale`, so that this is exact.
    """

    axis: int
    scale: Fraction = Fraction(1)
    before: int = 0
    after: int = 0


#: For each axis of a tensor, its span, or None where all of it is needed.
Spans: TypeAlias = tuple[Span | None, ...]


class Reach(NamedTuple):
    """Position `i` on a stage's `axis` reads from `(i * step + low) // divisor` to the same with `high`."""

    axis: int
    step: int
    low: int
    high: int
    divisor: int

    def of(self, spans: Spans) -> Span | None:
        span = spans[self.axis]
        if span is None:
            return None
        before = (span.before * self.step + self.low) // self.divisor
        after = ((span.after - 1) * self.step + self.high) // self.divisor + 1
        return Span(span.axis, span.scale * self.step / self.divisor, before, after)


def reaches(stage: Stage, load: Load) -> list[Reach | None]:
    return [_reach(stage, position) for position in load.index]


def _reach(stage: Stage, position: Size) -> Reach | None:
    axes = [axis for axis in range(len(stage.shape)) if f"i{axis}" in sizes.symbols_in([position])]
    if len(axes) != 1:
        return None
    symbol = sizes.axis_symbol(axes[0])
    part, rest = sizes.split(position, symbol.symbols)
    divisor = 1
    if (atom := sizes.as_atom(part)) and atom.kind == "floordiv" and isinstance(atom.args[1], int):
        divisor = atom.args[1]
        part, inside = sizes.split(atom.args[0], symbol.symbols)
        rest = rest * divisor + inside
    step = sizes.coefficient(part, symbol)
    low = high = sizes.substitute(rest, {inner_symbol(n).text: 0 for n in range(len(stage.inner))})
    for number, extent in enumerate(stage.inner):
        slope = sizes.coefficient(rest, inner_symbol(number))
        if not isinstance(slope, int):
            return None
        low, high = low + min(slope, 0) * (extent - 1), high + max(slope, 0) * (extent - 1)
    if isinstance(step, int) and step > 0 and isinstance(low, int) and isinstance(high, int):
        return Reach(axes[0], step, low, high, divisor)
    return None


def union(a: Span | None, b: Span | None) -> Span | None:
    if a is None or b is None or a[:2] != b[:2]:
        return None
    return Span(a.axis, a.scale, min(a.before, b.before), max(a.after, b.after))


def provided(wanted: Spans, writers: Sequence[Stage]) -> Spans:
    """What a strip's writers compute of it: whole granules, and all of an axis that they share."""

    def widened(axis: int, span: Span | None) -> Span | None:
        steps = [step for stage in writers if (step := stage.granule(axis))]
        is_last = axis == len(wanted) - 1 and any(type(stage) is not Stage for stage in writers)
        if span is None or is_last or len(steps) < len(writers) or axis in writers[0].window.buffer.joined:
            return None
        step = 1 if axis == len(wanted) - 1 else math.lcm(*steps)
        return span._replace(before=span.before // step * step, after=-(-span.after // step) * step)

    return tuple(itertools.starmap(widened, enumerate(wanted)))


def granules(final: Stage, spans: Mapping[Stage, Spans]) -> list[int]:
    """For each axis of a chain's last stage, what its tiles must be multiples of."""
    result = [final.granule(axis) or 1 for axis in range(len(final.shape))]
    for stage in spans:
        for axis, span in enumerate(spans[stage]):
            if span is not None:
                step = 1 if axis == len(stage.shape) - 1 else stage.granule(axis) or 1
                result[span.axis] = math.lcm(result[span.axis], (span.scale / step).denominator)
    return result
