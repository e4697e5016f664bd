"""svmqp against exact optima. benchmarks/long_run.py runs the same property for longer."""

import numpy as np
import pytest
from hypothesis import given, settings

from svmqp import Dual, EpsilonRegression, Laplacian, NuRegression
from svmqp.testing import strategies
from tests.cases import HARD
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


@settings(max_examples=300)
@given(examples(max_rows=6))
def test_no_verdict_is_false(problem):
    assert judge(problem) in ("optimal", "inaccurate", "not_separable")


@settings(max_examples=100)
@given(strategies.problems(max_rows=6) | strategies.degenerate(max_rows=6))
def test_well_scaled_problems_are_certified(problem):
    assert judge(problem) == "optimal"


def test_a_tube_of_no_width_whose_two_multipliers_cancel():
    assert judge(EpsilonRegression([[3], [4], [4], [4], [4]], [-4] * 5, C=100, epsilon=0), "cvxpy", Dual) == "optimal"
    X = [[2e4, -3e6]] * 3 + [[0, 0], [-3e4, 0]]
    assert judge(NuRegression(X, [3, 3, 3, -3, 3], C=1e5, nu=0.75, kernel=Laplacian(0.125))) == "optimal"
