"""Each primitive against NumPy or a plain loop: evaluated on static and symbolic shapes, and folded."""

import itertools
import math
import random

import numpy as np
import pytest

from sampan import prims
from sampan.base.dtypes import bool_, f32, i32, i64, u8
from sampan.base.errors import SampanError
from sampan.ir import Block, Builder, TensorType, parse, sizes, verify
from sampan.ir.definitions import definitions


def trace(function, types):
    block = Block(types)
    with Builder(block) as builder:
        builder.create(prims.YIELD.name, [function(*block.args)])
    verify(block)
    return block


def run(function, *arrays, dynamic=()):
    """Trace with the given axes symbolic, then evaluate the block as it comes back from its own text."""
    types = []
    for array in arrays:
        shape = tuple(sizes.fresh_symbol() if axis in dynamic else n for axis, n in enumerate(array.shape))
        types.append(TensorType(shape, array.dtype))
    block = parse(trace(function, types).text(max_elements=None)).block
    return prims.evaluate(block, arrays)[0]


def folded(function, *arrays):
    block = trace(lambda: function(*map(prims.constant, arrays)), [])
    return prims.constant_of(block.yielded[0])


def check(function, expected, *arrays):
    expected = np.asarray(expected)
    for result in (run(function, *arrays), run(function, *arrays, dynamic=[0]), folded(function, *arrays)):
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-6)
        else:
            np.testing.assert_array_equal(result, expected)


def floats(*shape, low=-2.0, high=2.0):
    return np.random.default_rng(shape).uniform(low, high, shape).astype(f32)


def integers(*shape, low=-9, high=9):
    return np.random.default_rng(shape).integers(low, high, shape)


def each(function, dtype, *arrays):
    return np.vectorize(function, [dtype])(*(array.astype(object) for array in arrays))


ON_FLOATS = {"negate": lambda x: -x, "absolute": abs, "rint": round} | {
    name: getattr(math, name)
    for name in (
        "sqrt", "exp", "expm1", "log", "log1p", "erf", "lgamma", "sin", "cos", "tan", "asin", "acos", "atan",
        "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "floor", "ceil", "trunc",
    )
}  # fmt: skip
DOMAINS = dict.fromkeys(["sqrt", "log", "lgamma", "acosh"], (1.0, 5.0))
DOMAINS |= dict.fromkeys(["log1p", "asin", "acos", "atanh"], (-0.9, 0.9))
ON_FLOAT_PAIRS = {"divide": lambda a, b: a / b, "power": pow, "atan2": math.atan2}
ON_INTEGER_PAIRS = {
    "add": int.__add__, "subtract": int.__sub__, "multiply": int.__mul__, "maximum": max, "minimum": min,
    "floor_divide": lambda a, b: a // b if b else 0, "remainder": lambda a, b: a % b if b else 0,
    "bitwise_and": int.__and__, "bitwise_or": int.__or__, "bitwise_xor": int.__xor__,
    "shift_left": int.__lshift__, "shift_right": int.__rshift__,
    "less": int.__lt__, "less_equal": int.__le__, "equal": int.__eq__, "not_equal": int.__ne__,
}  # fmt: skip


def test_every_elementwise_primitive_has_a_case():
    names = {each.short_name for each in definitions.values() if isinstance(each, prims.Elementwise)}
    assert names == {*ON_FLOATS, *ON_FLOAT_PAIRS, *ON_INTEGER_PAIRS, "invert", "where"}


@pytest.mark.parametrize("name", ON_FLOATS)
def test_functions_of_a_float(name):
    low, high = DOMAINS.get(name, (-3.0, 3.0))
    x = floats(4, 5, low=low, high=high)
    check(getattr(prims, name), each(ON_FLOATS[name], f32, x), x)


@pytest.mark.parametrize("name", ON_FLOAT_PAIRS)
def test_functions_of_two_floats(name):
    a, b = floats(4, 1, low=0.1), floats(5)
    check(getattr(prims, name), each(ON_FLOAT_PAIRS[name], f32, a, b), a, b)


