"""How the commands print tables and tensors."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from sampan.base.dtypes import Array

_SHOWN_VALUES = 8


def print_table(rows: Iterable[Sequence[object]], align: str, indent: str = "") -> None:
    """Columns padded to their widest cell. `align` holds a `<` or a `>` for each."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    for row in cells:
        padded = (f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True))
        print((indent + "  ".join(padded)).rstrip())


def shape_text(shape: Sequence[object]) -> str:
    return f"[{', '.join('?' if size == -1 else str(size) for size in shape)}]"


def print_tensors(title: str, arrays: Mapping[str, Array]) -> None:
    print(title)
    rows = [(name, f"{x.dtype}{shape_text(x.shape)}", _contents(x)) for name, x in arrays.items()]
    print_table(rows, "<<<", indent="  ")


def _contents(array: Array) -> str:
    if array.size <= _SHOWN_VALUES:
        values = array.ravel().tolist()
        return " ".join(f"{value:.6g}" if isinstance(value, float) else str(value) for value in values)
    finite = array[np.isfinite(array)]
    notes = [f"{array.size - finite.size} not finite"] if finite.size < array.size else []
    if finite.size:
        least, mean, most = float(finite.min()), finite.mean(dtype="f8"), float(finite.max())
        notes.insert(0, f"min {least:.4g}  mean {mean:.4g}  max {most:.4g}")
    return "  ".join(notes)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def megabytes(size: int) -> str:
    return f"{size / 1e6:.2f} MB"
