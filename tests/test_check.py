"""The search for the first op that differs."""

from pathlib import Path

import numpy as np
import pytest

import sampan
from sampan import prims
from sampan.check import check, compare, difference
from sampan.ops import lower

MODEL = Path(__file__).parents[1] / "demo/model"
FEED = {"x": np.random.default_rng(0).standard_normal((2, 1, 32, 37), "float32")}


def evaluator(program):
    return lambda fetch: prims.evaluate(lower(program, fetch=fetch).block, [FEED["x"]])


def nth(program, name, index):
    return [op for op in program.block.ops if op.name == name][index]


@pytest.mark.parametrize(("name", "index"), [("pd_op.conv2d", 0), ("pd_op.conv2d", 2), ("pd_op.matmul", 0)])
def test_a_planted_fault_is_traced_to_its_op(name, index):
    sound, faulty = sampan.load(MODEL), sampan.load(MODEL)
    weight = nth(faulty, name, index).operand(1).defining_op.attrs["parameter_name"]
    faulty.parameters[weight] = faulty.parameters[weight] * 0.5
    comparison = compare(sound, evaluator(faulty), evaluator(sound), 1e-3)
    assert not comparison.agrees
    assert comparison.culprit.op is nth(sound, name, index)
    assert comparison.culprit.difference.error == pytest.approx(0.5)


def test_a_fault_of_the_whole_model_alone_blames_no_op():
    program = sampan.load(MODEL)
    sound = evaluator(program)
    comparison = compare(program, lambda fetch: sound(fetch) if fetch else [sound(None)[0] + 1], sound, 1e-3)
    assert (comparison.agrees, comparison.culprit) == (False, None)


@pytest.mark.parametrize("against", ["numpy", "paddle"])
def test_the_compiled_model_agrees(against):
    comparison = check(MODEL, FEED, against)
    assert [(output.name, output.agrees) for output in comparison.outputs] == [("fetch_name_0", True)]
    assert comparison.culprit is None


@pytest.mark.parametrize(
    ("got", "want", "error", "agrees"),
    [
        ([1.0, 100.05], [1.0, 100.0], 0.0005, True),
        ([2.0, 100.0], [1.0, 100.0], 0.01, False),
        ([np.nan, -np.inf, 1.0], [np.nan, -np.inf, 1.0], 0, True),
        ([np.inf, 2.0], [np.inf, 1.0], 1, False),
        ([np.nan, 1.0], [1.0, 1.0], np.inf, False),
        ([1.0, 1.0], [np.inf, 1.0], np.inf, False),
        ([1.0], [[1.0]], np.inf, False),
        ([10001], [10000], 0.0001, False),
        ([True, False], [True, True], 1, False),
        (3.0, 3.0, 0, True),
        ([], [], 0, True),
    ],
)
def test_difference(got, want, error, agrees):
    found = difference("x", np.array(got), np.array(want), 1e-3)
    assert (found.error, found.agrees) == (pytest.approx(error), agrees)
