"""Constraints hold, their upper bound is true, and a contradiction comes with its proof."""

import json
import pickle
import zipfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint

import svmqp
from svmqp import RBF, InfeasibleError, LeastSquares, Linear, SoftMargin, ValueConstraint, certify, solve, verify
from svmqp.io import load_model, save_model
from tests.mixtures import ROUTES
from tests.trust.support import cli

RANDOM = np.random.default_rng(1)
X = RANDOM.normal(size=(90, 4))
Y = X @ [2, -1, 0.5, -0.2] + RANDOM.normal(size=90)
ONES = np.ones(4)
UNCERTIFIED = pytest.mark.filterwarnings("ignore::svmqp.NotCertifiedWarning")


@pytest.mark.parametrize(("backend", "form"), ROUTES)
@pytest.mark.parametrize("polish", [True, False])
def test_bounds_hold_exactly_and_the_others_to_rounding(backend, form, polish):
    constraints = [
        Bounds([0, 0, 0.1, -1], [0.7, 1, 0.1, 1]),
        LinearConstraint([1, 0, 0, 1], 0.9),
        ValueConstraint(X[:1] + 1, 2, 2),
    ]
    solution = solve(form(LeastSquares(X, Y, constraints=constraints)), backend, polish=polish)
    assert solution.status == "optimal" and solution.w[[0, 2]].tolist() == [0.7, 0.1]
    assert solution.w[0] + solution.w[3] >= 0.9 - 1e-13 and solution.predict(X[:1] + 1) == pytest.approx(2, abs=1e-12)


def test_a_multiplier_is_the_rate_at_which_the_optimum_rises():
    def fit(low=0.0, top=1.0, value=3.0):
        rows = [
            Bounds([-9, low, -9, -9]),
            LinearConstraint([3, 0, 3, 0], ub=3 * top),
            ValueConstraint(X[:2], 2 * value, of=[1, 1]),
        ]
        return solve(LeastSquares(X, Y, constraints=rows))

    solution, step = fit(), 1e-5
    rates = [
        (fit(**{name: at + step}).objective - fit(**{name: at - step}).objective) / (2 * step)
        for name, at in [("low", 0), ("top", 1), ("value", 3)]
    ]
    bounds, row, values = solution.multipliers
    assert [bounds[1], 3 * row[0], 2 * values[0]] == pytest.approx(rates, rel=1e-5)
    assert bounds[1] > 0 > row[0] and not bounds[[0, 2, 3]].any()


@UNCERTIFIED
@pytest.mark.parametrize("tilt", [1e-3, 1e-9, 1e-13, 1e-15])
def test_the_upper_bound_is_that_of_a_model_that_is_feasible(tilt):
    """w₁ = 1 exactly, although w = (1, 0) misses the second equality only by the tilt."""
    second = 1 + tilt
    rows = LinearConstraint([[1, 0], [1, second - 1]], [1, second], [1, second])
    problem = LeastSquares(np.zeros((2, 2)), [0, 0], constraints=rows)
    for solution in (solve(problem), certify(problem, w=[1, 0])):
        assert solution.certificate.dual <= 1 <= solution.certificate.primal
        assert verify(problem, solution).upper >= 1
    assert solve(problem).status == "optimal" or tilt < 1e-6


@UNCERTIFIED
def test_a_better_model_that_breaks_a_constraint_is_not_optimal():
    free = solve(LeastSquares(X, Y))
    for constraint in (Bounds(ub=free.w[0] - 1e-9), LinearConstraint(ONES, free.w.sum() + 1e-9)):
        problem = LeastSquares(X, Y, constraints=constraint)
        assert certify(problem, w=free.w, b=free.b).status == "inaccurate" and not verify(problem, free.model).holds
        assert certify(problem, w=solve(problem).w).status == "optimal"


