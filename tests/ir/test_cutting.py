"""Looking values up by name, and cutting programs between them."""

import re
from pathlib import Path

import numpy as np
import pytest
from support.oracle import Oracle
from support.shared_models import assert_matches, model_folder, sample_inputs

import sampan
from sampan import prims
from sampan.base.errors import SampanError
from sampan.formats.loading import load
from sampan.ir import TensorType, parse, verify
from sampan.ops import lower

DEMO = Path(__file__).parents[2] / "demo" / "model"

SKIP_CONNECTION = """
block {
  %v = builtin.parameter() {parameter_name = "v"} : f32[2]
  %w = builtin.parameter() {parameter_name = "w"} : f32[2]
  %x = pd_op.data() {name = "x"} : f32[?]
  %z = pd_op.data() {name = "z"} : f32[2]
  %a = pd_op.add(%x, %v) : f32[7]
  %b = pd_op.multiply(%a, %w) : f32[2]
  %c = pd_op.add(%b, %z) : f32[2]
  %0 = pd_op.fetch(%c) {name = "out", col = 0} : f32[2]
}"""
WEIGHTS = {"v": np.array([1, 2], "float32"), "w": np.array([10, 100], "float32")}

IN_PLACE = """
block {
  %x = pd_op.data() {name = "x"} : f32[2]
  %z = pd_op.data() {name = "z"} : f32[2]
  %a = pd_op.add(%x, %x) : f32[2]
  %b = pd_op.add_(%a, %z) : f32[2]
  %c = pd_op.multiply_(%b, %b) : f32[2]
  %d = pd_op.add(%a, %a) : f32[2]
  %0 = pd_op.fetch(%a) {name = "out", col = 0} : f32[2]
}"""

LOOP = """
block {
  %x = pd_op.data() {name = "x"} : f32[2]
  %step = pd_op.add(%x, %x) : f32[2]
  %limit = pd_op.full_int_array() {value = [3], dtype = int64} : i64[1]
  %list = pd_op.create_array() {dtype = float32} : array<f32[2]>
  %go = pd_op.equal(%limit, %limit) : bool[1]
  %last = pd_op.while(%go, %step) : f32[2] block(%sum: f32[2]) {
    %length = pd_op.array_length(%list) : i64[1]
    %written = pd_op.array_write_(%list, %sum, %length) : array<f32[2]>
    %longer = pd_op.array_length(%list) : i64[1]
    %again = pd_op.less_than(%longer, %limit) : bool[1]
    %next = pd_op.add(%sum, %step) : f32[2]
    cf.yield(%again, %next)
  }
  %all, %sizes = pd_op.array_to_tensor(%list) {axis = 0, use_stack = true} : f32[?, 2], i32[?]
}"""


def run(program, feed):
    lowered = lower(program)
    return prims.evaluate(lowered.block, [feed[port.name] for port in lowered.feeds])


def results(program, **feed):
    verify(program)
    assert program.feed_names == list(feed)
    return [y.tolist() for y in run(program, {name: np.array(x, "float32") for name, x in feed.items()})]


def test_values_are_found_by_name_or_by_fetch_name():
    program = parse(SKIP_CONNECTION)
    assert program.value("out") is program.value("c") is program.block.ops[-2].result()
    assert parse(LOOP).value("sum").owner.parent_op.name == "pd_op.while"
    with pytest.raises(SampanError, match=r"no value named 'ouy'; did you mean 'out'\?"):
        program.value("ouy")


def test_a_cut_keeps_only_the_ops_and_weights_it_needs():
    program = parse(SKIP_CONNECTION, WEIGHTS)
    part = program.cut({"a": [-1]}, ["b"])
    assert [op.name for op in part.block.ops] == [
        "pd_op.data",
        "builtin.parameter",
        "pd_op.multiply",
        "pd_op.fetch",
    ]
    assert list(part.parameters) == ["w"]
    assert results(part, a=[1, 2]) == [[10, 200]]
    assert str(program) == str(parse(SKIP_CONNECTION))


def test_a_cut_defaults_to_the_feeds_that_it_needs_and_all_the_fetches():
    program = parse(SKIP_CONNECTION, WEIGHTS)
    assert results(program.cut(outputs=["b", "a", "x"]), x=[0, 1]) == [[10, 300], [1, 3], [0, 1]]
    part = program.cut(["z", "b"])
    assert part.fetch_names == ["out"]
    assert results(part, z=[1, 1], b=[5, 6]) == [[6, 7]]


def test_a_cut_can_be_cut_again():
    part = parse(SKIP_CONNECTION, WEIGHTS).cut(outputs=["b", "c"]).cut(["b", "z"], ["c"])
    assert results(part, b=[5, 6], z=[1, 1]) == [[6, 7]]


