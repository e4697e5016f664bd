"""Wide dense rows by matrix products: every value within its bound, and the matrix stored for one solve only."""

import numpy as np
import pytest
from scipy import sparse

from svmqp import RBF, Polynomial, SoftMargin, limits, solve, verify
from svmqp.deadline import NEVER, Deadline
from svmqp.gram import evaluate, extended
from svmqp.gram.cache import ColumnCache
from svmqp.gram.evaluate import evaluator, expansion
from svmqp.gram.gemm import GemmEvaluator
from svmqp.gram.workspace import Workspace
from svmqp.rounding import UNIT
from tests.trust.support import MIB, peak_bytes

N, D = 520, 100
SOME = np.arange(0, N, 13)
needs_extended = pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="needs a wider float than float64")


@pytest.fixture(autouse=True)
def by_matrix_products(monkeypatch):
    """Even on rows so few that tiles would be faster."""
    monkeypatch.setattr(evaluate, "GEMM_WORK", 0)


def normal(n=N, d=D, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def with_twins(X):
    """Every row of the second half lies very near one of the first."""
    return np.vstack([X[: N // 2], X[: N // 2] * (1 + 1e-4 * normal(N // 2, X.shape[1], seed=1))])


def one_way():
    """Near rows of nearly equal entries, whose products all round the same way."""
    return 0.1 * (np.arange(N) % 3 - 1)[:, None] * np.ones(1000) + 1e-17 * np.arange(N)[:, None]


CASES = {
    "plain": lambda: (RBF(1 / D), normal()),
    "shifted": lambda: (RBF(1 / D), normal() + 1e9 * normal(1, seed=2)),
    "rounded by centring": lambda: (RBF(0.1), with_twins(normal() + 1.3)),
    "near the limit": lambda: (RBF(0.3), with_twins(normal())),
    "long rows": lambda: (RBF(1e4), with_twins(normal())),
    "outliers": lambda: (RBF(1 / D), with_twins(normal() * np.where(np.arange(N) % 26, 1, 1e4)[:, None])),
    "tiny": lambda: (RBF(1e298), 1e-150 * normal()),
    "huge": lambda: (RBF(1e-282), 1e140 * normal()),
    "one way": lambda: (RBF(3.0), one_way() * (1 + np.arange(N) * 1e-9)[:, None]),
    "polynomial": lambda: (Polynomial(3, 1 / D, 1.0), normal() + 5),
}


def exact(kernel, A, B):
    A, B = A.astype(np.longdouble), B.astype(np.longdouble)
    if isinstance(kernel, Polynomial):
        return (kernel.gamma * (A @ B.T) + kernel.coef0) ** kernel.degree
    return np.exp(-kernel.gamma * np.array([((row - B) ** 2).sum(axis=1) for row in A]))


@needs_extended
@pytest.mark.parametrize("case", CASES)
def test_every_value_and_score_is_within_its_bound(case):
    kernel, X = CASES[case]()
    gram, every = Workspace(kernel, X).gram(False), np.arange(N)
    assert isinstance(gram.evaluator, GemmEvaluator) and gram.size == N
    K, allowed = exact(kernel, X[SOME], X), UNIT * np.outer(gram.errors[SOME], gram.errors)
    assert (allowed < 1e-10 * np.outer(gram.magnitudes[SOME], gram.magnitudes)).all()
    assert (abs(gram.block(SOME, every) - K) <= allowed).all()
    assert (abs(gram.block(every, every)[SOME] - K) <= allowed).all()
    assert abs(gram.block(SOME, every, np.float32) - K).max() <= 1e-3 * abs(K).max()
    for coef in (np.cos(every) * (every % 5 == 0), 2 + np.cos(every)):  # computed, and then stored
        scores, error, _ = gram.matvec_with_bound(coef)
        assert (abs(scores[SOME] - K @ coef) <= error[SOME]).all()
    assert gram._stored is not None


def test_clusters_far_apart_take_differences():
    X = normal() + 1e3 * (np.arange(N) % 2)[:, None] * np.where(np.arange(D) % 2, 1, -1) * np.sign(normal(N, 1))
    assert not isinstance(evaluator(RBF(1 / D), X, X), GemmEvaluator)


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("memory", [None, MIB])
def test_an_expansion_follows_the_formula(layout, memory):
    kernel, A, B, coef = RBF(1 / D), normal(70) + 50, normal(4000, seed=1) + 50, normal(4000, 2)
    with limits(memory=memory):
        values = expansion(kernel, layout(A), layout(B), coef)
    np.testing.assert_allclose(values[:5], (exact(kernel, A[:5], B) @ coef).astype(float), rtol=0, atol=1e-12)


def test_the_number_of_threads_changes_no_bit():
    X, results = normal(1100), []
    for threads in (1, 3):
        with limits(threads=threads):
            gram = Workspace(RBF(1 / D), X).gram(False)
            results.append([expansion(RBF(1 / D), X, X, X[:, 0]), gram.matvec(X[:, 0])])
    np.testing.assert_array_equal(*results)


def test_the_matrix_is_stored_once_a_solver_has_moved_many_columns_and_only_for_that_solve():
    X, every = normal(d=200), np.arange(N)
    workspace = Workspace(RBF(1 / 200), X)
    gram = workspace.gram(False)
    K, columns = gram.block(every, every), ColumnCache(gram, every[::2], np.float32)
    for cols, is_stored in ((every[:100], False), (every[:100], False), (every[100:200], True)):
        np.testing.assert_allclose(columns.product(cols, np.cos(cols)), K[::2, cols] @ np.cos(cols), atol=1e-5)
        np.testing.assert_allclose(columns.block(every[::4], np.float32, 3)[:, :-3][:5], K[:20:4, ::4], atol=1e-6)
        assert (gram._stored is not None) == is_stored
    assert gram.fresh()._stored is None and workspace.gram(False)._stored is None


def test_the_matrix_is_not_stored_past_the_budget():
    X = normal(3000)
    assert peak_bytes(lambda: Workspace(RBF(1 / D), X).gram(False).matvec(X[:, 0]), 16 * MIB) < 16 * MIB


@needs_extended
def test_differences_sharpen_a_bound_where_extended_precision_would_take_too_long(monkeypatch):
    monkeypatch.setattr(extended, "MOST_WORK", 0.0)
    kernel, X = CASES["shifted"]()
    workspace, coef = Workspace(kernel, X), np.cos(np.arange(N))
    gram = workspace.gram(False)
    scores, error = workspace.extended_scores(gram, SOME, coef, NEVER)
    assert (abs(scores - exact(kernel, X[SOME], X) @ coef) <= error).all()
    assert (error < gram.matvec_with_bound(coef)[1][SOME] / 4).all()
    with pytest.raises(TimeoutError):
        workspace.extended_scores(gram, SOME, coef, Deadline(0))


def test_a_solution_on_shifted_rows_is_verified():
    X = normal()
    problem = SoftMargin(X + np.sign(X[:, :1]) + 480, X[:, 0] > 0, kernel=RBF(1 / D))
    solution = solve(problem)
    assert solution.status == "optimal" and verify(problem, solution).holds
