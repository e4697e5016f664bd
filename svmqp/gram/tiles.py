"""Kernel values from the core's tiles, which _core/tile.hpp describes."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from svmqp import _core
from svmqp.arrays import Array, Data, Index, Vector, mean_row_length, squared_norms
from svmqp.blocks import Blocks
from svmqp.caching import cached_property
from svmqp.gram.evaluators import KernelEvaluator, in_parts
from svmqp.kernels.counting import evaluations
from svmqp.kernels.distances import core_rows
from svmqp.kernels.functions import EXPANSION_LIMIT
from svmqp.kernels.traits import INNER, Formula
from svmqp.resources import share

EXP_COST = 16  # in multiply-adds
STRIP = 512  # rows of a symmetric product, which make the filling of a panel cheap
BATCH = 2**14  # columns of a product at a time, so that a short job still has rows enough to repay its panels
SINGLE_RANGE = 1e6  # γ‖x‖² beyond which float32 rows are too coarse to steer by
NOTHING = np.empty(0)


class TileFormula(NamedTuple):
    pairing: int | None
    gamma: float
    degree: int
    coef0: float
    expands: bool = False  # squared distances come from inner products, which skip zeros
    minus_one: bool = False  # K − 1, with all its digits
    expansion_limit: float = EXPANSION_LIMIT
    has_boxes: bool = False  # the tiles are those of _core/local.hpp


class TileEvaluator(KernelEvaluator):
    """Distances that are not expanded need a dense A."""

    cutoffs = math.inf, math.inf  # in float64 and in float32, a product may skip the values below exp(−cutoff)

    def __init__(self, formula: Formula, A: Data, B: Data, *, expands: bool = False, minus_one: bool = False) -> None:
        self.shape, self.expands, self._sides = (A.shape[0], B.shape[0]), expands, [A] if A is B else [A, B]
        self.formula, self.left = TileFormula(*formula, expands, minus_one), core_rows(A)
        self.right = self.left if A is B else core_rows(B)
        self.cost = self._full_cost = EXP_COST + mean_row_length(A)
        self.width = A.shape[1]

    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        out = np.empty((len(rows), len(cols)), self._precision(dtype))
        evaluations.add(out.size)

        def fill(part: slice) -> None:
            _core.kernel_block(self.left, self.right, self.formula, rows[part], cols, out[part])

        share(fill, in_parts(len(rows), len(cols) * self._full_cost))
        return out.astype(dtype, copy=False)

    def product(self, rows: Index, cols: Index, coef: Array, dtype: Any = np.float64) -> Array:
        if coef.ndim == 2:
            return super().product(rows, cols, coef, dtype)
        out, (coef, unit, is_single) = np.zeros(len(rows)), self._scaled(coef, dtype)

        def add(batch: slice, part: slice) -> None:
            self._add(rows[part], cols[batch], coef[batch], is_single, out[part])

        parts = in_parts(len(rows), min(len(cols), BATCH) * self._full_cost)
        for first in range(0, len(cols), BATCH):
            share(partial(add, slice(first, first + BATCH)), parts)
        return unit * out if is_single else out

    def block_products(self, rows: Index, blocks: Blocks, coef: Vector) -> Vector:
        out = np.zeros(len(rows))
        _core.kernel_products(self.left, self.formula, rows, blocks.starts, coef, out)
        return out

    def symmetric_product(self, rows: Index, coef: Vector, dtype: Any = np.float64) -> Vector:
        """Each strip of rows meets the columns before it once, for its own sums and for theirs."""
        (coef, unit, is_single), tops = self._scaled(coef, dtype), range(0, len(rows), STRIP)
        out, mirrored = np.zeros(len(rows)), np.zeros((len(tops), len(rows)))

        def add(top: int) -> None:
            own = slice(top, top + STRIP)
            self._add(rows[own], rows[own], coef[own], is_single, out[own])
            self._add(rows[own], rows[:top], coef[:top], is_single, out[own], coef[own], mirrored[top // STRIP, :top])

        share(add, tops[::-1])
        return unit * (out + mirrored.sum(axis=0))

    def sum_roundings(self, count: Any) -> Any:
        """As `Sweeper.product` in _core/sweeps.hpp counts them, with one sum for each batch."""
        return np.minimum(count, 13 + count / BATCH)

    def _add(
        self,
        rows: Index,
        cols: Index,
        coef: Vector,
        is_single: bool,
        out: Vector,
        row_coef: Vector = NOTHING,
        col_sums: Vector = NOTHING,
    ) -> tuple[int, int]:
        """The kernel values that it took, and the features in them."""
        given = self.left, self.right, self.formula, rows, cols, coef, is_single, self.cutoffs[is_single]
        values, features = _core.kernel_product(*given, out, row_coef, col_sums)
        evaluations.add(values)
        return values, features

    def _scaled(self, coef: Vector, dtype: Any) -> tuple[Vector, float, bool]:
        """Coefficients within the range of the precision, their unit, and whether that is float32."""
        if self._precision(dtype) is np.float64:
            return coef, 1.0, False
        unit = 2.0 ** np.frexp(np.abs(coef).max(initial=0))[1]
        return coef / unit, unit, True

    def _precision(self, dtype: Any) -> Any:
        return np.float32 if dtype == np.float32 and self._allows_float32 else np.float64

    @cached_property
    def _allows_float32(self) -> bool:
        """Squares must stay within its range too."""
        gamma = self.formula.gamma
        if self.formula.pairing == INNER or self.formula.minus_one or not 1e-18 < gamma < 1e18:
            return False
        return all(gamma * squared_norms(M).max(initial=0) <= SINGLE_RANGE for M in self._sides)
