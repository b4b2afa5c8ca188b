"""Rewrite patterns, and the driver that applies them until none matches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from sampan.ir.builder import Builder
from sampan.ir.core import Block, Operation, Value
from sampan.ir.definitions import OpDefinition, definitions


@dataclass(frozen=True)
class Declined:
    """What a pattern returns when it recognises an op but leaves it alone, so that the log can say why."""

    reason: str


#: What replaces an op's results, or why nothing does. None means that the pattern does not match.
Outcome: TypeAlias = Value | Sequence[Value] | Declined | None


class RewriteEvent(NamedTuple):
    """A pattern that matched. `declined` is its reason for not rewriting, or None if it did."""

    pattern: str
    op: str
    #: The name of the op's first result, or of the model's variable that it came from.
    value: str | None
    declined: str | None

    def __str__(self) -> str:
        subject = f"{self.op} ({self.value})" if self.value else self.op
        outcome = f"rewrote {subject}" if self.declined is None else f"declined {subject}: {self.declined}"
        return f"{self.pattern} {outcome}"


@dataclass(frozen=True)
class Pattern:
    """`apply` looks at an op named in `roots`, and builds what replaces its results."""

    roots: tuple[str, ...]
    apply: Callable[[Operation], Outcome]

    @property
    def name(self) -> str:
        return getattr(self.apply, "__name__", repr(self.apply))


def rewrite(*roots: OpDefinition | str) -> Callable[[Callable[[Operation], Outcome]], Pattern]:
    """Make a function a pattern for ops of these kinds. It runs with a builder placed before the op."""
    names = tuple(root if isinstance(root, str) else root.name for root in roots)
    return lambda apply: Pattern(names, apply)


def is_dead(op: Operation) -> bool:
    definition = definitions.get(op.name)
    return definition is not None and definition.pure and all(result.use_empty for result in op.results)


def erase_if_dead(op: Operation) -> tuple[Operation, ...]:
    """Erase an unused pure op, then those that only it kept alive. Gives the ops erased."""
    erased, pending = [], [op]
    while pending:
        op = pending.pop()
        if op.block is not None and is_dead(op):
            pending += [producer for value in op.operands if (producer := value.defining_op)]
            op.erase()
            erased.append(op)
    return tuple(erased)


def replace(op: Operation, values: Sequence[Value]) -> None:
    """Put `values` in the place of an op's results. They inherit its names, and the origins of what dies."""
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
        value.name = value.name or result.name
        value.aliases = tuple(dict.fromkeys(value.aliases + result.aliases))
    producers = [producer for value in op.operands if (producer := value.defining_op)]
    op.erase()
    dead = [op, *(erased for producer in producers for erased in erase_if_dead(producer))]
    origins = [origin for gone in reversed(dead) if gone.op_operands for origin in gone.origins]
    for value in values:
        if value.defining_op is not None:
            value.defining_op.origins = tuple(dict.fromkeys([*value.defining_op.origins, *origins]))


def _event(pattern: Pattern, op: Operation, outcome: Outcome) -> RewriteEvent:
    names = [result.name for result in op.results] + [
        name for origin in op.origins for name in origin.results
    ]
    reason = outcome.reason if isinstance(outcome, Declined) else None
    return RewriteEvent(pattern.name, op.name, next(filter(None, names), None), reason)


def apply_patterns(block: Block, patterns: Iterable[Pattern], log: list[RewriteEvent] | None = None) -> int:
    """Visit the ops in order, and what each rewrite builds before going on. Gives the number of rewrites.

    Each rewrite, and each refusal that has a reason, is appended to `log`.
    """
    by_root: dict[str, list[Pattern]] = {}
    for pattern in patterns:
        for root in pattern.roots:
            by_root.setdefault(root, []).append(pattern)
    count, pending = 0, list(block.walk())[::-1]
    while pending:
        op = pending.pop()
        for pattern in by_root.get(op.name, ()):
            if op.block is None or erase_if_dead(op):
                break
            before = op.previous
            with Builder.at(op):
                found = pattern.apply(op)
            built = []
            newest = op.previous
            while newest is not None and newest is not before:
                built.append(newest)
                newest = newest.previous
            if found is not None and log is not None:
                log.append(_event(pattern, op, found))
            if found is not None and not isinstance(found, Declined):
                replace(op, [found] if isinstance(found, Value) else found)
                pending += built
                count += 1
            for new in built:
                erase_if_dead(new)
    return count
