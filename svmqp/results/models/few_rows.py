"""Kernel values for a few rows. Laying the support vectors out for the tiles would cost more than the arithmetic."""

import numpy as np
from scipy import sparse

from svmqp import _core
from svmqp.arrays import Array, Data, dense, stored
from svmqp.gram.evaluate import is_nearly_constant
from svmqp.gram.tiles import TileFormula
from svmqp.kernels import Kernel
from svmqp.kernels.distances import core_rows
from svmqp.kernels.traits import INNER, SQUARES

MOST_KEPT = 2**21  # values of the vectors, as dense rows
MOST_ROWS = 16  # on more, a panel that stays in the cache repays its filling


class FewRows:
    """It keeps the support vectors as the panels that the core's tiles read."""

    def __init__(self, kernel: Kernel, vectors: Data | None, balanced: bool) -> None:
        self._panels: _core.KeptPanels | None = None
        formula = kernel.traits.formula
        if vectors is None or formula.pairing is None or not stored(vectors).size:
            return
        self._count, width = vectors.shape
        if (self._count + _core.PANEL) * width <= MOST_KEPT:
            minus_one = bool(balanced) and is_nearly_constant(kernel, vectors)
            expands = formula.pairing == SQUARES and sparse.issparse(vectors) and not minus_one
            self._takes_sparse = expands or formula.pairing == INNER
            formula_of_tiles = TileFormula(*formula, expands, minus_one)
            self._panels = _core.KeptPanels(core_rows(vectors), np.arange(self._count), formula_of_tiles)

    def matrix(self, rows: Data) -> Array | None:
        """Rows × vectors, or None if either are too many."""
        if self._panels is None or rows.shape[0] > MOST_ROWS:
            return None
        out = np.empty((rows.shape[0], self._count))
        self._panels.matrix(core_rows(rows if self._takes_sparse else dense(rows)), out)
        return out
