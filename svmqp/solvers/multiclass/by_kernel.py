"""The search under a kernel. A round takes the kernel matrix of its working set, and then updates f of all the rows."""

import math
from dataclasses import replace

import numpy as np

from svmqp import _core
from svmqp.arrays import EPS, Array, Index
from svmqp.deadline import check_time
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.resources import memory_budget
from svmqp.rounding import compensated_sums_by
from svmqp.solvers.active_set import DRIFT
from svmqp.solvers.hessian import SINGLE_RANGE
from svmqp.solvers.linear.proximal import GROWTH
from svmqp.solvers.multiclass.blocks import RowBlocks
from svmqp.solvers.multiclass.newton import ProximalStep
from svmqp.solvers.multiclass.search import FLOPS_A_UNIT, NEWTON_STEPS, ROUNDING, STEP_WORK, Search
from svmqp.solvers.multiclass.spaces import KernelValues

SAMPLE_ROWS, MOST_ROWS = 512, 4096  # in the sample that a search from nothing begins with; and in a working set
NEAR_MARGIN = 0.1  # under the sample's f, of the rows that the first working set takes
NEIGHBOURS, FEWEST_NEIGHBOURS = 0.3, 64  # rows that join those that can move: their share, and so many more
RELAXATION = 1.4
ENOUGH, STEPS_A_ROW = 1e-4, 30  # a round of descent ends at this share of its first gain, or after so many steps
ROUGH = 1e-2  # that share, while the working set is a guess
QUICK, QUICK_UNTIL = 0.3, 2e-4  # a round that leaves less of the gap is followed by another, down to this gap
NEAR_GAP = 1e-3  # from which Newton's method needs few steps
SETTLING_GAP, MOST_SETTLING = 1e-3, 6  # from which the working set seldom changes; and proximal steps on it, in a round


