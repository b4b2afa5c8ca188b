"""Elementwise functions, arithmetic, comparison, logic and casts."""

import numpy as np
import paddle
from paddle import _C_ops

from ops.table import N, W, booleans, case, floats, integers, legacy_op

SPECIAL = np.array([0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, np.inf, -np.inf, np.nan], "float32")
NONZERO = np.array([-7, -3, -2, -1, 1, 2, 5])


def each(names):
    return lambda *inputs: [getattr(paddle, name)(*inputs) for name in names.split()]


case(
    "unary",
    each("abs square sign exp expm1 erf sin cos atan sinh cosh tanh asinh floor ceil trunc"),
    floats(N, W),
)
case("unary_double", each("abs exp erf sin tanh floor"), floats(N, W, dtype="float64"), tolerance=1e-12)
case("unary_positive", each("sqrt rsqrt reciprocal log log1p log2 log10"), floats(N, W, low=0.01, high=90))
case("unary_unit", each("tan asin acos atanh erfinv"), floats(N, W, low=-0.99, high=0.99))
case("unary_above_one", each("acosh lgamma gammaln digamma"), floats(N, W, low=1, high=30))
case("gamma_of_negatives", each("lgamma digamma"), np.array([-2.5, -1.25, -0.3, 0.01]), tolerance=1e-10)
case("erfinv_ends", paddle.erfinv, np.array([-1, -0.999999, 0, 1e-9, 0.5, 1]), tolerance=1e-9)
case("unary_integers", each("abs sign square"), integers(N, W))
case("unary_integers_become_floats", each("exp log sqrt"), integers(N, W, low=1), formats="pir")
case("unary_special", each("isnan isinf isfinite floor ceil round trunc abs sign"), SPECIAL)
case("unary_scalar", each("exp abs floor logical_not"), floats())
case("unary_empty", each("exp abs floor"), floats(0, 3), formats="pir")
case("log2_of_powers", lambda x: paddle.floor(paddle.log2(x)), 2 ** np.arange(-20, 20, dtype="float32"))
case("rint", lambda x: _C_ops.rint(x), SPECIAL, formats="pir")
case("round_decimals", lambda x: [paddle.round(x, 2), paddle.round(x * 100, -1)], floats(N, W))
case(
    "pow",
    lambda x: [paddle.pow(x, y) for y in (0.0, 1.0, 2.0, 3.0, 0.5, -0.5, -1.0, 2.7)],
    floats(N, W, low=0.1),
)
case("pow_negative_base", lambda x: [paddle.pow(x, y) for y in (2.0, 5.0, -2.0)], floats(N, W))
case("pow_integers", lambda x, y: [x**2, x**5, x**y], integers(N, W), integers(W, low=0, high=6))
case(
    "pow_factor_tensor",
    lambda x, y: legacy_op("pow", {"X": x, "FactorTensor": y}),
    floats(N, 3, low=0.1),
    floats(1),
    formats="legacy",
)
case(
    "scale",
    lambda x, factor: [
        paddle.scale(x, 2.5, 1.0),
        paddle.scale(x, 2.5, 1.0, False),
        paddle.scale(x, factor, -3.0),
        -x,
    ],
    floats(N, W),
    floats(1),
)
case(
    "scale_integers", lambda x: [paddle.scale(x, 3.0, 2.0), paddle.scale(x, 2.5, 1.5), 7 - x], integers(N, W)
)
case(
    "increment",
    lambda i, x: [paddle.increment(i * 2, 3), paddle.increment(x * 2, 0.5)],
    integers(1),
    floats(1),
    formats="legacy translated pir",
)
case(
    "clip",
    lambda x, low: [x.clip(-1, 0.5), x.clip(min=0), x.clip(max=0), x.clip(low, 1.0)],
    floats(N, W),
    floats(1, high=0),
)
case(
    "clip_integers",
    lambda x, y: [x.clip(-3, 4), x.clip(min=0), x.clip(max=2), y.clip(-1, 5)],
    integers(N, W),
    integers(W, dtype="int32"),
)

TYPES = ["bool", "uint8", "int8", "int32", "int64", "float32", "float64"]
case(
    "cast_floats",
    lambda x: [x.cast(dtype) for dtype in TYPES if dtype != "float32"],
    floats(N, W, low=0, high=99),
)
case("cast_negative_floats", lambda x: [x.cast("int32"), x.cast("int64")], floats(N, W, low=-9, high=9))
case(
    "cast_integers",
    lambda x: [x.cast(dtype) for dtype in TYPES if dtype != "int64"],
    integers(N, W, low=-300, high=300),
)
case("cast_booleans", lambda x: [x.cast(dtype) for dtype in TYPES[1:]], booleans(N, W))
case(
    "cast_half",
    lambda x, y: [x.cast("float32") * y, y.cast("float16")],
    floats(N, W, dtype="float16"),
    floats(W),
)


def half_weights(x):
    weights = [
        paddle.create_parameter([3], dtype, default_initializer=paddle.nn.initializer.Constant(1.3))
        for dtype in ("float16", "bfloat16")
    ]
    return [x * weight.cast("float32") for weight in weights]


case("half_weights", half_weights, floats(N, 3), formats="pir")

