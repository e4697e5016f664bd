"""What holds for every backend that wraps another project's solver."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from svmqp import (
    RBF,
    Dual,
    EpsilonRegression,
    HardMargin,
    InvalidProblemError,
    Linear,
    NuMargin,
    NuRegression,
    OneClass,
    Primal,
    SoftMargin,
    UnsupportedError,
    limits,
    solve,
)
from svmqp.backends import Control, Cvxopt, Cvxpy, Scipy, get_backend
from svmqp.qp import QuadraticProgram
from tests.data import breast_cancer

FAMILIES = ["cvxopt", "cvxpy:clarabel", "scipy:l-bfgs-b"]
WATCHED = [Cvxopt(), Cvxopt(structured=False), Scipy("l-bfgs-b"), Scipy("trust-constr"), Scipy("slsqp")]
GENERAL = [*WATCHED, *(Cvxpy(solver) for solver in ("clarabel", "osqp", "scs", "highs"))]
general = pytest.mark.parametrize("backend", GENERAL, ids=lambda backend: backend.name)
watched = pytest.mark.parametrize("backend", WATCHED, ids=lambda backend: backend.name)
forms = pytest.mark.parametrize("form", [Primal, Dual])

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 3))
SCORE = X @ [1.0, -1.0, 0.5]
TARGET = SCORE + rng.normal(size=40)
WEIGHTS = rng.integers(0, 4, 40)
SOFT = SoftMargin(X, TARGET > 0, kernel=RBF(0.5))
PROBLEMS = {
    "hard": lambda kernel: HardMargin(X, SCORE > 0, kernel=kernel),
    "weighted": lambda kernel: SoftMargin(X, TARGET > 0, kernel=kernel, weights=WEIGHTS),
    "no intercept": lambda kernel: SoftMargin(X, TARGET > 0, kernel=kernel, intercept=False),
    "squared hinge": lambda kernel: SoftMargin(X, TARGET > 0, kernel=kernel, loss="squared_hinge"),
    "nu": lambda kernel: NuMargin(X, TARGET > 0, nu=0.6, kernel=kernel),
    "one class": lambda kernel: OneClass(X + 2, nu=0.3, kernel=kernel),
    "epsilon regression": lambda kernel: EpsilonRegression(X, TARGET, kernel=kernel),
    "nu regression": lambda kernel: NuRegression(X, TARGET, kernel=kernel),
}


def planted(rows, equalities):
    """A strictly convex QP with every kind of bound, built from its optimum and multipliers."""
    rng = np.random.default_rng(1)
    root, x = rng.normal(size=(8, 8)), rng.normal(size=8)
    P, G, A = root @ root.T + np.eye(8), rng.normal(size=(rows, 8)), rng.normal(size=(equalities, 8))
    z, y = np.array([1.5, 0.0])[:rows], np.array([0.7, -1.2])[:equalities]
    lb, ub = x - [0, 0, 1, np.inf, np.inf, 2, 1, np.inf], x + np.array([1, np.inf, 0, 0, np.inf, 2, np.inf, 1])
    z_box = np.array([-1.0, -2, 1, 0.5, 0, 0, 0, 0])
    q = -(P @ x + z @ G + y @ A + z_box)
    return QuadraticProgram(P, q, G, G @ x + (z == 0), A, A @ x, lb, ub), {"x": x, "z": z, "y": y, "z_box": z_box}


@general
@pytest.mark.parametrize(("rows", "equalities"), [(0, 0), (0, 2), (2, 1)])
def test_a_plain_qp_gives_its_optimum_and_multipliers_with_their_signs(backend, rows, equalities):
    qp, expected = planted(rows, equalities)
    result = backend.solve(qp, Control(tol=1e-8))
    for name, values in expected.items():
        if name != "z_box" or not isinstance(backend, Scipy):
            np.testing.assert_allclose(getattr(result, name), values, atol=1e-4, err_msg=name)


@forms
@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5)], ids=["linear", "rbf"])
@pytest.mark.parametrize("kind", PROBLEMS)
def test_the_solvers_own_point_is_certified(kind, kernel, name, form):
    solution = solve(form(PROBLEMS[kind](kernel)), name, polish=False)
    assert (solution.status, solution.run.claim, solution.run.backend) == ("optimal", "optimal", name)


@forms
@pytest.mark.parametrize("name", FAMILIES)
def test_breast_cancer_has_the_known_classes(name, form):
    partition = solve(form(SoftMargin(*breast_cancer(), kernel=RBF(1 / 30))), name).partition
    assert (len(partition.zero), len(partition.free), len(partition.bound)) == (450, 57, 62)


@forms
@pytest.mark.parametrize("solver", ["clarabel", "osqp", "scs"])
def test_a_huge_c_is_not_called_infeasible_or_unbounded(solver, form):
    assert solve(form(SoftMargin(1e8 * X[:12], np.arange(12) % 2)), Cvxpy(solver)).status == "optimal"


@general
@forms
def test_an_iteration_limit_leaves_a_finite_point(backend, form):
    result = backend.solve(form(SOFT).qp, Control(max_iter=2))
    assert result.claim == "iteration_limit"
    assert result.iterations <= 2 + (backend.name == "cvxpy:highs")  # its count includes the simplex start
    assert np.isfinite(result.x).all()
    assert form is Dual or np.isfinite(result.z).all()


@general
@forms
def test_a_time_limit_leaves_a_finite_point(backend, form):
    result = backend.solve(form(SOFT).qp, Control(time_limit=0))
    assert result.claim == "time_limit"
    assert np.isfinite(result.x).all()


@watched
def test_every_iterate_is_reported(backend):
    qp, seen = Dual(SOFT).qp, []
    result = backend.solve(qp, Control(observer=lambda x, z: seen.append(qp.objective(x))))
    assert len(seen) >= result.iterations - 1 > 2
    assert seen[-1] == pytest.approx(qp.objective(result.x))


@watched
def test_ctrl_c_is_not_swallowed(backend):
    def interrupt(x, z):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        backend.solve(Dual(SOFT).qp, Control(observer=interrupt))


@general
def test_an_unknown_option_is_an_error_at_construction(backend):
    with pytest.raises(InvalidProblemError, match="max_itr"):
        type(backend)(next(iter(vars(backend).values())), {"max_itr": 3})


@pytest.mark.parametrize(
    ("name", "key"), [("cvxopt", "maxiters"), ("cvxpy", "max_iter"), ("scipy", "maxiter"), ("scipy:slsqp", "maxiter")]
)
def test_options_reach_the_solver_and_are_copied(name, key):
    options = {key: 2}
    backend = pickle.loads(pickle.dumps(get_backend(name, options=options)))
    options[key] = 50
    assert backend.solve(Dual(SOFT).qp, Control()).iterations == 2
    with pytest.raises(InvalidProblemError, match="many"):
        get_backend(name, options={key: "many"})


@pytest.mark.parametrize(("name", "known"), [("cvxpy:simplex", "cvxpy:clarabel"), ("scipy:powell", "scipy:slsqp")])
def test_an_unknown_solver_lists_the_known_ones(name, known):
    with pytest.raises(InvalidProblemError, match=known):
        get_backend(name)


@pytest.mark.parametrize("name", ["cvxopt", "cvxpy", "scipy:slsqp", "scipy:trust-constr"])
def test_a_qp_that_does_not_fit_is_refused(name):
    problem = SoftMargin(*breast_cancer(), kernel=RBF(1 / 30))
    with limits(memory=2**20), pytest.raises(UnsupportedError, match="GiB of memory"):
        solve(Dual(problem), name)


def test_no_solver_is_imported_before_it_is_used():
    code = "import sys, svmqp.backends; print(*{'cvxopt', 'cvxpy', 'sklearn'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