def test_writes_in_place_are_kept_and_an_output_is_as_its_op_left_it():
    program = parse(IN_PLACE)
    part = program.cut(outputs=["a", "b", "d", "out"])
    assert results(part, x=[1, 2], z=[1, 1]) == [[2, 4], [3, 5], [18, 50], [9, 25]]
    assert results(program.cut(outputs=["a"]), x=[1, 2]) == [[2, 4]]


def test_an_input_stands_for_every_name_of_its_variable():
    assert results(parse(IN_PLACE).cut(["b"], ["d", "b"]), b=[3, 4]) == [[18, 32], [3, 4]]


def test_a_loop_is_kept_for_the_array_that_it_fills():
    assert results(parse(LOOP).cut(["step"], ["all"]), step=[1, 10]) == [[[1, 10], [2, 20], [3, 30]]]


def test_an_op_is_kept_for_the_results_that_are_not_fed():
    part = parse(LOOP).cut(["step", "last"], ["all", "last"])
    assert results(part, step=[1, 1], last=[7, 7]) == [[[1, 1], [2, 2], [3, 3]], [7, 7]]
    assert part.value("last").defining_op.name == "pd_op.data"


@pytest.mark.parametrize(
    ("text", "inputs", "outputs", "cause"),
    [
        (SKIP_CONNECTION, ["b"], ["c"], "also depend on the feeds ['z']"),
        (SKIP_CONNECTION, "ab", ["c"], "must be a list of names"),
        (SKIP_CONNECTION, None, ["b", "b"], "appears twice"),
        (SKIP_CONNECTION, ["c", "out"], None, "are one value"),
        (SKIP_CONNECTION, None, [], "at least one output"),
        (SKIP_CONNECTION, {"a": [None]}, ["b"], "must list sizes"),
        (LOOP, None, ["next"], "only inside a loop or a branch"),
        (LOOP, ["list"], ["all"], "it is array<f32[2]>, not a tensor"),
    ],
    ids=range(8),
)
def test_impossible_cuts_say_why(text, inputs, outputs, cause):
    with pytest.raises(SampanError, match=re.escape(cause)):
        parse(text).cut(inputs, outputs)


def test_the_halves_of_a_model_make_the_whole():
    program = load(DEMO)
    x = np.random.default_rng(0).uniform(-1, 1, (2, 1, 32, 40)).astype("float32")
    head, tail = program.cut(outputs=["hardswish_1"]), program.cut(["hardswish_1"])
    assert sorted([*head.parameters, *tail.parameters]) == sorted(program.parameters)
    (middle,) = run(head, {"x": x})
    np.testing.assert_array_equal(run(tail, {"hardswish_1": middle}), run(program, {"x": x}))


def test_paddle_runs_a_saved_cut(tmp_path):
    part = load(DEMO).cut(["hardswish_1"], ["add_0", "conv2d_2"])
    sampan.save(part, tmp_path)
    oracle, feed = (
        Oracle(tmp_path),
        {"hardswish_1": np.random.default_rng(0).random((2, 32, 8, 9), "float32")},
    )
    assert (oracle.feed_names, oracle.fetch_names) == (part.feed_names, part.fetch_names)
    for ours, theirs in zip(run(part, feed), oracle.run(feed), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def crossing_the_middle(program):
    """Names the tensors that depend on a feed and pass from the first half of the ops to the second."""
    varying = {op.result() for _, op in program.feeds}
    ops = []
    for op in program.block.ops:
        if any(value in varying for inner in op.walk() for value in inner.operands):
            varying.update(op.results)
            ops.append(op)
    for middle in range(len(ops) // 2, 0, -1):
        later = {result for op in ops[middle:] for result in op.results}
        read = {value: None for op in ops[middle:] for inner in op.walk() for value in inner.operands}
        crossing = [value for value in read if value in varying and value not in later]
        if all(isinstance(value.type, TensorType) for value in crossing):
            return [value.name for value in crossing]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["PP-OCRv2_cls", "PP-OCRv4_det", "PicoDet_coco", "SLANet", "LAC_paddlenlp"])
def test_the_halves_of_real_models_make_the_whole(name):
    program, feed = load(model_folder(name)), sample_inputs(name)
    names = crossing_the_middle(program)
    head, tail = sampan.compile(program.cut(outputs=names)), sampan.compile(program.cut(names))
    middle = head.run({name: feed[name] for name in head.feed_names})
    assert_matches(name, tail.run(dict(zip(names, middle))), sampan.compile(program).run(feed))
