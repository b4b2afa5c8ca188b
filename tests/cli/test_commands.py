"""Each command, on the demo model."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.oracle import run_paddle

import sampan

ROOT = Path(__file__).parents[2]
MODEL, PICTURE = ROOT / "demo/model", ROOT / "demo/number.png"
DOCUMENTED = re.findall(r"^\$ sampan (.*)$", (ROOT / "docs/cli.md").read_text("utf-8"), re.MULTILINE)


def first_conv():
    return next(op for op in sampan.load(MODEL).block.ops if op.name == "pd_op.conv2d").result(0).name


def test_run_saves_what_paddle_computes(command, tmp_path):
    printed = command("run", MODEL, "--threads", 1, PICTURE, "--output", tmp_path / "out")
    assert "float32[1, 80, 13]" in printed
    x = np.asarray(Image.open(PICTURE), "float32")[None, None] / 127.5 - 1
    with np.load(tmp_path / "out") as saved:
        assert list(saved) == ["fetch_name_0"]
        np.testing.assert_allclose(saved["fetch_name_0"], run_paddle(MODEL, {"x": x})[0], atol=1e-4)


def test_run_fetches_an_inner_value(command):
    name = first_conv()
    assert f"{name}  float32[2, 16, 16, 21]" in command("run", MODEL, "2x1x32x41", "--fetch", name)


def test_inspect_counts_ops_and_parameters(command):
    printed = command("inspect", MODEL)
    assert "x  f32[?, 1, 32, ?]" in printed
    assert re.search(r"^ +4  pd_op.conv2d$", printed, re.MULTILINE)
    assert "22 parameters: 56,925 elements" in printed


def test_inspect_prints_text_that_parses(command):
    assert sampan.ir.parse(command("inspect", MODEL, "--ir")).feed_names == ["x"]


def test_explain_traces_kernels_to_layers(command):
    printed = command("explain", MODEL)
    assert re.search(rf"pd_op.conv2d +{re.escape(first_conv())} +/.*Conv2D", printed)
    assert " 0% of the time is spent on the host" in printed


def test_explain_follows_a_variable(command):
    expected = sampan.compile(MODEL).explain_variable(first_conv())
    assert command("explain", MODEL, "--variable", first_conv()) == f"{first_conv()}: {expected}\n"


def test_check_agrees_with_both_references(command):
    printed = command("check", MODEL, PICTURE)
    assert re.findall(r"against (.*)\n +fetch_name_0 +agrees", printed) == ["the NumPy evaluation", "Paddle"]


def test_check_fails_and_names_an_op(command):
    printed = command("check", MODEL, PICTURE, "--against", "paddle", "--tolerance", 0, status=1)
    assert re.search(r"DIFFERS.*\n +the first op that differs is pd_op\.\w+ at /", printed)


def test_bench_accounts_for_all_the_time(command):
    shares = [float(share) for share in re.findall(r"([\d.]+)%", command("bench", MODEL, PICTURE))]
    assert len(shares) == len(sampan.compile(MODEL).kernels) + 1
    assert sum(shares[:-1]) == pytest.approx(shares[-1], abs=1)
    assert command("bench", MODEL, PICTURE, "--top", 1).count("%") == 2


def test_ops_lists_describes_and_prints_json(command):
    documents = json.loads(command("ops", "--json"))
    assert len(documents) == len(command("ops").splitlines()) >= 250
    assert "paddings" in command("ops", "conv2d")
    (conv,) = json.loads(command("ops", "conv2d", "--json"))
    assert conv in documents
    assert list(conv) == ["type", "comment", "inputs", "outputs", "attrs"]


def test_cache_lists_and_clears(command, tmp_path, monkeypatch):
    monkeypatch.setenv("SAMPAN_CACHE_DIR", str(tmp_path / "缓存"))
    assert "0 compiled models" in command("cache")
    command("run", MODEL, PICTURE)
    assert "1 compiled model," in command("cache", "list")
    assert "removed 1 compiled model," in command("cache", "clear")
    assert "0 compiled models" in command("cache")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "required: COMMAND"),
        ("run", 2, "required: MODEL"),
        ("run demo/model --threads 0", 2, "--threads"),
        ("run demo/model --size 3", 2, "--size"),
        ("run demo/model --frobnicate", 2, "--frobnicate"),
        ("inspect nowhere", 1, "no model at nowhere"),
        ("run demo/model", 1, "a shape such as 1x1x32x64"),
        ("run demo/model 1x3x32x64", 1, "x"),
        ("run demo/model 1x1x32x64 --fetch nothing", 1, "nothing"),
        ("run demo/model 1x1x32x64 -o nowhere/out.npz", 1, "cannot write nowhere/out.npz"),
        ("explain demo/model --variable nothing", 1, "nothing"),
        ("ops conv2dd", 1, "conv2dd"),
        ("ops conv2dd --json", 1, "conv2dd"),
    ],
)
def test_an_error_is_one_line(command, arguments, status, message):
    (line,) = command(*arguments.split(), status=status).splitlines()
    assert line.startswith("sampan")
    assert message in line


@pytest.mark.parametrize("arguments", DOCUMENTED)
def test_the_documented_examples_run(command, arguments):
    assert command(*shlex.split(arguments))


def test_help_imports_no_loader_and_no_compiler():
    arguments = [sys.executable, "-X", "importtime", "-m", "sampan.cli", "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "inspect" in done.stdout
    assert not re.search(r"protobuf|sampan\.(ir|ops|compiler)", done.stderr)