@pytest.mark.parametrize("name", ON_INTEGER_PAIRS)
def test_functions_of_two_integers(name):
    a, b = np.arange(-7, 8)[:, None], np.arange(0 if "shift" in name else -3, 4)
    dtype = bool_ if "less" in name or "equal" in name else i64
    check(getattr(prims, name), each(ON_INTEGER_PAIRS[name], dtype, a, b), a, b)


def test_invert_where_and_clip():
    x = floats(3, 4)
    check(lambda x: prims.where(~(x < 0), x, 0.5), np.where(x >= 0, x, np.float32(0.5)), x)
    check(lambda x: prims.clip(x, -1, 0.25), np.clip(x, -1, 0.25), x)


def test_casts_truncate_and_overflow_as_x86_does():
    x = np.array([1.9, -1.9, 300.0, 3e10, np.nan], f32)
    check(lambda x: prims.cast(x, i32), np.array([1, -1, 300, -(2**31), -(2**31)], i32), x)
    check(lambda x: prims.cast(x, u8), np.array([1, 255, 44, 0, 0], u8), x)
    check(lambda x: prims.cast(x, bool_), [True] * 5, x)


def random_view(rng, shape):
    """One step of data movement, for a value and for an array."""
    axis = rng.randrange(len(shape))
    match rng.randrange(4):
        case 0:
            order = rng.sample(range(len(shape)), len(shape))
            return lambda x: prims.transpose(x, order), lambda x: x.transpose(order)
        case 1:
            start, step = rng.randrange(shape[axis]), rng.choice([1, 2, -1])
            kept = list(range(shape[axis]))[start::step]
            return lambda x: prims.narrow(x, axis, start, len(kept), step), lambda x: x.take(kept, axis)
        case 2:
            return lambda x: prims.broadcast_to(x, (2, *x.shape)), lambda x: np.stack([x, x])
    rest, new = math.prod(shape), []
    for _ in range(rng.randrange(4)):
        new.append(rng.choice([d for d in range(1, rest + 1) if rest % d == 0]))
        rest //= new[-1]
    new.insert(rng.randint(0, len(new)), -1)
    return lambda x: prims.reshape(x, new), lambda x: x.reshape(new)


@pytest.mark.parametrize("seed", range(10))
def test_chains_of_views_compose_into_one(seed):
    rng = random.Random(seed)
    for _ in range(20):
        shape = [rng.choice([1, 2, 3, 4, 6]) for _ in range(rng.randint(1, 4))]
        x = expected = np.arange(math.prod(shape)).reshape(shape)
        steps = []
        for _ in range(rng.randint(1, 4)):
            on_value, on_array = random_view(rng, expected.shape)
            steps.append(on_value)
            expected = on_array(expected)

        def chain(value, steps=steps):
            for step in steps:
                value = step(value)
            assert prims.constant_of(value) is not None or not value.defining_op or is_one_view(value)
            return value

        check(chain, expected, x)
        dynamic = [axis for axis in range(x.ndim) if rng.random() < 0.6]
        np.testing.assert_array_equal(run(chain, x, dynamic=dynamic), expected)


def is_one_view(value):
    return value.defined_by(prims.VIEW) and not value.defining_op.operand(0).defined_by(prims.VIEW)


def test_a_reshape_and_its_inverse_cancel():
    shape = (sizes.fresh_symbol(1), 8, sizes.fresh_symbol(1), sizes.fresh_symbol(1))
    block = trace(
        lambda x: prims.reshape(prims.reshape(x, [shape[0], 8, -1]), shape), [TensorType(shape, f32)]
    )
    assert block.yielded == block.args


def test_empty_tensors_reshape():
    x = np.empty((0, 6), f32)
    check(lambda x: prims.reshape(x, [-1, 2, 3]), x.reshape(0, 2, 3), x)


@pytest.mark.parametrize(("a", "b"), list(itertools.product([0, 1, 3], repeat=2)))
def test_unproved_sizes_broadcast_as_numpy_does(a, b):
    x, y = floats(a), floats(b) + 1
    if a == b or 1 in (a, b):
        np.testing.assert_array_equal(run(prims.add, x, y, dynamic=[0]), x + y, strict=True)
    else:
        with pytest.raises(SampanError, match=f"sizes {a} and {b} do not broadcast"):
            run(prims.add, x, y, dynamic=[0])


