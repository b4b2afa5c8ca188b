"""Cuts IR text into tokens, and words errors by line and column."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import TypeVar

from sampan.base.errors import SampanError
from sampan.ir.printer import BARE_NAME

T = TypeVar("T")

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_TOKEN = re.compile(
    rf"""(?:\s+|\#[^\n]*)*+(?:
        (?P<name>{BARE_NAME})
      | (?P<value>%(?:[0-9]+|(?:{BARE_NAME}|{_STRING})(?:\#[0-9]+)?))
      | (?P<number>[0-9]+(?:\.[0-9]*)?(?:e[-+]?[0-9]+)?)
      | (?P<string>{_STRING})
      | (?P<mark>//|\.\.\.|.)
      | (?P<end>\Z)
    )""",
    re.VERBOSE,
)
#: The parser recurses once for each open bracket, so their depth is bounded.
_MAX_DEPTH = 64
_DEPTH_CHANGE = {"(": 1, "[": 1, "{": 1, "<": 1, ")": -1, "]": -1, "}": -1, ">": -1}


class Tokens:
    """A cursor. `text`, `kind` and `offset` describe the token that comes next."""

    def __init__(self, source: str) -> None:
        self._source, self._matches, self._depth = source, _TOKEN.finditer(source), 0
        self.text, self.kind, self.offset = "", "", 0
        self.take()

    def take(self) -> str:
        """Move past the next token, and give it."""
        taken = self.text
        self._depth += _DEPTH_CHANGE.get(taken, 0)
        if self._depth > _MAX_DEPTH:
            raise self.error(f"brackets are nested more than {_MAX_DEPTH} deep")
        if self.kind != "end":
            match = next(self._matches)
            self.kind = match.lastgroup or ""
            self.text, self.offset = match[self.kind], match.start(self.kind)
        return taken

    def accept(self, text: str) -> bool:
        if found := self.text == text:
            self.take()
        return found

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.unexpected(f"'{text}'")

    def name(self, what: str) -> str:
        """A name, bare or in quotes."""
        if self.kind not in ("name", "string"):
            raise self.unexpected(what)
        offset = self.offset
        return self.unquoted(self.take(), offset)

    def unquoted(self, text: str, offset: int) -> str:
        try:
            return str(json.loads(text)) if text.startswith('"') else text
        except ValueError:
            raise self.error(f"{text} is not a valid JSON string", offset) from None

    def separated(self, item: Callable[[], T]) -> list[T]:
        """One or more items, with commas between them."""
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def until(self, closing: str, item: Callable[[], T]) -> list[T]:
        """Any number of items, then a closing bracket. A comma may follow the last one."""
        items = []
        while not self.accept(closing):
            items.append(item())
            if self.text != closing and not self.accept(","):
                raise self.unexpected(f"',' or '{closing}'")
        return items

    def unexpected(self, wanted: str) -> SampanError:
        found = "the end of the text" if self.kind == "end" else f"'{self.text}'"
        return self.error(f"expected {wanted}, found {found}")

    def error(self, cause: str, offset: int | None = None) -> SampanError:
        """An error that quotes the line and points at `offset`, by default the next token."""
        offset = self.offset if offset is None else offset
        number = self._source.count("\n", 0, offset) + 1
        column = offset - self._source.rfind("\n", 0, offset) - 1
        shown = min(column, 80)
        excerpt = self._source[offset - shown : offset + 40].partition("\n")[0]
        return SampanError(f"line {number}, column {column + 1}: {cause}\n  {excerpt}\n  {' ' * shown}^")
