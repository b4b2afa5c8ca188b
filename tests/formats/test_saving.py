"""`save` writes what Paddle 3.3 loads, and never leaves half a model."""

import errno
from pathlib import Path

import numpy as np
import ops.cases  # noqa: F401
import paddle
import pytest
from ops.exporting import export
from ops.table import CASES
from support import paddle_signatures, shared_models
from support.oracle import Oracle, assert_same_outputs, run_paddle, run_reference

from sampan.base.errors import SampanError
from sampan.formats.loading import load
from sampan.formats.saving import save


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def outline(program):
    """Everything but the attributes that saving adds for Paddle's sake."""
    return [
        (op.name, [x.name for x in op.operands], [(x.name, x.type) for x in op.results if x.name])
        for op in program.block.walk()
    ]


@pytest.mark.parametrize(
    "name", shared_models.model_params(quick={"PP-LCNet_x0_25_textline_ori", "PP-OCRv2_cls"})
)
def test_paddle_runs_a_saved_model_as_it_runs_the_original(name, tmp_path):
    folder, feed = shared_models.model_folder(name), shared_models.sample_inputs(name)
    program = load(folder)
    save(program, tmp_path / "once")
    original, saved = Oracle(folder), Oracle(tmp_path / "once")
    assert saved.feed_names == original.feed_names == program.feed_names
    assert saved.fetch_names == original.fetch_names == program.fetch_names
    shared_models.assert_matches(name, saved.run(feed), original.run(feed))

    again = load(tmp_path / "once")
    assert outline(again) == outline(program)
    save(again, tmp_path / "twice")
    assert contents(tmp_path / "twice") == contents(tmp_path / "once")


_SAME_NAME = "Paddle's predictor refuses a fetch that has the name of a feed"
_RAGGED = "Paddle's PIR op joins only tensors of one shape"
_NO_KERNEL = "Paddle runs this op, in this form, only in a legacy program"
BEYOND_PADDLE = {
    "halve_until_small-legacy": _SAME_NAME,
    "assertion-legacy": _SAME_NAME,
    "growing_value-legacy": _SAME_NAME,
    "list_of_ragged_tensors-legacy": _RAGGED,
    "ragged_array_by_hand-legacy": _RAGGED,
    "fake_channel_wise_quantize_abs_max-legacy": _NO_KERNEL,
    "moving_average_abs_max_scale-legacy": _NO_KERNEL,
    "quantize_linear-legacy": _NO_KERNEL,
    "dequantize_linear-legacy": _NO_KERNEL,
    "unique_unsorted-legacy": _NO_KERNEL,
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "format"), [(case.name, format) for case in CASES.values() for format in case.formats]
)
def test_paddle_runs_every_op_as_it_is_saved(name, format, tmp_path):
    if reason := BEYOND_PADDLE.get(f"{name}-{format}"):
        pytest.skip(reason)
    case = CASES[name]
    folder = export(case, format, case.has_dynamic_sizes, tmp_path)
    save(load(folder), tmp_path / "saved")
    original, saved = Oracle(folder), Oracle(tmp_path / "saved")
    feed = {f"x{index}": x for index, x in enumerate(case.arrays(0)) if f"x{index}" in original.feed_names}
    for got, want in zip(saved.run(feed), original.run(feed), strict=True):
        np.testing.assert_allclose(got, want, case.tolerance, case.tolerance, strict=True)


def test_a_pir_program_round_trips(exported, tmp_path):
    folder, _ = exported
    program = load(folder)
    save(program, tmp_path / "新 folder" / "inside")
    assert str(load(tmp_path / "新 folder" / "inside")) == str(program)
    assert (
        contents(tmp_path / "新 folder" / "inside")["inference.pdiparams"]
        == contents(folder)["inference.pdiparams"]
    )


def test_paddle_jit_loads_an_upgraded_model(affine, tmp_path):
    program = load(affine.graph_bytes(), affine.weight_bytes())
    save(program, tmp_path)
    got = paddle.jit.load(str(tmp_path / "inference"))(paddle.to_tensor(affine.feed["x"]))
    assert_same_outputs([got.numpy()], run_reference(program, affine.feed))


@pytest.mark.parametrize(
    ("start", "stop", "weights"), [("conv2d_0", "pool2d_0", 5), ("pool2d_0", "sum_0", 0)]
)
def test_a_cut_program(exported, tmp_path, start, stop, weights):
    folder, feed = exported
    program = load(folder)
    given, want = run_reference(program, feed, [start, stop])
    save(program.cut([start], [stop]), tmp_path)
    oracle = Oracle(tmp_path)
    assert (oracle.feed_names, oracle.fetch_names) == ([start], [stop])
    assert_same_outputs(oracle.run({start: np.ascontiguousarray(given)}), [want])
    assert len(load(tmp_path).parameters) == weights


def test_paddle_reads_a_nan(affine, tmp_path):
    affine.constant("nan", np.nan, "float32")
    affine.output("nan")
    save(load(affine.graph_bytes(), affine.weight_bytes()), tmp_path)
    assert np.isnan(run_paddle(tmp_path, affine.feed)[1]).all()


def test_saving_replaces_the_model_and_nothing_else(affine, exported, tmp_path):
    (tmp_path / "inference.yml").write_text("kept")
    save(load(exported[0]), tmp_path)
    save(load(affine.graph_bytes(), affine.weight_bytes()), tmp_path)
    assert sorted(contents(tmp_path)) == ["inference.json", "inference.pdiparams", "inference.yml"]
    assert load(tmp_path).fetch_names == ["y"]


@pytest.mark.parametrize("failing", range(4))
def test_a_failure_at_any_rename_leaves_the_old_model(affine, exported, tmp_path, monkeypatch, failing):
    save(load(exported[0]), tmp_path)
    before, calls, rename = contents(tmp_path), [], Path.replace

    def flaky(source, destination):
        calls.append(source)
        if len(calls) == failing + 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        if (tmp_path / "inference.json").exists():
            assert load(tmp_path).feed_names == ["x", "gain"]
        return rename(source, destination)

    monkeypatch.setattr(Path, "replace", flaky)
    with pytest.raises(SampanError, match="No space left"):
        save(load(affine.graph_bytes(), affine.weight_bytes()), tmp_path)
    assert contents(tmp_path) == before


def test_what_cannot_be_saved(exported, tmp_path):
    program = load(exported[0])
    (tmp_path / "file").touch()
    with pytest.raises(SampanError, match="cannot save the model in"):
        save(program, tmp_path / "file")
    with pytest.raises(SampanError, match="expected a Program"):
        save(exported[0], tmp_path)
    program.block.last.attrs["table"] = np.eye(2)
    with pytest.raises(SampanError, match=r"`table` of pd_op\.fetch cannot be stored"):
        save(program, tmp_path)
    program.parameters.clear()
    with pytest.raises(SampanError, match="no parameter named"):
        save(program, tmp_path)
    assert list(contents(tmp_path)) == ["file"]


def test_the_table_of_signatures_is_paddles():
    assert paddle_signatures.TABLE.read_text() == paddle_signatures.table_text()
