"""Insertion points. Inside `with Builder(...)`, functions that build ops put them there."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextvars import ContextVar, Token
from dataclasses import dataclass, field
from typing import Any, Self

from sampan.base.abi import Origin
from sampan.base.errors import SampanError
from sampan.ir.core import Block, Operation, Value
from sampan.ir.types import Type

_current: ContextVar[Builder] = ContextVar("builder")


@dataclass
class OperationArgument:
    """The parts of an op, gathered step by step for `Builder.build`. The methods chain."""

    name: str
    inputs: list[Value | None] = field(default_factory=list)
    output_types: list[Type] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)

    def add_inputs(self, values: Iterable[Value | None]) -> Self:
        self.inputs += values
        return self

    def add_outputs(self, types: Iterable[Type]) -> Self:
        self.output_types += types
        return self

    def add_attributes(self, attributes: Mapping[str, Any]) -> Self:
        self.attributes |= attributes
        return self

    def add_region(self, block: Block) -> Self:
        self.blocks.append(block)
        return self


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
        return cls(op.parent_block, op, origins=op.origins)

    @classmethod
    def after(cls, op: Operation) -> Builder:
        """A builder that inserts after `op`, on its behalf."""
        return cls(op.parent_block, op.next, origins=op.origins)

    @classmethod
    def at_start(cls, block: Block) -> Builder:
        return cls(block, block.first)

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

    def build(self, argument: OperationArgument) -> Operation:
        return self.create(
            argument.name, argument.inputs, argument.output_types, argument.attributes, argument.blocks
        )

    def __enter__(self) -> Builder:
        self._tokens.append(_current.set(self))
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._tokens.pop())
