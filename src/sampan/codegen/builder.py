"""A typed builder of LLVM functions.

A Python `for` unrolls while a function is built; `with f.loop(...)` runs on the machine. Pure
instructions are numbered by value and placed in the outermost scope that has their operands, so index
arithmetic can be written where it is used, and LLVM's slow middle end is not needed.
"""

from __future__ import annotations

import functools
import itertools
import operator
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from sampan.base.dtypes import DType, bool_, i32, i64, u8
from sampan.base.target import Target

Number: TypeAlias = "Val | int | float"
Int: TypeAlias = "Val | int"
#: The type of an address held in a register or a cell.
ADDRESS: DType = np.dtype("uintp")


@functools.cache
def spell(dtype: DType, lanes: int = 1) -> str:
    """A type as LLVM writes it."""
    if dtype.kind == "f":
        element = "float" if dtype.itemsize == 4 else "double"
    else:
        element = "ptr" if dtype is ADDRESS else "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"
    return element if lanes == 1 else f"<{lanes} x {element}>"


def _binary(name: str, *, reflected: bool = False) -> Callable[[Val, Number], Val]:
    return lambda self, other: self.f.binary(name, *((other, self) if reflected else (self, other)))


class Val:
    """A scalar or a vector in generated code. A scalar is splat when it meets a vector."""

    __slots__ = ("dtype", "f", "known", "lanes", "level", "text")

    def __init__(self, f: Function, text: str, dtype: DType, lanes: int, level: int) -> None:
        self.f, self.text, self.dtype, self.lanes, self.level = f, text, dtype, lanes, level
        #: The value of every lane, if it is a constant.
        self.known: float | None = None

    @property
    def type(self) -> str:
        return spell(self.dtype, self.lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    __add__ = __radd__ = _binary("add")
    __mul__ = __rmul__ = _binary("mul")
    __sub__, __rsub__ = _binary("sub"), _binary("sub", reflected=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", reflected=True)
    #: For integers that are not negative, and a divisor that is positive.
    __floordiv__, __mod__ = _binary("udiv"), _binary("urem")
    __and__, __or__, __xor__ = _binary("and"), _binary("or"), _binary("xor")
    __lshift__, __rshift__ = _binary("shl"), _binary("ashr")
    __lt__, __gt__ = _binary("lt"), _binary("lt", reflected=True)
    __le__, __ge__ = _binary("le"), _binary("le", reflected=True)
    equals, differs = _binary("eq"), _binary("ne")


@dataclass(frozen=True)
class Pointer:
    """The address of an element. A constant offset is kept apart, so that it ends up in the instruction."""

    base: Val
    dtype: DType
    offset: int = 0

    def __add__(self, elements: Int) -> Pointer:
        f = self.base.f
        count = f.value(elements)
        if count.known is not None:
            return Pointer(self.base, self.dtype, self.offset + int(count.known))
        moved = f.pure(
            f"getelementptr {spell(self.stored)}, {self.base}, {count}", ADDRESS, 1, self.base, count
        )
        return Pointer(moved, self.dtype, self.offset)

    @property
    def stored(self) -> DType:
        return u8 if self.dtype.kind == "b" else self.dtype

    @property
    def address(self) -> Val:
        if not self.offset:
            return self.base
        return self.base.f.pure(
            f"getelementptr {spell(self.stored)}, {self.base}, i64 {self.offset}", ADDRESS, 1, self.base
        )

    def of(self, dtype: DType) -> Pointer:
        return Pointer(self.address, dtype)

    def load(self, lanes: int = 1, *, invariant: bool = False) -> Val:
        """An `invariant` load reads memory that the function never writes, and may leave its loops."""
        f, address = self.base.f, self.address
        text = f"load {spell(self.stored, lanes)}, {address}, align {self.stored.itemsize}"
        loaded = (
            f.pure(text, self.stored, lanes, address, guarded=True)
            if invariant
            else f.emit(text, self.stored, lanes)
        )
        return loaded.differs(0) if self.dtype.kind == "b" else loaded

    def store(self, value: Number) -> None:
        f = self.base.f
        stored = f.value(value, self.dtype)
        if self.dtype.kind == "b":
            stored = f.convert("zext", stored, u8)
        f.write(f"store {stored}, {self.address}, align {self.stored.itemsize}")


class Variable:
    """A value that changes from one pass of a loop to the next. It lives in a register."""

    def __init__(self, initial: Val) -> None:
        self._lanes = initial.lanes
        self._cell = initial.f.stack(initial.dtype, initial.lanes)
        self.value = initial

    @property
    def value(self) -> Val:
        return self._cell.load(self._lanes)

    @value.setter
    def value(self, value: Val) -> None:
        self._cell.store(value.f.splat(value, self._lanes))


@dataclass
class _Scope:
    #: Whether its code may be invalid when it is skipped, so that loads must stay inside.
    guard: bool
    lines: list[str] = field(default_factory=list)
    numbered: dict[str, Val] = field(default_factory=dict)


_FOLDED: dict[str, Callable[[int, int], int]] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "and": operator.and_, "or": operator.or_,
    "udiv": operator.floordiv, "urem": operator.mod, "ashr": operator.rshift,
    "lt": operator.lt, "le": operator.le, "eq": operator.eq, "ne": operator.ne,
}  # fmt: skip
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "udiv": 1, "or": 0}


