"""States a problem with one loss on each row to the checker, and gathers the hints that it will check."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.arrays import Vector, sums_by
from svmqp.dispatch import solve_quietly
from svmqp.errors import SvmqpError
from svmqp.postprocess.floor import without_dust
from svmqp.problems import EpsilonRegression, NuMargin, NuRegression, OneClass, Problem
from svmqp.problems.classification import HardMargin, SoftMargin
from svmqp.problems.residuals import HuberRegression, LeastSquares, QuantileRegression
from svmqp.results.solution import Solution, details
from svmqp.verification.checker import bounds

KINDS: dict[Any, str] = {  # by `dual`, since a subclass with its own states another problem
    HardMargin.dual: "margin",
    SoftMargin.dual: "margin",
    NuMargin.dual: "nu-margin",
    OneClass.dual: "one-class",
    EpsilonRegression.dual: "tube",
    NuRegression.dual: "nu-tube",
    QuantileRegression.dual: "tube",
    HuberRegression.dual: "tube",
    LeastSquares.dual: "tube",
}


class RowsProof:
    """The bounds on one problem. `coef` is the model's, for each point."""

    def __init__(self, problem: Problem, fitted: Any, points: Any, coef: Vector, hint: Any) -> None:
        self._problem, self._fitted, self._coef = problem, fitted, coef
        n, extra = problem.X.shape[0], len(coef) - problem.X.shape[0]
        y = np.ones(n) if problem.y is None else getattr(problem, "signs", problem.y)
        self._statement = bounds.Statement(
            KINDS[type(problem).dual],
            points,
            y.tolist() + [1.0] * extra,
            problem.weights.tolist() + [0.0] * extra,
            problem.intercept,
            hint=hint,
            **{name: getattr(problem, name) for name in ("C", "nu", "epsilon") if hasattr(problem, name)},
            **_shape_of_loss(problem),
        )

    def upper(self, model: bounds.Function) -> float:
        return bounds.upper_bound(self._statement, replace(model, level=_level(self._problem, self._fitted)))

    def lower_bounds(self, model: bounds.Function, solves: bool) -> Iterator[tuple[float, float]]:
        """Each with the floor of the gap."""
        statement, count = self._statement, len(self._coef)
        for hint in _hints(self._problem, self._fitted, self._coef, solves and statement.defect is not None):
            multipliers = bounds.Multipliers(*(np.pad(part, (0, count - len(part))).tolist() for part in hint))
            yield bounds.lower_bound(statement, multipliers), bounds.gap_floor(statement, model, multipliers)


def _level(problem: Problem, fitted: Any) -> float | None:
    """A solution's own ρ or ε."""
    if not isinstance(fitted, Solution):
        return None
    return fitted.rho if isinstance(problem, NuMargin) else fitted.epsilon


def _shape_of_loss(problem: Problem) -> dict[str, Any]:
    if isinstance(problem, QuantileRegression):
        return {"quantile": problem.quantile}
    if isinstance(problem, HuberRegression | LeastSquares):
        return {"stiffness": 1, "reach": problem.delta if isinstance(problem, HuberRegression) else math.inf}
    is_squared = isinstance(problem, SoftMargin) and problem.loss == "squared_hinge" and math.inf > problem.C
    return {"stiffness": 2, "reach": math.inf} if is_squared else {}


def _hints(problem: Problem, fitted: Any, coef: Vector, solves: bool) -> Iterator[tuple[Vector, Vector]]:
    """Multipliers for the lower bound, and their room, for each row: the model's own, and then those of a solve."""
    n, terms = problem.X.shape[0], problem.dual()

    def by_row(coef: Vector) -> tuple[Vector, Vector]:
        room = np.zeros(n)
        np.maximum.at(room, terms.rows, np.minimum(coef - terms.low, terms.high - coef))
        return sums_by(terms.rows, coef, n), room

    def of(solution: Solution) -> Iterator[tuple[Vector, Vector]]:
        yield by_row(details(solution).coef)
        if not np.array_equal(clean := without_dust(details(solution).coef), details(solution).coef):
            yield by_row(clean)

    if isinstance(fitted, Solution) and len(details(fitted).coef) == len(terms.rows):
        yield from of(fitted)
    else:
        own = coef[terms.rows] * (problem._scale_of(coef[:n]) or 1.0)
        yield by_row(np.where(own * terms.sides >= 0, own, 0.0))
    if solves:
        with suppress(SvmqpError):
            yield from of(solve_quietly(problem, tol=1e-9))
