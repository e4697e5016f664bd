"""The method "smo": that it answers by itself, and hands on what it cannot finish."""

import numpy as np
import pytest
from scipy import sparse

import svmqp
from svmqp import RBF, Laplacian, Linear, Polynomial, SoftMargin, solve, solve_path, verify
from svmqp.backends import Native
from svmqp.estimators import SVC
from svmqp.testing import assert_kkt
from tests.referee import assert_refereed
from tests.trust.support import MIB, peak_bytes

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(90, 4))
X[80:] = X[:10]
Y, TARGETS = X[:, 0] + RANDOM.normal(size=90) / 2 > 0, X[:, 0] * X[:, 1] + RANDOM.normal(size=90) / 4
KERNELS = Linear(), RBF(0.5), Laplacian(0.5), Polynomial(3, 0.25, 1.0)
PROBLEMS = {
    "soft": lambda kernel: SoftMargin(X, Y, C=3, kernel=kernel),
    "weighted": lambda kernel: SoftMargin(X, Y, kernel=kernel, weights=np.arange(90) % 3),
    "no intercept": lambda kernel: SoftMargin(X, Y, kernel=kernel, intercept=False),
    "squared": lambda kernel: SoftMargin(X, Y, kernel=kernel, loss="squared_hinge"),
    "sparse": lambda kernel: SoftMargin(sparse.csr_array(X * (X > 0)), Y, kernel=kernel),
    "wide": lambda kernel: SoftMargin(np.tile(X, 16) / 4, Y, kernel=kernel),
    "hard": lambda kernel: svmqp.HardMargin(X, X[:, 0] > 0, kernel=kernel),
    "nu": lambda kernel: svmqp.NuMargin(X, Y, nu=0.6, kernel=kernel),
    "one class": lambda kernel: svmqp.OneClass(X + 2, nu=0.3, kernel=kernel),
    "regression": lambda kernel: svmqp.EpsilonRegression(X, TARGETS + 50, kernel=kernel),
    "nu regression": lambda kernel: svmqp.NuRegression(X, TARGETS, kernel=kernel),
}


PIVOTING = Native(method="active-set")


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("name", PROBLEMS)
def test_its_own_point_is_the_optimum(name, kernel):
    problem = PROBLEMS[name](kernel)
    found = solve(problem, Native(method="smo"), polish=False)
    assert found.status == "optimal" and (found.run.backend, found.run.method) == ("native", "smo")
    assert_refereed(found, verify(problem, found))
    assert_kkt(problem, found)
    expected = solve(problem, PIVOTING)
    np.testing.assert_allclose(found.decision_function(problem.X), expected.decision_values, atol=1e-8)
    np.testing.assert_allclose(found.decision_values, expected.decision_values, atol=1e-8)
    assert found.alpha_is_unique() == expected.alpha_is_unique()
    if expected.alpha_is_unique():
        assert found.partition.free.tolist() == expected.partition.free.tolist()
        assert found.partition.exact == expected.partition.exact


def test_a_point_that_it_leaves_unfinished_is_not_called_optimal():
    rows = np.random.default_rng(1).normal(size=(2000, 6))
    problem = SoftMargin(rows, np.arange(len(rows)) % 2, C=1e5, kernel=RBF(0.2))
    with pytest.warns(svmqp.NotCertifiedWarning):
        assert solve(problem, Native(method="smo"), polish=False).status == "inaccurate"
    found = solve(problem)
    assert found.status == "optimal" and found.run.method == "smo, decomposition"


def test_a_path_stays_with_it():
    problem, Cs = PROBLEMS["soft"](RBF(0.5)), [10, 0.1, 1]
    for C, found in zip(Cs, solve_path(problem, Cs), strict=True):
        assert found.run.method == "smo"
        assert found.objective == pytest.approx(solve(problem.replace(C=C), PIVOTING).objective, rel=1e-10)


def test_it_keeps_to_the_memory_budget():
    rows = np.random.default_rng(2).normal(size=(3000, 3))
    assert peak_bytes(lambda: SVC().fit(rows, rows[:, 0] > 0), 32 * MIB) < 32 * MIB


@pytest.mark.filterwarnings("ignore::svmqp.NotCertifiedWarning")
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_a_point_that_it_reached_by_rounding_is_no_start(loss):
    rows = np.random.default_rng(0).normal(size=(8, 60)) + 1e8
    problem = SoftMargin(rows, np.arange(8) % 2, kernel=Polynomial(3, 1 / 60), loss=loss)
    assert solve(problem).objective == solve(problem, max_iter=10**9).objective


def test_a_method_that_does_not_exist_or_cannot_take_the_problem_is_refused():
    with pytest.raises(svmqp.InvalidProblemError, match="method must be one of smo"):
        Native(method="fastest")
    with pytest.raises(svmqp.UnsupportedError, match="newton cannot take this kernel"):
        solve(PROBLEMS["soft"](RBF(0.5)), Native(method="newton"))
