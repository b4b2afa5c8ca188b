"""Ops that combine the elements along some axes."""

import math
from collections.abc import Sequence

from sampan import prims
from sampan.base.dtypes import DType, bool_, f64, i32, i64
from sampan.ir import Value
from sampan.ops.common import documented, flattened, floating, normal_axes
from sampan.ops.registry import Int, Ints, op

INPUT = "The tensor to reduce."
AXES = "The axes to reduce. An empty list means all of them."
KEEP = "Whether the reduced axes stay, with size 1."
EVERY_AXIS = "Whether to reduce every axis, whatever `axis` says."
REDUCED = "out: The reduced tensor."
USUAL = {"x": INPUT, "axis": AXES, "keepdim": KEEP}


def reduce(x: Value, combine: prims.Elementwise, axes: Sequence[int], keep: bool) -> Value:
    return prims.reduce(x, combine, normal_axes(axes, x.rank), keep=keep)


@op(name="sum")
@documented(
    "Adds up elements.",
    REDUCED,
    **USUAL,
    dtype="The type to add in. Unless it is set, bool and int32 become int64.",
)
def total(x: Value, axis: Ints, *, dtype: DType | None = None, keepdim: bool = False) -> Value:
    dtype = dtype or (i64 if x.dtype in (bool_, i32) else x.dtype)
    return reduce(prims.cast(x, dtype), prims.maximum if dtype == bool_ else prims.add, axis, keepdim)


@op
@documented("Averages elements.", REDUCED, **USUAL)
def mean(x: Value, axis: Ints, *, keepdim: bool = False) -> Value:
    real = x if x.dtype.kind == "f" else prims.cast(x, f64)
    return prims.cast(prims.mean(real, normal_axes(axis, x.rank), keep=keepdim), x.dtype)


@op
@documented("Averages all the elements.", "out: The mean, a 0-D tensor.", x=INPUT)
def mean_all(x: Value) -> Value:
    return mean(x, [])


@op
@documented("Multiplies elements together.", REDUCED, **USUAL, reduce_all=EVERY_AXIS)
def prod(x: Value, axis: Ints, *, keepdim: bool = False, reduce_all: bool = False) -> Value:
    return reduce(x, prims.multiply, [] if reduce_all else axis, keepdim)


def _define_extreme(name: str, word: str, extreme: prims.Elementwise) -> None:
    @op(name=name)
    @documented(f"Gives the {word} element, or NaN if there is one.", REDUCED, **USUAL)
    def over_computed_axes(x: Value, axis: Ints, *, keepdim: bool = False) -> Value:
        return reduce(x, extreme, axis, keepdim)

    @op(name=f"a{name}")
    @documented(f"Gives the {word} element, as `{name}` does, along fixed axes.", REDUCED, **USUAL)
    def over_fixed_axes(x: Value, *, axis: Sequence[int] = (), keepdim: bool = False) -> Value:
        return reduce(x, extreme, axis, keepdim)

    @op(name=f"arg{name}")
    @documented(
        f"Finds the first {word} element along an axis.",
        "out: Its position.",
        x="The tensor to search.",
        axis="The axis to search along.",
        keepdims=KEEP,
        flatten="Whether to search the flattened tensor instead.",
        dtype="The type of the positions, int32 or int64.",
    )
    def position(
        x: Value, axis: Int, *, keepdims: bool = False, flatten: bool = False, dtype: DType | None = i64
    ) -> Value:
        if flatten or x.rank == 0:
            found = position(flattened(x), 0, dtype=dtype)
            return prims.expand_rank(found, x.rank * keepdims)
        axis = prims.normal_axis(axis, x.rank)
        prims.require(x.shape[axis] - 1, f"an empty axis has no {word} element")
        return prims.cast(prims.arg_extreme(x, extreme, axis, keep=keepdims), dtype or i64)


_define_extreme("max", "largest", prims.maximum)
_define_extreme("min", "smallest", prims.minimum)


@op(name="all")
@documented("Tells whether every element is true, that is, not zero.", REDUCED, **USUAL)
def every(x: Value, *, axis: Sequence[int] = (), keepdim: bool = False) -> Value:
    return reduce(prims.cast(x, bool_), prims.minimum, axis, keepdim)


@op(name="any")
@documented("Tells whether some element is true, that is, not zero.", REDUCED, **USUAL)
def some(x: Value, *, axis: Sequence[int] = (), keepdim: bool = False) -> Value:
    return reduce(prims.cast(x, bool_), prims.maximum, axis, keepdim)


@op
@documented("Gives `log(sum(exp(x)))` without overflow.", REDUCED, **USUAL, reduce_all=EVERY_AXIS)
def logsumexp(
    x: Value, *, axis: Sequence[int] = (), keepdim: bool = False, reduce_all: bool = False
) -> Value:
    x, axis = floating(x), [] if reduce_all else axis
    largest = reduce(x, prims.maximum, axis, True)
    shift = prims.where(prims.absolute(largest) < math.inf, largest, 0)
    rest = prims.log(reduce(prims.exp(x - shift), prims.add, axis, keepdim))
    return rest + prims.reshape(shift, rest.shape)


@op
def reduce_as(x: Value, target: Value) -> Value:
    """Adds up elements until a tensor has the shape of another, which undoes broadcasting.

    Args:
        x: The tensor to reduce.
        target: The tensor whose shape to reach.

    Returns:
        out: The sums.
    """
    wanted = prims.expand_rank(target, x.rank).shape
    axes = [axis for axis, size in enumerate(wanted) if size == 1]
    return prims.reshape(prims.reduce(x, prims.add, axes), target.shape)