class Function:
    """One function under construction. Its parameters are `args`."""

    def __init__(self, target: Target, parameters: Sequence[DType], returns: DType | None = None) -> None:
        self.target, self.returns = target, returns
        self.args = [Val(self, f"%a{n}", dtype, 1, 0) for n, dtype in enumerate(parameters)]
        #: Module-level lines that the function needs.
        self.declarations: set[str] = set()
        self.callees: set[str] = set()
        self._allocations: list[str] = []
        self._scopes = [_Scope(guard=True)]
        self._serial = itertools.count()

    def signature(self, name: str) -> str:
        returns = "void" if self.returns is None else spell(self.returns)
        return f"{returns} @{name}({', '.join(map(str, self.args))})"

    @property
    def body(self) -> str:
        end = "ret void" if self.returns is None else "unreachable"
        return "\n".join(["{", *self._allocations, *self._scopes[0].lines, end, "}"])

    # Instructions

    def write(self, line: str) -> None:
        self._scopes[-1].lines.append(line)

    def emit(self, text: str, dtype: DType, lanes: int = 1) -> Val:
        """An instruction that stays where it is written."""
        value = Val(self, f"%{self.label()}", dtype, lanes, len(self._scopes) - 1)
        self.write(f"{value.text} = {text}")
        return value

    def pure(self, text: str, dtype: DType, lanes: int, *operands: Val, guarded: bool = False) -> Val:
        """An instruction that depends on its operands alone."""
        level = 0
        for operand in operands:
            level = operand.level if operand.level > level else level
        if guarded:
            level = max(level, *(n for n, scope in enumerate(self._scopes) if scope.guard))
        scope = self._scopes[level]
        if text not in scope.numbered:
            value = scope.numbered[text] = Val(self, f"%{self.label()}", dtype, lanes, level)
            scope.lines.append(f"{value.text} = {text}")
        return scope.numbered[text]

    def value(self, number: Number, dtype: DType = i64, lanes: int = 1) -> Val:
        """A Python number as a constant; a value as it is."""
        if isinstance(number, Val):
            return number
        if dtype.kind == "f":
            text = _spell_float(repr(float(number)), dtype)
        else:
            text = str(bool(number)).lower() if dtype.kind == "b" else str(int(number))
        constant = Val(self, text if lanes == 1 else f"splat ({spell(dtype)} {text})", dtype, lanes, 0)
        constant.known = number
        return constant

    def alike(self, *numbers: Number) -> list[Val]:
        """The numbers as values of one type and width."""
        dtype, lanes = i64, 1
        for number in reversed(numbers):
            if isinstance(number, Val):
                dtype, lanes = number.dtype, number.lanes if number.lanes > lanes else lanes
        return [self.splat(x, lanes) if isinstance(x, Val) else self.value(x, dtype, lanes) for x in numbers]

    def binary(self, name: str, left: Number, right: Number) -> Val:
        a, b = self.alike(left, right)
        kind, compares = a.dtype.kind, name in ("lt", "le", "eq", "ne")
        dtype = bool_ if compares else a.dtype
        if kind == "b" and name == "xor" and a.known is not None and b.known is not None:
            return self.value(bool(a.known) != bool(b.known), dtype, a.lanes)
        if a.dtype == i64:
            if a.known is not None and b.known is not None and name in _FOLDED:
                return self.value(saturated(_FOLDED[name](int(a.known), int(b.known))), dtype, a.lanes)
            if name in ("add", "mul") and a.known is not None:
                a, b = b, a
            if b.known is not None and b.known == _NEUTRAL.get(name):
                return a
            if name == "mul" and b.known == 0:
                return b
        if not compares:
            opcode = "f" + name if kind == "f" else name
        elif kind == "f":
            opcode = "fcmp une" if name == "ne" else f"fcmp o{name}"
        else:
            opcode = "icmp " + ("" if name in ("eq", "ne") else "s" if kind == "i" else "u") + name
        # A division may trap, so it must not leave the branch that protects it.
        traps = b.known is None and name in ("udiv", "urem", "sdiv", "srem")
        return self.pure(f"{opcode} {a}, {b.text}", dtype, a.lanes, a, b, guarded=traps)

    def select(self, condition: Val, chosen: Number, other: Number) -> Val:
        a, b = self.alike(chosen, other)
        a, b = (self.splat(value, max(a.lanes, condition.lanes)) for value in (a, b))
        if condition.known is not None:
            return a if condition.known else b
        return self.pure(f"select {condition}, {a}, {b}", a.dtype, a.lanes, condition, a, b)

    def minimum(self, x: Number, limit: Number) -> Val:
        """A NaN in `x` is kept, and one in `limit` is ignored."""
        x, limit = self.alike(x, limit)
        return self.select(limit < x, limit, x)

    def maximum(self, x: Number, limit: Number) -> Val:
        """A NaN in `x` is kept, and one in `limit` is ignored."""
        x, limit = self.alike(x, limit)
        return self.select(limit > x, limit, x)

    def convert(self, opcode: str, x: Val, dtype: DType) -> Val:
        return self.pure(f"{opcode} {x} to {spell(dtype, x.lanes)}", dtype, x.lanes, x)

    def intrinsic(self, name: str, *numbers: Number) -> Val:
        """An LLVM intrinsic whose operands and result share a type."""
        operands = self.alike(*numbers)
        x = operands[0]
        suffix = (
            f"v{x.lanes}" if x.lanes > 1 else ""
        ) + f"{'f' if x.dtype.kind == 'f' else 'i'}{8 * x.dtype.itemsize}"
        callee = f"{x.type} @llvm.{name}.{suffix}"
        self.declarations.add(f"declare {callee}({', '.join([x.type] * len(operands))})")
        return self.pure(f"call {callee}({', '.join(map(str, operands))})", x.dtype, x.lanes, *operands)

    def fma(self, a: Number, b: Number, c: Number) -> Val:
        """`a * b + c`, in one rounding where the target can."""
        return self.intrinsic("fmuladd", a, b, c)

    def call(self, callee: str | Val, *operands: Val) -> None:
        self.write(f"call void {self._invocation(callee, operands)}")

    def call_for(self, dtype: DType, callee: str | Val, *operands: Val) -> Val:
        return self.emit(f"call {spell(dtype)} {self._invocation(callee, operands)}", dtype)

    def _invocation(self, callee: str | Val, operands: Sequence[Val]) -> str:
        address = callee if isinstance(callee, Val) else self.function_address(callee)
        return f"{address.text}({', '.join(map(str, operands))})"

    def function_address(self, name: str) -> Val:
        self.callees.add(name)
        return Val(self, f"@{name}", ADDRESS, 1, 0)

    def prefetch(self, pointer: Pointer) -> None:
        """Start to fetch a line into L2. Any address is safe."""
        self.declarations.add("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)")
        self.write(f"call void @llvm.prefetch.p0({pointer.address}, i32 0, i32 2, i32 1)")

    # Lanes

    def splat(self, x: Val, lanes: int) -> Val:
        if x.lanes == lanes:
            return x
        if x.known is not None:
            return self.value(x.known, x.dtype, lanes)
        first = self.pure(f"insertelement {spell(x.dtype, lanes)} poison, {x}, i32 0", x.dtype, lanes, x)
        return self.pick(first, [0] * lanes)

    def pick(self, x: Val, lanes: Sequence[int]) -> Val:
        """The given lanes of a vector, in the given order."""
        if x.lanes == 1 or x.known is not None or list(lanes) == list(range(x.lanes)):
            return self.splat(x, len(lanes))
        if len(lanes) == 1:
            return self.pure(f"extractelement {x}, i32 {lanes[0]}", x.dtype, 1, x)
        return self.pure(f"shufflevector {x}, {x.type} poison, {_mask(lanes)}", x.dtype, len(lanes), x)

    def join(self, vectors: Sequence[Val]) -> Val:
        """Two, four or eight vectors of one width, end to end."""
        if len(vectors) == 1:
            return vectors[0]
        a, b = self.join(vectors[: len(vectors) // 2]), self.join(vectors[len(vectors) // 2 :])
        return self.pure(f"shufflevector {a}, {b}, {_mask(range(2 * a.lanes))}", a.dtype, 2 * a.lanes, a, b)

    def across(self, x: Val, combine: Callable[[Val, Val], Val]) -> Val:
        """All of a vector's lanes, combined."""
        while x.lanes % 2 == 0:
            x = combine(self.pick(x, range(x.lanes // 2)), self.pick(x, range(x.lanes // 2, x.lanes)))
        return functools.reduce(combine, self.unpack(x))

    def pack(self, scalars: Sequence[Val]) -> Val:
        if len(scalars) == 1:
            return scalars[0]
        vector = Val(self, "poison", scalars[0].dtype, len(scalars), 0)
        for lane, x in enumerate(scalars):
            vector = self.pure(f"insertelement {vector}, {x}, i32 {lane}", x.dtype, vector.lanes, vector, x)
        return vector

    def unpack(self, x: Val) -> list[Val]:
        return [self.pick(x, [lane]) for lane in range(x.lanes)]

    # Storage and control flow

    def stack(self, dtype: DType, count: int) -> Pointer:
        name = f"%{self.label()}"
        self._allocations.append(f"{name} = alloca [{count * dtype.itemsize} x i8], align 64")
        return Pointer(Val(self, name, ADDRESS, 1, 0), dtype)

    def variable(self, initial: Number, dtype: DType = i64, lanes: int = 1) -> Variable:
        return Variable(self.value(initial, dtype, lanes))

    def label(self) -> str:
        return f"v{next(self._serial)}"

    @contextmanager
    def _scope(self, *, guard: bool) -> Iterator[list[str]]:
        self._scopes.append(_Scope(guard))
        yield self._scopes[-1].lines
        self._scopes.pop()

    @contextmanager
    def loop(self, start: Int, stop: Int, step: int = 1) -> Iterator[Val]:
        """`for index in range(start, stop, step)`."""
        first, end = self.value(start), self.value(stop)
        if first.known is not None and end.known is not None and 0 < end.known - first.known <= step:
            yield first
            return
        name, enters = self.label(), first < end
        with self._scope(guard=False) as body:
            yield Val(self, f"%{name}", i64, 1, len(self._scopes) - 1)
        if enters.known is None or enters.known:
            self._scopes[-1].lines += [
                f"br label %{name}.test\n{name}.test:\nbr {enters}, label %{name}.body, label %{name}.end",
                f"{name}.body:",
                f"%{name} = phi i64 [{first.text}, %{name}.test], [%{name}.next, %{name}.latch]",
                *body,
                f"br label %{name}.latch\n{name}.latch:\n%{name}.next = add nsw i64 %{name}, {step}",
                f"%{name}.again = icmp slt i64 %{name}.next, {end.text}",
                f"br i1 %{name}.again, label %{name}.body, label %{name}.end\n{name}.end:",
            ]

    @contextmanager
    def when(self, condition: Val) -> Iterator[None]:
        name = self.label()
        with self._scope(guard=True) as body:
            yield
        if condition.known is None:
            self.write(f"br {condition}, label %{name}.then, label %{name}.end\n{name}.then:")
            self._scopes[-1].lines += [*body, f"br label %{name}.end\n{name}.end:"]
        elif condition.known:
            self._scopes[-1].lines += body

    @contextmanager
    def forever(self) -> Iterator[str]:
        """Repeats until a `jump` to the label that it gives."""
        start, end = self.label(), self.label()
        with self._scope(guard=True) as body:
            yield end
        self._scopes[-1].lines += [f"br label %{start}\n{start}:", *body, f"br label %{start}\n{end}:"]

    def mark(self, label: str) -> None:
        """A place to jump to. A jump may come around earlier instructions, so none is reused."""
        self.write(f"br label %{label}\n{label}:")
        self._scopes[-1].numbered.clear()

    def jump(self, label: str, condition: Val | None = None) -> None:
        after = self.label()
        self.write(f"br {condition or 'i1 true'}, label %{label}, label %{after}\n{after}:")

    def switch(self, number: Val, labels: Sequence[str]) -> None:
        cases = " ".join(f"i64 {case}, label %{label}" for case, label in enumerate(labels))
        self.write(f"switch {number}, label %{labels[0]} [{cases}]\n{self.label()}:")

    def leave(self, result: Number) -> None:
        assert self.returns is not None
        self.write(f"ret {self.value(result, self.returns)}\n{self.label()}:")


@functools.lru_cache
def _spell_float(number: str, dtype: DType) -> str:
    """The number comes as text, since 0.0 and -0.0 are equal as keys."""
    with np.errstate(over="ignore"):
        return "0x" + struct.pack(">d", dtype.type(float(number))).hex()


def _mask(lanes: Sequence[int]) -> str:
    return f"{spell(i32, len(lanes))} <{', '.join(f'i32 {lane}' for lane in lanes)}>"


def saturated(number: int) -> int:
    return max(-(2**63), min(number, 2**63 - 1))
