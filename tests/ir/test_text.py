"""Printing and parsing."""

import math
import random
import re

import ml_dtypes
import numpy as np
import pytest
from support.shared_models import model_folder, model_params

from sampan.base.errors import SampanError
from sampan.formats.loading import load
from sampan.ir import (
    ArrayType,
    Block,
    Builder,
    NullType,
    Origin,
    TensorType,
    VectorType,
    parse,
    sizes,
    verify,
)
from sampan.ops import lower

TEXT = """\
block(%x: f32[n0, 3, ?], %0: bool[]) {
  %"a b/ü", %"7", %1 = test.many(%x, _) {"odd name" = (1,)} : vec<i64[1], null>, array<bf16[?]>, null
  %x#1 = test.branch(%0) : f32[(n0 // 2) + 2*n0 - 1] block {
    cf.yield(%x)
  } block(%2: u8[min(4, n0)]) {
    cf.yield(%"7")
  }
  cf.yield(%x#1, %x)
}"""

N = sizes.symbol("n0")
TENSOR = TensorType((N, -1, 2), np.dtype("int32"))
ATTRIBUTES = [
    None, True, 0, -(2**63), 1.0, -0.0, 1e-05, 9.999999747378752e-06, 1e300, -math.inf, math.nan, 1 - 2j,
    "", 'a "quote", a \\, a #, a\nline and 字', [], (), [1], (1,), [[1.5], ("a", None)], {}, {"k": [False]},
    np.dtype("int64"), np.dtype("bool"), np.dtype(ml_dtypes.bfloat16), np.dtype(ml_dtypes.float8_e4m3fn),
    sizes.axis_symbol(8), -N, 3 // N, (1 - N) // 2 * N, sizes.maximum(N - 4, 0), ((0, N + 1), (N % 3, 0)),
    TENSOR, VectorType(()), VectorType((TENSOR, NullType())), ArrayType(TENSOR), NullType(),
]  # fmt: skip
ARRAYS = [
    np.array([0.1, -0.0, np.nan, -np.inf, 1e-45, 3.4028235e38], "float32"),
    np.array([0x15AE43FD, 0x15AE43FE], "uint32").view("float32"),  # Their shortest digits round twice.
    np.array(0.1),
    np.array([[True], [False]]),
    np.array([-(2**63), 2**63 - 1]),
    np.array([0.1, 3], ml_dtypes.bfloat16),
    np.empty((0, 3), "uint8"),
    np.arange(6, dtype="int8").reshape(2, 3).T,
]


def holding(attribute):
    block = Block()
    Builder(block).create("test.op", attrs={"value": attribute})
    return block


def test_text_survives_a_round_trip():
    program = parse(TEXT)
    assert str(program) == TEXT
    assert [value.name for value in program.block.values()] == ["x", None, "a b/ü", "7", None, "x", None]


@pytest.mark.parametrize("attribute", ATTRIBUTES, ids=ascii)
def test_attributes_come_back_with_their_types(attribute):
    parsed = parse(str(holding(attribute))).block.first.attrs["value"]
    assert (type(parsed), repr(parsed)) == (type(attribute), repr(attribute))


@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: str(array.dtype))
def test_small_arrays_come_back_bit_for_bit(array):
    parsed = parse(str(holding(array))).block.first.attrs["value"]
    assert (parsed.shape, parsed.dtype, parsed.tobytes()) == (array.shape, array.dtype, array.tobytes())


def test_large_arrays_are_printed_only_on_request():
    block = holding(np.arange(100))
    with pytest.raises(SampanError, match="max_elements=None"):
        parse(str(block))
    assert parse(block.text(max_elements=None)).block.first.attrs["value"].tolist() == list(range(100))


def test_an_op_prints_with_the_labels_it_has_in_its_program():
    branch = parse(TEXT).block.ops[1]
    assert str(branch).splitlines()[0] == TEXT.splitlines()[2].strip()
    assert str(branch.blocks[1]) == 'block(%2: u8[min(4, n0)]) {\n  cf.yield(%"7")\n}'
    assert repr(branch.operand(0)) == "<Value bool[], argument 1>"


