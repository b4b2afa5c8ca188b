"""The text form of the IR. `sampan.ir.parser` reads it back, and docs/ir.md gives its grammar."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from sampan.base.dtypes import Array
from sampan.ir.types import TensorType

if TYPE_CHECKING:
    from sampan.ir.core import Block, Operation, Value

#: A name that needs no quotes.
BARE_NAME = r"[A-Za-z_][A-Za-z0-9_.]*"
#: Arrays with more elements than this are printed without them.
SHOWN_ELEMENTS = 64

_is_bare = re.compile(BARE_NAME).fullmatch


def quoted(name: str) -> str:
    return name if _is_bare(name) else json.dumps(name, ensure_ascii=False)


def _float32_digits(number: np.float32) -> str:
    """The shortest digits, except for the rare number that they miss when read through a double."""
    return str(number) if np.float32(float(str(number))) == number else str(float(number))


class Printer:
    """Prints a block or any op in it. A value has the same label however much of the block is printed.

    Args:
        block: The outermost block. Its unnamed values are numbered in order.
        max_elements: The size of the largest array attribute to print in full, or None for no limit.
        origins: Whether a comment after each op says which ops of the model it came from.
    """

    def __init__(
        self, block: Block | None, *, max_elements: int | None = SHOWN_ELEMENTS, origins: bool = False
    ) -> None:
        self._max_elements, self._origins = max_elements, origins
        self._labels: dict[Value, str] = {}
        self._taken: Counter[str | None] = Counter()
        if block is not None:
            for value in block.values():
                self.label(value)

    def label(self, value: Value | None) -> str:
        """`%name`, `%7` for a value without a name, `%name#1` for a name used before, `_` for no value."""
        if value is None:
            return "_"
        label = self._labels.get(value)
        if label is None:
            count = self._taken[value.name]
            self._taken[value.name] = count + 1
            label = str(count) if value.name is None else quoted(value.name) + (f"#{count}" if count else "")
            label = self._labels[value] = "%" + label
        return label

    def block(self, block: Block) -> str:
        return "\n".join([self._header(block), *self._body(block, "  "), "}"])

    def op(self, op: Operation) -> str:
        return "\n".join(self._lines(op, ""))

    def _header(self, block: Block) -> str:
        args = ", ".join(f"{self.label(arg)}: {arg.type}" for arg in block.args)
        return f"block({args}) {{" if args else "block {"

    def _body(self, block: Block, indent: str) -> Iterator[str]:
        for op in block.ops:
            yield from self._lines(op, indent)

    def _lines(self, op: Operation, indent: str) -> Iterator[str]:
        line, comment = indent + self.signature(op), self._comment(op)
        for block in op.blocks:
            yield f"{line} {self._header(block)}{comment}"
            yield from self._body(block, indent + "  ")
            line, comment = indent + "}", ""
        yield line + comment

    def signature(self, op: Operation) -> str:
        """An op on one line, without its regions."""
        results = ", ".join([self.label(result) for result in op.results])
        text = f"{quoted(op.name)}({', '.join([self.label(use.source) for use in op.op_operands])})"
        if op.attrs:
            text += " " + self.attribute(op.attrs)
        if results:
            text = f"{results} = {text} : {', '.join([str(result.type) for result in op.results])}"
        return text

    def _comment(self, op: Operation) -> str:
        if not self._origins or not op.origins:
            return ""
        return "  # " + ", ".join(" ".join(f"{origin.op} {origin.layer}".split()) for origin in op.origins)

    def attribute(self, value: object) -> str:
        match value:
            case None | bool():
                return str(value).lower()
            case str():
                return json.dumps(value, ensure_ascii=False)
            case list():
                return f"[{self._items(value)}]"
            case tuple():
                return f"({self._items(value)}{',' if len(value) == 1 else ''})"
            case np.generic():
                return self.attribute(value.item())
            case complex():
                return f"complex({value.real}, {value.imag})"
            case np.ndarray():
                return self._array(value)
            case Mapping():
                entries = [f"{quoted(key)} = {self.attribute(item)}" for key, item in value.items()]
                return f"{{{', '.join(entries)}}}"
            case _:  # Numbers, sizes, element types and types print themselves.
                return str(value)

    def _items(self, values: Iterable[object]) -> str:
        return ", ".join([self.attribute(value) for value in values])

    def _array(self, array: Array) -> str:
        if self._max_elements is not None and array.size > self._max_elements:
            elements = "..."
        elif array.dtype == np.float32:
            elements = ", ".join(map(_float32_digits, array.flat))
        else:
            elements = self._items(array.flat)
        return f"{TensorType(array.shape, array.dtype)}({elements})"
