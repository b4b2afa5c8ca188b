"""Lowering, on programs written as text: what Paddle's exporters cannot be made to write, and bad input."""

import numpy as np
import pytest
from support.legacy_programs import LegacyProgram

from sampan import SampanError, prims
from sampan.formats.loading import load
from sampan.ir import Value, parse
from sampan.ops import Ints, lower, op

X = np.arange(6, dtype="float32").reshape(2, 3)
FEED = '%x = pd_op.data() {name = "x"} : f32[-1, 3]'


def program(body, *fetches):
    ends = "\n".join(f'builtin.shadow_output(%{name}) {{output_name = "out_{name}"}}' for name in fetches)
    return parse(f"block {{\n{FEED}\n{body}\n{ends}\n}}")


def run(body, *fetches, x=X):
    return prims.evaluate(lower(program(body, *fetches)).block, [x])


def full(name, value, dtype="float32", shape=(1,)):
    attributes = f"shape = {list(shape)}, value = {float(value)}, dtype = {dtype}"
    return f"%{name} = pd_op.full() {{{attributes}}} : {dtype[0]}{dtype[-2:]}{list(shape)}\n"


def ints(name, *values):
    return f"%{name} = pd_op.full_int_array() {{value = {list(values)}, dtype = int64}} : i64[-1]\n"


def names_of(lowered):
    return [each.name for each in lowered.block.walk()]


def test_an_in_place_op_changes_later_readers_only():
    body = """
        %y = pd_op.square(%x) : f32[-1, 3]
        %before = pd_op.assign(%y) : f32[-1, 3]
        %once = pd_op.add_(%y, %x) : f32[-1, 3]
        %twice = pd_op.add_(%once, %x) : f32[-1, 3]
    """
    before, after = run(body, "before", "y")
    assert np.array_equal(before, X * X) and np.array_equal(after, X * X + 2 * X)
    (snapshot,) = prims.evaluate(lower(program(body), fetch=["once"]).block, [X])
    assert np.array_equal(snapshot, X * X + X)


TWO_FEEDS = """
    %z = pd_op.data() {name = "z"} : f32[-1, 3]
    %a = pd_op.exp(%x) {struct_name = "/Net/Head/"} : f32[-1, 3]
    %b = pd_op.transpose(%a) {perm = [1, 0]} : f32[3, -1]
    %c = pd_op.unheard_of(%z) : f32[-1, 3]
"""


def test_a_fetch_drops_the_ops_and_feeds_that_it_does_not_need():
    source = program(TWO_FEEDS, "b")
    text = str(source)
    assert [port.name for port in lower(source).feeds] == ["x", "z"]
    lowered = lower(source, fetch=["a"])
    assert [port.name for port in lowered.feeds + lowered.fetches] == ["x", "a"]
    assert names_of(lowered) == ["prim.exp", "cf.yield"]
    assert str(source) == text


def test_primitives_know_where_they_came_from():
    exp = lower(program(TWO_FEEDS, "b")).block.ops[0]
    assert exp.origins == (("pd_op.exp", "/Net/Head/", ("a",)),)
    assert exp.result().aliases == ("a", "b")


