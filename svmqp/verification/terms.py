"""States a problem with losses or constraints to the checker, from its arguments and not from its dual."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from svmqp.arrays import Data, Vector, stacked
from svmqp.deadline import NEVER
from svmqp.dispatch import solve_quietly
from svmqp.dual.problem import DualPoint
from svmqp.errors import SvmqpError, UnsupportedError
from svmqp.postprocess.bounds import compute_bounds, sharpened
from svmqp.problems import EpsilonRegression, HuberRegression, QuantileRegression, Ranking, RegularizedRisk, SoftMargin
from svmqp.problems.base import presolve
from svmqp.resources import over_budget
from svmqp.results.solution import Solution, details
from svmqp.verification.checker import terms as checker
from svmqp.verification.checker.bounds import Function, exact

DOUBLES_A_TERM = 300  # its rationals and dictionaries


def all_points(problem: Any) -> Data:
    """The training rows, and then the points of each constraint."""
    return stacked([problem.X, *(one.points for one in getattr(problem, "_constraints", ()) if one.points is not None)])


class TermsProof:
    """The bounds on one problem. The hints come from the solution if there is one, and then from a solve."""

    def __init__(self, problem: Any, fitted: Any, points: Any, count: int, hint: Any, tol: float) -> None:
        self._problem, self._fitted, self._tol = problem, fitted, tol
        terms = problem._count if isinstance(problem, Ranking) else problem.dual().size
        if reason := over_budget(DOUBLES_A_TERM * terms):
            raise UnsupportedError(f"The proof on {terms:,} terms is refused: {reason}.")
        self._terms = checker.Terms(
            points, count, [*_losses(problem), *_others(problem)], hint, getattr(problem, "l2", 1.0)
        )

    def upper(self, model: Function) -> float:
        return checker.upper_bound(self._terms, model, map(self._feasible, self._solutions()))

    def lower_bounds(self, model: Function, solves: bool) -> Iterator[tuple[float, float]]:
        """Each with the floor of the gap."""
        floor = self._presolved.stated.gap_floor or 0.0
        floor = floor if floor and model.is_constant and checker.has_zero_optimum(self._terms) else 0.0
        for solution in self._solutions(solves):
            stated, coef = self._presolved.stated, self._coefficients(solution)
            room = np.minimum(coef - stated.low, stated.high - coef)
            multipliers = coef if stated._sources is None else coef / stated._sources.gains
            yield checker.lower_bound(self._terms, multipliers.tolist(), room.tolist()), floor

    @cached_property
    def _presolved(self) -> Any:
        return presolve(self._problem)

    @cached_property
    def _solved(self) -> Solution | None:
        with suppress(SvmqpError):
            return solve_quietly(self._problem, tol=1e-9)
        return None

    def _solutions(self, solves: bool = True) -> Iterator[Solution]:
        fitted = self._fitted
        if isinstance(fitted, Solution) and len(self._coefficients(fitted)) == self._presolved.stated.size:
            yield fitted
        if solves and self._solved is not None:
            yield self._solved

    def _coefficients(self, solution: Solution) -> Vector:
        """A long ranking lists only the pairs near its margin."""
        problem, n = self._problem, len(solution.decision_values)
        if solution.pairs is None or not isinstance(problem, Ranking) or n != problem.X.shape[0]:
            return details(solution).coef
        above, below = problem._listed().T
        coef = problem.C * (solution.decision_values[above] - solution.decision_values[below] < 1)
        coef[np.searchsorted(above * n + below, solution.pairs @ [n, 1]) % len(coef)] = solution.alpha
        return coef

    def _feasible(self, solution: Solution) -> checker.Nearby:
        presolved, plane = self._presolved, solution.model.plane
        has_w = plane is not None and presolved.workspace.is_explicit and len(plane.w) == presolved.dual.gram.width
        point = DualPoint(presolved.from_stated(details(solution).coef), np.array(plane.w) if plane and has_w else None)
        bounds = sharpened(compute_bounds(presolved, point), self._tol, NEVER)
        primal, held, pinned = bounds.primal, set[int](), set[int]()
        if (feasible := bounds.feasible) is not None:
            primal, held = feasible.primal, set(feasible.held.tolist())
            pinned = set(presolved.numbers[feasible.pinned].tolist())
        if primal.normal.w is not None:
            model = Function([], primal.offset, (primal.normal.w.tolist(), presolved.dual.gram.centre.tolist()))
        else:
            coef = presolved.at_points(primal.normal.coef)
            model = Function([(int(i), float(coef[i])) for i in np.flatnonzero(coef)], primal.offset)
        return checker.Nearby(model, held, pinned)


def _rows(A: Data | None, count: int, first: int = 0) -> list[dict[int, float]]:
    """Those of a CSR array, or of the identity of that size, with the columns counted from `first`."""
    if A is None:
        return [{first + i: 1.0} for i in range(count)]
    parts = (slice(A.indptr[i], A.indptr[i + 1]) for i in range(A.shape[0]))
    return [dict(zip((first + A.indices[part]).tolist(), A.data[part].tolist(), strict=True)) for part in parts]


def _losses(problem: Any) -> Iterator[checker.Term]:
    n = problem.X.shape[0]
    if isinstance(problem, Ranking):
        for i, j in problem._listed().tolist():
            yield checker.term({i: 1.0, j: -1.0}, False, False, 1.0, 0.0, problem.C)
    elif isinstance(problem, RegularizedRisk):
        for loss in problem.losses:
            rows = _rows(loss.of, n)
            numbers = (np.broadcast_to(part, len(rows)) for part in (loss.target, loss.low, loss.high, loss.ridge))
            for row, *own in zip(rows, *numbers, strict=True):
                yield checker.term(row, False, problem.intercept, *own)
    else:
        for side in (1, -1) if isinstance(problem, EpsilonRegression) else (0,):
            for i in range(n):
                yield checker.term({i: 1.0}, False, problem.intercept, *_named_loss(problem, i, side))


def _named_loss(problem: Any, i: int, side: int) -> tuple[Any, Any, Any, Any]:
    """The target, the bounds and the ridge of row i, or of that side of its tube."""
    if not problem.weights[i]:
        return 0.0, 0.0, 0.0, 0.0
    C: Any = math.inf if math.inf == problem.C else exact(problem.C) * exact(problem.weights[i])
    if isinstance(problem, SoftMargin):
        sign, is_squared = problem.signs[i], problem.loss == "squared_hinge" and math.inf > problem.C
        cap, target = math.inf if is_squared else C, sign * (1.0 if problem.margins is None else problem.margins[i])
        return target, 0.0 if sign > 0 else -cap, cap if sign > 0 else 0.0, 1 / (2 * C) if is_squared else 0.0
    y = exact(problem.y[i])
    if isinstance(problem, EpsilonRegression):
        return y - side * exact(problem.epsilon), 0.0 if side > 0 else -C, C if side > 0 else 0.0, 0.0
    if isinstance(problem, QuantileRegression):
        return y, (exact(problem.quantile) - 1) * C, exact(problem.quantile) * C, 0.0
    cap = exact(problem.delta) * C if isinstance(problem, HuberRegression) else math.inf
    return y, -cap, cap, 1 / C


def _others(problem: Any) -> Iterator[checker.Term]:
    """The L1 penalty and the constraints, in the order of the dual's terms, which the hints follow."""
    if isinstance(problem, Ranking):
        return
    n, d = problem.X.shape
    for row in _rows(None, d) if problem.l1 else ():
        yield checker.term(row, True, False, 0.0, -problem.l1, problem.l1)
    count = n
    for on_w, A, points, lb, ub in problem._constraints:
        rows = _rows(A, len(lb), 0 if points is None else count)
        count += 0 if points is None else points.shape[0]
        for i in np.flatnonzero(lb > -np.inf):
            yield checker.term(rows[i], on_w, problem.intercept, lb[i], -math.inf if lb[i] == ub[i] else 0.0, math.inf)
        for i in np.flatnonzero((ub < np.inf) & (lb != ub)):
            yield checker.term(rows[i], on_w, problem.intercept, ub[i], -math.inf, 0.0)