ARITHMETIC = "add subtract multiply maximum minimum fmax fmin"
COMPARISONS = "equal not_equal less_than less_equal greater_than greater_equal"
case("arithmetic", each(f"{ARITHMETIC} divide heaviside copysign atan2"), floats(N, 3, W), floats(N, 3, W))
case("arithmetic_broadcast", each(f"{ARITHMETIC} divide"), floats(N, 1, W), floats(3, 1))
case("arithmetic_scalars", each(f"{ARITHMETIC} divide"), floats(), floats())
case("arithmetic_integers", each(ARITHMETIC), integers(N, W, dtype="int32"), integers(W, dtype="int32"))
case("arithmetic_booleans", each("add multiply"), booleans(N, W), booleans(W), formats="pir")
case("arithmetic_special", each("maximum minimum fmax fmin"), SPECIAL[:, None], SPECIAL, formats="pir")
case("arithmetic_empty", each("add multiply"), floats(0, 3), floats(3), formats="pir")
case("copysign_zero", paddle.copysign, floats(3, 1), SPECIAL[:-1])
case("heaviside_zero", paddle.heaviside, SPECIAL[:-1], floats(9))
case("elementwise_pow", paddle.pow, floats(N, W, low=0.1), floats(W))
case("division_integers", each("floor_divide remainder"), integers(N, 1, low=-20, high=20), NONZERO)
case(
    "division_floats",
    each("floor_divide remainder"),
    floats(N, 1, low=-20, high=20),
    NONZERO.astype("float32") / 2,
)
case(
    "divide_integers",
    lambda x, y: legacy_op("elementwise_div", {"X": x, "Y": y}),
    integers(W, 1),
    NONZERO,
    formats="legacy",
)
case("true_divide_integers", lambda x, y: x / y, integers(W, 1), NONZERO)
case(
    "trunc_divide",
    lambda x, y: [_C_ops.trunc_divide(x, y), _C_ops.trunc_divide(x.cast("float32"), y.cast("float32"))],
    integers(W, 1),
    NONZERO,
    formats="pir",
)
case(
    "promotion",
    lambda x, y, i: [x + y, y * x, x > y, x * i.sum(), i + 1.5, x * y.sum()],
    floats(N, W),
    floats(W, dtype="float64"),
    integers(W, low=1),
    formats="pir",
)
case("comparisons", each(COMPARISONS), integers(N, W, low=0, high=3), integers(W, low=0, high=3))
case("comparisons_special", each(COMPARISONS), SPECIAL[:7, None], SPECIAL)
case(
    "logic",
    lambda x, y: [*each("logical_and logical_or logical_xor")(x, y), paddle.logical_not(x)],
    booleans(N, W),
    booleans(W),
)
case(
    "logic_numbers",
    lambda x, y: [*each("logical_and logical_or logical_xor")(x, y), paddle.logical_not(x)],
    integers(N, W, low=-1, high=2),
    integers(W, low=-1, high=2),
)
case("bitwise", lambda x, y: [x & y, x | y, x ^ y, ~x], integers(N, W), integers(W))
case("bitwise_booleans", lambda x, y: [x & y, x | y, x ^ y, ~x], booleans(N, W), booleans(W))
for dtype in ("int32", "uint8"):
    case(
        f"shifts_{dtype}",
        lambda x, y: [
            shift(x, y, kind)
            for shift in (paddle.bitwise_left_shift, paddle.bitwise_right_shift)
            for kind in (True, False)
        ],
        integers(W, 1, low=-99 * (dtype == "int32"), high=99, dtype=dtype),
        np.array([0, 1, 3, 7, 31, 40], dtype),
    )
case("add_n", lambda x, y: paddle.add_n([x, y, x]), floats(N, W), floats(N, W))
case(
    "lerp",
    lambda x, y, weight: [paddle.lerp(x, y, weight), paddle.lerp(x, y, 0.3)],
    floats(N, W),
    floats(W),
    floats(N, 1),
    formats="pir",
)
case(
    "lerp_legacy",
    lambda x, y, weight: legacy_op("lerp", {"X": x, "Y": y, "Weight": weight}),
    floats(N, W),
    floats(W),
    floats(1),
    formats="legacy",
)
case("where", paddle.where, booleans(N, W), floats(N, W), floats(N, W))
case(
    "where_broadcast",
    lambda c, x, y: [paddle.where(c, x, y), paddle.where(c, x, 0.5)],
    booleans(N, 1),
    floats(N, W),
    floats(W),
)
case("masked_fill", lambda x, mask: paddle.masked_fill(x, mask, -1e4), floats(N, W), booleans(W))
case(
    "isclose",
    lambda x, y: [
        paddle.isclose(x, y, 0.5, 0.1),
        paddle.allclose(x, y, 0.5, 0.1),
        paddle.allclose(x, y, atol=9.0),
    ],
    floats(N, W),
    floats(N, W),
)
case("isclose_nan", lambda x: [paddle.isclose(x, x), paddle.isclose(x, x, equal_nan=True)], SPECIAL)
case(
    "equal_all",
    lambda x, y: [paddle.equal_all(x, x * 1), paddle.equal_all(x, y), paddle.equal_all(x, x[:1])],
    integers(N, W),
    integers(N, W),
)