def test_a_misspelt_fetch_gets_a_hint():
    with pytest.raises(SampanError, match=r"cannot fetch 'out_bb'.*did you mean 'out_b'"):
        lower(program(TWO_FEEDS, "b"), fetch=["out_bb"])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%y = pd_op.unheard_of(%x)", "pd_op.unheard_of: this op is not supported"),
        ("%y = pd_op.add(%x)", "pd_op.add: operand 1, `y`, is missing"),
        ("%y = pd_op.exp(%x, %x)", r"expected 1 operands \(x\), got 2"),
        ("%y = pd_op.transpose(%x)", "the attribute `perm` is missing"),
        ('%y = pd_op.transpose(%x) {perm = "no"}', "`perm` must be int array, got 'no'"),
        (
            '%y = pd_op.transpose(%x) {perm = [0, 5], struct_name = "/Net/"}',
            "pd_op.transpose at /Net/: axis 5 is out of range",
        ),
        ("%y = pd_op.stack(%x)", "`x` takes tensors, not tensor"),
        ("%y = pd_op.cast(%x) {dtype = complex64}", "the element type complex64 is not supported"),
        (ints("s", -1, -1) + "%y = pd_op.reshape(%x, %s)", "only one size can be -1"),
        (
            ints("s", 7) + "%y = pd_op.slice(%x, %s, %s) {axes = [1], decrease_axis = [1]}",
            "index 7 is out of range",
        ),
        (
            ints("s", 1) + "%y = pd_op.roll(%x, %s) {axis = [0, 1]}",
            "pd_op.roll: its operands and attributes do not fit",
        ),
        (
            "%n = pd_op.numel(%x) : i64[]\n%y = pd_op.sum(%x, %n)",
            "`axis` must be known when the model is compiled",
        ),
    ],
)
def test_a_malformed_op_is_named(body, message):
    with pytest.raises(SampanError, match=message):
        lower(program(f"{body} : f32[1]", "y"))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (ints("s", 4, -1) + "%y = pd_op.reshape(%x, %s)", "pd_op.reshape: cannot reshape 6 elements into 4"),
        (
            ints("s", 2) + "%y = pd_op.slice(%x, %s, %s) {axes = [0], decrease_axis = [0]}",
            "index 2 is out of range for an axis of size 2",
        ),
        (ints("s", 0) + "%y = pd_op.squeeze(%x, %s)", "cannot squeeze an axis of size 2"),
        (ints("i", 2) + "%y = pd_op.index_select(%x, %i)", "pd_op.index_select: an index is out of range"),
        (
            ints("n", 5) + "%i = pd_op.cast(%x) {dtype = int64} : i64[-1, 3]\n%y = pd_op.one_hot(%i, %n)",
            "pd_op.one_hot: an index is out of range",
        ),
        (ints("k", 3) + "%y = pd_op.topk(%x, %k) {axis = 0}", "cannot take 3 of 2 elements"),
        (
            "%ok = pd_op.all(%x) : bool[]\npd_op.assert(%ok)\n%y = pd_op.exp(%x)",
            "an assertion in the model failed",
        ),
    ],
)
def test_bad_data_is_an_error_when_the_model_runs(body, message):
    lowered = lower(program(f"{body} : f32[1]", "y"))
    with pytest.raises(SampanError, match=message):
        prims.evaluate(lowered.block, [X])


def test_shape_arithmetic_leaves_nothing_to_run():
    body = (
        ints("zero", 0)
        + ints("one", 1)
        + full("three", 3, "int32", ())
        + """
        %shape = pd_op.shape64(%x) : i64[2]
        %rows = pd_op.slice(%shape, %zero, %one) {axes = [0], decrease_axis = [0]} : i64[]
        %narrow = pd_op.cast(%rows) {dtype = int32} : i32[]
        %sizes = builtin.combine(%three, %narrow) : vec<i32[], i32[]>
        %target = pd_op.stack(%sizes) : i32[2]
        %y = pd_op.reshape(%x, %target) : f32[3, -1]
    """
    )
    lowered = lower(program(body, "y"))
    assert lowered.fetches[0].shape == (3, lowered.feeds[0].shape[0])
    assert "prim.read_size" not in names_of(lowered)


