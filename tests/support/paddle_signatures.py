"""Reads the signatures of Paddle's ops from the C++ header in its wheel.

Run it to rewrite `src/sampan/formats/signatures.txt` for the Paddle that is installed.
"""

import re
from importlib import metadata, resources

from sampan import formats

TABLE = resources.files(formats) / "signatures.txt"

_HEADER = "paddle/include/paddle/fluid/pir/dialect/operator/ir/pd_op.h"
_PREFACE = """\
# Paddle's ops: the name, the number of results, and how each attribute is stored.
# Written by tests/support/paddle_signatures.py. Ops with one result and no attribute are left out.
"""
_KINDS = {
    "bool": "bool", "int": "i32", "int64_t": "i64", "float": "f32", "double": "f64", "std::string": "str",
    "phi::DataType": "dtype", "phi::Place": "place", "phi::Scalar": "scalar", "phi::DataLayout": "layout",
}  # fmt: skip
_NOT_INFERENCE = re.compile(
    r"_grad|xpu|^(c|dgc|distributed|fusion|merged|moe|partial|sparse)_|^(ad|as|n|r)?adam|_s[rp]_?$"
)

#: The header spells these as `std::vector<int64_t>`, like the lists that are stored element by element.
_INT_ARRAYS = {
    ("data", "shape"),
    ("full", "shape"),
    ("full_", "shape"),
    ("lp_pool2d", "kernel_size"),
    ("median", "axis"),
    ("nanmedian", "axis"),
}

#: The ops that Paddle declares by hand, in another style.
_MANUAL = {
    "array_pop": "2 index:i32",
    "array_to_tensor": "2 axis:i32 use_stack:bool",
    "assert": "0 summarize:i64",
    "create_array": "1 dtype:dtype",
    "create_array_like": "1 val:f32",
    "feed": "1 name:str col:i32",
    "fetch": "1 name:str col:i32",
    "increment": "1 value:f32",
}


def _signature(name, declaration):
    builds = [text for text in re.findall(r"&argument(.*)\);", declaration) if "AttributeMap" not in text]
    parameters = re.findall(r", (?:const )?(std::vector<)?([\w:]+)>?&? (\w+)", builds[-1] if builds else "")
    fields = [str(declaration.count("{ return result("))]
    for vector, type, attribute in parameters:
        if type != "pir::Value":
            kind = "intarray" if (name, attribute) in _INT_ARRAYS else _KINDS[type] + "[]" * bool(vector)
            fields.append(f"{attribute}:{kind}")
    return " ".join(fields)


def table_text():
    header = metadata.distribution("paddlepaddle").locate_file(_HEADER).read_text()
    classes = re.findall(r'return "pd_op\.(\w+)";(.*?)\n};', header, re.DOTALL)
    found = {
        name: _signature(name, text) for name, text in classes if not _NOT_INFERENCE.search(name)
    } | _MANUAL
    rows = (
        f"{name} {signature}\n"
        for name, signature in sorted(found.items())
        if signature != "1" and not (name.endswith("_") and signature == found.get(name[:-1]))
    )
    return _PREFACE + "".join(rows)


if __name__ == "__main__":
    TABLE.write_text(table_text())
