import numpy as np
import pytest
from scipy import sparse

from svmqp import RBF, Dual, HardMargin, Linear, NuRegression, Primal, SoftMargin, UnsupportedError, limits, solve
from svmqp.backends import Control, get_backend

rng = np.random.default_rng(0)
X, y = rng.normal(size=(9, 3)) + 5, np.array([1, -1, 1] * 3)


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5)], ids=repr)
def test_the_dual_is_the_textbooks(kernel):
    weights = np.arange(9.0)
    qp = Dual(SoftMargin(X, y, C=2, kernel=kernel, weights=weights)).qp
    np.testing.assert_allclose(qp.P.to_dense(), (np.outer(y, y) * kernel(X, X))[1:, 1:])
    for found, expected in [(qp.q, -1), (qp.A.to_dense(), [y[1:]]), (qp.b, 0), (qp.lb, 0), (qp.ub, 2 * weights[1:])]:
        np.testing.assert_array_equal(found, expected)
    assert qp.G.shape == (0, 8)


def test_the_primal_is_the_textbooks():
    soft, hard = Primal(SoftMargin(X, y, C=2)).qp, Primal(HardMargin(X, y)).qp
    margins = -np.column_stack([y[:, None] * X, y])
    np.testing.assert_array_equal(hard.G.to_dense(), margins)
    np.testing.assert_array_equal(soft.G.to_dense(), np.hstack([margins, -np.eye(9)]))
    np.testing.assert_array_equal(soft.P.to_dense(), np.diag([1] * 3 + [0] * 10))
    assert (soft.q.tolist(), soft.h.tolist()) == ([0] * 4 + [2] * 9, [-1] * 9)
    assert soft.lb.tolist() == [-np.inf] * 4 + [0] * 9


@pytest.mark.parametrize("form", [Primal, Dual])
@pytest.mark.parametrize(
    "problem",
    [
        SoftMargin(sparse.csr_array(X * (X > 5)), y, loss="squared_hinge"),
        SoftMargin(X[[0, 1, 2] * 3], y, kernel=RBF(0.5), intercept=False),
        NuRegression(X, X[:, 0]),
    ],
    ids=repr,
)
def test_every_view_of_a_matrix_agrees(problem, form):
    qp = form(problem).qp
    for matrix in (qp.P, qp.G, qp.A):
        full = np.asarray(matrix)
        x, z = np.cos(np.arange(full.shape[1])), np.sin(np.arange(len(full)))
        down, across = np.arange(len(full))[::-2], [2, 0, 2]
        np.testing.assert_allclose(matrix @ x, full @ x, atol=1e-11)
        np.testing.assert_allclose(matrix.T @ z, z @ full, atol=1e-11)
        np.testing.assert_allclose(matrix.block(down, across), full[np.ix_(down, across)])
        np.testing.assert_allclose(matrix.to_sparse().toarray(), full)
    np.testing.assert_allclose(qp.P.diagonal(), np.diagonal(qp.P))


@pytest.mark.parametrize("form", [Primal, Dual])
def test_recover_maps_a_solvers_point_back(form):
    stated = form(SoftMargin(X, y, C=3))
    found, expected = stated.recover(get_backend("cvxopt").solve(stated.qp, Control(tol=1e-11))), solve(stated.problem)
    for name in ("alpha", "dual_coef", "w", "b"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-5)


def test_nothing_square_exists_until_it_is_asked_for():
    problem = SoftMargin(rng.normal(size=(3000, 2)), np.arange(3000) % 2, kernel=RBF(1))
    with limits(memory=1e6):
        P = Dual(problem).qp.P
        assert P.block([0, 1], [0]).shape == (2, 1)
        with pytest.raises(UnsupportedError, match="GiB"):
            P.to_dense()
        with pytest.raises(UnsupportedError, match="native"):
            _ = Primal(problem).qp