BOUNDS = [-9, -4, -1, 0, 1, 3, 4, 9]


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_slices_are_pythons_for_bounds_known_only_at_run_time(step):
    body = (
        ints("step", step)
        + """
        %start = pd_op.data() {name = "start"} : i64[1]
        %end = pd_op.data() {name = "end"} : i64[1]
        %read = pd_op.strided_slice(%x, %start, %end, %step) {axes = [0]} : f32[-1, 3]
        %new = pd_op.square(%read) : f32[-1, 3]
        %written = pd_op.set_value_with_tensor(%x, %new, %start, %end, %step) {axes = [0]} : f32[-1, 3]
    """
    )
    lowered = lower(program(body, "read", "written"))
    assert "prim.scatter" not in names_of(lowered)
    for rows in (0, 1, 4):
        x = np.arange(2, 2 + rows * 3, dtype="float32").reshape(rows, 3)
        for start in BOUNDS:
            for end in BOUNDS:
                read, written = prims.evaluate(lowered.block, [x, np.array([start]), np.array([end])])
                expected = x.copy()
                expected[start:end:step] **= 2
                assert np.array_equal(read, x[start:end:step]) and np.array_equal(written, expected)


def loop(state, initial, step, results):
    """Three passes of `step`, which defines `%next`, over a state called `%state`."""
    return (
        full("i0", 0, "int64")
        + full("limit", 3, "int64")
        + f"""
        {initial}
        %go = pd_op.less_than(%i0, %limit) : bool[1]
        %count, %{results} = pd_op.while(%go, %i0, %initial) : i64[1], {state}
        block(%i : i64[1], %state : {state}) {{
            {step}
            %i1 = pd_op.increment(%i) : i64[1]
            %again = pd_op.less_than(%i1, %limit) : bool[1]
            cf.yield(%again, %i1, %next)
        }}
    """
    )


def test_a_placeholder_takes_the_type_that_the_body_yields():
    step = "%f = pd_op.cast(%i) {dtype = float32} : f32[1]\n%next = pd_op.multiply(%x, %f) : f32[-1, 3]"
    lowered = lower(program(loop("f32[-1, 3]", full("initial", 1.77113e27, "float64"), step, "y"), "y"))
    assert lowered.fetches[0][1:] == lowered.feeds[0][1:]
    assert np.array_equal(prims.evaluate(lowered.block, [X])[0], X * 2)


def test_a_state_that_gains_rank_by_broadcasting_keeps_its_value():
    (y,) = run(
        loop("f32[-1, 3]", full("initial", 10), "%next = pd_op.add(%state, %x) : f32[-1, 3]", "y"), "y"
    )
    assert np.array_equal(y, 10 + 3 * X)


def test_a_state_that_never_settles_is_an_error():
    step = ints("axis", 0) + "%next = pd_op.unsqueeze(%state, %axis) : f32[1]"
    with pytest.raises(SampanError, match="change their rank or type on every pass"):
        run(loop("f32[1]", full("initial", 1), step, "y"), "y")


def test_unneeded_state_is_not_carried_and_inner_values_cannot_be_fetched():
    source = program(loop("f32[1]", full("initial", 1), "%next = pd_op.exp(%state) : f32[1]", "y"), "count")
    assert "prim.exp" not in names_of(lower(source))
    with pytest.raises(SampanError, match="only inside a loop or a branch"):
        lower(source, fetch=["next"])


def test_an_array_of_growing_tensors_is_loop_state():
    start = (
        full("axis", 1, "int32")
        + "%array = pd_op.create_array() : array<f32[-1, -1]>\n%initial = pd_op.assign(%x) : f32[-1, 3]"
    )
    step = """
        %unused = pd_op.array_write_(%array, %state, %i) : array<f32[-1, -1]>
        %both = builtin.combine(%state, %x) : vec<f32[-1, -1], f32[-1, 3]>
        %next = pd_op.concat(%both, %axis) : f32[-1, -1]
    """
    body = loop("f32[-1, -1]", start, step, "last")
    joined = "%y, %widths = pd_op.array_to_tensor(%array) {axis = 1, use_stack = %s} : f32[-1, -1], i32[-1]"
    y, widths = run(body + joined.replace("%s", "false"), "y", "widths")
    assert np.array_equal(y, np.tile(X, 6)) and widths.tolist() == [3, 6, 9]
    with pytest.raises(SampanError, match="only tensors of one shape can be stacked"):
        run(body + joined.replace("%s", "true"), "y")
    with pytest.raises(SampanError, match="position 3 is outside a tensor array of length 3"):
        run(body + "%y = pd_op.array_read(%array, %count) : f32[1]", "y")


