from dataclasses import replace

import numpy as np
import pytest

import svmqp
from svmqp import BackendError, Dual, Primal, SoftMargin
from svmqp.backends import Control, backend_names, get_backend
from svmqp.dispatch import solve_quietly
from svmqp.qp import QPResult
from svmqp.testing import check_backend
from tests.data import breast_cancer

GOOD = get_backend("cvxopt")


class Mine:
    name = "mine"

    def __init__(self, solve, rejects=GOOD.rejects):
        self.solve, self.rejects = solve, rejects


def zeros(qp, control):
    return QPResult(np.zeros(len(qp.q)), claim="optimal")


def nan(qp, control):
    return QPResult(np.full(len(qp.q), np.nan), claim="optimal")


def flipped_sign(qp, control):
    result = GOOD.solve(qp, control)
    return replace(result, x=-result.x)


def equality_ignored(qp, control):
    return QPResult(GOOD.solve(replace(qp, A=None, b=None), control).x, claim="optimal")


def stopped_early(qp, control):
    return replace(GOOD.solve(qp, Control(max_iter=2)), claim="optimal")


def wrong_length(qp, control):
    return QPResult(GOOD.solve(qp, control).x[1:], claim="optimal")


def crash(qp, control):
    raise ZeroDivisionError


BROKEN = [zeros, nan, flipped_sign, equality_ignored, stopped_early, wrong_length, crash]


@pytest.mark.parametrize("name", [*backend_names(), "working-set:cvxopt"])
def test_our_backends_conform(name):
    check_backend(name)


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_backend_fails_on_a_small_problem_that_can_be_pasted(fault):
    with pytest.raises(AssertionError, match="'mine' fails") as caught:
        check_backend(Mine(fault))
    call = str(caught.value).split("Smallest case: ")[1]
    formulation = eval(call, vars(svmqp) | {"backend": None, "solve": lambda first, *_, **__: first})
    assert formulation.problem.X.shape[0] <= 4


@pytest.mark.parametrize("fault", BROKEN)
@pytest.mark.parametrize("form", [Primal, Dual])
def test_a_broken_backend_is_never_optimal_unpolished(fault, form):
    X, y = breast_cancer()
    try:
        status = solve_quietly(form(SoftMargin(X[:100], y[:100])), Mine(fault), polish=False).status
    except BackendError:
        status = "failed"
    assert status in ("inaccurate", "failed")


def test_a_multiplier_of_the_wrong_sign_fails():
    def flipped_y(qp, control):
        result = GOOD.solve(qp, control)
        return replace(result, y=-result.y)

    with pytest.raises(AssertionError, match="signs"):
        check_backend(Mine(flipped_y))


def test_x_alone_is_enough_for_a_backend_that_takes_only_duals():
    check_backend(Mine(lambda qp, control: QPResult(GOOD.solve(qp, control).x), get_backend("native").rejects))


def test_rejecting_everything_is_no_pass():
    with pytest.raises(AssertionError, match="rejects every"):
        check_backend(Mine(crash, lambda qp: "no"))


def test_something_else_than_a_backend_is_named():
    with pytest.raises(svmqp.InvalidProblemError, match="an instance with name"):
        check_backend(object())


@pytest.mark.parametrize("method", ["smo", "solve_linear"])
def test_the_suite_reaches_the_methods_that_native_keeps_for_larger_problems(method, monkeypatch):
    monkeypatch.setattr(f"svmqp.solvers.selection.{method}", None)
    check_backend("native", large=False)
    with pytest.raises(AssertionError, match="80 × 3"):
        check_backend("native")
