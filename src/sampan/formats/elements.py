"""How Paddle's files spell element types."""

import ml_dtypes
import numpy as np

from sampan.base.dtypes import DType
from sampan.base.errors import SampanError

#: The type, its number in ProgramDesc and weight files, and its name in PIR types.
_SPELLINGS: list[tuple[DType, int, str]] = [
    (np.dtype("bool"), 0, "bool"),
    (np.dtype("int16"), 1, "i16"),
    (np.dtype("int32"), 2, "i32"),
    (np.dtype("int64"), 3, "i64"),
    (np.dtype("float16"), 4, "f16"),
    (np.dtype("float32"), 5, "f32"),
    (np.dtype("float64"), 6, "f64"),
    (np.dtype("uint8"), 20, "ui8"),
    (np.dtype("int8"), 21, "i8"),
    (np.dtype(ml_dtypes.bfloat16), 22, "bf16"),
    (np.dtype("complex64"), 23, "c64"),
    (np.dtype("complex128"), 24, "c128"),
    (np.dtype(ml_dtypes.float8_e4m3fn), 32, "f8e4m3fn"),
    (np.dtype(ml_dtypes.float8_e5m2), 33, "f8e5m2"),
]

CODES = {dtype: code for dtype, code, _ in _SPELLINGS}
PIR_NAMES = {dtype: name for dtype, _, name in _SPELLINGS}
_BY_SPELLING = {key: dtype for dtype, code, name in _SPELLINGS for key in (code, name, dtype.name)}


def element_type(spelling: int | str) -> DType:
    """The type that a file calls `5`, `"f32"` or `"float32"`."""
    if spelling not in _BY_SPELLING:
        raise SampanError(f"the element type {spelling!r} is not supported")
    return _BY_SPELLING[spelling]
