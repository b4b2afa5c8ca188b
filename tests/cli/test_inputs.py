"""From the command line to a feed."""

from argparse import Namespace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from sampan.base.errors import SampanError
from sampan.cli.inputs import read_feed

PIXELS = np.arange(4 * 6 * 3, dtype="uint8").reshape(4, 6, 3) * 3


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PIXELS).save("图 a=1.png")
    np.save("ones.npy", np.ones((2, 3), "float32"))
    np.save("objects.npy", np.array([None]))
    np.savez("pair.npz", b=np.full(2, 2), a=np.full(2, 1))
    (tmp_path / "empty.npy").touch()
    (tmp_path / "cut.npz").write_bytes((tmp_path / "pair.npz").read_bytes()[:100])
    (tmp_path / "notes.txt").write_text("not a picture")


def feed_for(shapes, *inputs, dtype="float32", **options):
    feeds = [SimpleNamespace(name=name, shape=shape, dtype=np.dtype(dtype)) for name, shape in shapes.items()]
    defaults = {"seed": 0, "mean": [0.5], "std": [0.5], "bgr": False, "size": None}
    model = SimpleNamespace(feeds=feeds, feed_names=list(shapes))
    return read_feed(model, Namespace(inputs=list(inputs), **defaults | options))


def test_unnamed_inputs_go_to_the_feeds_that_are_left():
    feed = feed_for({"a": (1, 2), "b": (-1, 3), "c": ()}, "ones.npy", "a=[[0.5,2]]", "[7]")
    assert {name: x.tolist() for name, x in feed.items()} == {"a": [[0.5, 2]], "b": [[1] * 3] * 2, "c": 7}
    assert all(x.dtype == "float32" for x in feed.values())


def test_an_archive_feeds_by_name():
    feed = feed_for({"a": (2,), "b": (2,)}, "pair.npz")
    assert (feed["a"].tolist(), feed["b"].tolist()) == ([1, 1], [2, 2])


def test_random_values_follow_the_seed():
    first, again, other = (feed_for({"x": (-1, -1)}, "3x50", seed=seed)["x"] for seed in (1, 1, 2))
    assert first.shape == (3, 50)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_feed_left_out_is_a_random_batch_of_one():
    ids = feed_for({"ids": (-1, 40)}, dtype="int64")["ids"]
    assert (ids.shape, ids.dtype, set(ids.flat)) == ((1, 40), "int64", {0, 1})


def test_a_picture_is_normalised_by_channel():
    mean, std = [0.1, 0.2, 0.3], [0.5, 0.25, 2]
    x = feed_for({"x": (-1, 3, -1, -1)}, "图 a=1.png", bgr=True, mean=mean, std=std)["x"]
    for channel in range(3):
        expected = (PIXELS[..., 2 - channel] / 255 - mean[channel]) / std[channel]
        np.testing.assert_allclose(x[0, channel], expected, rtol=1e-6)


def test_an_integer_feed_gets_raw_pixels_in_its_own_layout():
    x = feed_for({"x": (1, -1, -1, 3)}, "x=图 a=1.png", dtype="uint8")["x"]
    assert np.array_equal(x, PIXELS[None])


@pytest.mark.parametrize(
    ("declared", "size", "expected"),
    [
        ((-1, 1, 8, -1), None, (1, 1, 8, 12)),
        ((-1, 3, -1, 3), None, (1, 3, 2, 3)),
        ((1, 3, 5, 5), None, (1, 3, 5, 5)),
        ((-1, -1, -1, -1), (7, 9), (1, 3, 7, 9)),
    ],
)
def test_a_picture_is_resized_to_the_feed(declared, size, expected):
    assert feed_for({"x": declared}, "图 a=1.png", size=size)["x"].shape == expected


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ([], {}, r"\[\?, 3, \?, \?\], so give a file, or a shape such as 1x3x64x64"),
        (["y=2x2"], {}, "no feed 'y': its feeds are x"),
        (["x=2x2", "x=3x3"], {}, "given twice"),
        (["2x2", "3x3"], {}, "no feed is left for 3x3"),
        (["missing.npy"], {}, "cannot read missing.npy: No such file"),
        (["missing.png"], {}, "cannot read missing.png: No such file"),
        (["notes.txt"], {}, "cannot read notes.txt"),
        (["empty.npy"], {}, "damaged"),
        (["objects.npy"], {}, "not a NumPy file of numbers"),
        (["cut.npz"], {}, "damaged"),
        (["x=pair.npz"], {}, "holds 2 arrays"),
        (["[1,"], {}, "input 'x'"),
        (["[[1],[2,3]]"], {}, "input 'x'"),
        (["99999999x99999999x99999999"], {}, "input 'x'"),
        (["图 a=1.png"], {"mean": [1, 2]}, "one for each channel"),
        (["图 a=1.png"], {"std": [0]}, "cannot be 0"),
    ],
)
def test_bad_inputs_are_named(inputs, options, message):
    with pytest.raises(SampanError, match=message):
        feed_for({"x": (-1, 3, -1, -1)}, *inputs, **options)


def test_a_picture_needs_a_feed_shaped_like_one():
    with pytest.raises(SampanError, match=r"does not fit its shape, \[\?, 2\]"):
        feed_for({"x": (-1, 2)}, "图 a=1.png")
