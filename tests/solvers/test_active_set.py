from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import svmqp
from svmqp import RBF, Linear, NuMargin, NuRegression, SoftMargin
from svmqp.dual.duplicates import MergedDuplicates
from svmqp.dual.intercepts import optimal_intercepts
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.gram.matrix import KernelGram
from svmqp.postprocess.bounds import compute_bounds
from svmqp.problems.base import presolve
from svmqp.results.solution import details
from svmqp.solvers.active_set import active_set
from svmqp.solvers.pivoting import WorkLimit
from tests.mixtures import losses

rng = np.random.default_rng(0)
X = rng.integers(-3, 4, size=(120, 3)).astype(float)  # repeated rows, and many ties on the margin
y = X[:, 0] + rng.normal(size=120) > 0
PROBLEMS = [
    make(kernel)
    for kernel in (Linear(), RBF(0.2))
    for make in (
        lambda kernel: SoftMargin(X, y, C=10, kernel=kernel),
        lambda kernel: SoftMargin(X, y, kernel=kernel, intercept=False, weights=np.arange(120) % 3),
        lambda kernel: SoftMargin(X, y, kernel=kernel, loss="squared_hinge"),
        lambda kernel: NuMargin(X, y, nu=0.6, kernel=kernel),
        lambda kernel: NuRegression(X, X[:, 1] ** 2 + y, kernel=kernel),
    )
]


@pytest.mark.parametrize("problem", PROBLEMS, ids=repr)
@pytest.mark.parametrize("spread", [0, 1, 1e3], ids=["zero", "inside", "corners"])
def test_it_reaches_the_optimum_from_anywhere(problem, spread):
    presolved = presolve(problem)
    start = presolved.dual.make_feasible(spread * np.random.default_rng(1).normal(size=presolved.dual.size))
    assert np.abs(presolved.dual.equality_residual(start)).max(initial=0) <= 1e-14 * np.abs(start).sum()
    end = active_set(presolved.dual, DualPoint(start), WorkLimit(30))
    assert end.exact and compute_bounds(presolved, end).gap < 1e-10


def test_a_spent_budget_leaves_a_feasible_point_that_is_not_called_exact():
    dual = presolve(PROBLEMS[5]).dual
    end = active_set(dual, DualPoint(np.zeros(dual.size)), WorkLimit(30, most_pivots=5))
    assert not end.exact and end.coef.any()
    np.testing.assert_allclose(dual.make_feasible(end.coef), end.coef, atol=1e-12)


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(1, 3)), min_size=2, max_size=7), st.booleans())
def test_the_interval_of_b_holds_exactly_the_minimisers(rows, squared):
    values, weights = np.array(rows, float).T
    n = len(values)
    problem = SoftMargin(np.eye(n), np.arange(n) % 2, weights=weights, loss="squared_hinge" if squared else "hinge")
    dual = presolve(problem).dual
    (low, high), grid = optimal_intercepts(dual, values)[0], np.arange(-8, 9) / 2
    cost = np.array([losses(dual, values + b).sum() for b in (*grid, low, high)])
    assert cost[-2:] == pytest.approx(cost.min(), abs=1e-12)
    np.testing.assert_array_equal(cost[:-2] <= cost.min() + 1e-12, (low - 1e-9 <= grid) & (grid <= high + 1e-9))


def test_an_interval_is_unbounded_where_a_whole_group_is_on_its_bound():
    dual = replace(presolve(SoftMargin(np.eye(2), [0, 1])).dual, totals=np.array([1.0]))
    assert optimal_intercepts(dual, np.array([1.0, 2.0])).tolist() == [[-np.inf, -2.0]]


def test_terms_of_one_row_that_cancel_are_polished():
    problem = svmqp.EpsilonRegression(
        [[0.0], [1], [1], [1]],
        [0, 0, 1, -1],
        C=10**0.0078125,
        epsilon=0.375,
        kernel=svmqp.RBF(0.5),
        weights=[1, 3, 3, 1],
    )
    assert details(svmqp.solve(problem)).polished


def test_thousands_of_duplicates_merge_to_the_last_bit():
    dual = DualProblem(np.zeros(5000, int), -1.0, 0.0, 1.0, gram=KernelGram.stored(np.ones((1, 1))))
    assert MergedDuplicates(dual).merge(np.full(5000, 0.1)) == pytest.approx([500], rel=3e-16, abs=0)