def test_a_branch_that_cannot_work_is_an_error_only_if_taken():
    body = (
        ints("s", 5)
        + """
        %go = pd_op.all(%x) : bool[]
        %y = pd_op.if(%go) : f32[-1]
        block {
            %column = pd_op.slice(%x, %s, %s) {axes = [1], decrease_axis = [1]} : f32[-1]
            cf.yield(%column)
        }
        block {
            cf.yield(%x)
        }
    """
    )
    assert np.array_equal(run(body, "y")[0], X)
    with pytest.raises(SampanError, match=r"pd_op\.slice: index 5 is out of range"):
        run(body, "y", x=X + 1)


def test_print_runs_even_if_its_result_is_unused(capsys):
    run('%y = pd_op.print(%x) {message = "seen", summarize = 2} : f32[-1, 3]', "x")
    assert capsys.readouterr().out == "seen float32[2, 3] [0. 1.]\n"


@pytest.mark.parametrize("seed", [0, 7])
def test_random_numbers_repeat_only_with_a_seed(seed):
    draw = f"%y = pd_op.gaussian(%s) {{mean = 0.0, std = 1.0, seed = {seed}, dtype = float32}} : f32[9]"
    block = lower(program(ints("s", 9) + draw, "y")).block
    assert np.array_equal(prims.evaluate(block, [X]), prims.evaluate(block, [X])) == bool(seed)


def test_an_op_can_be_registered_in_any_dialect():
    @op(name="testing.sum_times")
    def sum_times(x: Value, axes: Ints, *, factor: float = 1.0) -> Value:
        return prims.reduce(x, prims.add, axes) * factor

    (y,) = run(ints("axes", 1) + "%y = testing.sum_times(%x, %axes) {factor = 2} : f32[-1, 1]", "y")
    assert np.array_equal(y, 2 * X.sum(1, keepdims=True))


def test_a_signature_that_is_no_schema_is_refused():
    def unannotated(x): ...
    def attribute_as_operand(x: Value, factor: float): ...
    def tensor_as_attribute(*, x: Value): ...
    def exp(x: Value): ...

    for function, message in (
        (unannotated, "needs a type annotation"),
        (attribute_as_operand, "attributes come after"),
        (tensor_as_attribute, "the attribute `x` cannot have the type"),
        (exp, "pd_op.exp is defined already"),
    ):
        with pytest.raises(SampanError, match=message):
            op(function)


@pytest.mark.parametrize(
    ("kind", "inputs", "attributes", "expected"),
    [
        ("repeat_interleave", {"X": "x"}, {"Repeats": 2, "dim": 1}, X.repeat(2, 1)),
        ("repeat_interleave", {"X": "x", "RepeatsTensor": "counts"}, {"dim": 1}, X.repeat([2, 0, 1], 1)),
        ("fill_zeros_like", {"X": "x"}, {}, X * 0),
        ("expand_as", {"X": "counts", "target_tensor": "x"}, {}, [[2, 0, 1]] * 2),
    ],
)
def test_legacy_ops_that_paddle_no_longer_runs(tmp_path, kind, inputs, attributes, expected):
    legacy = LegacyProgram()
    legacy.input("x", X)
    legacy.weight("counts", np.array([2, 0, 1]))
    legacy.op(kind, inputs, {"Out": "y"}, **attributes)
    legacy.output("y")
    assert np.array_equal(prims.evaluate(lower(load(legacy.write(tmp_path))).block, [X])[0], expected)


def test_a_loop_that_cannot_start_is_left_out():
    body = loop("f32[1]", full("initial", 4), "%next = pd_op.exp(%state) : f32[1]", "y")
    lowered = lower(program(body.replace("less_than(%i0, %limit)", "less_than(%limit, %i0)"), "y"))
    assert "prim.while" not in names_of(lowered) and prims.evaluate(lowered.block, [X]) == [4]
