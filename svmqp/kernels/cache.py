"""Columns of a Gram matrix on the rows that a solver still works on."""

from typing import Any

import numpy as np

from svmqp.arrays import Array, Index, Vector
from svmqp.kernels.gram import Gram


class Columns:
    def __init__(self, gram: Gram, rows: Index, dtype: Any) -> None:
        self._gram, self._dtype = gram, dtype
        self._rows, self._places = np.unique(rows, return_inverse=True)

    def restricted(self, rows: Index) -> "Columns":
        return Columns(self._gram, rows, self._dtype)

    def block(self, rows: Index, dtype: Any, padding: int) -> Array:
        return np.ascontiguousarray(self._gram.block(rows, np.concatenate([rows, np.resize(rows, padding)]), dtype))

    def product(self, cols: Index, coef: Vector) -> Vector:
        return self._gram.product(self._rows, cols, coef, self._dtype)[self._places]
