"""Many free rows: the finish by conjugate gradients, and the proof of the curvature that exact classes rest on."""

import numpy as np
import pytest
from scipy import sparse

from svmqp import RBF, NuMargin, SoftMargin, solve
from svmqp.dual.problem import DualPoint
from svmqp.gram.evaluate import evaluator
from svmqp.gram.features import FeatureGram
from svmqp.postprocess.bounds import compute_bounds
from svmqp.postprocess.proofs import curvature
from svmqp.problems.base import presolve
from svmqp.results.solution import details
from svmqp.solvers import active_set as finishing
from svmqp.solvers.decomposition import search
from svmqp.solvers.pivoting import WorkLimit

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(2600, 4)), RANDOM.random(2600) < 0.5
TEXT = sparse.random_array((700, 20000), density=0.002, format="csr", rng=np.random.default_rng(0))
PROBLEMS = {
    "soft": lambda: SoftMargin(X, Y, C=10, kernel=RBF(8.0)),
    "nu": lambda: NuMargin(X, Y, nu=0.2, kernel=RBF(8.0)),
    "no intercept": lambda: SoftMargin(X, Y, C=10, kernel=RBF(8.0), intercept=False),
    "text": lambda: SoftMargin(TEXT, Y[:700], C=0.1),
}


@pytest.fixture(autouse=True)
def fewer_are_many(monkeypatch):
    monkeypatch.setattr(finishing, "ITERATIVE_FROM", 1500)
    monkeypatch.setattr(finishing, "SPARSE_ITERATIVE_FROM", 300)


@pytest.mark.parametrize("name", PROBLEMS)
def test_conjugate_gradients_finish_with_no_factor(name, monkeypatch):
    problem = PROBLEMS[name]()
    presolved, rough = presolve(problem), solve(problem, "native", polish=False, tol=1e-4)
    start = DualPoint(presolved.dual.make_feasible(details(rough).coef[presolved.used]))
    monkeypatch.setattr(finishing.Pivoting, "__init__", lambda *_: pytest.fail("it factored the free rows"))
    end = finishing.active_set(presolved.dual, start, WorkLimit(30))
    assert end.exact and compute_bounds(presolved, end).gap < 1e-8 < rough.certificate.gap


def test_the_classes_are_exact_past_the_size_of_a_factor(monkeypatch):
    expected = solve(PROBLEMS["soft"](), "native").partition
    monkeypatch.setattr(finishing, "MOST_FREE", 500)
    monkeypatch.setattr(curvature, "DROP_FROM", 500)
    found = solve(PROBLEMS["soft"](), "native").partition
    assert found.exact and len(found.free) > 2000 and found.free.tolist() == expected.free.tolist()


@pytest.mark.parametrize("negligible", [-np.inf, 1e-3, 0.1])
@pytest.mark.parametrize("seed", range(4))
def test_no_more_curvature_is_proven_than_there_is(negligible, seed, monkeypatch):
    monkeypatch.setattr(curvature, "PANEL", 16)
    rows = np.arange(200)[:, None] + np.random.default_rng(seed).uniform(-0.03, 0.03, (200, 1))
    dual, ones = presolve(SoftMargin(rows, np.arange(200) % 2, kernel=RBF(3.0))).dual, np.ones(200)
    least = np.linalg.eigvalsh(dual.hessian(np.arange(200)))[0]
    assert not curvature._ShiftedCholesky(dual, ones, least * (1 + 1e-9), negligible).completes()
    assert curvature._ShiftedCholesky(dual, ones, least / 2, negligible).completes()


def test_dropped_entries_count_against_the_curvature(monkeypatch):
    monkeypatch.setattr(curvature, "PANEL", 1)
    dual = presolve(SoftMargin([[0.0], [1.0]], [0, 1], kernel=RBF(np.log(10)))).dual  # its eigenvalues are 1 ± 0.1
    assert [curvature._ShiftedCholesky(dual, np.ones(2), shift, 0.2).completes() for shift in (0.89, 0.91)] == [1, 0]


def test_very_sparse_products_are_those_of_the_rows():
    gram, rows, cols = FeatureGram(TEXT), np.arange(0, 700, 3), np.arange(699, 0, -7)
    K = (TEXT @ TEXT.T).toarray()
    np.testing.assert_allclose(gram.block(rows, cols), K[np.ix_(rows, cols)], atol=1e-13)
    assert "_inverted" in vars(gram)
    compact = gram.compact(cols)
    assert compact.width < gram.width / 2
    np.testing.assert_allclose(compact.matvec(np.cos(cols)), K[np.ix_(cols, cols)] @ np.cos(cols), atol=1e-12)


def test_the_solver_itself_changes_to_conjugate_gradients(monkeypatch):
    problem = SoftMargin(np.vstack([X, -X[:700]]), np.r_[Y, Y[:700]], C=10, kernel=RBF(8.0))
    by_rounds = solve(problem, "native", polish=False)
    monkeypatch.setattr(search, "MANY_FREE", 2000)
    found = solve(problem, "native", polish=False)
    assert found.certificate.gap < 1e-9 < by_rounds.certificate.gap
    assert found.run.iterations < by_rounds.run.iterations


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-4)])
@pytest.mark.parametrize("size", [1, 512, 1111])
def test_half_the_entries_give_the_symmetric_product(dtype, tolerance, size):
    source, rows = evaluator(RBF(0.5), X, X), np.arange(size)[::-1] * 2
    assert type(source).__name__ == "TileEvaluator"
    expected = RBF(0.5)(X[rows], X[rows]) @ np.cos(rows)
    np.testing.assert_allclose(source.symmetric_product(rows, np.cos(rows), dtype), expected, atol=tolerance)
