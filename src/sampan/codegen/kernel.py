"""What all kernels share: arguments, addresses, loops over a box, and formulas as vector code."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce
from typing import NamedTuple, TypeAlias

from sampan.base.abi import Cell
from sampan.base.dtypes import i64
from sampan.base.target import Target
from sampan.codegen.arithmetic import apply, compute_size
from sampan.codegen.builder import ADDRESS, Function, Pointer, Val
from sampan.ir import Size, sizes
from sampan.schedule.buffers import Buffer
from sampan.schedule.formula import Accumulator, Apply, Formula, Load, Lookup, Number, Position, instructions

#: For each axis, where a kernel starts and stops.
Box: TypeAlias = Sequence[tuple[Size, Size]]
#: The values of index symbols.
Indices: TypeAlias = Mapping[str, Val]


def is_index(name: str) -> bool:
    return name[0] == "i"


@lru_cache(maxsize=1 << 12)
def by_index(size: Size) -> list[tuple[Size, Size]]:
    """A size as a sum of products: a factor that varies with indices (or 1), times one that does not."""
    groups: dict[sizes.Monomial, dict[sizes.Monomial, int]] = {}
    for monomial, factor in sizes.terms_of(size).items():
        varying = tuple(atom for atom in monomial if any(map(is_index, atom.symbols)))
        groups.setdefault(varying, {})[tuple(atom for atom in monomial if atom not in varying)] = factor
    return [(sizes.from_terms({varying: 1}), sizes.from_terms(terms)) for varying, terms in groups.items()]


class Kernel(Function):
    """A function of an array of arguments and the frame.

    Each buffer and symbolic size that it touches becomes an argument. Its text therefore names none of
    them, and layers that differ only in these share one compiled kernel.
    """

    def __init__(self, target: Target, box: Box) -> None:
        super().__init__(target, [ADDRESS, ADDRESS])
        self.box, self.lanes = box, target.lanes
        self.arguments: dict[Buffer | Size, int] = {}

    def _argument(self, key: Buffer | Size) -> Val:
        number = self.arguments.setdefault(key, len(self.arguments))
        cell = (Pointer(self.args[0], i64) + number).address
        dtype, type = (ADDRESS, "ptr") if isinstance(key, Buffer) else (i64, "i64")
        return self.pure(f"load {type}, {cell}", dtype, 1)

    def _terms(self, size: Size, indices: Indices) -> list[Val]:
        def symbol(name: str) -> Val:
            return indices[name] if is_index(name) else self._argument(sizes.symbol(name))

        terms = [
            compute_size(self, varying, symbol) * (fixed if isinstance(fixed, int) else self._argument(fixed))
            for varying, fixed in by_index(size)
        ]
        return sorted(terms, key=lambda term: term.level)  # So that partial sums leave the inner loops.

    def size(self, size: Size, indices: Indices | None = None) -> Val:
        return sum(self._terms(size, indices or {}), self.value(0))

    def origin(self, buffer: Buffer) -> Pointer:
        """Where index zero of a buffer is, or would be."""
        return Pointer(self._argument(buffer), buffer.dtype)

    def moved(self, pointer: Pointer, offset: Size, indices: Indices) -> Pointer:
        for term in self._terms(offset, indices):
            pointer += term
        return pointer

    def address(self, load: Load, indices: Indices) -> Pointer:
        return self.moved(self.origin(load.buffer), load.offset, indices)

    def bounds(self, axis: int) -> tuple[Val, Val]:
        return self.size(self.box[axis][0]), self.size(self.box[axis][1])

    @contextmanager
    def loops(self, axes: Sequence[int]) -> Iterator[dict[str, Val]]:
        """Nested loops over these axes of the box, outermost first."""
        with ExitStack() as stack:
            yield {f"i{axis}": stack.enter_context(self.loop(*self.bounds(axis))) for axis in axes}

    def runs(
        self,
        name: str,
        start: Size,
        stop: Size,
        extent: Size,
        unroll: int = 1,
        indices: Indices | None = None,
    ) -> Iterator[list[Lanes]]:
        """Cover `[start, stop)` of an axis of this extent with vectors, up to `unroll` at a time.

        Iterate over it to emit each loop's body. A known tail is one narrow vector; an unknown one steps
        down through narrower ones, so no access ever leaves its row.
        """
        lanes, first, end = self.lanes, self.size(start, indices), self.size(stop, indices)
        aligned = start % lanes == 0
        steps = [lanes * unroll, lanes] if unroll > 1 else [lanes]
        exact = isinstance(extent, int) and aligned and (stop == extent or start != 0)
        if isinstance(start, int) and isinstance(stop, int):
            steps = [step for step in (lanes * unroll, (stop - start) % (lanes * unroll)) if step]
        elif not exact:
            steps += [4, 1] if lanes > 4 else [1]
        elif isinstance(extent, int) and extent % lanes:
            steps.append(extent % lanes)
        for step in steps:
            count = (end - first) // step
            with self.loop(0, count) as number:
                at = first + number * step
                alignment = (
                    (lanes if exact or step >= lanes or first.known is not None else step) if aligned else 1
                )
                yield [
                    Lanes(name, at + lane, min(lanes, step - lane), alignment)
                    for lane in range(0, step, lanes)
                ]
            first += count * step

    def checked(self, position: Val, limit: Size) -> Val:
        """An index that came from data, made safe. If it was not, the call fails when the kernel ends."""
        outside = (position < 0) | (position >= self.size(limit))
        with self.when(reduce(operator.or_, self.unpack(outside))):
            (Pointer(self.args[1], i64) + Cell.BAD_INDEX).store(1)
        return self.select(outside, 0, position)


class Lanes(NamedTuple):
    """`width` consecutive values of an index symbol, from `first`, which is a multiple of `alignment`."""

    name: str
    first: Val
    width: int
    alignment: int = 1


_VECTOR = sizes.symbol("ivector")


@lru_cache(maxsize=1 << 12)
def lane_offsets(size: Size, name: str, width: int, alignment: int) -> tuple[Size, ...]:
    """The size in each lane, in terms of `ivector`: the first lane's index over its alignment."""
    return tuple(sizes.substitute(size, {name: _VECTOR * alignment + lane}) for lane in range(width))


