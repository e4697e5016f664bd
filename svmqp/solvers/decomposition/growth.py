"""Nested random samples of a large dual. The solution on each is a fair model, and the start for the next.

The terms outside a sample have c = 0, so every point is feasible for the whole dual and has a true gap.
"""

from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Index, Vector
from svmqp.dual.intercepts import residuals_at_best_intercepts
from svmqp.dual.problem import DualProblem

GROWS_FROM = 16_000  # terms
FIRST_SAMPLE, GROWTH = 2500, 5.0  # the least terms in the first; and the factor from each sample to the next
NEARLY_WHOLE = 0.9  # share of the terms
PROBE = 8192  # terms from which a primal objective is estimated


class Candidate(NamedTuple):
    coef: Vector
    objective: float  # the dual's, as a minimum


class Samples:
    def __init__(self, dual: DualProblem) -> None:
        self._dual = dual
        turns = np.random.default_rng(0).permutation(dual.gram.size)
        self._order = np.argsort(turns[dual.rows], kind="stable")  # so the terms of a row come together

    @staticmethod
    def suit(dual: DualProblem) -> bool:
        """Not where the totals or the bounds forbid c = 0, nor where a sample's model would break constraints."""
        is_plain = dual.gram.convex and not (dual.has_totals or dual.has_offsets or len(dual.hard))
        return is_plain and dual.size >= GROWS_FROM

    def members(self, size: int) -> Index:
        return self._order[:size]

    def size_of(self, coef: Vector) -> int:
        """That of the least sample that holds all its nonzeros. So a solve can go on where a limit ended another."""
        return int(np.flatnonzero(coef[self._order]).max(initial=-1)) + 1

    def can_grow(self, coef: Vector) -> bool:
        return self.size_of(coef) <= NEARLY_WHOLE * self._dual.size

    def after(self, size: int) -> int:
        """The next size on the way to all the terms."""
        found = float(self._dual.size)
        while found / GROWTH >= max(FIRST_SAMPLE, size * GROWTH**0.5):
            found /= GROWTH
        return int(found)

    def better(self, first: Candidate, second: Candidate, dtype: Any) -> Candidate:
        """By the primal objective: the dual's, which is known, plus the gap's summands on the same terms for both."""
        dual, probe = self._dual, self._order[:: -(-self._dual.size // PROBE)]

        def primal(point: Candidate) -> float:
            gap = dual.part(probe).duality_gap(point.coef[probe], residuals_on(dual, probe, point.coef, dtype))
            return gap * dual.size / len(probe) - point.objective

        return min(first, second, key=primal)


def residuals_on(dual: DualProblem, members: Index, coef: Vector, dtype: Any) -> Vector:
    """w·φ + b + p for some terms, with the b that is best for them alone."""
    part, by_row = dual.part(members), dual.by_row(coef)
    (rows, places), support = np.unique(part.rows, return_inverse=True), np.flatnonzero(by_row)
    scores = dual.gram.block_matvec(rows, support, by_row[support], dtype)[places] if len(support) else 0.0
    return residuals_at_best_intercepts(part, scores + part.linear)
