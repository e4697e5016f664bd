from dataclasses import replace

import numpy as np
import pytest

import svmqp
from svmqp import RBF, DegenerateWarning, EpsilonRegression, SoftMargin, derivative, exact_path, solve
from tests.sensitivity.kinds import AGAIN, GENERIC, GRID, PROBLEMS, TARGETS, WEIGHTS, X, Y

STEP = 1e-5
SMOOTH = GENERIC | {
    "squared hinge": SoftMargin(X, Y, loss="squared_hinge", kernel=RBF(1), weights=WEIGHTS),
    "huber": svmqp.HuberRegression(X, TARGETS, delta=0.3, kernel=RBF(1)),
    "duplicates": SoftMargin(X[AGAIN], Y[AGAIN], C=2.2, kernel=RBF(1)),
    "nearly constant kernel": EpsilonRegression(X, TARGETS, C=1e4, kernel=RBF(1e-5), weights=WEIGHTS),
    "no free row": PROBLEMS["no free row"],
}


def points(problem):
    return problem.X[:6] if problem.kernel.traits.takes_gram else X[:6] + 0.3


def value_of(problem, wrt):
    return getattr(problem.kernel if wrt == "gamma" else problem, wrt, None)


def f_at(problem, wrt, value):
    if wrt == "gamma":
        settings = {name: getattr(problem, name) for name in (*problem._settings, "intercept")}
        moved = type(problem)(problem.X, problem.y, kernel=replace(problem.kernel, gamma=value), **settings)
    else:
        moved = problem.replace(**{wrt: value})
    return solve(moved).decision_function(points(problem))


def difference(problem, wrt, low, high):
    return (f_at(problem, wrt, high) - f_at(problem, wrt, low)) / np.sum(high - low)


def assert_matches(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * np.abs(expected).max() + 1e-7)


@pytest.mark.parametrize(
    ("name", "wrt"),
    [(name, wrt) for name in SMOOTH for wrt in ("C", "gamma", "epsilon") if value_of(SMOOTH[name], wrt)],
)
def test_a_setting_against_central_differences(name, wrt):
    problem, value = SMOOTH[name], value_of(SMOOTH[name], wrt)
    expected = difference(problem, wrt, value * (1 - STEP), value * (1 + STEP))
    assert_matches(derivative(problem, points(problem), wrt), expected)


@pytest.mark.parametrize("name", list(SMOOTH)[:-1])
def test_each_weight_against_central_differences(name):
    problem = SMOOTH[name]
    steps = STEP * np.eye(40)[:14]
    ends = [(np.maximum(problem.weights - step, 0), problem.weights + step) for step in steps]
    found = derivative(problem, points(problem), "weights")
    assert found.shape == (6, 40)
    assert_matches(found[:, :14], np.transpose([difference(problem, "weights", *pair) for pair in ends]))


@pytest.mark.parametrize("place", [3, 10, 11, 20])
def test_at_a_breakpoint_it_takes_the_right_side_and_says_so(place):
    path = exact_path(PROBLEMS["rbf"], 1, 100)
    C, further = path.breakpoints[place : place + 2]
    problem = PROBLEMS["rbf"].replace(C=C)
    with pytest.warns(DegenerateWarning, match="from the right, for a rising C"):
        assert_matches(derivative(problem, points(problem), "C"), difference(problem, "C", C, (C + further) / 2))
    with pytest.warns(DegenerateWarning, match="from the right, for a rise in each weight"):
        found = derivative(problem, points(problem), "weights")
    rises = [difference(problem, "weights", problem.weights, problem.weights + step) for step in 1e-6 * np.eye(40)]
    assert_matches(found, np.transpose(rises))


@pytest.mark.parametrize("intercept", [True, False])
def test_a_tube_of_no_width_has_only_its_right_side(intercept):
    problem = EpsilonRegression(GRID, GRID[:, 0] + (np.arange(35) % 4 == 0), epsilon=0, intercept=intercept)
    assert_matches(derivative(problem, points(problem), "epsilon"), difference(problem, "epsilon", 0.0, STEP))


def test_b_jumps_with_a_weight_where_no_row_is_free():
    with pytest.warns(DegenerateWarning, match="b is an interval"):
        assert np.isnan(derivative(PROBLEMS["no free row"], X, "weights")).all()


def test_limits_and_refusals():
    with pytest.warns(svmqp.NotCertifiedWarning) as said:
        assert np.isnan(derivative(PROBLEMS["rbf"], X, "C", time_limit=0)).all()
    assert "time ran out" in str(said[-1].message)
    with svmqp.limits(memory=1e4), pytest.raises(svmqp.UnsupportedError, match="fewer at a time"):
        derivative(PROBLEMS["rbf"], X, "weights")
    with pytest.raises(svmqp.UnsupportedError, match="NuMargin: nu"):
        derivative(svmqp.NuMargin(X, Y), X, "weights")
    for wrt, words in {"gamma": "not Linear", "epsilon": "SoftMargin has no setting", "nu": "one of C, gamma"}.items():
        with pytest.raises(svmqp.InvalidProblemError, match=words):
            derivative(SoftMargin(X, Y), X, wrt)
