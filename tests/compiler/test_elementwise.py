"""Each elementwise primitive on each type, at its awkward values, and the stated errors of vector maths."""

import numpy as np
import pytest
from support.kernels import HOST, build, check, trace

from sampan import SampanError, prims
from sampan.base.dtypes import COMPUTE_DTYPES
from sampan.base.target import runnable_targets

FLOATS = [
    0,
    -0.0,
    1,
    -1,
    0.5,
    -0.5,
    1.5,
    2.5,
    -2.5,
    3,
    -7.25,
    1e-20,
    90,
    -110,
    1e10,
    -3e30,
    np.inf,
    -np.inf,
    np.nan,
]
targets = pytest.mark.parametrize("target", runnable_targets().values(), ids=runnable_targets())


def awkward(dtype):
    if dtype.kind in "fb":
        return np.array(FLOATS).astype(dtype)
    limits = np.iinfo(dtype)
    return np.array([0, 1, -1, 2, -2, 3, 7, -7, 31, 64, 100, limits.min, limits.max]).astype(dtype)


@targets
@pytest.mark.parametrize("dtype", COMPUTE_DTYPES, ids=str)
def test_every_primitive_at_awkward_values(dtype, target):
    feed = [grid.ravel() for grid in np.meshgrid(awkward(dtype), awkward(dtype))]
    names = []

    def everything(a, b):
        results = {f"cast to {other}": prims.cast(a, other) for other in COMPUTE_DTYPES}
        results["where"] = prims.where(a < b, a, b)
        for primitive in set(prims.ELEMENTWISE) - {prims.CAST, prims.WHERE}:
            try:
                results[primitive.name] = primitive(*[a, b][: getattr(primitive.evaluate, "nin", 1)])
            except SampanError:
                continue
        names[:] = sorted(results)
        return [results[name] for name in names]

    compiled = build(everything, feed, target=target).run(feed, 1)
    assert len(names) > 18
    for name, got, want in zip(names, compiled, prims.evaluate(trace(everything, feed), feed)):
        if want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=1e-6, atol=2e-38, err_msg=name)
        else:
            np.testing.assert_array_equal(got, want, err_msg=name)


@targets
@pytest.mark.parametrize(
    ("name", "bound"),
    [("exp", 3e-7), ("log", 3e-7), ("log1p", 5e-7), ("tanh", 5e-7), ("erf", 7e-7), ("expm1", 1e-6)],
)
def test_vector_maths_meets_its_stated_error(name, bound, target):
    magnitudes = np.concatenate([np.geomspace(1e-30, 86, 50_000), np.linspace(0.001, 12, 200_000)])
    x = np.concatenate([magnitudes, -magnitudes]).astype("f")
    x = x[x > {"log": 0, "log1p": -1}.get(name, -np.inf)]
    primitive = getattr(prims, name)
    (got,) = build(primitive, [x], target=target).run([x], 1)
    np.testing.assert_allclose(got, primitive.evaluate(x.astype("f8")), rtol=bound)


def test_saturating_functions_reach_their_limits_exactly():
    x = np.array([-1e9, -30, 30, 1e9], "f")
    for got in build(lambda x: [prims.tanh(x), prims.erf(x)], [x]).run([x], 1):
        assert got.tolist() == [-1, -1, 1, 1]


def test_long_sums_stay_accurate():
    x = np.full((3_000_000, 2), 0.1, "f")
    check(lambda x: [prims.mean(x, [0]), prims.mean(x, [0, 1])], [x], dynamic={(0, 0)}, tolerance=5e-5)


def test_a_long_chain_of_maps_is_cut_into_kernels():
    def chain(x):
        for step in range(1500):
            x = prims.absolute(x) - 1 / (step + 1)
        return x

    check(chain, [np.linspace(-9, 9, 37, dtype="f")], target=HOST)
