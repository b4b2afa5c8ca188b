"""`compile` and `Model` as users meet them: inputs, errors, threads, memory and the cache."""

import ctypes
import gc
import io
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import sampan
from sampan import SampanError, compiler
from sampan.base.target import runnable_targets
from sampan.runtime import cache
from sampan.runtime.allocators import allocator_for

DEMO = Path(__file__).parents[1] / "demo" / "model"
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def lines(batch, width, seed=0):
    return np.random.default_rng(seed).random((batch, 1, 32, width), "float32")


def program_of(body, **feeds):
    """A program from the text of its ops, which fetches `%y`."""
    data = [f'%{name} = pd_op.data() {{name = "{name}"}} : {type}' for name, type in feeds.items()]
    fetch = '%out = pd_op.fetch(%y) {name = "y", col = 0} : f32[?]'
    return sampan.ir.parse("block {\n" + "\n".join([*data, body, fetch]) + "\n}")


@pytest.fixture(scope="module")
def model():
    return sampan.compile(DEMO)


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """An empty cache, and a list that grows each time the compiler runs."""
    monkeypatch.setenv("SAMPAN_CACHE_DIR", str(tmp_path / "缓存 folder"))
    calls, original = [], compiler.compile_program
    monkeypatch.setattr(compiler, "compile_program", lambda *a, **k: calls.append(k) or original(*a, **k))
    return calls


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        ({"image": lines(1, 40)}, r"no input 'image': expected \['x'\]"),
        ({}, r"\['x'\] are missing"),
        ([lines(1, 40)], "expected a dict"),
        ({"x": lines(1, 40)[0]}, r"shape \[\?, 1, 32, \?\], not \[1, 32, 40\]"),
        ({"x": lines(1, 40)[:, :, 1:]}, r"shape \[\?, 1, 32, \?\], not \[1, 1, 31, 40\]"),
        ({"x": lines(1, 40).astype("f8")}, "must be float32, not float64"),
        ({"x": "text"}, "must be float32"),
        ({"x": [[1.0], [1.0, 2.0]]}, "must be an array of float32"),
        ({"x": lines(1, 0)}, "conv2d.*too small"),
    ],
)
def test_a_wrong_feed_says_what_was_expected(model, feed, message):
    with pytest.raises(SampanError, match=message):
        model.run(feed)
    assert model(lines(1, 40)).shape == (1, 10, 13)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": 0}, "positive integer"),
        ({"precision": "int8"}, "must be 'float32'"),
        ({"place": "gpu:0"}, "unavailable"),
        ({"fetch": []}, "one or more names"),
        ({"fetch": ["fetch_name_9"]}, "did you mean 'fetch_name_0'"),
    ],
)
def test_a_wrong_option_says_what_was_expected(options, message):
    with pytest.raises(SampanError, match=message):
        sampan.compile(DEMO, **options)


def test_any_memory_layout_gives_the_same_result(model):
    x = lines(2, 50)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), "f", offset=1).reshape(x.shape)
    for same in (np.asfortranarray(x), x[..., ::-1].copy()[..., ::-1], unaligned, x.tolist()):
        np.testing.assert_array_equal(model(same), model(x))
    np.testing.assert_array_equal(model(sampan.Tensor(x)).numpy(), model(x))


def test_results_depend_on_nothing_but_their_sample(model):
    batch = lines(3, 123)
    first = model(batch)
    kept = first.copy()
    model(lines(5, 700, seed=1))
    np.testing.assert_array_equal(first, kept)
    np.testing.assert_array_equal(model(batch), kept)
    np.testing.assert_array_equal(np.concatenate([model(row[None]) for row in batch]), kept)


def test_every_target_agrees_and_has_its_own_cache_entry(model, monkeypatch, compilations):
    for name in runnable_targets():
        monkeypatch.setenv("SAMPAN_TARGET", name)
        np.testing.assert_allclose(sampan.compile(DEMO)(lines(2, 77)), model(lines(2, 77)), atol=1e-4)
    assert len(cache.entries()) == len(runnable_targets())
    monkeypatch.setenv("SAMPAN_TARGET", "mmx")
    with pytest.raises(SampanError, match="this CPU can run only"):
        sampan.compile(DEMO)


def test_eight_threads_share_one_model(model):
    feeds = [lines(4, 200 + 13 * n, seed=n) for n in range(8)] * 10
    with ThreadPoolExecutor(8) as pool:
        for got, x in zip(pool.map(model, feeds), feeds):
            np.testing.assert_array_equal(got, model(x))


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_runs_a_model_that_has_run(model):
    x = lines(8, 800)
    want = model(x)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(model(x), want)
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_the_callers_floating_point_mode_is_restored(model):
    model(lines(4, 400))
    assert ctypes.c_double(5e-324).value * 2 > 0


def test_unusual_sizes_compile_once_more_and_errors_do_not(compilations):
    add = sampan.compile(program_of("%y = pd_op.add(%a, %b) : f32[?]", a="f32[?]", b="f32[?]"))
    a = np.arange(5, dtype="f")
    assert add(a, a).tolist() == [0, 2, 4, 6, 8]
    with pytest.raises(SampanError, match=r"pd_op\.add: sizes 5 and 3 do not broadcast"):
        add(a, a[:3])
    assert len(compilations) == 1
    assert add(a, a[1:2]).tolist() == add(a[1:2], a).tolist() == [1, 2, 3, 4, 5]
    assert add(a[:0], a[:1]).shape == (0,)
    assert len(compilations) == 2


