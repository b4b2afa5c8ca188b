"""The quantisation of slim models. Levels are whole numbers held as floats, as in Paddle."""

from __future__ import annotations

from collections.abc import Sequence

from sampan import prims
from sampan.base.errors import SampanError
from sampan.ir import Value
from sampan.ops.nn.layout import per_channel
from sampan.ops.registry import op


def _top_level(bits: int) -> int:
    if not 1 <= bits <= 16:
        raise SampanError(f"a quantised number has 1 to 16 bits, not {bits}")
    return (1 << (bits - 1)) - 1


def _spread(scale: Value, axis: int, x: Value) -> Value:
    """A scale for each position on `axis`, or one for all if that is negative."""
    return prims.reshape(prims.cast(scale, x.dtype), ()) if axis < 0 else per_channel(scale, axis, x)


def round_outward(x: Value) -> Value:
    """The nearest integer, with ties going away from zero."""
    whole = prims.trunc(x)
    return whole + prims.trunc((x - whole) * 2)


def _levels(x: Value, scale: Value, top: int, round_type: int) -> Value:
    """Round `x * top / scale`. Type 0 takes ties to even and then clips; 1 clips, and takes them outward."""
    factor = (1 / prims.where(scale <= 1e-30, scale + 1e-6, scale)) * top
    if round_type == 0:
        return prims.clip(prims.rint(x * factor), -top - 1, top)
    return round_outward(prims.clip(x, -scale, scale) * factor)


def _by_own_range(x: Value, axis: int, bits: int, round_type: int, *, restore: bool) -> tuple[Value, Value]:
    """Quantise with the largest magnitude as the scale, and give that too."""
    others = [other for other in range(x.rank) if other != axis]
    scale, top = prims.reduce(prims.absolute(x), prims.maximum, others), _top_level(bits)
    levels = _levels(x, scale, top, round_type)
    return levels * scale / top if restore else levels, prims.reshape(scale, [-1])


def _require_inference(is_test: bool) -> None:
    if not is_test:
        raise SampanError("this op still calibrates its scale: export the model after calling eval()")


@op
def fake_quantize_abs_max(x: Value, *, bit_length: int = 8, round_type: int = 1) -> tuple[Value, Value]:
    """Quantise, with the largest magnitude as the scale.

    Args:
        x: The input.
        bit_length: The bits of a level.
        round_type: 0 rounds ties to even, and 1 away from zero.

    Returns:
        out: The levels.
        out_scale: The magnitude that the top level stands for.
    """
    return _by_own_range(x, -1, bit_length, round_type, restore=False)


@op
def fake_quantize_dequantize_abs_max(
    x: Value, *, bit_length: int = 8, round_type: int = 1
) -> tuple[Value, Value]:
    """Round to the nearest level, with the largest magnitude as the scale.

    Args:
        x: The input.
        bit_length: The bits of a level.
        round_type: 0 rounds ties to even, and 1 away from zero.

    Returns:
        out: The rounded input.
        out_scale: The magnitude that the top level stands for.
    """
    return _by_own_range(x, -1, bit_length, round_type, restore=True)


@op
def fake_channel_wise_quantize_abs_max(
    x: Value, *, bit_length: int = 8, round_type: int = 1, quant_axis: int = 0, is_test: bool = False
) -> tuple[Value, Value]:
    """Quantise each channel, with its largest magnitude as the scale.

    Args:
        x: The weights.
        bit_length: The bits of a level.
        round_type: 0 rounds ties to even, and 1 away from zero.
        quant_axis: The axis of the channels.
        is_test: Whether Paddle reuses the scales that it last found.

    Returns:
        out: The levels.
        out_scale: For each channel, the magnitude that the top level stands for.
    """
    return _by_own_range(x, prims.normal_axis(quant_axis, x.rank), bit_length, round_type, restore=False)


