"""Writing PIR JSON as Paddle 3.3 does."""

from __future__ import annotations

import itertools
import json
import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from sampan.base.dtypes import DType, f32
from sampan.base.errors import SampanError
from sampan.formats import elements
from sampan.formats.pir_reader import DIALECTS, UNSET_DTYPE
from sampan.formats.signatures import signature_of
from sampan.ir import ArrayType, Block, Operation, Program, TensorType, Type, Value, VectorType
from sampan.ir.definitions import definitions
from sampan.ops.registry import Op

_VERSION = 4
_DIALECT_NUMBERS = {name: number for number, name in DIALECTS.items()}
_CONVERSIONS: dict[str, Callable[..., Any]] = {
    "bool": bool,
    "i32": int,
    "i64": int,
    "f32": float,
    "f64": float,
    "str": str,
}
_UNDEFINED_PLACE = [0, 0, ""]


def write_graph(program: Program) -> bytes:
    header = {"magic": "pir", "trainable": True, "version": _VERSION}
    document = {"base_code": header, "program": {"regions": [_Writer(program).region(program.block)]}}
    return json.dumps(document, separators=(",", ":"), ensure_ascii=False).encode()


class _Writer:
    def __init__(self, program: Program) -> None:
        self._ids: dict[Value | None, int] = {None: 0}
        self._labels, self._results, self._args = (
            itertools.count(),
            itertools.count(1),
            itertools.count(-1, -1),
        )
        #: Paddle orders inputs and outputs by `col`, and Sampan by their place in the program.
        self._ports = {
            op: {"name": name, "col": column}
            for ports in (program.feeds, program.fetches)
            for column, (name, op) in enumerate(ports)
        }

    def region(self, block: Block) -> dict[str, Any]:
        label = next(self._labels)
        self._ids.update(zip(block.args, self._args))
        args = [{"#": self._ids[arg], "TT": _type(arg.type)} for arg in block.args]
        ops = [self._parameter(op) if op.name == "builtin.parameter" else self._op(op) for op in block.ops]
        return {"#": f"region_{label}", "blocks": [{"#": f"block_{label}", "args": args, "ops": ops}]}

    def _parameter(self, op: Operation) -> dict[str, Any]:
        flags = [0, 1, 1, op.attrs["parameter_name"]]
        return {"#": "p", "A": flags, "O": self._define(op.result()), "OA": [1, 1, 0], "DA": [], "QA": []}

    def _op(self, op: Operation) -> dict[str, Any]:
        name, attrs, results = op.name, op.attrs, [self._define(result) for result in op.results]
        if name == "builtin.shadow_output":  # Paddle's predictor looks only for `fetch`.
            name, attrs = "pd_op.fetch", {}
        if name in ("pd_op.fetch", "pd_op.feed"):
            attrs = attrs | self._ports.get(op, {})
        if name == "pd_op.data":
            attrs = attrs | {"shape": _sizes(op.result().tensor_type), "dtype": op.result().dtype}
        unused = op.operand(0).type if name == "pd_op.fetch" else TensorType((-1,), f32)
        results += [
            {"%": next(self._results), "TT": _type(unused)}
            for _ in range(len(results), signature_of(name).results)
        ]
        dialect, _, kind = name.partition(".")
        written = {
            "#": f"{_DIALECT_NUMBERS.get(dialect, dialect)}.{kind}",
            "A": _attributes(name, attrs),
            "I": [{"%": self._ids[operand]} for operand in _operands(op)],
            "O": results,
            "OA": [
                _flags("stop_gradient", len(results)),
                *[_flags("persistable", 1)] * (name == "pd_op.fetch"),
            ],
        }
        return written | {"regions": list(map(self.region, op.blocks))} if op.blocks else written

    def _define(self, value: Value) -> dict[str, Any]:
        self._ids[value] = next(self._results)
        return {"%": self._ids[value], "TT": _type(value.type)} | ({"name": value.name} if value.name else {})


def _operands(op: Operation) -> list[Value | None]:
    definition, given = definitions.get(op.name), [use.source for use in op.op_operands]
    return given + [None] * (len(definition.inputs) - len(given)) if isinstance(definition, Op) else given


def _flags(name: str, count: int) -> dict[str, Any]:
    return {"N": name, "AT": _attribute([True] * count, "bool[]")}


def _sizes(type: TensorType) -> list[int]:
    return [size if isinstance(size, int) else -1 for size in type.shape]


def _element(dtype: DType) -> dict[str, Any]:
    if dtype.name not in elements.PIR_NAMES:
        raise SampanError(f"Paddle has no element type {dtype}")
    return {"#": f"0.t_{elements.PIR_NAMES[dtype.name]}"}


def _type(type: Type) -> dict[str, Any]:
    match type:
        case TensorType():
            return {"#": "0.t_dtensor", "D": [_element(type.dtype), _sizes(type), "NCHW", [], 0]}
        case VectorType(parts):
            return {"#": "0.t_vec", "D": list(map(_type, parts))}
        case ArrayType(element):
            return {"#": "1.t_dense_tensor_array", "D": [_element(element.dtype), _sizes(element), "NCHW"]}
    return {"#": "NULL"}


def _attributes(name: str, attrs: dict[str, Any]) -> list[dict[str, Any]]:
    """The op's own attributes, and defaults for those of Paddle's that it leaves out."""
    kinds, definition = signature_of(name).attributes, definitions.get(name)
    declared = definition.attributes if isinstance(definition, Op) else []
    defaults = {each.name: each.default for each in declared if each.has_default}
    written = []
    for key, value in (attrs | {key: defaults.get(key) for key in kinds if key not in attrs}).items():
        try:
            written.append({"N": key, "AT": _attribute(value, kinds.get(key, "scalar"))})
        except (TypeError, ValueError, OverflowError) as error:
            raise SampanError(f"the attribute `{key}` of {name} cannot be stored: {error}") from None
    return written


def _attribute(value: Any, kind: str) -> dict[str, Any]:
    """None stands for the kind's zero: an attribute that matters to neither Sampan nor inference."""
    kind = _natural_kind(value) if kind == "scalar" else kind
    if kind.endswith("[]"):
        return {"#": "0.a_array", "D": [_attribute(item, kind[:-2]) for item in value or ()]}
    match kind:
        case "dtype":
            return {"#": "1.a_dtype", "D": UNSET_DTYPE if value is None else np.dtype(value).name}
        case "place":
            return {"#": "1.a_place", "D": value or _UNDEFINED_PLACE}
        case "intarray":
            return {"#": "1.a_intarray", "D": list(map(int, value or ()))}
        case "layout":
            return {"#": "1.a_layout", "D": value or "NCHW"}
    payload = _CONVERSIONS[kind]() if value is None else _CONVERSIONS[kind](value)
    if isinstance(payload, float) and not math.isfinite(payload):
        # Paddle writes "NaN", but reads only "NAN".
        return {"#": f"0.a_{kind}", "VD": str(payload).upper()}
    return {"#": f"0.a_{kind}", "D": payload}


def _natural_kind(value: Any) -> str:
    match value:
        case bool() | np.bool_():
            return "bool"
        case numbers.Integral():
            return "i32" if -(2**31) <= int(value) < 2**31 else "i64"
        case numbers.Real():
            return "f64"
        case str():
            return "str"
        case list() | tuple():
            return "scalar[]"
        case np.dtype() | None:
            return "dtype"
    raise TypeError(f"Paddle's files have no place for a value of the type {type(value).__name__}")