def test_an_index_out_of_range_is_an_error():
    body = "%y = pd_op.embedding(%ids, %table) : f32[?, 4]"
    look_up = sampan.compile(program_of(body, ids="i64[?]", table="f32[3, 4]"))
    table = np.arange(12, dtype="f").reshape(3, 4)
    for bad in (3, -2, 2**62):
        with pytest.raises(SampanError, match=r"pd_op\.embedding: an index is out of range"):
            look_up(np.array([0, bad]), table)
    np.testing.assert_array_equal(look_up(np.array([2, 0]), table), table[[2, 0]])


@pytest.mark.parametrize("shape", [[2**31, 2**31], [2**32, 2**32], [2**62, 4], [-5, 2]])
def test_an_impossible_size_is_an_error(shape):
    grow = sampan.compile(
        program_of("%y = pd_op.expand(%x, %shape) : f32[?, ?]", x="f32[1, 1]", shape="i64[2]")
    )
    with pytest.raises(SampanError, match=r"out of memory|negative|broadcast"):
        grow([[7.0]], shape)
    assert grow([[7.0]], [1, 2]).tolist() == [[7, 7]]


@posix
def test_an_endless_loop_can_be_interrupted():
    body = """%y = pd_op.while(%go, %x) : f32[1] block(%v: f32[1]) {
      %next = pd_op.tanh(%v) : f32[1]
      cf.yield(%go, %next)
    }"""
    endless = sampan.compile(program_of(body, go="bool[]", x="f32[1]"))
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            endless(True, [1.0])
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert endless(False, [1.0]).tolist() == [1]


def test_memory_is_flat_over_many_sizes_and_falls_after_a_huge_input():
    gc.collect()
    model, allocator = sampan.compile(DEMO), allocator_for("cpu")
    model(lines(2, 600))
    usual = allocator.current_bytes
    for width in range(4, 600):
        model(lines(2, width))
    assert allocator.current_bytes <= usual
    model(lines(16, 20_000))
    assert allocator.current_bytes > usual + (1 << 20)
    for _ in range(10):
        model(lines(2, 600))
    assert allocator.current_bytes <= usual


def test_variables_are_visible_absorbed_folded_or_dead():
    program = sampan.load(DEMO)
    first = {op.name: op.result().name for op in reversed(program.block.ops)}
    stem = sampan.compile(program, fetch=[first["pd_op.hardswish"]])
    assert stem.visible_variables() == ["x", first["pd_op.hardswish"]]
    (kernel,) = [kernel for kernel in stem.kernels if kernel.name.startswith("matmul")]
    assert {"pd_op.conv2d", "pd_op.batch_norm_"} <= {origin.op for origin in kernel.origins}
    assert stem.explain_variable(first["pd_op.conv2d"]) == f"absorbed by the kernel {kernel.name}"
    assert stem.explain_variable("conv2d_0.w_0").startswith("folded")
    assert stem.explain_variable(first["pd_op.softmax"]).startswith("dead")
    with pytest.raises(SampanError, match="no variable"):
        stem.explain_variable("nothing")


def test_compiling_neither_alters_a_program_nor_follows_later_edits():
    program = sampan.load(DEMO)
    text, x = str(program), lines(1, 60)
    before = sampan.compile(program)
    want = before(x)
    assert str(program) == text
    program.parameters["linear_0.b_0"] = program.parameters["linear_0.b_0"] + np.arange(13, dtype="f")
    assert not np.allclose(sampan.compile(program)(x), want)
    np.testing.assert_array_equal(before(x), want)


def test_a_warm_start_imports_no_compiler(model):
    script = "import sys, sampan; sampan.compile(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", script, DEMO], capture_output=True, text=True, check=True
    ).stdout
    assert "sampan.runtime.cache" in modules
    assert not [
        name
        for name in ("sampan.ir", "sampan.ops", "sampan.codegen", "protobuf", "paddle")
        if name in modules
    ]


def test_the_cache_follows_content_and_survives_damage(compilations, tmp_path):
    folder, x = shutil.copytree(DEMO, tmp_path / "模型 copy"), lines(1, 60)
    want = sampan.compile(folder)(x)
    (entry,) = cache.entries()
    whole = entry.read_bytes()
    np.testing.assert_array_equal(sampan.compile(DEMO)(x), want)
    assert len(compilations) == 1
    for damaged in (b"", whole[:-9], whole[:-5000] + b"?" + whole[-4999:]):
        entry.unlink()
        entry.write_bytes(damaged)
        np.testing.assert_array_equal(sampan.compile(folder)(x), want)
    assert len(compilations) == 4
    weights = folder / "inference.pdiparams"
    weights.write_bytes(weights.read_bytes()[:-4] + np.float32(50).tobytes())
    assert not np.allclose(sampan.compile(folder)(x), want)


def test_a_cache_that_cannot_be_written_only_costs_time(model, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SAMPAN_CACHE_DIR", str(tmp_path / "file" / "cache"))
    np.testing.assert_array_equal(sampan.compile(DEMO)(lines(1, 60)), model(lines(1, 60)))


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_on_a_terminal_only(is_terminal, compilations, monkeypatch):
    stream = io.StringIO()
    monkeypatch.setattr(stream, "isatty", lambda: is_terminal)
    monkeypatch.setattr(sys, "stderr", stream)
    sampan.compile(program_of("%y = pd_op.tanh(%x) : f32[?]", x="f32[?]"))
    assert ("Compiling" in stream.getvalue()) == is_terminal


def test_each_convolution_is_credited_to_one_kernel(model):
    products = [kernel for kernel in model.kernels if kernel.name.startswith("matmul")]
    counts = [
        sum(origin.op in ("pd_op.conv2d", "pd_op.matmul") for origin in kernel.origins) for kernel in products
    ]
    assert counts == [1] * 5
