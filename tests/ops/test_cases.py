"""Every case of the table, exported by Paddle, gives Paddle's results."""

import functools

import numpy as np
import pytest
from support.oracle import Oracle

import ops.cases  # noqa: F401
import sampan
from ops.exporting import export
from ops.layers import GPU_ONLY
from ops.table import CASES
from sampan import prims
from sampan.formats.loading import load
from sampan.ops import lower, registered

#: The quick suite compiles only these cases. The slow one compiles them all.
COMPILED_QUICKLY = {"arithmetic_broadcast", "gather_nd", "list_in_a_loop", "set_value_from_data", "topk"}


def variants(quick):
    """The first format with dynamic sizes stands for each of the `quick` cases. All else is slow."""
    for case in CASES.values():
        for format in case.formats:
            for dynamic in (True, False)[not case.has_dynamic_sizes :]:
                is_quick = (
                    case.name in quick and dynamic == case.has_dynamic_sizes and format == case.formats[0]
                )
                label = f"{case.name}-{format}-{'dynamic' if dynamic else 'static'}"
                yield pytest.param(
                    case.name, format, dynamic, id=label, marks=() if is_quick else pytest.mark.slow
                )


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @functools.cache
    def folder_of(name, format, dynamic):
        return export(CASES[name], format, dynamic, tmp_path_factory.mktemp("case", numbered=True))

    return folder_of


def assert_matches_paddle(case, folder, dynamic, *runners):
    for run in range(1 + dynamic):
        oracle = Oracle(
            folder
        )  # A new one each time: on a second run, Paddle's `index_put` reads stale memory.
        arrays = {f"x{position}": array for position, array in enumerate(case.arrays(run))}
        feed = {name: arrays[name] for name in oracle.feed_names}
        expected = oracle.run(feed)
        for runner in runners:
            for position, (got, want) in enumerate(zip(runner(feed), expected, strict=True)):
                where = f"result {position} of run {run}"
                assert (got.dtype, got.shape) == (want.dtype, want.shape), where
                tolerance = case.tolerance if want.dtype.kind == "f" else 0
                if tolerance:
                    np.testing.assert_allclose(got, want, tolerance, tolerance, err_msg=where)
                else:
                    np.testing.assert_array_equal(got, want, err_msg=where)


def reference(program):
    lowered = lower(program)

    def run(feed):
        results = prims.evaluate(lowered.block, [feed[port.name] for port in lowered.feeds])
        return [result.astype(port.dtype) for result, port in zip(results, lowered.fetches)]

    return run


@pytest.mark.parametrize(("name", "format", "dynamic"), list(variants(quick=CASES)))
def test_primitives_match_paddle(exported, name, format, dynamic):
    folder = exported(name, format, dynamic)
    assert_matches_paddle(CASES[name], folder, dynamic, reference(load(folder)))


@pytest.mark.parametrize(("name", "format", "dynamic"), list(variants(quick=COMPILED_QUICKLY)))
def test_machine_code_matches_paddle(exported, name, format, dynamic):
    folder = exported(name, format, dynamic)
    assert_matches_paddle(CASES[name], folder, dynamic, sampan.compile(folder).run)


def test_every_op_is_in_some_export(exported):
    programs = (load(exported(case.name, case.formats[0], case.has_dynamic_sizes)) for case in CASES.values())
    seen = {
        name
        for program in programs
        for op in program.block.walk()
        for name in (op.name, op.name[:-1] * op.name.endswith("_"))
    }
    shipped = {name for name, op in registered.items() if op.function.__module__.startswith("sampan.")}
    # Paddle has no CPU kernel for a few, so `test_layers.py` compares them with their plain equivalents.
    lacking = shipped - seen - {f"pd_op.{name}" for name in GPU_ONLY}
    assert not lacking, f"no case has {sorted(lacking)}"
