"""Legacy programs written op by op with Paddle's own protobuf classes: what today's exporter cannot make."""

import struct
from contextlib import contextmanager

import numpy as np
from paddle.base.proto import framework_pb2 as pb

_CODES = {"bool": 0, "int32": 2, "int64": 3, "float16": 4, "float32": 5, "float64": 6, "uint8": 20}
_FIELDS = {
    bool: ((pb.BOOLEAN, "b"), (pb.BOOLEANS, "bools")),
    int: ((pb.INT, "i"), (pb.INTS, "ints")),
    float: ((pb.FLOAT, "f"), (pb.FLOATS, "floats")),
    str: ((pb.STRING, "s"), (pb.STRINGS, "strings")),
    np.int64: ((pb.LONG, "l"), (pb.LONGS, "longs")),
}


def code(dtype):
    return _CODES[np.dtype(dtype).name]


def tensor_record(array):
    descriptor = pb.VarType.TensorDesc(data_type=code(array.dtype), dims=array.shape).SerializeToString()
    return struct.pack("<IQIi", 0, 0, 0, len(descriptor)) + descriptor + array.tobytes()


class Variable(str):
    """The value of an attribute that is a variable."""


class LegacyProgram:
    def __init__(self):
        self.desc = pb.ProgramDesc()
        self.block = self.desc.blocks.add(idx=0, parent_idx=-1)
        self.feed, self.weights, self.fetches = {}, {}, []
        for name, kind in (("feed", pb.VarType.FEED_MINIBATCH), ("fetch", pb.VarType.FETCH_LIST)):
            self.block.vars.add(name=name, persistable=True).type.type = kind

    def declare(self, name, shape=(), dtype="float32", *, array=False):
        variable = next((old for old in self.block.vars if old.name == name), None) or self.block.vars.add(
            name=name
        )
        variable.type.type = pb.VarType.DENSE_TENSOR_ARRAY if array else pb.VarType.DENSE_TENSOR
        tensor = (variable.type.tensor_array if array else variable.type.dense_tensor).tensor
        tensor.data_type, tensor.dims[:] = code(dtype), shape
        return variable

    def input(self, name, array, shape=None):
        """Like Paddle's writer, this leaves the feed ops in descending order."""
        self.declare(name, array.shape if shape is None else shape, array.dtype)
        self.op("feed", {"X": "feed"}, {"Out": name}, col=len(self.feed))
        self.block.ops.insert(0, self.block.ops.pop())
        self.feed[name] = array

    def weight(self, name, array):
        self.declare(name, array.shape, array.dtype).persistable = True
        self.weights[name] = array

    def constant(self, name, value, dtype="int64", shape=(1,)):
        self.declare(name, shape, dtype)
        sizes = list(map(np.int64, shape))
        self.op("fill_constant", {}, {"Out": name}, shape=sizes, value=float(value), dtype=code(dtype))

    def output(self, *names):
        for name in names:
            self.op("fetch", {"X": name}, {"Out": "fetch"}, col=len(self.fetches))
            self.fetches.append(name)

    def op(self, kind, inputs, outputs, /, **attrs):
        """Slots map to names, with spaces between several. Undeclared outputs become float32."""
        op = self.block.ops.add(type=kind)
        for slots, given in ((op.inputs, inputs), (op.outputs, outputs)):
            for slot, names in given.items():
                slots.add(parameter=slot, arguments=names.split())
        known = {variable.name for block in self.desc.blocks for variable in block.vars}
        for name in sorted(set(" ".join(outputs.values()).split()) - known):
            self.declare(name)
        for name, value in attrs.items():
            if isinstance(value, Variable):
                op.attrs.add(name=name, type=pb.VAR, var_name=value)
                continue
            is_list = isinstance(value, list)
            attr_type, field = _FIELDS[type(next(iter(value), 0) if is_list else value)][is_list]
            op.attrs.add(name=name, type=attr_type, **{field: value})
        return op

    @contextmanager
    def body(self, kind, inputs, outputs, **attrs):
        """Ops added inside the `with` go into the body of a `while` or a `conditional_block`."""
        outer, index = self.block, len(self.desc.blocks)
        outer.vars.add(name=f"scope_{index}").type.type = pb.VarType.STEP_SCOPES
        scope = {"StepScopes" if kind == "while" else "Scope": f"scope_{index}"}
        op = self.op(kind, inputs, outputs | scope, **attrs)
        op.attrs.add(name="sub_block", type=pb.BLOCK, block_idx=index)
        self.block = self.desc.blocks.add(idx=index, parent_idx=outer.idx)
        yield
        self.block = outer

    def graph_bytes(self):
        return self.desc.SerializeToString()

    def weight_bytes(self):
        return b"".join(tensor_record(array) for _, array in sorted(self.weights.items()))

    def write(self, folder, graph="inference.pdmodel", weights="inference.pdiparams"):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / graph).write_bytes(self.graph_bytes())
        if weights:
            (folder / weights).write_bytes(self.weight_bytes())
        return folder