@op
def fake_channel_wise_quantize_dequantize_abs_max(
    x: Value, *, bit_length: int = 8, round_type: int = 1, quant_axis: int = 0
) -> tuple[Value, Value]:
    """Round each channel to the nearest level, with its largest magnitude as the scale.

    Args:
        x: The weights.
        bit_length: The bits of a level.
        round_type: 0 rounds ties to even, and 1 away from zero.
        quant_axis: The axis of the channels.

    Returns:
        out: The rounded weights.
        out_scale: For each channel, the magnitude that the top level stands for.
    """
    return _by_own_range(x, prims.normal_axis(quant_axis, x.rank), bit_length, round_type, restore=True)


@op
def fake_quantize_moving_average_abs_max(
    x: Value,
    in_scale: Value,
    in_accum: Value | None,
    in_state: Value | None,
    *,
    moving_rate: float = 0.9,
    bit_length: int = 8,
    is_test: bool = False,
    round_type: int = 1,
) -> tuple[Value, Value]:
    """Quantise, with a scale that training averaged.

    Args:
        x: The input.
        in_scale: The magnitude that the top level stands for.
        in_accum: Training's running sum of magnitudes.
        in_state: Training's running count.
        moving_rate: How much of those a training step keeps.
        bit_length: The bits of a level.
        is_test: Whether the model was exported for inference. It must be.
        round_type: 0 rounds ties to even, and 1 away from zero.

    Returns:
        out: The levels.
        out_scale: `in_scale`, unchanged.
    """
    _require_inference(is_test)
    return _levels(x, _spread(in_scale, -1, x), _top_level(bit_length), round_type), in_scale


@op
def fake_quantize_dequantize_moving_average_abs_max(
    x: Value,
    in_scale: Value,
    in_accum: Value | None,
    in_state: Value | None,
    *,
    moving_rate: float = 0.9,
    bit_length: int = 8,
    is_test: bool = False,
    round_type: int = 1,
) -> tuple[Value, Value]:
    """Round to the nearest level, with a scale that training averaged.

    Args:
        x: The input.
        in_scale: The magnitude that the top level stands for.
        in_accum: Training's running sum of magnitudes.
        in_state: Training's running count.
        moving_rate: How much of those a training step keeps.
        bit_length: The bits of a level.
        is_test: Whether the model was exported for inference. It must be.
        round_type: 0 rounds ties to even, and 1 away from zero.

    Returns:
        out: The rounded input.
        out_scale: `in_scale`, unchanged.
    """
    _require_inference(is_test)
    scale, top = _spread(in_scale, -1, x), _top_level(bit_length)
    return _levels(x, scale, top, round_type) * (scale / top), in_scale


@op
def fake_quantize_range_abs_max(
    x: Value,
    in_scale: Value,
    iter: Value | None,
    *,
    window_size: int = 10000,
    bit_length: int = 8,
    is_test: bool = False,
    round_type: int = 1,
) -> tuple[Value, Value]:
    """Quantise, with the largest magnitude that the last steps of training saw as the scale.

    Args:
        x: The input.
        in_scale: The magnitude that the top level stands for.
        iter: Training's step count.
        window_size: How many steps training looks back.
        bit_length: The bits of a level.
        is_test: Whether the model was exported for inference. It must be.
        round_type: 0 rounds ties to even, and 1 away from zero.

    Returns:
        out: The levels.
        out_scale: `in_scale`, unchanged.
    """
    return fake_quantize_moving_average_abs_max(
        x, in_scale, None, None, bit_length=bit_length, is_test=is_test, round_type=round_type
    )


@op
def moving_average_abs_max_scale(
    x: Value,
    in_accum: Value | None,
    in_state: Value | None,
    *,
    moving_rate: float = 0.9,
    is_test: bool = False,
) -> Value:
    """An observer with which training finds a scale. It passes its input on.

    Args:
        x: The input.
        in_accum: Training's running sum of magnitudes.
        in_state: Training's running count.
        moving_rate: How much of those a training step keeps.
        is_test: Whether the model was exported for inference.

    Returns:
        out: `x`.
    """
    return x


