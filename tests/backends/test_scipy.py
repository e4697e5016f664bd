import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime

from svmqp import RBF, Dual, HardMargin, OneClass, Primal, SoftMargin, limits, solve
from svmqp.backends import Control, Scipy
from svmqp.backends.scipy.augmented import AugmentedLagrangian
from svmqp.backends.scipy.gap import GapEstimator
from svmqp.backends.scipy.rows import as_rows
from svmqp.qp import QPResult
from tests.data import breast_cancer

forms = pytest.mark.parametrize("form", [Primal, Dual])
rng = np.random.default_rng(0)
X = rng.normal(size=(40, 3))
y = X[:, 0] + rng.normal(size=40) > 0
PROBLEMS = [SoftMargin(X, y), SoftMargin(X, y, loss="squared_hinge"), SoftMargin(X, y, kernel=RBF(0.5))]


@forms
@pytest.mark.parametrize("problem", PROBLEMS, ids=repr)
def test_a_rounds_gradient_is_that_of_its_value(problem, form):
    qp, rng = form(problem).qp, np.random.default_rng(1)
    rows = as_rows(qp, GapEstimator(qp).P)
    current = AugmentedLagrangian(rows, *rows.begin(rng.uniform(size=len(qp.q))), penalty=2.0)
    step = rng.normal(size=len(rows.q))
    assert current(0 * step)[0] == 0
    np.testing.assert_allclose(current(step)[1], approx_fprime(step, lambda step: current(step)[0]), atol=1e-4)


@pytest.mark.parametrize("problem", PROBLEMS, ids=repr)
def test_the_estimated_gap_covers_the_distance_to_the_optimum(problem):
    dual, best = Dual(problem), solve(problem, "cvxopt")
    rough = Scipy().solve(dual.qp, Control(tol=1e-2))
    reached = -dual.qp.objective(rough.x)
    assert abs(best.objective - reached) / reached <= GapEstimator(dual.qp).gap(rough.x, rough.z, rough.y) <= 1e-2
    assert dual.recover(QPResult(rough.x, y=rough.y)).b == pytest.approx(best.b, abs=0.1)


def test_a_missed_equality_counts_as_gap_though_its_multiplier_is_zero():
    qp = Dual(OneClass(X)).qp
    assert GapEstimator(qp).gap(np.zeros(40), np.zeros(0), np.zeros(1)) >= 1


@forms
def test_a_gap_far_below_the_root_of_the_precision_is_reached(form):
    """It is of first order in x, so minimising the whole objective would stall near 1e-8."""
    assert solve(form(PROBLEMS[2]), "scipy", tol=1e-11, polish=False).status == "optimal"


@forms
def test_unscaled_features_do_not_stall_it(form):
    solution = solve(form(SoftMargin(*breast_cancer(standardize=False))), "scipy", polish=False)
    assert solution.status == "optimal"
    assert solution.run.iterations < 1000


@forms
def test_wide_sparse_rows(form):
    wide = sparse.random_array((60, 3000), density=0.01, rng=0)
    assert solve(form(SoftMargin(wide, np.arange(60) % 2)), "scipy", polish=False).status == "optimal"


def test_a_kernel_matrix_that_does_not_fit_is_never_stored():
    qp = Dual(SoftMargin(*breast_cancer(), kernel=RBF(1 / 30))).qp
    with limits(memory=2**20):
        assert Scipy().rejects(qp) is None
        assert Scipy().solve(qp, Control(tol=1e-2)).claim == "optimal"


@pytest.mark.parametrize("method", ["l-bfgs-b", "slsqp"])
def test_a_start_saves_iterations(method):
    qp = Dual(SoftMargin(X, y, kernel=RBF(0.5), intercept=False)).qp
    cold = Scipy(method).solve(qp, Control())
    assert Scipy(method).solve(qp, Control(start=cold.x)).iterations < cold.iterations / 2


@forms
def test_a_qp_with_no_optimum_ends_with_no_claim(form):
    result = Scipy().solve(form(HardMargin(X, y)).qp, Control())
    assert result.claim != "optimal"
    assert np.isfinite(result.x).all()


@pytest.mark.parametrize("method", ["slsqp", "trust-constr"])
def test_a_size_at_which_one_iteration_would_hang_is_refused(method):
    qp = Dual(SoftMargin(np.arange(7000.0)[:, None], np.arange(7000) % 2)).qp
    assert "this QP has 7,000" in Scipy(method).rejects(qp)
