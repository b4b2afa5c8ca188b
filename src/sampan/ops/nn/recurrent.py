"""Recurrent networks."""

from __future__ import annotations

from sampan import prims
from sampan.base.dtypes import i64
from sampan.base.errors import SampanError
from sampan.ir import Value
from sampan.ops.nn.activations import relu, sigmoid
from sampan.ops.nn.layout import chunks, expect_one_of, expect_rank, unstack
from sampan.ops.nn.loops import over_time
from sampan.ops.registry import op

_GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "GRU": 3, "LSTM": 4}


@op
def rnn(
    x: Value,
    pre_state: list[Value],
    weight_list: list[Value],
    sequence_length: Value | None,
    dropout_state_in: Value | None,
    *,
    dropout_prob: float = 0.0,
    is_bidirec: bool = False,
    input_size: int = 10,
    hidden_size: int = 100,
    num_layers: int = 1,
    mode: str = "RNN_TANH",
    seed: int = 0,
    is_test: bool = False,
) -> tuple[Value, Value | None, list[Value]]:
    """A stack of LSTM, GRU or simple recurrent layers.

    Args:
        x: The sequences, `[time, batch, features]`.
        pre_state: The first hidden and, for an LSTM, cell state: `[layers * directions, batch, hidden]`.
        weight_list: The input and hidden weights of each layer and direction, then the biases in that order.
        sequence_length: Each sequence's length. Later steps give zeros and leave the state alone.
        dropout_state_in: Paddle's random state for training.
        dropout_prob: The dropout between layers in training.
        is_bidirec: Whether each layer also runs backward.
        input_size: The features of `x`.
        hidden_size: The features of a state.
        num_layers: How many layers are stacked.
        mode: "LSTM", "GRU", "RNN_TANH" or "RNN_RELU".
        seed: The seed for training.
        is_test: Whether the model was exported for inference. It must be, if there is dropout.

    Returns:
        out: The last layer's hidden states, `[time, batch, directions * hidden]`.
        dropout_state_out: `dropout_state_in`, unchanged.
        state: The last states, shaped like `pre_state`.
    """
    expect_rank(x, 3)
    expect_one_of("mode", mode, _GATES)
    if dropout_prob and num_layers > 1 and not is_test:
        raise SampanError("dropout is random in training mode: export the model after calling eval()")
    directions = 2 if is_bidirec else 1
    cells = num_layers * directions
    if cells < 1 or len(weight_list) != 4 * cells or len(pre_state) != 1 + (mode == "LSTM"):
        raise SampanError(
            f"{len(weight_list)} weights and {len(pre_state)} states do not make {cells} {mode} cells"
        )
    firsts = [unstack(prims.with_shape(s, (cells, x.shape[1], hidden_size)), 0, cells) for s in pre_state]
    lasts = []
    for layer in range(num_layers):
        outputs = []
        for direction in range(directions):
            cell = layer * directions + direction
            weights = [weight_list[2 * (half + cell) + n] for half in (0, cells) for n in (0, 1)]
            state = [first[cell] for first in firsts]
            output, last = _run(mode, x, state, weights, sequence_length, reverse=direction == 1)
            outputs.append(output)
            lasts.append(last)
        x = prims.concat(outputs, -1)
    return x, dropout_state_in, [prims.stack(states) for states in zip(*lasts)]


def _run(
    mode: str, x: Value, state: list[Value], weights: list[Value], lengths: Value | None, *, reverse: bool
) -> tuple[Value, list[Value]]:
    """One layer in one direction. Only the product with the hidden state is left inside the loop."""
    input_weight, hidden_weight = (prims.transpose(weight, [1, 0]) for weight in weights[:2])
    input_bias, hidden_bias = weights[2:]
    steps, batch, features = x.shape
    products = prims.matmul(prims.reshape(x, (steps * batch, features)), input_weight)
    # A GRU's reset gate scales part of the hidden bias, so that one cannot be added early.
    products = products + (input_bias if mode == "GRU" else input_bias + hidden_bias)
    driven = prims.reshape(products, (steps, batch, _GATES[mode] * state[0].shape[-1]))
    ends = None if lengths is None else prims.reshape(prims.cast(lengths, i64), (batch, 1))

    def advance(t: Value, *old: Value) -> list[Value]:
        drive, feedback = prims.gather(driven, t), prims.matmul(old[0], hidden_weight)
        if mode == "LSTM":
            new = _lstm(drive + feedback, old[1])
        elif mode == "GRU":
            new = _gru(drive, feedback + hidden_bias, old[0])
        else:
            new = [relu(drive + feedback) if mode == "RNN_RELU" else prims.tanh(drive + feedback)]
        return new if ends is None else [prims.where(t < ends, a, b) for a, b in zip(new, old)]

    output, last = over_time(steps, state, advance, reverse=reverse)
    return output if ends is None else prims.where(prims.iota(steps, 0, 3) < ends, output, 0), last


def _lstm(gates: Value, cell: Value) -> list[Value]:
    admit, forget, candidate, emit = chunks(gates, 4)
    cell = sigmoid(forget) * cell + sigmoid(admit) * prims.tanh(candidate)
    return [sigmoid(emit) * prims.tanh(cell), cell]


def _gru(drive: Value, feedback: Value, hidden: Value) -> list[Value]:
    drives, feedbacks = chunks(drive, 3), chunks(feedback, 3)
    reset, keep = (sigmoid(drives[gate] + feedbacks[gate]) for gate in (0, 1))
    candidate = prims.tanh(drives[2] + reset * feedbacks[2])
    return [candidate + keep * (hidden - candidate)]
