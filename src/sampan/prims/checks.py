"""Conditions on sizes. What cannot be proved while compiling is checked when the model runs."""

from __future__ import annotations

from collections.abc import Sequence

from sampan.base.errors import SampanError
from sampan.ir import Builder, OpDefinition, Size
from sampan.ir.sizes import at_least, fresh_symbol, minimum

#: Fails unless its `slack` is at least zero. `message` has a `{}` for each size in `shown`.
CHECK = OpDefinition("prim.check", pure=False)
#: A guess that made the code simpler. Unless `slack` is at least zero, the code does not apply.
ASSUME = OpDefinition("prim.assume", pure=False)
#: Sets the symbol in `binds` to the size `value`.
NAME_SIZE = OpDefinition("prim.name_size", pure=False)


def require(slack: Size, message: str, shown: Sequence[Size] = ()) -> None:
    """Demand that `slack >= 0`."""
    if at_least(slack, 0):
        return
    if at_least(-1, slack):
        raise SampanError(message.format(*shown))
    Builder.current().create(CHECK.name, attrs={"slack": slack, "message": message, "shown": tuple(shown)})


def require_equal(a: Size, b: Size, message: str = "sizes {} and {} must be equal") -> Size:
    """Demand that two sizes are equal, and give the simpler of them."""
    require(minimum(a - b, b - a), message, (a, b))
    return simpler(a, b)


def assume(slack: Size) -> None:
    """Guess that `slack >= 0`. Only a builder that may `speculate` can do so."""
    if not at_least(slack, 0):
        Builder.current().create(ASSUME.name, attrs={"slack": slack})


def abbreviated(size: Size) -> Size:
    """A long expression as a new symbol. One that mentions its operands twice would double at every op."""
    if len(str(size)) < 120:
        return size
    symbol = fresh_symbol(1 if at_least(size, 1) else 0)
    Builder.current().create(NAME_SIZE.name, attrs={"binds": (symbol,), "value": size})
    return symbol


def simpler(a: Size, b: Size) -> Size:
    return min(a, b, key=lambda size: (not isinstance(size, int), len(str(size)), str(size)))
