"""`sampan ops`: the documents of the supported ops."""

import json
from argparse import Namespace

from sampan.cli.text import print_table
from sampan.ops.documents import describe, describe_all, render


def main(options: Namespace) -> int:
    if options.json:
        chosen = [describe(options.name)] if options.name else describe_all()
        print(json.dumps(chosen, indent=2))
    elif options.name:
        print(render(options.name))
    else:
        print_table([(op["type"], op["comment"].partition("\n")[0]) for op in describe_all()], "<<")
    return 0
