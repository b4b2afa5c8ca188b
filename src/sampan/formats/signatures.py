"""What Paddle insists on when it reads an op: every result, and every attribute in its exact width."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from importlib import resources
from typing import NamedTuple


class Signature(NamedTuple):
    results: int
    #: How each attribute is stored: `i32`, `f64[]`, `dtype` and so on.
    attributes: Mapping[str, str]


def signature_of(name: str) -> Signature:
    """An op that Paddle does not have, or that has nothing to insist on, has an empty one."""
    table = _table()
    return table.get(name) or table.get(name.removesuffix("_")) or Signature(0, {})


@functools.cache
def _table() -> dict[str, Signature]:
    lines = (resources.files("sampan.formats") / "signatures.txt").read_text().splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    return {
        f"pd_op.{name}": Signature(int(results), dict(field.split(":") for field in fields))
        for name, results, *fields in rows
    }
