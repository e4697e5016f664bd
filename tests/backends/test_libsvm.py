import numpy as np
import pytest
from scipy import sparse

from svmqp import (
    RBF,
    Dual,
    EpsilonRegression,
    HardMargin,
    Laplacian,
    Linear,
    NuMargin,
    NuRegression,
    OneClass,
    Polynomial,
    Primal,
    SoftMargin,
    solve,
)
from svmqp.backends import Control, Libsvm
from svmqp.qp import QuadraticProgram
from tests.data import breast_cancer

rng = np.random.default_rng(0)
X = rng.normal(size=(50, 12)) / 3
target = 3 * X[:, 0] + rng.normal(size=50) / 2
y, weights = target > 0, rng.integers(0, 4, 50)
PROBLEMS = {
    "hard": lambda kernel: HardMargin(X, X[:, 0] > 0, kernel=kernel),
    "soft": lambda kernel: SoftMargin(X, y, C=3, kernel=kernel, weights=weights),
    "nu": lambda kernel: NuMargin(X, y, nu=0.6, kernel=kernel, weights=weights),
    "one class": lambda kernel: OneClass(X + 0.5, nu=0.3, kernel=kernel, weights=weights),
    "epsilon regression": lambda kernel: EpsilonRegression(X, 100 + target, kernel=kernel, weights=weights),
    "nu regression": lambda kernel: NuRegression(X, 100 + target, kernel=kernel, weights=weights),
}


def own_gap(problem, **settings):
    run = solve(Dual(problem), "libsvm", **settings).run
    assert run.claim == "optimal"
    return run.certificate.gap


@pytest.mark.parametrize("rescale", [True, False])
@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5), Polynomial(3, 0.5, 1.0), Laplacian(0.2)], ids=repr)
@pytest.mark.parametrize("kind", PROBLEMS)
def test_its_five_duals_are_recognised(kind, kernel, rescale):
    """Its kernel columns are float32, which bounds the gap that it reaches."""
    assert own_gap(PROBLEMS[kind](kernel), rescale=rescale) < 1e-4


@pytest.mark.parametrize(
    "problem",
    [
        OneClass(X, nu=1, kernel=RBF(0.5)),
        NuMargin(X, y, nu=2 * min(y.mean(), 1 - y.mean()), kernel=RBF(0.5)),
        NuRegression(X, target, nu=1, C=100, kernel=RBF(0.5)),
        EpsilonRegression(X, target, epsilon=50),
        EpsilonRegression(X, target, epsilon=0),
        SoftMargin(sparse.random_array((50, 200), density=0.03, rng=0), y, kernel=RBF(0.5)),
    ],
    ids=["every row bound", "largest nu", "no tube is left", "no support vector", "no tube", "sparse"],
)
def test_the_edges_of_its_range(problem):
    assert own_gap(problem) < 1e-4


@pytest.mark.parametrize(
    ("qp", "reason"),
    [
        (Primal(SoftMargin(X, y)).qp, "dual only"),
        (Dual(SoftMargin(X, y, intercept=False)).qp, "intercept"),
        (Dual(SoftMargin(X, y, loss="squared_hinge")).qp, "squared hinge"),
        (QuadraticProgram(np.eye(2), [-1, -2], A=[[1, 1]], b=[0], lb=[-1, -1], ub=[1, 1]), "only the duals of"),
        (QuadraticProgram(np.eye(3), [-1, -2, -3], A=[[1, -1, 1]], b=[0], lb=[0] * 3, ub=[1] * 3), "only the duals of"),
    ],
)
def test_other_qps_are_refused_with_the_reason(qp, reason):
    assert reason in Libsvm().rejects(qp)


@pytest.mark.parametrize("nu", [0.02, 0.05, 0.1, 0.15])
def test_a_nu_margin_with_no_width_gives_a_feasible_point(nu):
    qp = Dual(NuMargin(X[:, 1:3], y, nu=nu)).qp
    x = Libsvm().solve(qp, Control()).x
    assert x.min() >= 0
    np.testing.assert_allclose(qp.A @ x, qp.b)


def test_limits_become_a_cap_on_iterations():
    qp = Dual(SoftMargin(*breast_cancer(standardize=False))).qp  # it needs millions
    capped = Libsvm().solve(qp, Control(max_iter=7))
    assert (capped.claim, capped.iterations) == ("iteration_limit", 7)
    assert Libsvm().solve(qp, Control(time_limit=0.05)).claim == "time_limit"


def test_a_hard_margin_on_overlapping_classes_does_not_hang():
    result = Libsvm().solve(Dual(HardMargin([[0.0], [1.0], [2.0]], [0, 1, 0])).qp, Control())
    assert np.isfinite(result.x).all()
