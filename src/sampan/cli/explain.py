"""`sampan explain`: what the compiler made of a model."""

from argparse import Namespace

import sampan
from sampan.base.errors import SampanError
from sampan.cli.inputs import read_feed
from sampan.cli.text import counted, print_table
from sampan.model import Model


def main(options: Namespace) -> int:
    model = sampan.compile(options.model, threads=options.threads)
    if options.variable:
        for name in options.variable:
            print(f"{name}: {model.explain_variable(name)}")
        return 0
    for kernel in model.kernels:
        where = "on the host" if kernel.on_host else f"chain {kernel.chain}"
        print(f"{kernel.name} ({where}): {kernel.description}")
        origins = [(origin.op, " ".join(origin.results[:1]), origin.layer) for origin in kernel.origins]
        print_table(origins, "<<<", indent="    ")
    print(f"\nvisible variables: {', '.join(model.visible_variables())}")
    print(f"{counted(len(model.kernels), 'kernel')}, {_host_share(model, options)}")
    return 0


def _host_share(model: Model, options: Namespace) -> str:
    on_host = sum(kernel.on_host for kernel in model.kernels)
    if not on_host:
        return "all generated code: 0% of the time is spent on the host"
    try:
        feed = read_feed(model, options)
    except SampanError:
        if options.inputs:
            raise
        return f"{on_host} on the host: give inputs to measure their share of the time"
    profile = model.profile(feed)
    share = sum(row.seconds for row in profile if row.kernel.on_host) / sum(row.seconds for row in profile)
    return f"{on_host} on the host: {share:.1%} of the time is spent there"
