"""What each op does, as data and as text. All of it comes from the ops' signatures and docstrings."""

from __future__ import annotations

import difflib
import inspect
import json
import math
import re
import textwrap
import typing
from typing import Any, NamedTuple

import numpy as np

from sampan.base.errors import SampanError
from sampan.ops.parameters import Attribute, Input
from sampan.ops.registry import Op, registered

Document = dict[str, Any]


class _Docstring(NamedTuple):
    comment: str
    arguments: dict[str, str]
    results: dict[str, str]


def _parse(function: Any) -> _Docstring:
    comment, *rest = re.split(r"^(Args|Returns):$", inspect.getdoc(function) or "", flags=re.MULTILINE)
    sections = {title: _entries(body) for title, body in zip(rest[::2], rest[1::2])}
    paragraphs = (" ".join(paragraph.split()) for paragraph in comment.strip().split("\n\n"))
    return _Docstring("\n\n".join(paragraphs), sections.get("Args", {}), sections.get("Returns", {}))


def _entries(section: str) -> dict[str, str]:
    """`name: text` lines, each continued by the lines indented under it."""
    _, *parts = re.split(r"^(\w+):", textwrap.dedent(section), flags=re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in zip(parts[::2], parts[1::2])}


def _input(input: Input, comment: str) -> Document:
    return {
        "name": input.name,
        "comment": comment,
        "duplicable": int(input.is_vector),
        "intermediate": 0,
        "dispensable": int(input.optional),
        "type": input.type,
    }


def _outputs(op: Op, comments: dict[str, str]) -> list[Document]:
    annotations = typing.get_args(op.returns) if typing.get_origin(op.returns) is tuple else (op.returns,)
    vectors = {position for position, each in enumerate(annotations) if typing.get_origin(each) is list}
    return [
        {"name": name, "comment": comment, "duplicable": int(position in vectors), "intermediate": 0}
        for position, (name, comment) in enumerate(comments.items())
    ]


def _attribute(attribute: Attribute, comment: str) -> Document:
    document = {"name": attribute.name, "type": attribute.type, "comment": comment, "generated": 0}
    return document | {"default": _plain(attribute.default)} if attribute.has_default else document


def _plain(value: Any) -> Any:
    """A default as JSON can hold it."""
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    is_text = isinstance(value, np.dtype) or (isinstance(value, float) and not math.isfinite(value))
    return str(value) if is_text else value


def describe(name: str) -> Document:
    """One op, in the fields of Paddle's `print_operators_doc`. `pd_op.` may be left out of its name."""
    full = name if "." in name else f"pd_op.{name}"
    op = registered.get(full) or registered.get(full.removesuffix("_"))
    if op is None:
        close = difflib.get_close_matches(_short(name), map(_short, registered), 3)
        hint = f"; did you mean {' or '.join(close)}?" if close else ""
        raise SampanError(f"there is no op named {name!r}{hint}")
    comment, arguments, results = _parse(op.function)
    return {
        "type": op.name,
        "comment": comment,
        "inputs": [_input(each, arguments.get(each.name, "")) for each in op.inputs],
        "outputs": _outputs(op, results),
        "attrs": [_attribute(each, arguments.get(each.name, "")) for each in op.attributes],
    }


def describe_all() -> list[Document]:
    """Every registered op, in order of name."""
    return [describe(name) for name in sorted(registered)]


def _short(name: str) -> str:
    return name.removeprefix("pd_op.")


def _rows(document: Document) -> list[tuple[str, str, str, str]]:
    """The role, name, type and description of each input, attribute and output."""
    rows = []
    for role, key in (("input", "inputs"), ("attribute", "attrs"), ("output", "outputs")):
        for each in document[key]:
            type = each.get("type", "tensors" if each.get("duplicable") else "")
            type += ", optional" * each.get("dispensable", 0)
            type += f" = {json.dumps(each['default'])}" if "default" in each else ""
            rows.append((role, each["name"], type, each["comment"]))
    return rows


def render(name: str) -> str:
    """One op, to be read on a terminal."""
    document = describe(name)
    paragraphs = [textwrap.fill(paragraph, 100) for paragraph in document["comment"].split("\n\n")]
    sections: dict[str, str] = {}
    for role, field, type, comment in _rows(document):
        text = textwrap.fill(comment, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
        sections[role] = (
            sections.get(role, f"{role.title()}s:") + f"\n  {field}{type and f' ({type})'}\n{text}"
        )
    return "\n\n".join([document["type"], *paragraphs, *sections.values()])


_PREFACE = """\
# Op reference

<!-- Generated from the ops' docstrings by `python -m sampan.ops.documents > docs/ops.md`. -->

These are the {count} ops that Sampan runs, by their names in the `pd_op` dialect. `sampan ops NAME` shows
one, and `sampan ops --json` prints them all. [Custom ops](custom-ops.md) shows how to add one.

- Inputs are listed in the order of the op's operands. One of type `int`, `int array` or `float` is what
  Paddle calls a mutable attribute: a small tensor. A `constant` one cannot depend on the feeds.
- An op's in-place form, its name followed by `_`, works too. It overwrites the first input.
- Attributes that are not listed, such as `place`, are ignored. Results that are not listed are not computed.
- float16 and bfloat16 are computed as float32, so a cast to them rounds only at a fetch. There are no complex
  types.
- A program's structure is made of `data`, `feed`, `fetch`, `if`, `while`, `cf.yield`, `builtin.parameter`,
  `builtin.combine`, `builtin.split`, `builtin.slice` and `builtin.shadow_output`, which are not listed.
"""


def reference() -> str:
    """The Markdown page on the ops that Sampan ships, by the module that defines each."""
    families: dict[str, list[str]] = {}
    for name, op in sorted(registered.items()):
        if (module := op.function.__module__).startswith("sampan.ops."):
            families.setdefault(module.removeprefix("sampan.ops."), []).append(_short(name))
    lines = [_PREFACE.format(count=sum(map(len, families.values()))), "| Family | Ops |", "|---|---|"]
    for family, names in sorted(families.items()):
        lines.append(f"| {family} | {', '.join(f'[{name}](#{name})' for name in names)} |")
    for name in sorted(name for names in families.values() for name in names):
        document = describe(name)
        lines += [
            "",
            f"## {name}",
            "",
            document["comment"],
            "",
            "| Role | Name | Type | Meaning |",
            "|---|---|---|---|",
        ]
        for role, field, type, comment in _rows(document):
            cells = (cell.replace("|", "\\|") for cell in (role, f"`{field}`", type, comment))
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference())
