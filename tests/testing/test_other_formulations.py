"""The kit on the 1-norm SVM and on all classes in one problem."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from svmqp import MulticlassMargin, NotCertifiedWarning, SoftMargin, certify, solve
from svmqp.testing import assert_agree, assert_kkt, assert_stationary, check_invariances, strategies

DRAWN = strategies.one_norms() | strategies.problems("crammer_singer") | strategies.problems("weston_watkins")
CODES = np.arange(30) % 3
X = np.eye(3)[CODES] + np.random.default_rng(0).normal(size=(30, 3))


@settings(max_examples=40)
@given(DRAWN)
def test_right_answers_pass(problem):
    ours, theirs = solve(problem), solve(problem, "cvxopt")
    assert_kkt(problem, ours)
    assert_kkt(problem, theirs)
    assert_agree(problem, ours, theirs)


@settings(max_examples=15)
@given(DRAWN)
def test_the_invariances_hold(problem):
    assert {"row_order", "label_swap", "objective_rises_with_C"} <= set(check_invariances(problem))


@pytest.mark.parametrize("loss", ["crammer_singer", "weston_watkins"])
@pytest.mark.parametrize(("factor", "fault"), [(0.9, "although the slack is positive|off the margin"), (1.1, "bound")])
def test_wrong_multipliers_fail(loss, factor, fault):
    problem = MulticlassMargin(X, CODES, loss=loss)
    with pytest.raises(AssertionError, match=fault), pytest.warns(NotCertifiedWarning):
        assert_kkt(problem, certify(problem, alpha=factor * solve(problem).alpha))


@pytest.mark.parametrize("l2", [0, 1])
@pytest.mark.parametrize(("l1", "fault"), [(0.5, "subgradient"), (2, "above l1|subgradient")])
def test_the_answer_to_another_l1_fails(l2, l1, fault):
    problem = SoftMargin(X, CODES == 0, l1=1, l2=l2)
    with pytest.raises(AssertionError, match=fault):
        assert_stationary(problem, solve(problem.replace(l1=l1)))


def test_a_model_that_is_not_the_sum_of_its_multipliers_fails():
    problem = MulticlassMargin(X, CODES)
    wrong = replace(solve(problem), model=solve(problem.replace(C=0.1)).model)
    with pytest.raises(AssertionError, match="w is not"):
        assert_stationary(problem, wrong)
