"""Reading a whole legacy program."""

from __future__ import annotations

import importlib
import pkgutil
from dataclasses import replace

from sampan.formats.legacy import rules as rule_modules
from sampan.formats.legacy.blocks import translate_block, translate_ops
from sampan.formats.legacy.descs import OpDesc, decode
from sampan.formats.legacy.rule import rules
from sampan.formats.legacy.scope import Scope
from sampan.formats.refusals import refuse_ops
from sampan.ir import Block, Builder, TensorType

for _module in pkgutil.iter_modules(rule_modules.__path__):
    importlib.import_module(f"{rule_modules.__name__}.{_module.name}")

#: Besides `sequence_*`, the ops that take their sequence boundaries from a tensor's LoD.
_ON_LOD = {
    "array_to_lod_tensor", "attention_lstm", "beam_search", "beam_search_decode", "ctc_align", "fusion_gru",
    "fusion_lstm", "gru", "im2sequence", "lod_rank_table", "lod_reset", "lod_tensor_to_array", "lstm",
    "lstmp", "max_sequence_len", "merge_lod_tensor", "reorder_lod_tensor_by_rank", "row_conv",
    "shrink_rnn_memory", "split_lod_tensor",
}  # fmt: skip


def read_graph(data: bytes) -> tuple[Block, dict[str, TensorType]]:
    """The top block of a file as PIR ops, and the types of the parameters that are stored with it."""
    top, parameters = decode(data)
    refuse_ops(_described(op.type) for op in top.walk() if op.type not in rules)
    scope = Scope.of(top)
    feeds, fetches = (
        sorted((op for op in top.ops if op.type == kind), key=_column) for kind in ("feed", "fetch")
    )
    with Builder(Block()) as builder:
        for name in filter(scope.reads.get, sorted(parameters)):
            parameter = builder.create("builtin.parameter", [], [parameters[name]], {"parameter_name": name})
            scope.write(name, parameter.result())
        translate_ops(feeds, scope)
        translate_block(replace(top, ops=[op for op in top.ops if op.type not in ("feed", "fetch")]), scope)
        translate_ops(fetches, scope)
    return builder.block, parameters


def _column(op: OpDesc) -> int:
    return column if isinstance(column := op.attrs.get("col"), int) else 0


def _described(type: str) -> str:
    return f"{type} (it works on LoD sequences)" if type.startswith("sequence_") or type in _ON_LOD else type
