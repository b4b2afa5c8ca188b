"""The registry of ops. An op is one documented function over primitives, whose signature is its schema."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, overload

from sampan.base.errors import SampanError
from sampan.ir import OpDefinition, Operation
from sampan.ir.definitions import overwritten_operand
from sampan.ops.parameters import Attribute, Extent, Input, Int, Ints, Number, Sizes, Variable

__all__ = ["Extent", "Int", "Ints", "Number", "Op", "Sizes", "op", "registered"]

Function = TypeVar("Function", bound=Callable[..., Any])


class Op(OpDefinition):
    """The definition that `@op` makes from a function."""

    def __init__(self, name: str, function: Callable[..., Any], *, has_effect: bool = False) -> None:
        hints = typing.get_type_hints(function, include_extras=True)
        parameters = inspect.signature(function).parameters.values()
        if missing := [parameter.name for parameter in parameters if parameter.name not in hints]:
            raise SampanError(f"the parameter `{missing[0]}` of {name} needs a type annotation")
        self.function, self.returns = function, hints.get("return")
        self.inputs = [Input(p, hints[p.name]) for p in parameters if p.kind != p.KEYWORD_ONLY]
        self.attributes = [Attribute(p, hints[p.name]) for p in parameters if p.kind == p.KEYWORD_ONLY]
        #: Whether the op matters even when nothing reads its results.
        self.has_effect = has_effect
        #: The position of the operand that takes the value of the first result.
        self.overwrites = overwritten_operand(name)
        super().__init__(name, pure=not has_effect and self.overwrites is None)

    def verify(self, op: Operation) -> None:
        given = [use.source for use in op.op_operands]
        if len(given) > len(self.inputs):
            names = ", ".join(input.name for input in self.inputs)
            raise SampanError(f"expected {len(self.inputs)} operands ({names}), got {len(given)}")
        for position, input in enumerate(self.inputs):
            if not input.optional and (position >= len(given) or given[position] is None):
                raise SampanError(f"operand {position}, `{input.name}`, is missing")
        for attribute in self.attributes:
            if attribute.name not in op.attrs:
                if not attribute.has_default:
                    raise SampanError(f"the attribute `{attribute.name}` is missing")
            elif not attribute.accepts(value := op.attrs[attribute.name]):
                raise SampanError(f"the attribute `{attribute.name}` must be {attribute.type}, got {value!r}")

    def build(self, operands: Sequence[Variable | None], attrs: Mapping[str, Any]) -> list[Variable | None]:
        """Build the primitives of an op that `verify` accepts. Unknown attributes are ignored."""
        operands = [*operands, *[None] * (len(self.inputs) - len(operands))]
        results = self.function(
            *(input.convert(operand) for input, operand in zip(self.inputs, operands)),
            **{
                each.python_name: each.convert(attrs[each.name])
                for each in self.attributes
                if each.name in attrs
            },
        )
        return list(results) if isinstance(results, tuple) else [results]


#: Each op by its full name. The in-place forms that are derived from them are in `ir.definitions` only.
registered: dict[str, Op] = {}


@overload
def op(function: Function, /) -> Function: ...
@overload
def op(*, name: str | None = None, has_effect: bool = False) -> Callable[[Function], Function]: ...


def op(function: Any = None, /, *, name: str | None = None, has_effect: bool = False) -> Any:
    """Register a function as an op, and as its in-place form `name_`. The function is left as it is.

    Positional parameters are the operands and keyword-only ones the attributes. A name without a dialect
    is in `pd_op`. An op that `has_effect` runs even when its results are unused.
    """

    def register(function: Function) -> Function:
        short = name or function.__name__
        full = short if "." in short else f"pd_op.{short}"
        if full in registered and (home := registered[full].function.__module__) != function.__module__:
            raise SampanError(f"{full} is defined already, in {home}")
        definition = registered[full] = Op(full, function, has_effect=has_effect)
        if definition.inputs and not full.endswith("_") and f"{full}_" not in registered:
            Op(f"{full}_", function, has_effect=has_effect)
        return function

    return register if function is None else register(function)
