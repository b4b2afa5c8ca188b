"""Branches and loops over a model's variables, whose type may differ from one path to another.

Exporters give a variable that one path leaves unset a placeholder of any shape and type, and a tensor
array has no element type until it is written. Both are brought to one form here, as primitives demand.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from sampan import prims
from sampan.base.errors import SampanError
from sampan.ir import Block, Builder, TensorType, Value, sizes
from sampan.ops.common import require_true, scalar
from sampan.ops.tensor_array import ElementForm, TensorArray

#: A variable that crosses a branch or a loop. None is one that has not been set.
State: TypeAlias = Value | TensorArray | None
Form: TypeAlias = TensorType | ElementForm | None

#: Each new attempt at a loop settles at least one variable, and real loops need two or three.
_ATTEMPTS = 16


def _tensors(states: Iterable[State]) -> list[Value]:
    held = ([x.data, x.shapes] if isinstance(x, TensorArray) else [x] for x in states if x is not None)
    return [tensor for tensors in held for tensor in tensors]


def _states(tensors: Iterable[Value], like: Iterable[State]) -> list[State]:
    """The inverse of `_tensors`."""
    rest = iter(tensors)
    return [
        replace(x, data=next(rest), shapes=next(rest)) if isinstance(x, TensorArray) else x and next(rest)
        for x in like
    ]


def _bound_in(block: Block) -> frozenset[str]:
    return sizes.symbols_in(symbol for op in block.walk() for symbol in op.attrs.get("binds", ()))


def _discard(block: Block) -> None:
    for op in reversed(block.ops):
        op.erase()


def _is_placeholder(x: State) -> bool:
    return x is None or (isinstance(x, Value) and set(x.shape) <= {1} and prims.constant_of(x) is not None)


def _common_form(a: State, b: State, hidden: frozenset[str]) -> Form:
    """A form for a variable that is `a` on one path and `b` on the other, free of the `hidden` symbols."""
    if arrays := [x for x in (a, b) if isinstance(x, TensorArray)]:
        forms = [array.form for array in arrays if array.form]
        return forms[0].joined(forms[-1]).without_symbols(hidden) if forms else None
    tensors = [x for x in (b, a) if isinstance(x, Value)]
    if not tensors:
        return None
    tensors = [x for x in tensors if not _is_placeholder(x)] or tensors
    widest = max(tensors, key=lambda x: x.rank)
    shape = tuple(1 if hidden & sizes.symbols_in([size]) else size for size in widest.shape)
    return TensorType(shape, np.result_type(*(x.dtype for x in tensors)))


def _conformed(x: State, form: Form, other: State) -> State:
    """`x` in the common form, or `x` itself if it has that already."""
    if isinstance(x, TensorArray) or isinstance(other, TensorArray):
        assert not isinstance(form, TensorType)
        if isinstance(x, TensorArray):
            return x if x.form == form else x.with_form(form)
        return TensorArray.empty(form)
    if not isinstance(form, TensorType) or (x and (x.rank, x.dtype) == (len(form.shape), form.dtype)):
        return x
    if x is None:
        return prims.full(form.shape, 0, form.dtype)
    if _is_placeholder(x):
        return prims.broadcast_to(scalar(x, form.dtype), form.shape)
    return prims.expand_rank(prims.cast(x, form.dtype), len(form.shape))


class _Path:
    """One side of a branch, traced into a block of its own."""

    def __init__(self, body: Callable[[], Sequence[State]]) -> None:
        self.builder = Builder.current().nested(Block())
        self.results: Sequence[State] = ()
        self.error: SampanError | None = None
        try:
            with self.builder:
                self.results = body()
        except SampanError as error:
            _discard(self.builder.block)
            self.error = error

    def conform(self, forms: Sequence[Form], others: Sequence[State]) -> list[State]:
        with self.builder:
            return [_conformed(*each) for each in zip(self.results, forms, others)]

    def emit(self, results: Sequence[State]) -> list[Value]:
        for op in self.builder.block.ops:
            Builder.current().block.insert(op)
        return _tensors(results)


def branch(
    condition: Value, then: Callable[[], Sequence[State]], otherwise: Callable[[], Sequence[State]]
) -> list[State]:
    """`then() if condition else otherwise()`.

    A side that cannot work with the known sizes is an error only if it is taken: the condition often
    exists to rule out just that.
    """
    if (known := prims.constant_of(condition := scalar(condition))) is not None:
        return list(then() if known else otherwise())
    first, second = _Path(then), _Path(otherwise)
    if first.error and second.error:
        raise first.error
    if error := first.error or second.error:
        taken = second if first.error else first
        message = str(error).replace("{", "{{").replace("}", "}}")
        require_true(prims.equal(condition, 0) if first.error else condition, message)
        taken.emit(taken.results)
        return list(taken.results)
    hidden = _bound_in(first.builder.block) | _bound_in(second.builder.block)
    forms = [_common_form(a, b, hidden) for a, b in zip(first.results, second.results, strict=True)]
    chosen, other = first.conform(forms, second.results), second.conform(forms, first.results)
    return _states(prims.branch(condition, lambda: first.emit(chosen), lambda: second.emit(other)), chosen)


class _Unsettled(Exception):
    """The body of a loop yields its state in another form than it was given."""

    def __init__(self, forms: list[Form], results: Sequence[State]) -> None:
        self.forms, self.results = forms, results


def loop(
    condition: Value, state: Sequence[State], body: Callable[[list[State]], tuple[Value, Sequence[State]]]
) -> list[State]:
    """`while condition: condition, state = body(state)`. `body` may be traced several times."""

    def step(*tensors: Value) -> list[Value]:
        block = Builder.current().block
        again, results = body(_states(tensors, state))
        changing = [
            new for x, start in zip(tensors, _tensors(state)) for new in x.shape if new not in start.shape
        ]
        hidden = _bound_in(block) | sizes.symbols_in(changing)
        forms = [_common_form(start, result, hidden) for start, result in zip(state, results, strict=True)]
        if any(_conformed(x, form, result) is not x for x, form, result in zip(state, forms, results)):
            _discard(block)
            raise _Unsettled(forms, results)
        return [again, *_tensors(_conformed(*each) for each in zip(results, forms, state))]

    if prims.constant_of(condition := scalar(condition)) == 0:
        return list(state)
    for _ in range(_ATTEMPTS):
        try:
            return _states(prims.loop(condition, _tensors(state), step), state)
        except _Unsettled as unsettled:
            state = [_conformed(*each) for each in zip(state, unsettled.forms, unsettled.results)]
    raise SampanError("the variables of this loop change their rank or type on every pass")
