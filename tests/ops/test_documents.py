"""The op documents are complete and current, and the signatures in them are Paddle's."""

import json
import re
import typing
from importlib import metadata
from pathlib import Path

import pytest

from sampan import SampanError
from sampan.ops import documents, registered

SHIPPED = sorted(name for name, op in registered.items() if op.function.__module__.startswith("sampan."))


def test_the_reference_page_is_current():
    page = (Path(__file__).parents[2] / "docs" / "ops.md").read_text(encoding="utf-8")
    assert page == documents.reference() + "\n", "run: python -m sampan.ops.documents > docs/ops.md"


def test_the_documents_are_valid_json_with_paddles_fields():
    by_name = {op["type"]: op for op in json.loads(json.dumps(documents.describe_all(), allow_nan=False))}
    concat, topk = by_name["pd_op.concat"], by_name["pd_op.topk"]
    assert list(concat) == ["type", "comment", "inputs", "outputs", "attrs"]
    assert [(each["name"], each["duplicable"]) for each in concat["inputs"]] == [("x", 1), ("axis", 0)]
    assert [each["duplicable"] for each in by_name["pd_op.split"]["outputs"]] == [1]
    assert [(each["name"], each["intermediate"]) for each in topk["outputs"]] == [("out", 0), ("indices", 0)]
    assert topk["attrs"][0] == {
        "name": "axis",
        "type": "int",
        "comment": "The axis to search along.",
        "generated": 0,
        "default": -1,
    }


def test_everything_has_a_description():
    lacking = []
    for name in SHIPPED:
        document, returns = documents.describe(name), registered[name].returns
        parts = [document, *document["inputs"], *document["attrs"], *document["outputs"]]
        lacking += [
            (name, part.get("name"))
            for part in parts
            if not re.fullmatch(r".{3,}\.", part["comment"], re.DOTALL)
        ]
        results = (
            len(typing.get_args(returns))
            if typing.get_origin(returns) is tuple
            else int(returns is not type(None))
        )
        if len(document["outputs"]) != results:
            lacking.append((name, "outputs"))
    assert lacking == []


def test_one_op_is_rendered_by_any_of_its_names():
    text = documents.render("scale")
    assert text == documents.render("pd_op.scale") == documents.render("scale_")
    assert text.startswith("pd_op.scale\n\nMultiplies by one number")
    assert "\n\nAttributes:\n  bias (float = 0.0)\n      What to add.\n" in text


def test_an_unknown_op_is_an_error_with_a_hint():
    with pytest.raises(SampanError, match="no op named 'matmull'; did you mean matmul"):
        documents.render("matmull")


class Declared(typing.NamedTuple):
    inputs: list[str]
    #: The type and the default, as the header spells them.
    attributes: dict[str, tuple[str, str]]
    outputs: list[str]


def declared_by_paddle():
    """Each generated op's builder that takes its mutable attributes as operands, from the wheel's header."""
    header = "paddle/include/paddle/fluid/pir/dialect/operator/ir/pd_op.h"
    text = metadata.distribution("paddlepaddle").locate_file(header).read_text()
    found = {}
    for name, body in re.findall(r'return "(pd_op\.\w+)";(.*?)\n};', text, re.DOTALL):
        builders = [each for each in re.findall(r"&argument(.*)\);", body) if "AttributeMap" not in each]
        builder = max(builders, key=lambda each: each.count("pir::Value"), default="")
        parameters = re.findall(r", (?:const )?([\w:<>]+)&? (\w+)(?:=(\{.*?\}|[^,]+))?", builder)
        found[name] = Declared(
            [each.removesuffix("_") for type, each, _ in parameters if type == "pir::Value"],
            {each: (type, default) for type, each, default in parameters if type != "pir::Value"},
            re.findall(r"pir::Value (\w+)\(\) { return result", body),
        )
    return {name.removesuffix("_"): each for name, each in found.items()} | found


TYPES = {
    "bool": "bool", "int": "int", "int64_t": "int", "float": "float", "double": "float",
    "phi::Scalar": "float", "std::string": "string", "phi::DataType": "dtype",
}  # fmt: skip

#: Paddle declares these by hand, without names. The op cases hold them to the order of their operands.
UNDECLARED = {
    "array_length", "array_pop", "array_read", "array_to_tensor", "array_write_", "assert", "assign_array",
    "assign_out_", "create_array", "expand", "increment", "select_input", "slice_array", "slice_array_dense",
}  # fmt: skip


#: One function serves the 2-D and 3-D forms of these pools, so one default stands for lists of both lengths.
#: The threshold of `mish` only chooses between ways to compute one function.
EXCUSED = re.compile(r"(fractional_max_pool.d|max_pool.d_with_index): \w+ defaults to|mish: lambda")


def python_default(text):
    if text.startswith("phi::DataType::"):
        return None if text.endswith("UNDEFINED") else text.rpartition(":")[2].lower()
    literal = re.sub(r"(?<=[\d.])f\b", "", text).translate(str.maketrans("{}", "[]"))
    value = eval(literal, {"true": True, "false": False})  # Some are quotients.
    return pytest.approx(value) if isinstance(value, float) else value


def differences(document, paddle):
    inputs, outputs = ([each["name"] for each in document[key]] for key in ("inputs", "outputs"))
    if inputs != paddle.inputs:
        yield f"inputs {inputs}, not {paddle.inputs}"
    if outputs != paddle.outputs[: len(outputs)]:
        yield f"outputs {outputs}, not {paddle.outputs}"
    for attribute in document["attrs"]:
        type, default = paddle.attributes.get(attribute["name"], ("", ""))
        element = type.removeprefix("std::vector<").removesuffix(">")
        if attribute["type"] != TYPES.get(element, "") + " array" * (element != type):
            yield f"{attribute['name']} is {attribute['type']}, not {type or 'absent'}"
        elif default and attribute.get("default", ...) != python_default(default):
            yield f"{attribute['name']} defaults to {attribute.get('default')}, not {default}"
    for name in paddle.attributes.keys() - {each["name"] for each in document["attrs"]} - {"place"}:
        yield f"{name} is missing"


def test_signatures_are_paddles():
    paddle = declared_by_paddle()
    assert {name.removeprefix("pd_op.") for name in SHIPPED if name not in paddle} == UNDECLARED
    wrong = [
        f"{name}: {difference}"
        for name in SHIPPED
        if name in paddle
        for difference in differences(documents.describe(name), paddle[name])
    ]
    wrong = [line for line in wrong if not EXCUSED.search(line)]
    assert not wrong, "\n".join(wrong)
