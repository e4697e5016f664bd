from functools import partial

import pytest
from hypothesis import given, settings

from svmqp import HardMargin, InvalidProblemError, OneClass, solve
from svmqp.dispatch import solve_quietly
from svmqp.testing import check_invariances, invariances, planted, strategies

SOFT = planted(30, 3, free=3, bound=8).problem
SEPARABLE = planted(30, 3, free=3, bound=0).problem
RULES = [name for name in invariances.__all__ if name != "check_invariances"]


@settings(max_examples=50)
@given(strategies.problems() | strategies.degenerate())
def test_svmqp_keeps_every_invariance(problem):
    assert "row_order" in check_invariances(problem, solve_quietly)
    invariances.primal_against_dual(problem, solve_quietly)


def test_they_hold_for_unpolished_points_too():
    checked = check_invariances(SOFT, partial(solve, backend="cvxopt", polish=False))
    assert set(RULES) - set(checked) == {"primal_against_dual", "large_C_against_hard_margin"}


@pytest.mark.parametrize("name", RULES)
def test_each_catches_a_solver_that_gets_the_second_problem_wrong(name):
    calls = []

    def fickle(task):
        calls.append(task)
        problem = getattr(task, "problem", task)
        return solve(task if len(calls) == 1 else problem.replace(C=problem.C / 100))

    problem = HardMargin(SEPARABLE.X, SEPARABLE.y) if "hard" in name else SOFT
    getattr(invariances, name)(problem)
    with pytest.raises(AssertionError):
        getattr(invariances, name)(problem, fickle)


def test_a_solver_that_ignores_weights_is_told_so():
    with pytest.raises(AssertionError, match="weights_against_repeats"):
        check_invariances(SOFT, lambda problem: solve(problem.replace(weights=None)))


def test_a_rule_that_does_not_hold_is_refused_and_not_passed():
    with pytest.raises(InvalidProblemError, match="labels"):
        invariances.label_swap(OneClass(SOFT.X))
