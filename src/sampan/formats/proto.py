"""The protobuf messages of Paddle's `framework.proto`, as far as inference needs them."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# A field is "type name", keyed by its number. `[]` repeats it. Enums are read as the integers they are.
_MESSAGES = {
    "ProgramDesc": {1: "BlockDesc[] blocks", 4: "Version version"},
    "Version": {1: "int64 version"},
    "BlockDesc": {1: "int32 idx", 2: "int32 parent_idx", 3: "VarDesc[] vars", 4: "OpDesc[] ops"},
    "VarDesc": {1: "string name", 2: "VarType type", 3: "bool persistable"},
    "VarType": {1: "int32 kind", 3: "LodTensorDesc dense_tensor", 4: "LodTensorDesc tensor_array"},
    "LodTensorDesc": {1: "TensorDesc tensor", 2: "int32 lod_level"},
    "TensorDesc": {1: "int32 data_type", 2: "int64[] dims"},
    "OpDesc": {1: "Slot[] inputs", 2: "Slot[] outputs", 3: "string type", 4: "Attr[] attrs"},
    "Slot": {1: "string parameter", 2: "string[] arguments"},
    "Attr": {
        1: "string name", 2: "int32 type", 3: "int32 i", 4: "float f", 5: "string s", 6: "int32[] ints",
        7: "float[] floats", 8: "string[] strings", 10: "bool b", 11: "bool[] bools", 12: "int32 block",
        13: "int64 l", 14: "int32[] blocks", 15: "int64[] longs", 16: "double[] float64s", 17: "string var",
        18: "string[] vars", 19: "double float64", 20: "Scalar scalar", 21: "Scalar[] scalars",
    },
    "Scalar": {1: "int32 type", 2: "bool b", 3: "int64 i", 4: "double r"},
}  # fmt: skip


def _message_classes(messages: Mapping[str, Mapping[int, str]]) -> dict[str, Any]:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="framework.proto", syntax="proto2")
    for message_name, fields in messages.items():
        message = file.message_type.add(name=message_name)
        for number, declaration in fields.items():
            spelling, name = declaration.split()
            kind = spelling.removesuffix("[]")
            label = kinds.LABEL_OPTIONAL if kind == spelling else kinds.LABEL_REPEATED
            field = message.field.add(name=name, number=number, label=label)
            if kind in messages:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    # A pool of our own, so that Paddle's messages can live in the same process.
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


_CLASSES = _message_classes(_MESSAGES)
ProgramDesc, TensorDesc = _CLASSES["ProgramDesc"], _CLASSES["TensorDesc"]
