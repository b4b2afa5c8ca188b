"""Loops, branches and tensor arrays. Bodies that overwrite outer variables become blocks that yield them."""

from __future__ import annotations

from sampan.base.dtypes import bool_, i64
from sampan.base.errors import SampanError
from sampan.formats.legacy.blocks import translate_block
from sampan.formats.legacy.descs import BlockDesc
from sampan.formats.legacy.rule import LegacyOp, direct, rule
from sampan.formats.legacy.scope import count_reads
from sampan.ir import ArrayType, Block, Builder, TensorType, Type, Value


@rule("while")
def while_loop(op: LegacyOp) -> None:
    """The state is what the body overwrites, if the next pass or the code around the loop reads it."""
    body, (condition,) = _body(op), op.desc.inputs["Condition"]
    written = dict.fromkeys(name for inner in body.walk() for name in inner.writes)
    outer = [name for name in written if name in op.scope.types and name not in body.variables]
    # Stand-ins for the block's arguments, until the body shows which of them are needed.
    entering = dict(zip(outer, Block(map(op.scope.declared, outer)).args))
    scope, block = op.scope.nested(body), Block()
    scope.values.update(entering)
    with Builder(block) as builder:
        translate_block(body, scope)
        read_outside = op.scope.reads - count_reads(body)
        changed = [name for name in outer if scope.read(name) is not entering[name]]
        state = [name for name in changed if read_outside[name] or not entering[name].use_empty]
        builder.create("cf.yield", map(scope.read, [condition, *state]))
    for name, stand_in in entering.items():
        if name in state:
            stand_in.replace_all_uses_with(block.add_arg(stand_in.type))
        elif not stand_in.use_empty:
            stand_in.replace_all_uses_with(_current(op, name))
    operands = [op["Condition"], *(_current(op, name) for name in state)]
    loop = Builder.current().create("pd_op.while", operands, [x.type for x in block.args], blocks=[block])
    for name, result in zip(state, loop.results):
        op.scope.write(name, result)


@rule("conditional_block", "conditional_block_infer")
def conditional_block(op: LegacyOp) -> None:
    """There is no else: when the block is skipped, its outputs keep what they held."""
    body = _body(op)
    condition = op["Cond"] if op.get("is_scalar_condition") else _none_is_empty(op, op.inputs("Input"))
    scope, then, otherwise = op.scope.nested(body), Block(), Block()
    with Builder(then) as builder:
        translate_block(body, scope)
        names = [name for name in scope.values.maps[0] if name not in body.variables and scope.reads[name]]
        builder.create("cf.yield", map(scope.read, names))
    with Builder(otherwise) as builder:
        builder.create("cf.yield", [_current(op, name, x.type) for name, x in zip(names, then.yielded)])
    types = [x.type for x in then.yielded]
    branch = Builder.current().create("pd_op.if", [condition], types, blocks=[then, otherwise])
    for name, result in zip(names, branch.results):
        op.scope.write(name, result)


@rule("select_input")
def select_input(op: LegacyOp) -> None:
    """`X[Mask]`. The inputs may differ in shape, so each choice is a branch and not a `where`."""
    mask = op["Mask"]
    chosen, *others = [_current(op, name) for name in op.desc.inputs["X"]]
    for index, other in enumerate(others, 1):
        position = op.constant(index, mask.dtype, ())
        is_taken = op.build("equal", mask, position, type=TensorType(mask.shape, bool_))
        blocks = [Block(), Block()]
        for block, value in zip(blocks, (other, chosen)):
            Builder(block).create("cf.yield", [value])
        type = op.scope.declared(op.desc.outputs["Out"][0])
        chosen = Builder.current().create("pd_op.if", [is_taken], [type], blocks=blocks).result()
    op.bind("Out", chosen)


def _body(op: LegacyOp) -> BlockDesc:
    if op.desc.body is None:
        raise SampanError("its sub_block is missing, so the file is damaged or truncated")
    return op.desc.body


def _current(op: LegacyOp, name: str, like: Type | None = None) -> Value:
    """What a variable holds, or a placeholder if nothing has written it yet."""
    if name in op.scope.values:
        return op.scope.read(name)
    type = like or op.scope.declared(name)
    if isinstance(type, ArrayType):
        return op.build("create_array", type=type, dtype=type.element.dtype)
    assert isinstance(type, TensorType)
    return op.constant(
        0, type.dtype, [size if isinstance(size, int) and size >= 0 else 1 for size in type.shape]
    )


def _none_is_empty(op: LegacyOp, tensors: list[Value]) -> Value:
    flag = TensorType((), bool_)
    condition = op.constant(True, bool_, ())
    for x in tensors:
        has_elements = op.build(
            "cast", op.build("numel", x, type=TensorType((), i64)), type=flag, dtype=bool_
        )
        condition = op.build("logical_and", condition, has_elements, type=flag)
    return condition


@rule("write_to_array")
def write_to_array(op: LegacyOp) -> None:
    """As in PIR, the array is changed in place and keeps its value, so no loop has to carry it."""
    array = _current(op, op.desc.outputs["Out"][0])
    op.build("array_write_", array, op["X"], op["I"], type=array.type)


@rule("assign")
def assign(op: LegacyOp) -> None:
    op.become("assign_array" if isinstance(op["X"].type, ArrayType) else "assign", op["X"])


direct("read_from_array", "array_read", "X I")
direct("lod_array_length", "array_length")
direct("tensor_array_to_tensor", "array_to_tensor", "X", "Out OutIndex", use_stack=("use_stack", False))
direct("increment", value=("step", 1.0))
