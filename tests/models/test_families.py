"""Whole architectures, exported by Paddle and compiled, give Paddle's results."""

import inspect

import numpy as np
import paddle
import pytest
from support.architectures import Ernie, FormulaReader, export, export_vision_model, pictures
from support.oracle import Oracle

import sampan

TOLERANCE = 1e-4

#: One member of each family, and of each variant that has layers of its own, with a side that suits it.
VISION = {
    "alexnet": 224,
    "densenet121": 64,
    "googlenet": 224,
    "inception_v3": 107,
    "mobilenet_v1": 96,
    "mobilenet_v2": 96,
    "mobilenet_v3_large": 96,
    "mobilenet_v3_small": 96,
    "resnet18": 64,
    "resnext50_32x4d": 64,
    "shufflenet_v2_swish": 96,
    "shufflenet_v2_x0_25": 96,
    "squeezenet1_0": 96,
    "squeezenet1_1": 96,
    "vgg11": 64,
    "wide_resnet50_2": 64,
}
#: Paddle can export these for one size of picture only.
FIXED_SIZE = {"alexnet", "googlenet", "shufflenet_v2_swish", "shufflenet_v2_x0_25"}
QUICK = {"squeezenet1_1"}


def distance(got, want):
    return np.abs(got - want).max() / np.abs(want).max()


def matched(folder, feeds):
    """Paddle's results for each feed, after a check that a single compilation gives them too."""
    oracle, model = Oracle(folder), sampan.compile(folder)
    expected = [oracle.run(feed) for feed in feeds]
    for feed, wanted in zip(feeds, expected):
        for got, want in zip(model.run(feed), wanted, strict=True):
            assert (got.shape, got.dtype) == (want.shape, want.dtype)
            assert distance(got, want) <= (TOLERANCE if want.dtype.kind == "f" else 0)
    return expected


def assert_samples_differ(batch):
    assert distance(batch[0], batch[1]) > 100 * TOLERANCE


def test_every_vision_family_is_listed():
    models = paddle.vision.models
    families = {inspect.getmodule(getattr(models, name)) for name in models.__all__}
    assert families == {inspect.getmodule(getattr(models, name)) for name in [*VISION, "LeNet"]}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in VISION]
)
def test_vision_family(name, tmp_path):
    side, any_size = VISION[name], name not in FIXED_SIZE
    export_vision_model(name, tmp_path, side, any_size=any_size)
    other = (side + 13, side + 38) if any_size else (side, side)
    pair, _ = matched(tmp_path, [{"image": pictures(2, side, side)}, {"image": pictures(1, *other)}])
    assert_samples_differ(pair[0])


def test_lenet(tmp_path):
    paddle.seed(0)
    export(paddle.vision.models.LeNet(), [paddle.static.InputSpec([-1, 1, 28, 28], name="image")], tmp_path)
    digits, _ = matched(tmp_path, [{"image": pictures(batch, 28, 28)[:, :1]} for batch in (3, 1)])
    assert_samples_differ(digits[0])


def sentences(*lengths, padded_to=0):
    generator = np.random.default_rng(0)
    ids = np.zeros((len(lengths), max(padded_to, *lengths)), "int64")
    for row, length in zip(ids, lengths):
        row[:length] = generator.integers(1, 200, length)
    return {"input_ids": ids, "token_type_ids": np.broadcast_to(np.arange(ids.shape[1]) > 3, ids.shape) * 1}


def test_ernie_style_encoder(tmp_path):
    paddle.seed(0)
    export(Ernie(), Ernie.SPECS, tmp_path)
    feeds = [sentences(9, 17, 4), sentences(9), sentences(9, padded_to=70)]
    several, alone, padded = matched(tmp_path, feeds)
    assert_samples_differ(several[1])
    assert distance(padded[1], alone[1]) <= TOLERANCE, "the mask should hide the padding"


def test_encoder_decoder_with_a_growing_cache(tmp_path):
    paddle.seed(1)
    reader = FormulaReader()
    export(reader, reader.SPECS, tmp_path)
    assert "pd_op.while" in {op.name for op in sampan.load(tmp_path).block.ops}
    shapes = [(3, 32, 48), (1, 24, 81), (2, 40, 40), (1, 16, 16)]
    results = matched(tmp_path, [{"image": pictures(*shape, seed)} for seed, shape in enumerate(shapes)])
    assert_samples_differ(results[0][1])
    lengths = {tokens.shape[1] for tokens, _ in results}
    assert len(lengths) > 1 and max(lengths) > 5, "the image should decide when the loop ends"
