"""The order in which the passes run."""

from __future__ import annotations

from collections.abc import Callable

from sampan.ir import Block
from sampan.ir.rewriting import apply_patterns
from sampan.passes import algebra, layout
from sampan.passes.cleanup import hoist_loop_invariants, merge_duplicates, remove_dead_code


def settle_layout(block: Block) -> None:
    layout.disown_incidental_views(block)
    apply_patterns(block, layout.PATTERNS)


def fold_linear_layers(block: Block) -> None:
    apply_patterns(block, algebra.PATTERNS + layout.PATTERNS)


#: The algebra asks whether a value has one use, so the views that layout leaves behind must go first.
PASSES: list[Callable[[Block], None]] = [
    remove_dead_code,
    settle_layout,
    remove_dead_code,
    merge_duplicates,
    fold_linear_layers,
    hoist_loop_invariants,
    merge_duplicates,
    remove_dead_code,
]
