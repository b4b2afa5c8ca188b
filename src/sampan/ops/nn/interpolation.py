"""Resizing, one axis at a time."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from sampan import prims
from sampan.base.dtypes import f32, f64, i64
from sampan.base.errors import SampanError
from sampan.ir import Size, Value, sizes
from sampan.ops.nn.layout import channels_last, expect_one_of, expect_rank, in_format
from sampan.ops.nn.loops import largest
from sampan.ops.registry import op

_METHODS = ("nearest", "linear", "bilinear", "trilinear", "bicubic")


@op(name="nearest_interp")
@op(name="linear_interp")
@op(name="bilinear_interp")
@op(name="trilinear_interp")
@op(name="bicubic_interp")
def interpolate(
    x: Value,
    out_size: Value | None,
    size_tensor: list[Value] | None,
    scale_tensor: Value | None,
    *,
    data_format: str = "NCHW",
    out_d: int = 0,
    out_h: int = 0,
    out_w: int = 0,
    scale: Sequence[float] = (),
    interp_method: str = "bilinear",
    align_corners: bool = True,
    align_mode: int = 1,
) -> Value:
    """Resize signals, images or volumes.

    The size comes from the first that is given of `size_tensor`, `out_size`, `scale_tensor`, `scale`,
    and `out_d`, `out_h` and `out_w`.

    Args:
        x: The input, with one to three axes besides batch and channels.
        out_size: The new sizes, as a vector.
        size_tensor: The new sizes, one tensor each.
        scale_tensor: A factor for each size, or one for all.
        data_format: Whether the channels come second (NCHW) or last (NHWC).
        out_d: The new depth.
        out_h: The new height.
        out_w: The new width.
        scale: A factor for each size. The products are rounded down.
        interp_method: "nearest", "linear", "bilinear", "trilinear" or "bicubic".
        align_corners: Whether the first and last cells of input and result coincide.
        align_mode: For the linear methods without `align_corners`: 0 aligns cells' centres, 1 their starts.

    Returns:
        output: The resized input, in the same format.
    """
    expect_rank(x, 3, 4, 5)
    expect_one_of("interp_method", interp_method, _METHODS)
    image = channels_last(x, data_format)
    old = image.shape[1:-1]
    new, factors = _new_sizes(old, out_size, size_tensor, scale_tensor, scale, [out_d, out_h, out_w])
    if tuple(new) == old:
        return x

    centred = interp_method == "bicubic" or (interp_method != "nearest" and align_mode == 0)
    # The last axis goes first: when enlarging, that leaves the longest rows for the largest step.
    for axis in range(len(old), 0, -1):
        before, after, factor = old[axis - 1], new[axis - 1], factors[axis - 1] if factors else None
        repeats = after // before
        exact = isinstance(repeats, int) and repeats * before == after
        exact = exact and (factor is None or _known(factor) == repeats)
        if exact and (repeats == 1 or (interp_method == "nearest" and not align_corners)):
            image = _repeated(image, axis, repeats)
            continue
        # Paddle takes a single cell from the start of the axis, and not from its middle.
        step = _step(before, after, factor, align_corners) * sizes.minimum(after - 1, 1)
        cells = prims.cast(prims.iota(after), f32)
        source = (cells + 0.5) * step - 0.5 if centred and not align_corners else cells * step
        if interp_method == "nearest":
            image = _cells(image, axis, source + 0.5 if align_corners else source)
        else:
            image = (_cubic if interp_method == "bicubic" else _linear)(image, axis, source)
    return in_format(image, data_format)


@op
def interp_antialias(
    x: Value,
    out_size: Value | None,
    size_tensor: list[Value] | None,
    scale_tensor: Value | None,
    *,
    data_format: str = "NCHW",
    out_d: int = 0,
    out_h: int = 0,
    out_w: int = 0,
    scale: Sequence[float] = (),
    interp_method: str = "bilinear",
    align_corners: bool = True,
    align_mode: int = 1,
) -> Value:
    """Resize images with a filter that widens as they shrink, so that every input cell counts.

    Args:
        x: The images.
        out_size: The new sizes, as a vector.
        size_tensor: The new sizes, one tensor each.
        scale_tensor: A factor for each size, or one for both.
        data_format: Whether the channels come second (NCHW) or last (NHWC).
        out_d: Not read.
        out_h: The new height, if nothing else gives it.
        out_w: The new width, if nothing else gives it.
        scale: A factor for each size. The products are rounded down.
        interp_method: "bilinear" or "bicubic".
        align_corners: Whether the ratio of the sizes is taken between their first and last cells.
        align_mode: Not read.

    Returns:
        output: The resized images, in the same format.
    """
    expect_rank(x, 4)
    expect_one_of("interp_method", interp_method, ("bilinear", "bicubic"))
    image = channels_last(x, data_format)
    new, factors = _new_sizes(image.shape[1:3], out_size, size_tensor, scale_tensor, scale, [out_h, out_w])
    for axis in (2, 1):
        before, after = image.shape[axis], new[axis - 1]
        step = _step(before, after, factors[axis - 1] if factors else None, align_corners)
        width = prims.maximum(step, 1)
        reach = width * (2 if interp_method == "bicubic" else 1)
        taps = largest(prims.cast(prims.ceil(reach), i64) * 2 + 1)
        centres = (prims.cast(prims.iota(after, 0, 2), f32) + 0.5) * step
        cells = prims.maximum(prims.floor(centres - reach + 0.5), 0) + prims.cast(prims.iota(taps), f32)
        distance = prims.absolute(cells + 0.5 - centres) / width
        weights = (
            _cubic_kernel(distance, -0.5) if interp_method == "bicubic" else prims.maximum(1 - distance, 0)
        )
        weights = prims.where(cells < before, weights, 0)
        weights = prims.cast(weights / prims.reduce(weights, prims.add, [1]), x.dtype)
        terms = _cells(image, axis, cells) * prims.reshape(weights, (after, taps, *[1] * (3 - axis)))
        image = prims.reduce(terms, prims.add, [axis + 1], keep=False)
    return in_format(image, data_format)


def _new_sizes(
    old: Sequence[Size],
    out_size: Value | None,
    size_tensor: list[Value] | None,
    scale_tensor: Value | None,
    scale: Sequence[float],
    fallback: Sequence[Size],
) -> tuple[Sequence[Size], list[Value]]:
    """The sizes of the result, and the factors that place its cells, if there are any."""
    factors = [] if size_tensor else _factors(scale_tensor, scale, len(old))
    new: Sequence[Size]
    if size_tensor:
        new = [prims.read_size(size) for size in size_tensor]
    elif out_size is not None:
        new = prims.read_sizes(out_size)
    else:
        new = list(map(_scaled, old, factors)) or fallback[-len(old) :]
    if len(new) != len(old):
        raise SampanError(f"cannot resize {len(old)} axes to the sizes {list(new)}")
    for before, after in zip(old, new):
        prims.require(sizes.minimum(before, after) - 1, "cannot resize {} cells to {}", (before, after))
    return new, factors


def _factors(scale_tensor: Value | None, scale: Sequence[float], count: int) -> list[Value]:
    if scale_tensor is not None:
        flat = prims.reshape(prims.cast(scale_tensor, f64), [-1])
        each = prims.broadcast_to(flat, [count])
        return [prims.reshape(prims.narrow(each, 0, axis, 1), ()) for axis in range(count)]
    given = len(scale) >= count and min(scale) > 0
    return [prims.constant(factor, f64) for factor in scale[:count]] if given else []


def _known(factor: Value) -> float | None:
    array = prims.constant_of(factor)
    return None if array is None else float(array)


def _scaled(size: Size, factor: Value) -> Size:
    """`int(size * factor)`. It stays an expression where the product has no rounding error."""
    known = _known(factor)
    if known is not None and (known * 64).is_integer():
        return size * int(known * 64) // 64
    return prims.read_size(prims.as_value(size, f64) * factor)


def _step(before: Size, after: Size, factor: Value | None, align_corners: bool) -> Value:
    """How far apart, in input cells, the cells of the result are."""
    if align_corners:
        return prims.as_value(before - 1, f32) / sizes.maximum(after - 1, 1)
    return prims.as_value(before, f32) / after if factor is None else prims.cast(1 / factor, f32)


def _repeated(image: Value, axis: int, repeats: Size) -> Value:
    shape = prims.replaced(image.shape, axis, image.shape[axis] * repeats)
    return prims.view(image, shape, lambda *i: prims.replaced(i, axis, i[axis] // repeats))


def _cells(image: Value, axis: int, positions: Value) -> Value:
    """Indexing the leading axes too keeps the result in the image's own layout."""
    leading = [prims.iota(image.shape[n], n, axis + positions.rank) for n in range(axis)]
    return prims.gather(image, *leading, prims.clip(prims.cast(positions, i64), 0, image.shape[axis] - 1))


def _weight(weights: Value, image: Value, axis: int) -> Value:
    shape = prims.replaced([1] * image.rank, axis, weights.shape[0])
    return prims.reshape(prims.cast(weights, image.dtype), shape)


def _linear(image: Value, axis: int, source: Value) -> Value:
    source = prims.maximum(source, 0)
    first = prims.floor(source)
    share = _weight(source - first, image, axis)
    return _cells(image, axis, first) * (1 - share) + _cells(image, axis, first + 1) * share


def _cubic_kernel(distance: Value, slope: float) -> Value:
    """Keys' piecewise cubic, which has this slope at a distance of 1."""
    near = ((slope + 2) * distance - (slope + 3)) * distance * distance + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * slope
    return prims.where(distance < 1, near, prims.where(distance < 2, far, 0))


def _cubic(image: Value, axis: int, source: Value) -> Value:
    def term(cell: Value) -> Value:
        weights = _cubic_kernel(prims.absolute(source - cell), -0.75)
        return _cells(image, axis, cell) * _weight(weights, image, axis)

    first = prims.floor(source)
    return functools.reduce(prims.add, (term(first + tap) for tap in range(-1, 3)))
