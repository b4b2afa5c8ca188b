"""`sampan cache`: the compiled models on disk."""

from argparse import Namespace
from datetime import datetime

from sampan.base.errors import SampanError
from sampan.cli.text import counted, megabytes, print_table
from sampan.runtime.cache import cache_dir, clear, entries


def main(options: Namespace) -> int:
    try:
        files = sorted(((path.name, path.stat()) for path in entries()), key=lambda f: f[1].st_mtime)
        if options.action == "clear":
            clear()
    except OSError as error:
        raise SampanError(f"cannot {options.action} {cache_dir()}: {error.strerror}") from None
    total = f"{counted(len(files), 'compiled model')}, {megabytes(sum(stat.st_size for _, stat in files))}"
    if options.action == "clear":
        print(f"removed {total}, from {cache_dir()}")
        return 0
    rows = [
        (f"{datetime.fromtimestamp(stat.st_mtime):%Y-%m-%d %H:%M}", megabytes(stat.st_size), name)
        for name, stat in files
    ]
    print_table(rows, "<><")
    print(f"{total}, in {cache_dir()}")
    return 0
