"""Reads the text that `sampan.ir.printer` writes."""

from __future__ import annotations

import re
from collections.abc import Mapping

from sampan.base.dtypes import Array
from sampan.ir import verifier
from sampan.ir.core import Block, Operation, Value
from sampan.ir.literals import LiteralReader
from sampan.ir.program import Program
from sampan.ir.tokens import Tokens
from sampan.ir.types import Type

_REPEAT_SUFFIX = re.compile(r"#[0-9]+$")


def parse(text: str, parameters: Mapping[str, Array] | None = None, *, verify: bool = True) -> Program:
    """The program that prints as `text`. An error gives the line, the column and the cause.

    Args:
        text: What `str` gives for a program or an outermost block.
        parameters: The weights, which the text only names. Without them the program cannot be compiled.
        verify: Whether to run the verifier too.
    """
    reader = _Reader(text)
    program = Program(reader.whole_text(), parameters)
    try:
        if verify:
            verifier.verify(program.block if parameters is None else program)
    except verifier.VerificationError as error:
        raise reader.tokens.error(f"{error.op.name}: {error.cause}", reader.offsets[error.op]) from None
    return program


class _Reader(LiteralReader):
    def __init__(self, text: str) -> None:
        super().__init__(Tokens(text))
        #: Where each op starts.
        self.offsets: dict[Operation, int] = {}
        self._in_scope: dict[str, Value] = {}

    def whole_text(self) -> Block:
        block = self._block()
        if self.tokens.kind != "end":
            raise self.tokens.unexpected("the end of the text")
        return block

    def _block(self) -> Block:
        tokens, block, outer_labels = self.tokens, Block(), len(self._in_scope)

        def argument() -> None:
            label = self._label()
            tokens.expect(":")
            self._define(*label, block.add_arg(self.type()))

        tokens.expect("block")
        if tokens.accept("("):
            tokens.until(")", argument)
        tokens.expect("{")
        while not tokens.accept("}"):
            block.insert(self._op())
        while len(self._in_scope) > outer_labels:
            self._in_scope.popitem()
        return block

    def _op(self) -> Operation:
        tokens, offset = self.tokens, self.tokens.offset
        labels = []
        if tokens.kind == "value":
            labels = tokens.separated(self._label)
            tokens.expect("=")
        name = tokens.name("the name of an op" if labels else "an op or '}'")
        tokens.expect("(")
        operands = tokens.until(")", self._operand)
        attrs = self.attributes() if tokens.text == "{" else {}
        types: list[Type] = tokens.separated(self.type) if tokens.accept(":") else []
        if len(types) != len(labels):
            raise tokens.error(f"{name} has {len(labels)} results but {len(types)} result types", offset)
        blocks = []
        while tokens.text == "block":
            blocks.append(self._block())
        op = Operation(name, operands, types, attrs, blocks)
        for label, result in zip(labels, op.results):
            self._define(*label, result)
        self.offsets[op] = offset
        return op

    def _label(self) -> tuple[str, int]:
        if self.tokens.kind != "value":
            raise self.tokens.unexpected("a value such as %x")
        offset = self.tokens.offset
        return self.tokens.take(), offset

    def _define(self, label: str, offset: int, value: Value) -> None:
        if label in self._in_scope:
            raise self.tokens.error(f"{label} is defined twice", offset)
        self._in_scope[label] = value
        if not label[1].isdigit():
            value.name = self.tokens.unquoted(_REPEAT_SUFFIX.sub("", label[1:]), offset)

    def _operand(self) -> Value | None:
        if self.tokens.accept("_"):
            return None
        label, offset = self._label()
        if label not in self._in_scope:
            raise self.tokens.error(f"{label} is not defined at this point", offset)
        return self._in_scope[label]
