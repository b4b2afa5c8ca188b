"""Reads the types, sizes and attributes of IR text."""

from __future__ import annotations

import math
import re
from functools import cache
from typing import Any

import numpy as np

from sampan.base.dtypes import Array, DType, dtype_named
from sampan.ir import sizes
from sampan.ir.sizes import Expr, Size
from sampan.ir.tokens import Tokens
from sampan.ir.types import SHORT_NAMES, ArrayType, NullType, TensorType, Type, VectorType

_WORDS = {"true": True, "false": False, "none": None, "inf": math.inf, "nan": math.nan}
_EXTREMES = {"min": sizes.minimum, "max": sizes.maximum}
_LONG_NAMES = {short: long for long, short in SHORT_NAMES.items()}
_is_element_name = re.compile(r"bool|(b?float|u?int|complex)[0-9]\w*").fullmatch


@cache
def _element_type(name: str) -> DType | None:
    """The element type with this NumPy name."""
    return dtype_named(name) if _is_element_name(name) else None


class LiteralReader:
    """Each method reads one thing at the cursor, or raises an error that points there."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens

    def type(self) -> Type:
        tokens, offset = self.tokens, self.tokens.offset
        if tokens.kind != "name":
            raise tokens.unexpected("a type")
        return self._type_named(tokens.take(), offset)

    def _type_named(self, name: str, offset: int) -> Type:
        tokens = self.tokens
        if name == "null":
            return NullType()
        if name == "vec":
            tokens.expect("<")
            return VectorType(tuple(tokens.until(">", self.type)))
        if name == "array":
            tokens.expect("<")
            element = self.type()
            if not isinstance(element, TensorType):
                raise tokens.error(f"an array holds tensors, not {element}", offset)
            tokens.expect(">")
            return ArrayType(element)
        dtype = _element_type(_LONG_NAMES.get(name, name))
        if dtype is None:
            raise tokens.error(f"unknown type '{name}'", offset)
        tokens.expect("[")
        return TensorType(tuple(tokens.until("]", self._extent)), dtype)

    def _extent(self) -> Size:
        return -1 if self.tokens.accept("?") else self._size()

    def _size(self) -> Size:
        offset = self.tokens.offset
        return self._as_size(self.attribute(), offset)

    def _as_size(self, value: object, offset: int) -> Size:
        if isinstance(value, bool) or not isinstance(value, int | Expr):
            raise self.tokens.error(f"expected a size, found {value!r}", offset)
        return value

    def attributes(self) -> dict[str, Any]:
        """`{name = attribute, ...}`"""
        tokens = self.tokens
        entries: dict[str, Any] = {}

        def entry() -> None:
            offset, name = tokens.offset, tokens.name("the name of an attribute")
            if name in entries:
                raise tokens.error(f"the attribute {name} is given twice", offset)
            tokens.expect("=")
            entries[name] = self.attribute()

        tokens.expect("{")
        tokens.until("}", entry)
        return entries

    def attribute(self) -> Any:
        """Any attribute. Sizes among them follow Python's arithmetic, so this is also the rule for sums."""
        tokens, offset = self.tokens, self.tokens.offset
        value = self._term()
        while tokens.text in ("+", "-"):
            sign, offset_right = 1 if tokens.take() == "+" else -1, tokens.offset
            value = self._as_size(value, offset) + sign * self._as_size(self._term(), offset_right)
        return value

    def _term(self) -> Any:
        tokens, offset = self.tokens, self.tokens.offset
        value = self._signed()
        while tokens.text in ("*", "//"):
            operator, offset_right = tokens.take(), tokens.offset
            left, right = self._as_size(value, offset), self._as_size(self._signed(), offset_right)
            value = left * right if operator == "*" else sizes.floordiv(left, right)
        return value

    def _signed(self) -> Any:
        if not self.tokens.accept("-"):
            return self._primary()
        offset, value = self.tokens.offset, self._primary()
        return -value if isinstance(value, float) else -self._as_size(value, offset)

    def _primary(self) -> Any:
        tokens = self.tokens
        if tokens.kind == "number":
            if len(tokens.text) > 32:
                raise tokens.error("this number is too long")
            digits = tokens.take()
            return int(digits) if digits.isdigit() else float(digits)
        if tokens.kind == "string":
            return tokens.name("a string")
        if tokens.kind == "name":
            return self._named()
        if tokens.text == "{":
            return self.attributes()
        if tokens.accept("["):
            return tokens.until("]", self.attribute)
        if not tokens.accept("("):
            raise tokens.unexpected("an attribute or a size")
        if tokens.accept(")"):
            return ()
        first = self.attribute()
        if tokens.accept(","):
            return (first, *tokens.until(")", self.attribute))
        tokens.expect(")")
        return first

    def _named(self) -> Any:
        tokens = self.tokens
        offset, name = tokens.offset, tokens.take()
        if name in _WORDS:
            return _WORDS[name]
        if name == "null" or tokens.text in ("[", "<"):
            type = self._type_named(name, offset)
            return self._array(type, offset) if isinstance(type, TensorType) and tokens.accept("(") else type
        if name in _EXTREMES:
            tokens.expect("(")
            choices = tokens.separated(self._size)
            tokens.expect(")")
            return _EXTREMES[name](*choices)
        if name == "complex":
            tokens.expect("(")
            match tokens.until(")", self.attribute):
                case [float(real), float(imaginary)]:
                    return complex(real, imaginary)
            raise tokens.error("complex takes two floats", offset)
        if (dtype := _element_type(name)) is not None:
            return dtype
        if name[0] not in "nsiv":
            raise tokens.error(
                f"unknown name '{name}': the name of a symbol starts with n, s, i or v", offset
            )
        return sizes.symbol(name)

    def _array(self, type: TensorType, offset: int) -> Array:
        tokens = self.tokens
        if tokens.text == "...":
            raise tokens.error("the elements were left out: print with block.text(max_elements=None)")
        elements = tokens.until(")", self.attribute)
        shape = [size for size in type.shape if isinstance(size, int) and size >= 0]
        if len(shape) != len(type.shape) or math.prod(shape) != len(elements):
            raise tokens.error(f"an array of type {type} cannot have {len(elements)} elements", offset)
        allowed = {"b": bool, "i": int, "u": int, "c": complex}.get(type.dtype.kind, int | float)
        if not all(isinstance(element, allowed) for element in elements):
            raise tokens.error(f"these elements are not all {type.dtype}", offset)
        try:
            return np.array(elements, type.dtype).reshape(shape)
        except (OverflowError, ValueError) as error:
            raise tokens.error(str(error), offset) from None
