"""What the verifier refuses, and how it says so."""

import re

import numpy as np
import pytest

import sampan.ops  # noqa: F401  Registers the definitions that the verifier applies.
from sampan.ir import TensorType, VerificationError, parse, verify

TEXT = """
block(%x: f32[2], %flag: bool[]) {
  %a = prim.exp(%x) : f32[2]
  %b = prim.if(%flag) {binds = ()} : f32[2] block {
    %inner = prim.sin(%a) : f32[2]
    cf.yield(%inner)
  } block {
    cf.yield(%x)
  }
  %c = prim.add(%a, %b) : f32[2]
  cf.yield(%c)
}"""


def op_of(program, name):
    return program.value(name).defining_op


def reading(name):
    return lambda program: op_of(program, "c").op_operand(1).set_source(program.value(name))


@pytest.mark.parametrize(
    ("edit", "culprit", "cause"),
    [
        (lambda p: op_of(p, "a").move_after(op_of(p, "b")), "prim.sin", "does not dominate"),
        (reading("inner"), "prim.add", "does not dominate"),
        (reading("c"), "prim.add", "does not dominate"),
        (lambda p: p.block.remove(op_of(p, "c")), "prim.exp", "used by a prim.add that is in no block"),
        (
            lambda p: p.block.last.op_operand(0).set_source(parse(TEXT).value("c")),
            "cf.yield",
            "another program",
        ),
        (lambda p: setattr(op_of(p, "c").op_operand(1), "source", p.value("x")), "prim.if", "use list"),
        (lambda p: op_of(p, "c").op_operands.pop(), "prim.if", "use list"),
        (lambda p: setattr(op_of(p, "c"), "previous", None), "prim.add", "links"),
        (lambda p: setattr(p.value("c"), "type", TensorType([2], "f4")), "prim.add", "invalid type"),
        (lambda p: op_of(p, "c").attrs.update(extra={1}), "prim.add", "cannot hold {1}"),
        (lambda p: op_of(p, "inner").next.erase(), "prim.if", "region 0 must end in cf.yield"),
    ],
)
def test_broken_edits_are_found(edit, culprit, cause):
    program = parse(TEXT)
    edit(program)
    with pytest.raises(VerificationError, match=re.escape(cause)) as caught:
        verify(program)
    assert caught.value.op.name == culprit


@pytest.mark.parametrize(
    ("ops", "cause"),
    [
        ("%y = prim.exp(%x) : f64[2]", "should have the type f32[2]"),
        ("%y = prim.add(%x, %flag) : f32[2]", "add takes floats or integers or bytes of one type"),
        ("%y = prim.concat(%x, %x) : f32[4]", "argument: 'axis'"),
        ('%y = pd_op.cast(%x) {dtype = "red"} : f32[2]', "the attribute `dtype` must be"),
        ("cf.yield() cf.yield()", "must be the last op"),
        ("%y = pd_op.data() : f32[2]", "a string in the attribute name"),
        ("%y = builtin.combine(%x) : vec<f32[2], f32[2]>", "operands must be 2, not 1"),
        ("%y = builtin.split(%x) : f32[2]", "must be a vector"),
        ("%v = builtin.combine(%x) : vec<f32[2]> %y = builtin.slice(%v) {index = 1} : f32[2]", "outside"),
        ("prim.if(%flag) block {}", "regions must be 2, not 1"),
        ("%y = prim.while(%flag, %x) : f32[2] block(%z: f32[2]) { cf.yield(%flag, %flag) }", "is bool[]"),
    ],
)
def test_ops_are_held_to_their_definitions(ops, cause):
    program = parse(f"block(%x: f32[2], %flag: bool[]) {{ {ops} }}", verify=False)
    with pytest.raises(VerificationError, match=re.escape(cause)):
        verify(program)


def test_the_message_marks_the_op_among_its_neighbours():
    program = parse(TEXT)
    reading("inner")(program)
    with pytest.raises(VerificationError) as caught:
        verify(program)
    assert str(caught.value).splitlines()[1:] == [
        "  %b = prim.if(%flag) {binds = ()} : f32[2]",
        "> %c = prim.add(%a, %inner) : f32[2]",
        "  cf.yield(%c)",
    ]


def test_a_nested_block_may_read_outer_values():
    program = parse(TEXT)
    body = op_of(program, "b").blocks[0]
    verify(body)
    body.first.op_operand(0).set_source(program.value("c"))
    with pytest.raises(VerificationError, match="does not dominate"):
        verify(body)


def test_weights_must_be_there_and_fit():
    program = parse('block { %w = builtin.parameter() {parameter_name = "w"} : f32[2] }')
    with pytest.raises(VerificationError, match="no parameter named 'w'"):
        verify(program)
    program.parameters["w"] = np.zeros(3, "float32")
    with pytest.raises(
        VerificationError, match=re.escape("declared as f32[2], but the parameter 'w' is f32[3]")
    ):
        verify(program)
