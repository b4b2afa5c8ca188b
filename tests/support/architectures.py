"""Whole models written in Paddle, with random weights under which the output still depends on the input."""

import warnings

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.static import InputSpec


def export(layer, specs, folder):
    layer.eval()
    with warnings.catch_warnings(action="ignore"):
        traced = paddle.jit.to_static(layer, input_spec=specs, full_graph=True)
        paddle.jit.save(traced, str(folder / "inference"))
    return folder


def pictures(batch, height, width, seed=0):
    """Noise over a few waves, so that pictures still differ after a global pooling."""
    generator = np.random.default_rng(seed)
    rates, phases, gains = generator.uniform(-1, 1, (3, batch, 3, 1, 1))
    waves = np.sin(np.arange(height)[:, None] * rates * 0.3 + np.arange(width) * phases * 0.3)
    return (waves * (1 + gains) + phases + generator.normal(0, 0.3, waves.shape)).astype("float32")


def calibrate(layer, batch):
    """Rescale a fresh network, layer by layer, so that activations on `batch` stay near unit size.

    Under the default initialisation the signal of a deep network dies out, and any bug with it.
    """
    generator = np.random.default_rng(0)

    def standardize(norm, inputs):
        (x,) = inputs
        axes = [0, *range(2, x.ndim)]
        norm._mean.set_value(x.mean(axes))
        # The floor keeps a nearly constant channel from magnifying rounding errors.
        norm._variance.set_value(x.var(axes) + 0.5 * x.var())
        for parameter, low, high in ((norm.weight, 0.8, 1.2), (norm.bias, 0.0, 0.5)):
            parameter.set_value(generator.uniform(low, high, parameter.shape).astype("float32"))

    def rescale(linear, inputs, output):
        linear.weight.set_value(linear.weight / output.std())
        if linear.bias is not None:
            linear.bias.set_value(generator.uniform(-0.1, 0.1, linear.bias.shape).astype("float32"))
        return linear.forward(*inputs)

    hooks = []
    for part in layer.sublayers():
        if isinstance(part, nn.BatchNorm | nn.BatchNorm2D):
            hooks.append(part.register_forward_pre_hook(standardize))
        elif isinstance(part, nn.Conv2D | nn.Linear):
            if part.bias is not None:
                part.bias.set_value(paddle.zeros_like(part.bias))
            hooks.append(part.register_forward_post_hook(rescale))
    layer.eval()
    with paddle.no_grad():
        layer(paddle.to_tensor(batch))
    for hook in hooks:
        hook.remove()
    return layer


def export_vision_model(name, folder, side=224, *, any_size=True):
    """A model of `paddle.vision.models`, with the feed `image`."""
    paddle.disable_static()
    paddle.seed(0)
    layer = calibrate(getattr(paddle.vision.models, name)(), pictures(2, side, side, seed=99))
    extent = -1 if any_size else side
    return export(layer, [InputSpec([-1, 3, extent, extent], "float32", "image")], folder)


class Ernie(nn.Layer):
    """Summed embeddings, a masked encoder, and heads for each token and for the sentence. Id 0 pads."""

    SPECS = (InputSpec([-1, -1], "int64", "input_ids"), InputSpec([-1, -1], "int64", "token_type_ids"))

    def __init__(self, vocabulary=200, width=64, heads=4, depth=2, positions=128):
        super().__init__()
        self.words = nn.Embedding(vocabulary, width, padding_idx=0)
        self.positions = nn.Embedding(positions, width)
        self.segments = nn.Embedding(2, width)
        self.norm, self.dropout = nn.LayerNorm(width), nn.Dropout(0.1)
        layer = nn.TransformerEncoderLayer(width, heads, 4 * width, activation="gelu")
        self.encoder = nn.TransformerEncoder(layer, depth)
        self.pooler, self.classifier = nn.Linear(width, width), nn.Linear(width, 5)

    def forward(self, input_ids, token_type_ids):
        ones = paddle.ones_like(input_ids)
        places = paddle.cumsum(ones, axis=1) - ones
        embedded = self.words(input_ids) + self.positions(places) + self.segments(token_type_ids)
        mask = paddle.unsqueeze((input_ids == 0).astype("float32") * -1e4, axis=[1, 2])
        tokens = self.encoder(self.dropout(self.norm(embedded)), mask)
        return tokens, self.classifier(paddle.tanh(self.pooler(tokens[:, 0])))


