"""Kernel values for a few rows, in a handful of NumPy calls. Tiles and threads would cost more than the arithmetic."""

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, dense, squared_norms
from svmqp.engine.evaluate import FUSED_FROM, is_nearly_constant
from svmqp.kernels import Kernel
from svmqp.kernels.base import SQUARES
from svmqp.kernels.functions import EXPANSION_LIMIT, FEW_FEATURES, exponent_by_differences

MOST_DENSE = 2**20  # values of rows that are made dense
MOST_PRODUCTS = 2**23  # multiply-adds: a millisecond or two, from which the tiles' set-up is repaid


class FewRows:
    """It keeps what every prediction would otherwise derive from the support vectors again."""

    def __init__(self, kernel: Kernel, vectors: Data | None, balanced: bool) -> None:
        self._kernel, self._vectors, self._formula, self._most_rows = kernel, vectors, kernel._formula, 0.0
        if vectors is None or not vectors.size or kernel._is_opaque:
            return
        if balanced and is_nearly_constant(kernel, vectors):
            return
        count, d = vectors.shape
        self._most_rows = min(FUSED_FROM / count, MOST_DENSE / d, max(MOST_PRODUCTS / vectors.size, 16))
        expands = self._formula.pairing == SQUARES and (d > FEW_FEATURES or sparse.issparse(vectors))
        self._norms = self._formula.gamma * squared_norms(vectors) if expands else None
        self._are_short = self._norms is not None and self._norms.max() <= EXPANSION_LIMIT

    def matrix(self, rows: Data) -> Array | None:
        """Vectors × rows, or None if the rows are too many."""
        if not 0 < rows.shape[0] <= self._most_rows:
            return None
        rows, vectors, gamma = dense(rows), self._vectors, self._formula.gamma
        if self._norms is None:
            return self._kernel.matrix(vectors, rows)
        norms = gamma * squared_norms(rows)
        if not self._are_short and norms.max() > EXPANSION_LIMIT:  # of two long rows the distance would cancel
            return np.exp(exponent_by_differences(self._formula, vectors, rows))
        exponent = vectors @ (2 * gamma * rows.T)
        exponent -= self._norms[:, None]
        exponent -= norms
        return np.exp(np.minimum(exponent, 0, out=exponent), out=exponent)
