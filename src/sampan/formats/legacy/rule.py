"""How a legacy op becomes PIR ops. Most rules are one line, in any module of `legacy/rules/`:

    direct("matmul_v2", "matmul", "X Y", transpose_x="trans_x", transpose_y="trans_y")
    direct("top_k_v2", "topk", "X K|k", "Out Indices")

The rest are functions:

    @rule("reverse")
    def reverse(op: LegacyOp) -> None:
        op.become("flip", op["X"], axis=op["axis"])

A *source* such as `"ShapeTensor|Shape|shape"` names input slots and attributes, and stands for the first
of them that the op has. What is passed as an operand is fitted to the PIR op's signature: several tensors
are combined, and a Python number or list becomes a constant. A PIR attribute that the rule does not give
is the legacy attribute of the same name, or else its default.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from sampan.base.dtypes import DType, f32, i64
from sampan.base.errors import SampanError
from sampan.formats.legacy.descs import OpDesc
from sampan.formats.legacy.scope import Scope
from sampan.ir import Builder, Operation, TensorType, Type, Value, VectorType
from sampan.ops import registered

#: These may give a 0-D tensor where releases before 2.5 gave, and declared, one of shape [1].
_MAY_GIVE_SCALAR = {
    "all", "amax", "amin", "any", "argmax", "argmin", "dist", "dot", "frobenius_norm", "logsumexp", "matmul",
    "max", "mean", "mean_all", "min", "numel", "p_norm", "prod", "slice", "squeeze", "strided_slice", "sum",
    "trace",
}  # fmt: skip


class LegacyOp:
    """One op of a legacy program, as its rule sees it."""

    def __init__(self, desc: OpDesc, scope: Scope) -> None:
        self.desc, self.scope, self.type = desc, scope, desc.type

    def get(self, source: str, default: Any = None) -> Any:
        """The first that is present: an input (a list if it has several tensors) or an attribute."""
        for name in source.split("|"):
            if name in self.desc.inputs:
                values = self.inputs(name)
                return values[0] if len(values) == 1 else values
            if name in self.desc.attrs:
                return self.desc.attrs[name]
        return default

    def __getitem__(self, source: str) -> Any:
        if (found := self.get(source)) is None:
            raise SampanError(f"it has no input or attribute {source.replace('|', ' or ')}")
        return found

    def inputs(self, slot: str) -> list[Value]:
        return [self.scope.read(name) for name in self.desc.inputs.get(slot, ())]

    def declared(self, slot: str = "Out") -> TensorType:
        """The type that the file gives an output. Its sizes are only hints."""
        type = self.scope.declared(self.desc.outputs[slot][0])
        return type if isinstance(type, TensorType) else type.element

    def bind(self, slot: str, value: Value) -> None:
        """Make `value` an output of this op."""
        for name in self.desc.outputs.get(slot, ()):
            self.scope.write(name, value)

    def build(self, name: str, *operands: Any, type: Type, **attrs: Any) -> Value:
        """A step on the way: a PIR op with one result, which takes none of this op's attributes."""
        return self.create(name, operands, [type], attrs).result()

    def become(self, name: str, *operands: Any, outputs: str = "Out", **attrs: Any) -> Operation:
        """Build the PIR op that gives this op's outputs.

        `outputs` has a slot for each of its results, in order. `Out*` is a vector; `_` is one left unused.
        """
        slots = outputs.split()
        inherited = {each.name: self.get(each.name) for each in registered[f"pd_op.{name}"].attributes}
        op = self.create(name, operands, list(map(self._result_type, slots)), inherited | attrs)
        for slot, result in zip(slots, op.results):
            names = self.desc.outputs.get(slot.rstrip("*"), [])
            if isinstance(result.type, VectorType):
                parts = self.insert("builtin.split", [result], result.type.elements).results
                for part_name, part in zip(names, parts):
                    self.scope.write(part_name, part)
            elif result.index == 0 or not set(names) & set(self.desc.reads):  # Not a running statistic.
                self.bind(slot, self._as_declared(result) if name in _MAY_GIVE_SCALAR else result)
        return op

    def create(
        self, name: str, operands: Sequence[Any], types: Sequence[Type], attrs: dict[str, Any]
    ) -> Operation:
        """Build `pd_op.<name>`, fitting the operands and attributes to its signature."""
        definition = registered[f"pd_op.{name}"]
        padded = [*operands, *[None] * (len(definition.inputs) - len(operands))]
        values = [
            self._operand(x, input.is_vector) for x, input in zip(padded, definition.inputs, strict=True)
        ]
        given = {key: value for key, value in attrs.items() if value is not None}
        for each in definition.attributes:
            if each.name not in given and each.has_default:
                given[each.name] = list(each.default) if isinstance(each.default, tuple) else each.default
            elif each.element in (bool, float) and each.accepts(given.get(each.name)):
                given[each.name] = each.convert(given.get(each.name))  # Fluid writes `is_test` as 1.
        return self.insert(definition.name, values, types, **given)

    def insert(
        self, name: str, operands: Sequence[Value | None], types: Sequence[Type], /, **attrs: Any
    ) -> Operation:
        """Build an op exactly as given, under this op's layer path."""
        layer = self.desc.attrs.get("struct_name") or self.desc.attrs.get("op_namescope")
        if isinstance(layer, str) and layer.strip("/"):
            attrs["struct_name"] = layer
        return Builder.current().create(name, operands, types, attrs)

    def constant(self, value: float, dtype: DType, shape: Sequence[int] = (1,)) -> Value:
        return self.build(
            "full", type=TensorType(tuple(shape), dtype), shape=list(shape), value=value, dtype=dtype
        )

    def _operand(self, given: Any, is_vector: bool) -> Value | None:
        match given:
            case Value() if is_vector and not isinstance(given.type, VectorType):
                return self._operand([given], is_vector)
            case None | Value():
                return given
            case [Value(), *_]:
                return self.insert(
                    "builtin.combine", given, [VectorType(tuple(x.type for x in given))]
                ).result()
            case [*numbers]:
                return self.build(
                    "full_int_array", type=TensorType((len(numbers),), i64), value=numbers, dtype=i64
                )
        return self.constant(given, f32 if isinstance(given, float) else i64)

    def _result_type(self, slot: str) -> Type:
        types = [self.scope.declared(name) for name in self.desc.outputs.get(slot.rstrip("*"), ())]
        if slot.endswith("*"):
            return VectorType(tuple(types))
        return types[0] if types else TensorType((-1,), f32)

    def _as_declared(self, result: Value) -> Value:
        if result.shape != (1,):
            return result
        declared, result.type = result.type, TensorType((), result.dtype)
        return self.build("reshape", result, [-1], type=declared)


Rule: TypeAlias = Callable[[LegacyOp], None]

#: The rule for each type of legacy op.
rules: dict[str, Rule] = {}


def rule(*types: str) -> Callable[[Rule], Rule]:
    """Register a function as the translation of these legacy ops."""

    def register(function: Rule) -> Rule:
        for type in types:
            if rules.setdefault(type, function) is not function:
                raise SampanError(f"the legacy op {type} has two rules")
        return function

    return register


def direct(
    type: str, name: str | None = None, operands: str = "X", outputs: str = "Out", /, **attrs: Any
) -> None:
    """Register a legacy op that is one PIR op, by default of the same name.

    `operands` has a source for each operand, in order; one that the op lacks is absent. Each keyword gives
    a PIR attribute its source, or a pair of a source and what to use when the op lacks it.
    """

    @rule(type)
    def translate(op: LegacyOp) -> None:
        sources = {key: source if isinstance(source, tuple) else (source,) for key, source in attrs.items()}
        values = {key: op.get(*source) for key, source in sources.items()}
        op.become(name or type, *map(op.get, operands.split()), outputs=outputs, **values)
