"""The search where the features are explicit. Once Newton steps have begun, w is an unknown of its own."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from svmqp import _core
from svmqp.arrays import EPS, sums_by
from svmqp.deadline import check_time
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.gram.rows import dense_above
from svmqp.kernels.distances import core_rows
from svmqp.solvers.linear.directions import CG_STEPS, largest_factor
from svmqp.solvers.linear.proximal import ACCURACY, LAST_SIGMA
from svmqp.solvers.multiclass.newton import ProximalStep
from svmqp.solvers.multiclass.search import FLOPS_A_UNIT, NEWTON_STEPS, REACH, ROUNDING, STEP_WORK, VISIT_WORK, Search
from svmqp.solvers.multiclass.spaces import Features

RELAXATION = 1.4
ROUND_WORK, LONGEST_CALL = 4.0, 1e8  # the passes of a round, over the check of all the rows; and the most in one call
CLOSING = 1e-4  # the gap from which the next iterate may be the last, so that Σ c·φ must equal w to rounding
STIFFEST = 1e6  # times C: a σ at which α is free only where f is within a millionth of the margin
FEW_TERMS = 1000  # which Newton's method solves in milliseconds from anywhere


class FeatureSearch(Search):
    def __init__(self, dual: DualProblem, start: DualPoint) -> None:
        super().__init__(dual, start)
        self._space, self._has_own_w = Features(dense_above(self.gram.Z[self.rows])), start.w is not None
        self._cost = self._space.M.size / len(self.rows) / (1 if sparse.issparse(self._space.M) else 4)
        # Beside one huge column, the others need the σ that they would have alone.
        self.last_sigma = max(LAST_SIGMA / self._length, STIFFEST * self.blocks.caps.mean())
        if start.w is None:
            self.w = self._space.combine(self.blocks.coefficients(self.alpha))
        else:
            self.w = start.w.reshape(self.blocks.count, -1).copy()
        self._evaluate()

    def point(self) -> DualPoint:
        return replace(super().point(), w=self.w.flatten() if self._has_own_w else None)

    def descent_pays(self) -> bool:
        order, rows = self.free_dimensions()
        order = min(order, self.w.size)
        solve = order**3 / 3 / FLOPS_A_UNIT if order <= largest_factor() else CG_STEPS * rows * self._cost
        saved = NEWTON_STEPS * (STEP_WORK + solve) if self.alpha.size > FEW_TERMS else STEP_WORK
        return not self._has_own_w and self.work <= saved

    def descend(self, turn: int) -> None:
        chosen = self.near()
        alpha, Z = self.alpha[chosen], core_rows(self._space.part(chosen).M)
        live = (self.violations[chosen] >= -REACH * self.typical_violation) | (alpha > 0)
        work = (VISIT_WORK + self._cost) * live.sum() + 1
        check = self.alpha.size * (VISIT_WORK + self._cost / 4) + STEP_WORK / 4
        passes = int(np.clip(ROUND_WORK * check / work, 1, 4 * turn - 2))  # few at first, while the live ones change
        terms = self.blocks[chosen].for_core(RELAXATION * self.own_rates[chosen])
        for done in range(0, passes, step := math.ceil(LONGEST_CALL / work)):
            check_time()
            _core.feature_passes(*terms, alpha, Z, live, self.w, min(step, passes - done))
        self.alpha[chosen], self.work = alpha, self.work + passes * work + check
        self._evaluate()

    def newton(self, sigma: float) -> float:
        chosen, size = self.near(2 * REACH), abs(self.objective)
        mismatch = self._mismatch if self._has_own_w else np.zeros(self.w.shape)
        step = ProximalStep(
            self.blocks[chosen], self._space.part(chosen), self.alpha[chosen], self.h[chosen], mismatch, sigma
        )
        step.minimise(ROUNDING**2 * size if self.gap < CLOSING else ACCURACY * min(self.slackness, size))
        self.alpha[chosen], self.w, self._has_own_w = step.alpha, self.w + step.moved, True
        self._evaluate()
        return sigma * self.growth_after(step)

    def is_exact(self) -> bool:
        sizes = sums_by(self.rows, np.abs(self.blocks.coefficients(self.alpha)).sum(axis=1), self.gram.size)
        in_w = ROUNDING * self.gram.absolute_combination(sizes)
        in_f = ROUNDING * (1 + self.gram.absolute_scores(np.abs(self.w).max(axis=0))[self.rows])
        return bool((self.worst <= in_f).all() and (np.abs(self._mismatch) <= in_w + EPS * in_w.max()).all())

    def _evaluate(self) -> None:
        self.values = self._space.values(self.w)
        combined = self._space.combine(self.blocks.coefficients(self.alpha)) if self._has_own_w else self.w
        self._mismatch = self.w - combined if self._has_own_w else np.zeros(1)
        self.measure(float(np.vdot(combined, combined)), float(np.vdot(self._mismatch, self._mismatch)))
