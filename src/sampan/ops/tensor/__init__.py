"""Tensor maths, creation, movement and indexing."""
