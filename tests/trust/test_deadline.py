"""Each long phase asks the deadline. The clock is a fake one that moves only when it is read, or work is counted."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import svmqp
from svmqp import RBF, Ranking, SoftMargin, deadline, solve
from svmqp.deadline import Deadline, check_time
from svmqp.dual import exact
from svmqp.estimators import SVC, LinearSVC
from svmqp.kernels.counting import evaluations
from svmqp.problems.pairs import SortedPairs
from svmqp.resources import awaited
from svmqp.sensitivity.equations import Equations
from svmqp.sensitivity.tableau import Tableau
from tests.trust.support import UNCERTIFIED_IS_FINE

pytestmark = UNCERTIFIED_IS_FINE


def data(n, d):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, d))
    return X, X @ random.normal(size=d) / np.sqrt(d) + random.normal(size=n) / 2


@pytest.fixture
def costly(monkeypatch):
    """Makes each call of a function take so many seconds, and nothing else any. It returns the clock."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(deadline, "time", SimpleNamespace(perf_counter=lambda: clock.now))

    def charge(owner, name, seconds):
        function = getattr(owner, name)

        def charged(*given, **more):
            clock.now += seconds
            return function(*given, **more)

        monkeypatch.setattr(owner, name, charged)
        return clock

    return charge


def test_a_kernel_solve_makes_at_most_one_pass_after_its_limit(costly):
    X, t = data(8000, 10)
    costly(svmqp.solvers.selection, "smo", 1.0)
    before, solution = evaluations.total, solve(SoftMargin(X, t > 0, kernel=RBF(0.1)), time_limit=1.5)
    assert solution.status == "time_limit" and solution.certificate.gap < np.inf
    assert evaluations.total - before < 5 * len(X) * np.count_nonzero(solution.alpha)


def test_a_long_ranking_sorts_only_a_few_times_more(costly):
    clock = costly(SortedPairs, "between", 1.0)
    assert solve(Ranking(*data(3000, 5)), time_limit=2).status == "time_limit" and clock.now < 16


def test_the_repair_of_constraints_stops(costly):
    (X, t), A = data(60, 30), np.random.default_rng(1).normal(size=(300, 30))
    problem = SoftMargin(X, t > 0, constraints=LinearConstraint(A, A[:, 0] ** 2, A[:, 0] ** 2 + 0.1))
    clock = costly(exact, "_exact_row", 0.1)
    assert solve(problem, time_limit=1).status == "time_limit" and 1 < clock.now < 2


@pytest.mark.parametrize("call", ["leave_one_out", "derivative"])
def test_the_equations_of_sensitivity_stop(call, costly):
    X, t = data(60, 3)
    more, clock = (X, "C") if call == "derivative" else (), costly(Equations, "_solved", 1.0)
    values = getattr(svmqp, call)(SoftMargin(X, t > 0, kernel=RBF(0.5)), *more, time_limit=1.5)
    assert np.isnan(values).all() and clock.now == 2


def test_a_path_drops_the_leg_that_it_has_no_time_to_check(costly):
    X, t = data(60, 3)
    costly(Tableau, "follow", 2.0)
    path = svmqp.exact_path(SoftMargin(X, t > 0, kernel=RBF(0.5)), 1, 100, time_limit=1)
    assert (path.status, path.C_max) == ("time_limit", 1)


@pytest.mark.parametrize("estimator", [SVC(max_iter=99, time_limit=3), LinearSVC(time_limit=3)], ids=repr)
def test_the_problems_of_a_fit_share_one_limit(estimator, costly):
    clock = costly(svmqp.dispatch.driver.Driver, "answer", 1.0)
    estimator.fit(data(120, 3)[0], np.arange(120) % 30)
    assert clock.now <= 4 and estimator.solutions_[-1].run.backend == "no solver"


def test_a_call_that_cannot_be_stopped_is_left_behind_and_told_so():
    may_go_on, ended = threading.Event(), threading.Event()

    def work():
        may_go_on.wait()
        with pytest.raises(TimeoutError):
            check_time()
        ended.set()

    with pytest.raises(TimeoutError):
        awaited(work, Deadline(0))
    may_go_on.set()
    assert ended.wait(30)
