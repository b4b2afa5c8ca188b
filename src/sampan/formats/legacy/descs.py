"""A ProgramDesc as plain Python values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.message import DecodeError

from sampan.base.errors import SampanError
from sampan.formats.elements import element_type
from sampan.formats.proto import ProgramDesc
from sampan.ir import ArrayType, TensorType

_DENSE_TENSOR, _TENSOR_ARRAY = 7, 13

#: The field that holds an attribute's value, indexed by its AttrType.
_VALUE_FIELDS = [
    "i", "f", "s", "ints", "floats", "strings", "b", "bools", "block", "l", "blocks", "longs", "float64s",
    "var", "vars", "float64", "scalar", "scalars",
]  # fmt: skip
_SCALAR_FIELDS = {1: "b", 2: "i", 3: "r"}


@dataclass
class OpDesc:
    """`inputs` and `outputs` map each slot that is in use to the names of its variables."""

    type: str
    inputs: dict[str, list[str]]
    outputs: dict[str, list[str]]
    attrs: dict[str, Any]
    body: BlockDesc | None = None

    @property
    def reads(self) -> list[str]:
        """What the op itself reads. The slots that sum up a body are left out: writers get them wrong."""
        summaries = ("X", "Input") if self.body else ()
        return [name for slot, names in self.inputs.items() if slot not in summaries for name in names]

    @property
    def writes(self) -> list[str]:
        return [] if self.body else [name for names in self.outputs.values() for name in names]


@dataclass
class BlockDesc:
    variables: dict[str, TensorType | ArrayType] = field(default_factory=dict)
    ops: list[OpDesc] = field(default_factory=list)

    def walk(self) -> Iterator[OpDesc]:
        for op in self.ops:
            yield op
            yield from op.body.walk() if op.body else ()


def decode(data: bytes) -> tuple[BlockDesc, dict[str, TensorType]]:
    """The top block of a file, and the types of the parameters that are stored with it."""
    try:
        messages = ProgramDesc.FromString(data).blocks
    except DecodeError:
        raise SampanError("it starts as a ProgramDesc, but is damaged or truncated") from None
    blocks = [BlockDesc() for _ in messages]
    unclaimed = dict(enumerate(blocks))
    parameters = {}
    for index, (block, message) in enumerate(zip(blocks, messages)):
        unclaimed.pop(index, None)
        for variable in message.vars:
            if variable.type.kind == _TENSOR_ARRAY:
                block.variables[_text(variable.name)] = ArrayType(_type(variable.type.tensor_array.tensor))
            elif variable.type.kind == _DENSE_TENSOR:
                block.variables[_text(variable.name)] = type = _type(variable.type.dense_tensor.tensor)
                if variable.persistable:
                    parameters[variable.name] = type
        block.ops = [_op(op, unclaimed) for op in message.ops]
    return blocks[0], parameters


def _text(string: str | bytes) -> str:
    if isinstance(string, bytes):  # How protobuf hands over a string that is not UTF-8.
        raise SampanError(f"it is damaged: the name {string!r} is not text")
    return string


def _type(tensor: Any) -> TensorType:
    return TensorType(tuple(max(size, -1) for size in tensor.dims), element_type(tensor.data_type))


def _op(message: Any, unclaimed: dict[int, BlockDesc]) -> OpDesc:
    op = OpDesc(_text(message.type), _slots(message.inputs), _slots(message.outputs), {})
    for attr in message.attrs:
        if not 0 <= attr.type < len(_VALUE_FIELDS):
            raise SampanError(f"it is damaged: the attribute {attr.name} of {op.type} has no known type")
        match kind := _VALUE_FIELDS[attr.type]:
            case "block":
                op.body = unclaimed.pop(attr.block, None)  # Each later block once, so bodies form a tree.
            case "var" | "vars":  # An attribute that is a variable is an input in all but name.
                names = [attr.var] if kind == "var" else attr.vars
                op.inputs |= {_text(attr.name): list(map(_text, names))} if names else {}
            case _ if attr.name != "op_callstack":
                op.attrs[_text(attr.name)] = _modern(attr.name, _value(getattr(attr, kind), kind))
    return op


def _slots(messages: Any) -> dict[str, list[str]]:
    return {slot.parameter: list(map(_text, slot.arguments)) for slot in messages if slot.arguments}


def _value(payload: Any, kind: str) -> Any:
    if kind == "scalar":
        return getattr(payload, _SCALAR_FIELDS.get(payload.type, "r"))
    if kind == "scalars":
        return [_value(scalar, "scalar") for scalar in payload]
    return payload if isinstance(payload, int | float | str | bytes) else list(payload)


def _modern(name: str, value: Any) -> Any:
    """Element types and layouts, as PIR spells them."""
    if name in ("dtype", "in_dtype", "out_dtype") and isinstance(value, int):
        return None if value < 0 else element_type(value)
    return "NCHW" if value == "AnyLayout" else value
