"""The pattern driver and the pass manager."""

import functools
import io

import pytest

from sampan import prims
from sampan.base.errors import SampanError
from sampan.ir import Declined, PassManager, apply_patterns, parse, rewrite

BEFORE = """\
block(%x: f32[2]) {
  %0 = prim.exp(%x) : f32[2]
  %1 = prim.exp(%x) : f32[2]
  %product = prim.multiply(%0, %1) : f32[2]
  %y = prim.log(%product) : f32[2]
  cf.yield(%y)
}"""
AFTER = """\
block(%x: f32[2]) {
  %y = prim.add(%x, %x) : f32[2]
  cf.yield(%y)
}"""


@rewrite(prims.log)
def split_log(op):
    product = op.operand(0).defined_by(prims.multiply)
    if product is None:
        return None
    logs = [prims.log(factor) for factor in product.operands]
    return prims.add(*logs) if product.result().has_one_use else Declined("the product is needed too")


@rewrite(prims.log)
def cancel_exp(op):
    inner = op.operand(0).defined_by(prims.exp)
    return inner and inner.operand(0)


def simplify(block):
    apply_patterns(block, [split_log, cancel_exp])


def test_patterns_apply_to_what_other_patterns_build():
    block, log = parse(BEFORE).block, []
    assert apply_patterns(block, [split_log, cancel_exp], log) == 3
    assert str(block) == AFTER
    assert [event.pattern for event in log] == ["split_log", "cancel_exp", "cancel_exp"]


def test_declining_logs_the_reason_and_leaves_nothing_behind():
    text = BEFORE.replace("cf.yield(%y)", "cf.yield(%y, %product)")
    block, log = parse(text).block, []
    assert apply_patterns(block, [split_log, cancel_exp], log) == 0
    assert str(block) == text
    assert list(map(str, log)) == ["split_log declined prim.log (y): the product is needed too"]


def test_patterns_reach_into_regions():
    text = "block(%x: f32[]) {{ test.region() block {{ {} }} }}"
    block = parse(text.format("%0 = prim.exp(%x) : f32[] %1 = prim.log(%0) : f32[] cf.yield(%1)")).block
    simplify(block)
    assert str(block) == str(parse(text.format("cf.yield(%x)")))


def test_passes_run_in_order_and_are_timed():
    manager, seen = PassManager([functools.partial(simplify)], verify=True), []

    @manager.add
    def look(block):
        seen.append(str(block))

    timings = manager.run(parse(BEFORE).block)
    assert seen == [AFTER]
    assert [(t.name, t.ops_before, t.ops_after) for t in timings] == [("simplify", 5, 2), ("look", 2, 2)]
    assert manager.report().splitlines()[1].endswith("5 -> 2")


def test_dumps_go_to_a_folder_or_a_stream(tmp_path):
    PassManager([simplify], dump=tmp_path / "dumps").run(parse(BEFORE).block)
    dumps = {path.name: path.read_text() for path in sorted((tmp_path / "dumps").iterdir())}
    assert {name: str(parse(text)) for name, text in dumps.items()} == {
        "00-input.ir": BEFORE,
        "01-simplify.ir": AFTER,
    }
    PassManager([simplify], dump=(stream := io.StringIO())).run(parse(BEFORE).block)
    assert stream.getvalue() == "".join(dumps.values())


def test_a_folder_that_cannot_be_made_is_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SampanError, match="cannot dump the IR"):
        PassManager(dump=tmp_path / "file").run(parse(BEFORE))


def test_verification_names_the_pass_at_fault():
    def reorder(program):
        program.block.first.move_before(program.block.last)

    with pytest.raises(SampanError, match=r"invalid after the pass reorder: prim\.multiply: operand 0"):
        PassManager([reorder], verify=True).run(parse(BEFORE))


def test_an_exception_says_which_pass_raised_it():
    with pytest.raises(AttributeError) as caught:
        PassManager([simplify]).run(parse(BEFORE))
    assert caught.value.__notes__ == ["(in the pass simplify)"]
