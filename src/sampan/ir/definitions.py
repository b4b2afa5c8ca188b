"""What is known about an op from its name alone. Dialects register their ops here."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sampan.ir.core import Operation


class OpDefinition:
    """The rules shared by all ops of one name. Making one registers it."""

    def __init__(self, name: str, *, pure: bool = True) -> None:
        self.name = name
        #: Whether an op may be erased once nothing uses its results.
        self.pure = pure
        definitions[name] = self

    def verify(self, op: Operation) -> None:
        """Raise `SampanError` if the op's operands, attributes or results break this definition."""


definitions: dict[str, OpDefinition] = {}

#: What Python's operators build when applied to values. The primitives fill it in.
operators: dict[str, Callable[..., Any]] = {}
