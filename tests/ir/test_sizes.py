"""The symbolic algebra against Python's integers, on seeded random expressions."""

import itertools
import operator
import random

import numpy as np
import pytest

from sampan.ir import Expr, parse, sizes

n, m, s, v = (sizes.symbol(name) for name in ("n", "nm", "s", "v"))
i, j = sizes.axis_symbol(0), sizes.axis_symbol(1)
SYMBOLS = {"n": range(1, 12), "nm": range(1, 5), "s": range(9), "v": range(-9, 10)}
INDICES = {"i0": range(9), "i1": range(9), "n": range(1, 6)}
SEEDS = range(8)

ON_SIZES = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
}
ON_INTEGERS = ON_SIZES | {"min": min, "max": max}
ON_SIZES |= {"min": sizes.minimum, "max": sizes.maximum}


def random_tree(rng, names, depth=3):
    """An integer, a symbol's name, or `(operator, left, right)`. Divisors are positive or constant."""
    if depth == 0 or rng.random() < 0.15:
        return rng.choice([*names, *names, rng.randint(-6, 9)])
    kind = rng.choice([*ON_SIZES, "+", "//"])
    left, right = (random_tree(rng, names, depth - 1) for _ in range(2))
    if kind in ("//", "%"):
        right = rng.choice([2, 3, 4, 6, -2, -3, "n", ("*", "n", 2), ("+", "n", 1), ("max", right, 1)])
    return kind, left, right


def fold(tree, operators, leaves):
    if isinstance(tree, tuple):
        return operators[tree[0]](fold(tree[1], operators, leaves), fold(tree[2], operators, leaves))
    return leaves[tree] if isinstance(tree, str) else tree


def cases(seed, ranges=SYMBOLS, count=120):
    """Each random expression as a size, with points at which its value is known."""
    rng = random.Random(seed)
    for _ in range(count):
        tree = random_tree(rng, list(ranges))
        points = [{name: rng.choice(values) for name, values in ranges.items()} for _ in range(6)]
        points.append({name: values[0] for name, values in ranges.items()})
        size = fold(tree, ON_SIZES, {name: sizes.symbol(name) for name in ranges})
        yield size, [(point, fold(tree, ON_INTEGERS, point)) for point in points]


@pytest.mark.parametrize("seed", SEEDS)
def test_normal_form_keeps_the_value_within_its_bounds(seed):
    for size, known in cases(seed):
        low, high = sizes.bounds(size)
        for point, value in known:
            assert sizes.evaluate(size, point) == value, (size, point)
            assert sizes.substitute(size, point) == value, (size, point)
            assert low <= value <= high, (size, point)


@pytest.mark.parametrize("seed", SEEDS)
def test_ring_laws_hold_as_equalities(seed):
    found = [size for size, _ in cases(seed, count=90)]
    for a, b, c in zip(found[::3], found[1::3], found[2::3]):
        assert a * (b + c) == c * a + a * b
        assert (a + b) - a == b
        assert hash(a * b) == hash(b * a)
        assert type(a - a) is int


@pytest.mark.parametrize("seed", SEEDS)
def test_substitution_replaces_all_symbols_at_once(seed):
    replacements = {"n": m + s, "nm": n, "s": n * m // 2, "v": s - v}
    for size, known in cases(seed, count=60):
        replaced = sizes.substitute(size, replacements)
        for point, _ in known:
            inner = {name: sizes.evaluate(new, point) for name, new in replacements.items()}
            assert sizes.evaluate(replaced, point) == sizes.evaluate(size, inner), (size, point)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("extents", [(2, 3), (n, 4), (2 * n, n)], ids=str)
def test_simplify_keeps_the_value_at_every_index_in_range(seed, extents):
    for size, _ in cases(seed, INDICES, count=60):
        simple = sizes.simplify(size, dict(zip(["i0", "i1"], extents)))
        for count in (1, 2, 5):
            rows, columns = np.indices([sizes.evaluate(extent, {"n": count}) for extent in extents])
            point = {"i0": rows, "i1": columns, "n": count}
            assert np.all(sizes.evaluate(simple, point) == sizes.evaluate(size, point)), (size, count)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_coefficient_is_the_growth_for_each_step(seed):
    for size, known in cases(seed, INDICES):
        if (slope := sizes.coefficient(size, i)) is not None:
            for point, value in known:
                further = sizes.evaluate(size, point | {"i0": point["i0"] + 1})
                assert further - value == sizes.evaluate(slope, point), size


@pytest.mark.parametrize("seed", SEEDS)
def test_sizes_print_and_parse_back(seed):
    for size, _ in cases(seed):
        (op,) = parse(f"block {{ test.op() {{size = {size}}} }}").block.ops
        assert op.attrs["size"] == size


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ((6 * n + 3) // 3, 2 * n + 1),
        ((n * m + n) // n, m + 1),
        (((n + 1) // 2 + 1) // 2, (n + 3) // 4),
        ((4 * n + 2) // 8, n // 2),
        (n // 4 * 4 + n % 4, n),
        (sizes.ceildiv(32 * n, 32), n),
        (sizes.minimum(n, n + s, n + 3), n),
        (sizes.maximum(n, 1), n),
        (sizes.minimum(sizes.minimum(n, 7), m), sizes.minimum(m, n, 7)),
        (abs(-s), s),
        (sizes.simplify((i * n + j) // n, {"i0": m, "i1": n}), i),
        (sizes.simplify((i * 4 + j) % 4, {"i0": m, "i1": 4}), j),
    ],
    ids=str,
)
def test_identities_that_shapes_rely_on(size, expected):
    assert size == expected


def test_only_what_always_holds_is_proved():
    assert sizes.at_least(n * m, 1)
    assert sizes.at_least(n + s, n)
    assert not sizes.at_least(s, 1)
    assert not sizes.at_least(v, 0)
    assert not sizes.at_least(n, m)


def test_numpy_integers_mix_with_sizes():
    for a, b in itertools.permutations([n, np.int64(3)]):
        assert isinstance(a * b, Expr)
        assert a + b == n + 3


def test_fresh_symbols_avoid_the_names_in_parsed_text():
    serial = int(sizes.fresh_symbol(1).text[1:])
    (argument,) = parse(f"block(%x: f32[n{serial + 1}, n{serial + 2}]) {{}}").block.args
    assert sizes.fresh_symbol(1) not in argument.shape
