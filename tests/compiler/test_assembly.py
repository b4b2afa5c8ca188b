"""What the kernels of every target look like, whether or not this machine can run them."""

import re

import numpy as np
import pytest
from support.kernels import normal, trace

from sampan import prims
from sampan.base.target import TARGETS
from sampan.compiler import generate_code

MULTIPLY_ADD = re.compile(r"\b(fmla|vfmadd\d+ps|mulps)\b")


def assembly(target):
    rng = np.random.default_rng(0)

    def network(x):
        for window, depth, outputs, groups in [
            (1, 64, 96, 1),
            (5, 1, 96, 96),
            (3, 96, 384, 1),
            (1, 384, 384, 1),
        ]:
            widths = [(0, 0), (window // 2,) * 2, (window // 2,) * 2, (0, 0)]
            weights = prims.constant(normal(rng, window, window, depth, outputs))
            x = prims.conv(prims.pad(x, widths), weights, groups=groups) + normal(rng, outputs)
            x = x * prims.clip(x * (1 / 6) + 0.5, 0, 1)
        smooth = prims.exp(x) + prims.erf(x) + prims.tanh(x) + prims.log(x) + prims.floor(x)
        return prims.reduce(smooth, prims.maximum, [1]), prims.argsort(x)

    block = trace(network, [np.empty((1, 8, 8, 64), "f")], {(0, 0), (0, 1), (0, 2)}, speculate=True)
    return generate_code(block, TARGETS[target], threads=2)[0].module.assembly()


def inner_loops(text):
    """The blocks that branch to their own start, and are mostly multiply-adds."""
    for label, body in re.findall(r"^(\.?LBB\w+):.*\n((?:\t.*\n)+)", text, re.MULTILINE):
        loop, closed, _ = body.partition(label + "\n")
        if closed and len(MULTIPLY_ADD.findall(loop)) >= 32 and not re.search(r"max|div", loop):
            yield loop


@pytest.fixture(scope="module", params=TARGETS)
def compiled(request):
    return request.param, assembly(request.param)


def test_sums_stay_in_registers(compiled):
    target, text = compiled
    if not TARGETS[target].has_fma:
        pytest.skip("SSE2's two-operand instructions cost an occasional spill")
    loops = list(inner_loops(text))
    assert len(loops) >= 4
    spill = r"\bst[rp]\s+q\d" if target == "neon" else r"mov[au]ps\s+%[yz]mm\d+, .*%r[sb]p"
    assert not [loop for loop in loops if re.search(spill, loop)]


def test_vectors_have_the_targets_width_and_neon_multiplies_by_lane(compiled):
    target, text = compiled
    wanted = {"avx512": "%zmm", "avx2": "%ymm", "sse2": "%xmm", "neon": r"fmla\s.*v\d+\.s\[3\]"}[target]
    assert sum(bool(re.search(wanted, loop)) for loop in inner_loops(text)) >= 3


def test_kernels_call_no_library(compiled):
    _, text = compiled
    called = set(re.findall(r"^\s+(?:callq|bl)\s+([A-Za-z_][\w.]*)", text, re.MULTILINE))
    assert called
    assert called <= set(re.findall(r"^([\w.]+):", text, re.MULTILINE))
