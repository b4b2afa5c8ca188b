"""The one exception that users need to catch."""

import difflib
from collections.abc import Iterable


class SampanError(Exception):
    """A model, an input or a setting that Sampan cannot accept. The message names the cause."""

    __module__ = "sampan"


def suggestion(name: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the closest known one, if any is close."""
    return "".join(
        f"; did you mean {close!r}?" for close in difflib.get_close_matches(str(name), list(known), 1)
    )
