"""Depthwise convolution: a run of output pixels in registers, each input loaded once for each filter row."""

from __future__ import annotations

from collections.abc import Iterator

from sampan import prims
from sampan.base.dtypes import f32
from sampan.codegen.builder import Val
from sampan.codegen.kernel import Element, Indices, Kernel, Lanes, store_together
from sampan.ir import Size, sizes
from sampan.schedule.estimates import Estimates
from sampan.schedule.formula import Load
from sampan.schedule.stages import Depthwise, inner_symbol


def depthwise_kernel(k: Kernel, stage: Depthwise, typical: Estimates) -> None:
    rows, taps = prims.static(stage.inner)
    longest = max(4, min(k.target.registers - min(taps, 7) - 3, 16))
    # Walking memory in order suits the prefetcher. But if a run's windows, over all channels, overflow L1,
    # a tall filter would fetch each input once for each of its rows: then go down the image instead.
    downwards = rows > 3 and 4 * rows * (longest + taps) * typical(stage.shape[3]) > k.target.l1
    with k.loops([0] if downwards else [0, 1]) as outer:
        for column, length in _pixel_runs(k, longest):
            for (lanes,) in k.runs("i3", *k.box[3], stage.shape[3]):
                with k.loops([1] if downwards else []) as inner:
                    _run(k, stage, {**outer, **inner, "i2": column}, lanes, length)


def _pixel_runs(k: Kernel, longest: int) -> Iterator[tuple[Val, int]]:
    """The first column and the length of each run of a row."""
    width = k.box[2][1] - k.box[2][0]
    if isinstance(width, int):
        even = -(-width // -(-width // longest))
        lengths = [length for length in (even, width % even) if length]
    else:
        lengths = [longest, *(length for length in (8, 4, 1) if 2 * length <= longest + 2)]
    start, stop = k.bounds(2)
    for length in lengths:
        count = (stop - start) // length
        with k.loop(0, count) as number:
            yield start + number * length, length
        start += count * length


def _filter_rows(k: Kernel, stage: Depthwise, source: Load, indices: Indices) -> tuple[Val, Val]:
    """The rows of the filter that are not over a margin of zeros. On a low image, many are."""
    rows, buffer = prims.static(stage.inner)[0], source.buffer
    low_image = len(buffer.shape) == 4 and sizes.at_least(32, buffer.shape[1])
    if not low_image or buffer.fill != 0 or sizes.coefficient(source.index[1], inner_symbol(0)) != 1:
        return k.value(0), k.value(rows)
    top = k.size(source.index[1] - inner_symbol(0), indices)
    return k.maximum(0 - top, 0), k.minimum(k.size(buffer.shape[1]) - top, rows)


def _run(k: Kernel, stage: Depthwise, indices: Indices, lanes: Lanes, length: int) -> None:
    source, weights = stage.operands
    assert isinstance(source, Load)
    taps = prims.static(stage.inner)[1]
    per_pixel, per_tap = (
        sizes.coefficient(source.offset, symbol) for symbol in (sizes.axis_symbol(2), inner_symbol(1))
    )
    assert per_pixel is not None and per_tap is not None
    readers: dict[Size, list[tuple[int, int]]] = {}
    for pixel in range(length):
        for tap in range(taps):
            readers.setdefault(pixel * per_pixel + tap * per_tap, []).append((pixel, tap))

    sums = [k.variable(0, f32, lanes.width) for _ in range(length)]
    with k.loop(*_filter_rows(k, stage, source, indices)) as row:
        at = [Element(k, {**indices, "ir0": row, "ir1": k.value(tap)}, lanes) for tap in range(taps)]
        first = k.address(source, at[0].indices)
        totals = [total.value for total in sums]
        for offset, uses in readers.items():
            value = (first + k.size(offset)).load(lanes.width)
            for pixel, tap in uses:
                totals[pixel] = k.fma(value, at[tap].vector(weights), totals[pixel])
        for total, value in zip(sums, totals):
            total.value = value
    pixels = [Element(k, {**indices, "i2": indices["i2"] + n}, lanes, x.value) for n, x in enumerate(sums)]
    store_together(pixels, stage.store, stage.result)
