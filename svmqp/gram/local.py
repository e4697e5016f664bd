"""A radial kernel on rows in compact order, where a product skips the far pairs. _core/local.hpp has the tiles."""

from functools import partial
from typing import Any

import numpy as np

from svmqp import _core
from svmqp.arrays import Array, Index, Vector
from svmqp.deadline import NEVER
from svmqp.gram.evaluators import KernelEvaluator
from svmqp.gram.tiles import EXP_COST, TileEvaluator
from svmqp.kernels.counting import evaluations
from svmqp.kernels.distances import core_rows
from svmqp.kernels.traits import Formula
from svmqp.resources import awaited
from svmqp.rounding import UNIT

# exp(−33.3) is 31.1·2⁻⁵³. The rest of 32 covers the d + 3 roundings of a computed distance, for d up to 10¹².
CUTOFF, SKIPPED = 33.3, 32.0
SINGLE_CUTOFF = 15.0  # its exponential is the rounding of a value in float32
RUNS, RUN = 24, 64  # of rows and of columns, in the trial that finds the cost
BOX_COST, NEAR_COST = 1 / 50, 1.15  # as shares of a value's cost: the test of the boxes, and a value that passes it


def compact_order(X: Array) -> Index:
    """The numbers of the rows, with near rows side by side."""
    order = np.empty(len(X), np.intp)
    awaited(partial(_core.compact_order, core_rows(X), order), NEVER)  # a million rows take seconds
    return order


def is_local(source: KernelEvaluator) -> bool:
    """Whether a row's kernel values vary by more than their mean, as they do if few of them are large."""
    places = np.random.default_rng(0).integers(source.shape[0], size=5 * RUN)
    with evaluations.ignored():
        K = source.block(places[:RUN], places[RUN:])
    K[places[:RUN, None] == places[RUN:]] = 0
    return bool(K.std(axis=1).sum() >= K.mean(axis=1).sum())


class LocalEvaluator(TileEvaluator):
    """It is right in any order of the rows, and fast in a compact one. `cost` is the mean, with the skipped values."""

    cutoffs, skipped = (CUTOFF, SINGLE_CUTOFF), SKIPPED

    def __init__(self, formula: Formula, A: Array, B: Array) -> None:
        super().__init__(formula, A, B)
        self.formula = self.formula._replace(has_boxes=True)
        rows, cols = _runs(len(A), 1, 1 / 4), _runs(len(B), 2, 3 / 4)
        with evaluations.ignored():
            values, features = self._add(rows, cols, np.ones(len(cols)), True, np.zeros(len(rows)))
        self.cost = BOX_COST * self._full_cost + NEAR_COST * (EXP_COST * values + features) / (len(rows) * len(cols))

    @property
    def saves_work(self) -> bool:
        return self.cost < self._full_cost

    def product(self, rows: Index, cols: Index, coef: Array, dtype: Any = np.float64) -> Array:
        if coef.ndim == 2 and 0 < coef.shape[1] * self.cost < self._full_cost:
            return np.column_stack([self.product(rows, cols, column, dtype) for column in coef.T])
        down, across = np.argsort(rows, kind="stable"), np.argsort(cols, kind="stable")
        return _unsorted(super().product(rows[down], cols[across], coef[across], dtype), down)

    def symmetric_product(self, rows: Index, coef: Vector, dtype: Any = np.float64) -> Vector:
        order = np.argsort(rows, kind="stable")
        return _unsorted(super().symmetric_product(rows[order], coef[order], dtype), order)


class ReorderingEvaluator(KernelEvaluator):
    """For predictions, whose rows and vectors come in any order."""

    def __init__(self, formula: Formula, A: Array, B: Array) -> None:
        down, across = compact_order(A), compact_order(B)
        self._rows, self._cols = _unsorted(np.arange(len(A)), down), _unsorted(np.arange(len(B)), across)
        sides = A[down], B[across]
        self.local, self._plain = LocalEvaluator(formula, *sides), TileEvaluator(formula, *sides)
        self.shape, self.cost = self.local.shape, self.local.cost

    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        return self._plain.block(self._rows[rows], self._cols[cols], dtype)

    def product(self, rows: Index, cols: Index, coef: Array, dtype: Any = np.float64) -> Array:
        return self.local.product(self._rows[rows], self._cols[cols], coef, dtype)

    def prediction(self, rows: Index, cols: Index, coef: Array, least_b: float) -> Array:
        """With b = 0 the sign of a tiny sum is a class, so a row far from every vector is then taken in full."""
        out, skipped = self.product(rows, cols, coef), SKIPPED * UNIT * np.abs(coef).sum(axis=0)
        if least_b <= skipped.max():
            is_far = (np.abs(out) < skipped).reshape(len(rows), -1).any(axis=1)
            out[is_far] = self._plain.product(self._rows[rows[is_far]], self._cols[cols], coef)
        return out


def _runs(size: int, step: int, offset: float) -> Index:
    """Spread over so many rows. Columns take a `step`, since only some rows are support vectors."""
    firsts = ((np.arange(RUNS) + offset) * size / RUNS).astype(np.intp)
    return np.minimum(firsts[:, None] + step * np.arange(RUN), size - 1).ravel()


def _unsorted(values: Array, order: Index) -> Array:
    out = np.empty_like(values)
    out[order] = values
    return out
