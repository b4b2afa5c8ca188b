"""Element types. They are NumPy's, so that arrays cross the boundary without translation."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = NDArray[Any]

bool_: DType = np.dtype("bool")
i8: DType = np.dtype("int8")
u8: DType = np.dtype("uint8")
i16: DType = np.dtype("int16")
i32: DType = np.dtype("int32")
i64: DType = np.dtype("int64")
f32: DType = np.dtype("float32")
f64: DType = np.dtype("float64")

#: What primitives compute in. Half-precision values are carried as float32.
COMPUTE_DTYPES = (bool_, i8, u8, i16, i32, i64, f32, f64)


def dtype_named(name: str) -> DType | None:
    """The element type with this NumPy name."""
    if name.startswith(("bfloat", "float8")):
        import ml_dtypes  # noqa: F401  It teaches NumPy these types, and takes most of a second to import.

    return np.dtype(name) if name in np.sctypeDict else None
