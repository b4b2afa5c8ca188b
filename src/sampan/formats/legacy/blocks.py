"""Translating the ops of a block, one rule after another."""

from __future__ import annotations

from collections.abc import Iterable

from sampan.base.errors import SampanError
from sampan.formats.legacy.descs import BlockDesc, OpDesc
from sampan.formats.legacy.rule import LegacyOp, rules
from sampan.formats.legacy.scope import Scope
from sampan.ir import ArrayType, Builder

#: How a rule fails on an op whose slots or attributes make no sense.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def translate_block(block: BlockDesc, scope: Scope) -> None:
    """Build a block's ops at the current insertion point."""
    for name, type in block.variables.items():
        if isinstance(type, ArrayType) and scope.reads[name]:  # An array exists, empty, from the start.
            array = Builder.current().create("pd_op.create_array", [], [type], {"dtype": type.element.dtype})
            scope.write(name, array.result())
    translate_ops(block.ops, scope)


def translate_ops(ops: Iterable[OpDesc], scope: Scope) -> None:
    for op in ops:
        place = f"the op {op.type}" + "".join(f" that writes {name!r}" for name in op.writes[:1])
        try:
            rules[op.type](LegacyOp(op, scope))
        except SampanError as error:
            raise SampanError(f"{place}: {error}") from None
        except _MALFORMED as error:
            raise SampanError(f"{place}: its inputs, outputs or attributes do not fit ({error!r})") from error
