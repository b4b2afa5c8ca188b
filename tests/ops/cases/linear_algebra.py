"""Products, einsum, diagonals and factorisations."""

import paddle

from ops.table import H, N, W, case, floats, integers, legacy_op

case(
    "matmul",
    lambda x, y: [x @ y, paddle.matmul(y, x, True, True), paddle.matmul(x, x, transpose_y=True)],
    floats(N, H, W),
    floats(W, 3),
)
case("matmul_broadcast", lambda x, y: paddle.matmul(x, y), floats(N, 1, H, 4), floats(3, 4, W))
case(
    "matmul_vectors",
    lambda x, v: [x @ v, v @ v, paddle.matmul(v, x, transpose_y=True), paddle.mv(x[0], v)],
    floats(N, H, W),
    floats(W),
)
case(
    "matmul_double",
    lambda x, y: x @ y,
    floats(H, W, dtype="float64"),
    floats(W, 3, dtype="float64"),
    tolerance=1e-12,
)
case("matmul_integers", lambda x, y: paddle.matmul(x, y), integers(H, W), integers(W, 3))
case("matmul_empty", lambda x, y: paddle.matmul(x, y), floats(0, 4), floats(4, 3), formats="pir")
case("bmm", lambda x, y: paddle.bmm(x, y), floats(N, H, W), floats(N, W, 3))
case("addmm", lambda c, x, y: paddle.addmm(c, x, y, 0.5, 2.0), floats(1, 3), floats(H, W), floats(W, 3))
case(
    "baddbmm",
    lambda c, x, y: paddle.baddbmm(c, x, y, 0.5, 2.0),
    floats(2, 5, 3),
    floats(2, 5, 4),
    floats(2, 4, 3),
    formats="pir",
)
case("multi_dot", lambda x, y, v: paddle.linalg.multi_dot([x, y, v]), floats(5, 4), floats(4, 3), floats(3))
case(
    "dot",
    lambda x, y: [paddle.dot(x, y), paddle.dot(x[0], y[0]), paddle.outer(x[0], y[0])],
    floats(N, W),
    floats(N, W),
)
case("cross", lambda x, y: [paddle.cross(x, y), paddle.cross(x, y, -1)], floats(4, 3, 3), floats(4, 3, 3))
case("kron", paddle.kron, floats(N, 3), floats(2, H, 2))

EQUATIONS = ["bij,bjk->bik", "bij,bjk->kb", "bij,bjk", "...ij,...jk->...ik", "bij,bjk->bijk", "bij,cjk->"]
case(
    "einsum",
    lambda x, y: [paddle.einsum(equation, x, y) for equation in EQUATIONS],
    floats(N, H, 4),
    floats(N, 4, W),
    tolerance=1e-4,
)
case(
    "einsum_single",
    lambda x: [paddle.einsum(equation, x) for equation in ("ijj->ji", "ijk->kji", "ijk->j")],
    floats(N, 4, 4),
)
case(
    "einsum_chain",
    lambda x, y, v: paddle.einsum("ij,jk,k->i", x, y, v),
    floats(5, 4),
    floats(4, 3),
    floats(3),
)
case(
    "einsum_attention",
    lambda q, k: paddle.einsum("bhwc,hkc->bhwk", q, k),
    floats(N, H, W, 4),
    floats(H, 3, 4),
)

case(
    "triangles",
    lambda x: [paddle.tril(x), paddle.tril(x, -2), paddle.triu(x, 1), paddle.triu(x > 0)],
    floats(N, H, W),
)
case(
    "diagonal",
    lambda x: [
        paddle.diagonal(x),
        paddle.diagonal(x, 2, 1, 2),
        paddle.diagonal(x, -1, 2, 0),
        paddle.trace(x, 1, -2, -1),
    ],
    floats(3, H, W),
)
case(
    "diag",
    lambda x, v: [paddle.diag(x, 1), paddle.diag(v), paddle.diag(v, -2, 7), paddle.diagflat(v, 1)],
    floats(5, 7),
    floats(4),
)
case(
    "diag_embed",
    lambda x: [paddle.diag_embed(x), paddle.diag_embed(x, 1, 0, 2), paddle.diag_embed(x, -2, 2, 1)],
    floats(N, 4),
)
case(
    "fill_diagonal_tensor",
    lambda x, y: [paddle.diagonal_scatter(x, y, 1), paddle.diagonal_scatter(x, y, -2, 1, 0)],
    floats(4, 7),
    floats(4),
)


def well_conditioned(x):
    return paddle.matmul(x, x, transpose_y=True) + paddle.eye(3) * 4


case(
    "inverse",
    lambda x: [paddle.inverse(well_conditioned(x)), paddle.linalg.det(well_conditioned(x))],
    floats(N, 3, 3),
)
case("inverse_of_constant", lambda x: x @ paddle.inverse(well_conditioned(paddle.ones([3, 3]))), floats(N, 3))
case(
    "matrix_power",
    lambda x: [paddle.linalg.matrix_power(well_conditioned(x) / 8, n) for n in (0, 1, 5, -2)],
    floats(2, 3, 3, low=-1, high=1),
)
case(
    "cholesky",
    lambda x: [paddle.linalg.cholesky(well_conditioned(x), upper) for upper in (False, True)],
    floats(N, 3, 3),
)
case(
    "solve",
    lambda x, y: [
        paddle.linalg.solve(well_conditioned(x), y),
        paddle.linalg.solve(well_conditioned(x[0]), y[0, :, 0]),
    ],
    floats(2, 3, 3),
    floats(2, 3, 4),
    formats="pir",
)
case(
    "solve_legacy",
    lambda x, y: legacy_op("solve", {"X": well_conditioned(x), "Y": y}),
    floats(3, 3),
    floats(3, 2),
    formats="legacy",
)
case(
    "triangle_indices",
    lambda x: [x * 2, paddle.tril_indices(3, 4, 1), paddle.triu_indices(4, 3, -1, "int32")],
    floats(1),
)
case(
    "fill_diagonal",
    lambda x, y: [
        paddle._C_ops.fill_diagonal(x, 5.0, 1, False),
        paddle._C_ops.fill_diagonal(x, 5.0, 0, True),
        paddle._C_ops.fill_diagonal(y, 5.0, 0, True),
    ],
    floats(8, 3),
    floats(3, 3, 3),
    formats="pir",
)
case(
    "mul",
    lambda x, y: legacy_op("mul", {"X": x, "Y": y}, x_num_col_dims=2, y_num_col_dims=1),
    floats(N, 5, 2, 3),
    floats(6, 2, 2),
    formats="translated legacy",
)
case(
    "scaled_matmul",
    lambda x: legacy_op("matmul", {"X": x, "Y": x}, transpose_X=False, transpose_Y=True, alpha=0.5),
    floats(N, H, W),
    formats="translated legacy",
)
case(
    "fill_diagonal_legacy",
    lambda x: legacy_op("fill_diagonal", {"X": x}, value=5.0, offset=-1, wrap=False),
    floats(4, 4),
    formats="legacy",
)
