"""Problems too large for one subproblem, through the native solver and the working-set wrapper."""

import numpy as np
import pytest
from scipy import sparse

from svmqp import (
    RBF,
    EpsilonRegression,
    HardMargin,
    Laplacian,
    NuMargin,
    NuRegression,
    OneClass,
    Polynomial,
    Primal,
    SoftMargin,
    UnsupportedError,
    limits,
    solve,
)
from svmqp.backends import get_backend
from svmqp.dispatch.solving import solve_quietly
from svmqp.solvers import selection
from svmqp.solvers.decomposition import search
from tests.data import breast_cancer
from tests.referee import hostile_problem

X, y = breast_cancer()
K = RBF(1 / 30)
PROBLEMS = [
    SoftMargin(X, y, kernel=K, weights=np.arange(len(y)) % 3),
    SoftMargin(sparse.csr_array(X * (X > 0.5)), y, kernel=Laplacian(0.05), intercept=False),
    SoftMargin(X, y, kernel=Polynomial(3, 0.03, 1), loss="squared_hinge"),
    HardMargin(X, y, kernel=RBF(0.1)),
    NuMargin(X, y, nu=0.3, kernel=K),
    OneClass(X, nu=0.2, kernel=K),
    EpsilonRegression(X[:, 1:], X[:, 0], kernel=K),
    NuRegression(X[:, 1:], X[:, 0], nu=0.2, kernel=K),
]


@pytest.mark.parametrize("problem", PROBLEMS, ids=repr)
@pytest.mark.parametrize("name", ["native", "working-set:cvxopt"])
def test_its_own_point_is_certified_from_small_sets(problem, name):
    with limits(memory=32 * 64**2 if name == "native" else None):
        solution = solve(problem, get_backend(name, **{} if name == "native" else {"size": 96}), polish=False)
    assert (solution.status, solution.run.backend) == ("optimal", name)
    assert solution.objective == pytest.approx(solve(problem).objective, rel=1e-6)


@pytest.mark.parametrize("inner", ["cvxpy", "scipy", "native"])
def test_the_wrapper_takes_any_inner_solver(inner):
    solution = solve(SoftMargin(X, y, kernel=K), get_backend(f"working-set:{inner}", size=96), polish=False)
    assert solution.status == "optimal" and solution.run.iterations > 3


def test_float64_takes_over_where_float32_cannot_reach_the_gap():
    assert solve(SoftMargin(X, y, C=100, kernel=RBF(1e-4)), tol=1e-10, polish=False).certificate.gap <= 1e-10


def test_where_smo_crawls_pivoting_finishes():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 2))
    solution = solve(SoftMargin(rows, rows[:, 0] > rng.normal(size=400), C=1e5, kernel=RBF(0.5)), polish=False)
    assert solution.status == "optimal" and solution.run.iterations < 100


@pytest.mark.parametrize("name", ["native", "working-set:cvxopt"])
def test_the_primal_is_refused(name):
    with pytest.raises(UnsupportedError, match="dual only"):
        solve(Primal(SoftMargin(X, y)), name)


def test_an_optimum_that_no_run_could_reach_ends_the_search():
    """A squared hinge at C = 1e41, where rows with both labels put α near C. SMO gains a little for ever."""
    problem = hostile_problem(np.random.default_rng(15696)).build()
    assert problem.loss == "squared_hinge" and problem.weights[0] == 1e40
    assert solve_quietly(problem, time_limit=40).status == "inaccurate"


def test_a_working_set_shrinks_while_few_of_its_variables_move(monkeypatch):
    sizes, inner = [], selection.smo
    monkeypatch.setattr(selection, "smo", lambda sub: sizes.append(len(sub.gradient)) or inner(sub))
    rows = np.random.default_rng(0).normal(size=(2000, 2))
    problem = EpsilonRegression(rows, rows[:, 1] + np.cos(np.arange(2000)), C=100, kernel=RBF(0.1))
    assert solve(problem, "native", polish=False).status == "optimal"
    assert sizes[0] == 1024 and np.median(sizes) < 700, sizes


def test_pivoting_takes_over_the_first_time_that_smo_runs_out_of_steps(monkeypatch):
    monkeypatch.setattr(search, "PATIENCE", 100.0)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 2))
    problem = SoftMargin(rows, rows[:, 0] > rng.normal(size=400), C=1e5, kernel=RBF(0.5))
    solution = solve(problem, "native", polish=False)
    assert solution.status == "optimal" and solution.run.iterations <= 2
