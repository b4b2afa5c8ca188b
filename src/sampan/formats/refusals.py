"""Messages for what users really bring: checkpoints, Git LFS pointers, and ops that Sampan lacks."""

from collections import Counter
from collections.abc import Iterable

from sampan.base.errors import SampanError

_PICKLES = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_LFS_POINTER = b"version https://git-lfs"


def checkpoint_error(subject: object) -> SampanError:
    return SampanError(
        f"{subject} is a training checkpoint, which holds weights but no graph. Export it for inference "
        "first, with paddle.jit.save or your toolkit's export_model.py, and load the exported folder"
    )


def refuse_lookalike(start: bytes) -> None:
    """Raise an error if a file that starts so is one that is easily taken for part of a model."""
    if start.startswith(_PICKLES):
        raise checkpoint_error("the file")
    if start.startswith(_LFS_POINTER):
        raise SampanError("the file is only a Git LFS pointer: fetch its content with `git lfs pull`")


def refuse_ops(unsupported: Iterable[str]) -> None:
    """Raise one error that lists all these ops, if there are any."""
    if counts := Counter(unsupported):
        names = (name if count == 1 else f"{name} ×{count}" for name, count in sorted(counts.items()))
        raise SampanError(f"it uses ops that Sampan does not support: {', '.join(names)}")
