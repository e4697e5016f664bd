"""A problem as a `DualProblem`, about an origin that keeps the most digits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmqp.arrays import EPS, Index, Vector, power_of_two, sums_by
from svmqp.dual.problem import DualProblem
from svmqp.engine.gram import Gram
from svmqp.problems import Problem
from svmqp.rounding import TINY, UNIT


@dataclass(frozen=True)
class ScaleFactors:
    """Powers of two in which a backend sees the dual variables and the decision values."""

    coef: float = 1.0
    value: float = 1.0

    @property
    def kernel_scale(self) -> float:
        """The factor of K; a power of four, so that its root does not round either."""
        return self.coef / self.value


class Presolved:
    """The terms of weight 0 are left out; `used` numbers the others among the problem's terms.

    If `centred`, and the problem allows it, features and targets are shifted, which changes b alone.
    """

    def __init__(self, problem: Problem, *, centred: bool = True, gram: Gram | None = None) -> None:
        self.problem, self.terms = problem, problem._terms()
        terms, centred = self.terms, centred and self.terms.balanced
        self.centred = centred
        self.used: Index | slice = slice(None) if terms.upper.all() else np.flatnonzero(terms.upper)
        self.rows, self.signs, self.upper = terms.rows[self.used], terms.signs[self.used], terms.upper[self.used]
        targets = self._each(terms.targets)
        self.target_offset = float(np.quantile(targets, 0.5, method="lower")) if centred and targets.any() else 0.0
        positive = self.signs > 0
        self.dual = DualProblem(
            gram or problem._workspace.gram(centred),
            problem._workspace.index[self.rows],
            self.signs * terms.cost - (targets - self.target_offset),
            np.where(positive, 0.0, -self.upper),
            np.where(positive, self.upper, 0.0),
            self._each(terms.ridge),
            terms.group[self.used],
            terms.totals,
        )

    @cached_property
    def is_hard(self) -> bool:
        """Whether the margin is a constraint."""
        return not self.dual.has_ridge and bool(np.isinf(self.upper).any())

    @cached_property
    def repeats_rows(self) -> bool:
        """Whether a row of the Gram matrix may have more than one term."""
        return len(self.terms.rows) > self.dual.gram.size

    @cached_property
    def magnitudes(self) -> Vector:
        """For each term, a bound on the length of its row in feature space."""
        return self.dual.gram.magnitudes[self.dual.rows]

    @cached_property
    def linear_error(self) -> Vector | float:
        """p = ±ε − (target − offset) rounds twice, and the inner difference is at most |p| + ε."""
        if not isinstance(self.terms.targets, np.ndarray):
            return 0.0
        return UNIT * (2 * np.abs(self.dual.linear) + self.terms.cost)

    def defect(self, sharp: bool) -> Vector | None:
        """δ for each term such that adding diag(δ) makes the dual concave, or None if it is so already.

        k terms on one row of K enter through their sum, whose square is at most k times the sum of their squares.
        """
        bound, rows = self.problem._workspace.defect_bound(sharp), self.dual.rows
        return None if bound is None else (bound * np.bincount(rows, minlength=len(bound)))[rows]

    def by_row(self, values: Vector) -> Vector:
        """The sum over the terms of each training row."""
        return sums_by(self.rows, values, self.problem.X.shape[0])

    def by_term(self, values: Vector) -> Vector:
        """One value for each of the problem's terms, with 0 for those left out."""
        out = np.zeros(len(self.terms.rows))
        out[self.used] = values
        return out

    def natural_scales(self) -> ScaleFactors:
        """Units in which q and the smaller of C and 1 / K(x, x) are near 1."""
        dual = self.dual
        length = float(np.abs(dual.gram.diagonal[dual.rows] + dual.ridge).mean())
        length = length if length > TINY / EPS else 1.0  # its reciprocal must not overflow
        value, total = float(np.abs(dual.linear).max()), float(np.abs(dual.totals).max(initial=0))
        coef = min(float(self.upper.max()), total or value / length or 1.0)
        value = power_of_two(value or coef * length)
        return ScaleFactors(value * power_of_two((coef / value) ** 0.5) ** 2, value)

    def _each(self, values: Vector | float) -> Vector:
        return values[self.used] if isinstance(values, np.ndarray) else np.full(len(self.rows), values)
