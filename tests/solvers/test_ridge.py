"""The finite Newton method ends on the optimality conditions of the squared hinge."""

import numpy as np
import pytest
from scipy import sparse

from svmqp import SoftMargin
from svmqp.deadline import Deadline
from svmqp.dual.problem import DualPoint
from svmqp.problems.base import presolve
from svmqp.solvers.cholesky import regular_cholesky
from svmqp.solvers.linear.ridge import ridge_newton
from tests.data import breast_cancer


def newton(X, y, **settings):
    dual = presolve(SoftMargin(X, y, loss="squared_hinge", **settings)).dual
    return dual, ridge_newton(dual, DualPoint(np.zeros(dual.size)))[0]


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("C", [1e-6, 1.0, 1e4])
def test_it_meets_the_optimality_conditions(C, intercept, layout):
    X, y = breast_cancer()
    weights = np.random.default_rng(0).integers(1, 4, len(y))
    dual, end = newton(layout(X * (X > 1)), y, C=C, intercept=intercept, weights=weights)
    assert end.exact
    assert np.linalg.norm(dual.by_row(end.coef) @ dual.gram.Z - end.w) <= 1e-9 * np.linalg.norm(end.w)
    slope = (dual.gram.Z @ end.w)[dual.rows] + dual.linear + dual.ridge * end.coef
    used = end.coef != 0
    slope -= intercept * slope[used].mean()
    assert np.abs(slope[used]).max() <= 1e-9
    assert (np.where(dual.high > 0, slope, -slope)[~used] >= -1e-9).all()
    assert not intercept or abs(end.coef.sum()) <= 1e-12 * np.abs(end.coef).sum()


@pytest.mark.parametrize("C", [1e-3, 1.0, 1e12])
def test_two_points_give_the_closed_form(C):
    # ½w² + 2C(1 − w)² is least at w = 4C / (1 + 4C), and each α is half of that.
    _, end = newton([[-1.0], [1.0]], [-1, 1], C=C)
    w = 4 * C / (1 + 4 * C)
    assert end.exact
    np.testing.assert_allclose([*end.w, *end.coef], [w, -w / 2, w / 2], rtol=1e-13)


def test_it_stops_when_the_time_is_up():
    with pytest.raises(TimeoutError), Deadline(0).enforced():
        newton(*breast_cancer())


def test_a_matrix_that_rounding_made_singular_is_still_factored():
    H = np.full((40, 40), 1e20) + np.eye(40)
    L = np.tril(regular_cholesky(H))
    np.testing.assert_allclose(L @ L.T, H, rtol=1e-11)
