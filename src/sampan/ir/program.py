"""A whole model: its ops and its weights."""

from __future__ import annotations

import difflib
from collections.abc import Mapping, Sequence

from sampan.base.dtypes import Array
from sampan.base.errors import SampanError
from sampan.ir.core import Block, Operation, Value
from sampan.ir.cutting import Input, Output, cut_block
from sampan.ir.types import TensorType

_FEED_NAME = {"pd_op.data": "name", "pd_op.feed": "name"}
_FETCH_NAME = {"pd_op.fetch": "name", "builtin.shadow_output": "output_name"}


class Program:
    """One block, and the arrays that its `builtin.parameter` ops name in `parameter_name`."""

    def __init__(self, block: Block | None = None, parameters: Mapping[str, Array] | None = None) -> None:
        self.block = block or Block()
        self.parameters = dict(parameters or {})

    @property
    def feeds(self) -> list[tuple[str, Operation]]:
        return self._named(_FEED_NAME)

    @property
    def fetches(self) -> list[tuple[str, Operation]]:
        return self._named(_FETCH_NAME)

    @property
    def feed_names(self) -> list[str]:
        return [name for name, _ in self.feeds]

    @property
    def fetch_names(self) -> list[str]:
        return [name for name, _ in self.fetches]

    def value(self, name: str) -> Value:
        """The value that has this name, at any depth, or that is fetched under it."""
        return _look_up(self._values(), name)

    def cut(
        self,
        inputs: Sequence[str] | Mapping[str, Sequence[int] | None] | None = None,
        outputs: Sequence[str] | None = None,
    ) -> Program:
        """A new program that computes `outputs` from `inputs`, with only the ops and weights that it needs.

        Args:
            inputs: The names of the values to feed. By default, those of the feeds that are needed. A mapping
                gives shapes too, with -1 for a dynamic size; otherwise the declared shapes are used.
            outputs: The names of the values to fetch, each as it is just after its op, or the fetches.
        """
        values, fetches = self._values(), dict(self.fetches)
        fed: dict[Value, Input] = {}
        for name in self.feed_names if inputs is None else _distinct(inputs, "inputs"):
            value, _ = self._cut_point(values, name)
            if value in fed:
                raise SampanError(f"the inputs {fed[value].name!r} and {name!r} are one value")
            shape = inputs[name] if isinstance(inputs, Mapping) else None
            fed[value] = Input(name, value.tensor_type if shape is None else _reshaped(value, shape))
        wanted = []
        for name in _distinct(list(fetches) if outputs is None else outputs, "outputs"):
            value, op = self._cut_point(values, name)
            wanted.append(Output(name, value, fetches.get(name, op)))
        if not wanted:
            raise SampanError("a cut needs at least one output")

        part = Program(cut_block(self.block, fed, wanted))
        if missing := part.feed_names[len(fed) :]:
            raise SampanError(f"the outputs also depend on the feeds {missing}: add those to the inputs")
        for _, feed in part.feeds:
            if inputs is None and feed.result().use_empty:
                feed.erase()
        used = {op.attrs["parameter_name"] for op in part.block.walk() if op.name == "builtin.parameter"}
        part.parameters = {name: array for name, array in self.parameters.items() if name in used}
        return part

    def clone(self) -> Program:
        """A copy that can be edited on its own. The weights' arrays are shared."""
        return Program(self.block.clone(), self.parameters)

    def __str__(self) -> str:
        """The text form. Weights are not part of it: `parse` takes them beside the text."""
        return str(self.block)

    def __repr__(self) -> str:
        contents = f"{len(self.block.ops)} ops, {len(self.parameters)} parameters"
        return f"<Program {self.feed_names} -> {self.fetch_names}: {contents}>"

    def _values(self) -> dict[str, Value]:
        named = {value.name: value for value in self.block.values() if value.name}
        named |= {name: op.result() for name, op in self.feeds}
        return named | {name: op.operand(0) for name, op in self.fetches}

    def _cut_point(self, values: Mapping[str, Value], name: str) -> tuple[Value, Operation]:
        value = _look_up(values, name)
        if value.defining_op is None or value.defining_op.block is not self.block:
            raise SampanError(f"cannot cut at {name!r}: it exists only inside a loop or a branch")
        if not isinstance(value.type, TensorType):
            raise SampanError(f"cannot cut at {name!r}: it is {value.type}, not a tensor")
        return value, value.defining_op

    def _named(self, attributes: Mapping[str, str]) -> list[tuple[str, Operation]]:
        return [(op.attrs[attributes[op.name]], op) for op in self.block.ops if op.name in attributes]


def _look_up(values: Mapping[str, Value], name: str) -> Value:
    if name not in values:
        close = " or ".join(map(repr, difflib.get_close_matches(str(name), values)))
        hint = f"did you mean {close}?" if close else "print the program to see the names"
        raise SampanError(f"the program has no value named {name!r}; {hint}")
    return values[name]


def _distinct(names: Sequence[str] | Mapping[str, object], role: str) -> list[str]:
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise SampanError(f"the {role} must be a list of names, not {names!r}")
    if len(set(names)) != len(names):
        raise SampanError(f"a name appears twice among the {role} {list(names)}")
    return list(names)


def _reshaped(value: Value, shape: Sequence[int]) -> TensorType:
    if not isinstance(shape, Sequence) or not all(isinstance(size, int) and size >= -1 for size in shape):
        raise SampanError(f"the shape of {value.name!r} must list sizes, or -1 where dynamic, not {shape!r}")
    return TensorType(tuple(shape), value.dtype)
