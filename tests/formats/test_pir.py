"""Reading PIR JSON."""

import json
import math

import numpy as np
import paddle
import pytest
from support.oracle import assert_same_outputs, run_paddle, run_reference

from sampan.base.errors import SampanError
from sampan.formats.loading import load


@pytest.fixture
def document(exported):
    return json.loads((exported[0] / "inference.json").read_bytes())


@pytest.fixture
def reload(exported):
    return lambda document: load(json.dumps(document).encode(), exported[0] / "inference.pdiparams")


def ops_of(document, name):
    return [op for op in document["program"]["regions"][0]["blocks"][0]["ops"] if op["#"] == name]


def attribute(op, name):
    return next(attr["AT"] for attr in op["A"] if attr["N"] == name)


def first(program, name):
    return next(op for op in program.block.walk() if op.name == name)


def test_the_program_is_what_paddle_wrote(exported):
    folder, feed = exported
    program = load(folder)
    assert (program.feed_names, program.fetch_names) == (["x", "gain"], ["fetch_name_0", "fetch_name_1"])
    conv = first(program, "pd_op.conv2d")
    assert conv.operand(0).shape == (-1, 3, -1, -1)
    assert program.parameters[conv.operand(1).name].shape == (4, 3, 3, 3)
    assert (conv.attrs["strides"], conv.attrs["struct_name"]) == ([1, 1], "/Conv2D/")
    assert len(first(program, "pd_op.if").blocks) == 2
    assert_same_outputs(run_reference(program, feed), run_paddle(folder, feed))


def test_the_scratch_parameter_of_an_lstm_is_not_in_the_weight_file(tmp_path):
    lstm = paddle.nn.LSTM(3, 4)
    lstm.eval()
    paddle.jit.save(
        lstm, str(tmp_path / "inference"), input_spec=[paddle.static.InputSpec([2, 5, 3], name="x")]
    )
    feed = {"x": np.random.default_rng(0).standard_normal((2, 5, 3), "float32")}
    assert_same_outputs(run_reference(load(tmp_path), feed), run_paddle(tmp_path, feed))


def test_every_result_has_a_stable_name_of_its_own(exported):
    names, again = ([x.name for op in load(exported[0]).block.walk() for x in op.results] for _ in range(2))
    assert names == again
    assert len(set(names)) == len(names)
    assert {"x", "conv2d_0", "batch_norm_0", "batch_norm_0.1", "fetch_name_0"} <= set(names)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_older_versions_differ_only_in_widths(exported, document, reload, version):
    document["base_code"] |= {"version": version, "trainable": False}
    for stride in attribute(ops_of(document, "1.pool2d")[0], "strides")["D"]:
        stride["#"] = "0.a_i32"
    for op in ops_of(document, "1.full"):
        attribute(op, "value")["#"] = "0.a_f32"
    for op in document["program"]["regions"][0]["blocks"][0]["ops"]:
        del op["OA"]
    assert str(reload(document)) == str(load(exported[0]))


@pytest.mark.parametrize(
    ("spelling", "value"), [("INF", math.inf), ("-INF", -math.inf), ("NaN", math.nan), ("NAN", math.nan)]
)
def test_numbers_that_are_not_finite(document, reload, spelling, value):
    stored = attribute(ops_of(document, "1.full")[0], "value")
    del stored["D"]
    stored["VD"] = spelling
    np.testing.assert_equal(first(reload(document), "pd_op.full").attrs["value"], value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_graph_saved_again_by_an_editor(exported, document, tmp_path, encoding):
    text = "\n" + json.dumps(document, indent=2, sort_keys=True)
    (tmp_path / "net.json").write_text(text, encoding=encoding, newline="\r\n")
    (tmp_path / "net.pdiparams").write_bytes((exported[0] / "inference.pdiparams").read_bytes())
    assert str(load(tmp_path)) == str(load(exported[0]))


def test_all_unsupported_ops_are_listed_at_once(document, reload):
    ops_of(document, "1.exp")[0]["#"] = "3.my_kernel"
    for op in ops_of(document, "1.full")[:2]:
        op["#"] = "1.unheard_of"
    with pytest.raises(SampanError, match=r"does not support: custom_op.my_kernel, pd_op.unheard_of ×2$"):
        reload(document)


def test_damage_is_located(document, reload):
    ops_of(document, "1.exp")[0]["I"][0]["%"] = 999
    with pytest.raises(SampanError, match=r"at op \d+ \(pd_op.exp\): it reads the value %999"):
        reload(document)
