"""Random numbers, drawn by NumPy on every run. They follow Paddle's distributions, but not its bits."""

import numpy as np

from sampan import prims
from sampan.base.dtypes import Array, DType, f64, i64
from sampan.ir import Shape, Value
from sampan.ops.common import documented, require_true, scalar
from sampan.ops.registry import Extent, Sizes, op
from sampan.ops.tensor.sorting import searchsorted

_SHAPE, _DTYPE = "The size of each axis.", "The element type of the result."
_SEED = "Unless it is 0, every run draws the same numbers."
_DRAWN = "out: The numbers drawn."


def draw(*, method: str, shape: tuple[int, ...], dtype: str, seed: int) -> Array:
    generator = np.random.default_rng(abs(seed) or None)
    return np.asarray(getattr(generator, method)(shape, dtype=dtype))


def _drawn(method: str, shape: Sizes | Shape, dtype: DType = f64, seed: int = 0) -> Value:
    type = prims.full(shape, 0, dtype).tensor_type
    return prims.host(draw, [], type, method=method, shape=type.shape, dtype=dtype.name, seed=seed)


@op
@documented(
    "Draws from a uniform distribution.",
    _DRAWN,
    shape=_SHAPE,
    min="The lower limit.",
    max="The upper limit.",
    dtype=_DTYPE,
    seed=_SEED,
)
def uniform(shape: Sizes, min: Value, max: Value, *, dtype: DType, seed: int = 0) -> Value:
    low, high = scalar(min, dtype), scalar(max, dtype)
    return low + _drawn("random", shape, dtype, seed) * (high - low)


@op
@documented(
    "Draws from a normal distribution.",
    _DRAWN,
    shape=_SHAPE,
    mean="The centre.",
    std="The standard deviation.",
    seed=_SEED,
    dtype=_DTYPE,
)
def gaussian(shape: Sizes, *, mean: float, std: float, seed: int = 0, dtype: DType) -> Value:
    return _drawn("standard_normal", shape, dtype, seed) * std + mean


@op
@documented(
    "Draws integers from a range, all equally likely.",
    _DRAWN,
    shape=_SHAPE,
    low="The least integer.",
    high="One more than the greatest.",
    dtype=_DTYPE,
)
def randint(shape: Sizes, *, low: int, high: int, dtype: DType = i64) -> Value:
    prims.require(high - low - 1, "there is no integer from {} up to {}", (low, high))
    return prims.cast(prims.cast(_drawn("random", shape) * (high - low), i64) + low, dtype)


@op
@documented(
    "Shuffles the integers from 0 up to `n`.", "out: A vector of them.", n="How many there are.", dtype=_DTYPE
)
def randperm(*, n: int, dtype: DType) -> Value:
    return prims.cast(prims.argsort(_drawn("random", [n])), dtype)


@op
@documented("Draws ones and zeros.", _DRAWN, x="For each element, the probability of a one.")
def bernoulli(x: Value) -> Value:
    return prims.cast(_drawn("random", x.shape, x.dtype) < x, x.dtype)


@op
@documented(
    "Overwrites a tensor with draws from an exponential distribution.",
    _DRAWN,
    x="The tensor to overwrite.",
    lam="The rate, which is one over the mean.",
)
def exponential_(x: Value, *, lam: float) -> Value:
    return _drawn("standard_exponential", x.shape, x.dtype) / lam


@op
def multinomial(x: Value, num_samples: Extent, *, replacement: bool = False) -> Value:
    """Draws classes in proportion to their weights.

    Args:
        x: The weight of each class, along the last axis.
        num_samples: How many to draw for each row.
        replacement: Whether a class can be drawn more than once.

    Returns:
        out: The int64 numbers of the classes drawn.
    """
    weights = prims.cast(x, f64)
    require_true(weights >= 0, "a weight must not be negative")
    possible = prims.reduce(prims.cast(weights > 0, i64), prims.add, [-1])
    require_true(possible >= (1 if replacement else num_samples), "too few classes have a weight above zero")
    if not replacement:  # Each class waits for an exponential time, shorter for a larger weight.
        return prims.argsort(_drawn("standard_exponential", x.shape) / weights, num_samples)
    edges = prims.scan(weights, prims.add)
    points = _drawn("random", (*x.shape[:-1], num_samples)) * prims.narrow(edges, -1, x.shape[-1] - 1, 1)
    return searchsorted(edges, points, right=True)
