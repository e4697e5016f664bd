"""The outer loop. Float32 steers within a phase; the float64 gradient between phases alone decides when to stop."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from svmqp.arrays import EPS, Index, Vector
from svmqp.dual.intercepts import residuals_at_best_intercepts
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.progress import announce
from svmqp.resources import serial_blas
from svmqp.solvers.control import Control, Report
from svmqp.solvers.decomposition.growth import Candidate, Samples, residuals_on
from svmqp.solvers.decomposition.reserve import Reserve
from svmqp.solvers.decomposition.shrinking import OuterStep, ShrunkProblem
from svmqp.solvers.decomposition.subproblem import SubproblemSolver

SINGLE_ERROR = 3e-7  # of a kernel value in float32, relative to the diagonal
SINGLE_RANGE = 1e15  # a diagonal within this factor of 1 has its square within float32's range
COLD, FIRST_GAP = 0.03, 1e-3  # from a start this far off, a first phase ends here, to correct what it shrank wrongly
SAMPLE_GAP = 0.04  # at which a sample is left for the next
LEAST_GROWTH = 1.1  # of a sample, under a time limit
USUAL_PASSES = 3  # over its own rows, that a sample takes to solve
AIM, ACCEPT = 0.8, 0.9  # shares of the gap asked for, which leave the rest to the certificate's rounding allowance
# Where polishing will follow, it needs a factor of the free variables anyway, with which this gap leaves few steps.
SOME_FREE, LATE_GAP = 1000, 1e-4
MANY_FREE = 6000  # variables, on which conjugate gradients gain digits faster than rounds do, from the first gap on
MOST_LOCAL_FREE = 25_000  # with more, sets of neighbours reach the gap in a third of their time
REFINING = 4  # times the work so far, which they may take
CRAWL = 30  # the gap should shrink by this factor each time that the work doubles
STALL = 1e-4  # share of the gap that it must close at the least
HOPELESS = 30  # times the first work, after which the objective must at least show beside the gap

# Work is counted in work units, from sizes, so that every choice is repeatable.
ROUND_WORK, ENTRY_WORK, PRODUCT_WORK = 3e-4, 3e-10, 2e-11
PATIENCE, PASSES = 0.05, 5  # before progress is first judged: work units, and passes over K

Fallback = Callable[[Vector, float], DualPoint]  # from a point, with this much work
Refine = Callable[[Vector, float], Vector]  # likewise


class Decomposition:
    _coef: Vector
    _refreshed: Vector  # the coefficients at the last float64 gradient
    _residual: Vector
    _rounding_error: float
    _objective: float  # the dual's, as a minimum
    _gap: float
    _finishes: bool

    def __init__(self, dual: DualProblem, inner: SubproblemSolver, control: Control, report: Report) -> None:
        self.dual, self.inner, self.control, self._report = dual, inner, control, report
        self.rounds, self._work, self._reserve, self._out_of_time = 0, 0.0, Reserve(dual.gram), False
        self._samples = Samples(dual) if Samples.suit(dual) else None
        self._kept: Candidate | None = None  # where this phase began, which is often a better model than its middle
        self._largest = float(np.abs(dual.gram.diagonal).max())
        self._dtype: Any = np.float32 if 1 / SINGLE_RANGE < self._largest < SINGLE_RANGE else np.float64
        self._refine: Refine | None = None
        self._stuck_rounds, self._may_cut_short = 0, False

    def solve(
        self, coef: Vector, fallback: Fallback | None = None, refine: Refine | None = None, *, finishes: bool = False
    ) -> tuple[Vector, str, int]:
        """The coefficients, the claim and the rounds. If it crawls, `fallback` gets half the work that it has had.

        `refine` takes over near the optimum, and does so more often for a caller who `finishes` there.
        """
        self._refine = refine if self.control.tol <= FIRST_GAP / 100 else None
        self._may_cut_short, self._finishes = fallback is not None, finishes
        self._restart(coef)
        work = self._first_work = self._patience(self.dual.size)
        while True:
            gap, objective = self._gap, self._objective
            with serial_blas:
                claim = self._phases(work)
            if claim:
                return self._coef, claim, self.rounds
            crawls = self._gap > min(gap, 1) / CRAWL or self._is_newly_stuck
            self._may_cut_short &= not self._stuck_rounds
            if fallback and crawls and (end := self._by_fallback(fallback, work / 2, objective)):
                return end.coef, "optimal", self.rounds
            if self._gap > gap / 2 and self._relative(objective - self._objective) < STALL * min(self._gap, 1):
                return self._coef, "stalled", self.rounds
            # At a vast C the gradient can be all rounding, or the optimum lie further off than any run can go.
            if self._is_hopeless(work) or self._rounding_error > np.abs(self.dual.linear).max() > 0:
                return self._coef, "stalled", self.rounds
            work = max(2 * self._work, self._first_work)

    def _patience(self, size: int) -> float:
        return PATIENCE + PASSES * PRODUCT_WORK * size**2 * self.dual.gram.cost

    def _is_hopeless(self, work: float) -> bool:
        return self._gap > 1 / EPS and work > HOPELESS * self._first_work

    def _by_fallback(self, fallback: Fallback, work: float, earlier: float) -> DualPoint | None:
        """The exact optimum, if `fallback` finds it. Its work doubles for as long as it beats the last rounds."""
        gain = earlier - self._objective
        while not self._limit():
            before, gap, end = self._objective, self._gap, fallback(self._coef, work)
            if end.exact:
                return end
            self._restart_if_better(self.dual.make_feasible(end.coef), self._coef, before)
            if (before - self._objective <= gain / 2 and self._gap >= gap / 2) or self._is_hopeless(work):
                break
            work *= 2
        return None

    def _restart(self, coef: Vector) -> None:
        dual = self.dual
        announce("checking in float64")
        scores, rounding_error = dual.gram.matvec_with_error(dual.by_row(coef))
        values = scores[dual.rows] + dual.linear
        residual = residuals_at_best_intercepts(dual, values)
        self._coef, self._refreshed, self._residual = coef.copy(), coef.copy(), residual + dual.ridge * coef
        self._rounding_error = float(rounding_error.max() + 1e-15 * np.abs(dual.linear).max())
        self._objective = float((coef * (values + dual.linear + dual.ridge * coef)).sum()) / 2
        self._gap = self._relative(dual.duality_gap(coef, residual))
        announce("solving", self._gap)

    def _restart_if_better(self, coef: Vector, old: Vector, objective: float) -> None:
        self._restart(coef)
        if self._objective > objective + self._rounding_error * np.abs(coef).sum():
            self._restart(old)

    def _relative(self, gap: float) -> float:
        return gap / abs(self._objective) if self._objective else np.inf if gap > 0 else 0.0

    def _phases(self, work: float) -> str | None:
        """Until the gap is met or `work` is spent. The claim, or None if it could go on."""
        if not self.rounds and self._gap > COLD and self._samples and self._samples.can_grow(self._coef):
            self._grow(self._samples, work)
        while self._gap > ACCEPT * self.control.tol:
            if self._limit() or self._work >= work or self._is_newly_stuck:
                return self._limit()
            cold = not self.rounds and self._gap > COLD and self.dual.size > self.inner.whole_up_to
            before, refine = self._objective, self._refine
            if refine and self._gap <= 2 * self._handover():
                announce("refining")
                self._refine, coef = None, refine(self._coef, REFINING * max(self._work, work))
                self._restart_if_better(self.dual.make_feasible(coef), self._coef, before)
                continue
            useful = self._phase(FIRST_GAP * cold, work, np.arange(self.dual.size), "solving")
            promised = before - self._objective
            self._end_phase(before)
            if not useful or before - self._objective < promised / 2 - self._rounding_error * np.abs(self._coef).sum():
                if self._dtype is np.float64 and self._gap > ACCEPT * self.control.tol:
                    return self._limit() or "stalled"
                self._dtype = np.float64
        return "optimal"

    def _grow(self, samples: Samples, work: float) -> None:
        """Through samples to a first phase on all the terms. Each learns from the last which terms to shrink."""
        dual, before, size, seconds = self.dual, self._objective, samples.size_of(self._coef), 0.0
        while size < dual.size and not self._limit() and (size := self._next_size(samples, size, seconds)):
            began, members = time.perf_counter(), samples.members(size)
            name = "solving" if size == dual.size else f"solving a sample of {size:,} of {dual.size:,}"
            announce(name)
            self._residual[members] = residuals_on(dual, members, self._coef, self._dtype)
            self._residual[members] += (dual.ridge * self._coef)[members]
            if size == dual.size:
                self._phase(FIRST_GAP, work, members, name)
            else:
                self._phase(SAMPLE_GAP, self._work + self._patience(size), members, name)
                self._stuck_rounds = 0
                announce(name, np.inf)  # that gap was the sample's
            seconds = time.perf_counter() - began
        self._end_phase(before)

    def _next_size(self, samples: Samples, size: int, seconds: float) -> int:
        """Under a limit, the largest that can still be solved and certified, from the seconds of the last; or 0.

        Solving is taken to grow with the square of the size, and the support with the size.
        """
        wanted, left = samples.after(size), self.control.time_left()
        if left == np.inf or (size and not self._coef.any()):
            return wanted
        if not size:  # any of its terms may be a support vector
            return max(int(min(wanted, left / 2 / self._reserve.seconds(1))), 1)
        certifying = self._reserve.seconds(self._columns(self._coef))
        seconds = seconds or USUAL_PASSES * certifying * size / self.dual.size  # for a start that was given
        growth = 2 * left / (certifying + (certifying**2 + 4 * seconds * left) ** 0.5)
        self._out_of_time |= growth < LEAST_GROWTH
        return 0 if self._out_of_time else math.ceil(min(wanted, growth * size))

    def _may_be_better(self) -> bool:
        """Whether this point may be a better model than the middle of the next phase. Near the optimum any is good.

        A start that was given must be left behind, or a loop of short solves would never end. Only time can make it
        the answer, if it is a sample's.
        """
        if not (self._samples and self._coef.any() and self._gap > 2 * FIRST_GAP):
            return False
        return self.rounds > 0 or (self.control.max_iter is None and self._samples.can_grow(self._coef))

    def _end_phase(self, before: float) -> None:
        """At a limit, with the better model by the primal objective."""
        if self._samples and self._kept and self._limit():
            self._coef = self._samples.better(Candidate(self._coef, self._objective), self._kept, self._dtype).coef
        self._restart_if_better(self._coef, self._refreshed, before)

    @property
    def _is_newly_stuck(self) -> bool:
        """The first time that SMO runs out of steps, the fallback gets its turn at once."""
        return self._may_cut_short and self._stuck_rounds > 0

    def _handover(self) -> float:
        """The gap at which `refine` takes over, or 0."""
        free = int(np.count_nonzero((self.dual.low < self._coef) & (self._coef < self.dual.high)))
        if self._refine is None or (self.dual.gram.is_local and free > MOST_LOCAL_FREE):
            return 0.0
        return FIRST_GAP if free >= MANY_FREE else LATE_GAP if free >= SOME_FREE and self._finishes else 0.0

    def _phase(self, pause: float, work: float, members: Index, name: str) -> bool:
        """To a handover, or else to a `pause` or the gap asked for. False if this precision made no headway."""
        shrunk = ShrunkProblem(self.dual, members, self._coef, self._residual, self.inner, self._dtype)
        first, moved = 0.0, False
        self._kept = Candidate(self._coef.copy(), self._objective) if self._may_be_better() else None
        while not self._limit() and not (moved and (self._work >= work or self._is_newly_stuck)):
            violation = shrunk.max_violation()
            first = first or violation
            drift = SINGLE_ERROR * self._largest * shrunk.travel**0.5 if self._dtype is np.float32 else 0.0
            if violation <= max(drift, self._rounding_error):
                return moved and violation <= first / 4
            gap = self._relative(shrunk.gap())
            announce(name, gap)
            handover = self._handover() if len(members) == self.dual.size else 0.0
            target = max(AIM * self.control.tol, handover or pause)
            if moved and gap <= target:
                break
            done = shrunk.improve(violation, target / max(gap, 2 * target))
            self._record(done)
            if not len(done.variables):
                break
            moved = True
        return moved

    def _record(self, done: OuterStep) -> None:
        self.rounds += 1
        self._stuck_rounds += done.is_stuck
        self._coef[done.variables] = done.coef
        self._objective -= done.descent
        self._work += ROUND_WORK + ENTRY_WORK * done.entries + PRODUCT_WORK * done.pairs * self.dual.gram.cost
        self._out_of_time |= self.control.tracing and self._report(self._coef)

    def _columns(self, change: Vector) -> int:
        return int(np.count_nonzero(self.dual.by_row(np.abs(change))))

    def _limit(self) -> str | None:
        """The time for one more float64 product is kept back, as the certificate will need it."""
        if self.control.max_iter is not None and self.rounds >= self.control.max_iter:
            return "iteration_limit"
        if (left := self.control.time_left()) < np.inf:
            self._out_of_time |= left <= self._reserve.seconds(self._columns(self._coef != self._refreshed))
        return "time_limit" if self._out_of_time else None
