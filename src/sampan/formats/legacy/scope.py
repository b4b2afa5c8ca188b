"""Legacy variables are names that ops overwrite. A scope knows the value that each holds now."""

from __future__ import annotations

from collections import ChainMap, Counter
from dataclasses import dataclass, replace

from sampan.base.errors import SampanError
from sampan.formats.legacy.descs import BlockDesc
from sampan.ir import ArrayType, TensorType, Value


def count_reads(block: BlockDesc) -> Counter[str]:
    return Counter(name for op in block.walk() for name in op.reads)


@dataclass(frozen=True)
class Scope:
    types: ChainMap[str, TensorType | ArrayType]
    values: ChainMap[str, Value]
    #: How often each name is read in the whole program.
    reads: Counter[str]

    @classmethod
    def of(cls, block: BlockDesc) -> Scope:
        return cls(ChainMap(block.variables), ChainMap(), count_reads(block))

    def nested(self, block: BlockDesc) -> Scope:
        """A scope for a body, which sees this one and writes to its own."""
        return replace(self, types=self.types.new_child(block.variables), values=self.values.new_child())

    def declared(self, name: str) -> TensorType | ArrayType:
        if name not in self.types:
            raise SampanError(f"the variable {name!r} is not declared as a tensor")
        return self.types[name]

    def read(self, name: str) -> Value:
        if name not in self.values:
            raise SampanError(f"it reads the variable {name!r}, which nothing has written")
        return self.values[name]

    def write(self, name: str, value: Value) -> None:
        self.values[name] = value
        value.name = value.name or name
