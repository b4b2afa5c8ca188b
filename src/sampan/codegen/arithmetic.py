"""The elementwise primitives, and symbolic sizes, as instructions."""

from __future__ import annotations

from collections.abc import Callable

from sampan.base.dtypes import DType, f32, f64, i32, i64
from sampan.codegen import vector_math
from sampan.codegen.builder import ADDRESS, Function, Val, saturated
from sampan.ir import Expr, Size, sizes

_OPCODES = {
    "add": "add", "subtract": "sub", "multiply": "mul", "divide": "div",
    "bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor",
    "less": "lt", "less_equal": "le", "equal": "eq", "not_equal": "ne",
}  # fmt: skip


def apply(name: str, operands: list[Val], dtype: DType) -> Val:
    """The primitive of this short name, whose result has the type `dtype`."""
    x, f = operands[0], operands[0].f
    if name in _OPCODES:
        return f.binary(_OPCODES[name], *operands)
    if name == "cast":
        return cast(x, dtype)
    if name == "where":
        return f.select(*operands)
    if name in _COMPOSED:
        return _COMPOSED[name](*f.alike(*operands))
    if name in ("floor", "ceil", "trunc", "rint"):
        return _rounded(name, x)
    if name in vector_math.FUNCTIONS and dtype == f32:
        return vector_math.FUNCTIONS[name](x)
    return _from_c_library("pow" if name == "power" else name, *f.alike(*operands))


def _from_c_library(name: str, *operands: Val) -> Val:
    """One call for each lane, in double precision. The address is loaded, since it may be far away."""
    f = operands[0].f
    f.declarations.add(f"declare double @{name}({', '.join(['double'] * len(operands))})")
    f.declarations.add(f"@{name}.address = internal global ptr @{name}")
    callee = f.pure(f"load volatile ptr, ptr @{name}.address", ADDRESS, 1)
    lanes = zip(*(f.unpack(cast(x, f64)) for x in operands))
    return cast(f.pack([f.call_for(f64, callee, *scalars) for scalars in lanes]), operands[0].dtype)


def cast(x: Val, dtype: DType) -> Val:
    f, source = x.f, x.dtype
    if source == dtype:
        return x
    if dtype.kind == "b":
        return x.differs(0)
    grows = source.kind == "b" or source.itemsize < dtype.itemsize
    if source.kind == "f":
        if dtype.kind == "f":
            return f.convert("fpext" if grows else "fptrunc", x, dtype)
        wide = i64 if dtype == i64 else i32
        least = -(2 ** (8 * wide.itemsize - 1))
        return cast(f.select(_absolute(x) < -least, f.convert("fptosi", x, wide), least), dtype)
    if dtype.kind == "f":
        return f.convert("sitofp" if source.kind == "i" else "uitofp", x, dtype)
    if grows:
        return f.convert("sext" if source.kind == "i" else "zext", x, dtype)
    return f.convert("bitcast" if source.itemsize == dtype.itemsize else "trunc", x, dtype)


def _absolute(x: Val) -> Val:
    return x.f.intrinsic("fabs", x) if x.dtype.kind == "f" else x.f.select(x < 0, 0 - x, x)


def _rounded(name: str, x: Val) -> Val:
    f = x.f
    if f.target.name != "sse2":
        return f.intrinsic(name, x)
    # SSE2 has no rounding instruction, but adding a large number drops the fraction.
    large, size = 2.0 ** (23 if x.dtype == f32 else 52), _absolute(x)
    nearest = f.select(size < large, size + large - large, size)
    if name == "trunc":
        nearest = f.select(nearest > size, nearest - 1, nearest)
    result = f.intrinsic("copysign", nearest, x)
    if name == "floor":
        return f.select(result > x, result - 1, result)
    return f.select(result < x, result + 1, result) if name == "ceil" else result


def _wrapped(remainder: Val, divisor: Val) -> Val:
    """Whether a truncating division rounded up."""
    return remainder.differs(0) & (remainder < 0).differs(divisor < 0)


