"""Losses that sum over every alignment of a label sequence with time."""

from __future__ import annotations

import math

from sampan import prims
from sampan.base.dtypes import i64
from sampan.base.errors import SampanError
from sampan.ir import Value
from sampan.ops.common import insert_axis, take_along
from sampan.ops.nn.activations import log_softmax
from sampan.ops.nn.layout import expect_rank
from sampan.ops.nn.loops import over_time
from sampan.ops.registry import op


def _log_add(a: Value, b: Value) -> Value:
    high, low = prims.maximum(a, b), prims.minimum(a, b)
    return prims.where(low > -math.inf, high + prims.log1p(prims.exp(low - high)), high)


def _shifted(x: Value, by: int, fill: float = -math.inf) -> Value:
    """Each row moved toward its end."""
    return prims.narrow(prims.pad(x, [(0, 0), (by, 0)], fill), 1, 0, x.shape[1])


def _column(lengths: Value) -> Value:
    return prims.reshape(prims.cast(lengths, i64), (lengths.shape[0], 1))


def _at_start(batch_by_places: Value) -> Value:
    """The log-probabilities of being sure to be at place 0."""
    shape, dtype = batch_by_places.shape, batch_by_places.dtype
    return prims.where(prims.iota(shape[1]) > 0, -math.inf, prims.full(shape, 0, dtype))


@op
def warpctc(
    logits: Value,
    label: Value,
    logits_length: Value | None,
    labels_length: Value | None,
    *,
    blank: int = 0,
    norm_by_times: bool = False,
) -> Value:
    """The connectionist temporal classification (CTC) loss of padded sequences.

    Args:
        logits: `[time, batch, classes]`.
        label: `[batch, longest label]`.
        logits_length: Each sequence's steps. It must be given.
        labels_length: Each label's length. It must be given.
        blank: The class that means nothing.
        norm_by_times: Whether training divides the gradient by the steps. It has no effect on the loss.

    Returns:
        loss: `[batch, 1]`.
    """
    if logits_length is None or labels_length is None:
        raise SampanError("warpctc of LoD sequences is not supported: give it padded ones and their lengths")
    expect_rank(logits, 3)
    expect_rank(label, 2, what="the labels")
    steps, batch, _ = logits.shape
    ends, lengths, longest = _column(logits_length), _column(labels_length), label.shape[1]
    label = prims.where(prims.iota(longest) < lengths, prims.cast(label, i64), blank)
    pairs = prims.pad(insert_axis(label, -1), [(0, 0), (0, 1), (1, 0)], blank)
    places = prims.narrow(prims.reshape(pairs, (batch, 2 * longest + 2)), 1, 0, 2 * longest + 1)
    may_skip = prims.not_equal(places, blank) & prims.not_equal(places, _shifted(places, 2, blank))
    logs = log_softmax(logits)

    def advance(t: Value, old: Value) -> list[Value]:
        reached = _log_add(
            _log_add(old, _shifted(old, 1)), prims.where(may_skip, _shifted(old, 2), -math.inf)
        )
        return [prims.where(t < ends, reached + take_along(prims.gather(logs, t), places, 1), old)]

    _, (last,) = over_time(steps, [_at_start(prims.cast(places, logits.dtype))], advance)
    return -take_along(_log_add(last, _shifted(last, 1)), lengths * 2, 1)


@op
def warprnnt(
    input: Value,
    label: Value,
    input_lengths: Value,
    label_lengths: Value,
    *,
    blank: int = 0,
    fastemit_lambda: float = 0.0,
) -> Value:
    """The RNN transducer loss.

    Args:
        input: Log-probabilities, `[batch, time, longest label + 1, classes]`.
        label: `[batch, longest label]`.
        input_lengths: Each sequence's steps.
        label_lengths: Each label's length.
        blank: The class that moves on in time.
        fastemit_lambda: How much training favours emitting early. It has no effect on the loss.

    Returns:
        loss: `[batch]`.
    """
    expect_rank(input, 4)
    batch, steps, places, _ = input.shape
    ends, lengths = _column(input_lengths), _column(label_lengths)
    following = prims.pad(
        prims.with_shape(prims.cast(label, i64), (batch, places - 1)), [(0, 0), (0, 1)], blank
    )
    samples, place = prims.iota(batch, 0, 2), prims.iota(places, 1, 2)
    following = prims.where(place < lengths, following, blank)

    # The cells of one anti-diagonal, time + place, depend only on the one before.
    def advance(diagonal: Value, old: Value) -> list[Value]:
        t = diagonal - place
        live = (t >= 0) & (t < ends)
        wait, emit = (
            prims.where(
                live, old + prims.gather(input, samples, prims.clip(t, 0, steps - 1), place, c), -math.inf
            )
            for c in (prims.constant(blank, i64), following)
        )
        return [prims.where(diagonal < ends + lengths, _log_add(wait, _shifted(emit, 1)), old)]

    _, (last,) = over_time(steps + places - 1, [_at_start(prims.cast(following, input.dtype))], advance)
    return -prims.reshape(take_along(last, lengths, 1), [batch])
