"""svmqp against exact optima. benchmarks/long_run.py runs the same property for longer."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings

from svmqp import RBF, Dual, EpsilonRegression, Laplacian, Linear, NuRegression, Polynomial, solve
from svmqp.dual.problem import DualPoint
from svmqp.engine import evaluate, fused, workspace
from svmqp.solvers import linear, selection, smo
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


BOTH_ROUTES = pytest.mark.parametrize("backend", ["auto", "native"], ids=["batch", "general"])


@BOTH_ROUTES
@settings(max_examples=250)
@given(examples(max_rows=6))
def test_no_verdict_is_false(backend, problem):
    assert judge(problem, backend) in ("optimal", "inaccurate", "not_separable")


@BOTH_ROUTES
@settings(max_examples=100)
@given(strategies.problems(max_rows=6) | strategies.degenerate(max_rows=6))
def test_well_scaled_problems_are_certified(backend, problem):
    assert judge(problem, backend) == "optimal"


@pytest.fixture(params=["stored", "fused"])
def fast_methods(request, monkeypatch):
    """SMO and the linear solver take problems of any size, with no active-set method to finish or rescue them."""
    calls = Counter()

    def counted(name, function):
        return lambda *arguments: calls.update([name]) or function(*arguments)

    monkeypatch.setattr(selection, "FEW_VARIABLES", 0)
    monkeypatch.setattr(selection, "_pivoted", lambda dual, coef, budget: DualPoint(coef))
    monkeypatch.setattr(smo, "smo", counted("smo", smo.smo))
    monkeypatch.setattr(linear, "solve_linear", counted("linear", linear.solve_linear))
    if request.param == "fused":
        monkeypatch.setattr(evaluate, "FUSED_FROM", 0)
        monkeypatch.setattr(workspace, "FUSED_FROM", 0)
        monkeypatch.setattr(workspace, "MOST_MONOMIALS", 0)
        monkeypatch.setattr(fused, "_sweep", counted("fused", fused._sweep))
    yield
    assert set(calls) == {"smo", "linear"} | {request.param} - {"stored"}


def test_the_fast_methods_give_no_false_verdict(fast_methods):
    @settings(max_examples=120)
    @given(examples(max_rows=6))
    def check(problem):
        judge(problem, "native", polish=False, time_limit=2)

    check()


def test_the_fast_methods_certify_well_scaled_problems_by_themselves(fast_methods):
    @settings(max_examples=100)
    @given(strategies.problems(max_rows=6) | strategies.degenerate(max_rows=6))
    def check(problem):
        status = judge(problem, "native", polish=False)
        assert status == "optimal" or abs(optimum(case_of(problem)).objective) < 1e-20

    check()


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