@lru_cache(maxsize=1 << 12)
def lane_step(size: Size, name: str, width: int, alignment: int) -> Size | None:
    """How the size changes from lane to lane, if evenly."""
    step = sizes.coefficient(size, sizes.symbol(name))
    if step is not None:
        return step
    first, *others = lane_offsets(size, name, width, alignment)
    step = others[0] - first if others else 0
    even = isinstance(step, int) and all(other == first + step * n for n, other in enumerate(others, 1))
    return step if even else None


@dataclass(eq=False)
class Element:
    """One vector of a stage's elements, at which formulas can be evaluated and results stored."""

    k: Kernel
    indices: Indices
    lanes: Lanes | None = None
    accumulator: Val | None = None
    #: Lets a kernel supply part of an address. Gives a pointer, and the offset still to be added.
    locate: Callable[[Load], tuple[Pointer, Size]] | None = None
    _values: dict[Formula, Val] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.lanes:
            self.indices = {**self.indices, self.lanes.name: self.lanes.first}

    def value(self, formula: Formula) -> Val:
        """A scalar where all lanes agree."""
        if formula not in self._values:
            self._values[formula] = self._evaluate(formula)
        return self._values[formula]

    def vector(self, formula: Formula) -> Val:
        return self.k.splat(self.value(formula), self.lanes.width if self.lanes else 1)

    def _evaluate(self, formula: Formula) -> Val:
        k = self.k
        match formula:
            case Number(value, dtype):
                return k.value(value, dtype)
            case Accumulator():
                assert self.accumulator is not None
                return self.accumulator
            case Position(size):
                if self._step(size) == 0:
                    return k.size(size, self.indices)
                return k.pack([k.size(each, indices) for each, indices in self._by_lane(size)])
            case Load():
                return self.read(formula, invariant=True)
            case Lookup(symbols, positions, limits, body):
                found = {s.text: k.checked(self.value(p), n) for s, p, n in zip(symbols, positions, limits)}
                return replace(self, indices={**self.indices, **found}).value(body)
            # Fusing changes rounding, which matters in index arithmetic, so only sums' epilogues do it.
            case Apply("add", (Apply("multiply", (a, b)), c) | (c, Apply("multiply", (a, b))), dtype) if (
                self.accumulator is not None and dtype.kind == "f"
            ):
                return k.fma(self.value(a), self.value(b), self.value(c))
            case Apply(name, operands, dtype):
                return apply(name, [self.value(operand) for operand in operands], dtype)
        raise AssertionError(formula)

    def read(self, load: Load, *, invariant: bool = False) -> Val:
        pointers, width = self._pointers(load)
        return self.k.pack([pointer.load(width, invariant=invariant) for pointer in pointers])

    def store(self, target: Load, formula: Formula) -> None:
        self.write(target, self.vector(formula))

    def write(self, target: Load, vector: Val) -> None:
        pointers, _ = self._pointers(target)
        for pointer, part in zip(pointers, self.k.unpack(vector) if len(pointers) > 1 else [vector]):
            pointer.store(part)

    def _step(self, size: Size) -> Size | None:
        if self.lanes is None or self.lanes.width == 1:
            return 0
        if any(value.lanes > 1 for name, value in self.indices.items() if name in sizes.symbols_in([size])):
            return None
        return lane_step(size, self.lanes.name, self.lanes.width, self.lanes.alignment)

    def _by_lane(self, size: Size) -> Iterator[tuple[Size, Indices]]:
        assert self.lanes is not None
        name, first, width, alignment = self.lanes
        for lane, each in enumerate(lane_offsets(size, name, width, alignment)):
            indices = {name: self.k.pick(value, [lane]) for name, value in self.indices.items()}
            yield each, {**indices, _VECTOR.text: first // alignment}

    def _pointers(self, load: Load) -> tuple[list[Pointer], int]:
        """One address and the width of the access there, or an address for each lane."""
        k = self.k
        origin, offset = self.locate(load) if self.locate else (k.origin(load.buffer), load.offset)
        step = self._step(offset)
        if step in (0, 1):
            return [k.moved(origin, offset, self.indices)], self.lanes.width if self.lanes and step else 1
        return [k.moved(origin, each, indices) for each, indices in self._by_lane(offset)], 1


#: Instructions beyond which a core cannot look far enough ahead to overlap one vector with the next.
LONG_FORMULA = 12
_TOGETHER = 4


def vectors_of(elements: Sequence[Element], formula: Formula) -> Iterator[tuple[Element, Val]]:
    """A formula at each element. A long one is computed on several at once, as one wide vector."""
    k = elements[0].k
    whole = [element for element in elements if element.lanes and element.lanes.width == k.lanes]
    while len(whole) > 1 and instructions(formula) >= LONG_FORMULA:
        count = _TOGETHER if len(whole) >= _TOGETHER else 2
        parts, whole = whole[:count], whole[count:]
        bundle = _Bundle(k, {}, accumulator=parts[0].accumulator, parts=parts)
        result = k.splat(bundle.value(formula), count * k.lanes)
        for number, part in enumerate(parts):
            yield part, k.pick(result, range(number * k.lanes, (number + 1) * k.lanes))
        elements = [element for element in elements if element not in parts]
    for element in elements:
        yield element, element.vector(formula)


def store_together(elements: Sequence[Element], target: Load, formula: Formula) -> None:
    for element, vector in vectors_of(elements, formula):
        element.write(target, vector)


@dataclass(eq=False)
class _Bundle(Element):
    parts: Sequence[Element] = ()

    def _evaluate(self, formula: Formula) -> Val:
        if isinstance(formula, Apply | Number):
            return super()._evaluate(formula)
        return self.k.join([part.vector(formula) for part in self.parts])
