"""Each rewrite, as text before and after."""

import numpy as np
import pytest

from sampan import ir, prims
from sampan.passes.pipeline import PASSES

POINTWISE = "{strides = (1, 1), dilations = (1, 1), groups = 1}"


def assert_becomes(before, after):
    """The passes turn one text into the other, and the two compute the same."""
    original, block = (ir.parse(before.replace("POINTWISE", POINTWISE)).block for _ in range(2))
    for run in PASSES:
        run(block)
    expected = ir.parse(after.replace("POINTWISE", POINTWISE)).block
    for text in (block, expected):
        for value in [*text.args, *(result for op in text.walk() for result in op.results)]:
            value.name = None
    assert str(block) == str(expected)
    rng = np.random.default_rng(0)
    feed = [rng.standard_normal(value.shape).astype(value.dtype) for value in block.args]
    for got, want in zip(prims.evaluate(block, feed), prims.evaluate(original, feed), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)


def test_transposes_meet_and_cancel():
    assert_becomes(
        """block(%x: f32[2, 3, 4]) {
          %t = prim.view(%x) {shape = (2, 4, 3), index = (i0, i2, i1)} : f32[2, 4, 3]
          %e = prim.exp(%t) : f32[2, 4, 3]
          %s = prim.reduce(%e) {combine = "add", axes = (2,)} : f32[2, 4, 1]
          %y = prim.view(%s) {shape = (2, 1, 4), index = (i0, i2, 0)} : f32[2, 1, 4]
          cf.yield(%y)
        }""",
        """block(%x: f32[2, 3, 4]) {
          %e = prim.exp(%x) : f32[2, 3, 4]
          %s = prim.reduce(%e) {combine = "add", axes = (1,)} : f32[2, 1, 4]
          cf.yield(%s)
        }""",
    )


def test_a_scale_and_a_shift_fold_into_the_layer_before():
    assert_becomes(
        """block(%x: f32[3, 1]) {
          %w = prim.constant() {value = f32[1, 2](1.0, 2.0)} : f32[1, 2]
          %s = prim.constant() {value = f32[1, 2](3.0, 4.0)} : f32[1, 2]
          %p = prim.matmul(%x, %w) : f32[3, 2]
          %b = prim.add(%p, %w) : f32[3, 2]
          %y = prim.multiply(%s, %b) : f32[3, 2]
          cf.yield(%y)
        }""",
        """block(%x: f32[3, 1]) {
          %w = prim.constant() {value = f32[1, 2](3.0, 8.0)} : f32[1, 2]
          %p = prim.matmul(%x, %w) : f32[3, 2]
          %y = prim.add(%p, %w) : f32[3, 2]
          cf.yield(%y)
        }""",
    )


def test_a_shift_folds_through_padding_by_changing_the_fill():
    assert_becomes(
        """block(%x: f32[1, 20, 2, 1]) {
          %c = prim.constant() {value = f32[1, 1, 1, 1](0.5)} : f32[1, 1, 1, 1]
          %s = prim.add(%x, %c) : f32[1, 20, 2, 1]
          %p = prim.pad(%s) {widths = ((0, 0), (1, 0), (0, 0), (0, 0)), fill = 0.0} : f32[1, 21, 2, 1]
          %w = prim.constant() {value = f32[2, 1, 1, 1](2.0, 4.0)} : f32[2, 1, 1, 1]
          %y = prim.conv(%p, %w) POINTWISE : f32[1, 20, 2, 1]
          cf.yield(%y)
        }""",
        """block(%x: f32[1, 20, 2, 1]) {
          %p = prim.pad(%x) {widths = ((0, 0), (1, 0), (0, 0), (0, 0)), fill = -0.5} : f32[1, 21, 2, 1]
          %w = prim.constant() {value = f32[2, 1, 1, 1](2.0, 4.0)} : f32[2, 1, 1, 1]
          %c = prim.conv(%p, %w) POINTWISE : f32[1, 20, 2, 1]
          %b = prim.constant() {value = f32[1, 1, 1, 1](3.0)} : f32[1, 1, 1, 1]
          %y = prim.add(%c, %b) : f32[1, 20, 2, 1]
          cf.yield(%y)
        }""",
    )


