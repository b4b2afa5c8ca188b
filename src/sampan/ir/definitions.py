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


def overwritten_operand(name: str) -> int | None:
    """The position of the operand that an op of this name overwrites with its first result, if any."""
    return _UNUSUAL_TARGETS.get(name, 0 if name.endswith("_") else None)


#: Paddle's `assign_array_` copies. In inference, batch normalisation "updates" its running statistics to what
#: they already are.
_UNUSUAL_TARGETS = {
    "pd_op.array_pop": 0,
    "pd_op.assign_array_": None,
    "pd_op.assign_out_": 1,
    "pd_op.batch_norm_": None,
    "pd_op.sync_batch_norm_": None,
}

definitions: dict[str, OpDefinition] = {}

#: What Python's operators build when applied to values. The primitives fill it in.
operators: dict[str, Callable[..., Any]] = {}
