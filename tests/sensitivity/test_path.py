import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_moons

import svmqp
from svmqp import RBF, NotCertifiedWarning, SoftMargin, UnsupportedError, exact_path, limits, plot, solve
from svmqp.sensitivity import legs
from svmqp.sensitivity.tableau import Tableau
from svmqp.testing import strategies
from tests.sensitivity.kinds import PROBLEMS, TARGETS, X, Y

EVERY = PROBLEMS | {"two intercepts": svmqp.NuRegression(X, TARGETS, nu=0.37, kernel=RBF(1))}


def classes_of(solution):
    return {row: name for name in ("zero", "free", "bound") for row in getattr(solution.partition, name).tolist()}


def assert_is_the_optimum(path, problem, C):
    found, cold = path.at(C), solve(problem.replace(C=C))
    assert found.status == "optimal" and found.run.backend == "exact_path"
    assert found.run.certificate.gap < 1e-6  # before polishing, which could solve the problem alone
    assert found.objective == pytest.approx(cold.objective, rel=1e-8, abs=1e-12)
    np.testing.assert_allclose(found.decision_values, cold.decision_values, rtol=1e-9, atol=1e-6)


def assert_events_give_the_classes(path, stretches):
    ends = [path.C_min, *path.breakpoints, path.C_max]
    now, every = classes_of(path.at((ends[0] + ends[1]) / 2)), max(len(ends) // stretches, 1)
    for number, (low, high) in enumerate(pairwise(ends)):
        for C, row, before, after in path.events:
            if low == C:
                assert now[row] == before != after
                now[row] = after
        if number % every == 0:
            assert classes_of(path.at(0.9 * low + 0.1 * high)) == now == classes_of(path.at(0.1 * low + 0.9 * high))


@pytest.mark.parametrize("name", EVERY)
def test_the_path_is_the_optimum_at_every_C(name):
    path = exact_path(EVERY[name], 1e-3, 1e3)
    assert path.status == "optimal" and (np.diff(path.breakpoints) > 0).all()
    for C in np.logspace(-3, 3, 50):
        assert_is_the_optimum(path, EVERY[name], C)
    assert_events_give_the_classes(path, 15)


@settings(max_examples=40)
@given(st.data(), st.sampled_from(["soft_margin", "epsilon_regression"]), st.floats(-2, 2))
def test_generated_problems(data, kind, exponent):
    problem = data.draw(strategies.problems(kind) | strategies.degenerate(kind))
    problem = problem.replace(loss="hinge") if kind == "soft_margin" else problem
    path = exact_path(problem, 1e-2, 1e2)
    assert_is_the_optimum(path, problem, 10**exponent)
    assert_events_give_the_classes(path, 3)


def test_two_points_by_hand():
    """α = C until it reaches the hard margin's 2 / distance²."""
    path = exact_path(SoftMargin([[0.0], [4.0]], [0, 1]), 0.01, 10)
    assert path.events == [(pytest.approx(1 / 8), row, "bound", "free") for row in (0, 1)]
    assert len(path.breakpoints) == 1 and path.at(0.05).b == pytest.approx(-0.4)
    assert pickle.loads(pickle.dumps(path)).at(3).alpha == pytest.approx([1 / 8, 1 / 8])


def test_thousands_of_steps_do_not_drift():
    problem = SoftMargin(*make_moons(1000, noise=0.25, random_state=0), kernel=RBF(1))
    path = exact_path(problem, 1e-3, 1e3)
    assert len(path.breakpoints) > 2000 and path.status == "optimal"
    for C in (0.004, 0.3, 40, 1e3):
        assert_is_the_optimum(path, problem, C)


def test_a_leg_that_misses_a_row_is_caught(monkeypatch):
    whole = exact_path(PROBLEMS["rbf"], 1e-2, 1e2)
    monkeypatch.setattr(legs, "NEIGHBOURS", 1)
    narrow = exact_path(PROBLEMS["rbf"], 1e-2, 1e2)
    assert len(narrow._legs) > len(whole._legs)
    assert narrow.events == [(pytest.approx(C, rel=1e-7), *rest) for C, *rest in whole.events]


def test_solves_recover_from_wrong_steps_and_the_path_says_so(monkeypatch):
    right = Tableau.rates
    monkeypatch.setattr(Tableau, "rates", lambda self, linear: -right(self, linear))
    with pytest.warns(NotCertifiedWarning, match="could not follow"):
        path = exact_path(PROBLEMS["rbf"], 1, 1.5)
    assert path.status == "inaccurate" and path.unresolved and path.C_max == 1.5
    assert path.at(1.3).objective == pytest.approx(solve(PROBLEMS["rbf"].replace(C=1.3)).objective)


def test_limits():
    with pytest.warns(NotCertifiedWarning, match="time ran out"):
        path = exact_path(PROBLEMS["rbf"], 0.1, 10, time_limit=0)
    assert (path.status, path.C_max) == ("time_limit", 0.1)
    with pytest.raises(svmqp.InvalidProblemError, match="outside the path"):
        path.at(1)
    with limits(memory=1e4), pytest.raises(UnsupportedError, match="budget"):
        exact_path(PROBLEMS["rbf"], 0.1, 10)


@pytest.mark.parametrize(
    ("problem", "words"),
    [
        (SoftMargin(X, Y, loss="squared_hinge"), "SoftMargin: the loss squared_hinge"),
        (SoftMargin(X, Y, l1=1), "SoftMargin: it has l1"),
        (SoftMargin(X, Y, kernel=svmqp.Sigmoid()), "Sigmoid"),
        (svmqp.NuMargin(X, Y), "NuMargin: it has no setting C"),
        (svmqp.Ranking(X, Y), "Ranking"),
    ],
)
def test_what_has_no_such_path_is_refused_by_name(problem, words):
    with pytest.raises(UnsupportedError, match=words):
        exact_path(problem, 1, 2)


def test_the_picture_has_the_counts_of_each_stretch():
    path = exact_path(PROBLEMS["rbf"], 0.1, 10)
    zero, free, bound, ticks = plot.path(path).lines
    last = path.at(10).partition
    assert [line.get_ydata()[-1] for line in (zero, free, bound)] == [len(last.zero), len(last.free), len(last.bound)]
    assert list(ticks.get_xdata()) == list(path.breakpoints)
