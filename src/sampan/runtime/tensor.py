"""Memory on a place, with a shape and an element type. It crosses to other libraries through DLPack."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from sampan.base.dtypes import Array, DType
from sampan.base.errors import SampanError
from sampan.base.place import CPU, AllocationType, Place
from sampan.runtime.allocators import allocator_for

#: DLPack's `DLDeviceType` for each kind of memory.
_DEVICE_TYPES = {AllocationType.CPU: 1, AllocationType.GPU: 2, AllocationType.GPU_PINNED: 3}
_ALLOCATION_TYPES = {number: kind for kind, number in _DEVICE_TYPES.items()}


class SupportsDLPack(Protocol):
    def __dlpack__(self, *, stream: None = None) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


class Tensor:
    """`Tensor(data, place)` copies an array, or nested lists, into memory from that place's allocator."""

    __slots__ = ("_array", "_place")

    _array: Array
    _place: Place

    def __new__(cls, data: ArrayLike, place: Place | str = CPU) -> Tensor:
        try:
            source = cls._over(np.asarray(data), CPU)
        except (TypeError, ValueError) as error:
            raise SampanError(f"cannot make a tensor of this {type(data).__name__}: {error}") from None
        return source.to(place, copy=True)

    @classmethod
    def _over(cls, array: Array, place: Place) -> Tensor:
        tensor = object.__new__(cls)
        tensor._array, tensor._place = array, place
        return tensor

    @classmethod
    def empty(cls, shape: Sequence[int], dtype: DTypeLike = "float32", place: Place | str = CPU) -> Tensor:
        """Uninitialised memory from a place's allocator."""
        try:
            shape, dtype = tuple(map(operator.index, shape)), np.dtype(dtype)
        except TypeError as error:
            raise SampanError(
                f"cannot make a tensor of shape {shape!r} and type {dtype!r}: {error}"
            ) from None
        if min(shape, default=0) < 0:
            raise SampanError(f"a tensor's sizes must not be negative, but are {list(shape)}")
        if not np.can_cast(dtype, np.complex128, "same_kind"):
            raise SampanError(f"a tensor holds numbers, not {dtype}")
        allocator = allocator_for(place)
        memory = allocator.allocate(math.prod(shape) * dtype.itemsize)
        return cls._over(memory.view(dtype).reshape(shape), allocator.place)

    @classmethod
    def from_dlpack(cls, source: SupportsDLPack) -> Tensor:
        """A tensor over the memory of a NumPy array, a torch tensor or the like, which it keeps alive."""
        if not hasattr(source, "__dlpack_device__"):
            raise SampanError(f"a {type(source).__name__} does not support DLPack: copy it with Tensor(...)")
        device_type, device_id = source.__dlpack_device__()
        if device_type not in _ALLOCATION_TYPES:
            raise SampanError(f"no place corresponds to the DLPack device type {int(device_type)}")
        place = allocator_for(Place(_ALLOCATION_TYPES[device_type], device_id)).place
        try:
            return cls._over(np.from_dlpack(source), place)
        except (BufferError, RuntimeError) as error:
            raise SampanError(f"cannot share the memory of this {type(source).__name__}: {error}") from None

    @property
    def place(self) -> Place:
        return self._place

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    @property
    def dtype(self) -> DType:
        return self._array.dtype

    @property
    def nbytes(self) -> int:
        return self._array.nbytes

    def numpy(self) -> Array:
        """An array over the same memory."""
        return self._array.view()

    def to(self, place: Place | str, *, copy: bool = False) -> Tensor:
        """The tensor on a place: itself if it is there already, unless a copy is asked for."""
        if Place.parse(place) == self.place and not copy:
            return self
        return Tensor.empty(self.shape, self.dtype, place).copy_from(self)

    def copy_from(self, source: Tensor) -> Tensor:
        """Overwrite this tensor with another, from any place. Gives this one."""
        copy(self, source)
        return self

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DEVICE_TYPES[self.place.allocation_type], self.place.device_id

    def __reduce__(self) -> tuple[type[Tensor], tuple[Array, Place]]:
        return Tensor, (self._array, self.place)

    def __repr__(self) -> str:
        return f"Tensor(shape={list(self.shape)}, dtype={self.dtype}, place={self.place},\n{self._array})"


def copy(destination: Tensor, source: Tensor) -> None:
    """Copy between any two places. As in Paddle, the destination comes first. The two may overlap."""
    if not isinstance(destination, Tensor) or not isinstance(source, Tensor):
        raise SampanError("copy takes two tensors: wrap an array with Tensor.from_dlpack")
    if (destination.shape, destination.dtype) != (source.shape, source.dtype):
        have, want = (f"{tensor.dtype}{list(tensor.shape)}" for tensor in (source, destination))
        raise SampanError(f"cannot copy {have} into {want}")
    if not destination._array.flags.writeable:
        raise SampanError("cannot copy into a read-only tensor")
    # A tensor exists only on an available place, and all of those are host memory.
    np.copyto(destination._array, source._array)
