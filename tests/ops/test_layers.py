"""What the table of cases cannot say about layers: ops that Paddle's CPU does not run, and refusals."""

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from support.legacy_programs import LegacyProgram
from support.oracle import Oracle

import sampan
from ops.exporting import export
from ops.layers import GPU_ONLY, boxes, images, weights
from ops.table import Case, N, W, floats, integers


def exported(folder, function, inputs):
    """The folder of a dynamic export, and a feed for it."""
    case = Case("layer", function, tuple(inputs), ("pir",), 0, False)
    folder.mkdir(exist_ok=True)
    return export(case, "pir", True, folder), {f"x{n}": array for n, array in enumerate(case.arrays(0))}


def assert_close(got, want):
    for mine, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(mine, theirs, 1e-5, 1e-5, strict=True)


def plain_attention(q, k, v, mask):
    k, v = (x.repeat_interleave(2, axis=2) for x in (k, v))
    return F.scaled_dot_product_attention(q, k, v, mask, training=False)


def hiding_later_keys(queries, keys):
    return paddle.full([1, 1, queries, keys], -1e9).triu(keys - queries + 1)


_ATTENTION = [floats(N, 3, 4, 8), floats(N, 5, 2, 8), floats(N, 5, 2, 8)]
#: An op, its input and output slots and attributes, the same in ops that Paddle's CPU has, and the inputs.
EQUIVALENTS = [
    ("flash_attn", "q k v attn_mask", "out", {}, plain_attention, [*_ATTENTION, floats(N, 1, 3, 5)]),
    (
        "flash_attn",
        "q k v",
        "out",
        {"causal": True},
        lambda *inputs: plain_attention(*inputs, hiding_later_keys(3, 5)),
        _ATTENTION,
    ),
    (
        "fused_softmax_mask_upper_triangle",
        "X",
        "Out",
        {},
        lambda x: F.softmax(x + hiding_later_keys(4, 4)),
        [floats(N, 2, 4, 4)],
    ),
    (
        "rms_norm",
        "x scale",
        "y",
        {"normalized_shape": [3, 6], "epsilon": 0.01},
        lambda x, scale: x * paddle.rsqrt((x * x).mean([2, 3], keepdim=True) + 0.01) * scale,
        [floats(N, W, 3, 6), floats(3, 6)],
    ),
]


def test_every_gpu_only_op_is_compared():
    assert {name for name, *_ in EQUIVALENTS} | {"sync_batch_norm"} == GPU_ONLY


@pytest.mark.parametrize(("name", "slots", "output", "attrs", "parts", "inputs"), EQUIVALENTS)
def test_fused_op_matches_its_parts(name, slots, output, attrs, parts, inputs, tmp_path):
    reference, feed = exported(tmp_path / "parts", parts, inputs)
    program = LegacyProgram()
    for feed_name, array in feed.items():
        program.input(feed_name, array)
    program.op(name, dict(zip(slots.split(), feed)), {output: "y"}, **attrs)
    program.output("y")
    assert_close(sampan.compile(program.write(tmp_path / "fused")).run(feed), Oracle(reference).run(feed))


def test_sync_batch_norm_infers_like_batch_norm(tmp_path):
    def normalize(x):
        return F.batch_norm(x, weights(4), weights(4, low=0.5, high=2), weights(4), weights(4))

    folder, feed = exported(tmp_path, normalize, [images()])
    want, graph = Oracle(folder).run(feed), folder / "model.json"
    graph.write_text(graph.read_text().replace('"1.batch_norm', '"1.sync_batch_norm'))
    assert "pd_op.sync_batch_norm" in str(sampan.load(folder))
    assert_close(sampan.compile(folder).run(feed), want)


def test_nll_loss_of_several_samples_is_their_weighted_mean(tmp_path):
    inputs = [floats(W, 4), integers(W, low=0, high=4), floats(4, low=0.5, high=2)]
    folder, feed = exported(tmp_path, lambda x, label, weight: F.nll_loss(x, label, weight, 1), inputs)
    x, label, weight = feed.values()
    want = np.average(-x[np.arange(len(x)), label], weights=weight[label] * (label != 1))
    assert_close(sampan.compile(folder).run(feed), [want])


