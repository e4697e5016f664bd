"""Kernel values that the pairs of classes share: each class's own block is computed once for all of its pairs."""

from typing import Any

import numpy as np

from svmqp.arrays import Array, Index, Vector
from svmqp.compiling import compiled
from svmqp.engine.evaluate import is_nearly_constant
from svmqp.engine.evaluators import KernelEvaluator, StoredEvaluator
from svmqp.engine.gram import KernelGram
from svmqp.engine.workspace import Workspace
from svmqp.resources import memory_budget

MOST_ROWS = 2500  # of a class; on more, shrinking lets a solver skip most of the matrix
BUDGET_SHARE = 1 / 8  # for the classes' own blocks; those of two pairs in flight take up to twice as much
RUN = 32  # rows summed apart, which keeps the rounding that of a blocked sum


class ClassBlocks:
    """`codes` number the class of each of the workspace's rows."""

    def __init__(self, workspace: Workspace, codes: Index) -> None:
        self._whole, self._codes = workspace.gram(False), codes
        self._members = [workspace.index[codes == code] for code in range(codes.max() + 1)]
        sizes = np.array([len(members) for members in self._members])
        self._kept = (sizes <= MOST_ROWS) & (
            8 * np.cumsum(sizes**2 * (sizes <= MOST_ROWS)) <= BUDGET_SHARE * memory_budget()
        )
        self._own: dict[int, Array] = {}

    def lend(self, pair: tuple[int, int], workspace: Workspace) -> None:
        """Give the workspace of a pair's rows its Gram matrix, unless it is better left to evaluate its own."""
        if not self._kept[list(pair)].all() or is_nearly_constant(workspace.kernel, workspace.X):
            return
        assert isinstance(self._whole, KernelGram)
        first, second = (self._members[code] for code in pair)
        by_class = np.argsort(self._codes[np.isin(self._codes, pair)], kind="stable")
        places = np.argsort(by_class)[np.unique(workspace.index, return_index=True)[1]]
        blocks = PairEvaluator(self._block(pair[0]), self._whole.block(first, second), self._block(pair[1]), places)
        workspace.adopt(self._whole.part(np.concatenate([first, second])[places], blocks))

    def _block(self, code: int) -> Array:
        if code not in self._own:
            self._own[code] = self._whole.block(self._members[code], self._members[code])
        return self._own[code]


class PairEvaluator(KernelEvaluator):
    """The symmetric matrix [[A, B], [Bᵀ, D]] at the rows and columns `places`, read where its blocks lie."""

    cost = StoredEvaluator.cost

    def __init__(self, A: Array, B: Array, D: Array, places: Index) -> None:
        A, B, transposed, D = map(np.ascontiguousarray, (A, B, B.T, D))
        self._strips, self._places, self.shape = ((A, B), (transposed, D)), places, (len(places), len(places))

    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        out = np.empty((len(rows), len(cols)), dtype)
        _gather(self._strips, self._places[rows], self._places[cols].astype(np.uint32), out)
        return out

    def product(self, rows: Index, cols: Index, coef: Array, dtype: Any = np.float64) -> Array:
        return _combine(self._strips, self._places[cols], np.array(coef, float))[self._places[rows]]

    def sum_roundings(self, count: int) -> float:
        return min(count, RUN) + count / RUN + 1


@compiled(inline="always")
def _row(strips: Any, place: int) -> tuple[Vector, Vector]:
    split = len(strips[0][0])
    left, right = strips[0] if place < split else strips[1]
    row = place if place < split else place - split
    return left[row], right[row]


@compiled()
def _gather(strips: Any, rows: Index, cols: Array, out: Array) -> None:
    split = len(strips[0][0])
    line = np.empty(split + len(strips[1][0]), out.dtype)
    head, tail = line[:split], line[split:]
    for i in range(len(rows)):
        left, right = _row(strips, rows[i])
        for j in range(len(left)):
            head[j] = left[j]
        for j in range(len(right)):
            tail[j] = right[j]
        for j in range(len(cols)):
            out[i, j] = line[cols[j]]


@compiled()
def _combine(strips: Any, rows: Index, coef: Vector) -> Vector:
    """Σ coef·row"""
    split = len(strips[0][0])
    total, run = np.zeros(split + len(strips[1][0])), np.zeros(split + len(strips[1][0]))
    head, tail = run[:split], run[split:]
    for i in range(len(rows)):
        (left, right), factor = _row(strips, rows[i]), coef[i]
        for j in range(len(left)):
            head[j] += factor * left[j]
        for j in range(len(right)):
            tail[j] += factor * right[j]
        if i % RUN == RUN - 1:
            total += run
            run[:] = 0
    return total + run
