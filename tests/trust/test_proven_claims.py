"""Exact classes and inseparability are claimed only with proof."""

import dataclasses
import pickle

import numpy as np
import pytest

from svmqp import (
    RBF,
    HardMargin,
    Linear,
    NotCertifiedWarning,
    NotSeparableError,
    NuRegression,
    Polynomial,
    Precomputed,
    SoftMargin,
    solve,
)
from tests.judge import judge
from tests.trust.support import UNCERTIFIED_IS_FINE, moons, optimal

pytestmark = UNCERTIFIED_IS_FINE


@pytest.mark.parametrize(("scale", "C", "must_be_proven"), [(1, 1e3, True), (1e2, 1e3, True), (1e6, 1e15, False)])
def test_exact_classes_are_the_true_classes(scale, C, must_be_proven):
    X = scale * np.array([[-4], [0], [3], [4]])
    partition = solve(SoftMargin(X, [1, -1, 1, -1], C=C, kernel=Polynomial(2, 1, 1))).partition
    are_right = (partition.free.tolist(), partition.bound.tolist()) == ([0, 1, 3], [2])
    assert must_be_proven <= partition.exact <= are_right


@pytest.mark.parametrize(
    ("X", "y", "kernel"),
    [
        pytest.param(1.7e9 + np.array([[0], [5], [10]]), [1, -1, 1], Polynomial(2, 1, 1), id="polynomial"),
        pytest.param(np.diag([1e18, 1, 1, 1]), [1, -1, 1, -1], Precomputed(), id="precomputed"),
        pytest.param(np.diag([1e9, 1, 1, 1]), [1, -1, 1, -1], lambda A, B: A @ B.T, id="callable"),
    ],
)
def test_separable_classes_are_not_called_inseparable(X, y, kernel):
    optimal(lambda: solve(HardMargin(X, y, kernel=kernel), time_limit=10))


def test_a_hard_margin_that_does_not_exist_is_reported_as_such():
    X = np.zeros((4, 70))
    X[:, 0] = range(4)
    with pytest.raises(NotSeparableError):
        solve(HardMargin(X, [1, -1, 1, -1], kernel=Polynomial(2, 1, 1)), time_limit=10)


@pytest.mark.parametrize("gamma", [1e-3, 1e-6, 1e-9])
@pytest.mark.parametrize("C", [1, 1e8, 1e16])
def test_exact_classes_under_a_flat_kernel_are_the_oracles(C, gamma):
    judge(SoftMargin(np.arange(6)[:, None], [1, -1, -1, 1, 1, -1], C=C, kernel=RBF(gamma)))


def test_classes_that_are_not_proven_say_so():
    solution = solve(SoftMargin([[-4e6], [0], [3e6], [4e6]], [1, -1, 1, -1], C=1e15, kernel=Polynomial(2, 1, 1)))
    assert not solution.partition.exact and "not proven" in solution.summary()


def test_the_proof_of_the_classes_survives_a_pickle_and_a_copy():
    solution = pickle.loads(pickle.dumps(solve(SoftMargin(*moons(100), kernel=RBF(1)))))
    assert dataclasses.replace(solution.partition).exact is True


def dependent_columns(rng):
    X = rng.normal(size=(200, 3))
    one_hot = np.eye(3)[rng.integers(3, size=200)]
    return {
        "repeated": np.column_stack([X, X[:, 0]]),
        "doubled": np.column_stack([X, 2 * X[:, 0]]),
        "a rounded sum": np.column_stack([X, X[:, 0] + X[:, 1]]),
        "one-hot, standardised": np.column_stack([X, (one_hot - one_hot.mean(axis=0)) / one_hot.std(axis=0)]),
        "a timestamp": np.column_stack([X, 1.7e12 + rng.uniform(0, 100, 200).round()]),
    }


@pytest.mark.parametrize("kernel", [Linear(), Polynomial(2, 1, 1)], ids=["linear", "quadratic"])
@pytest.mark.parametrize("columns", ["repeated", "doubled", "one-hot, standardised", "a timestamp", "a rounded sum"])
def test_an_overlap_is_proven_whatever_the_columns(columns, kernel):
    X = dependent_columns(np.random.default_rng(0))[columns]
    X = X[:, [0, 1, -1]] if columns == "a rounded sum" else X[:, [0, *range(3, X.shape[1])]]
    with pytest.raises(NotSeparableError):
        solve(HardMargin(X, np.arange(200) % 2, kernel=kernel), time_limit=10)


def test_an_overlap_on_a_line_is_proven_among_many_monomials():
    X = np.arange(4)[:, None] * np.arange(1, 71)
    with pytest.raises(NotSeparableError) as raised:
        solve(HardMargin(X, [1, -1, 1, -1], kernel=Polynomial(2, 1, 1)), time_limit=10)
    np.testing.assert_allclose(raised.value.witness.weights, [0.25, 0.75, 0.75, 0.25])


@pytest.mark.parametrize("n", [3, 400])
def test_hulls_a_rounding_apart_are_left_undecided_in_words(n):
    """The last row is one unit of last place above the line that the others lie on."""
    X = np.vstack([np.arange(n - 1)[:, None] * [2.0, 2.0], [1, np.nextafter(1, 2)]])
    with pytest.warns(NotCertifiedWarning, match="separable is undecided"):
        assert solve(HardMargin(X, np.arange(n) == n - 1)).status == "inaccurate"


@pytest.mark.parametrize("backend", ["auto", "cvxopt"])
@pytest.mark.parametrize(
    ("X", "y", "settings", "row"),
    [
        ([[4, -3, 4], [0, -4, 2], [3, 1, 1], [3, -3, -2], [4, -3, -2]], [-1, -4, -2, -4, -3], {"C": 0.5, "nu": 1}, 4),
        (
            1e-6 * np.array([[-1, -2], [4, 1], [3, -1], [1, -4], [-4, 2]]),
            [3, -3, 0, 1, -2],
            {"C": 100, "nu": 0.75, "weights": [1, 2, 3, 2, 1]},
            2,
        ),
    ],
)
def test_a_row_whose_two_multipliers_cancel_is_not_free(X, y, settings, row, backend):
    problem = NuRegression(X, y, kernel=RBF(0.125), **settings)
    solution = solve(problem, backend)
    assert solution.partition.exact and solution.partition.zero.tolist() == [row] and solution.alpha[row] == 0
    assert judge(problem, backend) == "optimal"
