"""Telling the user, in one error, everything in a model that Sampan cannot run."""

from collections import Counter
from collections.abc import Iterable

from sampan.base.errors import SampanError


def refuse(unsupported: Iterable[str]) -> None:
    """Raise an error that lists these ops, if there are any."""
    if counts := Counter(unsupported):
        names = (name if count == 1 else f"{name} ×{count}" for name, count in sorted(counts.items()))
        raise SampanError(f"it uses ops that Sampan does not support: {', '.join(names)}")
