"""How Paddle's files spell element types."""

from sampan.base.dtypes import DType, dtype_named
from sampan.base.errors import SampanError

#: NumPy's name for the type, its number in ProgramDesc and weight files, and its name in PIR types.
_SPELLINGS: list[tuple[str, int, str]] = [
    ("bool", 0, "bool"),
    ("int16", 1, "i16"),
    ("int32", 2, "i32"),
    ("int64", 3, "i64"),
    ("float16", 4, "f16"),
    ("float32", 5, "f32"),
    ("float64", 6, "f64"),
    ("uint8", 20, "ui8"),
    ("int8", 21, "i8"),
    ("bfloat16", 22, "bf16"),
    ("complex64", 23, "c64"),
    ("complex128", 24, "c128"),
    ("float8_e4m3fn", 32, "f8e4m3fn"),
    ("float8_e5m2", 33, "f8e5m2"),
]

CODES = {dtype: code for dtype, code, _ in _SPELLINGS}
PIR_NAMES = {dtype: name for dtype, _, name in _SPELLINGS}
_BY_SPELLING = {key: dtype for dtype, code, name in _SPELLINGS for key in (code, name, dtype)}


def element_type(spelling: int | str) -> DType:
    """The type that a file calls `5`, `"f32"` or `"float32"`."""
    if (dtype := dtype_named(_BY_SPELLING.get(spelling, ""))) is None:
        raise SampanError(f"the element type {spelling!r} is not supported")
    return dtype
