"""Random ops. Their bits differ from Paddle's, so each case computes what the distribution fixes."""

import paddle

from ops.table import N, W, case, floats

#: The standard error of each statistic below is at most 0.002, a tenth of the tolerance.
COUNT, TOLERANCE = 250_000, 0.02


def moments(x):
    return [x.mean(), (x * x).mean()]


def frequencies(draws, classes):
    return paddle.nn.functional.one_hot(draws.flatten(), classes).mean(0)


case(
    "uniform",
    lambda x: [
        paddle.shape(paddle.rand(paddle.shape(x))),
        moments(u := paddle.uniform([COUNT], min=-0.5, max=1.0)),
        u.min(),
        u.max(),
    ],
    floats(N, W),
    tolerance=TOLERANCE,
)
case(
    "gaussian",
    lambda x: [
        paddle.shape(paddle.randn(paddle.shape(x))),
        moments(paddle.tensor.random.gaussian([COUNT], 0.5, 0.6)),
    ],
    floats(N, W),
    tolerance=TOLERANCE,
)
case(
    "randint",
    lambda x: [x * 2, frequencies(paddle.randint(1, 4, [COUNT]), 5)],
    floats(1),
    tolerance=TOLERANCE,
)
case(
    "randperm",
    lambda x: [x * 2, (order := paddle.randperm(99)).sort(), (order == paddle.arange(99)).all()],
    floats(1),
)
case(
    "bernoulli",
    lambda p: paddle.bernoulli(p.expand([COUNT, 3])).mean(0),
    floats(3, low=0, high=1),
    tolerance=TOLERANCE,
)
case(
    "multinomial",
    lambda p: [
        frequencies(paddle.multinomial(p, COUNT, True), 4),
        frequencies(paddle.multinomial(p.expand([COUNT // 2, 4]), 2), 4),
    ],
    floats(4, low=0.1),
    tolerance=TOLERANCE,
)
case(
    "exponential",
    lambda x: moments(paddle._C_ops.exponential_(x.expand([COUNT]) * 2, 2.0)),
    floats(1),
    formats="pir",
    tolerance=TOLERANCE,
)
