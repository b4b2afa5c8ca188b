"""Translating legacy programs: the traps, the old op versions, and control flow."""

import numpy as np
import pytest
from support.legacy_programs import LegacyProgram, Variable
from support.oracle import assert_same_outputs, run_paddle, run_reference

from sampan.base.errors import SampanError
from sampan.formats.loading import load
from sampan.formats.saving import save


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, "float32")


def ints(*values):
    return np.array(values, "int32")


def check(program, folder, want=None):
    """Sampan gives `want`, by default what Paddle gives, and so does Paddle on the upgraded model."""
    if want is None:
        want = run_paddle(program.write(folder / "legacy"), program.feed)
    for name, array in zip(program.fetches, want, strict=True):
        program.declare(name, array.shape, array.dtype)
    loaded = load(program.graph_bytes(), program.weight_bytes())
    assert_same_outputs(run_reference(loaded, program.feed), want)
    save(loaded, folder / "upgraded")
    assert_same_outputs(run_paddle(folder / "upgraded", program.feed), want)
    return loaded


def one_op(kind, inputs, outputs="Out", **attrs):
    """Float inputs are fed and integer ones are weights. A list is a slot with several tensors."""
    program, slots = LegacyProgram(), {}
    for slot, given in inputs.items():
        arrays = {
            f"{slot}_{index}": x for index, x in enumerate(given if isinstance(given, list) else [given])
        }
        for name, array in arrays.items():
            (program.input if array.dtype.kind == "f" else program.weight)(name, array)
        slots[slot] = " ".join(arrays)
    program.op(kind, slots, {slot: slot.lower() for slot in outputs.split()}, **attrs)
    program.output(*(slot.lower() for slot in outputs.split() if slot not in ("XShape", "Mask")))
    return program


X, IMAGE = floats(2, 3, 4), floats(1, 2, 5, 7)
SHAPED = "Out XShape"
HALF_PIXEL = {"align_corners": False, "align_mode": 0}
POOL = {"pooling_type": "avg", "ksize": [3, 3], "strides": [2, 2], "paddings": [1, 1]}
BOXES = np.sort(np.abs(floats(2, 9, 2, 2)), axis=2).reshape(2, 9, 4)
NMS = {"score_threshold": 0.3, "nms_top_k": 8, "keep_top_k": 20, "nms_threshold": 0.4, "background_label": -1}

