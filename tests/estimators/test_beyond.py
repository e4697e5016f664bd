"""What the estimators add to scikit-learn's, and what they get right that it does not."""

import numpy as np
import pytest
from joblib import parallel_config
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris

from svmqp import (
    RBF,
    InvalidProblemError,
    NotCertifiedWarning,
    NotSeparableError,
    NuMargin,
    Polynomial,
    SoftMargin,
    certify,
    limits,
    solve,
)
from svmqp.dispatch.at_once import AtOnce
from svmqp.estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from svmqp.gram.classes import SHARED_FROM
from tests.data import breast_cancer

X, Y = load_iris(return_X_y=True)
COUNTS = np.random.default_rng(0).integers(0, 4, len(Y))


def values(estimator, rows):
    return getattr(estimator, "decision_function", estimator.predict)(rows)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "estimator", [SVC(), SVC(class_weight="balanced"), NuSVC(class_weight={0: 2}), SVR(), NuSVR(), OneClassSVM()]
)
def test_weights_equal_repeated_rows(estimator, form):
    weighted = clone(estimator).fit(form(X), Y, sample_weight=COUNTS)
    repeated = clone(estimator).fit(form(X.repeat(COUNTS, axis=0)), Y.repeat(COUNTS))
    np.testing.assert_allclose(values(weighted, X), values(repeated, X), atol=1e-8)


@pytest.mark.parametrize("y", [Y, Y == 1])
def test_zero_weights_do_not_shift_the_support(y):
    kept = np.flatnonzero(COUNTS)
    weighted, without = SVC().fit(X, y, sample_weight=COUNTS > 0), SVC().fit(X[kept], y[kept])
    np.testing.assert_array_equal(weighted.support_, kept[without.support_])
    np.testing.assert_array_equal(weighted.support_vectors_, X[weighted.support_])


@pytest.mark.parametrize("absent", [0, 1, 2])
def test_a_class_of_weight_zero_is_left_out(absent):
    kept = np.flatnonzero(absent != Y)
    without = SVC(gamma=0.5).fit(X[kept], Y[kept])
    for fitted in (SVC(gamma=0.5).fit(X, Y, absent != Y), SVC(gamma=0.5, class_weight={absent: 0}).fit(X, Y)):
        assert fitted.classes_.tolist() == sorted({0, 1, 2} - {absent})
        np.testing.assert_array_equal(fitted.predict(X), without.predict(X))
        np.testing.assert_array_equal(fitted.support_, kept[without.support_])


def test_each_pair_has_its_solution():
    estimator = SVC(gamma=0.5, decision_function_shape="ovo").fit(X, Y)
    assert [solution.classes.tolist() for solution in estimator.solutions_] == [[0, 1], [0, 2], [1, 2]]
    assert estimator.solutions_[2].objective == solve(SoftMargin(X[50:], Y[50:], kernel=RBF(0.5))).objective
    each = np.column_stack([solution.decision_function(X) for solution in estimator.solutions_])
    np.testing.assert_allclose(estimator.decision_function(X), -each, atol=1e-12)


@pytest.mark.parametrize(("settings", "shift"), [({"kernel": "linear"}, 1e8), ({"gamma": 1e-14, "C": 1e14}, 0)])
def test_many_classes_keep_the_digits_that_each_pair_has(settings, shift):
    estimator = SVC(decision_function_shape="ovo", **settings).fit(X + shift, Y)
    each = np.column_stack([solution.decision_function(X + shift) for solution in estimator.solutions_])
    np.testing.assert_allclose(estimator.decision_function(X + shift), -each, atol=1e-9)


@pytest.mark.parametrize(("backend", "form"), [("cvxopt", "primal"), ("scipy", "dual")])
def test_backend_and_form(backend, form):
    estimator = SVC(kernel="linear", backend=backend, form=form).fit(X, Y)
    assert all(s.run.backend.startswith(backend) and s.run.form == form for s in estimator.solutions_)
    np.testing.assert_allclose(estimator.coef_, SVC(kernel="linear").fit(X, Y).coef_, atol=1e-8)


