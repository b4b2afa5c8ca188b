"""Sampan compiles PaddlePaddle models to machine code and runs them, with no Paddle installed."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from sampan.base.errors import SampanError
from sampan.base.place import Place
from sampan.model import Model, compile
from sampan.runtime.tensor import Tensor

if TYPE_CHECKING:
    from sampan import ir, ops, prims
    from sampan.formats.loading import load
    from sampan.formats.saving import save

__version__ = "0.1.0"
__all__ = ["Model", "Place", "SampanError", "Tensor", "compile", "ir", "load", "ops", "prims", "save"]


def __getattr__(name: str) -> Any:
    """A model that is in the cache needs none of these, so they are imported on first use."""
    if name in ("ir", "ops", "prims"):
        return importlib.import_module(f"sampan.{name}")
    if name in ("load", "save"):
        return getattr(
            importlib.import_module(
                {"load": "sampan.formats.loading", "save": "sampan.formats.saving"}[name]
            ),
            name,
        )
    raise AttributeError(f"module 'sampan' has no attribute {name!r}")
