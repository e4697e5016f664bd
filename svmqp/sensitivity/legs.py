"""The walk along the path in C. A leg starts from a certified optimum, and follows it through some hundred pivots.

With c and the residuals in units of C, the bounds stand still and the linear terms shrink as 1 / C. So in the time
t = 1 − C₀ / C of a leg that starts at C₀, the scaled coefficients are piecewise linear.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from svmqp.arrays import Array, Index, Vector
from svmqp.dispatch.attempts import Clock
from svmqp.dual.duplicates import MergedDuplicates
from svmqp.dual.presolve import Presolved
from svmqp.problems import Problem
from svmqp.resources import batch_size
from svmqp.sensitivity.optimum import Optimum, most_followed, require_room, solved
from svmqp.solvers.tableau import Tableau

PIVOTS = 256  # in a leg; each costs a pass over all those before it
NEIGHBOURS = 384  # held terms that a leg watches at first, which is as many as it is likely to need
LONGEST = 0.9  # time of a leg: C grows tenfold
COARSEST = 1e-5  # of the scores; Zᵀc at a large C·‖x‖² rounds by far more than the factor that follows it
CREEPING = 0.01  # a leg that reaches neither this time nor a change of class has stalled
MOST_STALLS = 12  # in a row, after which a solve leaps ahead wherever a leg gains less
LEAPS = 1e-9, 0.05  # relative: the first leap, and the longest that tenfold growth reaches


@dataclass(frozen=True, eq=False)
class Leg:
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

    def __init__(self, problem: Problem, tol: float, clock: Clock) -> None:
        self.problem, self.tol, self.clock, self.gap = problem, tol, clock, 0.0
        self.first = problem._presolve()
        self._length, self._neighbours = LONGEST, NEIGHBOURS

    def legs(self, C: float, C_max: float) -> Iterator[Leg]:
        shares, stalls, leap = None, 0, LEAPS[0]
        while not self.clock.expired():
            optimum = self._optimum(C, shares)
            if self.clock.expired():
                return
            self.gap = max(self.gap, optimum.bounds.gap)
            leg, stalled = self._leg(optimum, C, C_max)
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

    def _optimum(self, C: float, shares: Vector | None) -> Optimum:
        """Polishing takes away the drift of the last leg. Where that is not certified, a solve takes over."""
        problem = self.problem.replace(C=C)
        presolved, optimum, reached = problem._presolve().on(self.first.dual.gram), None, None
        if shares is not None:
            optimum = Optimum.polishing(presolved, coefficients(presolved, shares), self.tol, self.clock)
            reached = presolved.by_term(optimum.coef)
        if optimum is None or not (optimum.bounds.gap <= self.tol and optimum.bounds.point.exact):
            coef = solved(problem, self.tol, self.clock, reached=reached)._coefficients[presolved.used]
            optimum = Optimum.polishing(presolved, coef, self.tol, self.clock)
        merged = MergedDuplicates(optimum.dual)
        coef = np.clip(merged.merge(optimum.coef), merged.dual.low, merged.dual.high)
        return Optimum(optimum.bounds, merged.dual, coef, optimum.residual[merged.firsts])

    def _leg(self, optimum: Optimum, C: float, C_max: float) -> tuple[Leg, bool]:
        """As far as it passes the check, and whether it has stalled."""
        dual, free, whole = optimum.dual, int(optimum.is_free.sum()), 1 - C / C_max
        require_room(self.problem, "exact_path", min(free + 8, dual.size))
        chosen = optimum.nearest(max(min(free + self._neighbours, most_followed()), free + 8))
        tableau = Tableau.of(dual.part(chosen), optimum.coef[chosen], optimum.residual[chosen])
        end, pivots = min(self._length, LONGEST, whole), max(min(PIVOTS, batch_size(8 * dual.size)), 4)
        times, coefs = tableau.follow(tableau.rates(-tableau.dual.linear), chosen[:0], end, optimum.noise, pivots)
        is_moved = (coefs != coefs[0]).any(axis=0)
        moved = chosen[tableau.order][is_moved]
        coefs = optimum.snapped(moved, coefs[:, is_moved])
        good = _good_stretches(optimum, moved, times, coefs)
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


def _good_stretches(optimum: Optimum, moved: Index, times: Vector, coefs: Array) -> int:
    """How many pass before one fails. The conditions are linear along a stretch, so its two ends decide."""
    dual = optimum.dual
    residuals = optimum.residuals(moved, coefs)
    residuals -= times[:, None] * dual.linear
    middles = (coefs[:-1] + coefs[1:]) / 2
    ways = middles < dual.high[moved], middles > dual.low[moved]
    ends = slice(-1), slice(1, None)
    first, last = (optimum.check(moved, coefs[end], residuals[end], ways, COARSEST) for end in ends)
    return int(np.append(first.holds & last.holds, False).argmin())