@pytest.mark.parametrize(
    "constraints",
    [
        [LinearConstraint([ONES, 2 * ONES], [1, 2], [1, 2])],
        [LinearConstraint(ONES, 1), LinearConstraint(-ONES, -1)],
        [LinearConstraint([[1, 1, 0, 0], [0, 0, 1, 1], ONES], [0.5, 0.5, 1], [0.5, 0.5, 1])],
        [Bounds(0.25), LinearConstraint(ONES, ub=1)],
        [LinearConstraint(ONES, 1, 1), ValueConstraint(X[[0, 0, 1]], 0, of=np.diff(np.eye(3), axis=0))],
    ],
)
def test_constraints_that_repeat_each_other_or_leave_no_room_are_certified(constraints):
    problem = LeastSquares(X, Y, constraints=constraints)
    solution = solve(problem)
    assert solution.status == "optimal" and solution.w.sum() == pytest.approx(1) and verify(problem, solution).holds


def test_a_kernel_regression_is_monotone_on_a_fine_grid():
    x, grid = np.linspace(0, 6, 200)[:, None], np.linspace(0, 6, 700)[:, None]
    rising = ValueConstraint(grid, 0, of=np.diff(np.eye(700), axis=0))
    solution = solve(LeastSquares(x, x[:, 0] / 2 + np.sin(2 * x[:, 0]), C=50, kernel=RBF(1), constraints=rising))
    assert (
        solution.status == "optimal"
        and np.diff(solution.predict(grid)).min() > -16 * np.finfo(float).eps * np.abs(solution.model.coef).sum()
        and solution.multipliers[0].any()
    )


def assert_contradiction(error, constraints, kernel):
    """Σ multiplier·row is 0 for every model, and Σ multiplier·bound is positive."""
    points = np.vstack([one.X for one in constraints if isinstance(one, ValueConstraint)] + [np.zeros(4)])
    w, at_points, total = np.zeros(4), [], Fraction()
    for one, multipliers in zip(constraints, error.multipliers, strict=True):
        if isinstance(one, ValueConstraint):
            at_points += list(multipliers if one.of is None else multipliers @ one.of)
        else:
            w += multipliers if isinstance(one, Bounds) else multipliers @ one.A
        bounds = np.where(multipliers > 0, one.lb, np.where(multipliers < 0, one.ub, 0))
        total += sum(Fraction(a) * Fraction(bound) for a, bound in zip(multipliers, bounds, strict=True))
    coef = np.array([*at_points, 0])
    left = w + coef @ points if kernel == Linear() else kernel(points, points) @ coef
    assert total > 0 and np.abs(left).max() < 1e-14 and abs(coef.sum()) < 1e-14


CYCLE = np.roll(np.eye(3), 1, axis=1) - np.eye(3)
TALL = RANDOM.normal(size=(30, 4))


@pytest.mark.parametrize(
    ("kernel", "constraints", "named"),
    [
        (Linear(), [Bounds(0), LinearConstraint(ONES, ub=-1e-9)], [0, 1]),
        (Linear(), [Bounds(1), LinearConstraint(ONES, -1e6, 1e6), Bounds(ub=[5, 5, 0.5, 5])], [0, 2]),
        (Linear(), [LinearConstraint(TALL, 1)], [0]),
        (Linear(), [LinearConstraint(TALL[:5], 1, 1)], [0]),
        (Linear(), [LinearConstraint(np.zeros(4), 1)], [0]),
        (Linear(), [Bounds(0), ValueConstraint([0 * ONES, ONES], [1, -np.inf], [np.inf, 0])], [0, 1]),
        (RBF(1), [ValueConstraint(X[:3], 1), ValueConstraint(X[1:2], ub=0)], [0, 1]),
        (RBF(1), [ValueConstraint(X[:3], 0.1, of=CYCLE)], [0]),
    ],
)
def test_a_contradiction_is_named_and_proven(kernel, constraints, named):
    problem = SoftMargin(X, Y > 0, kernel=kernel, constraints=constraints)
    for call in (lambda: solve(problem, "cvxopt"), lambda: certify(problem, dual_coef=Y)):
        with pytest.raises(InfeasibleError) as caught:
            call()
        assert [k for k in range(3) if f"constraints[{k}]" in str(caught.value)] == named
        assert_contradiction(pickle.loads(pickle.dumps(caught.value)), constraints, kernel)


