"""The outer loop. Float32 steers within a phase; the float64 gradient between phases alone decides when to stop."""

from collections.abc import Callable
from typing import Any

import numpy as np

from svmqp.arrays import Vector
from svmqp.dual.intercepts import levelled
from svmqp.dual.losses import duality_gap
from svmqp.dual.problem import Box, Point
from svmqp.resources import serial_blas
from svmqp.solvers.control import Control
from svmqp.solvers.decomposition.shrinking import Phase, Round
from svmqp.solvers.decomposition.subproblem import Inner

SINGLE_ERROR = 3e-7  # of a kernel value in float32, relative to the diagonal
SINGLE_RANGE = 1e15  # a diagonal within this factor of 1 has its square within float32's range
DOUBLE_COST = 3.5  # of a kernel value in float64, relative to float32
COLD, FIRST_GAP = 0.03, 1e-3  # from a start this far off, a first phase ends here, to correct what it set aside wrongly
AIM, ACCEPT = 0.8, 0.9  # shares of the gap asked for, which leave the rest to the certificate's rounding allowance
CRAWL = 30  # the gap should shrink by this factor each time that the work doubles
STALL = 1e-4  # share of the gap that it must close at the least

# Work is counted in nominal seconds, from sizes, so that every choice is repeatable.
ROUND_SECONDS, ENTRY_SECONDS, PRODUCT_SECONDS = 3e-4, 3e-10, 2e-11
PATIENCE, PASSES = 0.05, 5  # before progress is first judged: nominal seconds, and passes over K


class Decomposition:
    def __init__(self, box: Box, inner: Inner, control: Control, report: Callable[[Vector], bool]) -> None:
        self.box, self.inner, self.control, self._report = box, inner, control, report
        self.rounds, self._work, self._pair_seconds, self._out_of_time = 0, 0.0, 0.0, False
        self._largest = float(np.abs(box.gram.diagonal).max())
        self._dtype: Any = np.float32 if 1 / SINGLE_RANGE < self._largest < SINGLE_RANGE else np.float64

    def solve(self, coef: Vector, rescue: Callable[[Vector, float], Point] | None = None) -> tuple[Vector, str, int]:
        """The coefficients, the claim and the rounds. When it crawls, `rescue` gets half as much work as it has had."""
        self._restart(coef)
        work = PATIENCE + PASSES * PRODUCT_SECONDS * self.box.size**2 * self.box.gram.cost
        while True:
            gap, objective = self._gap, self._objective
            with serial_blas:
                claim = self._phases(work)
            if claim:
                return self._coef, claim, self.rounds
            if rescue and self._gap > min(gap, 1) / CRAWL and (end := self._rescued(rescue, work / 2, objective)):
                return end.coef, "optimal", self.rounds
            if self._gap > gap / 2 and self._relative(objective - self._objective) < STALL * min(self._gap, 1):
                return self._coef, "stalled", self.rounds
            if self._noise > np.abs(self.box.p).max() > 0:  # at such a C, rounding is all that the gradient holds
                return self._coef, "stalled", self.rounds
            work = 2 * self._work

    def _rescued(self, rescue: Callable[[Vector, float], Point], work: float, earlier: float) -> Point | None:
        """The exact optimum, if `rescue` finds it. Its work doubles for as long as it beats the last rounds."""
        gain = earlier - self._objective
        while not self._limit():
            before, gap, end = self._objective, self._gap, rescue(self._coef, work)
            if end.exact:
                return end
            self._restart_if_better(self.box.feasible(end.coef), self._coef, before)
            if before - self._objective <= gain / 2 and self._gap >= gap / 2:
                break
            work *= 2
        return None

    def _restart(self, coef: Vector) -> None:
        box = self.box
        scores, noise = box.gram.scores(box.by_row(coef))
        values = scores[box.rows] + box.p
        residual = levelled(box, values)
        self._coef, self._refreshed, self._residual = coef.copy(), coef.copy(), residual + box.ridge * coef
        self._noise = float(noise.max() + 1e-15 * np.abs(box.p).max())
        self._objective = float((coef * (values + box.p + box.ridge * coef)).sum()) / 2
        self._gap = self._relative(duality_gap(box, coef, residual))

    def _restart_if_better(self, coef: Vector, old: Vector, objective: float) -> None:
        self._restart(coef)
        if self._objective > objective + self._noise * np.abs(coef).sum():
            self._restart(old)

    def _relative(self, gap: float) -> float:
        return gap / abs(self._objective) if self._objective else np.inf if gap > 0 else 0.0

    def _phases(self, work: float) -> str | None:
        """Until the gap is met or `work` is spent. The claim, or None if it could go on."""
        while self._gap > ACCEPT * self.control.tol:
            if self._limit() or self._work >= work:
                return self._limit()
            cold = not self.rounds and self._gap > COLD and self.box.size > self.inner.whole_up_to
            before = self._objective
            useful = self._phase(max(AIM * self.control.tol, FIRST_GAP * cold), work)
            promised = before - self._objective
            self._restart_if_better(self._coef, self._refreshed, before)
            if not useful or before - self._objective < promised / 2 - self._noise * np.abs(self._coef).sum():
                if self._dtype is np.float64 and self._gap > ACCEPT * self.control.tol:
                    return self._limit() or "stalled"
                self._dtype = np.float64
        return "optimal"

    def _phase(self, target: float, work: float) -> bool:
        """False if this precision could make no headway."""
        phase = Phase(self.box, self._coef, self._residual, self.inner, self._dtype)
        first, moved = 0.0, False
        while not self._limit() and not (moved and self._work >= work):
            violation = phase.survey()
            first = first or violation
            drift = SINGLE_ERROR * self._largest * phase.travel**0.5 if self._dtype is np.float32 else 0.0
            if violation <= max(drift, self._noise):
                return moved and violation <= first / 4
            gap = self._relative(phase.gap())
            if moved and gap <= target:
                break
            done = phase.improve(violation, target / max(gap, 2 * target))
            self._record(done)
            if not len(done.variables):
                break
            moved = True
        return moved

    def _record(self, done: Round) -> None:
        self.rounds += 1
        self._coef[done.variables] = done.coef
        self._objective -= done.descent
        self._work += ROUND_SECONDS + ENTRY_SECONDS * done.entries + PRODUCT_SECONDS * done.pairs * self.box.gram.cost
        rate = done.seconds / done.pairs * (DOUBLE_COST if self._dtype is np.float32 else 1)
        self._pair_seconds = min(rate, self._pair_seconds or rate)  # a pause of the machine must not end the search
        self._out_of_time |= self.control.tracing and self._report(self._coef)

    def _limit(self) -> str | None:
        """The time for one more float64 product is kept back, as the certificate will need it."""
        if self.control.max_iter is not None and self.rounds >= self.control.max_iter:
            return "iteration_limit"
        if (left := self.control.time_left()) < np.inf:
            changed = int(np.count_nonzero(self._coef != self._refreshed))
            self._out_of_time |= left <= changed * self.box.gram.size * self._pair_seconds
        return "time_limit" if self._out_of_time else None
