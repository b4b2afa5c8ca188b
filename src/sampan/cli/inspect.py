"""`sampan inspect`: what is in a model's files. Nothing is compiled."""

from argparse import Namespace
from collections import Counter

from sampan.cli.text import counted, megabytes, print_table
from sampan.formats.loading import load


def main(options: Namespace) -> int:
    program = load(options.model)
    if options.ir:
        print(program)
        return 0
    print("feeds")
    print_table([(name, op.result().type) for name, op in program.feeds], "<<", indent="  ")
    print("fetches")
    print_table([(name, op.operand(0).type) for name, op in program.fetches], "<<", indent="  ")
    arrays = program.parameters.values()
    elements, size = sum(array.size for array in arrays), sum(array.nbytes for array in arrays)
    print(f"{counted(len(arrays), 'parameter')}: {counted(elements, 'element')}, {megabytes(size)}")
    counts = Counter(op.name for op in program.block.walk())
    print(f"{counted(counts.total(), 'op')} of {counted(len(counts), 'kind')}")
    print_table([(count, name) for name, count in counts.most_common()], "><", indent="  ")
    return 0
