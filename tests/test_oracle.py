"""svmqp against exact optima. benchmarks/answers.py runs the same property for longer."""

import numpy as np
import pytest
from hypothesis import given, settings

from svmqp import RBF, Dual, EpsilonRegression, Laplacian, Linear, NuRegression, Polynomial, solve
from svmqp.backends import Native
from svmqp.problems.base import presolve
from svmqp.testing import planted, strategies
from tests.cases import HARD, case_of
from tests.judge import examples, judge
from tests.oracle import optimum


@pytest.mark.parametrize("case", HARD, ids=lambda case: case["name"])
def test_the_oracle_reproduces_the_proven_answers(case):
    truth, expect = optimum(case), case["expect"]
    assert (truth is not None) == expect.get("separable", True)
    if truth is not None:
        assert float(truth.objective) == pytest.approx(expect["objective"], rel=1e-15, abs=0)
        found, stated = (truth.w, expect["w"]) if "w" in expect else (truth.scores, expect["wphi"])
        np.testing.assert_allclose(found.astype(float), stated, rtol=1e-15)


# With no limit on its iterations `native` begins with the method "smo", and with one it begins with pivoting.
BOTH_WAYS = pytest.mark.parametrize("max_iter", [None, 10**9], ids=["smo", "active-set"])


@BOTH_WAYS
@settings(max_examples=150)
@given(examples(max_rows=6))
def test_no_verdict_is_false(max_iter, problem):
    assert judge(problem, max_iter=max_iter) in ("optimal", "inaccurate", "not_separable")


@BOTH_WAYS
@settings(max_examples=100)
@given(strategies.problems(max_rows=6) | strategies.degenerate(max_rows=6))
def test_well_scaled_problems_are_certified(max_iter, problem):
    assert judge(problem, max_iter=max_iter) == "optimal"


def alone(method, problem):
    """No other method finishes or rescues it."""
    is_explicit = presolve(problem).dual.gram.features is not None
    return Native(method="decomposition" if method == "newton" and not is_explicit else method)


@pytest.mark.parametrize("method", ["smo", "newton", "decomposition"])
@settings(max_examples=100)
@given(examples(max_rows=6))
def test_each_fast_method_gives_no_false_verdict(method, problem):
    judge(problem, alone(method, problem), polish=False, time_limit=2)


@pytest.mark.parametrize("method", ["smo", "newton"])
@settings(max_examples=100)
@given(strategies.problems(max_rows=6) | strategies.degenerate(max_rows=6))
def test_each_fast_method_certifies_well_scaled_problems_by_itself(method, problem):
    status = judge(problem, alone(method, problem), polish=False)
    assert status == "optimal" or abs(optimum(case_of(problem)).objective) < 1e-20


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5), Laplacian(0.5), Polynomial(4, 0.1, 1)], ids=repr)
@pytest.mark.parametrize("n", [100, 700, 4000])
def test_a_large_planted_optimum_is_reached_unpolished(n, kernel):
    plant = planted(n, 10, free=10, bound=n // 10, kernel=kernel)
    solution = solve(plant.problem, polish=False)
    assert solution.certificate.dual * (1 - 1e-12) <= plant.objective <= solution.certificate.primal * (1 + 1e-12)


def test_a_tube_of_no_width_whose_two_multipliers_cancel():
    assert judge(EpsilonRegression([[3], [4], [4], [4], [4]], [-4] * 5, C=100, epsilon=0), "cvxpy", Dual) == "optimal"
    X = [[2e4, -3e6]] * 3 + [[0, 0], [-3e4, 0]]
    assert judge(NuRegression(X, [3, 3, 3, -3, 3], C=1e5, nu=0.75, kernel=Laplacian(0.125))) == "optimal"
