"""A certified, polished optimum, and the check of points that were derived from it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import EPS, Array, Index, Vector
from svmqp.certificate.bounds import Bounds, compute_bounds
from svmqp.dispatch.attempts import Clock, SolveOptions
from svmqp.dispatch.driver import SolveJob, solve_many
from svmqp.dispatch.polishing import polished
from svmqp.dual.intercepts import midpoints, residuals_at_best_intercepts
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.errors import InvalidProblemError, UnsupportedError
from svmqp.problems import Problem
from svmqp.resources import batch_size, memory_budget, over_budget
from svmqp.solution import Solution
from svmqp.solvers.tableau import MATRICES

# Shares of the size of the scores, or of the coefficients.
NOISE = 1e-12  # a change of class that would matter less than this is not made
ACCURACY = 1e-9  # to which a derived point must meet the optimality conditions
MOST_FOLLOWED = 6000  # terms in a tableau; each of its steps then takes about a second


def require_plain(problem: Any, call: str) -> DualProblem:
    """Its dual, if the terms are on training rows and the kernel has a certificate."""
    if not isinstance(problem, Problem):
        raise InvalidProblemError(f"{call} takes a problem such as SoftMargin, not {type(problem).__name__}.")
    if not problem.kernel.convex:
        raise refusal(problem, call, f"the kernel {problem.kernel} is not semidefinite, so it has no certified optimum")
    if not problem._is_plain:
        reason = "l1 or constraints" if getattr(problem, "l1", 0) or getattr(problem, "constraints", ()) else "terms"
        raise refusal(problem, call, f"it has {reason} that do not belong to one training row each")
    return problem.dual()


def require_weighted_rows(problem: Any, call: str) -> None:
    """Each row's loss must be its own, times its weight."""
    if require_plain(problem, call).totals.any():
        raise refusal(problem, call, "nu ties the multipliers of all the rows together")
    if problem.kind is None:
        raise refusal(problem, call, "svmqp cannot tell how a problem of your own depends on its rows and settings")


def refusal(problem: Problem, call: str, reason: str) -> UnsupportedError:
    return UnsupportedError(f"{call} cannot serve this {type(problem).__name__}: {reason}.")


