"""Matrix and vector products."""

import functools

from sampan import prims
from sampan.base.errors import SampanError
from sampan.ir import Value
from sampan.ops.common import documented, insert_axis, promoted, without
from sampan.ops.registry import op
from sampan.ops.tensor.creation import eye
from sampan.ops.tensor.factorising import inverse
from sampan.ops.tensor.shapes import roll


@op
def matmul(x: Value, y: Value, *, transpose_x: bool = False, transpose_y: bool = False) -> Value:
    """Multiplies matrices, or batches of them whose leading axes broadcast.

    Args:
        x: The left operand. A vector is one row.
        y: The right operand. A vector is one column.
        transpose_x: Whether to swap the last two axes of `x` first.
        transpose_y: Whether to swap the last two axes of `y` first.

    Returns:
        out: The product, without the axis that a vector lacks.
    """
    if min(x.rank, y.rank) == 0:
        raise SampanError("a 0-D tensor is neither a matrix nor a vector")
    left, right = promoted(x, y)
    left = insert_axis(left, 0) if x.rank == 1 else prims.move_axis(left, -1, -2 if transpose_x else -1)
    right = insert_axis(right, 1) if y.rank == 1 else prims.move_axis(right, -1, -2 if transpose_y else -1)
    product = prims.matmul(left, right)
    added = [product.rank - 2] * (x.rank == 1) + [product.rank - 1] * (y.rank == 1)
    return prims.reshape(product, without(product.shape, *added))


@op
def bmm(x: Value, y: Value) -> Value:
    """Multiplies two batches of matrices.

    Args:
        x: The left matrices, shaped `[batch, M, K]`.
        y: The right matrices, shaped `[batch, K, N]`.

    Returns:
        out: The products, shaped `[batch, M, N]`.
    """
    return matmul(x, y)


@op
def mv(x: Value, vec: Value) -> Value:
    """Multiplies a matrix by a vector.

    Args:
        x: The matrix, shaped `[M, K]`.
        vec: The vector, of length `K`.

    Returns:
        out: The product, of length `M`.
    """
    return matmul(x, vec)


def _define_product_plus(name: str, what: str) -> None:
    @op(name=name)
    @documented(
        f"Gives `beta * input + alpha * (x @ y)` for {what}.",
        "out: The scaled sum.",
        input="What to add, which broadcasts to the product.",
        x="The left operand of the product.",
        y="The right operand of the product.",
        beta="The factor of `input`.",
        alpha="The factor of the product.",
    )
    def apply(input: Value, x: Value, y: Value, *, beta: float = 1.0, alpha: float = 1.0) -> Value:
        return matmul(x, y) * alpha + input * beta


_define_product_plus("addmm", "two matrices")
_define_product_plus("baddbmm", "two batches of matrices")


@op
def multi_dot(x: list[Value]) -> Value:
    """Multiplies a chain of matrices.

    Args:
        x: The matrices. The first and the last may be vectors.

    Returns:
        out: Their product.
    """
    return functools.reduce(matmul, x)


@op
def matrix_power(x: Value, *, n: int) -> Value:
    """Multiplies square matrices by themselves.

    Args:
        x: The matrices, along the last two axes.
        n: The exponent. A negative one applies to the inverse.

    Returns:
        out: The powers.
    """
    size = prims.require_equal(x.shape[-2], x.shape[-1], "a {} by {} matrix is not square")
    if n < 0:
        return matrix_power(inverse(x), n=-n)
    if n <= 1:
        return x if n else prims.broadcast_to(eye(size, size, dtype=x.dtype), x.shape)
    even = matrix_power(matmul(x, x), n=n // 2)
    return matmul(even, x) if n % 2 else even


@op
def dot(x: Value, y: Value) -> Value:
    """Gives the inner products of the vectors along the last axis.

    Args:
        x: A vector, or a batch of them.
        y: As many vectors of the same length.

    Returns:
        out: One number for each pair.
    """
    return prims.reduce(x * prims.with_shape(y, x.shape), prims.add, [-1], keep=False)


#: What Paddle writes for an axis that was not given.
_FIRST_AXIS_OF_THREE = 9


@op
def cross(x: Value, y: Value, *, axis: int = _FIRST_AXIS_OF_THREE) -> Value:
    """Gives the cross products of three-dimensional vectors.

    Args:
        x: The left vectors.
        y: The right vectors, in a tensor of the same shape.
        axis: The axis that the vectors lie along. 9 means the first axis of size 3.

    Returns:
        out: The products.
    """
    if axis == _FIRST_AXIS_OF_THREE and 3 in x.shape:
        axis = x.shape.index(3)
    axis = prims.normal_axis(axis, x.rank)
    x, y = (prims.with_shape(each, prims.replaced(x.shape, axis, 3)) for each in (x, y))
    return roll(x * roll(y, [-1], axis=[axis]) - roll(x, [-1], axis=[axis]) * y, [-1], axis=[axis])


@op
def kron(x: Value, y: Value) -> Value:
    """Gives the Kronecker product: a copy of `y` scaled by each element of `x`.

    Args:
        x: The factors.
        y: The block to copy.

    Returns:
        out: A tensor whose sizes are the products of the operands' sizes.
    """
    x, y = prims.expand_rank(x, y.rank), prims.expand_rank(y, x.rank)
    outer = prims.reshape(x, [size for each in x.shape for size in (each, 1)])
    inner = prims.reshape(y, [size for each in y.shape for size in (1, each)])
    return prims.reshape(outer * inner, [a * b for a, b in zip(x.shape, y.shape)])
