"""Formulas: what a kernel computes for one element, with fused ops written out and views as indices."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from sampan.base.dtypes import DType, i64
from sampan.ir import Expr, Shape, Size
from sampan.schedule.buffers import Buffer


class Formula:
    """A node of a graph: equal subformulas are one object."""

    @property
    def children(self) -> tuple[Formula, ...]:
        return ()


@dataclass(eq=False)
class Number(Formula):
    value: float
    dtype: DType


@dataclass(eq=False)
class Position(Formula):
    """A size or an index, as an int64."""

    value: Size
    dtype: DType = i64


@dataclass(eq=False)
class Load(Formula):
    buffer: Buffer
    index: Shape

    @cached_property
    def offset(self) -> Size:
        """Only valid once the buffer's layout is final."""
        return self.buffer.offset(self.index)


class Accumulator(Formula):
    """What the kernel's own loops have summed, before the fused ops."""


@dataclass(eq=False)
class Apply(Formula):
    """An elementwise primitive, by its short name."""

    name: str
    operands: tuple[Formula, ...]
    dtype: DType

    @property
    def children(self) -> tuple[Formula, ...]:
        return self.operands


@dataclass(eq=False)
class Lookup(Formula):
    """`body`, with each of `symbols` set to one of `positions`, which must be below its limit."""

    symbols: tuple[Expr, ...]
    positions: tuple[Formula, ...]
    limits: Shape
    body: Formula

    @property
    def children(self) -> tuple[Formula, ...]:
        return (*self.positions, self.body)


def nodes(*roots: Formula) -> Iterator[Formula]:
    """Each node once."""
    seen, pending = set(roots), list(roots)
    while pending:
        yield (node := pending.pop())
        fresh = [child for child in dict.fromkeys(node.children) if child not in seen]
        seen.update(fresh)
        pending += fresh


#: Instructions for one vector, where that is not 1.
_INSTRUCTIONS = {"exp": 13, "erf": 18, "tanh": 16, "log": 18, "divide": 5, "sqrt": 6}


def instructions(*roots: Formula) -> int:
    return sum(_INSTRUCTIONS.get(node.name, 1) for node in nodes(*roots) if isinstance(node, Apply))
