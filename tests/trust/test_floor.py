"""The floor of the gap serves only an optimum that is really about 0."""

import numpy as np
import pytest

from svmqp import (
    RBF,
    DegenerateWarning,
    Dual,
    EpsilonRegression,
    Linear,
    NotCertifiedWarning,
    NuMargin,
    OneClass,
    Polynomial,
    Primal,
    certify,
    solve,
    verify,
)
from tests.data import public
from tests.trust.support import UNCERTIFIED_IS_FINE, optimal

pytestmark = UNCERTIFIED_IS_FINE


def test_a_nu_margin_with_every_label_wrong_is_not_optimal():
    problem = NuMargin([[-1, 0], [-1, 1e9], [1, 0], [1, 1e9]], [-1, -1, 1, 1])
    assert not optimal(lambda: certify(problem, w=[-1, 0], b=0))


def test_a_one_class_model_that_points_away_from_the_data_is_not_optimal():
    problem = OneClass([[1, -1e9], [1, 1e9], [2, -1e9], [2, 1e9]], nu=0.5)
    assert not optimal(lambda: certify(problem, w=[-1, 0], b=0))


def test_a_timestamp_column_does_not_make_a_wide_gap_optimal():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 3))
    y = np.sign(X[:, 0] + 0.3 * rng.normal(size=20))
    X = np.column_stack([X, 1.7e12 + rng.uniform(0, 3e10, 20).round()])
    problem = NuMargin(X, y, nu=0.4)
    best = solve(problem)
    assert best.status == "optimal" and best.objective == pytest.approx(-9.9706075, rel=1e-7)
    assert certify(problem, w=best.w * [1, 1, 0, 0], b=0).status == "inaccurate"
    own = solve(problem, polish=False, time_limit=10)
    assert (own.status == "optimal") == (own.certificate.primal == pytest.approx(own.certificate.dual, rel=1e-6))


def test_w_is_not_proven_zero_where_an_rbf_kernel_separates_the_rows():
    X, y = public("australian")
    X = X.toarray()
    assert len(np.unique(X, axis=0)) == len(X)
    problem = NuMargin(X, y, nu=0.1, kernel=RBF(1 / (X.shape[1] * X.var())))
    if solution := optimal(lambda: solve(problem, time_limit=10)):
        assert solution.objective < 0 and solution.dual_coef.any()


@pytest.mark.parametrize("scale", [1e9, 1e15, 1e40])
def test_a_large_feature_does_not_make_w_zero_optimal(scale):
    problem = NuMargin([[-1, 0], [-1, scale], [1, 0], [1, scale]], [-1, -1, 1, 1])
    assert not optimal(lambda: certify(problem, w=[0, 0], b=0))
    if solution := optimal(lambda: solve(problem)):
        assert solution.objective == pytest.approx(-2)


def test_a_light_outlier_does_not_lend_a_regression_its_size():
    problem = EpsilonRegression([[0], [0], [0]], [0, 1e-3, 1e12], epsilon=0, weights=[1, 1, 1e-20])
    assert not optimal(lambda: certify(problem, w=[0], b=0.1))


@pytest.mark.parametrize("kernel", [Linear(), Polynomial(2, 1e-20, 1)], ids=repr)
def test_an_optimum_that_is_zero_in_every_feature_is_still_optimal(kernel):
    rng = np.random.default_rng(0)
    X = (
        np.column_stack([rng.normal(size=60), 1e10 * rng.normal(size=60)])
        if kernel == Linear()
        else 1e10 * rng.normal(size=(60, 1))
    )
    with pytest.warns(DegenerateWarning):
        solution = solve(problem := NuMargin(X, np.arange(60) % 2, nu=0.1, kernel=kernel))
    assert solution.status == "optimal" and verify(problem, solution).holds


def test_noise_is_not_optimal_where_zero_is():
    problem = NuMargin([[-1, 0], [1, 1e9], [1, 0], [-1, 1e9]], [-1, -1, 1, 1])
    assert optimal(lambda: certify(problem, w=[0, 0], b=0))
    assert not optimal(lambda: certify(problem, w=[1, 0], b=0))


def test_a_large_column_that_cancels_does_not_hide_a_small_one_that_does_not():
    """Beside the size of the rows, the optimum −2 is far below the floor. But it is not 0, so f = 0 is wrong."""
    with pytest.warns(NotCertifiedWarning):
        assert certify(OneClass([[1.7e9, 1], [-1.7e9, 1]], nu=1), w=[0, 0], b=0).status == "inaccurate"


def test_a_tube_that_holds_every_target_has_no_support_vectors_from_a_primal_solver():
    problem = EpsilonRegression(
        [[0.03], [0.03], [-0.03]], [-3, -3, -4], C=1e-3, epsilon=0.875, kernel=Polynomial(3, 0.25)
    )
    solution = solve(Primal(problem), "cvxpy")
    assert solution.status == "optimal" and not solution.alpha.any()


def test_a_given_w_of_zero_keeps_no_multipliers_in_its_model():
    X = np.random.default_rng(0).normal(size=(40, 2))
    audit = certify(NuMargin(X, np.resize([1, -1], 40), nu=0.2), w=np.zeros(2), b=0.0)
    assert audit.status == "optimal" and not len(audit.model.coef)


@pytest.mark.parametrize(
    "backend, form", [("native", Dual), ("scipy", Dual), ("scipy", Primal), ("cvxopt", Dual), ("cvxopt", Primal)]
)
@pytest.mark.parametrize(
    "problem",
    [
        NuMargin([[3], [1], [3]], [-1, 1, 1], nu=2 / 3),
        OneClass([[0], [1]], nu=0.5, kernel=Linear()),
        OneClass([[0, 0], [2, -1], [0, 4], [3, 4], [0, 0]], nu=0.4, kernel=Linear()),
        OneClass([[0, 0], [-3, -3], [2, 4], [4, 2], [0, 0]], nu=0.4, kernel=Polynomial(2, 0.25, 0)),
    ],
    ids=repr,
)
def test_rows_at_one_point_that_take_exactly_all_of_nu_are_optimal(problem, backend, form):
    solution = solve(form(problem), backend)
    assert solution.status == "optimal" and solution.objective == 0 and verify(problem, solution).holds
    assert list(solution.partition.bound) == [i for i, row in enumerate(problem.X) if (row == problem.X[0]).all()]
    assert not len(solution.partition.free)


@pytest.mark.parametrize("excess", [1e-3, 1e-9, 1e-12])
def test_w_is_not_zero_once_nu_needs_more_than_the_rows_at_the_origin(excess):
    problem = OneClass([[0], [1]], nu=0.5 + excess, kernel=Linear())
    assert not optimal(lambda: certify(problem, w=[0], b=0))
    if solution := optimal(lambda: solve(problem)):
        assert solution.objective == pytest.approx(-2 * excess**2, rel=1e-3, abs=0)


def test_equal_targets_in_a_tube_of_no_width_have_no_support_vectors():
    settings = {"C": 0.125, "epsilon": 0, "kernel": Polynomial(3, 0.25, 0), "weights": [2, 2, 0], "intercept": False}
    solution = solve(Primal(problem := EpsilonRegression([[-3, 3]] * 3, [0, 0, 0], **settings)), "cvxopt")
    assert solution.status == "optimal" and not solution.alpha.any() and verify(problem, solution).holds
