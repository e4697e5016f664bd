"""Kernel tiles of wide dense rows: one matrix product each, and a few passes while the tile is still in the cache.

RBF rows are centred first, since ‖x‖² + ‖x′‖² − 2x·x′ cancels far from the origin. `centred_errors` in
kernels/accuracy.py counts the roundings of this file.
"""

import math
from typing import Any

import numpy as np

from svmqp import _core
from svmqp.arrays import Array, Index, Vector
from svmqp.gram.evaluators import KernelEvaluator
from svmqp.gram.rows import typical_centre
from svmqp.kernels.counting import evaluations
from svmqp.kernels.functions import EXPANSION_LIMIT, NEGLIGIBLE
from svmqp.kernels.traits import INNER, Formula
from svmqp.resources import memory_budget, serial_blas, share

LONGEST_SIDE = 480  # of a tile: the BLAS is at its rate, and lines that are no power of two apart transpose faster
SHORTEST_SIDE = 32
TILE_SHARE = 1 / 16  # of the memory budget, for the rows of one tile
COPY_SHARE = 1 / 8  # of the memory budget, for the centred or float32 copy of one set of rows
TILES_ACROSS = 8  # of a product, whose sums are held apart until they can be added in order
EPILOGUE_COST = 64  # NumPy's passes over a tile, in multiply-adds
SINGLE_REACH = 1e3  # γ‖x‖² beyond which a float32 exponent is too coarse to show that a pair is far apart
SINGLE_GAMMAS = 1e-18, 1e18  # between them, squares stay within float32's range
LARGEST_REACH = 1e300  # so that no sum in an exponent overflows
SAMPLE = 64  # rows of each side, from which the share of close pairs is estimated
MOST_CLOSE = 0.02  # share of the pairs; NumPy's differences are about 50 times as slow as the compiled ones


class CentredRows:
    """X − centre. It is copied whole if the budget has room, and otherwise made for each tile, with the same values."""

    def __init__(self, X: Array, centre: Vector) -> None:
        self.X, self._centre = X, centre if centre.any() else None
        self._copies: dict[Any, Array] = {np.float64: X} if self._centre is None and X.flags.c_contiguous else {}

    def prepare(self, kind: Any) -> None:
        if kind not in self._copies and self.X.size * np.dtype(kind).itemsize <= COPY_SHARE * memory_budget():
            self._copies[kind] = self._centred(self.X, kind)

    def take(self, rows: Index, kind: Any) -> Array:
        is_run = (np.diff(rows) == 1).all() and rows[0] >= 0
        chosen = slice(rows[0], rows[-1] + 1) if is_run else rows
        return self._copies[kind][chosen] if kind in self._copies else self._centred(self.X[chosen], kind)

    def squared_norms(self, rows: Index) -> Vector:
        """Summed in runs of √d, so that a term passes through at most 2√d + 2 roundings."""
        Z = self.take(rows, np.float64)
        run = math.isqrt(Z.shape[1])
        whole = Z.shape[1] // run * run
        runs, rest = Z[:, :whole].reshape(len(Z), -1, run), Z[:, whole:]
        return np.einsum("ijk,ijk->ij", runs, runs).sum(axis=1) + np.einsum("ij,ij->i", rest, rest)

    def _centred(self, X: Array, kind: Any) -> Array:
        if self._centre is None:
            return np.ascontiguousarray(X, kind)
        return np.subtract(X, self._centre, out=np.empty(X.shape, kind))


