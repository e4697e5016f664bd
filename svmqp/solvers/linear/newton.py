"""One proximal subproblem, and the semismooth Newton method for it."""

from dataclasses import dataclass

import numpy as np

from svmqp import _core
from svmqp.arrays import Array, Index, Vector
from svmqp.caching import cached_property
from svmqp.solvers.linear.design import Design
from svmqp.solvers.linear.directions import Directions
from svmqp.solvers.linear.iterate import TINY

MOST_STEPS = 50  # on one working set; under ten are usual
MOST_SETS = 10  # working sets for one subproblem; one is usual
SEARCH_ACCURACY = 1e-3  # of the first slope; the decrease that is missed is its square
REFINEMENT = 0.25  # of the squared gradient; a step that leaves more has met rounding


@dataclass(eq=False)
class ProximalProblem:
    """A convex function of x = (w, b) with the gradient (w, totals) − Aᵀclip(q), where q falls by rates·Ax.

    It is piecewise quadratic. q and the gradient are updated along each step, so that their rounding is relative to
    the step, however large the rates.
    """

    design: Design
    low: Vector
    high: Vector
    rates: Vector
    q: Vector
    gradient: Vector

    def __post_init__(self) -> None:
        self.free = (self.low < self.q) & (self.q < self.high)
        self.moved, self.steps = np.zeros(len(self.gradient)), 0
        self.scores = np.zeros(len(self.q))  # A·moved
        self.is_unfinished = False

    @property
    def coef(self) -> Vector:
        return np.minimum(np.maximum(self.q, self.low), self.high)

    def minimise(self, was_free: Array, radius: float, enough: float) -> None:
        """Move to within about `enough` of the minimum.

        Newton's method sees only the variables that a change of `radius` in Ax could set free. If that was wrong, its
        result is taken as a direction for a line search over all of them, so the function falls either way.
        """
        near = was_free
        for attempt in range(MOST_SETS):
            near = near | (np.maximum(self.low - self.q, self.q - self.high) <= radius * self.rates)
            chosen = np.flatnonzero(near) if near.any() else np.arange(len(near))
            part = self._part(chosen)
            if not attempt:
                part._anticipate(was_free[chosen])
            part._newton(enough)
            self.steps, self.is_unfinished = self.steps + part.steps, part.is_unfinished
            u, missed = self.design.times(part.moved), np.empty(len(near), bool)
            _core.mark_moving(self.q, self.rates, self.low, self.high, u, missed)
            missed[chosen] = False
            self._move(part.moved, u, self._search(part.moved, u) if missed.any() else 1.0)
            if not self._balance() and not missed.any():
                break
            near |= missed

    def _part(self, chosen: Index) -> "ProximalProblem":
        """The same function for as long as the other variables stay on their bounds."""
        low, high, rates, q = (values[chosen] for values in (self.low, self.high, self.rates, self.q))
        return ProximalProblem(self.design.part(chosen), low, high, rates, q, self.gradient.copy())

    @cached_property
    def _directions(self) -> Directions:
        return Directions(self.design, self.rates)

    def _anticipate(self, was_free: Array) -> None:
        """Larger rates throw free variables onto their bounds. Most will come back, so step as if they had."""
        if (was_free & ~self.free).any():
            overshoot = self.design.combine(was_free * (self.q - self.coef))
            self._descend(-self._directions.solve(was_free | self.free, self.gradient - overshoot))

    def newton_step(self) -> tuple[float, bool]:
        """Take one. It returns the decrement, and whether a variable changed class."""
        step = -self._directions.solve(self.free, self.gradient)
        return float(-self.gradient @ step), self._descend(step)

    def _newton(self, enough: float) -> None:
        """A whole step that changes no class ends it, unless the linear solve left a gradient worth refining."""
        for _ in range(MOST_STEPS):
            self._balance()
            before = self._square_in_w(self.gradient)
            decrement, changed = self.newton_step()
            left = self._square_in_w(self.gradient) / before
            if not decrement > enough or not (changed or (left < REFINEMENT and left * decrement > enough)):
                return
        self.is_unfinished = True

    def _square_in_w(self, gradient: Vector) -> float:
        in_w = gradient[: self.design.gram.width]
        return float(in_w @ in_w) + TINY

    def _balance(self) -> bool:
        """Move the b of each group that has no free variable, where Newton's method sees no curvature."""
        d, changed = self.design.gram.width, False
        for slot in range(d, d + self.design.groups):
            if self.gradient[slot] and not (self.free & (self.design.slots == slot)).any():
                step = np.zeros(len(self.gradient))
                step[slot] = -self.gradient[slot] / self.rates.mean()
                changed |= self._descend(step)
        return changed

    def _descend(self, step: Vector) -> bool:
        """Take the best multiple of a step. Whether a variable changed class."""
        u = self.design.times(step)
        self.steps += 1
        return self._move(step, u, self._search(step, u))

    def _search(self, step: Vector, u: Vector) -> float:
        """The best multiple of a step, given u = A·step."""
        slope, dw = float(self.gradient @ step), step[: self.design.gram.width]
        if not slope < 0:
            return 0.0
        return _core.step_length(self.q, self.rates, self.low, self.high, u, slope, float(dw @ dw), SEARCH_ACCURACY)

    def _move(self, step: Vector, u: Vector, length: float) -> bool:
        """Take a multiple of the step, overwriting u. Whether a variable changed class."""
        d = self.design.gram.width
        changes = _core.advance(self.q, self.rates, self.low, self.high, u, length, self.free, self.scores)
        self.gradient += self.design.combine(u)
        self.gradient[:d] += length * step[:d]
        self.moved += length * step
        return changes > 0
