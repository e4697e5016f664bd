"""`leave_one_out`: each row's coefficients are driven to 0, while the others stay optimal."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmqp.arrays import Index, Vector
from svmqp.dispatch.attempts import Clock
from svmqp.dispatch.progress import progress_line
from svmqp.errors import InvalidProblemError, NotCertifiedWarning
from svmqp.problems import HardMargin, Problem, SoftMargin
from svmqp.resources import batch_size, serial_blas, share
from svmqp.sensitivity.optimum import Optimum, checked_clock, most_followed, require_weighted_rows, solved
from svmqp.solution import Solution
from svmqp.solvers.tableau import Tableau

PIVOTS = 512  # for one row; with more, a solve is faster
NEIGHBOURS = 256, 2048  # held terms in a tableau: at first, and for the rows that moved others
MOST_LEFT_OUT = 1024  # further terms in one tableau
COARSEST = 1e-7  # of the scores; a row that rounding leaves in more doubt gets a solve
BATCH = 128  # rows that are checked at once, between two readings of the clock


def leave_one_out(
    problem: Problem, *, tol: float = 1e-6, time_limit: float | None = None, progress: bool = False
) -> Vector:
    """For each row i, f(x_i) of the optimum without that row: what n fits would give, from one.

    Parameters
    ----------
    problem : Problem
        A margin or a regression, without nu, `l1` or constraints.
    tol : float, default 1e-6
        The relative duality gap up to which a solve is `optimal`.
    time_limit : float, optional
        In seconds. Rows that are not done by then get NaN.
    progress : bool, default False
        Show a line of progress, if standard error is a terminal.

    Returns
    -------
    array of shape (n,)
        Where b is an interval, with its midpoint.

    Raises
    ------
    InvalidProblemError
        If an argument is wrong, or leaving a row out would leave one class.
    UnsupportedError
        If the problem is not served.

    Warns
    -----
    NotCertifiedWarning
        If the time ran out, or a solve is not `optimal`.
    """
    require_weighted_rows(problem, "leave_one_out")
    clock = checked_clock(tol, time_limit)
    with progress_line(progress) as show:
        found = LeftOut.of(problem, tol, clock, show)
    if missing := int(np.isnan(found.values).sum()):
        message = f"The time ran out with {missing} of {len(found.values)} rows to go, which are NaN. Raise time_limit."
        warnings.warn(message, NotCertifiedWarning, stacklevel=2)
    elif not found.gap <= tol:
        message = f"Not certified: the worst gap is {found.gap:.1e}. Standardise the features, lower C, or raise tol."
        warnings.warn(message, NotCertifiedWarning, stacklevel=2)
    return found.values


@dataclass(eq=False)
class LeftOut:
    """`solution` is that of all the rows. `gap` is its own or the worst of the `solves` that some rows needed."""

    problem: Problem
    solution: Solution
    tol: float
    clock: Clock
    values: Vector
    gap: float
    solves: int = 0

    @classmethod
    def of(
        cls,
        problem: Problem,
        tol: float,
        clock: Clock,
        show: Callable[[str], None] = lambda text: None,
        start: Solution | None = None,
    ) -> "LeftOut":
        if isinstance(problem, HardMargin):  # which has no weights to leave a row out by
            problem = SoftMargin(problem._workspace, problem.y, C=math.inf, intercept=problem.intercept)
        _require_company(problem)
        show("solving with all the rows")
        solution = solved(problem, tol, clock, start=start)
        found = cls(problem, solution, tol, clock, np.full(problem.X.shape[0], np.nan), solution.certificate.gap)
        if not clock.expired():
            with np.errstate(all="ignore"):
                found._fill(show)
        found.gap = math.inf if np.isnan(found.values).any() else found.gap
        return found

    @cached_property
    def _optimum(self) -> Optimum:
        return Optimum.of(self.problem, self.solution, self.tol, self.clock)

    @cached_property
    def _owners(self) -> Index:
        """The training row of each term."""
        return self._optimum.presolved.rows

    def _fill(self, show: Callable[[str], None]) -> None:
        optimum, values = self._optimum, self.values
        values[:] = self.solution.decision_values
        values[self._rows_that_matter()] = np.nan
        size, free, room = optimum.dual.size, int(optimum.is_free.sum()), most_followed()
        per_row = int(np.bincount(self._owners).max())
        for neighbours in NEIGHBOURS:
            near, rows = min(free + neighbours, (free + room) // 2, size), np.flatnonzero(np.isnan(values))
            step = len(rows) if near == size else min(room - near, MOST_LEFT_OUT) // per_row
            for first in range(0, len(rows), step) if step > 0 and near <= room else ():
                if not self.clock.expired():
                    self._follow(rows[first : first + step], optimum.nearest(near), show)
            if near == size:
                break
        for row in np.flatnonzero(np.isnan(values)).tolist():
            if not self.clock.expired():
                self._show(show)
                self._solve(row)

    def _rows_that_matter(self) -> Index:
        """Those with α > 0, and those with α = 0 that end the interval of b."""
        optimum = self._optimum
        dual, coef, matters = optimum.dual, optimum.coef, optimum.coef != 0
        if len(dual.totals):
            near = 4 * optimum.noise[1]
            matters[np.where(coef < dual.high - near, optimum.residual, np.inf).argmin()] = True
            matters[np.where(coef > dual.low + near, optimum.residual, -np.inf).argmax()] = True
        return np.unique(self._owners[matters])

    def _follow(self, rows: Index, near: Index, show: Callable[[str], None]) -> None:
        optimum = self._optimum
        chosen = np.union1d(near, np.flatnonzero(np.isin(self._owners, rows)))
        tableau = Tableau.of(optimum.dual.part(chosen), optimum.coef[chosen], optimum.residual[chosen])
        step = min(BATCH, batch_size(8 * optimum.dual.size))
        with serial_blas:
            for first in range(0, len(rows), step):
                if not self.clock.expired():
                    self._show(show)
                    self._batch(tableau, chosen[tableau.order], rows[first : first + step])

    def _batch(self, tableau: Tableau, terms: Index, rows: Index) -> None:
        optimum, is_out = self._optimum, self._owners[terms] == rows[:, None]
        coefs, arrived, still = np.empty(is_out.shape), np.zeros(len(rows), bool), np.zeros(len(terms))
        pivots = min(PIVOTS, max(4 * len(terms), 8))

        def drive(place: int) -> None:
            motion = tableau.follow(still, np.flatnonzero(is_out[place]), 1.0, optimum.noise, pivots)
            coefs[place], arrived[place] = motion.coefs[-1], motion.times[-1] == 1

        share(drive, range(len(rows)))
        is_moved = (is_out | (coefs != tableau.coef)).any(axis=0)
        moved, is_out = terms[is_moved], is_out[:, is_moved]
        coefs = np.where(is_out, 0.0, optimum.snapped(moved, coefs[:, is_moved]))
        residuals, dual = optimum.residuals(moved, coefs), optimum.dual
        ways = ~is_out & (coefs < dual.high[moved]), ~is_out & (coefs > dual.low[moved])
        holds, shifts = optimum.check(moved, coefs, residuals, ways, COARSEST)
        own = moved[is_out.argmax(axis=1)]
        values = residuals[np.arange(len(rows)), own] + shifts.sum(axis=1) - dual.linear[own]
        good = holds & arrived & np.isfinite(values)
        self.values[rows[good]] = values[good] + optimum.presolved.target_offset

    def _solve(self, row: int) -> None:
        weights = self.problem.weights.copy()
        weights[row] = 0
        solution = solved(self.problem.replace(weights=weights), self.tol, self.clock, start=self.solution)
        if solution.certificate.gap <= self.tol or not self.clock.expired():
            self.values[row], self.gap = solution.decision_values[row], max(self.gap, solution.certificate.gap)
            self.solves += 1

    def _show(self, show: Callable[[str], None]) -> None:
        show(f"leaving rows out: {np.isnan(self.values).sum():,} to go")


def _require_company(problem: Problem) -> None:
    used = np.flatnonzero(problem.weights)
    if len(used) < 2:
        raise InvalidProblemError("leave_one_out needs two rows with weight, and there is one.")
    for label in () if problem.classes is None else problem.classes.tolist():
        if len(rows := used[problem.y[used] == label]) == 1:
            raise InvalidProblemError(
                f"Row {rows[0]} is the only one of class {label!r}, so leaving it out would leave only one class."
            )