class _Attention(nn.Layer):
    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.depth = heads, width // heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def by_head(self, x):
        return x.reshape([0, 0, self.heads, self.depth]).transpose([0, 2, 1, 3])

    def remember(self, x):
        return self.by_head(self.key(x)), self.by_head(self.value(x))

    def forward(self, x, keys, values):
        scores = paddle.matmul(self.by_head(self.query(x)), keys, transpose_y=True) * self.depth**-0.5
        mixed = paddle.matmul(F.softmax(scores), values).transpose([0, 2, 1, 3])
        return self.out(mixed.reshape([0, 0, self.heads * self.depth]))


class _DecoderLayer(nn.Layer):
    def __init__(self, width, heads):
        super().__init__()
        self.own, self.cross = _Attention(width, heads), _Attention(width, heads)
        self.norms = nn.LayerList(nn.LayerNorm(width) for _ in range(3))
        self.dense = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))

    def forward(self, x, keys, values, memory):
        normed = self.norms[0](x)
        key, value = self.own.remember(normed)
        keys, values = paddle.concat([keys, key], 2), paddle.concat([values, value], 2)
        x = x + self.own(normed, keys, values)
        x = x + self.cross(self.norms[1](x), *memory)
        return x + self.dense(self.norms[2](x)), keys, values


class FormulaReader(nn.Layer):
    """An image encoder, and a greedy decoder whose key-value cache grows inside a `while` loop.

    It gives the tokens, and each sequence's log-probability. The loop ends when all have said `END`.
    """

    SPECS = (InputSpec([-1, 3, -1, -1], "float32", "image"),)
    START, END = 0, 1

    def __init__(self, vocabulary=12, width=32, heads=4, longest=24):
        super().__init__()
        self.longest, self.cache_shape = longest, [heads, 0, width // heads]
        self.stem = nn.Sequential(nn.Conv2D(3, 16, 3, 2, 1), nn.Hardswish(), nn.Conv2D(16, width, 4, 4))
        self.encoder = nn.TransformerEncoderLayer(width, heads, 2 * width)
        unit = nn.initializer.Normal()
        self.words, self.positions = (nn.Embedding(n, width, weight_attr=unit) for n in (vocabulary, longest))
        self.first, self.second = _DecoderLayer(width, heads), _DecoderLayer(width, heads)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, vocabulary))

    def forward(self, image):
        encoded = self.encoder(self.stem(image).flatten(2).transpose([0, 2, 1]))
        memories = [layer.cross.remember(encoded) for layer in (self.first, self.second)]
        batch = paddle.shape(image)[0]

        def unfinished(step, done, *_):
            return paddle.logical_and(step < self.longest, paddle.logical_not(done.all()))

        def advance(step, done, tokens, score, *cache):
            x = self.words(tokens[:, -1:]) + self.positions(step)
            x, *first = self.first(x, *cache[:2], memories[0])
            x, *second = self.second(x, *cache[2:], memories[1])
            logs = F.log_softmax(self.head(x[:, -1]))
            token = paddle.where(done, paddle.full_like(tokens[:, 0], self.END), logs.argmax(-1))
            score = score + logs.max(-1) * (1 - done.astype("float32"))
            tokens = paddle.concat([tokens, token.unsqueeze(1)], 1)
            return [step + 1, paddle.logical_or(done, token == self.END), tokens, score, *first, *second]

        state = [
            paddle.zeros([1], "int64"),
            paddle.zeros([batch], "bool"),
            paddle.full([batch, 1], self.START, "int64"),
            paddle.zeros([batch]),
            *(paddle.zeros([batch, *self.cache_shape]) for _ in range(4)),
        ]
        return paddle.static.nn.while_loop(unfinished, advance, state)[2:4]
