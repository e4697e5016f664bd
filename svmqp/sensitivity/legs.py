"""The walk along the path in C. A leg starts from a certified optimum, and follows it through some hundred pivots.

With c and the residuals in units of C, the bounds stand still and the linear terms shrink as 1 / C. So in the time
t = 1 − C₀ / C of a leg that starts at C₀, the scaled coefficients are piecewise linear.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Array, Index, Vector
from svmqp.deadline import Deadline
from svmqp.dispatch.starts import Reached
from svmqp.dual.duplicates import MergedDuplicates
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.postprocess.bounds import Bounds, compute_bounds
from svmqp.postprocess.polishing import polished
from svmqp.problems import Problem
from svmqp.problems.base import presolve
from svmqp.resources import batch_size
from svmqp.results.solution import details
from svmqp.sensitivity.equations import has_few_features
from svmqp.sensitivity.optimum import TIE, Optimum
from svmqp.sensitivity.refinement import Refinement
from svmqp.sensitivity.serving import most_followed, require_room, solved
from svmqp.sensitivity.tableau import Tableau

PIVOTS = 256  # in a leg; each costs a pass over all those before it
NEIGHBOURS = 384  # held terms that a leg watches at first, which is as many as it is likely to need
LONGEST = 0.9  # time of a leg: C grows tenfold
ACCURACY = 1e-9  # of the scores: to this a stretch must meet the optimality conditions, beyond their rounding
COARSEST = 1e-5  # the same for that rounding, where there are no features to check a stretch in
PLACED = 1e-7  # relative: a stretch that is solved afresh must hold up to this near the C at each of its ends
CREEPING = 0.01  # a leg that reaches neither this time nor a change of class has stalled
MOST_STALLS = 12  # in a row, after which a solve leaps ahead wherever a leg gains less
LEAPS = 1e-9, 0.05  # relative: the first leap, and the longest that tenfold growth reaches


@dataclass(frozen=True, eq=False)
class Leg(Stored):
    """c / |largest bound| of the merged terms at `Cs`: `start` for all, and `shares` for those that `moved`.

    A leg that is not `followed` is a leap, in which nothing is known but the start.
    """

    Cs: Vector
    start: Vector
    moved: Index
    shares: Array
    followed: bool = True

    def at(self, C: float) -> Vector:
        shares = self.start.copy()
        last = int(np.clip(np.searchsorted(self.Cs, C), 1, len(self.Cs) - 1))
        first_C, last_C = self.Cs[last - 1 : last + 1]
        way = (1 - first_C / C) / (1 - first_C / last_C) if last_C > first_C else 0.0
        before, after = self.shares[last - 1 : last + 1]
        shares[self.moved] = after if way >= 1 else before + way * (after - before)
        return shares


def coefficients(presolved: Presolved, shares: Vector) -> Vector:
    """Of the presolved terms, from the shares of the merged ones."""
    merged = MergedDuplicates(presolved.dual)
    dual, coef = merged.dual, shares * merged.dual.caps
    for bound in (dual.low, dual.high):
        coef = np.where(np.isclose(coef, bound, rtol=1e-14, atol=0), bound, coef)
    return merged.split(coef)


class Walk:
    """`gap` is the worst that a leg has started from."""

    def __init__(self, problem: Problem, tol: float, deadline: Deadline) -> None:
        self.problem, self.tol, self.deadline, self.gap = problem, tol, deadline, 0.0
        self.first = presolve(problem)
        self._length, self._neighbours = LONGEST, NEIGHBOURS

    def legs(self, C: float, C_max: float) -> Iterator[Leg]:
        shares, stalls, leap = None, 0, LEAPS[0]
        while not self.deadline.expired():
            bounds = self._start(C, shares)
            if self.deadline.expired():
                return
            self.gap = max(self.gap, bounds.gap)
            try:
                with self.deadline.enforced():
                    leg, stalled = self._leg(bounds, C, C_max)
            except TimeoutError:
                return
            stalls, leap = (stalls + 1, leap) if stalled else (0, LEAPS[0])
            if stalls > MOST_STALLS and leg.Cs[-1] < min(C * (1 + leap), C_max):
                Cs = np.array([C, min(C * (1 + leap), C_max)])
                leg = Leg(Cs, leg.start, np.empty(0, np.intp), np.empty((2, 0)), followed=False)
                self._length = 4 * leap
            leap = min(10 * leap, LEAPS[1]) if stalls > MOST_STALLS else leap
            if len(leg.Cs) > 1:
                yield leg
                C, shares = float(leg.Cs[-1]), leg.at(leg.Cs[-1])
                if C_max <= C:
                    return
            else:
                shares = leg.start

    def _start(self, C: float, shares: Vector | None) -> Bounds:
        """Polishing takes away the drift of the last leg. Where that is not certified, a solve takes over."""
        problem = self.problem.replace(C=C)
        presolved, reached = presolve(problem).on(self.first.dual.gram), None

        def finished(coef: Vector) -> Bounds:
            return polished(compute_bounds(presolved, DualPoint(coef)), self.tol, self.deadline)

        if shares is not None:
            bounds = finished(coefficients(presolved, shares))
            if bounds.gap <= self.tol and bounds.point.exact:
                return bounds
            reached = Reached(presolved.by_term(bounds.point.coef))
        return finished(details(solved(problem, self.tol, self.deadline, reached)).coef[presolved.used])

    def _leg(self, bounds: Bounds, C: float, C_max: float) -> tuple[Leg, bool]:
        """As far as it passes the check, and whether it has stalled."""
        merged = MergedDuplicates(bounds.primal.presolved.dual)
        dual = merged.dual
        optimum = Optimum.at(
            dual, replace(bounds.point, coef=np.clip(merged.merge(bounds.point.coef), dual.low, dual.high))
        )
        free, whole = int(optimum.is_free.sum()), 1 - C / C_max
        require_room(self.problem, "exact_path", min(free + 8, dual.size))
        chosen = optimum.nearest(max(min(free + self._neighbours, most_followed()), free + 8))
        tableau = Tableau.of(optimum.dual.part(chosen), optimum.coef[chosen], optimum.residual[chosen])
        end, pivots = min(self._length, LONGEST, whole), max(min(PIVOTS, batch_size(12 * dual.size)), 4)
        noise = optimum.noise(chosen[tableau.order])
        times, coefs, _ = tableau.follow(tableau.rates(-tableau.dual.linear), chosen[:0], end, noise, pivots)
        is_moved = (coefs != coefs[0]).any(axis=0)
        moved = chosen[tableau.order][is_moved]
        coefs = optimum.snapped(moved, coefs[:, is_moved])
        good = self._good_stretches(dual, optimum, moved, times, coefs)
        failed = good < len(times) - 1 or (not good and whole > 0)
        if failed and good <= 1:
            self._length = max(times[min(good + 1, len(times) - 1)] / 4, LEAPS[0])
            self._neighbours = min(2 * self._neighbours, most_followed())
        else:
            self._length, self._neighbours = 4 * min(self._length, 1), max(self._neighbours // 2, NEIGHBOURS)
        times, coefs = times[: good + 1], coefs[: good + 1]
        stalled = times[-1] < CREEPING and (not good or (good == 1 and times[-1] == end))
        if good > 1 and times[-1] < end:  # the next leg then starts clear of any change of class
            times[-1], coefs[-1] = times[-2:].mean(), coefs[-2:].mean(axis=0)
        Cs = np.where(times < whole, np.minimum(C / (1 - times), C_max), C_max)
        if not whole > 0:
            Cs, coefs = np.array([C, C_max]), coefs[[0, 0]]
        return Leg(Cs, optimum.coef / dual.caps, moved, coefs / dual.caps[moved]), stalled

    def _good_stretches(self, dual: DualProblem, optimum: Optimum, moved: Index, times: Vector, coefs: Array) -> int:
        """How many pass before one fails. The conditions are linear along a stretch, so its two ends decide.

        Σcφ rounds too coarsely to judge them where a feature is large. The stretch is then solved afresh, with w.
        """
        moves = optimum.score_changes(moved, coefs) - times[:, None] * optimum.dual.linear
        middles, levels = (coefs[:-1] + coefs[1:]) / 2, optimum.level * (1 - times[1:, None])
        ways = middles < dual.high[moved], middles > dual.low[moved]
        can_refine, holds = has_few_features(dual.gram), np.ones(len(middles), bool)
        for end in (slice(-1), slice(1, None)):
            _, violations, errors = optimum.check(moved, coefs[end], moves[end], ways)
            holds &= (violations <= ACCURACY * levels + 16 * errors).all(axis=1)
            holds &= (violations + errors <= (TIE if can_refine else COARSEST) * levels).all(axis=1)
        for stretch in np.flatnonzero(~holds).tolist():
            ends = slice(stretch, stretch + 2)
            if not (can_refine and self._holds_afresh(dual, optimum.coef, moved, times[ends], coefs[ends])):
                return stretch
        return len(holds)

    def _holds_afresh(self, dual: DualProblem, start: Vector, moved: Index, times: Vector, ends: Array) -> bool:
        coef, inset = start.copy(), min(PLACED * (1 - times[1]), (times[1] - times[0]) / 2)
        coef[moved] = ends.mean(axis=0)
        is_free = (dual.low < coef) & (coef < dual.high)
        for time in (times[0] + inset, times[1] - inset):
            coef[moved] = ends[0] + (time - times[0]) / (times[1] - times[0]) * (ends[1] - ends[0])
            there = replace(dual, linear=dual.linear * (1 - time))
            if (
                self.deadline.expired()
                or not Refinement(self.first.workspace, there, coef, is_free, self.deadline).holds
            ):
                return False
        return True