@op(name="dequantize_abs_max")
@op
def fake_dequantize_max_abs(x: Value, scale: Value, *, max_range: float) -> Value:
    """From levels back to numbers: `x * scale / max_range`.

    Args:
        x: The levels.
        scale: The magnitude that the top level stands for.
        max_range: The top level.

    Returns:
        out: The numbers.
    """
    return prims.cast(x, scale.dtype) * prims.reshape(scale, ()) / max_range


@op
def fake_channel_wise_dequantize_max_abs(
    x: Value,
    scales: list[Value],
    *,
    quant_bits: Sequence[int] = (8,),
    quant_axis: int = 0,
    x_num_col_dims: int = 1,
) -> Value:
    """From levels back to numbers, with a scale for each channel.

    Args:
        x: Quantised weights, or their product with quantised activations.
        scales: The weights' scale for each channel and, for a product, the activations' scale.
        quant_bits: The bits of a level, for each of `scales`.
        quant_axis: The axis of the channels in weights.
        x_num_col_dims: The axis of the channels in a product.

    Returns:
        out: The numbers.
    """
    if len(scales) not in (1, 2) or len(quant_bits) < len(scales):
        raise SampanError(
            f"expected one or two scales, each with its bits, got {len(scales)} and {list(quant_bits)}"
        )
    factor = per_channel(scales[0], quant_axis if len(scales) == 1 else x_num_col_dims, x) / _top_level(
        quant_bits[0]
    )
    if len(scales) == 2:
        factor = factor * _spread(scales[1], -1, x) / _top_level(quant_bits[1])
    return x * factor


@op
def quantize_linear(
    x: Value,
    scale: Value,
    zero_point: Value | None,
    in_accum: Value | None,
    in_state: Value | None,
    *,
    quant_axis: int = 0,
    bit_length: int = 8,
    qmin: int = -128,
    qmax: int = 127,
    round_type: int = 0,
    is_test: bool = True,
    only_observer: bool = False,
) -> Value:
    """Quantise with a given scale.

    Args:
        x: The input.
        scale: The magnitude that the top level stands for.
        zero_point: Paddle stores it, and takes it to be 0.
        in_accum: Training's running sum of magnitudes.
        in_state: Training's running count.
        quant_axis: The axis along which `scale` varies, or -1 if it is one number.
        bit_length: The bits of a level.
        qmin: The bottom level, which Paddle takes to be `-qmax - 1`.
        qmax: The top level.
        round_type: 0 rounds ties to even, and 1 away from zero.
        is_test: Whether the model was exported for inference. It must be.
        only_observer: Whether to pass `x` on as it is.

    Returns:
        y: The levels.
    """
    if only_observer:
        return x
    _require_inference(is_test)
    if qmax in (448, 57344):
        raise SampanError("quantising to 8-bit floats is not supported")
    return _levels(x, _spread(scale, quant_axis, x), qmax, round_type)


@op
def dequantize_linear(
    x: Value,
    scale: Value,
    zero_point: Value | None,
    in_accum: Value | None,
    in_state: Value | None,
    *,
    quant_axis: int = 0,
    bit_length: int = 8,
    qmin: int = -128,
    qmax: int = 127,
    round_type: int = 0,
    is_test: bool = True,
    only_observer: bool = False,
) -> Value:
    """From levels back to numbers: the inverse of `quantize_linear`.

    Args:
        x: The levels, as floats or integers.
        scale: The magnitude that the top level stands for.
        zero_point: Paddle stores it, and takes it to be 0.
        in_accum: Training's running sum of magnitudes.
        in_state: Training's running count.
        quant_axis: The axis along which `scale` varies, or -1 if it is one number.
        bit_length: The bits of a level.
        qmin: The bottom level.
        qmax: The top level.
        round_type: How the levels were rounded.
        is_test: Whether the model was exported for inference.
        only_observer: Whether to pass `x` on as it is.

    Returns:
        y: The numbers.
    """
    if only_observer:
        return x
    levels = prims.cast(x, scale.dtype)
    return levels * (_spread(scale, quant_axis, levels) / qmax)
