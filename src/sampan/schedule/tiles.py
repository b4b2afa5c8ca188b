"""Register tiles: the block of sums that a product kernel holds while it runs through the depth."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sampan import prims
from sampan.base.target import Target
from sampan.ir import Size
from sampan.schedule.estimates import Estimates


class RegisterTile(NamedTuple):
    rows: int
    vectors: int
    #: Steps of depth that share a vector, so that few columns still fill it.
    fold: int = 1

    def width(self, target: Target) -> int:
        """The columns in a panel."""
        return self.vectors * target.lanes // self.fold


def typical_rows(shape: Sequence[Size], typical: Estimates) -> int:
    """A dynamic count should not favour the tiles that happen to divide its typical value."""
    count = typical.count(shape)
    if prims.is_static(shape):
        return count
    return max(count, 2) if count <= 24 or (prims.is_static(shape[1:]) and len(shape) > 1) else 840


def _step_cycles(tile: RegisterTile, vectors: int) -> float:
    """One step of depth, on a core that does two multiply-adds and two loads a cycle, with a latency of 4."""
    sums, loads = tile.rows * vectors, tile.rows + vectors
    # Weights come from L2, at half a vector a cycle. Of tiles that keep up, one that loads less is better.
    return (max(sums / 2, loads / 2, 4, 2 * vectors) + 0.02 * (loads + vectors)) / tile.fold if vectors else 0


def product_cycles(
    tile: RegisterTile, rows: int, depth: int, columns: int, target: Target, *, whole_panels: bool = False
) -> float:
    vectors = math.ceil(columns * tile.fold / target.lanes)
    panels, rest = (math.ceil(vectors / tile.vectors), 0) if whole_panels else divmod(vectors, tile.vectors)
    summing = depth * (panels * _step_cycles(tile, tile.vectors) + _step_cycles(tile, rest))
    unfolding = 1.5 * tile.rows * vectors * (tile.fold > 1)
    return math.ceil(rows / tile.rows) * (summing + unfolding)


def _shapes(target: Target) -> Iterator[tuple[int, int, int]]:
    """Rows, vectors and the registers left. More than twelve rows would run out of address registers."""
    # Without fused multiply-adds, products and copies of operands need registers too.
    for rows, vectors in itertools.product(range(1, 13), range(1, 9)):
        yield rows, vectors, target.registers - rows * vectors - 2 * (not target.has_fma)


def register_tile(
    rows: int,
    depth: int,
    columns: int,
    target: Target,
    folds: Sequence[int] = (1,),
    *,
    whole_panels: bool = False,
) -> RegisterTile:
    """The tile that gets through a product of this size soonest."""
    tiles = [
        RegisterTile(height, vectors, fold)
        for height, vectors, spare in _shapes(target)
        # One operand is held whole while the other passes through a register.
        if spare >= (height + vectors if target.multiplies_by_lane else min(height, vectors) + 1)
        for fold in folds
        if vectors % fold == 0 or vectors * target.lanes >= columns * fold
        if fold == 1 or not target.multiplies_by_lane
    ]
    return min(
        tiles, key=lambda tile: product_cycles(tile, rows, depth, columns, target, whole_panels=whole_panels)
    )