def test_indices_and_full():
    x = integers(3, 4)
    expected = x + np.arange(3)[:, None] * 4 + np.arange(4) // 2 + 7
    check(
        lambda x: x + prims.indices(x.shape, lambda i, j: i * 4 + j // 2) + prims.full([4], 7, i64),
        expected,
        x,
    )


def test_shape_arithmetic_folds_into_sizes():
    n = sizes.fresh_symbol(1)
    with Builder(Block()):
        shape = prims.from_sizes([n, 6])
        count = prims.reduce(shape, prims.multiply, [0])
        last = prims.gather(shape, prims.constant([1]))
        joined = prims.concat([count // 2, prims.cast(prims.cast(shape, i32), i64) % 4, -last], 0)
        assert prims.read_sizes(joined) == [3 * n, n % 4, 2, -6]
        assert not any(op.name == prims.READ_SIZE.name for op in Builder.current().block.ops)


@pytest.mark.parametrize("name", ["floor_divide", "remainder"])
@pytest.mark.parametrize("divisor", [-2, 2])
def test_folded_division_by_a_size_means_what_the_primitive_does(name, divisor):
    def divide(x):
        result = getattr(prims, name)(prims.from_sizes([7]), prims.from_sizes([x.shape[0] - 2]))
        return prims.maximum(result, -2)  # Which folds away if the quotient is taken to be positive.

    assert run(divide, floats(divisor + 2), dynamic=[0]) == max(ON_INTEGER_PAIRS[name](7, divisor), -2)


def test_large_results_are_not_folded():
    with Builder(Block()):
        assert prims.constant_of(prims.full([1000, 1000], 1, f32)) is None


def test_concat_stack_and_pad():
    a, b = floats(2, 3), floats(2, 1)
    check(lambda a, b: prims.concat([a, b, a], -1), np.hstack([a, b, a]), a, b)
    check(lambda a: prims.stack([a, -a], 1), np.stack([a, -a], 1), a)
    check(
        lambda a: prims.pad(a, [(1, 0), (2, 1)], -np.inf),
        np.pad(a, [(1, 0), (2, 1)], constant_values=-np.inf),
        a,
    )


def test_gather():
    x, rows, columns = floats(4, 3, 2), np.array([[3], [0]]), np.array([2, 2, 0])
    check(prims.gather, x[rows, columns], x, rows, columns)
    for position in (-1, 4):
        with pytest.raises(SampanError, match="out of range"):
            run(prims.gather, x, np.array([position]))


@pytest.mark.parametrize("combine", ["replace", "add", "multiply", "maximum", "minimum"])
def test_scatter_applies_updates_in_turn(combine):
    x, rows, updates = integers(4, 2), np.array([1, 3, 1]), integers(3, 2)
    expected = x.copy()
    for row, update in zip(rows, updates):
        expected[row] = update if combine == "replace" else getattr(np, combine)(expected[row], update)
    check(lambda *operands: prims.scatter(*operands, combine), expected, x, rows, updates)


@pytest.mark.parametrize("name", ["add", "multiply", "maximum", "minimum"])
def test_reduce_and_scan(name):
    x, combine, ufunc = floats(3, 4, 5), getattr(prims, name), getattr(np, name)
    check(lambda x: prims.reduce(x, combine, [0, -1], keep=False), ufunc.reduce(x, (0, 2)), x)
    check(lambda x: prims.scan(x, combine), ufunc.accumulate(x, -1), x)
    nothing = {"add": 0, "multiply": 1, "maximum": -np.inf, "minimum": np.inf}[name]
    check(lambda x: prims.reduce(x, combine, [0]), np.full((1, 2), nothing, f32), floats(0, 2))


def test_mean_and_arg_extreme():
    x = np.array([[1, 5, 5, 0], [2, np.nan, 9, np.nan]], f32)
    check(lambda x: prims.mean(x, [0]), x.mean(0, keepdims=True), x)
    check(lambda x: prims.arg_extreme(x, prims.maximum, 1, keep=False), x.argmax(1), x)


def test_matmul_broadcasts_its_batch():
    a, b = floats(2, 1, 3, 4), floats(5, 4, 2)
    check(prims.matmul, np.einsum("axik,bkj->abij", a, b), a, b)


@pytest.mark.parametrize(
    ("strides", "dilations", "groups"), [((1, 1), (1, 1), 1), ((2, 1), (1, 2), 2), ((1, 3), (2, 1), 4)]
)
def test_conv(strides, dilations, groups):
    x, w = floats(2, 7, 8, 4), floats(3, 2, 4 // groups, 8)
    reach = (2 * dilations[0] + 1, dilations[1] + 1)
    windows = np.lib.stride_tricks.sliding_window_view(x, reach, (1, 2))
    windows = windows[:, :: strides[0], :: strides[1], :, :: dilations[0], :: dilations[1]]
    parts = zip(np.split(windows, groups, 3), np.split(w, groups, 3))
    expected = np.concatenate([np.einsum("nyxcij,ijco->nyxo", *part) for part in parts], -1)
    check(lambda x: prims.conv(x, prims.constant(w), strides, dilations, groups), expected, x)


def test_pool():
    x = floats(2, 7, 6, 3)
    expected = np.lib.stride_tricks.sliding_window_view(x, (3, 2), (1, 2))[:, ::2, ::2].max((-1, -2))
    check(lambda x: prims.pool(x, prims.maximum, [3, 2], [2, 2]), expected, x)
    with pytest.raises(SampanError, match="a window of 3 does not fit in 2"):
        run(lambda x: prims.pool(x, prims.maximum, [3, 2], [2, 2]), x[:, :2], dynamic=[1])


def test_argsort_keeps_ties_in_order_and_puts_nan_last():
    x = np.array([2, np.nan, 1, 2, 1], f32)
    check(prims.argsort, [2, 4, 0, 3, 1], x)
    check(lambda x: prims.argsort(x, 4, descending=True), [1, 0, 3, 2], x)


def test_nms_drops_overlapping_and_weak_boxes():
    boxes = np.array([[[0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 30, 30], [40, 40, 50, 50]]], f32)
    scores = np.array([[[0.8, 0.9, 0.5, 0.05], [0.9, 0.8, 0.0, 0.95]]], f32)
    expected = [[[1, 2, -1, -1], [3, 0, -1, -1]]]
    check(lambda *both: prims.nms(*both, 4, min_score=0.1, max_overlap=0.5), expected, boxes, scores)


def test_nonzero_has_a_size_that_depends_on_data():
    for mask in ([0, 1, 1, 0, 1], [0, 0]):
        result = run(prims.nonzero, np.array(mask, bool), dynamic=[0])
        np.testing.assert_array_equal(result, np.flatnonzero(mask), strict=True)


def test_branches_may_differ_in_size():
    def pick(flag, x):
        return prims.branch(flag, lambda: [prims.concat([x, x], 0)], lambda: [-x])[0]

    x = floats(3)
    np.testing.assert_array_equal(run(pick, np.array(True), x), np.tile(x, 2))
    np.testing.assert_array_equal(run(pick, np.array(False), x), -x)


@pytest.mark.parametrize("passes", [0, 3])
def test_a_loop_may_grow_its_state(passes):
    def repeat(count, x):
        return prims.loop(count > 0, [count, x], lambda k, y: [k > 1, k - 1, prims.concat([y, x], 0)])[1]

    x = floats(2)
    np.testing.assert_array_equal(run(repeat, np.array(passes), x), np.tile(x, passes + 1))


def rolled(x, shift):
    return np.roll(x, shift)


def test_a_host_function_gets_sizes_as_integers():
    x = floats(6)
    result = run(lambda x: prims.host(rolled, [x], x.tensor_type, shift=x.shape[0] // 3), x, dynamic=[0])
    np.testing.assert_array_equal(result, np.roll(x, 2))