def most_followed() -> int:
    return min(MOST_FOLLOWED, math.isqrt(int(min(memory_budget(), 2.0**60)) // 8 // MATRICES))


def require_room(problem: Problem, call: str, terms: int) -> None:
    """For the matrices of so many terms, which are free or nearly so."""
    if reason := over_budget(MATRICES * terms**2):
        raise refusal(problem, call, f"with {terms:,} rows on or near the margin {reason}")
    if terms > MOST_FOLLOWED:
        raise refusal(problem, call, f"{terms:,} rows are on or near the margin, and the limit is {MOST_FOLLOWED:,}")


def checked_clock(tol: float, time_limit: float | None) -> Clock:
    """It starts now. Both arguments are checked as `solve` checks them."""
    return Clock(SolveOptions(tol, time_limit=time_limit).time_limit)


def solved(problem: Problem, tol: float, clock: Clock, **start: Any) -> Solution:
    left = clock.left()
    job = SolveJob(problem, SolveOptions(tol, time_limit=left if math.isfinite(left) else None), **start)
    return next(solve_many([job], "auto"))


class Checked(NamedTuple):
    """For each of some points: whether it meets the optimality conditions, and by how much each b must move."""

    holds: Array
    shifts: Array


@dataclass(frozen=True, eq=False)
class Optimum:
    """`dual`, `coef` and `residual` may be those of merged duplicates. The residual has the ridge's part."""

    bounds: Bounds
    dual: DualProblem
    coef: Vector
    residual: Vector

    @classmethod
    def polishing(cls, presolved: Presolved, coef: Vector, tol: float, clock: Clock) -> "Optimum":
        bounds = polished(compute_bounds(presolved, DualPoint(coef)), tol, clock.expired)
        dual, coef, w = presolved.dual, bounds.point.coef, bounds.point.w
        # Not the certificate's own residuals: it may enlarge the model, to keep rounding out of the margin.
        scores = dual.gram.matvec(dual.by_row(coef)) if w is None else dual.gram.features.scores(w)[0]
        residual = residuals_at_best_intercepts(dual, scores[dual.rows] + dual.linear)
        return cls(bounds, dual, coef, residual + dual.ridge * coef)

    @classmethod
    def of(cls, problem: Problem, solution: Solution, tol: float, clock: Clock) -> "Optimum":
        presolved = problem._presolve()
        return cls.polishing(presolved, solution._coefficients[presolved.used], tol, clock)

    @property
    def presolved(self) -> Presolved:
        return self.bounds.primal.presolved

    @cached_property
    def is_free(self) -> Array:
        return (self.dual.low < self.coef) & (self.coef < self.dual.high)

    @cached_property
    def level(self) -> float:
        """The size of the scores: that of p, unless C is so small that they cannot reach it."""
        size = float(np.abs(self.dual.linear).max()) or math.inf
        return min(size, float(np.abs(self.coef) @ self.dual.gram.diagonal[self.dual.rows])) or min(size, 1.0)

    @cached_property
    def rounding(self) -> float:
        """Of a residual that is about 0."""
        linear = np.abs(self.dual.linear).max()
        return 4 * float(self.bounds.primal.normal.typical_error.max()) + 16 * EPS * float(linear)

    @cached_property
    def noise(self) -> tuple[float, float]:
        """Of a residual, and of a coefficient."""
        sizes = np.abs(self.coef)
        return NOISE * self.level + self.rounding, NOISE * float(sizes.max()) + 4 * EPS * float(sizes.sum())

    def nearest(self, count: int) -> Index:
        """So many terms: the free ones, one of each group, and then those whose residuals are nearest 0."""
        distance = np.where(self.is_free, -1.0, np.abs(self.residual))
        for members in self.dual.members:
            distance[np.arange(len(distance))[members][distance[members].argmin()]] = -1
        return np.sort(np.argsort(distance, kind="stable")[:count])

    def snapped(self, terms: Index, coefs: Array) -> Array:
        """Points × terms, within the bounds, and on them wherever only noise would keep them off."""
        low, high, start = self.dual.low[terms], self.dual.high[terms], self.coef[terms]
        near = np.minimum(4 * self.noise[1], (high - low) / 4)
        snapped = np.where(coefs < low + near, low, np.where(coefs > high - near, high, coefs))
        return np.where(coefs == start, start, snapped)

    def residuals(self, terms: Index, coefs: Array) -> Array:
        """Afresh, points × all terms, where only these terms have other coefficients. b stays as it was."""
        dual, changes = self.dual, coefs - self.coef[terms]
        found, step = np.empty((len(coefs), dual.size)), batch_size(2 * len(terms))
        for first in range(0, dual.size, step):
            part = slice(first, first + step)
            found[:, part] = changes @ dual.gram.block(dual.rows[terms], dual.rows[part])
        found += self.residual
        if dual.has_ridge:
            found[:, terms] += changes * dual.ridge[terms]
        return found

    def check(
        self, terms: Index, coefs: Array, residuals: Array, ways: tuple[Array, Array], coarsest: float
    ) -> Checked:
        """`ways` are points × `terms`, and say whether each can rise and fall. The others stay as at the optimum.

        At an optimum no residual is negative where c can rise, and none positive where it can fall. That leaves each
        b an interval, whose midpoint is taken. Rounding may widen the tolerance up to the share `coarsest`.
        """
        dual, changes = self.dual, coefs - self.coef[terms]
        in_changes = 16 * EPS * (np.abs(changes) @ dual.magnitudes[terms]) * dual.magnitudes.max()
        (can_rise, can_fall), widest = ways, coarsest * max(self.level, float(np.abs(dual.linear).max()))
        tolerance = ACCURACY * self.level + np.minimum(4 * self.rounding + in_changes, widest)
        holds, shifts = np.ones(len(coefs), bool), np.zeros((len(coefs), len(dual.totals)))
        own, is_other = residuals[:, terms], np.ones(dual.size, bool)
        is_other[terms] = False
        for group in np.unique(dual.group):
            inside, others = dual.group[terms] == group, is_other & (dual.group == group)
            least = np.where(can_rise & inside, own, np.inf).min(axis=1, initial=np.inf)
            most = np.where(can_fall & inside, own, -np.inf).max(axis=1, initial=-np.inf)
            least = np.minimum(least, residuals[:, others & (self.coef < dual.high)].min(axis=1, initial=np.inf))
            most = np.maximum(most, residuals[:, others & (self.coef > dual.low)].max(axis=1, initial=-np.inf))
            if group < 0:
                holds &= np.maximum(most, -least) <= tolerance
                continue
            is_balanced = np.abs(changes @ inside) <= ACCURACY * np.abs(self.coef).max() + 4 * self.noise[1]
            holds &= (most - least <= 2 * tolerance) & is_balanced
            shifts[:, group] = -midpoints(np.column_stack([most, least]))
        return Checked(holds, shifts)
