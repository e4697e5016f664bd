"""The rows of a linear problem, each extended by the indicator of its group."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from svmqp.arrays import Array, Index, Vector, frozen
from svmqp.dual.problem import DualProblem
from svmqp.engine.features import FeatureGram
from svmqp.solvers.linear import loops

BATCH = 1024  # rows that bring BLAS to its full speed
LONGEST_BATCH = 5e8  # multiply-adds, which take a scalar loop under half a second
BLAS_GAIN = 8  # over such a loop, at least


@dataclass(frozen=True, eq=False)
class Design:
    """A with the rows a_j = (z_j, e_group), which acts on x = (w, b).

    The variables in no group have one b too, the last, which stays 0. `slots` is the place of each variable's b in x.
    Every product first calls `checkpoint`, which raises to end the solve.
    """

    gram: FeatureGram
    packed: Any
    rows: Index
    slots: Index
    groups: int
    checkpoint: Callable[[], None]

    @classmethod
    def of(cls, dual: DualProblem, checkpoint: Callable[[], None]) -> "Design":
        gram: FeatureGram = dual.gram.features
        Z = gram.Z
        if sparse.issparse(Z):
            Z = Z if Z.has_canonical_format else Z.tocoo().tocsr()
            parts = Z.data, Z.indices.astype(np.int32, copy=False).view(np.uint32), Z.indptr.astype(np.uint64)
        else:
            parts = Z.ravel(), np.empty(0, np.uint32), np.arange(gram.size + 1, dtype=np.uint64) * gram.width
        packed = tuple(frozen(np.ascontiguousarray(part)) for part in parts)
        slots = gram.width + np.where(dual.group < 0, len(dual.totals), dual.group).astype(np.intp)
        return cls(gram, packed, np.array(dual.rows, np.intp), slots, len(dual.totals), checkpoint)

    @property
    def length(self) -> int:
        return self.gram.width + self.groups + 1

    @cached_property
    def is_single(self) -> Array:
        """For each variable, whether it has no b and a sparse row of one entry."""
        if not sparse.issparse(self.gram.Z):
            return np.zeros(len(self.rows), bool)
        starts = self.gram.Z.indptr
        return (starts[self.rows + 1] - starts[self.rows] == 1) & (self.slots == self.length - 1)

    def part(self, chosen: Index) -> "Design":
        return Design(self.gram, self.packed, self.rows[chosen], self.slots[chosen], self.groups, self.checkpoint)

    def times(self, x: Vector) -> Vector:
        """Ax"""
        self.checkpoint()
        out = np.empty(len(self.rows))
        loops.products(self.packed, self.rows, self.slots, x, out)
        return out

    def combine(self, coef: Vector) -> Vector:
        """Aᵀc"""
        self.checkpoint()
        out = np.zeros(self.length)
        loops.combine(self.packed, self.rows, self.slots, coef, out)
        return out

    def add_squares(self, weights: Vector, H: Array) -> None:
        """The lower triangle of H += Aᵀ diag(weights) A, for H in Fortran order."""
        for batch in self._batches(self.gram.cost / 2):
            rows, slots, gains = self.rows[batch], self.slots[batch], weights[batch]
            if sparse.issparse(self.gram.Z):
                loops.add_squares(self.packed, rows, slots, gains, H.T)
                continue
            A = np.zeros((len(rows), self.length))
            loops.gather(self.packed, rows, slots, np.sqrt(np.abs(gains)), A)
            if gains.min() < 0:
                blas.dsyrk(-1.0, A[gains < 0].T, 1.0, H, lower=True, overwrite_c=True)
                A = A[gains > 0]
            if len(A):
                blas.dsyrk(1.0, A.T, 1.0, H, lower=True, overwrite_c=True)

    def cross(self, other: "Design", out: Array) -> None:
        """out = Z Zᵀ between these rows and the other's."""
        for batch in self._batches(len(other.rows)):
            out[batch] = self.gram.block(self.rows[batch], other.rows)

    def _batches(self, reuse: float) -> Iterator[slice]:
        """Slices of the rows with a checkpoint between them, for work that multiplies each entry `reuse` times."""
        work = self.gram.cost * reuse / (1 if sparse.issparse(self.gram.Z) else BLAS_GAIN)
        size = math.ceil(min(LONGEST_BATCH / (work + 1), BATCH))
        for begin in range(0, len(self.rows), size):
            self.checkpoint()
            yield slice(begin, begin + size)
