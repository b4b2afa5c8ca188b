"""Instruction sets as data: one kernel source serves them all."""

from __future__ import annotations

import os
import platform
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm

from sampan.base.errors import SampanError


@dataclass(frozen=True)
class Target:
    """What the compiler knows of a CPU. Sizes are in bytes; lanes are of float32."""

    name: str
    architecture: str
    features: tuple[str, ...]
    lanes: int
    registers: int
    #: The CPU that LLVM orders instructions for. Its generic one hoists loads until sums spill.
    tuning: str
    #: Whether a multiply-add can take one lane of a register, with no broadcast.
    multiplies_by_lane: bool = False
    l1: int = 32 << 10
    l2: int = 1 << 20

    @property
    def has_fma(self) -> bool:
        return self.name != "sse2"


_AVX2 = ("avx", "avx2", "fma", "bmi", "bmi2")
#: Best first.
TARGETS = {
    target.name: target
    for target in [
        Target("avx512", "x86_64", (*_AVX2, "avx512f", "avx512vl", "avx512bw", "avx512dq"), 16, 32, "znver5"),
        Target("avx2", "x86_64", _AVX2, 8, 16, "znver3"),
        Target("sse2", "x86_64", ("sse2",), 4, 16, "nehalem"),
        Target("neon", "aarch64", ("neon",), 4, 32, "neoverse-n1", multiplies_by_lane=True),
    ]
}


@cache
def runnable_targets() -> dict[str, Target]:
    """The targets that this CPU can run, best first, with its cache sizes."""
    machine = platform.machine().lower()
    architecture = {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)
    # Every aarch64 has NEON, whether or not its feature list says so.
    present = {"neon": True} if architecture == "aarch64" else llvm.get_host_cpu_features()
    return {
        name: replace(target, l2=_l2_size() or target.l2)
        for name, target in TARGETS.items()
        if target.architecture == architecture and all(present.get(feature) for feature in target.features)
    }


def _l2_size() -> int | None:
    with suppress(OSError, ValueError):
        return int(Path("/sys/devices/system/cpu/cpu0/cache/index2/size").read_text().strip("K\n")) << 10
    return None


def current_target() -> Target:
    """The target named in `SAMPAN_TARGET`, or the best one for this CPU."""
    targets = runnable_targets()
    if not targets:
        raise SampanError(f"Sampan runs on x86-64 and aarch64, not on {platform.machine()}")
    name = os.environ.get("SAMPAN_TARGET") or next(iter(targets))
    if name not in targets:
        raise SampanError(f"SAMPAN_TARGET is {name!r}, but this CPU can run only {', '.join(targets)}")
    return targets[name]