class GemmEvaluator(KernelEvaluator):
    """For a power of the inner product, or RBF."""

    is_worth_storing = True

    def __init__(self, formula: Formula, A: Array, B: Array) -> None:
        d = A.shape[1]
        self._formula, self.shape, self.cost = formula, (len(A), len(B)), EPILOGUE_COST + d
        self._side = int(np.clip(TILE_SHARE * memory_budget() / 16 / d, SHORTEST_SIDE, LONGEST_SIDE))
        centre = np.zeros(d) if formula.pairing == INNER else typical_centre(B)
        self._right = CentredRows(B, centre)
        self._left = self._right if A is B else CentredRows(A, centre)
        self._single = False
        if formula.pairing != INNER:
            self._col_reaches = self._reaches(self._right)
            self._row_reaches = self.reaches = self._col_reaches if A is B else self._reaches(self._left)
            self._largest = max(self._row_reaches.max(), self._col_reaches.max())
            self._single = self._largest <= SINGLE_REACH and SINGLE_GAMMAS[0] < formula.gamma < SINGLE_GAMMAS[1]

    @property
    def is_suitable(self) -> bool:
        """Not where the expansion overflows, nor where so many pairs need differences that it saves nothing."""
        if self._formula.pairing == INNER:
            return True
        if not self._largest < LARGEST_REACH / max(1, 1 / self._formula.gamma) or self._formula.gamma > LARGEST_REACH:
            return False
        if min(self._row_reaches.max(), self._col_reaches.max()) <= EXPANSION_LIMIT:
            return True
        rows, cols = (np.arange(0, count, -(-count // SAMPLE)) for count in self.shape)
        with serial_blas:
            down, across = self._close_pairs(self._expanded(rows, cols, np.float64), rows, cols)
        return int(np.count_nonzero(rows[down] != cols[across])) <= MOST_CLOSE * len(rows) * len(cols)

    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        kind, out = self._prepared(dtype), np.empty((len(rows), len(cols)), dtype)
        is_symmetric = self._left is self._right and np.array_equal(rows, cols)

        def fill(place: tuple[slice, slice]) -> None:
            down, across = place
            out[down, across] = tile = self._tile(rows[down], cols[across], kind)
            if is_symmetric and down != across:
                out[across, down] = tile.T

        places = [(down, across) for down in self._parts(len(rows)) for across in self._parts(len(cols))]
        with serial_blas:
            share(fill, [(down, across) for down, across in places if not is_symmetric or down.start <= across.start])
        return out

    def product(self, rows: Index, cols: Index, coef: Array, dtype: Any = np.float64) -> Array:
        kind, out = self._prepared(dtype), np.zeros((len(rows), *coef.shape[1:]))
        unit = 1.0 if kind is np.float64 else 2.0 ** np.frexp(np.abs(coef).max(initial=0))[1]
        coef, parts = (coef / unit).astype(kind), self._parts(len(cols))
        sums = np.empty((min(len(parts), TILES_ACROSS), *out.shape))

        def multiply(place: tuple[slice, int]) -> None:
            down, part = place
            sums[part % TILES_ACROSS, down] = self._tile(rows[down], cols[parts[part]], kind) @ coef[parts[part]]

        with serial_blas:
            for first in range(0, len(parts), TILES_ACROSS):
                some = range(first, min(first + TILES_ACROSS, len(parts)))
                share(multiply, [(down, part) for down in self._parts(len(rows)) for part in some])
                out += sums[: len(some)].sum(axis=0)
        return unit * out

    def sum_roundings(self, count: int) -> float:
        return min(count, self._side) + count / self._side + 2

    def _parts(self, count: int) -> list[slice]:
        """The sides of the tiles, of about equal length. They do not depend on the number of threads."""
        parts = -(-count // self._side)
        return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]

    def _prepared(self, dtype: Any) -> Any:
        """The precision to compute in."""
        kind = np.dtype(dtype).type if self._single else np.float64
        self._left.prepare(kind)
        self._right.prepare(kind)
        return kind

    def _reaches(self, side: CentredRows) -> Vector:
        side.prepare(np.float64)
        rows = np.arange(len(side.X))
        with np.errstate(over="ignore"):
            return self._formula.gamma * np.concatenate([side.squared_norms(rows[p]) for p in self._parts(len(rows))])

    def _tile(self, rows: Index, cols: Index, kind: Any) -> Array:
        evaluations.add(len(rows) * len(cols))
        if self._formula.pairing == INNER:
            return self._power(rows, cols)
        exponent = self._expanded(rows, cols, kind)
        down, across = self._close_pairs(exponent, rows, cols)
        for part in self._parts(len(down)):
            steps = self._left.X[rows[down[part]]] - self._right.X[cols[across[part]]]
            exponent[down[part], across[part]] = -self._formula.gamma * np.einsum("ij,ij->i", steps, steps)
        _core.decay(exponent)
        return exponent

    def _power(self, rows: Index, cols: Index) -> Array:
        base = self._scaled_products(rows, cols, np.float64, self._formula.gamma)
        base += self._formula.coef0
        power = base if self._formula.degree == 1 else base * base
        for _ in range(self._formula.degree - 2):
            power *= base
        return power

    def _expanded(self, rows: Index, cols: Index, kind: Any) -> Array:
        exponent = self._scaled_products(rows, cols, kind, 2 * self._formula.gamma)
        exponent -= self._row_reaches[rows, None].astype(kind)
        exponent -= self._col_reaches[cols].astype(kind)
        return exponent

    def _scaled_products(self, rows: Index, cols: Index, kind: Any, factor: float) -> Array:
        products = self._left.take(rows, kind) @ self._right.take(cols, kind).T
        products *= factor
        return products

    def _close_pairs(self, exponent: Array, rows: Index, cols: Index) -> tuple[Index, Index]:
        """The places where two rows past the limit on expansion may have a value that is not negligible.

        An exponent errs by at most d + 2√d + 12 ≤ 2(d + 7) roundings of (√a + √b)² ≤ 2(a + b), and ε is two roundings.
        """
        a, b = self._row_reaches[rows], self._col_reaches[cols]
        if min(a.max(), b.max()) <= EXPANSION_LIMIT:
            return np.empty(0, np.intp), np.empty(0, np.intp)
        error = 2 * (self._left.X.shape[1] + 7) * float(np.finfo(exponent.dtype).eps) * (a + b.max())
        lowest = np.where(a > EXPANSION_LIMIT, NEGLIGIBLE - error, np.inf).astype(exponent.dtype)
        down, across = np.divmod(np.flatnonzero(exponent > lowest[:, None]), len(cols))
        both = b[across] > EXPANSION_LIMIT
        return down[both], across[both]
