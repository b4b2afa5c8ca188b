"""`sampan bench`: where a model's time goes."""

import statistics
import timeit
from argparse import Namespace

import sampan
from sampan.cli.inputs import read_feed
from sampan.cli.text import counted, print_table


def main(options: Namespace) -> int:
    model = sampan.compile(options.model, threads=options.threads)
    feed = read_feed(model, options)
    model.run(feed)  # The first call also allocates the arena.
    calls = timeit.repeat(lambda: model.run(feed), number=1, repeat=options.repeat)
    profile = model.profile(feed, repeat=options.repeat)
    total, flops = sum(row.seconds for row in profile), sum(row.flops for row in profile)
    if options.top:
        profile = sorted(profile, key=lambda row: row.seconds, reverse=True)[: options.top]

    def figures(seconds: float, flops: float) -> tuple[str, str, str]:
        return f"{seconds * 1e3:.3f}", _rate(flops, seconds), f"{seconds / total:.1%}" if total else ""

    header = ("kernel", "ms", "GFLOP/s", "share", "")
    rows = [(row.kernel.name, *figures(row.seconds, row.flops), row.kernel.description) for row in profile]
    print_table([header, *rows, ("all kernels", *figures(total, flops), "")], "<>>><")
    best, median = min(calls) * 1e3, statistics.median(calls) * 1e3
    print(f"\n{counted(options.repeat, 'call')}: best {best:.3f} ms, median {median:.3f} ms")
    return 0


def _rate(flops: float, seconds: float) -> str:
    return f"{flops / seconds / 1e9:.1f}" if flops and seconds else ""
