"""From scores at each time step to sequences of labels."""

from __future__ import annotations

from sampan import prims
from sampan.base.dtypes import DType, i64
from sampan.base.errors import SampanError
from sampan.ir import Size, Value, sizes
from sampan.ops.common import insert_axis
from sampan.ops.nn.layout import expect_rank
from sampan.ops.nn.loops import largest, over_time
from sampan.ops.registry import op


def _best_paths(
    emissions: Value, moves: Value, start: Value, stop: Value, lengths: Value, steps: Size
) -> tuple[Value, Value]:
    """Viterbi's algorithm: each sequence's best score, and its tags as `[batch, steps]`, zero past its end.

    The forward pass keeps only scores. Going back, one column of `moves` is enough to find each tag.
    """
    batch, available, tags = emissions.shape
    prims.require(
        available - sizes.maximum(steps, 1), "a length of {} does not suit {} steps", (steps, available)
    )
    by_time = prims.move_axis(emissions, 1, 0)
    moves = prims.with_shape(moves, (tags, tags))
    ends = prims.reshape(prims.cast(lengths, i64), (batch, 1))

    def forward(t: Value, scores: Value) -> list[Value]:
        reached = prims.reduce(insert_axis(scores, -1) + moves, prims.maximum, [1], keep=False)
        return [prims.where((t > 0) & (t < ends), reached + prims.gather(by_time, t), scores)]

    first = prims.reshape(prims.narrow(by_time, 0, 0, 1), (batch, tags)) + start
    history, (last,) = over_time(steps, [first], forward)
    last = prims.where(ends > 0, last + stop, last)

    def backward(t: Value, following: Value) -> list[Value]:
        arrivals = prims.gather(prims.transpose(moves, [1, 0]), prims.reshape(following, [batch]))
        best = prims.arg_extreme(prims.gather(history, t) + arrivals, prims.maximum, 1)
        return [prims.where(t + 1 < ends, best, following)]

    path, _ = over_time(steps, [prims.arg_extreme(last, prims.maximum, 1)], backward, reverse=True)
    path = prims.transpose(prims.reshape(path, (steps, batch)), [1, 0])
    return prims.reduce(last, prims.maximum, [1], keep=False), prims.where(prims.iota(steps) < ends, path, 0)


@op
def viterbi_decode(
    potentials: Value, transition_params: Value, lengths: Value, *, include_bos_eos_tag: bool = True
) -> tuple[Value, Value]:
    """The most likely tags under a linear-chain CRF.

    Args:
        potentials: Each tag's score at each step, `[batch, time, tags]`.
        transition_params: The score of moving from the row's tag to the column's.
        lengths: Each sequence's length.
        include_bos_eos_tag: Whether the last row scores the first tag, and the row before it the last.

    Returns:
        scores: Each best path's score.
        path: Its tags, `[batch, longest length]`, with zeros past its end.
    """
    expect_rank(potentials, 3)
    expect_rank(transition_params, 2, what="the transitions")
    start = stop = prims.constant(0, potentials.dtype)
    if include_bos_eos_tag:
        tags = transition_params.shape[0]
        prims.require(tags - 2, "{} tags cannot include one to start and one to stop", [tags])
        start, stop = (prims.narrow(transition_params, 0, tags - back, 1) for back in (1, 2))
    return _best_paths(potentials, transition_params, start, stop, lengths, largest(lengths))


