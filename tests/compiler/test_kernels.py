"""Seeded property tests of each kernel against NumPy, on every target."""

import numpy as np
import pytest
from support.kernels import ALL_TARGETS, build, check, kinds, normal

from sampan import prims

CHANNELS = [1, 2, 3, 5, 8, 12, 17, 24, 33, 48, 70, 128]
IMAGE = {(0, 0), (0, 1), (0, 2)}
#: Fast convolution's stated error.
WINOGRAD = 5e-5


@pytest.fixture(params=ALL_TARGETS)
def target(request):
    return ALL_TARGETS[request.param]


@pytest.fixture(params=[0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))])
def rng(request, target):
    return np.random.default_rng([request.param, target.lanes, target.registers, target.l2 == 16 << 10])


def pick(rng, options):
    return options[rng.integers(len(options))]


def images(rng, channels, least=1):
    """Feeds of several sizes for a dynamic image, or one feed for a static one."""
    shapes = [(rng.integers(1, 4), *(least + rng.integers(0, 30, 2)), channels) for _ in range(3)]
    feeds = [[normal(rng, *shape)] for shape in [*shapes, (1, least, least, channels)]]
    return (feeds, IMAGE) if rng.random() < 0.6 else (feeds[:1], ())


def convolution(rng, channels, outputs, groups, window=None, strides=None, dilations=None):
    window = window or rng.integers(1, 6, 2).tolist()
    strides, dilations = strides or rng.integers(1, 4, 2), dilations or rng.choice([1, 1, 2], 2)
    widths = [(0, 0), *rng.integers(0, 4, (2, 2)).tolist(), (0, 0)]
    weights, bias = normal(rng, *window, channels // groups, outputs), normal(rng, outputs)

    def layer(x):
        y = prims.conv(prims.pad(x, widths), prims.constant(weights), strides, dilations, groups)
        return prims.maximum(y + bias, -1.0)

    return layer, max((taps - 1) * dilation + 1 for taps, dilation in zip(window, dilations))


def test_dense_convolution(rng, target):
    channels = pick(rng, CHANNELS)
    layer, least = convolution(rng, channels, pick(rng, CHANNELS), 1)
    feeds, dynamic = images(rng, channels, least)
    check(layer, *feeds, dynamic=dynamic, target=target, tolerance=WINOGRAD)


def test_pointwise_convolution(rng, target):
    channels = pick(rng, [*CHANNELS, 200, 257])
    weights = normal(rng, 1, 1, channels, pick(rng, [*CHANNELS, 200, 257]))
    feeds, dynamic = images(rng, channels)
    check(lambda x: prims.conv(x, prims.constant(weights)), *feeds, dynamic=dynamic, target=target)


def test_grouped_convolution(rng, target):
    groups, depth, columns = pick(rng, [2, 3, 8]), pick(rng, [1, 2, 4, 9]), pick(rng, [1, 2, 4, 19])
    layer, least = convolution(rng, groups * depth, groups * columns, groups)
    feeds, dynamic = images(rng, groups * depth, least)
    check(layer, *feeds, dynamic=dynamic, target=target)


def test_depthwise_convolution(rng, target):
    channels = pick(rng, CHANNELS[1:])
    layer, least = convolution(rng, channels, channels, channels, pick(rng, [None, (3, 3), (5, 5), (7, 9)]))
    feeds, dynamic = images(rng, channels, least)
    assert "depthwise" in kinds(check(layer, *feeds, dynamic=dynamic, target=target))


def test_fast_convolution(rng, target):
    window, channels = (
        pick(rng, [(3, 3), (3, 3), (5, 5), (7, 7), (9, 9), (1, 7), (5, 3)]),
        pick(rng, [33, 40]),
    )
    layer, least = convolution(rng, channels, pick(rng, [42, 64]), 1, window, (1, 1), (1, 1))
    feeds = [[normal(rng, n, *(least + rng.integers(0, 30, 2)), channels)] for n in (1, 2, 1)]
    assert "winograd_in" in kinds(check(layer, *feeds, dynamic=IMAGE, target=target, tolerance=WINOGRAD))


def test_convolution_with_computed_weights(rng, target):
    groups, outputs = pick(rng, [(1, 7), (2, 10), (6, 6)])
    feed = [normal(rng, 2, 9, 11, 6), normal(rng, 3, 2, 6 // groups, outputs)]
    check(lambda x, w: prims.conv(x, w, (1, 2), (1, 1), groups), feed, dynamic=IMAGE, target=target)


def test_matrix_product(rng, target):
    batch, shared, flipped = pick(rng, [(), (3,), (2, 3)]), rng.random() < 0.3, rng.random() < 0.5
    rank = len(batch) + 2

    def feed():
        rows, depth, columns = (pick(rng, [1, 2, 7, 16, 31, 65]) for _ in range(3))
        right = (columns, depth) if flipped else (depth, columns)
        return [
            normal(rng, *batch, rows, depth),
            normal(rng, *([1] * len(batch) if shared else batch), *right),
        ]

    def product(a, b):
        return prims.matmul(a, prims.move_axis(b, -1, -2) if flipped else b) * 0.5 + 1

    dynamic = {(operand, axis) for operand in (0, 1) for axis in (rank - 2, rank - 1)}
    check(product, feed(), feed(), feed(), dynamic=dynamic, target=target)
    check(product, feed(), target=target)


def test_pooling(rng, target):
    combine, window, strides = (
        pick(rng, [prims.maximum, prims.add]),
        rng.integers(1, 6, 2),
        rng.integers(1, 4, 2),
    )
    widths, fill = (
        [(0, 0), *rng.integers(0, 3, (2, 2)).tolist(), (0, 0)],
        -np.inf if combine is prims.maximum else 0,
    )
    feeds, dynamic = images(rng, pick(rng, CHANNELS), max(window))

    def pool(x):
        return prims.pool(prims.pad(x * 2, widths, fill), combine, window.tolist(), strides.tolist())

    check(pool, *feeds, dynamic=dynamic, target=target)


def test_reduction(rng, target):
    combine, axes = pick(rng, [prims.add, prims.maximum, prims.minimum]), np.flatnonzero(rng.random(4) < 0.5)
    feeds, dynamic = images(rng, pick(rng, CHANNELS))

    def reductions(x):
        return [
            prims.reduce(x * x, combine, axes, keep=False) + 1,
            prims.reduce(prims.cast(x * 9, np.dtype("int64")), combine, axes),
            prims.reduce(x > 2, prims.maximum, axes),
            prims.arg_extreme(x, prims.maximum, 3),
        ]

    check(reductions, *feeds, dynamic=dynamic and {*dynamic, (0, 3)}, target=target)


def test_softmax_and_normalisation(rng, target):
    axis = int(rng.integers(4))
    feeds, dynamic = images(rng, pick(rng, CHANNELS))

    def layers(x):
        powers, centred = prims.exp(x - prims.reduce(x, prims.maximum, [axis])), x - prims.mean(x, [axis])
        deviation = prims.sqrt(prims.mean(centred * centred, [axis]) + 0.1)
        return [powers * (1 / prims.reduce(powers, prims.add, [axis])), centred / deviation]

    check(layers, *feeds, dynamic=dynamic, target=target)


def test_resizing_and_other_views(rng, target):
    factor, order = int(rng.integers(2, 5)), rng.permutation(4).tolist()
    feeds, dynamic = images(rng, pick(rng, CHANNELS))

    def views(x):
        n, h, w, c = x.shape
        larger = prims.view(
            x, (n, h * factor, w * factor, c), lambda n, y, x, c: (n, y // factor, x // factor, c)
        )
        moved = prims.transpose(x, order)
        rows = prims.gather(prims.move_axis(x, 1, 0), prims.iota(2 * h) * 7 % h)
        return [larger + 1, moved, prims.reshape(moved, [-1]), prims.narrow(x, 3, c - 1, c, -1), rows]

    check(views, *feeds, dynamic=dynamic, target=target)


def test_chains_of_layers(rng, target):
    """Expand, depthwise and project, with a residual: tiles must agree at their halos."""
    narrow, wide = pick(rng, [8, 12, 16]), pick(rng, [24, 40, 64])
    expand, _ = convolution(rng, narrow, wide, 1, (1, 1), (1, 1))
    spread, least = convolution(
        rng, wide, wide, wide, pick(rng, [(3, 3), (5, 5)]), pick(rng, [(1, 1), (2, 2)]), (1, 1)
    )
    mix, _ = convolution(rng, wide, narrow, 1, (3, 3), (1, 1), (1, 1))

    def network(x):
        y = mix(spread(expand(x)))
        return prims.concat([y, y * y], 3)

    feeds = [[normal(rng, n, *(least + 4 + rng.integers(0, 90, 2)), narrow)] for n in (1, 2, 3)]
    compiled = check(network, *feeds, dynamic=IMAGE, target=target, tolerance=WINOGRAD)
    assert any("in strips" in kernel.description for kernel in compiled.interface.kernels)


def test_ordering_and_scans(rng, target):
    def ordered(x):
        rows = prims.cast(prims.absolute(prims.reshape(prims.narrow(x, 1, 0, 1), [-1])), np.dtype("int64"))
        rows = prims.minimum(rows, x.shape[0] - 1)
        return [
            prims.argsort(x),
            prims.argsort(prims.where(x > 2, np.nan, x), (x.shape[1] + 1) // 2, descending=True),
            prims.scan(x, prims.add),
            prims.scatter(x, rows, x * 2),
            prims.scatter(x, rows, x * 2, "add"),
            prims.nonzero(prims.reshape(x, [-1]) > 0),
        ]

    feeds = [[np.round(normal(rng, *rng.integers(1, 50, 2)) * 2)] for _ in range(3)]
    check(ordered, *feeds, dynamic={(0, 0), (0, 1)}, target=target)


def test_suppression(rng, target):
    count, eta, offset = int(rng.integers(1, 150)), pick(rng, [1, 0.9]), pick(rng, [0, 1])
    corners = rng.uniform(0, 40, (2, 120, 2))
    boxes = np.concatenate([corners, corners + rng.uniform(-1, 20, corners.shape)], 2).astype("f")

    def suppress(boxes, scores):
        return prims.nms(boxes, scores, count, min_score=-0.5, max_overlap=0.6, eta=eta, offset=offset)

    check(suppress, [boxes, normal(rng, 2, 3, 120)], dynamic={(0, 1), (1, 2)}, target=target)


def test_seven_products(rng, target):
    depth, columns, window = pick(rng, [512, 522]), pick(rng, [512, 500, 777]), pick(rng, [1, 1, 2])
    # Channels of very different sizes must not drown each other.
    sizes = np.float32(10) ** rng.integers(-4, 5, depth).astype("f")
    scales = np.float32(10) ** rng.integers(-4, 5, columns).astype("f")
    weights = normal(rng, window, window, depth, columns) / sizes[:, None] * scales

    def layer(x):
        return prims.maximum(prims.conv(x, prims.constant(weights), (window, window)), 0) / scales

    feeds = [[normal(rng, n, *(window + rng.integers(0, 14, 2)), depth) * sizes] for n in (1, 2, 3)]
    assert "pair_sums" in kinds(check(layer, *feeds, dynamic=IMAGE, target=target))


def test_samples_do_not_affect_each_other():
    rng = np.random.default_rng(0)
    wide, window = normal(rng, 1, 1, 384, 384), normal(rng, 3, 3, 384, 64)
    batch = normal(rng, 3, 5, 7, 384)
    batch[0], batch[2] = np.nan, batch[2] * 1e20
    compiled = build(
        lambda x: prims.conv(prims.conv(x, prims.constant(wide)) % 1, prims.constant(window)), [batch], IMAGE
    )
    assert {"pair_sums", "winograd_in"} <= set(kinds(compiled))
    np.testing.assert_array_equal(compiled.run([batch], 2)[0][1:2], compiled.run([batch[1:2]], 1)[0])


def test_a_loop_scatters_into_its_state_in_place():
    def fill(x):
        def body(row, rows, same):
            update = prims.gather(same, prims.reshape(row, [1])) * 2
            return row + 1 < x.shape[0], row + 1, prims.scatter(rows, prims.reshape(row, [1]), update), same

        return [x + 1, *prims.loop(prims.constant(True), [prims.constant(0), x + 1, x], body)]

    rng = np.random.default_rng(0)
    check(fill, [normal(rng, 600, 9)], [normal(rng, 1, 9)], dynamic={(0, 0)})


@pytest.mark.parametrize("window", [1, 3])
def test_a_fast_product_can_be_cropped_in_mid_tile(window):
    rng = np.random.default_rng(0)
    weights, residual = normal(rng, window, window, 384, 384), normal(rng, 1, 20, 23, 384)

    def cropped(x, residual):
        return prims.view(prims.conv(x, prims.constant(weights)), residual.shape, lambda *i: i) + residual

    compiled = check(cropped, [normal(rng, 1, 26, 28, 384), residual], tolerance=WINOGRAD)
    assert {"pair_sums", "winograd_in"} & set(kinds(compiled))
