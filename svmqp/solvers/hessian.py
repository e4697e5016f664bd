"""The Hessian of a working set, for a method that multiplies by all of it many times."""

from typing import Any

import numpy as np

from svmqp.arrays import Array, Index, Vector, submatrix
from svmqp.dual.problem import DualProblem
from svmqp.resources import memory_budget, share

WORTH_STORING = 64  # multiply-adds for one entry; fewer, in float32, take no longer than reading it
BUDGET_SHARE = 1 / 2  # that the stored entries may take
STRIP = 2**20  # stored entries that a thread multiplies at a time: a third of a millisecond
SINGLE_RANGE = 1e15  # a diagonal within this factor of 1 has its square within float32's range

# The work of a product, in readings of one entry of a matrix as `WorkLimit` counts them.
STORED_WORK = 0.3  # for each entry, read in order
MULTIPLY_WORK = {np.float32: 0.012, np.float64: 0.03}  # for each multiply-add of a kernel value


class Hessian:
    """H = K + diag(ridge). Its entries are stored if they are costly, and else computed anew, at first in float32."""

    def __init__(self, dual: DualProblem) -> None:
        self.dual, gram = dual, dual.gram
        self.diagonal = gram.diagonal[dual.rows] + dual.ridge
        self._features = None if gram.features is None else gram.features.compact(dual.rows)
        fits = 8 * dual.size**2 <= BUDGET_SHARE * memory_budget()
        # A matrix that is itself stored would be read in whole rows.
        is_costly = gram.cost >= WORTH_STORING or (gram.matrix is not None and 2 * dual.size <= gram.size)
        self._stores = self._features is None and is_costly and fits
        in_range = 1 / SINGLE_RANGE < self.diagonal.max() < SINGLE_RANGE
        self.dtype: Any = np.float32 if self._features is None and not self._stores and in_range else np.float64
        self._stored: Array | None = None

    @property
    def work(self) -> float:
        """That of the next product."""
        size, cost = self.dual.size, self.dual.gram.cost
        if self._features is not None:
            return 2 * size * cost
        return size**2 * (MULTIPLY_WORK[self.dtype] * cost if self._stored is None else STORED_WORK)

    def times(self, vector: Vector, dtype: Any = None) -> Vector:
        dual = self.dual
        if self._features is not None:
            return self._features.matvec(vector) + dual.ridge * vector
        if not self._stores:
            return dual.gram.symmetric_matvec(dual.rows, vector, dtype or self.dtype) + dual.ridge * vector
        if self._stored is None:
            self._stored = dual.hessian(np.arange(dual.size))
        H, out, step = self._stored, np.empty(dual.size), STRIP // dual.size + 1

        def multiply(top: int) -> None:
            np.dot(H[top : top + step], vector, out=out[top : top + step])

        share(multiply, range(0, dual.size, step))
        return out

    def block(self, rows: Index, cols: Index) -> Array:
        """H[rows, cols], as a new array. The ridge may be missing."""
        if self._stored is not None:
            return submatrix(self._stored, rows, cols)
        return self.dual.gram.block(self.dual.rows[rows], self.dual.rows[cols])

    def sums(self, rows: Index, cols: Index, weights: Vector) -> Vector:
        """H[rows, cols] @ weights, for distinct rows and columns."""
        if self._features is not None:
            return self._features.block_matvec(rows, cols, weights)
        if self._stored is not None:
            return (weights @ self._stored[cols])[rows]
        return self.dual.gram.block_matvec(self.dual.rows[rows], self.dual.rows[cols], weights, self.dtype)
