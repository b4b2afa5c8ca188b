"""The real models that `../shared/models/models.toml` lists. Tests that use them skip where it is absent.

They are laid out on first use in `build/models`, or in the folder that `SAMPAN_TEST_MODELS` names.
"""

import functools
import os
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

_CHECKOUT = Path(__file__).resolve().parents[2]
_SHARED = _CHECKOUT.parent / "shared"
_MANIFEST = _SHARED / "models" / "models.toml"
_FOLDER = Path(os.environ.get("SAMPAN_TEST_MODELS") or _CHECKOUT / "build" / "models")
_ABSENT = "the real models of ../shared are not beside this checkout"

MODELS = tomllib.loads(_MANIFEST.read_text()) if _MANIFEST.exists() else {}

needs_shared = pytest.mark.skipif(not MODELS, reason=_ABSENT)


def model_params(quick=()):
    """Every model's name, for `parametrize`. All but the quick ones are marked slow."""
    params = [pytest.param(name, marks=[] if name in quick else [pytest.mark.slow]) for name in MODELS]
    return params or [pytest.param("absent", marks=needs_shared)]


def model_folder(name):
    _entry(name)
    if not (_FOLDER / name).exists():
        subprocess.run([sys.executable, _SHARED / "tools" / "prepare_models.py", _FOLDER, name], check=True)
    return _FOLDER / name


def sample_inputs(name, seed=0, **inputs):
    """A model's usual feed. A keyword replaces an input: by a shape, or by an entry as in the manifest."""
    specs = dict(_entry(name)["inputs"])
    for feed, spec in inputs.items():
        is_page = isinstance(spec, list) and "page" in specs[feed]
        specs[feed] = {"page": spec} if is_page else spec
    return _tool("prepare_models")["sample_inputs"]({"inputs": specs}, seed)


def tolerance(name):
    return _entry(name).get("tolerance", 0.001)


def difference(name, got, want):
    """How far two lists of outputs are apart, by the model's own metric."""
    return _tool("compare")["difference"](got, want, _entry(name).get("metric", "max"))


def assert_matches(name, got, want):
    assert [(array.shape, array.dtype) for array in got] == [(array.shape, array.dtype) for array in want]
    assert difference(name, got, want) <= tolerance(name)


def _entry(name):
    if not MODELS:
        pytest.skip(_ABSENT)
    return MODELS[name]


@functools.cache
def _tool(name):
    return runpy.run_path(str(_SHARED / "tools" / f"{name}.py"))
