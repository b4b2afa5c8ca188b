"""Where the benchmark keeps things, and the environment that its engines run in."""

import functools
import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
BUILD = ROOT / "build" / "bench"

_PEERS = ROOT / ".venv-peers"
_REQUIREMENTS = Path(__file__).with_name("peers.txt")
_OFFLINE = {
    "PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK": "True",
    "RAY_USAGE_STATS_ENABLED": "0",
    "ORT_DISABLE_TELEMETRY": "1",
}


@functools.cache
def shared_tool(name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, SHARED / "tools" / f"{name}.py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@functools.cache
def peers_python() -> Path:
    """The interpreter of the peers' own virtual environment, which is made on first use."""
    python, stamp = _PEERS / "bin" / "python", _PEERS / "installed.txt"
    if not stamp.exists() or stamp.read_text() != _REQUIREMENTS.read_text():
        print(f"installing the peers into {_PEERS}", flush=True)
        pip = [python, "-m", "pip", "--quiet"]
        subprocess.run([sys.executable, "-m", "venv", _PEERS], check=True)
        subprocess.run([*pip, "install", "--requirement", _REQUIREMENTS], check=True)
        # With this package present, merely importing OpenVINO sends usage data.
        subprocess.run([*pip, "uninstall", "--yes", "openvino-telemetry"], check=True)
        stamp.write_text(_REQUIREMENTS.read_text())
    return python


def environment(settings: dict[str, str]) -> dict[str, str]:
    """This process's environment, less what would hold a BLAS back, with no engine calling home."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    return inherited | _OFFLINE | settings
