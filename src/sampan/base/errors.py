"""The one exception that users need to catch."""


class SampanError(Exception):
    """A model, an input or a setting that Sampan cannot accept. The message names the cause."""

    __module__ = "sampan"
