"""The ops that give a program its structure. They compute nothing, so lowering handles them itself."""

from __future__ import annotations

from sampan.base.errors import SampanError
from sampan.ir import OpDefinition, Operation, OpOperand


class Structural(OpDefinition):
    """`operands` and `results` are exact counts, or None for any number."""

    def __init__(
        self, name: str, operands: int | None, results: int | None, *, pure: bool = True, **attrs: type
    ) -> None:
        super().__init__(name, pure=pure)
        self.operands, self.results, self.attrs = operands, results, attrs

    def verify(self, op: Operation) -> None:
        _expect("operands", self.operands, len(op.operands))
        _expect("results", self.results, len(op.results))
        for name, kind in self.attrs.items():
            if not isinstance(op.attrs.get(name), kind):
                raise SampanError(f"the attribute `{name}` must be {kind.__name__}")


class ControlFlow(OpDefinition):
    """A branch has two blocks. A loop has one, which takes its state and yields a condition before it."""

    def __init__(self, name: str, *, loops: bool) -> None:
        super().__init__(name, pure=False)
        self.loops = loops

    def verify(self, op: Operation) -> None:
        state = len(op.results) if self.loops else 0
        _expect("operands", 1 + state, len(op.op_operands))
        _expect("blocks", 1 if self.loops else 2, len(op.blocks))
        for block in op.blocks:
            _expect("block arguments", state, len(block.args))
            _expect("yielded values", self.loops + len(op.results), len(yields_of(block.last)))


def yields_of(last: Operation | None) -> list[OpOperand]:
    """What a block that ends in this op yields. A branch without results may have no `cf.yield`."""
    return last.op_operands if last and last.name == "cf.yield" else []


def _expect(what: str, count: int | None, actual: int) -> None:
    if count not in (None, actual):
        raise SampanError(f"expected {count} {what}, got {actual}")


DATA = Structural("pd_op.data", 0, 1, pure=False)
FEED = Structural("pd_op.feed", 0, 1, pure=False)
FETCH = Structural("pd_op.fetch", 1, None, pure=False)
SHADOW_OUTPUT = Structural("builtin.shadow_output", 1, 0, pure=False, output_name=str)
PARAMETER = Structural("builtin.parameter", 0, 1, parameter_name=str)
COMBINE = Structural("builtin.combine", None, 1)
SPLIT = Structural("builtin.split", 1, None)
SLICE = Structural("builtin.slice", 1, 1, index=int)
IF = ControlFlow("pd_op.if", loops=False)
WHILE = ControlFlow("pd_op.while", loops=True)
