"""Tensor maths, creation, movement and indexing: the ops that are not layers of a network."""

from sampan.ops.tensor import (
    arrays,
    binary,
    counting,
    creation,
    cumulative,
    diagonals,
    einsum,
    factorising,
    gathering,
    joining,
    norms,
    plumbing,
    products,
    random,
    reductions,
    scattering,
    shapes,
    slicing,
    sorting,
    unary,
)

__all__ = [
    "arrays", "binary", "counting", "creation", "cumulative", "diagonals", "einsum", "factorising",
    "gathering", "joining", "norms", "plumbing", "products", "random", "reductions", "scattering", "shapes",
    "slicing", "sorting", "unary",
]  # fmt: skip
