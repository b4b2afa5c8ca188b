"""Symbolic integers: tensor sizes, and the index expressions of views.

A `Size` is an `int` or an `Expr`: a polynomial over symbols, floor divisions, minima and maxima.
Expressions are kept in a normal form, so `==` proves equality (and `!=` proves nothing). There is no
remainder atom: `a % b` is `a - b * (a // b)`, so the digits of a reshape cancel against dense strides
by plain polynomial arithmetic.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

import numpy as np

Size: TypeAlias = "int | Expr"
Shape: TypeAlias = "tuple[Size, ...]"
Monomial: TypeAlias = "tuple[Atom, ...]"
AtomKind: TypeAlias = Literal["symbol", "floordiv", "min", "max"]
T_co = TypeVar("T_co", covariant=True)

#: A symbol's first letter gives its least value: a non-empty size, any size, an index, any integer.
_LEAST = {"n": 1, "s": 0, "i": 0, "v": -math.inf}


class Atom:
    """A factor that polynomial arithmetic cannot open. Its text is its identity."""

    __slots__ = ("args", "high", "kind", "low", "symbols", "text")

    def __init__(self, kind: AtomKind, text: str, args: Shape, low: float, high: float) -> None:
        self.kind, self.text, self.args, self.low, self.high = kind, text, args, low, high
        self.symbols: frozenset[str] = frozenset([text]) if kind == "symbol" else symbols_in(args)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)


class Expr:
    """A size that is not a known integer. Arithmetic gives an `int` whenever the symbols cancel."""

    __slots__ = ("symbols", "terms", "text")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        named = {"*".join([atom.text for atom in monomial]): monomial for monomial in terms}
        order = sorted(named, key=lambda text: (-len(named[text]), text))
        self.terms = {named[text]: terms[named[text]] for text in order}
        self.symbols: frozenset[str] = frozenset().union(*[a.symbols for m in terms for a in m])
        spelled = [_spell(terms[named[text]], text) for text in order]
        self.text = " + ".join(spelled).replace("+ -", "- ")

    def __repr__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __add__(self, other: Size) -> Size:
        return _sum(self, other) if isinstance(other, _SIZES) else NotImplemented

    def __mul__(self, other: Size) -> Size:
        return _product(self, other) if isinstance(other, _SIZES) else NotImplemented

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other if isinstance(other, _SIZES) else NotImplemented

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        return floordiv(self, other)

    def __rfloordiv__(self, other: Size) -> Size:
        return floordiv(other, self)

    def __mod__(self, other: Size) -> Size:
        return self - other * (self // other)

    def __rmod__(self, other: Size) -> Size:
        return other - self * (other // self)

    def __abs__(self) -> Size:
        return maximum(self, -self)


_SIZES = (int, Expr, np.integer)
_serial = itertools.count()
#: Names that were asked for, as by parsed text. Fresh symbols avoid them.
_chosen: set[str] = set()


@lru_cache(maxsize=1 << 14)
def _sum(a: Expr, b: Size) -> Size:
    return total((a, b))


@lru_cache(maxsize=1 << 14)
def _product(a: Expr, b: Size) -> Size:
    terms: dict[Monomial, int] = {}
    for (left, x), (right, y) in itertools.product(a.terms.items(), terms_of(b).items()):
        monomial = tuple(sorted(left + right, key=lambda atom: atom.text))
        terms[monomial] = terms.get(monomial, 0) + x * y
    return from_terms(terms)


def _spell(coefficient: int, factors: str) -> str:
    if not factors:
        return str(coefficient)
    return {1: "", -1: "-"}.get(coefficient, f"{coefficient}*") + factors


def terms_of(size: Size) -> dict[Monomial, int]:
    return size.terms if isinstance(size, Expr) else {(): int(size)}


def from_terms(terms: Mapping[Monomial, int]) -> Size:
    kept = {monomial: factor for monomial, factor in terms.items() if factor}
    return Expr(kept) if any(kept) else kept.get((), 0)


def symbol(name: str) -> Expr:
    """The symbol of that name. Its first letter, one of `n s i v`, says how small it can be."""
    _chosen.add(name)
    return _symbol(name)


@lru_cache
def _symbol(name: str) -> Expr:
    return Expr({(Atom("symbol", name, (), _LEAST[name[0]], math.inf),): 1})


def fresh_symbol(least: Literal[0, 1, None] = 0) -> Expr:
    """A symbol unlike any other, known to be at least `least`."""
    names = ({1: "n", 0: "s", None: "v"}[least] + str(number) for number in _serial)
    return _symbol(next(name for name in names if name not in _chosen))


@lru_cache
def axis_symbol(axis: int) -> Expr:
    """The position along one axis of a result, as index expressions name it."""
    return symbol(f"i{axis}")


def symbols_in(sizes: Iterable[Size]) -> frozenset[str]:
    return frozenset().union(*[size.symbols for size in sizes if isinstance(size, Expr)])


def total(sizes: Iterable[Size]) -> Size:
    terms: dict[Monomial, int] = {}
    for size in sizes:
        for monomial, factor in terms_of(size).items():
            terms[monomial] = terms.get(monomial, 0) + factor
    return from_terms(terms)


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result


def bounds(size: Size) -> tuple[float, float]:
    """An interval that holds the size, whatever its symbols are."""
    low = high = 0.0
    for monomial, factor in terms_of(size).items():
        least = most = float(factor)
        for atom in monomial:
            corners = [a * b if a and b else 0.0 for a in (least, most) for b in (atom.low, atom.high)]
            least, most = min(corners), max(corners)
        low, high = low + least, high + most
    return low, high


def at_least(size: Size, least: Size) -> bool:
    """Whether `size >= least` can be proved."""
    return bounds(size - least)[0] >= 0


@lru_cache(maxsize=1 << 14)
def floordiv(top: Size, bottom: Size) -> Size:
    """`top // bottom`, where `bottom` is positive or a negative constant."""
    if not isinstance(bottom, Expr):
        if not isinstance(top, Expr):
            return int(top // bottom) if bottom else 0
        return floordiv(-top, -bottom) if bottom < 0 else _divide_by_constant(top, int(bottom))
    leading, leading_factor = next(iter(bottom.terms.items()))
    for monomial, factor in terms_of(top).items():
        rest = list(monomial)
        if factor % leading_factor == 0 and all(_take(rest, atom) for atom in leading):
            part = from_terms({tuple(rest): factor // leading_factor})
            if len(terms_of(left := top - part * bottom)) < len(terms_of(top)) or left == 0:
                return part + floordiv(left, bottom)
    return _quotient(top, bottom)


def _take(atoms: list[Atom], atom: Atom) -> bool:
    if found := atom in atoms:
        atoms.remove(atom)
    return found


def _divide_by_constant(top: Expr, bottom: int) -> Size:
    if bottom == 0:
        return 0
    whole = from_terms({m: c // bottom for m, c in top.terms.items() if not m or c % bottom == 0})
    rest = top - whole * bottom
    if not isinstance(rest, Expr):
        return whole
    common = math.gcd(bottom, *(factor for monomial, factor in rest.terms.items() if monomial))
    if common > 1:
        return whole + floordiv(from_terms({m: c // common for m, c in rest.terms.items()}), bottom // common)
    for monomial, factor in rest.terms.items():
        if factor == 1 and len(monomial) == 1 and monomial[0].kind == "floordiv":
            inner, divisor = monomial[0].args
            if isinstance(divisor, int):  # (a // d + b) // e  ==  (a + b * d) // (d * e)
                return whole + floordiv(inner + (rest - Expr({monomial: 1})) * divisor, divisor * bottom)
    return whole + _quotient(rest, bottom)


def _quotient(top: Size, bottom: Size) -> Size:
    low, high = bounds(top)
    if isinstance(bottom, int):
        low, high = (end // bottom if math.isfinite(end) else end for end in (low, high))
    else:
        low, high = min(low, 0), max(high, 0)
    if low == high:
        return int(low)
    text = "({} // {})".format(*(n if isinstance(n, int) or as_atom(n) else f"({n})" for n in (top, bottom)))
    return Expr({(Atom("floordiv", text, (top, bottom), low, high),): 1})


def ceildiv(top: Size, bottom: Size) -> Size:
    return floordiv(top + bottom - 1, bottom)


def minimum(*sizes: Size) -> Size:
    return _extreme("min", sizes)


def maximum(*sizes: Size) -> Size:
    return _extreme("max", sizes)


def _extreme(kind: Literal["min", "max"], sizes: Shape) -> Size:
    def beats(a: Size, b: Size) -> bool:
        return at_least(a, b) if kind == "max" else at_least(b, a)

    kept: list[Size] = []
    for size in sizes:
        atom = as_atom(size)
        for candidate in atom.args if atom and atom.kind == kind else (size + 0,):
            if not any(beats(other, candidate) for other in kept):
                kept = [other for other in kept if not beats(candidate, other)] + [candidate]
    if len(kept) == 1:
        return kept[0] if isinstance(kept[0], Expr) else int(kept[0])
    kept.sort(key=str)
    low, high = ((max if kind == "max" else min)(ends) for ends in zip(*map(bounds, kept)))
    return Expr({(Atom(kind, f"{kind}({', '.join(map(str, kept))})", tuple(kept), low, high),): 1})


def as_atom(size: Size) -> Atom | None:
    """The atom that is the whole of this size, if there is one."""
    if isinstance(size, Expr) and len(size.terms) == 1:
        ((monomial, factor),) = size.terms.items()
        if factor == 1 and len(monomial) == 1:
            return monomial[0]
    return None


def _rebuild(size: Size, affected: Iterable[str], replace: Callable[[Atom], Size]) -> Size:
    if not isinstance(size, Expr) or size.symbols.isdisjoint(affected):
        return size
    terms = []
    for monomial, factor in size.terms.items():
        kept = tuple(atom for atom in monomial if atom.symbols.isdisjoint(affected))
        changed = [replace(atom) for atom in monomial if atom not in kept]
        terms.append(product([from_terms({kept: factor}), *changed]))
    return total(terms)


_CONSTRUCTORS: dict[str, Callable[..., Size]] = {"floordiv": floordiv, "min": minimum, "max": maximum}


def substitute(size: Size, values: Mapping[str, Size]) -> Size:
    """Replace the named symbols, all at once."""

    def replace(atom: Atom) -> Size:
        if atom.kind == "symbol":
            return values[atom.text]
        return _CONSTRUCTORS[atom.kind](*(substitute(arg, values) for arg in atom.args))

    return _rebuild(size, values, replace)


def simplify(size: Size, extents: Mapping[str, Size]) -> Size:
    """Drop the divisions that are zero because each named symbol is in `range(extent)`."""

    def replace(atom: Atom) -> Size:
        if atom.kind == "symbol":
            return Expr({(atom,): 1})
        args = [simplify(arg, extents) for arg in atom.args]
        if atom.kind == "floordiv" and _is_increasing(args[0], extents):
            largest = substitute(args[0], {name: extent - 1 for name, extent in extents.items()})
            if at_least(args[0], 0) and at_least(args[1] - 1, largest):
                return 0
        return _CONSTRUCTORS[atom.kind](*args)

    return _rebuild(size, extents, replace)


def _is_increasing(size: Size, names: Iterable[str]) -> bool:
    def grows(atom: Atom) -> bool:
        if atom.kind == "floordiv" and not symbols_in(atom.args[1:]).isdisjoint(names):
            return False
        return atom.low >= 0 and all(_is_increasing(arg, names) for arg in atom.args)

    return all(
        factor > 0 and all(map(grows, monomial))
        for monomial, factor in terms_of(size).items()
        if any(not atom.symbols.isdisjoint(names) for atom in monomial)
    )


def split(size: Size, names: Iterable[str]) -> tuple[Size, Size]:
    """The terms that mention any of the named symbols, and the rest."""
    terms = terms_of(size).items()
    part = from_terms({m: c for m, c in terms if any(not a.symbols.isdisjoint(names) for a in m)})
    return part, size - part


@lru_cache(maxsize=1 << 14)
def coefficient(size: Size, variable: Expr) -> Size | None:
    """How much the size grows when the symbol `variable` grows by one; None if that varies with it."""
    part, _ = split(size, variable.symbols)
    slope = substitute(part, {variable.text: 1})
    return slope if slope * variable == part else None


class Arithmetic(Protocol[T_co]):
    """What `compute` needs beyond `+` and `*`, for some kind of integer."""

    def constant(self, value: int) -> T_co: ...
    def atom(self, atom: Atom) -> T_co: ...


def compute(size: Size, arithmetic: Arithmetic[Any]) -> Any:
    """Evaluate the polynomial in another kind of integer: arrays, or values in generated code."""
    result = None
    for monomial, factor in terms_of(size).items():
        term = arithmetic.constant(factor)
        for atom in monomial:
            term = term * arithmetic.atom(atom)
        result = term if result is None else result + term
    return result


def evaluate(size: Size, values: Mapping[str, Any]) -> Any:
    """The size's value, given each symbol's as an integer or an array of them."""

    class Arrays:
        def constant(self, value: int) -> Any:
            return value

        def atom(self, atom: Atom) -> Any:
            if atom.kind == "symbol":
                return values[atom.text]
            first, *others = (compute(arg, self) for arg in atom.args)
            if atom.kind == "floordiv":
                return first // np.maximum(others[0], 1)
            for other in others:
                first = (np.minimum if atom.kind == "min" else np.maximum)(first, other)
            return first

    return compute(size, Arrays())
