"""Where an image keeps its channels, and the attributes that window ops share."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TypeAlias

from sampan import prims
from sampan.base.errors import SampanError
from sampan.ir import Size, Value, sizes
from sampan.ops.common import select

#: How many cells go before and after each axis.
Widths: TypeAlias = list[tuple[Size, Size]]


def expect_rank(x: Value, *ranks: int, what: str = "the input") -> None:
    if x.rank not in ranks:
        raise SampanError(f"{what} must have rank {' or '.join(map(str, ranks))}, got {list(x.shape)}")


def expect_one_of(name: str, value: object, options: Collection[object]) -> None:
    if value not in options:
        raise SampanError(f"{name} must be one of {', '.join(map(repr, options))}, got {value!r}")


def expect_positive(count: int, **attributes: Sequence[int]) -> None:
    """Demand that each attribute lists `count` positive numbers."""
    for name, numbers in attributes.items():
        if len(numbers) != count or min(numbers) < 1:
            raise SampanError(f"{name} must be {count} positive number(s), got {list(numbers)}")


def channel_axis(data_format: str) -> int:
    """Paddle spells the two layouts many ways: NHWC, NLC and NDHWC against NCHW, AnyLayout and so on."""
    return -1 if data_format.upper().endswith("C") else 1


def channels_last(x: Value, data_format: str = "NCHW") -> Value:
    return prims.move_axis(x, channel_axis(data_format), -1)


def in_format(image: Value, data_format: str = "NCHW") -> Value:
    """The inverse of `channels_last`."""
    return prims.move_axis(image, -1, channel_axis(data_format))


def per_channel(vector: Value, axis: int, x: Value) -> Value:
    """One number for each position on an axis of `x`, shaped to broadcast against it."""
    axis = prims.normal_axis(axis, x.rank)
    message = "the input has {} channels, but the parameters are for {}"
    length = prims.require_equal(x.shape[axis], sizes.product(vector.shape), message)
    return prims.reshape(prims.cast(vector, x.dtype), prims.replaced([1] * x.rank, axis, length))


def unstack(x: Value, axis: int, count: int) -> list[Value]:
    """The `count` slices along an axis, without that axis."""
    axis = prims.normal_axis(axis, x.rank)
    prims.require_equal(x.shape[axis], count, f"axis {axis} has size {{}}, but must have size {{}}")
    return [select(x, axis, position) for position in range(count)]


def chunks(x: Value, count: int) -> list[Value]:
    """The last axis in equal parts."""
    return unstack(prims.reshape(x, (*x.shape[:-1], count, x.shape[-1] // count)), -2, count)


def pad_image(image: Value, widths: Widths, fill: float = 0) -> Value:
    return prims.pad(image, [(0, 0), *widths, (0, 0)], fill)


def padding_widths(
    extents: Sequence[Size],
    window: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    algorithm: str = "EXPLICIT",
) -> Widths:
    """What `paddings` and `padding_algorithm` ask for. SAME puts an odd cell at the end."""
    expect_one_of("padding_algorithm", algorithm, ("EXPLICIT", "SAME", "VALID"))
    count = len(extents)
    expect_positive(count, window=window, strides=strides)
    if algorithm == "VALID":
        return [(0, 0)] * count
    if algorithm == "SAME":
        totals = [
            sizes.maximum((sizes.ceildiv(extent, stride) - 1) * stride + taps - extent, 0)
            for extent, taps, stride in zip(extents, window, strides)
        ]
        return [(total // 2, total - total // 2) for total in totals]
    if len(paddings) == count:
        return [(width, width) for width in paddings]
    if len(paddings) == 2 * count:
        return list(zip(paddings[::2], paddings[1::2]))
    raise SampanError(f"paddings must be {count} or {2 * count} numbers, got {list(paddings)}")