class KernelSearch(Search):
    def __init__(self, dual: DualProblem, start: DualPoint) -> None:
        super().__init__(dual, start)
        self._most = max(min(MOST_ROWS, math.isqrt(int(min(memory_budget(), 2.0**60)) // 64)), 2)
        self._is_cramped = self._is_quick = False
        self.last_sigma = 1e-3 / EPS / self._length  # beyond it a Newton step's rounding is as long as the step
        self._evaluate()

    def descent_pays(self) -> bool:
        order = min(self.free_dimensions()[0], 2 * MOST_ROWS)
        saved = NEWTON_STEPS * (STEP_WORK + order**3 / 3 / FLOPS_A_UNIT)
        if self.gap > NEAR_GAP:  # Newton's method would have every row that is near in its products
            saved += NEWTON_STEPS * min(int(np.count_nonzero(self.worst > 0)), self._most) ** 2 * self.blocks.count
        return self.work <= saved or self._is_quick or (self._is_cramped and self.gap > NEAR_GAP**2)

    def descend(self, turn: int) -> None:
        is_first = len(self.rows) > 2 * SAMPLE_ROWS and not self.values.any()
        chosen = self._guess() if is_first else self._working_set()
        before, gap_before = self.objective, self.gap
        self.gram.expect_steps(self.rows[chosen])
        state = self.blocks[chosen], self.alpha[chosen], self.values[chosen]
        self.alpha[chosen] = self._descended(chosen, *state, ROUGH if is_first else ENOUGH)
        self._evaluate()
        self._is_cramped = len(chosen) == self._most and self.objective < before
        self._is_quick = QUICK_UNTIL < self.gap < QUICK * gap_before

    def newton(self, sigma: float) -> float:
        chosen = self._working_set()
        space = KernelValues(self.gram.block(self.rows[chosen], self.rows[chosen]))
        blocks, alpha, values, size = self.blocks[chosen], self.alpha[chosen], self.values[chosen], abs(self.objective)
        for _ in range(MOST_SETTLING if self.gap < SETTLING_GAP else 1):
            h = blocks.slopes(values)
            if not (blocks.violations(alpha, h).max(axis=1) > self._noise[chosen] / 8).any():
                break
            step = ProximalStep(blocks, space, alpha, h, np.zeros(alpha.shape[::-1]), sigma)
            step.minimise(ROUNDING**2 * size)  # to the end, since w is not kept apart from α
            change = blocks.coefficients(step.alpha - alpha)
            growth, moved = self.growth_after(step), space.values(change.T)
            if np.vdot(change, h + moved / 2) > ROUNDING * size:
                sigma /= GROWTH
                break
            alpha, values, sigma = step.alpha, values + moved, min(sigma * growth, self.last_sigma)
        self.alpha[chosen] = alpha
        self._evaluate()
        return sigma

    def is_exact(self) -> bool:
        return bool(self.gram.convex and (self.worst <= self._noise).all())

    def _guess(self) -> Index:
        """The rows near or inside the margin of a sample that stands for them all."""
        count = min(SAMPLE_ROWS, self._most)
        sample = np.sort(np.random.default_rng(0).choice(len(self.rows), count, replace=False))
        blocks = replace(self.blocks[sample], caps=self.blocks.caps[sample] * (len(self.rows) / count))
        nothing = np.zeros((count, blocks.count))
        coef = blocks.coefficients(self._descended(sample, blocks, nothing.copy(), nothing, ROUGH))
        columns = ((self.rows[sample[own != 0]], own[own != 0]) for own in coef.T)
        h = np.transpose([self.gram.block_matvec(self.rows, *own, np.float32) for own in columns]) - self.blocks.is_own
        shortfall = np.where(self.blocks.is_own, -np.inf, h).max(axis=1) - h[self.blocks.is_own]
        chosen = np.flatnonzero(shortfall > -NEAR_MARGIN)
        return np.sort(np.random.default_rng(0).permutation(chosen if len(chosen) else sample)[: self._most])

    def _working_set(self) -> Index:
        """The rows that can move, and some that nearly can.

        If they are too many, each kind of move takes its turn, since rows that all push one way soon stop each other.
        """
        count = min(int((1 + NEIGHBOURS) * np.count_nonzero(self.worst >= 0)) + FEWEST_NEIGHBOURS, len(self.rows))
        rows = np.sort(np.argpartition(-self.worst, count - 1)[:count])
        if len(rows) <= self._most:
            return rows
        alpha, others = self.alpha[rows], self.violations[rows].argmax(axis=1)
        kinds = 2 * (self.blocks.own[rows] * self.blocks.count + others) + (alpha[np.arange(len(rows)), others] > 0)
        urgency = self.worst[rows] + self.typical_violation * self.blocks[rows].free(alpha).any(axis=1)
        order = np.lexsort((np.random.default_rng(0).random(len(rows)), -urgency, kinds))
        turns = np.arange(len(rows)) - np.searchsorted(kinds[order], kinds[order])
        return np.sort(rows[order[np.argsort(turns, kind="stable")[: self._most]]])

    def _descended(self, chosen: Index, blocks: RowBlocks, alpha: Array, values: Array, enough: float) -> Array:
        """Steered by float32."""
        rows, unit = self.rows[chosen], 1.0 if 1 / SINGLE_RANGE < self._length < SINGLE_RANGE else self._length
        K = (
            self.gram.block(rows, rows, np.float32)
            if unit == 1
            else (self.gram.block(rows, rows) / unit).astype(np.float32)
        )
        terms = blocks.for_core(RELAXATION * self.own_rates[chosen])
        check_time()
        steps = _core.kernel_passes(*terms, alpha, K, unit, values, enough, STEPS_A_ROW * len(rows))
        self.work += STEP_WORK + steps * (len(rows) / 2 + 500) + len(rows) * len(self.rows) * self.gram.cost / 64
        return alpha

    def _evaluate(self) -> None:
        """Each product pays only for the coefficients that have changed, and the certificate's then for none."""
        coef = self.blocks.coefficients(self.alpha)
        by_class = np.array([compensated_sums_by(self.rows, own, self.gram.size)[0] for own in coef.T])
        values, errors = (part.T[self.rows] for part in self._dual.gram.values(by_class))  # type: ignore[attr-defined]
        self.values, self._noise = np.ascontiguousarray(values), ROUNDING + DRIFT * errors.max(axis=1)
        self.measure(float(np.vdot(coef, values)))
