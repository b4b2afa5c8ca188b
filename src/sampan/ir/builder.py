"""Insertion points. Inside `with Builder(...)`, functions that build ops put them there."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextvars import ContextVar, Token
from typing import Any

from sampan.base.errors import SampanError
from sampan.ir.core import Block, Operation, Origin, Value
from sampan.ir.types import Type

_current: ContextVar[Builder] = ContextVar("builder")


class Builder:
    """Creates ops in a block: before the op `before`, or at the end."""

    def __init__(
        self,
        block: Block,
        before: Operation | None = None,
        *,
        origins: tuple[Origin, ...] = (),
        speculate: bool = False,
    ) -> None:
        self.block, self.before = block, before
        #: Stamped on each new op.
        self.origins = origins
        #: Whether ops may assume the usual case of an unproved size, behind a run-time guard.
        self.speculate = speculate
        self._tokens: list[Token[Builder]] = []

    @staticmethod
    def current() -> Builder:
        builder = _current.get(None)
        if builder is None:
            raise SampanError("ops can only be built inside `with Builder(block):`")
        return builder

    @classmethod
    def at(cls, op: Operation) -> Builder:
        """A builder that inserts before `op`, on its behalf."""
        if op.block is None:
            raise SampanError(f"{op.name} is not in a block")
        return cls(op.block, op, origins=op.origins)

    def nested(self, block: Block) -> Builder:
        """A builder like this one, for the body of a control-flow op."""
        return Builder(block, origins=self.origins, speculate=self.speculate)

    def create(
        self,
        name: str,
        operands: Iterable[Value | None] = (),
        result_types: Iterable[Type] = (),
        attrs: Mapping[str, Any] | None = None,
        blocks: Iterable[Block] = (),
    ) -> Operation:
        op = Operation(name, operands, result_types, attrs, blocks)
        op.origins = self.origins
        return self.block.insert(op, self.before)

    def __enter__(self) -> Builder:
        self._tokens.append(_current.set(self))
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._tokens.pop())