@op
def crf_decoding(emission: Value, transition: Value, label: Value | None, length: Value | None) -> Value:
    """The most likely tags under a linear-chain CRF, for padded sequences.

    Args:
        emission: Each tag's score at each step, `[batch, time, tags]`.
        transition: A row that scores the first tag, one for the last, and then one for leaving each tag.
        label: Tags to compare with, `[batch, time]`.
        length: Each sequence's length. It must be given.

    Returns:
        viterbi_path: The tags or, with `label`, 1 where they agree with it. Zero past a sequence's end.
    """
    if length is None:
        raise SampanError(
            "crf_decoding of LoD sequences is not supported: give it padded ones and their lengths"
        )
    expect_rank(emission, 3)
    batch, steps, tags = emission.shape
    transition = prims.with_shape(transition, (tags + 2, tags))
    start, stop, moves = (prims.narrow(transition, 0, row, count) for row, count in enumerate((1, 1, tags)))
    _, path = _best_paths(emission, moves, start, stop, length, steps)
    if label is None:
        return path
    inside = prims.iota(steps) < prims.reshape(prims.cast(length, i64), (batch, 1))
    return prims.cast(inside & prims.equal(path, prims.reshape(label, path.shape)), i64)


@op
def gather_tree(ids: Value, parents: Value) -> Value:
    """Trace the beams of a beam search back from their last step.

    Args:
        ids: The token that each beam chose at each step, `[time, batch, beams]`.
        parents: The beam that each one continued.

    Returns:
        out: Each final beam's tokens, in the shape of `ids`.
    """
    expect_rank(ids, 3)
    steps, batch, beams = ids.shape
    parents, samples = prims.with_shape(parents, ids.shape), prims.iota(batch, 0, 2)

    def back(t: Value, _: Value, beam: Value) -> list[Value]:
        return [prims.gather(ids, t, samples, beam), prims.cast(prims.gather(parents, t, samples, beam), i64)]

    state = [prims.full((batch, beams), 0, ids.dtype), prims.broadcast_to(prims.iota(beams), (batch, beams))]
    return over_time(steps, state, back, reverse=True)[0]


@op
def ctc_align(
    input: Value,
    input_length: Value | None,
    *,
    blank: int = 0,
    merge_repeated: bool = True,
    padding_value: int = 0,
) -> tuple[Value, Value]:
    """Greedy CTC decoding of padded sequences: drop the repeats, then the blanks.

    Args:
        input: The best label at each step, `[batch, time]`.
        input_length: Each sequence's length, `[batch, 1]`. It must be given.
        blank: The label that means nothing.
        merge_repeated: Whether a run of one label counts once.
        padding_value: What fills each row after its labels.

    Returns:
        output: The labels, in the shape of `input`.
        output_length: How many each row has, `[batch, 1]`.
    """
    if input_length is None:
        raise SampanError(
            "ctc_align of LoD sequences is not supported: give it padded ones and their lengths"
        )
    expect_rank(input, 2)
    batch, steps = input.shape
    kept = prims.not_equal(input, blank) & (
        prims.iota(steps) < prims.reshape(prims.cast(input_length, i64), (batch, 1))
    )
    if merge_repeated:
        kept = kept & prims.not_equal(
            input, prims.narrow(prims.pad(input, [(0, 0), (1, 0)], -1), 1, 0, steps)
        )
    flags = prims.cast(kept, i64)
    labels = prims.gather(input, prims.iota(batch, 0, 2), prims.argsort(flags, descending=True))
    counts = prims.reduce(flags, prims.add, [1])
    return prims.where(prims.iota(steps) < counts, labels, padding_value), prims.cast(counts, input.dtype)


@op
def sequence_mask(x: Value, max_len: Value, *, out_dtype: DType = i64) -> Value:
    """Mark the steps that lie inside each sequence.

    Args:
        x: The lengths.
        max_len: How many steps to mark. If negative, the longest length.
        out_dtype: The type of the result.

    Returns:
        y: The shape of `x` with the steps as a further axis: 1 inside a sequence, and 0 after.
    """
    lengths, steps = prims.cast(x, i64), prims.read_size(max_len)
    if not sizes.at_least(steps, 0):
        longest = prims.reduce(lengths, prims.maximum, range(x.rank), keep=False)
        given = prims.as_value(steps, i64)
        steps = largest(prims.where(given < 0, longest, given))
    return prims.cast(prims.iota(steps) < insert_axis(lengths, -1), out_dtype)
