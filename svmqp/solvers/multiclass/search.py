"""Rounds on working sets of rows: block coordinate descent while that pays, and then proximal Newton steps."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from svmqp.arrays import EPS, Array, Index, sums_by
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.rounding import TINY
from svmqp.solvers.linear.proximal import EASY, FIRST_SIGMA, GROWTH, UNFINISHED
from svmqp.solvers.multiclass.blocks import RowBlocks
from svmqp.solvers.multiclass.newton import ProximalStep

ROUNDING = 64 * EPS  # of the terms of a sum
REACH = 3.0  # typical violations; an α that presses on its bound by more sits a round out
MOST_IDLE = 8  # Newton rounds in a row that lower neither the gap nor the dual, once σ can do no more
PATIENCE = 4  # times as many, before that
WORTHWHILE = 3e-3  # of the gap: a round that raises the dual by less is idle

# Work is counted in multiply-adds of a scalar loop, not in seconds, so that results repeat.
VISIT_WORK = 60  # of reading one class of one row, beside its entries
STEP_WORK, NEWTON_STEPS = 2e6, 12  # the interpreter's share of a Newton step; and the steps that descent can save
FLOPS_A_UNIT = 10  # in a Cholesky factor


class Search(ABC):
    """`values` are f of the rows that have any weight, and `gap` is relative."""

    last_sigma: float
    values: Array

    def __init__(self, dual: DualProblem, start: DualPoint) -> None:
        layout, gram = dual._classes, dual.gram
        self._dual, self._used = dual, np.flatnonzero(layout.caps)
        self.blocks = RowBlocks(layout.codes, layout.caps, layout.is_shared, layout.n_classes)[self._used]
        self.gram: Any = gram.base  # type: ignore[attr-defined]
        self.rows = gram.index[self._used]  # type: ignore[attr-defined]
        self.alpha = sums_by(dual.rows, start.coef, gram.size).reshape(-1, layout.n_classes)[self._used]
        diagonal = np.abs(self.gram.diagonal[self.rows])
        self._length, self.work = float(diagonal.mean()) or 1.0, 0.0
        self.own_rates = 1 / np.maximum(diagonal, EPS * (diagonal.max() or 1 / self.blocks.caps.max()))

    @abstractmethod
    def descent_pays(self) -> bool:
        """Whether it has cost less so far than it is likely to save Newton's method."""

    @abstractmethod
    def descend(self, turn: int) -> None:
        """One round of block coordinate descent."""

    @abstractmethod
    def newton(self, sigma: float) -> float:
        """One round of proximal steps from this σ. It returns the next."""

    @abstractmethod
    def is_exact(self) -> bool:
        """Whether the optimality conditions hold to rounding."""

    def point(self) -> DualPoint:
        alpha = np.zeros((len(self._dual._classes.codes), self.blocks.count))
        alpha[self._used] = self.alpha
        return DualPoint(alpha.ravel()[self._dual.rows], exact=self.gap < 1e-5 and self.is_exact())

    def rounds(self) -> Iterator[bool]:
        """After each, whether it was by Newton's method. They end when rounding leaves nothing to gain."""
        turn = 0
        while self.descent_pays() or not self.gram.convex:
            self.descend(turn := turn + 1)
            yield False
        sigma, idle, least, lowest, highest = min(self._first_sigma(), self.last_sigma), 0, math.inf, math.inf, 0.0
        while idle < PATIENCE * MOST_IDLE and math.isfinite(self.gap):
            sigma = min(self.newton(sigma), self.last_sigma)
            yield True
            is_rising = sigma > highest and self.objective < lowest - 1e-12 * abs(lowest)
            has_gained = self.gap < 0.9 * least or self.objective < lowest - WORTHWHILE * self.slackness or is_rising
            idle = 0 if has_gained else idle + (PATIENCE if sigma == self.last_sigma or self.gap < 1e-9 else 1)
            least, lowest, highest = min(least, self.gap), min(lowest, self.objective), max(highest, sigma)

    def measure(self, square: float, mismatch: float = 0.0) -> None:
        """From ‖Σ c·φ‖², and the square of its distance from w."""
        self.h = self.blocks.slopes(self.values)
        self.violations = self.blocks.violations(self.alpha, self.h)
        self.worst, self.slackness = self.violations.max(axis=1), self.blocks.slackness(self.alpha, self.h)
        self.objective = square / 2 - float(self.alpha.sum(where=~self.blocks.is_own))
        gap = self.slackness + mismatch / 2
        self.gap = abs(gap) / max(abs(gap - self.objective), TINY)

    @property
    def typical_violation(self) -> float:
        violating = self.worst[self.worst > 0]
        return math.sqrt(violating @ violating / len(violating)) if len(violating) else 0.0

    def near(self, reach: float = REACH) -> Index:
        """The rows that can move, or nearly."""
        return np.flatnonzero(self.worst >= -reach * self.typical_violation)

    def free_dimensions(self) -> tuple[int, int]:
        """The order of Newton's system by rows, and the training rows in it."""
        free = self.blocks.free(self.alpha)
        rows = int(np.count_nonzero(free.any(axis=1)))
        return int(free.sum()) - rows, rows

    def growth_after(self, step: ProximalStep) -> float:
        """Of σ."""
        self.work += step.work + step.steps * STEP_WORK
        return GROWTH * (2 if step.steps <= EASY else 1) if step.is_finished else UNFINISHED

    def _first_sigma(self) -> float:
        """A variable is free over a range of f of its size over σ, and f is off by about the root of the gap."""
        coef = self.blocks.coefficients(self.alpha)
        sigma = min(FIRST_SIGMA / self._length, float(self.blocks.caps.mean()))
        if not (self.gap < 1 and self.objective):
            return sigma
        return max(sigma, float(np.vdot(coef, coef)) / 2 / abs(self.objective) / math.sqrt(self.gap + math.sqrt(EPS)))
