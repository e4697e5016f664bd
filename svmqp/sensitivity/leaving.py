"""`leave_one_out`: each row's coefficients are driven to 0, while the others stay optimal."""

import math
import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from svmqp.arrays import EPS, Array, Index, Vector
from svmqp.caching import cached_property
from svmqp.deadline import Deadline
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualPoint
from svmqp.errors import InvalidProblemError, NotCertifiedWarning
from svmqp.problems import HardMargin, Problem, SoftMargin
from svmqp.problems.base import presolve
from svmqp.progress import announce, showing
from svmqp.resources import awaited, batch_size, serial_blas, share
from svmqp.results.solution import Solution, details
from svmqp.sensitivity.equations import count_unknowns
from svmqp.sensitivity.inexact import Inexact
from svmqp.sensitivity.optimum import TIE, Optimum
from svmqp.sensitivity.refinement import Refinement
from svmqp.sensitivity.serving import RESCALE, checked_deadline, most_followed, refusal, require_weighted_rows, solved
from svmqp.sensitivity.tableau import Tableau
from svmqp.text import listed

ACCURACY = 1e-6  # of the scores, or of the value itself if that is larger
PIVOTS = 512  # for one row; with more, a solve is faster
NEIGHBOURS = 256, 2048  # held terms in a tableau: at first, and for the rows that moved others
MOST_LEFT_OUT = 1024  # further terms in one tableau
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
        The relative duality gap up to which a solve is `optimal`. If it is above 1e-6, it is also the accuracy.
    time_limit : float, optional
        In seconds. Rows that are not done by then get NaN.
    progress : bool, default False
        Show progress on standard error.

    Returns
    -------
    array of shape (n,)
        Each within 1e-6 of the size of the scores, or of its own. Where b is an interval, with its midpoint.

    Raises
    ------
    InvalidProblemError
        If an argument is wrong, or leaving a row out would leave one class.
    UnsupportedError
        If the problem is not served, or float64 cannot give a value that accuracy.

    Warns
    -----
    NotCertifiedWarning
        If the time ran out, or a solve is not `optimal`.
    """
    require_weighted_rows(problem, "leave_one_out")
    deadline = checked_deadline(tol, time_limit)
    with showing(progress):
        found = LeftOut.of(problem, tol, deadline)
    if found.doubtful:
        rows = listed(sorted(found.doubtful), 5)
        raise refusal(problem, "leave_one_out", f"float64 cannot pin down f without the row(s) {rows}. {RESCALE}")
    if missing := int(np.isnan(found.values).sum()):
        message = f"The time ran out with {missing} of {len(found.values)} rows to go, which are NaN. Raise time_limit."
        warnings.warn(message, NotCertifiedWarning, stacklevel=2)
    elif not found.gap <= tol:
        message = f"Not certified: the worst gap is {found.gap:.1e}. Standardise the features, lower C, or raise tol."
        warnings.warn(message, NotCertifiedWarning, stacklevel=2)
    return found.values


@dataclass(eq=False)
class LeftOut:
    """`solution` is that of all the rows. `gap` is its own or the worst of the `solves` that some rows needed.

    The values of the `doubtful` rows are those of a solve, with an error that may be beyond the accuracy.
    """

    problem: Problem
    solution: Solution
    tol: float
    deadline: Deadline
    values: Vector
    gap: float
    solves: int = 0
    doubtful: set[int] = field(default_factory=set)

    @classmethod
    def of(
        cls,
        problem: Problem,
        tol: float,
        deadline: Deadline,
        start: Solution | None = None,
    ) -> "LeftOut":
        if isinstance(problem, HardMargin):  # which has no weights to leave a row out by
            problem = SoftMargin(problem._workspace, problem.y, C=math.inf, intercept=problem.intercept)
        _require_company(problem)
        announce("solving with all the rows")
        solution = solved(problem, tol, deadline, start=start)
        found = cls(problem, solution, tol, deadline, np.full(problem.X.shape[0], np.nan), solution.certificate.gap)
        if not deadline.expired():
            with np.errstate(all="ignore"), suppress(TimeoutError):
                awaited(found._fill, deadline)
        found = replace(found, values=found.values.copy(), doubtful=set(found.doubtful))  # its thread may still write
        found.gap = math.inf if np.isnan(found.values).any() else found.gap
        return found

    @cached_property
    def _presolved(self) -> Presolved:
        return presolve(self.problem)

    def _fill(self) -> None:
        whole = self._refined(self._presolved, self.solution)
        if whole is None and details(self.solution).polished:
            self.values[:] = self.solution.decision_values
            self.values[self._rows_that_matter(Optimum.at(self._presolved.dual, self._point))] = np.nan
        elif whole is not None and whole.holds:
            self._follow_all(whole)
        for row in np.flatnonzero(np.isnan(self.values)).tolist():
            if not self.deadline.expired():
                self._announce()
                self._solve(row)

    @property
    def _point(self) -> DualPoint:
        return DualPoint(details(self.solution).coef[self._presolved.used])

    def _refined(self, presolved: Presolved, solution: Solution) -> Refinement | None:
        """None if its equations are too many."""
        dual, coef = presolved.dual, details(solution).coef[presolved.used]
        free = int(np.count_nonzero((dual.low < coef) & (coef < dual.high)))
        fits = count_unknowns(dual, free) <= most_followed()
        return Refinement.of(presolved, solution, self.deadline) if fits else None

    def _keep(self, rows: Index, found: Inexact, level: float) -> None:
        """Those values that are accurate enough. None can be more so than its own last bits."""
        values = found.value + self._presolved.target_offset
        allowed = max(self.tol, ACCURACY) * (level + np.abs(found.value)) + 4 * EPS * np.abs(values)
        is_accurate = found.error <= allowed
        self.values[rows[is_accurate]] = values[is_accurate]

    def _follow_all(self, whole: Refinement) -> None:
        optimum, owners = whole.optimum, self._presolved.rows
        fitted, matter = whole.values(self._presolved.workspace.index), self._rows_that_matter(optimum)
        idle = np.delete(np.arange(len(self.values)), matter)
        self._keep(idle, fitted[idle], whole.level)
        size, free, room = optimum.dual.size, int(optimum.is_free.sum()), most_followed()
        per_row = int(np.bincount(owners).max())
        for neighbours in NEIGHBOURS:
            near, rows = min(free + neighbours, (free + room) // 2, size), matter[np.isnan(self.values[matter])]
            step = len(rows) if near == size else min(room - near, MOST_LEFT_OUT) // per_row
            for first in range(0, len(rows), step) if step > 0 and near <= room else ():
                if not self.deadline.expired():
                    self._follow(optimum, fitted, rows[first : first + step], optimum.nearest(near))
            if near == size:
                break

    def _rows_that_matter(self, optimum: Optimum) -> Index:
        """Those with α > 0, and those with α = 0 that end the interval of b."""
        dual, coef, matters = optimum.dual, optimum.coef, (optimum.coef != 0) | optimum.is_free
        if len(dual.totals):
            near = 4 * optimum.noise(np.arange(dual.size))[1]
            matters[np.where(coef < dual.high - near, optimum.residual, np.inf).argmin()] = True
            matters[np.where(coef > dual.low + near, optimum.residual, -np.inf).argmax()] = True
        return np.unique(self._presolved.rows[matters])

    def _follow(self, optimum: Optimum, fitted: Inexact, rows: Index, near: Index) -> None:
        chosen = np.union1d(near, np.flatnonzero(np.isin(self._presolved.rows, rows)))
        tableau = Tableau.of(optimum.dual.part(chosen), optimum.coef[chosen], optimum.residual[chosen])
        step = min(BATCH, batch_size(12 * optimum.dual.size))
        with serial_blas:
            for first in range(0, len(rows), step):
                if not self.deadline.expired():
                    self._announce()
                    some = rows[first : first + step]
                    changes = self._changes(optimum, tableau, chosen[tableau.order], some)
                    self._keep(some, fitted[some] + changes, optimum.level)

    def _changes(self, optimum: Optimum, tableau: Tableau, terms: Index, rows: Index) -> Inexact:
        """In f at each of these rows, as it is left out.

        The end point is optimal for targets that are moved by its violations. f at the row follows the target of each
        free term by the share of the row's coefficient that this term was taking over at the end.
        """
        dual, is_out = optimum.dual, self._presolved.rows[terms] == rows[:, None]
        coefs, rates = np.empty(is_out.shape), np.empty(is_out.shape)
        arrived, still, noise = np.zeros(len(rows), bool), np.zeros(len(terms)), optimum.noise(terms)
        pivots = min(PIVOTS, max(4 * len(terms), 8))

        def drive(place: int) -> None:
            motion = tableau.follow(still, np.flatnonzero(is_out[place]), 1.0, noise, pivots)
            coefs[place], rates[place], arrived[place] = motion.coefs[-1], motion.last_rates, motion.times[-1] == 1

        share(drive, range(len(rows)))
        handed_over = np.abs(is_out @ tableau.coef)
        shares = np.abs(rates) / np.where(handed_over > 0, handed_over, np.inf)[:, None]
        is_moved = (is_out | (coefs != tableau.coef)).any(axis=0)
        moved, is_out = terms[is_moved], is_out[:, is_moved]
        coefs = np.where(is_out, 0.0, optimum.snapped(moved, coefs[:, is_moved]))
        moves = optimum.score_changes(moved, coefs)
        ways = ~is_out & (coefs < dual.high[moved]), ~is_out & (coefs > dual.low[moved])
        shifts, violations, errors = optimum.check(moved, coefs, moves, ways)
        own = np.arange(len(rows)), moved[is_out.argmax(axis=1)]
        doubts = np.maximum(violations + errors, 0)
        worst = doubts.max(axis=1)
        error = (shares * doubts[:, terms]).sum(axis=1) + worst + errors[own] + _in_ends(violations, errors)
        holds = arrived & (worst <= TIE * optimum.level)
        return Inexact(moves[own] + shifts.sum(axis=1), np.where(holds, error, np.inf))

    def _solve(self, row: int) -> None:
        weights = self.problem.weights.copy()
        weights[row] = 0
        problem = self.problem.replace(weights=weights)
        solution = solved(problem, self.tol, self.deadline, start=self.solution)
        if self.deadline.expired():
            return
        self.gap, self.solves = max(self.gap, solution.certificate.gap), self.solves + 1
        presolved = presolve(problem)
        refined = self._refined(presolved, solution)
        if refined is not None and refined.holds:
            found = refined.values(presolved.workspace.index[[row]])
            offset = Inexact.exact(np.array(presolved.target_offset - self._presolved.target_offset))
            self._keep(np.array([row]), found + offset, refined.level)
        if np.isnan(self.values[row]):
            self.values[row] = solution.decision_values[row]
            if refined is not None or not (details(solution).polished and solution.certificate.gap <= self.tol):
                self.doubtful.add(row)

    def _announce(self) -> None:
        announce(f"leaving rows out: {np.isnan(self.values).sum():,} to go")


def _in_ends(violations: Array, errors: Array) -> Vector:
    """The error of b at each point: that of the terms that may end its interval."""
    could_end = violations + errors >= (violations - errors).max(axis=1, keepdims=True)
    return np.max(errors, axis=1, where=could_end, initial=0)


def _require_company(problem: Problem) -> None:
    used = np.flatnonzero(problem.weights)
    if len(used) < 2:
        raise InvalidProblemError("leave_one_out needs two rows with weight, and there is one.")
    for label in () if problem.classes is None else problem.classes.tolist():
        if len(rows := used[problem.y[used] == label]) == 1:
            raise InvalidProblemError(
                f"Row {rows[0]} is the only one of class {label!r}, so leaving it out would leave only one class."
            )
