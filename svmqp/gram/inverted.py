"""Inner products of very sparse rows through an inverted index, which visits only the features that two rows share."""

import numpy as np

from svmqp import _core
from svmqp.arrays import Array, Data, Index
from svmqp.kernels.distances import core_rows
from svmqp.resources import share

LONGEST_JOB = 5e7  # multiply-adds: a twentieth of a second, so that Ctrl-C is seen


class InvertedProducts:
    """The index of the last columns is kept, since one class meets each of the others in turn."""

    _last: tuple[Index, _core.Rows, int] | None = None

    def __init__(self, Z: Data, view: _core.Rows) -> None:
        self._Z, self._view = Z, view

    def block(self, rows: Index, cols: Index) -> Array:
        """Z[rows] Z[cols]ᵀ"""
        last, out = self._last, np.empty((len(rows), len(cols)))
        if last is None or not np.array_equal(last[0], cols):
            right = self._Z[cols].tocsc().T
            last = self._last = cols.copy(), core_rows(right), right.nnz
        _, index, entries = last
        step = int(LONGEST_JOB / (entries + 1)) + 1  # a row meets each entry once at most

        def fill(top: int) -> None:
            _core.inverted_products(self._view, rows[top : top + step], index, out[top : top + step])

        share(fill, range(0, len(rows), step))
        return out