def test_origins_print_as_comments():
    block = holding(1)
    block.first.origins = (Origin("pd_op.relu", "/Net/ReLU/", ()),)
    assert "  # pd_op.relu /Net/ReLU/" in block.text(origins=True)
    assert str(parse(block.text(origins=True))) == str(block)


@pytest.mark.parametrize(
    ("line", "column", "cause"),
    [
        ("%y = t.op(%z) : f32[]", 11, "%z is not defined at this point"),
        ("%y = t.op(%y) : f32[]", 11, "%y is not defined at this point"),
        ("t.op() block(%z: f32[]) {} t.op(%z)", 33, "%z is not defined at this point"),
        ("%x = t.op() : f32[]", 1, "%x is defined twice"),
        ("%y = t.op()", 1, "t.op has 1 results but 0 result types"),
        ("%y = t.op() : f33[]", 15, "unknown type 'f33'"),
        ("%y = t.op() : f32[1.5]", 19, "expected a size, found 1.5"),
        ("%y = t.op() : f32[batch]", 19, "unknown name 'batch'"),
        ("t.op(%x %x)", 9, "expected ',' or ')', found '%x'"),
        ("t.op() {a = 1, a = 2}", 16, "the attribute a is given twice"),
        ('t.op() {a = "\\q"}', 13, '"\\q" is not a valid JSON string'),
        ("t.op() {a = i8[2](1)}", 13, "an array of type i8[2] cannot have 1 elements"),
        ("t.op() {a = i8[](0.5)}", 13, "these elements are not all int8"),
        ("t.op() {a = i8[](999)}", 13, "Python integer 999 out of bounds"),
        ("t.op() {a = " + "[" * 1000, 75, "brackets are nested more than 64 deep"),
        ("%y = prim.exp(%x) : f32[3]", 1, "prim.exp: the result should have the type f32[2]"),
    ],
    ids=lambda part: str(part)[:30],
)
def test_errors_give_the_line_the_column_and_the_cause(line, column, cause):
    with pytest.raises(SampanError, match=re.escape(f"line 3, column {column}: {cause}")):
        parse(f"# A comment.\nblock(%x: f32[2]) {{\n{line}\n}}")


def test_damaged_text_either_parses_or_raises_our_error():
    rng, refused = random.Random(0), 0
    texts = [TEXT, str(holding([*ATTRIBUTES, *ARRAYS]))]
    for _ in range(600):
        text = rng.choice(texts)
        start, other = rng.randrange(len(text)), rng.randrange(len(text))
        try:
            parse(text[:start] + text[other : other + rng.randrange(4)] + text[start + rng.randrange(4) :])
        except SampanError as error:
            assert str(error).startswith("line ")
            refused += 1
    assert refused > 200


def structure(block):
    """Everything that the text should preserve, found without the printer."""
    positions = {value: position for position, value in enumerate(block.values())}
    ops = [
        (op.name, [positions.get(use.source) for use in op.op_operands], repr(op.attrs), len(op.results))
        for op in block.walk()
    ]
    nesting = [[(len(inner.args), len(inner.ops)) for inner in op.blocks] for op in block.walk()]
    return ops, nesting, [(value.name, value.type) for value in positions]


@pytest.mark.parametrize("name", model_params(quick=["SLANet", "SLANet_plus", "PP-OCRv2_cls"]))
def test_real_models_survive_a_round_trip(name):
    program = load(model_folder(name))
    parsed = parse(str(program), program.parameters)
    assert structure(parsed.block) == structure(program.block)


@pytest.mark.parametrize("name", model_params(quick=["PP-OCRv2_cls"]))
def test_real_models_verify_and_print_as_primitives(name):
    block = lower(load(model_folder(name)), speculate=True).block
    verify(block)
    # Weights would take minutes to spell out, so they become arguments.
    for op in block.walk():
        if op.name == "prim.constant" and op.attrs["value"].size > 64:
            op.replace_all_uses_with([block.add_arg(op.result().type)])
            op.erase()
    parsed = parse(str(block))
    assert str(parsed) == str(block)
    assert structure(parsed.block)[1:] == structure(block)[1:]
