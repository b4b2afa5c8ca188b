"""Every way a model lies on disk, and the message for each way it can be incomplete."""

import shutil
import subprocess
import sys

import paddle
import pytest
from support.legacy_programs import tensor_record
from support.oracle import assert_same_outputs, run_paddle, run_reference

from sampan.base.errors import SampanError
from sampan.formats.loading import load
from sampan.formats.locate import locate
from sampan.formats.saving import save


def assert_is_affine(program, affine):
    want = affine.feed["x"] @ affine.weights["w_2"] + affine.weights["w_10/bias"]
    assert_same_outputs(run_reference(program, affine.feed), [want])


@pytest.mark.parametrize(
    ("graph", "weights"),
    [
        ("inference.pdmodel", "inference.pdiparams"),
        ("model.pdmodel", "model.pdiparams"),
        ("ernie_3.0 [小].pdmodel", "ernie_3.0 [小].pdiparams"),
        ("__model__", "__params__"),
        ("model", "params"),
    ],
)
def test_a_model_is_found_by_its_folder_its_files_or_its_prefix(affine, tmp_path, graph, weights):
    folder = affine.write(tmp_path / "我的 模型 v2.0", graph, weights)
    (folder / "labels.json").write_text('["cat", "dog"]')
    for path in (
        folder,
        f"{folder}/",
        folder / graph,
        folder / weights,
        folder / graph.removesuffix(".pdmodel"),
    ):
        assert locate(path).paths == [folder / graph, folder / weights]
        assert_is_affine(load(path), affine)


def test_one_file_for_each_weight(affine, tmp_path):
    affine.write(tmp_path, "__model__", None)
    for name, array in affine.weights.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(tensor_record(array))
    assert_same_outputs(run_reference(load(tmp_path), affine.feed), run_paddle(tmp_path, affine.feed))
    assert locate(tmp_path).paths == [tmp_path / name for name in ("__model__", "w_10/bias", "w_2")]

    (tmp_path / "w_2").unlink()
    with pytest.raises(SampanError, match="neither __params__ nor a file for the parameter 'w_2'"):
        load(tmp_path)


def test_one_file_for_each_weight_beside_json(affine, tmp_path):
    save(load(affine.graph_bytes(), affine.weight_bytes()), tmp_path)
    (tmp_path / "inference.json").rename(tmp_path / "__model__.json")
    (tmp_path / "inference.pdiparams").unlink()
    for name, array in affine.weights.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(tensor_record(array))
    assert_is_affine(load(tmp_path), affine)


def test_a_weight_name_cannot_lead_out_of_the_folder(affine, tmp_path):
    affine.weight("../outside", affine.weights["w_2"])
    affine.block.vars.reverse()
    (tmp_path / "outside").write_bytes(tensor_record(affine.weights["w_2"]))
    folder = affine.write(tmp_path / "model", "__model__", None)
    with pytest.raises(SampanError, match="leads out of"):
        load(folder)


def test_bytes_in_memory(affine, exported, tmp_path):
    assert_is_affine(load(bytearray(affine.graph_bytes()), memoryview(affine.weight_bytes())), affine)
    affine.write(tmp_path, "graph.bin", "weights.bin")
    assert_is_affine(load(tmp_path / "graph.bin", tmp_path / "weights.bin"), affine)
    assert_is_affine(load(affine.graph_bytes(), tmp_path / "weights.bin"), affine)

    folder, feed = exported
    program = load(*(path.read_bytes() for path in locate(folder).paths))
    assert_same_outputs(run_reference(program, feed), run_paddle(folder, feed))
    with pytest.raises(SampanError, match="weights of the graph in memory are missing"):
        load(affine.graph_bytes())


def test_json_is_preferred_to_the_legacy_graph_beside_it(affine, exported, tmp_path):
    shutil.copytree(exported[0], tmp_path, dirs_exist_ok=True)
    affine.write(tmp_path, weights=None)
    assert load(tmp_path).feed_names == ["x", "gain"]


def test_a_model_without_parameters_needs_no_weight_file(tmp_path):
    paddle.jit.save(
        paddle.nn.ReLU(), str(tmp_path / "relu"), input_spec=[paddle.static.InputSpec([2], name="x")]
    )
    assert locate(tmp_path).paths == [tmp_path / "relu.json"]
    assert load(tmp_path).parameters == {}


def test_a_checkpoint_is_told_to_be_exported(affine, tmp_path):
    checkpoint = tmp_path / "best_accuracy.pdparams"
    paddle.save(paddle.nn.Linear(2, 2).state_dict(), str(checkpoint))
    models = (checkpoint, tmp_path, tmp_path / "best_accuracy", checkpoint.read_bytes())
    attempts = [(model,) for model in models] + [(affine.graph_bytes(), weights) for weights in models[::3]]
    for arguments in attempts:
        with pytest.raises(SampanError, match=r"training checkpoint.*Export it"):
            load(*arguments)


@pytest.mark.parametrize(
    ("files", "path", "message"),
    [
        ([], "absent", "there is no model at"),
        ([], "nul\0", "there is no model at"),
        (["config.json"], ".", "holds no model"),
        (["det/inference.pdmodel", "rec/inference.json"], ".", "These folders in it have one: det, rec"),
        (["det.pdmodel", "rec.pdmodel"], ".", r"several models \(det.pdmodel, rec.pdmodel\)"),
        (["inference.pdiparams"], "inference.pdiparams", "holds only weights"),
        (["inference.pdmodel"], ".", "weights of .* are missing: expected inference.pdiparams"),
    ],
)
def test_an_incomplete_layout_says_what_is_missing(affine, tmp_path, files, path, message):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(affine.graph_bytes())
    with pytest.raises(SampanError, match=message):
        load(tmp_path / path)


def test_only_paths_and_bytes_are_models(affine):
    with pytest.raises(SampanError, match="got NoneType"):
        load(None)
    with pytest.raises(SampanError, match="got dict"):
        load(affine.graph_bytes(), affine.weights)


def test_finding_a_model_imports_no_parser():
    script = "import sys, sampan.formats.locate; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert not {"google.protobuf", "sampan.ir", "sampan.ops"} & set(modules.split())
