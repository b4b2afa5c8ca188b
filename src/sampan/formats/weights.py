"""Weight files: tensor records back to back, with no names, in the string order of their names."""

from __future__ import annotations

import io
import math
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
from google.protobuf.message import DecodeError

from sampan.base.dtypes import Array
from sampan.base.errors import SampanError
from sampan.formats import elements
from sampan.formats.proto import TensorDesc
from sampan.formats.refusals import refuse_lookalike
from sampan.ir import TensorType


def read_weights(source: Path | bytes, declared: Mapping[str, TensorType]) -> dict[str, Array]:
    """Read the declared parameters from one file, from its bytes, or from a folder with a file for each."""
    if isinstance(source, bytes):
        return _read_records(io.BytesIO(source), "the weights in memory", declared)
    if source.is_dir():
        return {
            name: read_weights(_file_of(name, source), {name: type})[name] for name, type in declared.items()
        }
    with source.open("rb") as file:
        return _read_records(file, str(source), declared)


def records_of(parameters: Mapping[str, Array]) -> Iterator[bytes]:
    """The content of a weight file, piece by piece."""
    for _, array in sorted(parameters.items()):
        descriptor = TensorDesc(
            data_type=elements.CODES[array.dtype.name], dims=array.shape
        ).SerializeToString()
        yield struct.pack("<IQIi", 0, 0, 0, len(descriptor)) + descriptor
        yield array.tobytes()


def _file_of(name: str, folder: Path) -> Path:
    path = folder / name
    if Path(name).anchor or ".." in Path(name).parts:
        raise SampanError(f"the parameter name {name!r} leads out of {folder}")
    if not path.is_file():
        raise SampanError(f"{folder} has neither __params__ nor a file for the parameter {name!r}")
    return path


def _read_records(file: BinaryIO, label: str, declared: Mapping[str, TensorType]) -> dict[str, Array]:
    start, reader, parameters = file.read(32), _RecordReader(file), {}
    for name in sorted(declared):
        try:
            refuse_lookalike(start)
            parameters[name] = reader.tensor(declared[name])
        except SampanError as error:
            raise SampanError(f"cannot read the parameter {name!r} from {label}: {error}") from None
    if reader.remaining:
        raise SampanError(
            f"{reader.remaining:,} bytes are left in {label} after the graph's {len(declared)} parameters: "
            "the weights belong to another graph"
        )
    return parameters


class _RecordReader:
    """Checks every length against what is left, so that a damaged one allocates nothing."""

    _NOT_A_RECORD = "this is not a tensor record, so the file is damaged or is not a Paddle weight file"

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.remaining = file, file.seek(0, io.SEEK_END)
        file.seek(0)

    def tensor(self, declared: TensorType) -> Array:
        dtype, shape = self._header()
        if dtype != declared.dtype or not _fits(shape, declared):
            raise SampanError(
                f"the graph expects {declared.dtype} {list(declared.shape)} but the file holds "
                f"{dtype} {list(shape)}, so the weights belong to another graph"
            )
        data = self._take(math.prod(shape) * dtype.itemsize)
        # Generated code relies on a bool being 0 or 1.
        array = np.frombuffer(data, np.uint8) != 0 if dtype.kind == "b" else np.frombuffer(data, dtype)
        return array.reshape(shape if len(shape) == len(declared.shape) else (1,) * len(declared.shape))

    def _header(self) -> tuple[np.dtype[np.generic], tuple[int, ...]]:
        version, lod_levels = self._unpack("<IQ")
        if version != 0:
            raise SampanError(self._NOT_A_RECORD)
        for _ in range(lod_levels):
            self._take(*self._unpack("<Q"))
        version, length = self._unpack("<II")
        if version != 0:
            raise SampanError(self._NOT_A_RECORD)
        try:
            descriptor = TensorDesc.FromString(self._take(length))
        except DecodeError:
            raise SampanError(self._NOT_A_RECORD) from None
        if min(descriptor.dims, default=0) < 0:
            raise SampanError(self._NOT_A_RECORD)
        return elements.element_type(descriptor.data_type), tuple(descriptor.dims)

    def _unpack(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self._take(struct.calcsize(layout)))

    def _take(self, count: int) -> bytes:
        if count > self.remaining:
            raise SampanError("the file ends early, so it is truncated or belongs to another graph")
        self.remaining -= count
        return self.file.read(count)


def _fits(shape: tuple[int, ...], declared: TensorType) -> bool:
    if {shape, declared.shape} == {(), (1,)}:  # Releases differ on the rank of a scalar.
        return True
    return len(shape) == len(declared.shape) and all(b in (a, -1) for a, b in zip(shape, declared.shape))
