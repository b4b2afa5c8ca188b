"""From a program of Paddle's ops to a block of primitives."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sampan import prims
from sampan.base.dtypes import DType, f32
from sampan.base.errors import SampanError, suggestion
from sampan.ir import Block, Builder, Operation, Origin, Program, Shape, TensorType, Value, sizes
from sampan.ir.definitions import definitions
from sampan.ops import control_flow, structure
from sampan.ops.common import carried
from sampan.ops.control_flow import State
from sampan.ops.liveness import Liveness, overwritten_by
from sampan.ops.parameters import Variable
from sampan.ops.registry import Op

#: How an op's function fails on attributes that make no sense, such as a list that is too short.
_MALFORMED = (ArithmeticError, AssertionError, LookupError, TypeError, ValueError)


class Port(NamedTuple):
    """A feed or a fetch, with its element type as the user sees it."""

    name: str
    dtype: DType
    shape: Shape


@dataclass
class Lowered:
    """A block with one argument for each feed, which yields the fetches."""

    block: Block
    feeds: list[Port]
    fetches: list[Port]


class _Located(SampanError):
    """An error that names its op already."""


def lower(program: Program, *, fetch: Sequence[str] | None = None, speculate: bool = False) -> Lowered:
    """The primitives that compute a program's fetches, or else the values named in `fetch`.

    With `speculate`, dynamic sizes are taken to be at least 1, and ops may guess behind run-time guards.
    """
    targets = _find_targets(program, fetch)
    wanted = {target for _, target in targets if isinstance(target, Value)}
    roots = [target for _, target in targets if isinstance(target, Operation)]
    if fetch is None:
        roots += [op for _, op in program.feeds] + [op for op in program.block.walk() if _has_effect(op)]
    lowering = _Lowering(program, Liveness(program.block, wanted, roots), speculate)
    with Builder(lowering.block, speculate=speculate) as builder:
        lowering.lower_block(program.block)
        results = [lowering.fetched(name, target) for name, target in targets]
        builder.create(prims.YIELD.name, results)
    fetches = [Port(name, _dtype_seen(target, x), x.shape) for (name, target), x in zip(targets, results)]
    return Lowered(lowering.block, lowering.feeds, fetches)


def _find_targets(program: Program, names: Sequence[str] | None) -> Sequence[tuple[str, Operation | Value]]:
    if names is None:
        return program.fetches
    known: dict[str, Operation | Value] = {
        x.name: x for op in program.block.ops for x in op.results if x.name
    }
    known.update(program.fetches)
    for name in names:
        if name in known:
            continue
        if any(x.name == name for op in program.block.walk() for x in op.results):
            raise SampanError(f"cannot fetch {name!r}: it exists only inside a loop or a branch")
        raise SampanError(
            f"cannot fetch {name!r}: the model has no value of that name{suggestion(name, known)}"
        )
    return [(name, known[name]) for name in names]


def _has_effect(op: Operation) -> bool:
    return isinstance(definition := definitions.get(op.name), Op) and definition.has_effect


def _dtype_seen(target: Operation | Value, lowered: Value) -> DType:
    declared = (target if isinstance(target, Value) else target.operand(0)).type
    is_half = isinstance(declared, TensorType) and declared.dtype.name in ("float16", "bfloat16")
    return (
        declared.dtype
        if isinstance(declared, TensorType) and is_half and lowered.dtype == f32
        else lowered.dtype
    )


class _Lowering:
    def __init__(self, program: Program, liveness: Liveness, speculate: bool) -> None:
        self.program, self.liveness, self.speculate = program, liveness, speculate
        self.block = Block()
        self.feeds: list[Port] = []
        #: What each variable holds now. A nested block writes to a map of its own.
        self.scope: ChainMap[Value, Variable | None] = ChainMap()
        #: What each value held when it was defined, and what each fetch op read.
        self.snapshots: dict[Operation | Value, Variable | None] = {}

    def lower_block(self, block: Block) -> None:
        builder = Builder.current()
        outer = builder.origins
        for op in block.ops:
            if op in self.liveness.needed:
                layer = str(op.attrs.get("struct_name", ""))
                builder.origins = (Origin(op.name, layer, tuple(x.name for x in op.results if x.name)),)
                place = f"{op.name} at {layer}" if layer else op.name
                try:
                    self.define(op, self.lower_op(op))
                except _Located:
                    raise
                except SampanError as error:
                    raise _Located(f"{place}: {error}") from None
                except _MALFORMED as error:
                    raise _Located(f"{place}: its operands and attributes do not fit ({error})") from error
        builder.origins = outer

    def define(self, op: Operation, results: Sequence[Variable | None]) -> None:
        for value, result in zip(op.results, results):
            self.scope[self.liveness.variable(value)] = self.snapshots[value] = result
            if value.name and isinstance(result, Value):
                for holder in (result, prims.storage_of(result)):
                    if value.name not in holder.aliases:
                        holder.aliases += (value.name,)
        if target := overwritten_by(op):
            self.scope[self.liveness.variable(target)] = results[0]

    def peek(self, value: Value | None) -> Variable | None:
        return value and self.scope.get(self.liveness.variable(value))

    def read(self, value: Value) -> Variable:
        variable = self.peek(value)
        if variable is None:
            source = (
                f"result {value.index} of {value.defining_op.name}" if value.defining_op else "a variable"
            )
            raise SampanError(f"it reads {source}, which is not computed in inference")
        return variable

    def tensor(self, value: Value) -> Value:
        if not isinstance(variable := self.read(value), Value):
            raise SampanError("expected a tensor, got a list of them")
        return variable

    def vector(self, value: Value) -> list[Value]:
        if not isinstance(variable := self.read(value), list):
            raise SampanError("expected a vector of tensors")
        return variable

    def state(self, value: Value | None) -> State:
        if isinstance(variable := self.peek(value), list):
            raise SampanError("a vector of tensors cannot pass through a loop or a branch")
        return variable

    def fetched(self, name: str, target: Operation | Value) -> Value:
        if not isinstance(variable := self.snapshots.get(target), Value):
            reason = "it is not computed in inference" if variable is None else "it is a list of tensors"
            raise SampanError(f"cannot fetch {name!r}: {reason}")
        return variable

    def lower_op(self, op: Operation) -> Sequence[Variable | None]:
        definition = definitions.get(op.name)
        if definition is not None:
            definition.verify(op)
        match definition:
            case Op():
                return definition.build(
                    [use.source and self.read(use.source) for use in op.op_operands], op.attrs
                )
            case structure.DATA | structure.FEED:
                return [self.add_feed(op.attrs["name"], op.result().tensor_type)]
            case structure.FETCH | structure.SHADOW_OUTPUT:
                self.snapshots[op] = self.read(op.operand(0))
                return [self.snapshots[op]]
            case structure.PARAMETER:
                return [self.parameter(op.attrs["parameter_name"])]
            case structure.COMBINE:
                return [[self.tensor(operand) for operand in op.operands]]
            case structure.SPLIT:
                return self.vector(op.operand(0))
            case structure.SLICE:
                return [self.vector(op.operand(0))[op.attrs["index"]]]
            case structure.IF | structure.WHILE:
                return self.lower_control_flow(op)
        raise SampanError("this op is not supported")

    def add_feed(self, name: str, declared: TensorType) -> Value:
        shape = tuple(
            size if sizes.at_least(size, 0) else sizes.fresh_symbol(1 if self.speculate else 0)
            for size in declared.shape
        )
        self.feeds.append(Port(name, declared.dtype, shape))
        argument = self.block.add_arg(TensorType(shape, carried(declared.dtype)))
        argument.name = name
        return argument

    def parameter(self, name: str) -> Value:
        if name not in self.program.parameters:
            raise SampanError(f"the model has no weights for {name!r}")
        array = np.asarray(self.program.parameters[name])
        return prims.constant(array, carried(array.dtype))

    def lower_control_flow(self, op: Operation) -> list[Variable | None]:
        """The variables that the op's blocks overwrite cross it just as its own results do."""
        positions, overwritten = self.liveness.carried_by(op), self.liveness.overwritten_in(op)
        loops = op.name == structure.WHILE.name

        def run(block: Block, state: Sequence[State] = ()) -> list[State]:
            inputs = [*(block.args[position] for position in positions), *overwritten] if loops else []
            yields = [use.source for use in structure.yields_of(block.last)]
            outputs = [*yields[:loops], *(yields[loops + position] for position in positions), *overwritten]
            outer, self.scope = self.scope, self.scope.new_child(dict(zip(inputs, state)))
            try:
                self.lower_block(block)
                return [self.state(value) for value in outputs]
            finally:
                self.scope = outer

        def step(state: list[State]) -> tuple[Value, list[State]]:
            again, *rest = run(op.blocks[0], state)
            if not isinstance(again, Value):
                raise SampanError("the body must yield a condition")
            return again, rest

        condition = self.tensor(op.operand(0))
        if loops:
            initial = [*(op.op_operand(1 + position).source for position in positions), *overwritten]
            final = control_flow.loop(condition, [self.state(value) for value in initial], step)
        else:
            final = control_flow.branch(condition, lambda: run(op.blocks[0]), lambda: run(op.blocks[1]))
        self.scope.update(zip(overwritten, final[len(positions) :]))
        results = dict(zip(positions, final))
        return [results.get(position) for position in range(len(op.results))]
