"""Building, editing, copying and walking the IR."""

import copy
import gc
import pickle

import pytest

from benchmarks.ir_scaling import cancel_negations, chain
from sampan.base.dtypes import f32
from sampan.base.errors import SampanError
from sampan.ir import Block, Builder, OperationArgument, Origin, TensorType, apply_patterns, parse, verify

TEXT = """\
block(%x: f32[2]) {
  %a = test.a(%x, _) {sizes = [1, 2]} : f32[2]
  %b = test.b(%a, %a) : f32[2] block(%inner: f32[2]) {
    %c = test.c(%inner, %a) : f32[2]
    cf.yield(%c)
  }
  %d = test.d(%x) : f32[2]
  cf.yield(%b)
}"""


@pytest.fixture
def program():
    return parse(TEXT)


def names(ops):
    return [op.name.partition(".")[2] for op in ops]


def test_an_op_operand_is_the_use_and_an_operand_is_the_value(program):
    a, b, d, _ = program.block.ops
    use = b.op_operand(1)
    assert (use.owner, use.index, use.source) == (b, 1, a.result())
    assert b.operand(1) is a.result()
    use.set_source(d.result())
    assert d.result().uses == [use]
    assert use not in a.result().uses


def test_an_absent_operand_keeps_its_position(program):
    a = program.block.first
    assert a.op_operand(1).source is None
    assert a.operands == program.block.args
    with pytest.raises(SampanError, match=r"operand 1 of test\.a is absent"):
        a.operand(1)


def test_replacing_all_uses_reaches_into_regions(program):
    a = program.block.first
    with pytest.raises(SampanError, match="still used"):
        a.erase()
    a.replace_all_uses_with(program.block.args)
    a.erase()
    verify(program)
    assert "test.c(%inner, %x)" in str(program)


def test_erasing_an_op_drops_the_uses_inside_it(program):
    a, b, _, end = program.block.ops
    end.erase()
    b.erase()
    assert a.result().use_empty


def test_an_operation_argument_builds_an_op():
    type = TensorType((2,), f32)
    block = Block([type])
    argument = OperationArgument("test.op").add_inputs([*block.args, None]).add_outputs([type, type])
    op = Builder(block).build(argument.add_attributes({"axis": 1}).add_region(Block()))
    assert str(op) == "%1, %2 = test.op(%0, _) {axis = 1} : f32[2], f32[2] block {\n}"


def test_insertion_points_keep_new_ops_in_order(program):
    block, b = program.block, program.value("b").defining_op
    for builder, prefix in [
        (Builder.at(b), "before"),
        (Builder.after(b), "after"),
        (Builder.at_start(block), "first"),
    ]:
        builder.create(f"test.{prefix}1")
        builder.create(f"test.{prefix}2")
    assert " ".join(names(block.ops)) == "first1 first2 a before1 before2 b after1 after2 d yield"


def test_ops_move_within_and_between_blocks(program):
    a, b, d, _ = program.block.ops
    d.move_before(a)
    assert names(program.block.ops) == ["d", "a", "b", "yield"]
    for stay in (lambda: a.move_after(d), lambda: a.move_before(a), lambda: a.move_after(a)):
        stay()
        assert names(program.block.ops) == ["d", "a", "b", "yield"]
    d.move_after(b.blocks[0].first)
    assert names(b.walk()) == ["b", "c", "d", "yield"]
    assert d.block.parent_op is b
    verify(program)


def test_impossible_moves_change_nothing(program):
    a, b, _, _ = program.block.ops
    with pytest.raises(SampanError, match="inside itself"):
        b.move_before(b.blocks[0].first)
    with pytest.raises(SampanError, match="not in this block"):
        program.block.insert(a, b.blocks[0].first)
    with pytest.raises(SampanError, match="not in a block"):
        a.move_before(a.clone({program.block.args[0]: None}))
    assert str(program) == TEXT


def test_a_walk_survives_edits(program):
    _, b, d, end = program.block.ops
    seen = []
    for op in program.block.walk():
        seen.append(op)
        if op is b:
            end.op_operand(0).set_source(program.value("a"))
            Builder.after(b).create("test.new")
            b.erase()
            d.erase()
    assert names(seen) == ["a", "b", "yield"]


def test_a_cloned_op_reads_through_the_mapping(program):
    mapping = {program.value("a"): program.value("x")}
    clone = program.value("b").defining_op.clone(mapping)
    assert clone.operands == [program.value("x")] * 2
    assert clone.blocks[0].first.operands == [clone.blocks[0].args[0], program.value("x")]
    assert mapping[program.value("b")] is clone.result()


def repickled(thing):
    return pickle.loads(pickle.dumps(thing))


@pytest.mark.parametrize("duplicate", [lambda program: program.clone(), copy.deepcopy, repickled])
def test_a_copy_is_equal_and_independent(program, duplicate):
    program.block.first.origins = (Origin("pd_op.relu", "/Net/", ("y",)),)
    program.value("a").aliases = ("y",)
    twin = duplicate(program)
    verify(twin)
    assert twin.block.text(origins=True) == program.block.text(origins=True)
    assert twin.value("a").aliases == ("y",)
    twin.block.first.attrs["sizes"].append(3)
    twin.value("d").defining_op.erase()
    assert str(program) == TEXT
    verify(program)


def test_parts_pickled_beside_their_program_stay_in_it(program):
    twin, value, use = repickled((program, program.value("c"), program.value("inner").uses[0]))
    assert value is twin.value("c")
    assert use is value.defining_op.op_operand(0)


@pytest.mark.parametrize("length", [4_000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_a_long_chain_needs_no_recursion(length):
    block = chain(length)
    text = str(block)
    for twin in (parse(text).block, block.clone(), copy.deepcopy(block), repickled(block)):
        assert str(twin) == text
    del twin
    gc.collect()
    assert apply_patterns(block, [cancel_negations]) == length // 2
    assert block.yielded == block.args
    assert len(block.ops) == 1
