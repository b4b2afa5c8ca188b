"""A whole model: its ops and its weights."""

from __future__ import annotations

from collections.abc import Mapping

from sampan.base.dtypes import Array
from sampan.ir.core import Block, Operation

_FEED_NAME = {"pd_op.data": "name", "pd_op.feed": "name"}
_FETCH_NAME = {"pd_op.fetch": "name", "builtin.shadow_output": "output_name"}


class Program:
    """One block, and the arrays that its `builtin.parameter` ops name in `parameter_name`."""

    def __init__(self, block: Block | None = None, parameters: Mapping[str, Array] | None = None) -> None:
        self.block = block or Block()
        self.parameters = dict(parameters or {})

    @property
    def feeds(self) -> list[tuple[str, Operation]]:
        return self._named(_FEED_NAME)

    @property
    def fetches(self) -> list[tuple[str, Operation]]:
        return self._named(_FETCH_NAME)

    @property
    def feed_names(self) -> list[str]:
        return [name for name, _ in self.feeds]

    @property
    def fetch_names(self) -> list[str]:
        return [name for name, _ in self.fetches]

    def clone(self) -> Program:
        """A copy that can be edited on its own. The weights' arrays are shared."""
        return Program(self.block.clone(), self.parameters)

    def __str__(self) -> str:
        """The text form. Weights are not part of it: `parse` takes them beside the text."""
        return str(self.block)

    def __repr__(self) -> str:
        contents = f"{len(self.block.ops)} ops, {len(self.parameters)} parameters"
        return f"<Program {self.feed_names} -> {self.fetch_names}: {contents}>"

    def _named(self, attributes: Mapping[str, str]) -> list[tuple[str, Operation]]:
        return [(op.attrs[attributes[op.name]], op) for op in self.block.ops if op.name in attributes]
