"""Kernel sums in extended precision, for the rare bound that the worst case of float64 leaves too wide."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, Index, Vector, dense, longest_row, squared_norms
from svmqp.deadline import Deadline
from svmqp.gram.rows import shifted
from svmqp.kernels.base import Kernel
from svmqp.kernels.counting import evaluations
from svmqp.kernels.functions import EXPANSION_LIMIT, FEW_FEATURES
from svmqp.kernels.monomials import explicit_features, feature_roundings
from svmqp.kernels.traits import INNER, SQUARES, Formula
from svmqp.resources import batch_size
from svmqp.rounding import ELEMENTARY, EXTENDED, EXTENDED_UNIT

RUN = 64  # terms that are summed apart, so that a sum of n passes a term through RUN + n / RUN roundings
TILE_ENTRIES = 2**17  # 2 MB of differences
ENTRY_WORK, FEATURE_WORK = 8e-8, 5e-9  # work units, for one kernel value
MOST_WORK = 30.0


def extended_product(
    block: Callable[[Index, Index], Array], rows: Index, coef: Vector, width: int, deadline: Deadline
) -> tuple[Array, Vector]:
    """K[rows] @ coef from the blocks of K, and a bound on the rounding of those sums. An entry takes `width` values."""
    cols = np.flatnonzero(coef)
    if len(rows) * len(cols) * (ENTRY_WORK + FEATURE_WORK * width) > MOST_WORK:
        raise TimeoutError
    values, mass = np.zeros(len(rows), EXTENDED), np.zeros(len(rows))
    step = max(1, TILE_ENTRIES // RUN // width)
    for left in range(0, len(cols), RUN):
        if deadline.expired():
            raise TimeoutError
        some = cols[left : left + RUN]
        for top in range(0, len(rows), step):
            tile = block(rows[top : top + step], some)
            values[top : top + step] += tile @ coef[some].astype(EXTENDED)
            mass[top : top + step] += np.abs(tile).astype(float) @ np.abs(coef[some])
    return values, EXTENDED_UNIT * (min(len(cols), RUN) + len(cols) / RUN + 1) * mass


class ExtendedKernel:
    """K or K − 1 on the rows X, for a radial or polynomial kernel.

    `roundings` are those of an entry relative to the Gram matrix's magnitudes, counted as in accuracy.py.
    """

    def __init__(self, formula: Formula, X: Data, minus_one: bool) -> None:
        self._formula, self._X, self._minus_one, longest = formula, X, minus_one, longest_row(X)
        self.roundings: float = formula.degree * (min(2 * longest, X.shape[1]) + 3) + ELEMENTARY
        self._expands = formula.pairing == INNER
        if formula.pairing == SQUARES and not minus_one and X.shape[1] > FEW_FEATURES:
            reach = formula.gamma * squared_norms(X).max()
            if reach <= EXPANSION_LIMIT:
                self._expands, self.roundings = True, self.roundings + (2 * longest + 3) * (1 + 4 * reach)
        # The values that an entry takes in memory and, about, in time.
        self.width = 1 + longest // 4 if self._expands else min(X.shape[1], 4 * RUN * longest + 1)

    def block(self, rows: Index, cols: Index) -> Array:
        evaluations.add(len(rows) * len(cols))
        pairing, gamma, degree, coef0 = self._formula
        A, B = self._X[rows].astype(EXTENDED), self._X[cols].astype(EXTENDED)
        if pairing == INNER:
            return (gamma * dense(A @ B.T) + coef0) ** degree
        if self._expands:
            distances = (A * A).sum(axis=1)[:, None] + (B * B).sum(axis=1) - 2 * dense(A @ B.T)
        else:
            if sparse.issparse(A):
                used = np.union1d(A.indices, B.indices)
                A, B = A[:, used].toarray(), B[:, used].toarray()
            steps = A[:, None] - B
            distances = np.einsum("ijk,ijk->ij", steps, steps) if pairing == SQUARES else abs(steps).sum(axis=2)
        return (np.expm1 if self._minus_one else np.exp)(-gamma * distances)


class ExtendedFeatures:
    """The products of a `FeatureGram` that a bound needs, from the rows themselves and a few of them at a time."""

    def __init__(self, kernel: Kernel, X: Data, centre: Vector) -> None:
        self._kernel, self._X, self.centre = kernel, X, centre
        self.feature_roundings = feature_roundings(kernel)
        self.row_length = longest_row(X) if len(centre) == X.shape[1] and not self.feature_roundings else len(centre)

    def scores_and_terms(self, w: Array) -> tuple[Array, Vector]:
        """Zw and |Z||w|"""
        w = w.astype(EXTENDED)
        parts = [(Z @ w, abs(Z) @ np.abs(w)) for _, Z in self._batches(np.arange(self._X.shape[0]))]
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts]).astype(float)

    def combination(self, coef: Vector) -> tuple[Array, Vector, float]:
        """Zᵀc, |Z|ᵀ|c|, and the roundings of the sum."""
        w, terms, longest, count = np.zeros(len(self.centre), EXTENDED), np.zeros(len(self.centre)), 0, 0
        for rows, Z in self._batches(np.flatnonzero(coef)):
            w += coef[rows].astype(EXTENDED) @ Z
            terms += (np.abs(coef[rows]) @ abs(Z)).astype(float)
            longest, count = max(longest, len(rows)), count + 1
        return w, terms, longest + count

    def _batches(self, rows: Index) -> Iterator[tuple[Index, Any]]:
        step = min(batch_size(8 * self.row_length), 16 * RUN)
        for top in range(0, len(rows), step):
            some = rows[top : top + step]
            yield some, shifted(explicit_features(self._kernel, self._X[some].astype(EXTENDED)), self.centre)