AS_PADDLE = {
    "axis lines up Y": one_op("elementwise_sub", {"X": X, "Y": floats(3)}, axis=1),
    "axis lines up X": one_op("elementwise_div", {"X": floats(2), "Y": X}, axis=0),
    "axis of equal ranks": one_op("elementwise_max", {"X": X, "Y": floats(2, 1, 4)}, axis=0),
    "comparison": one_op("less_than", {"X": X, "Y": floats(3, 4)}),
    "0 copies a size": one_op("reshape2", {"X": X}, SHAPED, shape=[0, -1]),
    "Shape over shape": one_op("reshape2", {"X": X, "Shape": ints(0, 4, 3)}, SHAPED, shape=[24]),
    "ShapeTensor over Shape": one_op(
        "reshape2", {"X": X, "Shape": ints(4, 6), "ShapeTensor": [ints(8), ints(3)]}, SHAPED, shape=[24]
    ),
    "squeeze skips other sizes": one_op("squeeze2", {"X": IMAGE}, SHAPED, axes=[0, 1]),
    "unsqueeze": one_op("unsqueeze2", {"X": X, "AxesTensorList": [ints(0), ints(2)]}, SHAPED, axes=[]),
    "dropout scales by default": one_op("dropout", {"X": X}, "Out Mask", dropout_prob=0.25, is_test=True),
    "global pooling": one_op("pool2d", {"X": IMAGE}, **POOL, global_pooling=True),
    "pooling is exclusive": one_op("pool2d", {"X": IMAGE}, **POOL, data_format="AnyLayout"),
    "adaptive pooling": one_op("pool2d", {"X": IMAGE}, **POOL, adaptive=True),
    "reduce_all over dim": one_op("reduce_sum", {"X": X}, dim=[1], reduce_all=True),
    "reduce_prod": one_op("reduce_prod", {"X": X}, dim=[1], keep_dim=True),
    "reduce_any": one_op("reduce_any", {"X": X > 1}, dim=[-1]),
    "StartsTensor over the list": one_op(
        "slice",
        {"Input": X, "StartsTensor": ints(1), "StartsTensorList": [ints(2)]},
        axes=[2],
        starts=[0],
        ends=[9],
    ),
    "decrease_axis": one_op("slice", {"Input": X}, axes=[1], starts=[2], ends=[3], decrease_axis=[1]),
    "str_value over value": one_op(
        "fill_constant", {}, shape=[np.int64(2)], value=1.0, str_value="-inf", dtype=5
    ),
    "ShapeTensor over shape": one_op("fill_constant", {"ShapeTensor": ints(3, 2)}, value=4.0, dtype=3),
    "batch_size_like": one_op(
        "fill_constant_batch_size_like",
        {"Input": X},
        shape=[5, -1],
        input_dim_idx=1,
        output_dim_idx=1,
        value=2.0,
    ),
    "alpha": one_op("matmul", {"X": X, "Y": floats(5, 4)}, transpose_Y=True, alpha=0.5),
    "mul": one_op("mul", {"X": X, "Y": floats(12, 5)}),
    "mul keeps sizes": one_op("mul", {"X": X, "Y": floats(2, 2, 3, 5)}, x_num_col_dims=2, y_num_col_dims=2),
    "hard_sigmoid's default": one_op("hard_sigmoid", {"X": X}),
    "lookup_table": one_op(
        "lookup_table", {"W": floats(5, 3), "Ids": np.array([[4], [0], [2]])}, padding_idx=np.int64(2)
    ),
    "ScaleTensor": one_op(
        "scale", {"X": X, "ScaleTensor": floats(1)}, scale=9.0, bias=1.0, bias_after_scale=False
    ),
    "SizeTensor over OutSize": one_op(
        "bilinear_interp_v2",
        {"X": IMAGE, "OutSize": ints(3, 3), "SizeTensor": [ints(8), ints(6)]},
        **HALF_PIXEL,
    ),
    "scale over out_h": one_op(
        "nearest_interp_v2",
        {"X": IMAGE},
        scale=[1.5, 2.0],
        out_h=3,
        out_w=3,
        interp_method="nearest",
        **HALF_PIXEL,
    ),
    "AxisTensor": one_op("concat", {"X": [X, X + 1], "AxisTensor": ints(2)}, axis=0),
    "concat of one": one_op("concat", {"X": X}, axis=0),
    "expand_v2": one_op("expand_v2", {"X": X[:1]}, shape=[2, 5, -1, -1]),
}


@pytest.mark.parametrize("name", AS_PADDLE)
def test_an_op_gives_what_paddle_gives(name, tmp_path):
    check(AS_PADDLE[name], tmp_path)


TOP = np.argsort(-X)[..., :2]

#: Paddle 3.3.1 no longer runs these, or not in this form.
AS_DOCUMENTED = {
    "reshape": (one_op("reshape", {"X": X}, shape=[0, -1]), [X.reshape(2, 12)]),
    "transpose": (one_op("transpose", {"X": X}, axis=[2, 0, 1]), [X.transpose(2, 0, 1)]),
    "flatten2": (one_op("flatten2", {"X": X}, SHAPED, axis=2), [X.reshape(6, 4)]),
    "flatten at 0": (one_op("flatten", {"X": X}, axis=0), [X.reshape(1, 24)]),
    "expand": (one_op("expand", {"X": X}, expand_times=[1, 2, 3]), [np.tile(X, [1, 2, 3])]),
    "top_k": (one_op("top_k", {"X": X}, "Out Indices", k=2), [np.take_along_axis(X, TOP, -1), TOP]),
    "one_hot": (one_op("one_hot", {"X": np.array([[2], [0]])}, depth=3), [np.eye(3, dtype="f")[[2, 0]]]),
    "nearest_interp": (
        one_op("nearest_interp", {"X": IMAGE}, scale=2.0, align_corners=False),
        [IMAGE.repeat(2, 2).repeat(2, 3)],
    ),
    "int32_values": (
        one_op("assign_value", {}, shape=[2], dtype=2, int32_values=[7, 9], fp32_values=[]),
        [ints(7, 9)],
    ),
    "is_test as an integer": (one_op("dropout", {"X": X}, dropout_prob=0.5, is_test=1), [X / 2]),
    "a slice declared [1]": (
        one_op("slice", {"Input": X[0, 0]}, axes=[0], starts=[2], ends=[3], decrease_axis=[0]),
        [X[0, 0, 2:3]],
    ),
    "a reduction declared [1]": (one_op("reduce_max", {"X": X}, reduce_all=True), [X.max()[None]]),
    "uniform like a batch": (
        one_op("uniform_random_batch_size_like", {"Input": X}, shape=[-1, 2], min=3.0, max=3.000001),
        [np.full((2, 2), 3, "float32")],
    ),
}


