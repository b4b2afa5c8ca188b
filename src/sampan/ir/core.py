"""Values, their uses, operations, blocks and regions. Every edit takes constant time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from sampan.base.abi import Origin
from sampan.base.dtypes import DType
from sampan.base.errors import SampanError
from sampan.ir.definitions import OpDefinition, operators
from sampan.ir.printer import SHOWN_ELEMENTS, Printer
from sampan.ir.sizes import Shape, Size
from sampan.ir.types import TensorType, Type


def _operator(name: str, *, reflected: bool = False) -> Callable[[Value, Value | Size | float], Value]:
    def apply(self: Value, other: Value | Size | float) -> Value:
        result: Value = operators[name](*((other, self) if reflected else (self, other)))
        return result

    return apply


def _pair(originals: list[Value], copies: list[Value], mapping: dict[Value, Value]) -> None:
    for original, copy in zip(originals, copies):
        copy.name, copy.aliases = original.name, original.aliases
        mapping[original] = copy


class Value:
    """The result of an op, or an argument of a block. `==` is identity; other operators build ops."""

    __slots__ = ("_uses", "aliases", "index", "name", "owner", "type")
    __array_ufunc__ = None  # So that `array * value` builds an op too.

    def __init__(self, type: Type, owner: Operation | Block, index: int) -> None:
        self.type, self.owner, self.index = type, owner, index
        self.name: str | None = None
        #: In a lowered program: the names of the model's variables that this value holds.
        self.aliases: tuple[str, ...] = ()
        self._uses: dict[OpOperand, None] = {}

    @property
    def tensor_type(self) -> TensorType:
        if not isinstance(self.type, TensorType):
            raise SampanError(f"expected a tensor, got {self.type}")
        return self.type

    @property
    def shape(self) -> Shape:
        return self.tensor_type.shape

    @property
    def dtype(self) -> DType:
        return self.tensor_type.dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def defining_op(self) -> Operation | None:
        return self.owner if isinstance(self.owner, Operation) else None

    def defined_by(self, *kinds: OpDefinition) -> Operation | None:
        """The defining op, if it is of one of these kinds."""
        op = self.defining_op
        return op if op is not None and any(op.name == kind.name for kind in kinds) else None

    @property
    def uses(self) -> list[OpOperand]:
        return list(self._uses)

    @property
    def users(self) -> list[Operation]:
        return list({use.owner: None for use in self._uses})

    @property
    def use_empty(self) -> bool:
        return not self._uses

    @property
    def has_one_use(self) -> bool:
        return len(self._uses) == 1

    def replace_all_uses_with(self, other: Value) -> None:
        for use in self.uses:
            use.set_source(other)

    def __repr__(self) -> str:
        op = self.defining_op
        source = f"result {self.index} of {op.name}" if op else f"argument {self.index}"
        return f"<Value {self.name + ': ' if self.name else ''}{self.type}, {source}>"

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __floordiv__, __mod__ = _operator("floor_divide"), _operator("remainder")
    __lt__, __gt__ = _operator("less"), _operator("less", reflected=True)
    __le__, __ge__ = _operator("less_equal"), _operator("less_equal", reflected=True)
    __and__, __or__, __xor__ = _operator("bitwise_and"), _operator("bitwise_or"), _operator("bitwise_xor")

    def __neg__(self) -> Value:
        result: Value = operators["negate"](self)
        return result

    def __invert__(self) -> Value:
        result: Value = operators["invert"](self)
        return result


class OpOperand:
    """One use of a value: the edge from `source` to input `index` of `owner`."""

    __slots__ = ("index", "owner", "source")

    def __init__(self, owner: Operation, index: int, source: Value | None) -> None:
        self.owner, self.index = owner, index
        #: None for an optional input that is absent.
        self.source: Value | None = None
        self.set_source(source)

    def set_source(self, source: Value | None) -> None:
        if self.source is not None:
            del self.source._uses[self]
        self.source = source
        if source is not None:
            source._uses[self] = None

    def __repr__(self) -> str:
        return f"<OpOperand {self.index} of {self.owner.name}: {self.source!r}>"


class Operation:
    """A named computation with operands, attributes, results and, for control flow, regions."""

    __slots__ = ("attrs", "block", "name", "next", "op_operands", "origins", "previous", "regions", "results")

    def __init__(
        self,
        name: str,
        operands: Iterable[Value | None] = (),
        result_types: Iterable[Type] = (),
        attrs: Mapping[str, Any] | None = None,
        blocks: Iterable[Block] = (),
    ) -> None:
        self.name = name
        self.op_operands = [OpOperand(self, index, value) for index, value in enumerate(operands)]
        self.results = [Value(type, self, index) for index, type in enumerate(result_types)]
        self.attrs: dict[str, Any] = dict(attrs or {})
        self.regions = [Region(self, block) for block in blocks]
        self.origins: tuple[Origin, ...] = ()
        self.block: Block | None = None
        self.previous: Operation | None = None
        self.next: Operation | None = None

    def op_operand(self, index: int) -> OpOperand:
        return self.op_operands[index]

    def operand(self, index: int) -> Value:
        """The value that an input reads. For one that may be absent, ask `op_operand(index).source`."""
        source = self.op_operands[index].source
        if source is None:
            raise SampanError(f"operand {index} of {self.name} is absent")
        return source

    @property
    def operands(self) -> list[Value]:
        """The values read, without the absent ones."""
        return [use.source for use in self.op_operands if use.source is not None]

    def result(self, index: int = 0) -> Value:
        return self.results[index]

    @property
    def parent_block(self) -> Block:
        """`block`, for an op that is known to be in one."""
        if self.block is None:
            raise SampanError(f"{self.name} is not in a block")
        return self.block

    @property
    def blocks(self) -> list[Block]:
        return [region.block for region in self.regions]

    def walk(self) -> Iterator[Operation]:
        """The op, then the ops inside it."""
        yield self
        for block in self.blocks:
            yield from block.walk()

    def replace_all_uses_with(self, values: Iterable[Value]) -> None:
        for result, value in zip(self.results, values, strict=True):
            result.replace_all_uses_with(value)

    def move_before(self, other: Operation) -> None:
        other.parent_block.insert(self, other)

    def move_after(self, other: Operation) -> None:
        other.parent_block.insert(self, other.next)

    def clone(self, mapping: dict[Value, Value] | None = None) -> Operation:
        """A copy that is in no block. Its operands go through `mapping`, to which it adds its own values."""
        mapping = {} if mapping is None else mapping
        copy = Operation(
            self.name,
            [use.source and mapping.get(use.source, use.source) for use in self.op_operands],
            [result.type for result in self.results],
            {name: list(value) if isinstance(value, list) else value for name, value in self.attrs.items()},
            [block.clone(mapping) for block in self.blocks],
        )
        copy.origins = self.origins
        _pair(self.results, copy.results, mapping)
        return copy

    def erase(self) -> None:
        """Remove the op and everything inside it. Its results must be unused."""
        if not all(result.use_empty for result in self.results):
            raise SampanError(f"cannot erase {self.name}: its results are still used")
        for op in self.walk():
            for use in op.op_operands:
                use.set_source(None)
        if self.block is not None:
            self.block.remove(self)

    def __str__(self) -> str:
        """The op as it appears in the text of its program."""
        return Printer(self.block and self.block.outermost).op(self)

    def __repr__(self) -> str:
        operands = ", ".join(str(use.source.type) if use.source else "_" for use in self.op_operands)
        return f"<Operation {self.name}({operands}) -> ({', '.join(str(r.type) for r in self.results)})>"


class Block:
    """Arguments, and a doubly linked list of ops."""

    __slots__ = ("args", "first", "last", "region")

    def __init__(self, arg_types: Iterable[Type] = ()) -> None:
        self.args = [Value(type, self, index) for index, type in enumerate(arg_types)]
        self.first: Operation | None = None
        self.last: Operation | None = None
        self.region: Region | None = None

    def add_arg(self, type: Type) -> Value:
        self.args.append(Value(type, self, len(self.args)))
        return self.args[-1]

    @property
    def ops(self) -> list[Operation]:
        """The ops as they stand now, in order."""
        ops, op = [], self.first
        while op is not None:
            ops.append(op)
            op = op.next
        return ops

    @property
    def parent_op(self) -> Operation | None:
        """The control-flow op whose body this is."""
        return self.region.owner if self.region else None

    def enclosing(self) -> Iterator[Block]:
        """This block, then each block around it."""
        block: Block | None = self
        while block is not None:
            yield block
            block = block.region.owner.block if block.region else None

    @property
    def outermost(self) -> Block:
        return list(self.enclosing())[-1]

    @property
    def yielded(self) -> list[Value]:
        """The operands of the `cf.yield` that ends the block."""
        return self.last.operands if self.last is not None and self.last.name == "cf.yield" else []

    def walk(self) -> Iterator[Operation]:
        """Each op, then the ops inside it. Ops erased meanwhile are skipped; new ones are not visited."""
        for op in self.ops:
            if op.block is not None:
                yield op
            if op.block is not None:
                for block in op.blocks:
                    yield from block.walk()

    def values(self) -> Iterator[Value]:
        """Every value defined here or in a nested block, in the order of the text."""
        yield from self.args
        for op in self.ops:
            yield from op.results
            for region in op.regions:
                yield from region.block.values()

    def insert(self, op: Operation, before: Operation | None = None) -> Operation:
        """Put an op before another, or at the end, taking it from wherever it was."""
        if before is not None and before.block is not self:
            raise SampanError(f"cannot insert before {before.name}: it is not in this block")
        if op.regions and any(block.parent_op is op for block in self.enclosing()):
            raise SampanError(f"cannot put {op.name} inside itself")
        if op is before:
            return op
        if op.block is not None:
            op.block.remove(op)
        op.block = self
        self._link(self.last if before is None else before.previous, op)
        self._link(op, before)
        return op

    def remove(self, op: Operation) -> None:
        """Take an op out of the list. It keeps its operands."""
        if op.block is not self:
            raise SampanError(f"cannot remove {op.name}: it is not in this block")
        self._link(op.previous, op.next)
        op.block = op.previous = op.next = None

    def clone(self, mapping: dict[Value, Value] | None = None) -> Block:
        """A copy of the block and its ops. `mapping` is as for `Operation.clone`."""
        mapping = {} if mapping is None else mapping
        copy = Block(arg.type for arg in self.args)
        _pair(self.args, copy.args, mapping)
        for op in self.ops:
            copy.insert(op.clone(mapping))
        return copy

    def _link(self, earlier: Operation | None, later: Operation | None) -> None:
        if earlier is None:
            self.first = later
        else:
            earlier.next = later
        if later is None:
            self.last = earlier
        else:
            later.previous = earlier

    def __str__(self) -> str:
        return self.text()

    def text(self, *, max_elements: int | None = SHOWN_ELEMENTS, origins: bool = False) -> str:
        """The text form, with arrays of up to `max_elements` in full and, on request, each op's origins."""
        return Printer(self.outermost, max_elements=max_elements, origins=origins).block(self)

    def __repr__(self) -> str:
        return f"<Block({', '.join(str(arg.type) for arg in self.args)}) of {len(self.ops)} ops>"


class Region:
    """The body of a control-flow op. Paddle's regions hold exactly one block."""

    __slots__ = ("block", "owner")

    def __init__(self, owner: Operation, block: Block) -> None:
        self.owner, self.block = owner, block
        block.region = self
