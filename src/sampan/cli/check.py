"""`sampan check`: compiled results against their references."""

import importlib.util
from argparse import Namespace

import sampan
from sampan.base.errors import SampanError
from sampan.check import Comparison, Reference, check
from sampan.cli.inputs import read_feed
from sampan.cli.text import print_table

_TITLES = {"numpy": "the NumPy evaluation", "paddle": "Paddle"}


def main(options: Namespace) -> int:
    references: list[Reference] = [options.against] if options.against else ["numpy", "paddle"]
    if "paddle" in references and importlib.util.find_spec("paddle") is None:
        if options.against:
            raise SampanError("Paddle is not installed: pip install paddlepaddle")
        print("Paddle is not installed, so it is left out")
        references.remove("paddle")
    feed = read_feed(sampan.compile(options.model, threads=options.threads), options)
    agrees = True
    for reference in references:
        print(f"against {_TITLES[reference]}", flush=True)
        comparison = check(
            options.model, feed, reference, tolerance=options.tolerance, threads=options.threads
        )
        _print_comparison(comparison)
        agrees &= comparison.agrees
    return 0 if agrees else 1


def _print_comparison(comparison: Comparison) -> None:
    rows = [(x.name, "agrees" if x.agrees else "DIFFERS", f"error {x.error:.2g}") for x in comparison.outputs]
    print_table(rows, "<<<", indent="  ")
    if culprit := comparison.culprit:
        layer = culprit.op.attrs.get("struct_name")
        place = f"{culprit.op.name} at {layer}" if layer else culprit.op.name
        result = culprit.difference
        print(f"  the first op that differs is {place}: {result.name} has error {result.error:.2g}")
    elif not comparison.agrees:
        print("  no op differs once the model is cut after it")
