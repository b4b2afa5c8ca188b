"""Compiled models on disk, one file each. The cache is disposable: whatever goes wrong, we compile again.

A file is a header, the pickled interface and code, and then the weights, which are mapped and not read.
"""

from __future__ import annotations

import hashlib
import mmap
import os
import pickle
import struct
import tempfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite
import numpy as np
import platformdirs

from sampan.runtime.executable import Artifact

#: The lengths of the pickle and of the weights, and a checksum of both.
_HEADER = struct.Struct("<QQI")
_SUFFIX = ".sampan"
#: Beyond this many bytes, the entries that were used longest ago are removed.
_CAPACITY = 4 << 30


def cache_dir() -> Path:
    return Path(os.environ.get("SAMPAN_CACHE_DIR") or platformdirs.user_cache_dir("sampan")).expanduser()


def entries() -> list[Path]:
    return sorted(cache_dir().glob(f"*{_SUFFIX}"))


def clear() -> None:
    for path in entries():
        path.unlink(missing_ok=True)


def digest_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@cache
def _own_digest() -> bytes:
    tree = os.walk(Path(__file__).parent.parent)
    sources = [
        Path(folder, name)
        for folder, _, names in sorted(tree)
        for name in sorted(names)
        if name[-3:] == ".py"
    ]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources)) + llvmlite.__version__.encode()).digest()


def key_for(parts: Iterable[object]) -> str:
    """A name for whatever these parts, by their `repr`, and this version of Sampan determine."""
    return hashlib.sha256(repr([_own_digest(), *parts]).encode()).hexdigest()[:40]


def _weights_start(pickled_bytes: int) -> int:
    return -(-(_HEADER.size + pickled_bytes) // mmap.PAGESIZE) * mmap.PAGESIZE


def load(key: str) -> Artifact | None:
    path = cache_dir() / (key + _SUFFIX)
    with suppress(OSError, ValueError, struct.error), path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        pickled_bytes, weight_bytes, checksum = _HEADER.unpack_from(mapped)
        pickled = mapped[_HEADER.size : _HEADER.size + pickled_bytes]
        weights = np.frombuffer(mapped, np.uint8, weight_bytes, _weights_start(pickled_bytes))
        if zlib.crc32(weights.data, zlib.crc32(pickled)) == checksum:
            with suppress(OSError):
                path.touch()
            interface, code, worker_code = pickle.loads(pickled)
            return Artifact(interface, code, worker_code, weights)
    return None


def store(key: str, artifact: Artifact) -> None:
    pickled, weights = (
        pickle.dumps((artifact.interface, artifact.code, artifact.worker_code)),
        artifact.weights,
    )
    header = _HEADER.pack(len(pickled), weights.nbytes, zlib.crc32(weights.data, zlib.crc32(pickled)))
    with suppress(OSError):
        cache_dir().mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache_dir()) as folder:
            with Path(folder, key).open("wb") as file:
                file.write((header + pickled).ljust(_weights_start(len(pickled)), b"\0"))
                file.write(weights.data)
            Path(folder, key).replace(cache_dir() / (key + _SUFFIX))
        _trim()


def _trim() -> None:
    newest_first = sorted(((path.stat(), path) for path in entries()), key=lambda entry: -entry[0].st_mtime)
    kept = 0
    for status, path in newest_first:
        if kept and kept + status.st_size > _CAPACITY:
            path.unlink()
        kept += status.st_size
