"""From the inputs on a command line to a feed."""

import json
import re
import zipfile
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from sampan.base.dtypes import Array, DType
from sampan.base.errors import SampanError
from sampan.cli.text import shape_text
from sampan.model import Model

_SHAPE = re.compile(r"\d+(x\d+)*")


def read_feed(model: Model, options: Namespace) -> dict[str, Array]:
    """An array for each of the model's feeds."""
    sources = _assign(options.inputs, model.feed_names)
    rng = np.random.default_rng(options.seed)
    feed = {}
    for port in model.feeds:
        try:
            feed[port.name] = _read(sources.get(port.name), port.shape, port.dtype, options, rng)
        except (SampanError, MemoryError, OverflowError, TypeError, ValueError) as error:
            raise SampanError(f"input {port.name!r}: {error}") from None
    return feed


def _assign(inputs: list[str], names: list[str]) -> dict[str, str | Array]:
    named: list[tuple[str, str | Array]] = []
    unnamed = []
    for text in inputs:
        name, separator, source = text.partition("=")
        if separator and (name in names or not Path(text).exists()):
            named.append((name, source))
        elif text.endswith(".npz"):
            named += _load(text).items()
        else:
            unnamed.append(text)
    sources: dict[str, str | Array] = {}
    for name, given in named:
        if name not in names:
            raise SampanError(f"the model has no feed {name!r}: its feeds are {', '.join(names)}")
        if name in sources:
            raise SampanError(f"the feed {name!r} is given twice")
        sources[name] = given
    free = [name for name in names if name not in sources]
    if len(unnamed) > len(free):
        raise SampanError(f"no feed is left for {unnamed[len(free)]}: the feeds are {', '.join(names)}")
    return sources | dict(zip(free, unnamed))


def _read(
    source: str | Array | None,
    shape: tuple[int, ...],
    dtype: DType,
    options: Namespace,
    rng: np.random.Generator,
) -> Array:
    if isinstance(source, np.ndarray):
        return source
    if source is None:
        batched = tuple(1 if (axis, size) == (0, -1) else size for axis, size in enumerate(shape))
        if -1 in batched:
            example = "x".join(str(64 if size == -1 else size) for size in batched)
            raise SampanError(
                f"its shape is {shape_text(shape)}, so give a file, or a shape such as {example}"
            )
        return _random(batched, dtype, rng)
    if _SHAPE.fullmatch(source):
        return _random(tuple(map(int, source.split("x"))), dtype, rng)
    if source.startswith("["):
        values = np.array(json.loads(source), dtype)
        return values if shape else values.reshape(())
    if source.endswith((".npy", ".npz")):
        arrays = list(_load(source).values())
        if len(arrays) != 1:
            raise SampanError(f"{source} holds {len(arrays)} arrays: give it without a name")
        return arrays[0]
    from sampan.cli.pictures import read_picture

    return read_picture(source, shape, dtype, options)


def _random(shape: tuple[int, ...], dtype: DType, rng: np.random.Generator) -> Array:
    """Standard normal, or else zeros and ones, which are valid as indices and as masks."""
    return np.asarray(rng.integers(0, 2, shape) if dtype.kind in "biu" else rng.standard_normal(shape), dtype)


def _load(path: str) -> Mapping[str, Array]:
    try:
        with open(path, "rb") as file:
            loaded = np.load(file)
            return {Path(path).stem: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise SampanError(f"cannot read {path}: {error.strerror or error}") from None
    except (EOFError, ValueError, zipfile.BadZipFile):
        raise SampanError(f"{path} is not a NumPy file of numbers, or it is damaged") from None
