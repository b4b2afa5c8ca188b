"""`sampan cache`: the compiled models on disk."""

from argparse import Namespace
from datetime import datetime

from sampan.base.errors import SampanError
from sampan.cli.text import counted, megabytes, print_table
from sampan.runtime import cache


def main(options: Namespace) -> int:
    try:
        files = sorted(((path.name, path.stat()) for path in cache.entries()), key=lambda f: f[1].st_mtime)
        if options.action == "clear":
            cache.clear()
    except OSError as error:
        raise SampanError(f"cannot {options.action} {cache.cache_dir()}: {error.strerror}") from None
    total = f"{counted(len(files), 'compiled model')}, {megabytes(sum(stat.st_size for _, stat in files))}"
    if options.action == "clear":
        print(f"removed {total}, from {cache.cache_dir()}")
        return 0
    rows = [
        (f"{datetime.fromtimestamp(stat.st_mtime):%Y-%m-%d %H:%M}", megabytes(stat.st_size), name)
        for name, stat in files
    ]
    print_table(rows, "<><")
    print(f"{total}, in {cache.cache_dir()}")
    return 0
