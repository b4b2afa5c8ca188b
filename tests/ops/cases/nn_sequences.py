"""Recurrent layers and decoders."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

from ops.layers import raw_op, weights
from ops.table import Dynamic, N, W, case, floats, integers

_BATCH = Dynamic(3, 4)


def lengths(*shape, low=1, dtype="int64"):
    """At most the 7 steps that `W` has in both runs."""
    return integers(*shape, low=low, high=8, dtype=dtype)


class Recurrent(nn.Layer):
    """Two uses of a kind of layer, exported through `paddle.jit` as models' own are."""

    def __init__(self, kind, **options):
        super().__init__()
        self.plain = kind(3, 5, time_major=True, **options)
        self.deep = kind(3, 4, 2, "bidirect", dropout=0.2, **options)
        self.eval()

    def forward(self, x, ends, state):
        states = (state, -state) if isinstance(self.deep, nn.LSTM) else state
        return paddle.utils.flatten([self.plain(x), self.deep(x, states, ends)])


paddle.seed(0)
for _name, _layer in {
    "lstm": Recurrent(nn.LSTM),
    "gru": Recurrent(nn.GRU),
    "rnn_tanh": Recurrent(nn.SimpleRNN),
    "rnn_relu": Recurrent(nn.SimpleRNN, activation="relu"),
}.items():
    _inputs = floats(_BATCH, W, 3), lengths(_BATCH, dtype="int32"), floats(4, _BATCH, 4)
    case(_name, _layer, *_inputs, formats="pir", is_traced=True)
case(
    "legacy_rnn",
    lambda *inputs: [Recurrent(kind)(*inputs) for kind in (nn.LSTM, nn.GRU, nn.SimpleRNN)],
    *_inputs,
    formats="legacy",
)
case(
    "recurrent_cells",
    lambda x, state: [
        nn.LSTMCell(3, 4)(x, (state, -state))[1],
        nn.GRUCell(3, 4)(x, state)[0],
        nn.SimpleRNNCell(3, 4)(x)[0],
    ],
    floats(N, 3),
    floats(N, 4),
    formats="pir",
)

case(
    "viterbi_decode",
    lambda x, moves, ends: [paddle.text.viterbi_decode(x, moves, ends, tagged) for tagged in (False, True)],
    floats(Dynamic(6, 9), W, 5),
    floats(5, 5),
    lengths(Dynamic(6, 9), low=0),
)
case(
    "crf_decoding",
    lambda x, label, ends: [
        raw_op(
            "crf_decoding",
            {"Emission": x, "Transition": weights(5, 3, low=-2, high=2), "Label": given, "Length": ends},
            "ViterbiPath",
            dtype_of_outputs="int64",
        )
        for given in (None, label)
    ],
    floats(_BATCH, W, 3),
    integers(_BATCH, W, low=0, high=3),
    lengths(_BATCH, 1),
)
case("gather_tree", F.gather_tree, integers(W, N, 3), integers(W, N, 3, low=0, high=3))
case(
    "ctc_align",
    lambda x, ends: [
        raw_op(
            "ctc_align",
            {"Input": x, "InputLength": ends},
            "Output OutputLength",
            read=2,
            blank=1,
            merge_repeated=merge,
            padding_value=-1,
        )
        for merge in (False, True)
    ],
    integers(_BATCH, W, low=0, high=3),
    lengths(_BATCH, 1),
)
case(
    "sequence_mask",
    lambda ends, most: [
        F.sequence_mask(ends),
        F.sequence_mask(ends, 5, "float32"),
        F.sequence_mask(ends, most, "bool"),
    ],
    lengths(N, 2, low=0),
    np.array([9], "int32"),
)

case(
    "ctc_loss",
    lambda x, labels, steps, counts: [
        F.ctc_loss(x, labels, steps, counts, 3, reduction) for reduction in ("none", "mean")
    ],
    floats(W, _BATCH, 4),
    integers(_BATCH, 3, low=0, high=3, dtype="int32"),
    lengths(_BATCH, low=5),
    integers(_BATCH, low=1, high=4),
)
case(
    "rnnt_loss",
    lambda x, labels, steps, counts: [
        F.rnnt_loss(F.log_softmax(x), labels, steps, counts, fastemit_lambda=early, reduction="none")
        for early in (0, 0.1)
    ],
    floats(3, 5, 4, 4),
    integers(3, 3, low=1, high=4, dtype="int32"),
    np.array([5, 3, 4], "int32"),
    np.array([2, 3, 1], "int32"),
)
