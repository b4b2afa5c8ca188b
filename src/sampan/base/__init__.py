"""Errors, element types, places and targets: what every other package may import."""
