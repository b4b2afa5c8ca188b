"""What is measured: models, and the inputs that they are fed."""

import functools
import tomllib
from dataclasses import dataclass

from benchmarks.workspace import SHARED

A4_PAGE = (1, 3, 3520, 2496)
TINY = "tiny"

#: Run beside the models that the manifest marks `speed`, but left out of their mean.
_ALSO_TIMED = ("PP-OCRv4_det", "PP-OCRv4_rec", "PP-OCRv2_cls")
#: Families of `paddle.vision.models`, and the gain of their seeded weights.
_FAMILIES = {
    "mobilenet_v2": 1.2,
    "shufflenet_v2_x1_0": 1.2,
    "squeezenet1_1": 1.41,
    "densenet121": 1.2,
    "inception_v3": 1.41,
    "resnext50_32x4d": 1.0,
}


@dataclass(frozen=True)
class Case:
    """A model and its inputs, in the manifest's notation.

    With several inputs it is a stream: the first warms the engine up, and each of the rest runs once.
    """

    name: str
    model: str
    inputs: tuple[dict, ...]
    in_mean: bool = True

    @property
    def is_stream(self) -> bool:
        return len(self.inputs) > 1

    @property
    def entry(self) -> dict:
        return manifest()[self.model]


@functools.cache
def manifest() -> dict[str, dict]:
    picture = {"x": [1, 3, 224, 224]}
    families = {name: {"export": name, "gain": gain, "inputs": picture} for name, gain in _FAMILIES.items()}
    models = tomllib.loads((SHARED / "models" / "models.toml").read_text())
    return models | families | {TINY: {"inputs": {"x": [1, 8]}}}


def usual(model: str, *, in_mean: bool = True) -> Case:
    return Case(model, model, (manifest()[model]["inputs"],), in_mean)


def resized(model: str, *shapes: tuple[int, ...]) -> Case:
    """A model whose one input is `x`, fed the same kind of content as usual at other sizes."""
    is_page = "page" in manifest()[model]["inputs"]["x"]
    inputs = tuple({"x": {"page": list(shape)} if is_page else list(shape)} for shape in shapes)
    label = "x".join(map(str, shapes[0])) if len(shapes) == 1 else "stream"
    return Case(f"{model} {label}", model, inputs)


def speed_cases() -> list[Case]:
    return [usual(name) for name, entry in manifest().items() if entry.get("speed")]


def speed_suite() -> list[Case]:
    return speed_cases() + [usual(name, in_mean=False) for name in _ALSO_TIMED]


def unseen_suite() -> list[Case]:
    detector, recogniser = "PP-OCRv5_mobile_det", "PP-OCRv5_mobile_rec"
    classifier = "PP-LCNet_x0_25_textline_ori"
    # Strides that share no factor with the range visit each size once, in a scattered order.
    pages = [(1, 3, 256 + 32 * (5 * i % 13), 256 + 32 * (8 * i % 13)) for i in range(13)]
    lines = [(1, 3, 48, 320 + 21 * (13 * i % 31)) for i in range(31)]
    return [
        *map(usual, _FAMILIES),
        resized(detector, (1, 3, 96, 96)),
        resized(detector, A4_PAGE),
        resized(recogniser, (1, 3, 48, 40)),
        resized(recogniser, (1, 3, 48, 3200)),
        resized(classifier, (1, 3, 80, 160)),
        resized(classifier, (32, 3, 80, 160)),
        resized("PP-OCRv6_tiny_rec", (1, 3, 48, 320)),
        resized("PP-OCRv6_tiny_rec", (32, 3, 48, 320)),
        resized(detector, *pages),
        resized(recogniser, *lines),
    ]


def memory_suite() -> list[Case]:
    return [resized(model, A4_PAGE) for model in ("PP-OCRv5_mobile_det", "PP-OCRv5_server_det")]
