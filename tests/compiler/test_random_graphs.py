"""Seeded random graphs of mixed ops, with broadcasting and dynamic sizes: compiled must equal evaluated."""

import os

import numpy as np
import pytest
from support.kernels import ALL_TARGETS, build, check, normal

from sampan import prims
from sampan.ir import sizes

QUICK, LONG = 40, int(os.environ.get("SAMPAN_RANDOM_GRAPHS", 400))


class Graph:
    """Grows by steps that keep values near 1 and continuous in the inputs, so one tolerance fits all."""

    def __init__(self, seed, inputs):
        self.rng, self.values = np.random.default_rng(seed), list(inputs)

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def any(self):
        return self.values[-1] if self.rng.random() < 0.65 else self.pick(self.values)

    def axis(self, x):
        return int(self.rng.integers(x.rank))

    def partner(self, x):
        """Something that broadcasts with `x`."""
        shape = [size if self.rng.random() < 0.5 and isinstance(size, int) else 1 for size in x.shape]
        reduced = prims.mean(x, [self.axis(x)])
        alike = [y for y in self.values if self.kin(y.shape) == self.kin(x.shape)]
        return self.pick(
            [prims.constant(normal(self.rng, *shape)), reduced, self.pick(alike), self.pick(alike)]
        )

    def kin(self, shape):
        """Shapes that are equal for the inputs used, though nothing proves it."""
        twins = {str(b): a for a, b in zip(*(x.shape for x in self.values[:2])) if not isinstance(b, int)}
        return [sizes.substitute(size, twins) for size in shape]

    def unary(self, x):
        return self.pick(
            [prims.tanh, prims.erf, prims.absolute, lambda x: x * 0.7 + 0.2, lambda x: prims.clip(x, -0.5, 1)]
        )(x)

    def binary(self, x):
        y = self.partner(x)
        combine = self.pick([prims.add, prims.subtract, prims.maximum, lambda a, b: a * prims.tanh(b)])
        return combine(*self.pick([(x, y), (y, x)]))

    def masked(self, x):
        axis = self.axis(x)
        return prims.where(prims.iota(x.shape[axis], axis, x.rank) % 3 < 1, x, self.partner(x))

    def transposed(self, x):
        return prims.transpose(x, self.rng.permutation(x.rank).tolist())

    def reshaped(self, x):
        axis = self.axis(x)
        before, (size, *after) = x.shape[:axis], x.shape[axis:]
        if after and x.rank > 2:
            return prims.reshape(x, [*before, -1, *after[1:]])
        factor = next(n for n in (4, 3, 2, 1) if size % n == 0)
        return prims.reshape(x, [*before, size // factor, factor, *after]) if x.rank < 5 else x

    def sliced(self, x):
        axis, step = self.axis(x), self.pick([1, 2, 3])
        start = x.shape[axis] // self.pick([2, 3, 99])
        return prims.narrow(x, axis, start, sizes.ceildiv(x.shape[axis] - start, step), step)

    def upsampled(self, x):
        axis = self.axis(x)
        shape = prims.replaced(x.shape, axis, x.shape[axis] * 2)
        return prims.view(x, shape, lambda *i: prims.replaced(i, axis, i[axis] // 2))

    def padded(self, x):
        widths = self.rng.integers(0, 3, (x.rank, 2)) * (self.rng.random((x.rank, 1)) < 0.5)
        return prims.pad(x, widths.tolist(), self.pick([0, 0, 1.5]))

    def joined(self, x):
        alike = [y for y in self.values if self.kin(y.shape) == self.kin(x.shape)]
        return prims.concat([self.pick(alike), self.unary(x), x][self.pick([0, 1]) :], self.axis(x))

    def reduced(self, x):
        axes = [self.axis(x), self.axis(x)]
        keep = x.rank < 4 or self.rng.random() < 0.5
        return self.pick([prims.mean(x, axes, keep=keep), prims.reduce(x, prims.maximum, axes, keep=keep)])

    def gathered(self, x):
        axis = self.axis(x)
        length = x.shape[axis]
        return prims.move_axis(
            prims.gather(prims.move_axis(x, axis, 0), prims.iota(length + 1) * 5 % length), 0, axis
        )

    def resampled(self, x):
        """A feature pyramid's step: enlarge by gathering rows, join, and mix the channels."""
        if x.rank != 4 or not isinstance(x.shape[3], int):
            return x
        n, height = x.shape[:2]
        rows = [prims.iota(2 * height, 1, 2) // 2, prims.iota(2 * height, 1, 2) * 3 % height]
        parts = [prims.gather(y, prims.iota(n, 0, 2), at) for y, at in zip((x, self.unary(x)), rows)]
        parts[1] = self.pick([parts[1], prims.tanh(parts[1])])
        return prims.conv(prims.concat(parts, 3), self.weights(1, 1, 2 * x.shape[3], self.pick([5, 24])))

    def weights(self, *shape):
        return prims.constant(normal(self.rng, *shape) / np.float32(np.sqrt(np.prod(shape[:-1]))))

    def multiplied(self, x):
        if isinstance(x.shape[-1], int):
            return prims.matmul(x, self.weights(x.shape[-1], self.pick([1, 5, 16, 30])))
        return prims.matmul(prims.tanh(x), prims.move_axis(x, -1, -2)) / x.shape[-1]

    def convolved(self, x):
        """In Paddle's layout or in ours, whichever has static channels."""
        if x.rank != 4 or not (fixed := [axis for axis in (1, 3) if isinstance(x.shape[axis], int)]):
            return x
        axis, taps, stride = self.pick(fixed), self.pick([1, 1, 2, 3, 3, 5]), self.pick([1, 1, 2])
        x = prims.move_axis(x, axis, 3)
        channels, widths = x.shape[3], [(0, 0), *[(taps // 2, (taps - 1) // 2)] * 2, (0, 0)]
        depth, outputs, groups = self.pick(
            [(1, channels, channels), *[(channels, self.pick([3, 16, 40]), 1)] * 2]
        )
        if self.rng.random() < 0.2:
            y = prims.pool(prims.pad(x, widths, -np.inf), prims.maximum, [taps] * 2, [stride] * 2)
        else:
            y = prims.conv(
                prims.pad(x, widths), self.weights(taps, taps, depth, outputs), [stride] * 2, groups=groups
            )
        return prims.move_axis(y, 3, axis)

    def scanned(self, x):
        return prims.scan(x, prims.maximum)

    def cut_by_data(self, x):
        axis = self.axis(x)
        kept = prims.nonzero(prims.iota(x.shape[axis]) % 3 < 2)
        count = sizes.maximum(kept.shape[0], 1)
        return prims.narrow(x, axis, 0, count)

    def branched(self, x):
        y, axis = self.partner(x), self.axis(x)
        long = prims.from_sizes([x.shape[axis]]) > 4
        return prims.branch(long, lambda: [x + y], lambda: [prims.concat([x, x * 0.5], axis)])[0]

    def looped(self, x):
        y, axis, grows = self.partner(x), self.axis(x), self.rng.random() < 0.5

        def body(count, state):
            state = prims.concat([state * 0.9, prims.tanh(x + y)], axis) if grows else prims.tanh(state + y)
            return count < 1, count + 1, state

        return prims.loop(prims.constant(True), [prims.constant(0), x + y], body)[1]

    def grow(self):
        steps = [self.unary, self.binary, self.convolved] * 4 + [self.transposed, self.reshaped, self.sliced]
        steps += [self.masked, self.upsampled, self.padded, self.joined, self.reduced, self.gathered]
        steps += [self.resampled, self.multiplied, self.scanned, self.cut_by_data, self.branched, self.looped]
        for _ in range(self.rng.integers(3, 14)):
            self.values.append(self.pick(steps)(self.any()))
        return [self.values[-1], self.any()]


@pytest.mark.parametrize(
    "seed", [*range(QUICK), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(QUICK, LONG))]
)
def test_compiled_equals_evaluated(seed):
    rng = np.random.default_rng(seed)
    free = [axis for axis in (0, 2, 3) if rng.random() < 0.6]
    dynamic = {(operand, axis) for operand in (0, 1) for axis in free}
    usual = [rng.integers(1, 3), rng.choice([1, 3, 8, 20, 36]), *rng.integers(1, 20, 2)]
    feeds = []
    for limit in (20, 4, 40):
        shape = [
            rng.integers(1, limit if axis else 4) if axis in free else size for axis, size in enumerate(usual)
        ]
        feeds.append([normal(rng, *shape), normal(rng, *shape)])
    # The second input may also broadcast, along axes that the compiler cannot know of.
    feeds.append(
        [feeds[0][0], normal(rng, *(1 if axis in free else n for axis, n in enumerate(feeds[0][0].shape)))]
    )

    def network(x, y):
        return Graph(seed, [x, x * 0.5 + y]).grow()

    target = list(ALL_TARGETS.values())[seed % len(ALL_TARGETS)]
    speculate = seed % 3 > 0
    compiled = check(network, *feeds, dynamic=dynamic, target=target, tolerance=1e-4, speculate=speculate)
    if not speculate:
        replanned = build(network, feeds[0], dynamic, target, threads=8 if seed % 2 else 1)
        for got, want in zip(replanned.run(feeds[2], 2), compiled.run(feeds[2], 1)):
            np.testing.assert_array_equal(got, want)