@pytest.mark.parametrize("name", AS_DOCUMENTED)
def test_an_old_op_gives_what_it_gave(name, tmp_path):
    program, want = AS_DOCUMENTED[name]
    check(program, tmp_path, want)


@pytest.mark.parametrize(
    "align", [{"align_corners": True}, HALF_PIXEL, {"align_corners": False, "align_mode": 1}]
)
def test_the_first_bilinear_interp_takes_its_ratio_from_the_sizes(align, tmp_path):
    """The second version would sample at steps of 1 / 1.5, and not of 5 / 7."""
    by_size = one_op("bilinear_interp_v2", {"X": IMAGE}, out_h=7, out_w=10, **align)
    want = run_paddle(by_size.write(tmp_path), by_size.feed)
    check(one_op("bilinear_interp", {"X": IMAGE}, scale=1.5, out_h=-1, out_w=-1, **align), tmp_path, want)


def test_an_attribute_that_is_a_variable(tmp_path):
    program = LegacyProgram()
    program.input("x", X)
    program.constant("axis", 1)
    program.op("reduce_sum", {"X": "x"}, {"Out": "out"}, dim=Variable("axis"))
    program.output("out")
    check(program, tmp_path, [X.sum(1)])


@pytest.mark.parametrize("kind", ["multiclass_nms", "multiclass_nms2"])
def test_old_detections_come_with_their_counts(kind, tmp_path):
    inputs = {"BBoxes": BOXES, "Scores": floats(2, 3, 9)}
    modern = one_op("multiclass_nms3", inputs, "Out Index NmsRoisNum", **NMS)
    rows, _, counts = run_paddle(modern.write(tmp_path), modern.feed)
    program = one_op(kind, inputs, **NMS)
    del program.block.ops[-1], program.fetches[-1]
    program.op("scale", {"X": "out"}, {"Out": "boxes"}, scale=1.0)
    program.output("boxes")
    loaded = check(program, tmp_path, [rows])
    assert counts.min() > 0
    assert_same_outputs(run_reference(loaded, program.feed, ["boxes", "boxes.counts"]), [rows, counts])


def test_feeds_and_fetches_are_ordered_by_col(tmp_path):
    program = one_op("elementwise_sub", {"X": X, "Y": X[0]})
    program.op("relu", {"X": "X_0"}, {"Out": "a"})
    program.output("a")
    program.block.ops.insert(0, program.block.ops.pop())
    loaded = check(program, tmp_path, [X - X[0], X.clip(0)])
    assert (loaded.feed_names, loaded.fetch_names) == (["X_0", "Y_0"], ["out", "a"])


def test_a_name_means_its_last_write(tmp_path):
    program = LegacyProgram()
    program.input("x", X)
    for source, factor in (("x", 2.0), ("y", 3.0)):
        program.op("scale", {"X": source}, {"Out": "y"}, scale=factor)
    program.op("relu", {"X": "y"}, {"Out": "z"})
    program.output("z")
    assert_same_outputs(run_reference(check(program, tmp_path), program.feed, ["y", "y@1"]), [X * 6, X * 2])


def counted_loop(program, body, state):
    """`for i in range(n)` around what `body` adds."""
    program.constant("i", 0)
    program.declare("go", [1], "bool")
    program.op("less_than", {"X": "i", "Y": "n"}, {"Out": "go"})
    with program.body(
        "while", {"Condition": "go", "X": f"i n x {state}"}, {"Out": f"i go {state}"}, is_test=True
    ):
        body()
        program.op("increment", {"X": "i"}, {"Out": "i"}, step=1.0)
        program.op("less_than", {"X": "i", "Y": "n"}, {"Out": "go"})


