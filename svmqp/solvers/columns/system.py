"""The Newton system D·dx − Aᵀdc = mismatch, A·dx + dc / rates = −residual, by whichever of dx and dc is shorter."""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from svmqp.arrays import Array, Vector, dense
from svmqp.deadline import check_time
from svmqp.errors import UnsupportedError
from svmqp.gram.features import weighted_cross
from svmqp.resources import over_budget
from svmqp.solvers.cholesky import regular_cholesky
from svmqp.solvers.linear.design import Design

COPIES = 3  # of the matrix
FEWER_ROWS = 0.8  # of the columns; the system by rows keeps fewer digits, so it must be clearly the smaller
CUBE_SECONDS = 1e-11  # of a factor


def normal_matrix(design: Design, rates: Vector) -> Array:
    """The lower triangle of Aᵀ diag(rates) A, without the last entry of x, which stays 0."""
    H = np.zeros((design.length, design.length), order="F")
    design.add_squares(rates, H)
    return H[:-1, :-1]


class NewtonSystem:
    """D is diagonal, and may be 0 for b. A term whose rate is 0 does not move."""

    def __init__(self, design: Design, rates: Vector, diagonal: Vector) -> None:
        used = np.flatnonzero(rates)
        self._used, self._design, self._rates, self._diagonal = used, design.part(used), rates[used], diagonal
        width = design.gram.width
        self._is_by_rows = 0 < len(used) < FEWER_ROWS * width and bool(diagonal[:width].all())
        order = len(used) if self._is_by_rows else width
        if reason := over_budget(COPIES * order**2):
            raise UnsupportedError(f"l1 leaves {width:,} columns and {len(used):,} terms to solve for: {reason}.")
        check_time(CUBE_SECONDS * order**3)
        if not self._is_by_rows:
            self._factor = regular_cholesky(normal_matrix(self._design, self._rates), diagonal[:-1])
            return
        Z = design.gram.Z[self._design.rows]
        K = dense(weighted_cross(Z.T.tocsr() if sparse.issparse(Z) else Z.T, 1 / diagonal[:width]))
        self._factor = regular_cholesky(K, 1 / self._rates)
        self._E = (self._design.slots[:, None] == width + np.arange(design.groups)).astype(float)
        self._of_E = self._solved(self._E) if design.groups else self._E

    def solve(self, mismatch: Vector, residual: Vector) -> tuple[Vector, Vector]:
        """dx and dc, with one more solve for what rounding has left."""
        design, own, change = self._design, residual[self._used], np.zeros(len(residual))
        once = self._by_rows if self._is_by_rows else self._by_features
        dx, dc = once(mismatch, own)
        more = once(mismatch + design.combine(dc) - self._diagonal * dx, own + design.times(dx) + dc / self._rates)
        change[self._used] = dc + more[1]
        return dx + more[0], change

    def _by_features(self, mismatch: Vector, residual: Vector) -> tuple[Vector, Vector]:
        dx = np.append(self._solved((mismatch - self._design.combine(self._rates * residual))[:-1]), 0.0)
        return dx, -self._rates * (self._design.times(dx) + residual)

    def _by_rows(self, mismatch: Vector, residual: Vector) -> tuple[Vector, Vector]:
        """(Z D⁻¹ Zᵀ + 1/rates) dc + E db = −residual − Z D⁻¹ mismatch, where E marks the terms of the one b."""
        d, design, dx = self._design.gram.width, self._design, np.zeros(len(mismatch))
        dx[:d] = mismatch[:d] / self._diagonal[:d]
        dc = -self._solved(residual + design.times(dx))
        in_b = np.einsum("ig,ig->g", self._E, self._of_E) + self._diagonal[d:-1]
        dx[d:-1] = (mismatch[d:-1] + dc @ self._E) / np.where(in_b > 0, in_b, np.inf)
        dc -= self._of_E @ dx[d:-1]
        dx[:d] += design.combine(dc)[:d] / self._diagonal[:d]
        return dx, dc

    def _solved(self, right: Array) -> Array:
        return lapack.dpotrs(self._factor, right, lower=True)[0] if len(right) else right
