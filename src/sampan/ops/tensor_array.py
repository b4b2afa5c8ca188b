"""Lists of tensors that grow while a model runs, held in plain tensors."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sampan import prims
from sampan.base.dtypes import DType, i64
from sampan.base.errors import SampanError
from sampan.ir import Size, Value, sizes
from sampan.ops.common import flattened, insert_axis, require_true, select

_OUT_OF_RANGE = "position {} is outside a tensor array of length {}"


@dataclass(frozen=True)
class ElementForm:
    """What the tensors of an array have in common. A size is None where they may differ."""

    dtype: DType
    shape: tuple[Size | None, ...]

    def joined(self, other: ElementForm) -> ElementForm:
        if self.dtype != other.dtype or len(self.shape) != len(other.shape):
            raise SampanError("the tensors of an array must have one type and one rank")
        return replace(self, shape=tuple(a if a == b else None for a, b in zip(self.shape, other.shape)))

    def without_symbols(self, hidden: frozenset[str]) -> ElementForm:
        shape = (None if size is None or hidden & sizes.symbols_in([size]) else size for size in self.shape)
        return replace(self, shape=tuple(shape))


@dataclass(frozen=True)
class TensorArray:
    """The elements of all the tensors end to end in `data`, and a row of `shapes` for each tensor.

    Until something is written, an array has no `form`.
    """

    data: Value
    shapes: Value
    form: ElementForm | None

    @staticmethod
    def empty(form: ElementForm | None = None) -> TensorArray:
        dtype, rank = (form.dtype, len(form.shape)) if form else (i64, 0)
        return TensorArray(prims.full([0], 0, dtype), prims.full([0, rank], 0, i64), form)

    @property
    def length(self) -> Size:
        return self.shapes.shape[0]

    def with_form(self, form: ElementForm | None) -> TensorArray:
        """The same array, described by a form that covers its own."""
        return replace(self, form=form) if self.form else TensorArray.empty(form)

    def read(self, position: Size) -> Value:
        prims.require(
            sizes.minimum(position, self.length - 1 - position), _OUT_OF_RANGE, (position, self.length)
        )
        row = select(self.shapes, 0, position)
        shape = [
            prims.read_size(select(row, 0, axis), 0) if size is None else size
            for axis, size in enumerate(self._known_shape())
        ]
        return prims.reshape(prims.narrow(self.data, 0, self._offset(position), sizes.product(shape)), shape)

    def written(self, position: Size, x: Value) -> TensorArray:
        """The array with `x` at this position, which may be one past the end."""
        prims.require(sizes.minimum(position, self.length - position), _OUT_OF_RANGE, (position, self.length))
        form = ElementForm(x.dtype, x.shape)
        single = TensorArray(flattened(x), insert_axis(prims.from_sizes(x.shape), 0), form)
        if self.form is None:
            return single
        after = sizes.minimum(position + 1, self.length)
        return self.part(0, position).followed_by(single).followed_by(self.part(after, self.length))

    def part(self, start: Size, end: Size) -> TensorArray:
        """The tensors from `start` up to `end`, which must be in order and inside the array."""
        if self.form is None:
            return self
        first = self._offset(start)
        data = prims.narrow(self.data, 0, first, self._offset(end) - first if start != end else 0)
        return TensorArray(data, prims.narrow(self.shapes, 0, start, end - start), self.form)

    def followed_by(self, other: TensorArray) -> TensorArray:
        if self.form is None or other.form is None:
            return other if self.form is None else self
        form = self.form.joined(other.form)
        data, shapes = prims.concat([self.data, other.data], 0), prims.concat([self.shapes, other.shapes], 0)
        return TensorArray(data, shapes, form)

    def stacked(self) -> Value:
        """All the tensors along a new first axis."""
        shape = self._known_shape()
        if None in shape:
            same = prims.equal(self.shapes, prims.narrow(self.shapes, 0, 0, sizes.minimum(self.length, 1)))
            require_true(same, "only tensors of one shape can be stacked")
            shape = self.read(0).shape
        return prims.reshape(self.data, [self.length, *(size for size in shape if size is not None)])

    def concatenated(self, axis: int) -> Value:
        shape = self._known_shape()
        axis = prims.normal_axis(axis, len(shape))
        if None not in shape:
            x = prims.move_axis(self.stacked(), 0, axis)
            return prims.reshape(
                x, [*x.shape[:axis], x.shape[axis] * x.shape[axis + 1], *x.shape[axis + 2 :]]
            )
        if isinstance(self.length, int):
            return prims.concat([self.read(position) for position in range(self.length or 1)], axis)

        def append(position: Value, whole: Value) -> list[Value]:
            longer = prims.concat([whole, self.read(prims.read_size(position, 0))], axis)
            return [position + 1 < self.length, position + 1, longer]

        second = prims.constant(1, i64)
        return prims.loop(second < self.length, [second, self.read(0)], append)[1]

    def _known_shape(self) -> tuple[Size | None, ...]:
        if self.form is None:
            raise SampanError("a tensor array is read before anything is written to it")
        return self.form.shape

    def _offset(self, position: Size) -> Size:
        """Where the tensor at this position starts in `data`."""
        shape = self._known_shape()
        if position in (0, self.length):
            return 0 if position == 0 else self.data.shape[0]
        if None not in shape:
            return position * sizes.product(size for size in shape if size is not None)
        counts = prims.reduce(prims.narrow(self.shapes, 0, 0, position), prims.multiply, [1])
        return prims.read_size(prims.reduce(counts, prims.add, [0]), 0)