def test_a_sum_moves_to_the_narrow_side_of_a_pointwise_layer():
    assert_becomes(
        """block(%x: f32[1, 3, 3, 1]) {
          %w = prim.constant() {value = f32[1, 1, 1, 2](1.0, 2.0)} : f32[1, 1, 1, 2]
          %c = prim.conv(%x, %w) POINTWISE : f32[1, 3, 3, 2]
          %y = prim.reduce(%c) {combine = "add", axes = (1, 2)} : f32[1, 1, 1, 2]
          cf.yield(%y)
        }""",
        """block(%x: f32[1, 3, 3, 1]) {
          %s = prim.reduce(%x) {combine = "add", axes = (1, 2)} : f32[1, 1, 1, 1]
          %w = prim.constant() {value = f32[1, 1, 1, 2](1.0, 2.0)} : f32[1, 1, 1, 2]
          %y = prim.conv(%s, %w) POINTWISE : f32[1, 1, 1, 2]
          cf.yield(%y)
        }""",
    )


def test_parallel_and_consecutive_layers_merge():
    assert_becomes(
        """block(%x: f32[1, 4, 2, 1]) {
          %p = prim.pad(%x) {widths = ((0, 0), (1, 1), (0, 0), (0, 0)), fill = 0.0} : f32[1, 6, 2, 1]
          %tall = prim.constant() {value = f32[3, 1, 1, 1](1.0, 2.0, 3.0)} : f32[3, 1, 1, 1]
          %one = prim.constant() {value = f32[1, 1, 1, 1](10.0)} : f32[1, 1, 1, 1]
          %a = prim.conv(%p, %tall) POINTWISE : f32[1, 4, 2, 1]
          %b = prim.conv(%x, %one) POINTWISE : f32[1, 4, 2, 1]
          %s = prim.add(%a, %b) : f32[1, 4, 2, 1]
          %y = prim.conv(%s, %one) POINTWISE : f32[1, 4, 2, 1]
          cf.yield(%y)
        }""",
        """block(%x: f32[1, 4, 2, 1]) {
          %p = prim.pad(%x) {widths = ((0, 0), (1, 1), (0, 0), (0, 0)), fill = 0.0} : f32[1, 6, 2, 1]
          %w = prim.constant() {value = f32[3, 1, 1, 1](10.0, 120.0, 30.0)} : f32[3, 1, 1, 1]
          %y = prim.conv(%p, %w) POINTWISE : f32[1, 4, 2, 1]
          cf.yield(%y)
        }""",
    )


def test_an_upsampled_input_is_convolved_while_it_is_small():
    assert_becomes(
        """block(%x: f32[1, 2, 2, 2]) {
          %u = prim.view(%x) {shape = (1, 4, 4, 2), index = (0, i1 // 2, i2 // 2, i3)} : f32[1, 4, 4, 2]
          %w = prim.constant() {value = f32[1, 1, 2, 1](1.0, 2.0)} : f32[1, 1, 2, 1]
          %y = prim.conv(%u, %w) POINTWISE : f32[1, 4, 4, 1]
          cf.yield(%y)
        }""",
        """block(%x: f32[1, 2, 2, 2]) {
          %w = prim.constant() {value = f32[1, 1, 2, 1](1.0, 2.0)} : f32[1, 1, 2, 1]
          %c = prim.conv(%x, %w) POINTWISE : f32[1, 2, 2, 1]
          %y = prim.view(%c) {shape = (1, 4, 4, 1), index = (0, i1 // 2, i2 // 2, 0)} : f32[1, 4, 4, 1]
          cf.yield(%y)
        }""",
    )


@pytest.mark.parametrize("guarded", [False, True])
def test_invariant_work_leaves_a_loop_unless_a_check_protects_it(guarded):
    block = ir.parse("block(%x: f32[s0]) {}").block
    (x,) = block.args

    def body(count, total):
        if guarded:
            prims.require(x.shape[0] - 3, "too short")
        return count < 2, count + 1, total + prims.exp(x)

    with ir.Builder(block) as builder:
        builder.create("cf.yield", prims.loop(prims.constant(True), [prims.constant(0), x], body))
    for run in PASSES:
        run(block)
    assert ("prim.exp" in [op.name for op in block.ops]) != guarded