@pytest.mark.parametrize(
    ("mode", "data_format", "fed"),
    [("constant", "NCHW", False), ("edge", "NHWC", False), ("reflect", "NCHW", True)],
)
def test_pad2d_of_old_releases(mode, data_format, fed, tmp_path):
    x = np.arange(120, dtype="float32").reshape(2, 3, 4, 5)
    program = LegacyProgram()
    program.input("x", x)
    if fed:
        program.input("widths", np.array([1, 2, 3, 0], "int32"))
    inputs = {"X": "x"} | ({"Paddings": "widths"} if fed else {})
    attrs = {"paddings": [0] * 4 if fed else [1, 2, 3, 0], "mode": mode, "data_format": data_format}
    program.op("pad2d", inputs, {"Out": "y"}, pad_value=0.5, **attrs)
    program.output("y")
    widths = [(0, 0), (1, 2), (3, 0)]
    widths.insert(1 if data_format == "NCHW" else 3, (0, 0))
    want = np.pad(x, widths, mode, **({"constant_values": 0.5} if mode == "constant" else {}))
    assert_close(sampan.compile(program.write(tmp_path)).run(program.feed), [want])


def test_no_regions_give_no_features(tmp_path):
    inputs = [floats(1, 3, 5, 5), boxes(W), integers(1, low=7, high=8, dtype="int32")]
    folder, feed = exported(tmp_path, lambda *operands: paddle.vision.ops.roi_align(*operands, 2), inputs)
    (features,) = sampan.compile(folder).run(feed | {"x1": feed["x1"][:0], "x2": feed["x2"] * 0})
    assert features.shape == (0, 3, 2, 2)


def test_points_that_are_not_finite_lie_outside_the_image(tmp_path):
    folder, feed = exported(tmp_path, F.grid_sample, [floats(1, 2, 4, 4), floats(1, 1, 4, 2)])
    feed["x1"][0, 0, :, 0] = [np.nan, np.inf, -np.inf, 1e30]
    assert_close(sampan.compile(folder).run(feed), [np.zeros((1, 2, 1, 4), "float32")])


REFUSALS = {
    "the input is too small": (lambda x: F.conv2d(x, weights(2, 4, 11, 3)), [images()]),
    "a window of 12 does not fit in 9": (lambda x: F.max_pool2d(x, 12, 1), [images()]),
    "cannot reflect-pad 10 cells by 10": (lambda x: F.pad(x, [10, 0, 0, 0], "reflect"), [images()]),
    "cannot resize 9 cells to 0": (lambda x: F.interpolate(x, scale_factor=0.1), [images()]),
    "out of range": (lambda ids: F.embedding(ids, weights(6, 5)), [integers(W, low=6, high=9)]),
    "a length of 8 does not suit 7 steps": (
        lambda x, ends: paddle.text.viterbi_decode(x, weights(3, 3), ends),
        [floats(N, W, 3), integers(N, low=8, high=9)],
    ),
    "there are 2 images, but boxes_num is for 7": (
        lambda *operands: paddle.vision.ops.roi_align(*operands, 2),
        [images(), boxes(7), integers(W, low=1, high=2, dtype="int32")],
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_input_is_refused(message, tmp_path):
    folder, feed = exported(tmp_path, *REFUSALS[message])
    with pytest.raises(sampan.SampanError, match=message):
        sampan.compile(folder).run(feed)


def test_dropout_that_still_trains_is_refused(tmp_path):
    program = LegacyProgram()
    program.input("x", np.ones((2, 3), "float32"))
    program.op("dropout", {"X": "x"}, {"Out": "y"}, dropout_prob=0.5, is_test=False)
    program.output("y")
    with pytest.raises(sampan.SampanError, match="random in training mode"):
        sampan.compile(program.write(tmp_path))
