"""Reading PIR JSON, the format of Paddle 3."""

from __future__ import annotations

import json
from typing import Any

from sampan.base.errors import SampanError
from sampan.formats.elements import element_type
from sampan.ir import ArrayType, Block, NullType, Operation, TensorType, Type, Value, VectorType

DIALECTS = {"0": "builtin", "1": "pd_op", "2": "cf", "3": "custom_op", "4": "pd_dist"}
UNSET_DTYPE = "Undefined(ALL_DTYPE)"

#: The payload of each plain kind of attribute. Versions 1 to 4 differ in widths, which Python ignores.
_PAYLOADS: dict[str, type] = {
    "a_bool": bool, "a_i32": int, "a_i64": int, "a_index": int, "a_f32": float, "a_f64": float,
    "a_str": str, "a_layout": str, "a_intarray": list, "a_place": list, "a_c64": list, "a_c128": list,
}  # fmt: skip


def read_graph(data: bytes) -> tuple[Block, dict[str, TensorType]]:
    """The top block of a file, and the types of the parameters that are stored with it."""
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise SampanError(f"it is damaged, truncated or not a Paddle graph (as JSON: {error})") from None
    header = document.get("base_code") if isinstance(document, dict) else None
    if not isinstance(header, dict) or header.get("magic") != "pir":
        raise SampanError('it is JSON, but not a Paddle graph: it has no "base_code" with the magic "pir"')
    reader = _Reader()
    try:
        (region,) = document["program"]["regions"]
        return reader.region(region), reader.parameters
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"the key {error} is missing" if isinstance(error, KeyError) else error
        raise SampanError(f"it is damaged {reader.position}: {cause}") from error


class _Reader:
    def __init__(self) -> None:
        self.parameters: dict[str, TensorType] = {}
        self.position = "before its first op"
        self._visible: dict[int, Value | None] = {0: None}
        self._count = 0

    def region(self, region: Any) -> Block:
        (source,) = region["blocks"]
        outer = len(self._visible)
        block = Block()
        for arg in source["args"]:
            self._define(arg["#"], block.add_arg(_type(arg["TT"])))
        for op in source["ops"]:
            self.position = f"at op {self._count}"
            self._count += 1
            block.insert(self._op(op))
        while len(self._visible) > outer:  # What a block defines ends with it.
            self._visible.popitem()
        return block

    def _op(self, source: Any) -> Operation:
        if source["#"] == "p":
            name, attrs, results = "builtin.parameter", {"parameter_name": source["A"][3]}, [source["O"]]
        else:
            dialect, _, kind = source["#"].partition(".")
            name, results = f"{DIALECTS.get(dialect, dialect)}.{kind}", source["O"]
            attrs = {_typed(attr["N"], str): _attribute(attr["AT"]) for attr in source["A"]}
        self.position += f" ({name})"
        if name == "pd_op.data" and _is_persistable(source, default=False):
            name, attrs = "builtin.parameter", {"parameter_name": attrs["name"]}
        operands = [self._use(operand["%"]) for operand in source.get("I", ())]
        types = [_type(result["TT"]) for result in results]
        op = Operation(name, operands, types, attrs, map(self.region, source.get("regions", ())))
        for result, value in zip(results, op.results):
            self._define(result["%"], value)
            if "name" in result:  # Written by `sampan.save`; Paddle ignores it.
                value.name = _typed(result["name"], str)
        if name == "builtin.parameter":
            parameter, type = _typed(attrs["parameter_name"], str), op.result().tensor_type
            if _is_persistable(source, default=not parameter.endswith("__non_persistable")):
                self.parameters[parameter] = type
            else:  # Scratch space with no stored value, such as the dropout state of an LSTM.
                shape = [0 if size == -1 else size for size in type.shape]
                op.name, op.attrs = "pd_op.full", {"shape": shape, "value": 0.0, "dtype": type.dtype}
        return op

    def _use(self, number: int) -> Value | None:
        if number not in self._visible:
            raise ValueError(f"it reads the value %{number}, which is not defined there")
        value = self._visible[number]
        return None if value is None or isinstance(value.type, NullType) else value

    def _define(self, number: int, value: Value) -> None:
        if number in self._visible:
            raise ValueError(f"the value %{number} is defined twice")
        self._visible[number] = value


def _is_persistable(op: Any, *, default: bool) -> bool:
    """A file that is not `trainable` leaves the flag out."""
    if "OA" not in op:
        return default
    if op["#"] == "p":
        return bool(op["OA"][0])
    return any(attr["N"] == "persistable" and _attribute(attr["AT"]) == [True] for attr in op["OA"])


def _typed(payload: Any, expected: type) -> Any:
    if expected is float and isinstance(payload, int):
        return float(payload)
    if not isinstance(payload, expected):
        raise TypeError(f"expected {expected.__name__}, found {json.dumps(payload)[:40]}")
    return payload


def _type(source: Any) -> Type:
    match source["#"].partition(".")[2] or source["#"]:
        case "t_dtensor":
            return _tensor_type(source["D"])
        case "t_vec":
            return VectorType(tuple(map(_type, source["D"])))
        case "t_dense_tensor_array":
            return ArrayType(_tensor_type(source["D"]))
        case "NULL":
            return NullType()
        case other:
            raise SampanError(f"values of the type {other.removeprefix('t_')} are not supported")


def _tensor_type(payload: Any) -> TensorType:
    element = payload[0]["#"].removeprefix("0.t_")
    # Paddle leaves the type unset on results that only training fills in.
    dtype = element_type("f32" if element == "undefined" else element)
    return TensorType(tuple(max(_typed(size, int), -1) for size in _typed(payload[1], list)), dtype)


def _attribute(source: Any) -> Any:
    match source["#"].partition(".")[2]:
        case "a_array":
            return [_attribute(element) for element in _typed(source["D"], list)]
        case "a_f32" | "a_f64" if "VD" in source:
            return float(source["VD"])
        case "a_dtype":
            return None if source["D"] == UNSET_DTYPE else element_type(_typed(source["D"], str))
        case "a_scalar":
            return source["D"][1] if len(source["D"]) == 2 else source["D"][1:]
        case "a_type":
            return element_type(source["D"]["#"].removeprefix("0.t_"))
        case kind if kind in _PAYLOADS:
            return _typed(source["D"], _PAYLOADS[kind])
    return None  # Pointers and distribution plans mean nothing outside the process that wrote them.