def test_64_bit_indices_and_mixed_dense_and_sparse():
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    np.testing.assert_allclose(SVC().fit(wide, Y).decision_function(X), SVC().fit(X, Y).decision_function(wide))


def test_pairs_solved_in_batches_give_the_same_model():
    with parallel_config(backend="threading"):
        fits = (SVC(n_jobs=jobs, max_iter=1000).fit(X, Y) for jobs in (2, None))
        np.testing.assert_array_equal(*(fit.dual_coef_ for fit in fits))


@pytest.mark.parametrize(
    ("kernel", "settings"),
    [
        (RBF(0.1), {}),
        (RBF(0.1), {"threads": 1}),
        (RBF(0.1), {"memory": 2**24}),
        (Polynomial(3, 0.05, 1.0), {}),
        (RBF(1e-9), {}),
    ],
)
def test_pairs_that_share_kernel_blocks_equal_pairs_solved_alone(kernel, settings, monkeypatch):
    monkeypatch.setattr(AtOnce, "takes", lambda *_: False)
    random = np.random.default_rng(0)
    y, weights = random.integers(0, 3, 900), random.integers(0, 3, 900)
    shape = 900, 5 * SHARED_FROM
    rows = (random.normal(size=shape) + y[:, None]) * (random.random(shape) < 0.25) / 3
    rows[:60] = rows[60:120]  # equal rows, within and across classes
    with limits(**settings):
        estimator = SVC(kernel=kernel).fit(rows, y, weights)
    for solution in estimator.solutions_:
        own = np.isin(y, solution.classes)
        alone = solve(SoftMargin(rows[own], y[own], kernel=kernel, weights=weights[own]))
        assert solution.objective == pytest.approx(alone.objective, rel=1e-9)
        np.testing.assert_allclose(solution.decision_function(rows), alone.decision_function(rows), atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_the_largest_c_is_a_hard_margin_without_overflow():
    huge, hard = (SVC(C=C).fit(X, Y).decision_function(X) for C in (1e300, np.inf))
    np.testing.assert_allclose(huge, hard, atol=1e-6)


def test_no_intercept():
    assert SVC(fit_intercept=False).fit(X, Y).intercept_.tolist() == [0, 0, 0]
    assert SVR(fit_intercept=False).fit(X, Y).intercept_.tolist() == [0]


def test_a_hard_margin_fits_every_row_or_names_the_pair_with_a_witness():
    assert SVC(C=np.inf).fit(X, Y).score(X, Y) == 1
    with pytest.raises(NotSeparableError, match="classes 1 and 2") as caught:
        SVC(C=np.inf, kernel="linear").fit(X, Y)
    weights = caught.value.witness.weights
    np.testing.assert_allclose(np.bincount(Y, weights), [0, 1, 1])
    np.testing.assert_allclose(weights[Y == 1] @ X[Y == 1], weights[Y == 2] @ X[Y == 2])


def test_a_warm_start_saves_iterations_and_survives_other_data():
    rows, y = breast_cancer()
    estimator = SVC(warm_start=True).fit(rows, y)
    cold, expected = estimator.n_iter_[0], estimator.decision_function(rows)
    assert estimator.fit(rows, y).n_iter_[0] < cold
    np.testing.assert_allclose(estimator.fit(rows, 1 - y).decision_function(rows), -expected, atol=1e-8)
    np.testing.assert_array_equal(estimator.fit(X, Y).dual_coef_, SVC().fit(X, Y).dual_coef_)


def test_the_sigmoid_kernel_is_never_optimal_and_warns_once():
    with pytest.warns(NotCertifiedWarning, match="3 of 3") as caught:
        estimator = SVC(kernel="sigmoid", gamma=0.01).fit(X, Y)
    assert len(caught) == 1
    assert [solution.status for solution in estimator.solutions_] == ["stationary"] * 3


def test_a_time_limit_leaves_a_usable_model_that_says_so():
    rows, y = load_digits(n_class=4, return_X_y=True)
    with pytest.warns(NotCertifiedWarning):
        estimator = SVC(time_limit=1e-9, backend="scipy").fit(rows, y)
    assert estimator.fit_status_ == 1
    assert "time_limit" in {solution.status for solution in estimator.solutions_}
    assert set(estimator.predict(rows)) <= set(y)


def test_an_infeasible_nu_names_the_largest_that_every_pair_allows():
    rows, y = X[40:140], Y[40:140]  # 10, 50 and 40 rows
    with pytest.raises(InvalidProblemError, match=r"largest feasible nu is 0\.3333.*classes 0 and 1"):
        NuSVC(nu=0.95).fit(rows, y)
    with pytest.raises(InvalidProblemError, match=r"largest feasible nu is 0\.3333"):
        NuSVC(nu=0.5).fit(rows[:60], y[:60])
    with pytest.warns(UserWarning, match=r"largest feasible nu is 0\.3333.* 2 of 3 pairs"):
        lowered = NuSVC(nu=0.5, gamma=1).fit(rows, y)
    assert lowered.intercept_[0] == pytest.approx(-NuSVC(nu=1 / 3, gamma=1).fit(rows[:60], y[:60]).intercept_[0])
    assert NuSVC(nu=1 / 3).fit(rows, y).fit_status_ == 0
    assert NuSVC(nu=0.9, class_weight="balanced").fit(rows, y).fit_status_ == 0


def test_class_weights_multiply_the_row_weights_in_nu_classification():
    by_class, by_row = NuSVC(gamma=1, class_weight={1: 2}).fit(X, Y), NuSVC(gamma=1).fit(X, Y, 1 + (Y == 1))
    np.testing.assert_array_equal(by_class.dual_coef_, by_row.dual_coef_)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_class_weights_that_make_nu_infeasible_give_an_optimum_at_the_largest_nu(kernel):
    rows, y = X[50:], Y[50:]
    with pytest.warns(UserWarning, match=r"largest feasible nu is 0\.4 "):
        estimator = NuSVC(kernel=kernel, gamma=0.5, class_weight={1: 4}).fit(rows, y)
    problem = NuMargin(rows, y, nu=0.4, kernel=estimator.predictor_.kernel, weights=np.where(y == 1, 4, 1))
    coef = np.bincount(estimator.support_, estimator.dual_coef_[0], len(y))
    assert certify(problem, dual_coef=coef, b=estimator.intercept_[0]).status == "optimal"
    np.testing.assert_allclose(estimator.decision_function(rows), solve(problem).decision_values, atol=1e-8)


def test_one_class_at_both_ends_of_nu():
    assert (OneClassSVM(nu=1e-6).fit_predict(X) == 1).all()
    assert np.isfinite(OneClassSVM(nu=1.0).fit(X).decision_function(X)).all()


def test_a_tube_that_holds_every_target():
    estimator = SVR(epsilon=5.0).fit(X, Y)
    assert estimator.dual_coef_.shape == (1, 0)
    np.testing.assert_allclose(estimator.predict(X), 1)
    np.testing.assert_allclose(estimator.solutions_[0].b_interval, (-3, 5))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"C": 0}, "C must"),
        ({"kernel": "gauss"}, "kernel must be one of"),
        ({"gamma": "big"}, "gamma must"),
        ({"gamma": -1.0}, "gamma must"),
        ({"class_weight": {"setosa": 2}}, "'setosa', which is not a class"),
        ({"class_weight": {0: -1}}, "class_weight"),
        ({"class_weight": {0: 0, 1: 0}}, "only one class with a weight"),
        ({"decision_function_shape": "all"}, "decision_function_shape"),
        ({"form": "both"}, "form must"),
        ({"backend": "gurobi"}, "gurobi"),
        ({"max_iter": -2}, "max_iter"),
        ({"time_limit": -1}, "time_limit"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"tol": -1}, "tol"),
        ({"kernel": "precomputed"}, "square"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(InvalidProblemError, match=cause):
        SVC(**settings).fit(X, Y)
