"""Copies the part of a block that lies between given values.

Paddle's programs are not pure SSA: an in-place op overwrites an operand, perhaps from inside a loop, and
later readers of that operand see the change. So the cut follows variables, each being a value together
with the results of the in-place ops on it. A value stands for its variable just after its op.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from sampan.base.errors import SampanError
from sampan.ir.builder import Builder
from sampan.ir.core import Block, Operation, Value
from sampan.ir.definitions import overwritten_operand
from sampan.ir.types import TensorType

#: How Paddle's files spell "no particular place".
_ANY_PLACE = (0, 0, "")


class Input(NamedTuple):
    name: str
    type: TensorType


class Output(NamedTuple):
    """What `value` holds just after the op `after`."""

    name: str
    value: Value
    after: Operation


def cut_block(block: Block, inputs: Mapping[Value, Input], outputs: list[Output]) -> Block:
    """A new block that feeds `inputs`, fetches `outputs`, and holds copies of the ops needed in between."""
    if block.args:
        raise SampanError("only a program of Paddle's ops can be cut, and this one has block arguments")
    return _Cut(block, inputs, outputs).build()


def _overwritten_by(op: Operation) -> Value | None:
    index = overwritten_operand(op.name)
    return next((use.source for use in op.op_operands if use.index == index), None)


class _Cut:
    def __init__(self, block: Block, inputs: Mapping[Value, Input], outputs: list[Output]) -> None:
        self.block, self.inputs, self.outputs = block, inputs, outputs
        self.read_after: dict[Operation, list[Output]] = {}
        for output in outputs:
            self.read_after.setdefault(output.after, []).append(output)
        #: The values of each variable that has several, under the first of them.
        self.versions: dict[Value, list[Value]] = {}
        self.first_version: dict[Value, Value] = {}
        for op in block.walk():
            if (target := _overwritten_by(op)) and op.results:
                variable = self.first_version[op.result()] = self.variable(target)
                self.versions.setdefault(variable, [variable]).append(op.result())

    def variable(self, value: Value) -> Value:
        return self.first_version.get(value, value)

    def written_by(self, op: Operation) -> set[Value]:
        """The variables that an op defines or, at any depth, overwrites."""
        targets = filter(None, map(_overwritten_by, op.walk()))
        return set(map(self.variable, [*op.results, *targets]))

    def needed_ops(self) -> set[Operation]:
        needed: set[Operation] = set()
        live: set[Value] = set()
        for op in reversed(self.block.ops):
            live.update(self.variable(output.value) for output in self.read_after.get(op, ()))
            live.difference_update(self.variable(result) for result in op.results if result in self.inputs)
            if not live.isdisjoint(self.written_by(op)):
                needed.add(op)
                live.update(self.variable(operand) for inner in op.walk() for operand in inner.operands)
        return needed

    def build(self) -> Block:
        builder, needed, ops = Builder(Block()), self.needed_ops(), self.block.ops
        last_write = {v: at for at, op in enumerate(ops) if op in needed for v in self.written_by(op)}
        feeds = {value: _feed(builder, input) for value, input in self.inputs.items()}
        copies: dict[Value, Value] = {}
        fetched: dict[Output, Value] = {}
        for position, op in enumerate(ops):
            if op in needed:
                builder.block.insert(op.clone(copies))
            for result in filter(feeds.__contains__, op.results):
                if op in needed:  # For its other results.
                    copies[result].name = f"{result.name}@unused"
                copies |= dict.fromkeys(self.versions.get(self.variable(result), [result]), feeds[result])
            for output in self.read_after.get(op, ()):
                fetched[output] = value = copies[output.value]
                if last_write.get(self.variable(output.value), -1) > position:
                    fetched[output] = builder.create("pd_op.assign", [value], [value.type]).result()
                    fetched[output].name = f"{output.name}@copy"
        for column, output in enumerate(self.outputs):
            value, attrs = fetched[output], {"name": output.name, "col": column}
            builder.create("pd_op.fetch", [value], [value.type], attrs).result().name = f"{output.name}@fetch"
        return builder.block


def _feed(builder: Builder, input: Input) -> Value:
    name, type = input
    attrs = {"name": name, "shape": list(type.shape), "dtype": type.dtype, "place": list(_ANY_PLACE)}
    value = builder.create("pd_op.data", [], [type], attrs).result()
    value.name = name
    return value
