"""The Gram matrix of some points and of combinations of them, from the kernel's values at the points."""

from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, Index, Vector
from svmqp.errors import UnsupportedError
from svmqp.gram.evaluators import TILE_ROWS, KernelEvaluator, StoredEvaluator
from svmqp.gram.matrix import KernelGram
from svmqp.resources import memory_budget, over_budget
from svmqp.rounding import EXTENDED, EXTENDED_UNIT, MARGIN, UNIT

SHORT = 16  # entries; the column of a longer combination is computed once, and kept
STORED_SHARE = 1 / 8  # of the memory budget, for the points' matrix
STRIP = 2**22  # kernel values at a time


class CombinationEvaluator(KernelEvaluator):
    """MKMᵀ, where M is the identity above the combinations. Sums over a row or a column of M are in `longdouble`."""

    def __init__(self, base: KernelEvaluator, combinations: Data) -> None:
        n = base.shape[0]
        data, columns = np.append(np.ones(n), combinations.data), np.append(np.arange(n), combinations.indices)
        starts = np.append(np.arange(n), n + combinations.indptr)
        self._M = sparse.csr_array((data, columns, starts), shape=(len(starts) - 1, n))
        self._extended = sparse.csr_array((data.astype(EXTENDED), columns, starts), shape=self._M.shape)
        self.sizes = sparse.csr_array((np.abs(data), columns, starts), shape=self._M.shape)
        self._base, self.shape, self.cost = base, (self._M.shape[0],) * 2, base.cost + 4 * StoredEvaluator.cost
        lengths = np.diff(starts)
        self._longest_sums = int(lengths.max() + np.bincount(columns).max())
        long = np.flatnonzero(lengths > SHORT)
        if reason := over_budget(2 * len(long) * self.shape[0]):
            raise UnsupportedError(f"{len(long):,} combinations of over {SHORT} rows each are refused: {reason}.")
        self._place = np.full(self.shape[0], -1)
        self._place[long] = np.arange(len(long))
        everything = np.arange(self.shape[0])
        self._kept = np.array([self.product(everything, np.array([j]), np.ones(1)) for j in long])
        # A short entry is two sums of products, whose weights have rounded once each.
        self.entry_roundings = max(2 * min(int(lengths.max()), SHORT) + 2, self.sum_roundings(1) * bool(len(long)))

    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        if max(rows.max(initial=0), cols.max(initial=0)) < self._base.shape[0]:
            return self._base.block(rows, cols, dtype)
        down, across = self._place[rows], self._place[cols]
        # The first point stands in for each long combination, whose kept values then replace its own.
        right, points = self._on_own_points(np.where(across < 0, cols, 0))
        out, step = np.empty((len(rows), len(cols)), dtype), STRIP // (len(points) + len(cols) + 1) // SHORT + 1
        for top in range(0, len(rows), step):
            left, own = self._on_own_points(np.where(down < 0, rows, 0)[top : top + step])
            out[top : top + step] = (right @ (left @ self._base.block(own, points)).T).T
        if len(self._kept):
            out[down >= 0] = self._kept[np.ix_(down[down >= 0], cols)]
            out[:, across >= 0] = self._kept[np.ix_(across[across >= 0], rows)].T
        return out

    def product(self, rows: Index, cols: Index, coef: Array, dtype: Any = np.float64) -> Array:
        at_points = (coef.astype(EXTENDED) @ self._extended[cols]).astype(float)
        used, left = np.flatnonzero(at_points), self._extended[rows]
        wanted = np.flatnonzero(np.bincount(left.indices, minlength=len(at_points)))
        values = np.zeros(len(at_points), EXTENDED)
        if len(used) and len(wanted):
            values[wanted] = self._base.product(wanted, used, at_points[used], dtype)
        return (left @ values).astype(float)

    def sum_roundings(self, count: int) -> float:
        """The weight rounds on both sides, and so does each sum when it returns to float64."""
        return self._base.sum_roundings(self._base.shape[0]) + 4 + self._longest_sums * EXTENDED_UNIT / UNIT

    def diagonal(self, first: int) -> Vector:
        """From that row on. On a stored matrix, combinations of two points need three values each and no block."""
        M, starts, found = self._M, self._M.indptr[first:], np.empty(self.shape[0] - first)
        is_pair = (np.diff(starts) == 2) & isinstance(self._base, StoredEvaluator)
        if isinstance(self._base, StoredEvaluator):
            at, K = starts[:-1][is_pair], self._base.K
            i, j, a, b = M.indices[at], M.indices[at + 1], M.data[at], M.data[at + 1]
            found[is_pair] = a * (a * K[i, i] + b * (across := K[i, j])) + b * (a * across + b * K[j, j])
        others = np.flatnonzero(~is_pair)
        for top in range(0, len(others), TILE_ROWS):
            part = others[top : top + TILE_ROWS]
            found[part] = np.diagonal(self.block(first + part, first + part))
        return found

    def _on_own_points(self, rows: Index) -> tuple[Data, Index]:
        """These rows of M, with only the columns that they use; and those."""
        part = self._M[rows]
        points, columns = np.unique(part.indices, return_inverse=True)
        shape = len(rows), len(points)
        return sparse.csr_array((part.data, columns, part.indptr), shape=shape), points.astype(np.intp)


def combinations_gram(base: KernelGram, combinations: Data) -> KernelGram:
    """Magnitudes and errors add up by |M|. The sums in an entry add so many roundings of its magnitude."""
    source, everything = base.evaluator, np.arange(base.size)
    is_reused = combinations.nnz > 2 * base.size and not isinstance(source, StoredEvaluator)
    if is_reused and 8 * base.size**2 <= STORED_SHARE * memory_budget():
        source = StoredEvaluator(source.block(everything, everything))
    made = CombinationEvaluator(source, combinations)
    magnitudes = MARGIN * (made.sizes @ base.magnitudes)
    errors = np.hypot(MARGIN * (made.sizes @ base.errors), made.entry_roundings**0.5 * magnitudes)
    diagonal = made.diagonal(base.size)
    diagonal = np.append(base.diagonal, np.maximum(diagonal, 0) if base.convex else diagonal)
    recipe = base.recipe() | {"combinations": combinations}
    return KernelGram(
        made, diagonal, magnitudes, errors, roundings=base.roundings + 2, convex=base.convex, recipe=recipe
    )
