"""The rows of a linear problem, each extended by the indicator of its group."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from svmqp import _core
from svmqp.arrays import Array, Index, Vector
from svmqp.caching import cached_property
from svmqp.deadline import check_time
from svmqp.dual.problem import DualProblem
from svmqp.gram.features import FeatureGram

BATCH = 1024  # rows that bring BLAS to its full speed
LONGEST_BATCH = 5e8  # multiply-adds, which take a scalar loop under half a second
BLAS_GAIN = 8  # over such a loop, at least


@dataclass(frozen=True, eq=False)
class Design:
    """A with the rows a_j = (z_j, e_group), which acts on x = (w, b).

    The variables in no group have one b too, the last, which stays 0. `slots` is the place of each variable's b in x.
    Every product first calls `check_time`, which raises to end the solve.
    """

    gram: FeatureGram
    rows: Index
    slots: Index
    groups: int

    @classmethod
    def of(cls, dual: DualProblem) -> "Design":
        gram: FeatureGram = dual.gram.features
        slots = gram.width + np.where(dual.group < 0, len(dual.totals), dual.group).astype(np.intp)
        return cls(gram, dual.rows, slots, len(dual.totals))

    @property
    def for_core(self) -> tuple[_core.Rows, Index, Index]:
        return self.gram.core_rows, self.rows, self.slots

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
        return Design(self.gram, self.rows[chosen], self.slots[chosen], self.groups)

    def times(self, x: Vector) -> Vector:
        """Ax"""
        check_time()
        out = np.empty(len(self.rows))
        _core.design_times(*self.for_core, x, out)
        return out

    def combine(self, coef: Vector) -> Vector:
        """Aᵀc"""
        check_time()
        out = np.zeros(self.length)
        _core.design_combine(*self.for_core, coef, out)
        return out

    def add_squares(self, weights: Vector, H: Array) -> None:
        """The lower triangle of H += Aᵀ diag(weights) A, for H in Fortran order."""
        for batch in self._batches(self.gram.cost / 2):
            rows, slots, gains = self.rows[batch], self.slots[batch], weights[batch]
            if sparse.issparse(self.gram.Z):
                _core.design_squares(self.gram.core_rows, rows, slots, gains, H.T)
                continue
            A = np.zeros((len(rows), self.length))
            _core.design_gather(self.gram.core_rows, rows, slots, np.sqrt(np.abs(gains)), A)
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
        """Slices of the rows, with a look at the time between them. The work multiplies each entry `reuse` times."""
        work = self.gram.cost * reuse / (1 if sparse.issparse(self.gram.Z) else BLAS_GAIN)
        size = math.ceil(min(LONGEST_BATCH / (work + 1), BATCH))
        for begin in range(0, len(self.rows), size):
            check_time()
            yield slice(begin, begin + size)
