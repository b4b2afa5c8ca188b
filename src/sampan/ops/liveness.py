"""Which ops of a program its fetches need, when ops may overwrite their operands."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from sampan.ir import Block, Operation, Value
from sampan.ir.definitions import definitions
from sampan.ops.registry import Op
from sampan.ops.structure import yields_of


def overwritten_by(op: Operation) -> Value | None:
    definition = definitions.get(op.name)
    if not isinstance(definition, Op) or definition.overwrites is None:
        return None
    return next((use.source for use in op.op_operands if use.index == definition.overwrites), None)


class Liveness:
    """Works backwards from the `wanted` values, each as it is just after its op."""

    def __init__(self, block: Block, wanted: Collection[Value], roots: Iterable[Operation]) -> None:
        self.needed = set(roots)
        self._wanted = wanted
        self._live: set[Value] = set()
        self._variables: dict[Value, Value] = {}
        for op in block.walk():
            if (target := overwritten_by(op)) and op.results:
                self._variables[op.result()] = self.variable(target)
        self._visit(block)

    def variable(self, value: Value) -> Value:
        """The first name of the memory that `value` is in: the result of an in-place op is its operand."""
        return self._variables.get(value, value)

    def is_live(self, value: Value) -> bool:
        return self.variable(value) in self._live

    def carried_by(self, op: Operation) -> list[int]:
        """The results of an `if` or a `while` that are needed after it, or in the next pass."""
        names = zip(op.results, op.blocks[0].args or op.results)
        return [position for position, values in enumerate(names) if any(map(self.is_live, values))]

    def overwritten_in(self, op: Operation) -> list[Value]:
        """The variables from outside an op that its blocks overwrite."""
        inner = [each for block in op.blocks for each in block.walk()]
        owners = {*inner, *(block for each in (op, *inner) for block in each.blocks)}
        targets = (self.variable(x) for each in inner if each in self.needed and (x := overwritten_by(each)))
        return [target for target in dict.fromkeys(targets) if target.owner not in owners]

    def _use(self, values: Iterable[Value | None]) -> None:
        self._live.update(self.variable(value) for value in values if value)

    def _visit(self, block: Block) -> None:
        for op in reversed(block.ops):
            self._use(result for result in op.results if result in self._wanted)
            if any(map(self.is_live, op.results)) or ((x := overwritten_by(op)) and self.is_live(x)):
                self.needed.add(op)
            if op.blocks:
                self._visit_control_flow(op)
            elif op in self.needed:
                self._use(op.operands)

    def _visit_control_flow(self, op: Operation) -> None:
        known = None
        while known != (known := (len(self._live), len(self.needed))):
            for block in op.blocks:
                # A loop yields its next condition first, and has an operand for each thing that it yields.
                skipped = len(yields := yields_of(block.last)) - len(op.results)
                positions = [*range(skipped), *(skipped + position for position in self.carried_by(op))]
                if op in self.needed:
                    self._use(use.source for use in (*yields, *op.op_operands) if use.index in positions)
                    self._use(op.operands[:1])
                self._visit(block)
                if not self.needed.isdisjoint(block.ops):
                    self.needed.add(op)
