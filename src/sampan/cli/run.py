"""`sampan run`: one inference."""

from argparse import Namespace
from collections.abc import Mapping

import numpy as np

import sampan
from sampan.base.dtypes import Array
from sampan.base.errors import SampanError
from sampan.cli.inputs import read_feed
from sampan.cli.text import print_tensors


def main(options: Namespace) -> int:
    model = sampan.compile(options.model, threads=options.threads, fetch=options.fetch)
    feed = read_feed(model, options)
    outputs = dict(zip(model.fetch_names, model.run(feed)))
    if options.output:
        _save(outputs, options.output)
    print_tensors("inputs", feed)
    print_tensors("outputs", outputs)
    return 0


def _save(arrays: Mapping[str, Array], path: str) -> None:
    try:
        with open(path, "wb") as file:  # Given a path, NumPy would add a suffix to it.
            np.savez(file, allow_pickle=False, **arrays)
    except OSError as error:
        raise SampanError(f"cannot write {path}: {error.strerror}") from None
