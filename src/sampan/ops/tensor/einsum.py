"""Einstein summation, as transposes and matrix products."""

from typing import NamedTuple

from sampan import prims
from sampan.base.errors import SampanError
from sampan.ir import Size, Value, sizes
from sampan.ops.common import promoted
from sampan.ops.registry import op


class _Term(NamedTuple):
    """A tensor with one distinct label for each axis."""

    tensor: Value
    labels: str

    def keeping(self, wanted: str) -> "_Term":
        summed = [axis for axis, label in enumerate(self.labels) if label not in wanted]
        labels = "".join(label for label in self.labels if label in wanted)
        return _Term(prims.reduce(self.tensor, prims.add, summed, keep=False), labels)

    def ordered(self, labels: str) -> Value:
        return prims.transpose(self.tensor, [self.labels.index(label) for label in labels])


def _spell_out(equation: str, operands: list[Value]) -> tuple[list[str], str]:
    """The labels of each operand and of the result, with digits for the axes under an ellipsis."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(operands):
        raise SampanError(f"the equation {equation!r} has {len(terms)} terms for {len(operands)} operands")
    hidden = [max(x.rank - len(term) + 3, 0) if "..." in term else 0 for term, x in zip(terms, operands)]
    dots = "0123456789"[: max(hidden)]
    if not arrow:
        right = "..." + "".join(sorted(label for label in left if label.isalpha() and left.count(label) == 1))
    terms = [term.replace("...", dots[len(dots) - count :]) for term, count in zip(terms, hidden)]
    right = right.replace("...", dots)
    if [len(term) for term in terms] != [x.rank for x in operands] or not set(right) <= set("".join(terms)):
        raise SampanError(
            f"the equation {equation!r} does not fit the shapes {[list(x.shape) for x in operands]}"
        )
    return terms, right


def _term(x: Value, labels: str, extents: dict[str, Size]) -> _Term:
    """Broadcast each axis to its label's size, and take the diagonal where a label repeats."""
    x = prims.broadcast_to(x, [extents[label] for label in labels])
    distinct = "".join(dict.fromkeys(labels))
    shape = [extents[label] for label in distinct]
    return _Term(
        prims.view(x, shape, lambda *index: [index[distinct.index(label)] for label in labels]), distinct
    )


def _contract(a: _Term, b: _Term, wanted: str, extents: dict[str, Size]) -> _Term:
    a, b = a.keeping(wanted + b.labels), b.keeping(wanted + a.labels)
    batch = "".join(label for label in a.labels if label in b.labels and label in wanted)
    depth = "".join(label for label in a.labels if label in b.labels and label not in wanted)
    rows, columns = ("".join(label for label in term.labels if label not in batch + depth) for term in (a, b))

    def matrices(term: _Term, *groups: str) -> Value:
        shape = [sizes.product(extents[label] for label in group) for group in (*batch, *groups)]
        return prims.reshape(term.ordered(batch + "".join(groups)), shape)

    left, right = matrices(a, rows, depth), matrices(b, depth, columns)
    labels = batch + rows + columns
    product = prims.matmul(left, right) if depth else left * right
    return _Term(prims.reshape(product, [extents[label] for label in labels]), labels)


@op
def einsum(x: list[Value], *, equation: str) -> Value:
    """Multiplies tensors and sums over the axes that an equation leaves out of the result.

    Args:
        x: The operands.
        equation: A letter for each axis of each operand and of the result, as in `bij,bjk->bik`.

    Returns:
        out: The sums of products.
    """
    inputs, output = _spell_out(equation, x)
    extents: dict[str, Size] = {}
    for labels, operand in zip(inputs, x):
        for label, size in zip(labels, operand.shape):
            (extents[label],) = prims.broadcast_shapes((extents.get(label, 1),), (size,))
    result, *rest = (_term(operand, labels, extents) for operand, labels in zip(promoted(*x), inputs))
    for position, term in enumerate(rest):
        result = _contract(result, term, output + "".join(inputs[position + 2 :]), extents)
    return result.keeping(output).ordered(output)
