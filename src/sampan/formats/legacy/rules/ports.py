"""A program's inputs and outputs."""

from sampan.formats.legacy.rule import LegacyOp, rule
from sampan.ir import Operation, Value


@rule("feed")
def feed(op: LegacyOp) -> None:
    (name,), type = op.desc.outputs["Out"], op.declared()
    data = op.insert("pd_op.data", [], [type], name=name, shape=list(type.shape), dtype=type.dtype)
    op.bind("Out", data.result())


@rule("fetch")
def fetch(op: LegacyOp) -> None:
    (name,), x = op.desc.inputs["X"], op["X"]
    op.insert("pd_op.fetch", [x], [x.type], name=name, col=op["col"])
    # Old runtimes attach to detections a LoD that says which image each row belongs to.
    if (nms := _detector_of(x)) and nms.result(2).name is None:
        nms.result(2).name = f"{name}.counts"


def _detector_of(x: Value) -> Operation | None:
    while (source := x.defining_op) and source.name in ("pd_op.scale", "pd_op.assign"):
        x = source.operand(0)
    is_nms = source and source.name in ("pd_op.multiclass_nms3", "pd_op.matrix_nms")
    return source if is_nms and x.index == 0 else None
