import dataclasses
import pickle

import pytest

from sampan.base.errors import SampanError
from sampan.base.place import Place


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("cpu", "Place(cpu)"),
        ("gpu", "Place(gpu:0)"),
        ("GPU:3", "Place(gpu:3)"),
        ("gpu_pinned", "Place(gpu_pinned)"),
    ],
)
def test_a_place_parses_and_prints_as_in_paddle(text, printed):
    place = Place.parse(text)
    assert str(place) == printed
    assert Place.parse(printed) == Place.parse(place.name) == Place.parse(place) == place


def test_paddles_own_place_is_understood():
    paddle = pytest.importorskip("paddle")
    assert str(Place.parse(paddle.CPUPlace())) == str(paddle.CPUPlace())


@pytest.mark.parametrize("text", ["", "tpu", "gpu:", "gpu:-1", "gpu:128", "cpu:1", "gpu:0:0", None, 0])
def test_anything_else_is_refused(text):
    with pytest.raises(SampanError, match=r"is not a place|has no device"):
        Place.parse(text)


def test_a_name_is_not_an_allocation_type():
    with pytest.raises(SampanError, match=r"use Place\.parse"):
        Place("cpu")


def test_a_place_is_an_immutable_value():
    place = Place(Place.GPU, 1)
    assert (
        len({place, Place.parse("gpu:1"), pickle.loads(pickle.dumps(place)), Place.parse("gpu:0"), Place()})
        == 3
    )
    with pytest.raises(dataclasses.FrozenInstanceError):
        place.device_id = 2


def test_places_match():
    def describe(place):
        match Place.parse(place):
            case Place(Place.GPU, device_id):
                return device_id
            case Place(Place.CPU | Place.GPU_PINNED):
                return "host"

    assert [describe(text) for text in ("cpu", "gpu:2", "gpu_pinned")] == ["host", 2, "host"]
