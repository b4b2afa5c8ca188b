"""Ops on the diagonals and triangles of matrices."""

import functools

from sampan import prims
from sampan.base.dtypes import DType
from sampan.base.errors import SampanError
from sampan.ir import Size, Value, sizes
from sampan.ops.common import documented, insert_axis
from sampan.ops.registry import op
from sampan.ops.tensor.gathering import true_positions

_OFFSET = "Which diagonal: 0 is the main one, and positive ones lie above it."
_PLANE = {"offset": _OFFSET, "axis1": "The axis of the rows.", "axis2": "The axis of the columns."}
_MATRICES = "A tensor with at least two axes."


def _offsets(rows: Size, columns: Size) -> Value:
    """Which diagonal each element of a matrix is on."""
    return prims.indices([rows, columns], lambda row, column: column - row)


def _plane(rank: int, first: int, second: int) -> list[int]:
    """An order of the axes that puts these two last."""
    plane = [prims.normal_axis(axis, rank) for axis in (first, second)]
    if rank < 2 or plane[0] == plane[1]:
        raise SampanError(f"axes {first} and {second} of a tensor of rank {rank} do not form a matrix")
    return [axis for axis in range(rank) if axis not in plane] + plane


def _restored(x: Value, order: list[int]) -> Value:
    return prims.transpose(x, [order.index(axis) for axis in range(x.rank)])


def _on_diagonal(values: Value, offset: int, others: Value) -> Value:
    """The matrices `others`, with the last axis of `values` laid along one diagonal."""
    rows, columns = others.shape[-2:]
    before = max(-offset, 0)
    after = sizes.maximum(rows - before - values.shape[-1], 0)
    by_row = prims.narrow(prims.pad(values, [(0, 0)] * (values.rank - 1) + [(before, after)]), -1, 0, rows)
    return prims.where(prims.equal(_offsets(rows, columns), offset), insert_axis(by_row, -1), others)


def _define_triangle(name: str, side: str, sign: int) -> None:
    @op(name=name)
    @documented(
        f"Keeps a diagonal and what lies {side} it, and sets the rest to zero.",
        "out: The triangular matrices.",
        x="Matrices, along the last two axes.",
        diagonal=_OFFSET,
    )
    def triangle(x: Value, *, diagonal: int = 0) -> Value:
        return prims.where(_offsets(x.shape[-2], x.shape[-1]) * sign >= diagonal * sign, x, 0)


_define_triangle("tril", "below", -1)
_define_triangle("triu", "above", 1)


@op
@documented(
    "Reads a diagonal of each matrix.",
    "out: The other axes of `x`, then the diagonal.",
    x=_MATRICES,
    **_PLANE,
)
def diagonal(x: Value, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    x = prims.transpose(x, _plane(x.rank, axis1, axis2))
    row, column = max(-offset, 0), max(offset, 0)
    length = sizes.maximum(sizes.minimum(x.shape[-2] - row, x.shape[-1] - column), 0)
    return prims.view(x, (*x.shape[:-2], length), lambda *i: (*i[:-1], row + i[-1], column + i[-1]))


@op
@documented(
    "Adds up a diagonal of each matrix.", "out: The sums, along the other axes of `x`.", x=_MATRICES, **_PLANE
)
def trace(x: Value, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    return prims.reduce(diagonal(x, offset=offset, axis1=axis1, axis2=axis2), prims.add, [-1], keep=False)


@op
@documented(
    "Makes a square matrix with a vector on a diagonal, or reads a diagonal of a matrix.",
    "out: The matrix, or the diagonal.",
    x="A vector or a matrix.",
    offset=_OFFSET,
    padding_value="What fills the rest of a new matrix.",
)
def diag(x: Value, *, offset: int = 0, padding_value: float = 0.0) -> Value:
    if x.rank > 1:
        return diagonal(x, offset=offset)
    x = prims.expand_rank(x, 1)
    return _on_diagonal(x, offset, prims.full([x.shape[0] + abs(offset)] * 2, padding_value, x.dtype))


_NEW_PLANE = {"offset": _OFFSET, "dim1": "The axis of the rows.", "dim2": "The axis of the columns."}


@op
@documented(
    "Makes square matrices of zeros with given diagonals.",
    "out: A tensor with one more axis.",
    input="The diagonals, along the last axis.",
    **_NEW_PLANE,
)
def diag_embed(input: Value, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Value:
    zeros = prims.full([input.shape[-1] + abs(offset)] * 2, 0, input.dtype)
    return _restored(_on_diagonal(input, offset, zeros), _plane(input.rank + 1, dim1, dim2))


@op
@documented(
    "Replaces a diagonal of each matrix.",
    "out: `x` with the diagonals replaced.",
    x=_MATRICES,
    y="The new diagonals, along its last axis.",
    **_NEW_PLANE,
)
def fill_diagonal_tensor(x: Value, y: Value, *, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Value:
    order = _plane(x.rank, dim1, dim2)
    y = prims.reshape(y, diagonal(x, offset=offset, axis1=dim1, axis2=dim2).shape)
    return _restored(_on_diagonal(y, offset, prims.transpose(x, order)), order)


@op
def fill_diagonal(x: Value, *, value: float = 0.0, offset: int = 0, wrap: bool = False) -> Value:
    """Sets a diagonal to one number.

    Args:
        x: A matrix, or a tensor whose sizes are all equal.
        value: The number.
        offset: How far the diagonal is moved along the last axis.
        wrap: Whether the diagonal of a tall matrix starts again below itself, after a gap of one row.

    Returns:
        out: `x` with the diagonal set.
    """
    first, *middle, last = (prims.iota(size, axis, x.rank) for axis, size in enumerate(x.shape))
    first = first % (x.shape[-1] + 1) if wrap else first
    hits = [prims.equal(first, position) for position in (*middle, last - offset)]
    return prims.where(functools.reduce(prims.bitwise_and, hits, first < x.shape[-1]), value, x)


def _triangle_indices(inside: Value, dtype: DType) -> Value:
    return prims.cast(prims.stack(true_positions(inside)), dtype)


_INDICES = "out: Their rows, then their columns: a matrix of height 2."
_WHICH = {"offset": _OFFSET, "dtype": "The type of the positions."}


@op
@documented(
    "Lists the positions on and below a diagonal of a matrix.",
    _INDICES,
    rows="The height.",
    cols="The width.",
    **_WHICH,
)
def tril_indices(*, rows: int, cols: int, offset: int, dtype: DType) -> Value:
    return _triangle_indices(_offsets(rows, cols) <= offset, dtype)


@op
@documented(
    "Lists the positions on and above a diagonal of a matrix.",
    _INDICES,
    row="The height.",
    col="The width.",
    **_WHICH,
)
def triu_indices(*, row: int, col: int, offset: int, dtype: DType) -> Value:
    return _triangle_indices(_offsets(row, col) >= offset, dtype)
