import pickle
import warnings

import numpy as np
import pytest

from svmqp import (
    RBF,
    DegenerateWarning,
    EpsilonRegression,
    HardMargin,
    Linear,
    NotCertifiedWarning,
    NuMargin,
    NuRegression,
    OneClass,
    Sigmoid,
    SoftMargin,
    solve,
)
from tests.data import breast_cancer


def test_three_points_by_hand():
    solution = solve(HardMargin([[3, 3], [4, 3], [1, 1]], [1, 1, -1]))
    np.testing.assert_allclose([*solution.w, solution.b, solution.margin], [0.5, 0.5, -2, 8**0.5])
    np.testing.assert_allclose(solution.alpha, [0.25, 0, 0.25])
    assert (solution.support.tolist(), solution.position.outside.tolist()) == ([0, 2], [1])
    assert "1 zero, 2 free, 0 bound (exact)" in solution.summary()


def test_the_four_positions_and_a_row_of_weight_zero():
    X, y = [[-3], [-1], [1], [3], [0.5], [-0.5], [0.25]], [-1, -1, 1, 1, 1, 1, -1]
    solution = solve(SoftMargin(X, y, C=10, weights=[1, 1, 1, 1, 0.01, 0.01, 0]))
    assert {name: rows.tolist() for name, rows in vars(solution.position).items()} == {
        "outside": [0, 3],
        "on_margin": [1, 2],
        "inside": [4],
        "misclassified": [5, 6],
    }
    assert (solution.partition.bound.tolist(), solution.partition.ignored.tolist()) == ([4, 5], [6])
    np.testing.assert_allclose(solution.slack, [0, 0, 0, 0, 0.5, 1.5, 1.25], atol=1e-12)
    np.testing.assert_allclose(solution.alpha + solution.beta, [10, 10, 10, 10, 0.1, 0.1, 0])


def test_with_no_free_row_b_is_the_middle_of_an_interval():
    solution = solve(SoftMargin([[0], [1]], [-1, 1], C=0.5))
    assert (*solution.b_interval, solution.b) == pytest.approx((-1, 0.5, -0.25))


@pytest.mark.parametrize(
    ("X", "y", "unique"),
    [
        ([[0, 0], [2, 0], [3, 1]], [-1, 1, 1], True),
        ([[0, 0], [2, 0], [2, 0]], [-1, 1, 1], False),
        ([[0, 0], [0, 1], [2, 0], [2, 1]], [-1, -1, 1, 1], False),
        ([[0, 0], [0, 1], [2, 0], [2, -1]], [-1, -1, 1, 1], True),  # four on the margin, but α ≥ 0 leaves one choice
    ],
)
def test_uniqueness_of_alpha(X, y, unique):
    assert solve(HardMargin(X, y)).alpha_is_unique() is unique


@pytest.mark.parametrize("kernel", [Linear(), RBF(1 / 30)], ids=repr)
def test_a_stored_solution_holds_the_support_rows_only(kernel):
    X, y = breast_cancer()
    solution = pickle.loads(stored := pickle.dumps(solve(SoftMargin(X, y, kernel=kernel))))
    assert len(stored) < X.nbytes and solution.alpha_is_unique()
    np.testing.assert_allclose(
        solution.decision_function(X), kernel(X, X) @ solution.dual_coef + solution.b, atol=1e-10
    )


def test_a_gap_that_does_not_pin_w_warns_unless_polished():
    problem = SoftMargin(*breast_cancer(), C=1e-12)
    with pytest.warns(NotCertifiedWarning, match="does not pin w"):
        assert solve(problem, "cvxopt", polish=False).status == "optimal"
    assert solve(problem, "cvxopt").partition.exact


def test_thousands_of_free_rows_with_duplicates_are_polished():
    X = np.random.default_rng(0).normal(size=(2000, 12))
    X = np.vstack([X, X[:300], X[:100] + 1e-9])
    solution = solve(SoftMargin(X, X[:, 0] * X[:, 1] > 0, C=10, kernel=RBF(0.5)))
    assert len(solution.partition.free) > 2000 and solution.partition.exact and solution.certificate.gap < 1e-9


def test_a_nu_that_leaves_no_margin_says_so_and_predicts_no_noise():
    X = np.random.default_rng(0).normal(size=(200, 1))
    with pytest.warns(DegenerateWarning, match="w = 0"):
        solution = solve(NuMargin(X, np.arange(200) % 2, nu=0.05))
    assert solution.status == "optimal" and not solution.decision_function(X + 1).any()


def test_a_margin_too_thin_for_float64_is_not_certified_and_predicts_no_noise():
    X = np.random.default_rng(0).normal(size=(60, 1))
    with pytest.warns(NotCertifiedWarning, match="cannot tell the optimal w from 0"):
        solution = solve(NuMargin(X, np.arange(60) % 2, nu=0.05, kernel=RBF(1e-3)))
    assert solution.status == "inaccurate" and not solution.decision_function(X + 1).any()


@pytest.mark.parametrize("n", [40, 569])
def test_one_class_at_both_ends_of_nu(n):
    X = breast_cancer()[0][:n]
    assert (solve(OneClass(X, nu=1e-6, kernel=RBF(1 / 30))).predict(X) == 1).all()
    full = solve(OneClass(X, nu=1, kernel=RBF(1 / 30)))
    assert len(full.partition.bound) == n and full.decision_function(X).max() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("backend", ["auto", "cvxopt", "scipy"])
def test_a_tube_that_holds_every_target_has_no_support_vector(backend):
    solution = solve(EpsilonRegression([[0], [1], [2]], [1, 2, 4], epsilon=2, kernel=RBF(1)), backend)
    assert not len(solution.support) and solution.objective == 0
    assert (*solution.b_interval, *solution.predict([[7]])) == pytest.approx((2, 3, 2.5))


def test_constant_targets_are_fitted_exactly():
    with warnings.catch_warnings(action="error"):
        assert solve(NuRegression([[0], [1], [2]], [3, 3, 3], kernel=RBF(1))).predict([[5]]) == [3]


@pytest.mark.parametrize(("gamma", "C"), [(0.01, 1), (0.05, 1), (0.05, 30), (0.5, 1)])
def test_a_sigmoid_fit_is_stationary_and_never_optimal(gamma, C):
    with pytest.warns(NotCertifiedWarning, match="stationary"):
        solution = solve(SoftMargin(*breast_cancer(), C=C, kernel=Sigmoid(gamma, -1)))
    assert (solution.status, solution.certificate.gap) == ("stationary", np.inf)
    assert max(solution.certificate.kkt.values()) < 1e-6


def test_a_title_stays_text_in_a_notebook():
    page = solve(SoftMargin([[0], [1]], [0, 1], kernel=lambda A, B: A @ B.T))._repr_html_()
    assert "&lt;lambda&gt;" in page and "<lambda>" not in page