@pytest.mark.parametrize("passes", [1, 4])
def test_a_loop_that_grows_a_tensor_and_fills_an_array(passes, tmp_path):
    program = LegacyProgram()
    program.input("x", floats(2, 3), [-1, 3])
    program.input("n", np.array([passes]))
    program.declare("steps", [-1, 3], array=True)
    for name in ("grown", "last"):  # Nothing writes `last` before the loop.
        program.declare(name, [-1, 3])
    program.op("assign", {"X": "x"}, {"Out": "grown"})

    def body():
        program.declare("longer", [-1, 3])
        program.op("tanh", {"X": "grown"}, {"Out": "last"})
        program.op("concat", {"X": "last x"}, {"Out": "longer"}, axis=0)
        program.declare("head", [2, 3])
        program.op("slice", {"Input": "longer"}, {"Out": "head"}, axes=[0], starts=[0], ends=[2])
        program.op("write_to_array", {"X": "head", "I": "i"}, {"Out": "steps"})
        program.op("assign", {"X": "longer"}, {"Out": "grown"})

    counted_loop(program, body, "grown last steps")
    program.constant("zero", 0)
    program.declare("sizes", [-1], "int32")
    program.op("tensor_array_to_tensor", {"X": "steps"}, {"Out": "joined", "OutIndex": "sizes"}, axis=0)
    program.op("read_from_array", {"X": "steps", "I": "zero"}, {"Out": "first"})
    program.op("lod_array_length", {"X": "steps"}, {"Out": "length"})
    program.output("grown", "last", "joined", "first", "length")

    steps = [x := program.feed["x"]]
    for _ in range(passes):
        steps.append(np.concatenate([np.tanh(steps[-1]), x]))
    heads = [step[:2] for step in steps[1:]]
    want = [steps[-1], np.tanh(steps[-2]), np.concatenate(heads), heads[0], np.array([passes])]
    check(program, tmp_path, want)


@pytest.mark.parametrize("passes", [0, 2, 5])
def test_a_block_in_a_loop_leaves_its_outputs_when_skipped(passes, tmp_path):
    program = LegacyProgram()
    program.input("x", floats(2, 3))
    program.input("n", np.array([passes]))

    def body():
        program.constant("three", 3)
        program.declare("early", [1], "bool")
        program.op("less_than", {"X": "i", "Y": "three"}, {"Out": "early"})
        with program.body(
            "conditional_block", {"Cond": "early", "Input": "y"}, {"Out": "y"}, is_scalar_condition=True
        ):
            program.op("scale", {"X": "y"}, {"Out": "y"}, scale=2.0)

    program.op("assign", {"X": "x"}, {"Out": "y"})
    counted_loop(program, body, "y")
    program.output("y")
    check(program, tmp_path, [program.feed["x"] * 2 ** min(passes, 3)])


@pytest.mark.parametrize("flag", [False, True])
def test_select_input_joins_two_blocks_of_different_shapes(flag, tmp_path):
    program = LegacyProgram()
    program.input("x", floats(2, 3), [-1, 3])
    program.input("flag", np.array([flag]))
    program.declare("other", [1], "bool")
    program.declare("mask", [1], "int32")
    program.op("logical_not", {"X": "flag"}, {"Out": "other"})
    for condition, name, parts in (("flag", "yes", "x x"), ("other", "no", "x x x")):
        program.declare(name, [-1, 3])
        with program.body(
            "conditional_block", {"Cond": condition, "Input": "x"}, {"Out": name}, is_scalar_condition=True
        ):
            program.op("concat", {"X": parts}, {"Out": name}, axis=0)
    program.op("cast", {"X": "flag"}, {"Out": "mask"}, in_dtype=0, out_dtype=2)
    program.op("select_input", {"X": "no yes", "Mask": "mask"}, {"Out": "out"})
    program.output("out")
    check(program, tmp_path)


@pytest.mark.parametrize("rows", [0, 2])
def test_a_block_without_a_scalar_condition_runs_unless_an_input_is_empty(rows, tmp_path):
    program = LegacyProgram()
    program.input("x", floats(rows, 3), [-1, 3])
    program.constant("out", 1, "float32")
    with program.body(
        "conditional_block", {"Cond": "x", "Input": "x"}, {"Out": "out"}, is_scalar_condition=False
    ):
        program.op("scale", {"X": "out"}, {"Out": "out"}, scale=5.0)
    program.output("out")
    check(program, tmp_path, [np.array([5 if rows else 1], "float32")])


def test_all_unsupported_ops_are_listed_at_once(affine):
    for kind in ("sequence_pool", "unheard_of", "unheard_of"):
        affine.op(kind, {"X": "y"}, {"Out": "y"})
    with affine.body("while", {"Condition": "y"}, {}):
        affine.op("lod_reset", {"X": "y"}, {"Out": "y"})
    lod = r"\(it works on LoD sequences\)"
    with pytest.raises(SampanError, match=rf"support: lod_reset {lod}, sequence_pool {lod}, unheard_of ×2$"):
        load(affine.graph_bytes(), affine.weight_bytes())


def test_an_error_names_the_op_and_the_variable(affine):
    affine.op("relu", {"X": "nowhere"}, {"Out": "z"})
    with pytest.raises(SampanError, match="relu that writes 'z': it reads the variable 'nowhere'"):
        load(affine.graph_bytes(), affine.weight_bytes())
