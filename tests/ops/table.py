"""The table of op cases. A case is a small Paddle function, which is really exported and run on both sides.

Every module in `cases/` adds to the table:

    case("flip", lambda x: [paddle.flip(x, [0]), paddle.flip(x, [1, -1])], floats(N, 3, W))
    traced(halve_until_small, floats(N, 4), formats="pir")

Return several results to cover several attributes in one export. `N`, `H`, `W` and `Dynamic(first, second)`
are sizes that the dynamic export leaves open, and that it is run at twice. A NumPy array is an input too.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import paddle
from paddle.base.layer_helper import LayerHelper


@dataclass(frozen=True)
class Dynamic:
    first: int
    second: int


N, H, W = Dynamic(2, 3), Dynamic(5, 4), Dynamic(7, 9)


@dataclass(frozen=True)
class Input:
    """`draw(generator, shape)` makes its elements."""

    shape: tuple
    dtype: str
    draw: Callable

    def array(self, generator, run):
        shape = [(size.first, size.second)[run] if isinstance(size, Dynamic) else size for size in self.shape]
        return np.asarray(self.draw(generator, shape), self.dtype)

    def declared_shape(self, dynamic):
        return [(-1 if dynamic else size.first) if isinstance(size, Dynamic) else size for size in self.shape]


def floats(*shape, low=-2.0, high=2.0, dtype="float32"):
    return Input(shape, dtype, lambda generator, sizes: generator.uniform(low, high, sizes))


def integers(*shape, low=-9, high=10, dtype="int64"):
    """`high` is excluded."""
    return Input(shape, dtype, lambda generator, sizes: generator.integers(low, high, sizes))


def booleans(*shape):
    return integers(*shape, low=0, high=2, dtype="bool")


def _as_input(given):
    return given if isinstance(given, Input) else Input(given.shape, given.dtype.name, lambda *_: given)


@dataclass(frozen=True)
class Case:
    name: str
    function: Callable
    inputs: tuple[Input, ...]
    formats: tuple[str, ...]
    tolerance: float
    is_traced: bool

    @property
    def has_dynamic_sizes(self):
        return any(isinstance(size, Dynamic) for input in self.inputs for size in input.shape)

    def arrays(self, run):
        generator = np.random.default_rng([zlib.crc32(self.name.encode()), run])
        return [input.array(generator, run) for input in self.inputs]


CASES: dict[str, Case] = {}


def case(name, function, *inputs, formats="pir legacy", tolerance=1e-5, is_traced=False):
    """`formats` are those that Paddle can write and run the case in. `tolerance` is relative and absolute.

    A third format, "translated", is the PIR that Paddle makes of the legacy export.
    """
    assert name not in CASES, f"there are two cases named {name}"
    CASES[name] = Case(
        name, function, tuple(map(_as_input, inputs)), tuple(formats.split()), tolerance, is_traced
    )


def traced(function, *inputs, **options):
    """Add a function that goes through `paddle.jit`, which turns Python's loops and branches into ops."""
    case(function.__name__, function, *inputs, is_traced=True, **options)


def legacy_op(type, inputs, outputs="Out", /, *, dtype_of_outputs=None, **attrs):
    """Append an op that today's Python API no longer writes, in a case with `formats="legacy"`.

    `outputs` names its output slots, with spaces between. One slot gives a variable, and several a list.
    """
    helper = LayerHelper(type)
    first = next(iter(paddle.utils.flatten(list(inputs.values()))), None)
    dtype = dtype_of_outputs or (first.dtype if first is not None else "float32")
    slots = {slot: helper.create_variable_for_type_inference(dtype) for slot in outputs.split()}
    helper.append_op(type=type, inputs=inputs, outputs=slots, attrs=attrs)
    return list(slots.values()) if len(slots) > 1 else slots[outputs]
