"""`compile`, and the model that it gives."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sampan.base.abi import KernelInfo, Port
from sampan.base.dtypes import Array
from sampan.base.errors import SampanError, suggestion
from sampan.base.place import Place
from sampan.base.target import current_target
from sampan.formats.locate import PathLike
from sampan.runtime.allocators import allocator_for
from sampan.runtime.executable import Executable, GuessedWrong
from sampan.runtime.pool import available_threads
from sampan.runtime.tensor import Tensor
from sampan.sources import Files, Snapshot, Source

if TYPE_CHECKING:
    from sampan.ir import Program


class KernelProfile(NamedTuple):
    kernel: KernelInfo
    #: Its share of one run's wall-clock time.
    seconds: float
    flops: int


def compile(
    program: Program | PathLike,
    place: Place | str = "cpu",
    threads: int | None = None,
    precision: str = "float32",
    fetch: Sequence[str] | None = None,
) -> Model:
    """Compile a program, or the model at a path, once for all input sizes.

    Args:
        program: A loaded program, or a model's folder, graph file or path prefix.
        place: Where the model runs.
        threads: At most this many. The default, and the cap, is what this process may use.
        precision: The arithmetic. Only "float32" exists.
        fetch: Names of values to compute in place of the model's own outputs.
    """
    place = allocator_for(place).place
    if precision != "float32":
        raise SampanError(f"precision must be 'float32', not {precision!r}")
    if threads is not None and (not isinstance(threads, int | np.integer) or threads < 1):
        raise SampanError(f"threads must be a positive integer or None, not {threads!r}")
    fetch = [fetch] if isinstance(fetch, str) else fetch
    if fetch is not None and not (
        isinstance(fetch, list | tuple) and fetch and all(isinstance(name, str) for name in fetch)
    ):
        raise SampanError(f"fetch must be a list of one or more names, not {fetch!r}")
    if isinstance(program, str | os.PathLike):
        source: Source = Files(program)
    elif hasattr(program, "feed_names") and hasattr(program, "block"):
        source = Snapshot(program)
    else:
        raise SampanError(f"expected a Program or a model's path, got {type(program).__name__}")
    available = available_threads()
    return Model(source, place, min(int(threads or available), available), fetch and list(fetch))


class Model:
    """A compiled model. Any number of threads may call it at once."""

    def __init__(self, source: Source, place: Place, threads: int, fetch: Sequence[str] | None) -> None:
        self.place, self.threads, self.target = place, threads, current_target()
        self._source, self._fetch = source, fetch
        self._usual = self._load(speculate=True)
        self._general: Executable | None = None
        self._interface = self._usual.interface
        self._feed_names = dict.fromkeys(self.feed_names)
        #: The half-precision outputs, which are computed as float32.
        self._narrowed = [
            (n, p.dtype) for n, p in enumerate(self._interface.fetches) if p.dtype != p.stored_dtype
        ]

    def _load(self, *, speculate: bool) -> Executable:
        return Executable(
            self._source.artifact(self.target, self.threads, self._fetch, speculate=speculate), self.place
        )

    @property
    def feeds(self) -> list[Port]:
        return list(self._interface.feeds)

    @property
    def feed_names(self) -> list[str]:
        return [port.name for port in self._interface.feeds]

    @property
    def fetch_names(self) -> list[str]:
        return [port.name for port in self._interface.fetches]

    @property
    def kernels(self) -> list[KernelInfo]:
        return list(self._interface.kernels)

    def visible_variables(self) -> list[str]:
        """The names that still have a buffer after fusion. Feeds and fetches are always among them."""
        return [name for name, fate in self._interface.variables.items() if fate is None]

    def explain_variable(self, name: str) -> str:
        """Whether a variable is visible, or else which kernel absorbed it, or that it was folded or dead."""
        variables = self._interface.variables
        if name not in variables:
            raise SampanError(f"the model has no variable {name!r}{suggestion(name, variables)}")
        return variables[name] or "visible: it has a buffer"

    def run(self, feed: Mapping[str, Any]) -> list[Any]:
        """The outputs, in fetch order: NumPy arrays, or `Tensor`s if an input is one."""
        return self._run(self._in_order(feed))

    def __call__(self, *inputs: Any) -> Any:
        """Like `run`, with the inputs in feed order. A single output comes back bare."""
        if len(inputs) != len(self._interface.feeds):
            raise SampanError(
                f"expected {len(self.feeds)} inputs ({', '.join(self.feed_names)}), got {len(inputs)}"
            )
        outputs = self._run(inputs)
        return outputs[0] if len(outputs) == 1 else outputs

    def profile(self, feed: Mapping[str, Any], repeat: int = 10) -> list[KernelProfile]:
        """Each kernel's part of the quickest of `repeat` runs."""
        arrays = list(map(_checked, self._interface.feeds, self._in_order(feed)))
        executable, _ = self._execute(arrays)
        kernels, runs = executable.interface.kernels, []
        for _ in range(max(repeat, 1)):
            timers, started = np.zeros((len(kernels), 2), np.int64), time.perf_counter()
            executable.run(arrays, self.threads, timers)
            runs.append((time.perf_counter() - started, timers))
        elapsed, timers = min(runs, key=lambda run: run[0])
        on_host = np.array([kernel.on_host for kernel in kernels], bool)
        tick = (elapsed - timers[on_host, 0].sum() * 1e-9) / max(timers[~on_host, 0].sum(), 1)
        seconds = timers[:, 0] * np.where(on_host, 1e-9, tick)
        return list(map(KernelProfile, kernels, seconds.tolist(), timers[:, 1].tolist()))

    def _in_order(self, feed: Mapping[str, Any]) -> list[Any]:
        if not isinstance(feed, (dict, Mapping)):
            raise SampanError(f"expected a dict with the inputs {self.feed_names}, got {type(feed).__name__}")
        if feed.keys() != self._feed_names.keys():
            for name in feed.keys() - {*self.feed_names, *self._interface.unused_feeds}:
                raise SampanError(f"the model has no input {name!r}: expected {self.feed_names}")
            if missing := [name for name in self._feed_names if name not in feed]:
                raise SampanError(f"the inputs {missing} are missing: expected {self.feed_names}")
        return list(map(feed.__getitem__, self._feed_names))

    def _run(self, inputs: Sequence[Any]) -> list[Any]:
        _, outputs = self._execute(list(map(_checked, self._interface.feeds, inputs)))
        for number, dtype in self._narrowed:
            outputs[number] = outputs[number].astype(dtype)
        return list(map(Tensor.from_dlpack, outputs)) if Tensor in map(type, inputs) else outputs

    def _execute(self, arrays: list[Array]) -> tuple[Executable, list[Array]]:
        """Empty inputs, and sizes that turn out to broadcast, take code that is compiled on first need."""
        try:
            return self._usual, self._usual.run(arrays, self.threads)
        except GuessedWrong:
            general = self._general = self._general or self._load(speculate=False)
        return general, general.run(arrays, self.threads)

    def __repr__(self) -> str:
        return (
            f"<Model {self.feed_names} -> {self.fetch_names} for {self.target.name}, {self.threads} threads>"
        )


def _checked(port: Port, given: Any) -> Array:
    """An input as generated code needs it."""
    array = given if type(given) is np.ndarray else _as_array(port, given)
    if array.dtype != port.dtype:
        raise SampanError(f"the input {port.name!r} must be {port.dtype}, not {array.dtype}")
    fits = array.ndim == len(port.shape)
    for want, have in zip(port.shape, array.shape):
        fits = fits and (want == have or want < 0)
    if not fits:
        expected = ", ".join("?" if size < 0 else str(size) for size in port.shape)
        raise SampanError(
            f"the input {port.name!r} must have the shape [{expected}], not {list(array.shape)}"
        )
    flags = array.flags
    ready = flags.c_contiguous and flags.aligned and port.dtype == port.stored_dtype
    return array if ready else np.array(array, port.stored_dtype, order="C")


def _as_array(port: Port, given: Any) -> Array:
    try:
        array = np.asarray(given)
        # Python's numbers have no width of their own, so they take the input's if they fit.
        if isinstance(given, list | tuple | int | float) and np.can_cast(
            array.dtype, port.dtype, "same_kind"
        ):
            return np.array(given, port.dtype)
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        raise SampanError(f"the input {port.name!r} must be an array of {port.dtype}: {error}") from None
    return array
