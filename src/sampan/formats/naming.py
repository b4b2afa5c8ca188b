"""Names for values, so that any of them can be fetched, cut at or asked about."""

from collections import Counter

from sampan.ir import NullType, Program

_NAME_ATTRIBUTES = {
    "builtin.parameter": "parameter_name",
    "pd_op.data": "name",
    "pd_op.feed": "name",
    "pd_op.fetch": "name",
}


def name_values(program: Program) -> None:
    """Make every result's name unique. The fourth `pd_op.topk` gives `topk_3` and `topk_3.1` by default.

    Of the values that want one name, the feed or parameter keeps it, or else the last of them: that is
    what a variable written several times holds in the end. The others become `name@1`, `name@2`, ...
    """
    ops, counts = list(program.block.walk()), Counter[str]()
    for op in ops:
        kind = op.name.partition(".")[2].rstrip("_")
        stem = op.attrs.get(_NAME_ATTRIBUTES.get(op.name, ""), f"{kind}_{counts[kind]}")
        counts[kind] += 1
        for result in op.results:
            if result.name is None and not isinstance(result.type, NullType):
                result.name = f"{stem}.{result.index}" if result.index else stem

    def priority(index: int) -> tuple[bool, bool, int]:
        op = ops[index]
        return op.name == "pd_op.fetch", op.name not in _NAME_ATTRIBUTES, -index

    taken, repeats = set(), Counter[str]()
    for index in sorted(range(len(ops)), key=priority):
        for result in ops[index].results:
            if (wanted := result.name) is not None:
                while result.name in taken:
                    repeats[wanted] += 1
                    result.name = f"{wanted}@{repeats[wanted]}"
                taken.add(result.name)