def _divide(a: Val, b: Val) -> tuple[Val, Val]:
    """The floored quotient and its remainder. Divisors of 0 and -1 would trap, so they go around."""
    f, signed = a.f, a.dtype.kind == "i"
    awkward = b.equals(0) | b.equals(-1) if signed else b.equals(0)
    safe = f.select(awkward, 1, b)
    quotient = f.binary("sdiv" if signed else "udiv", a, safe)
    rest = a - quotient * safe
    wrapped = _wrapped(rest, safe)
    return f.select(awkward, a * b, f.select(wrapped, quotient - 1, quotient)), f.select(
        wrapped, rest + b, rest
    )


def _remainder(a: Val, b: Val) -> Val:
    if a.dtype.kind != "f":
        return _divide(a, b)[1]
    rest = _from_c_library("fmod", a, b)
    return a.f.select(_wrapped(rest, b), rest + b, rest)


def _extreme(larger: bool) -> Callable[[Val, Val], Val]:
    def choose(a: Val, b: Val) -> Val:
        f = a.f
        result = f.maximum(a, b) if larger else f.minimum(a, b)
        may_be_nan = b.dtype.kind == "f" and (b.known is None or b.known != b.known)
        return f.select(b.differs(b), b, result) if may_be_nan else result

    return choose


def _shift(x: Val, count: Val, opcode: str) -> Val:
    """A count outside the width shifts everything out."""
    f, bits = x.f, 8 * x.dtype.itemsize
    emptied = f.binary("ashr", x, bits - 1) if opcode == "ashr" else 0
    return f.select((count >= 0) & (count < bits), f.binary(opcode, x, count), emptied)


_COMPOSED: dict[str, Callable[..., Val]] = {
    "negate": lambda x: -0.0 - x if x.dtype.kind == "f" else 0 - x,
    "absolute": _absolute,
    "invert": lambda x: x ^ -1,
    "sqrt": lambda x: x.f.intrinsic("sqrt", x),
    "floor_divide": lambda a, b: _divide(a, b)[0],
    "remainder": _remainder,
    "maximum": _extreme(larger=True),
    "minimum": _extreme(larger=False),
    "shift_left": lambda x, count: _shift(x, count, "shl"),
    "shift_right": lambda x, count: _shift(x, count, "ashr" if x.dtype.kind == "i" else "lshr"),
}


def compute_size(f: Function, size: Size, symbol: Callable[[str], Val], *, saturate: bool = False) -> Val:
    """A size, given its symbols' values. One that overflows can `saturate`, so that no memory is found."""
    if not isinstance(size, Expr):
        return f.value(saturated(size))
    result = f.value(0)
    for monomial, factor in sizes.terms_of(size).items():
        term = f.value(saturated(factor))
        for atom in monomial:
            value = _compute_atom(f, atom, symbol, saturate)
            term = saturated_product(term, value) if saturate else term * value
        result = saturated_sum(result, term) if saturate else result + term
    return result


def _compute_atom(f: Function, atom: sizes.Atom, symbol: Callable[[str], Val], saturate: bool) -> Val:
    if atom.kind == "symbol":
        return symbol(atom.text)
    result, *others = (compute_size(f, arg, symbol, saturate=saturate) for arg in atom.args)
    if atom.kind != "floordiv":
        for other in others:
            result = f.minimum(result, other) if atom.kind == "min" else f.maximum(result, other)
        return result
    top, bottom = atom.args
    if isinstance(bottom, int) and bottom.bit_count() == 1:
        return result >> (bottom.bit_length() - 1)
    divisor = f.maximum(others[0], 1)
    if sizes.at_least(top, 0):
        return result // divisor
    sign = result >> 63
    return ((result ^ sign) // divisor) ^ sign


def saturated_sum(a: Val, b: Val) -> Val:
    return a + b if a.known == 0 or None not in (a.known, b.known) else a.f.intrinsic("sadd.sat", a, b)


def saturated_product(a: Val, b: Val) -> Val:
    if a.known == 1 or None not in (a.known, b.known):
        return a * b
    a.f.declarations.add("declare i64 @llvm.smul.fix.sat.i64(i64, i64, i32)")
    return a.f.pure(f"call i64 @llvm.smul.fix.sat.i64({a}, {b}, i32 0)", i64, 1, a, b)