def test_a_hard_margin_can_be_part_of_the_contradiction():
    with pytest.raises(InfeasibleError, match="hard terms of the loss") as caught:
        solve(SoftMargin([[1.0], [-1.0]], [1, -1], C=np.inf, constraints=Bounds(ub=0.5)))
    assert caught.value.loss_multipliers.tolist() == [0.5, -0.5] and caught.value.multipliers[0].tolist() == [-1]


@UNCERTIFIED
@pytest.mark.parametrize("tilt", [1e-6, 1e-11, 2.0**-52])
def test_constraints_that_only_nearly_contradict_are_not_called_infeasible(tilt):
    rows = LinearConstraint([[1, 1, 0, 0], [-1, -1 - tilt, 0, 0]], 1)
    assert solve(LeastSquares(X, Y, constraints=rows), time_limit=2).status in ("optimal", "inaccurate")


def test_compare_reports_a_contradiction():
    problems = {
        "a": LeastSquares(X, Y, constraints=Bounds(0)),
        "b": LeastSquares(X, Y, constraints=LinearConstraint(TALL, 1)),
    }
    runs = svmqp.compare(problems, ["native"], forms="dual", repeats=1).to_frame()
    assert runs["status"].tolist() == ["optimal", "infeasible"]


@pytest.mark.parametrize(
    "more", [{"l1": 30.0, "constraints": Bounds(0)}, {"kernel": RBF(0.3), "constraints": ValueConstraint(X[:2] + 1, 5)}]
)
def test_both_model_formats_hold_what_the_constraints_add(more, tmp_path):
    solution = solve(problem := svmqp.EpsilonRegression(X + 5, Y, **more))
    for name in ("m.svmqp", "m.model"):
        save_model(solution, tmp_path / name)
        np.testing.assert_allclose(load_model(tmp_path / name).predict(X), solution.predict(X), atol=1e-10)
    assert json.loads(zipfile.ZipFile(tmp_path / "m.svmqp").read("header.json"))["version"] == 2
    assert verify(problem, load_model(tmp_path / "m.svmqp")).holds
    np.savetxt(tmp_path / "data.csv", np.column_stack([X + 5, Y]), delimiter=",")
    assert "fitted with constraints" in cli("verify", tmp_path / "m.svmqp", tmp_path / "data.csv").stderr


def test_the_sample_of_a_constrained_risk_still_loads():
    loaded = load_model(Path(__file__).parents[1] / "io" / "samples" / "risk-v2.svmqp")
    assert loaded.problem == "regularized-risk" and loaded.predict([[0.0, 7.0], [2.0, 0.0]]) == pytest.approx([2, 4])


def test_a_row_that_is_all_rounding_does_not_bind():
    convex = ValueConstraint(np.outer(np.linspace(0, 6, 11), ONES), 0, of=np.diff(np.eye(11), 2, axis=0))
    solution = solve(problem := LeastSquares(X, Y, constraints=convex))
    assert solution.w == pytest.approx(solve(LeastSquares(X, Y)).w) and verify(problem, solution).holds


def test_a_conflict_by_rounding_is_called_that():
    with pytest.raises(InfeasibleError, match="numbers were rounded"):
        solve(LeastSquares(X[:, :3], Y, constraints=[Bounds(0, 1 / 3), LinearConstraint([1, 1, 1], 1, 1)]))


def test_bounds_and_l1_on_wide_rows_take_few_iterations():
    wide = np.random.default_rng(0).normal(size=(40, 600))
    problem = SoftMargin(wide, wide[:, 0] > 0, l1=1, constraints=Bounds(0))
    solution = solve(problem, polish=False)
    assert solution.run.iterations < 30 and solution.objective == pytest.approx(solve(problem, "cvxopt").objective)
