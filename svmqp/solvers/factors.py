"""The linear algebra of the active-set method: a triangular factor that follows the free variables.

RᵀR = H + σAᵀA on the `basis`, where Ac = totals. That is positive definite whenever the equality-constrained
problem on the basis has one solution, even if H is singular.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from svmqp.arrays import EPS, Array, Index, Vector, dense, submatrix
from svmqp.deadline import check_time
from svmqp.dual.problem import DualProblem

STRIP = 256  # columns that are solved for in one call, which neither a deadline nor Ctrl-C can stop


class KKTFactor(ABC):
    resolution: float  # the least share of a diagonal entry that a pivot can have and not be rounding
    comfortable: float  # the least share for a variable that enters in a block, where there is a choice

    def __init__(self, dual: DualProblem, capacity: int) -> None:
        self.A = dual.equalities()
        diagonal = dual.gram.diagonal[dual.rows] + dual.ridge
        self.penalty = float(np.median(diagonal[diagonal > 0])) if (diagonal > 0).any() else 1.0
        self.diagonal = diagonal + self.penalty * (dual.group >= 0)
        self.basis: Index = np.empty(0, np.intp)
        self._R = np.zeros((capacity, capacity), order="F")

    @abstractmethod
    def scores(self) -> tuple[Vector, Vector]:
        """The gradient without p, and its rounding."""

    @abstractmethod
    def move(self, variables: Index, change: Vector, image: Vector | None) -> None:
        """Take note of a step. `image` is R·change, or None along a direction without curvature."""

    @abstractmethod
    def effect(self, step: Vector, image: Vector) -> Vector:
        """The change in every score from a step of the basis, as `newton` gives it."""

    @abstractmethod
    def coordinates(self, variables: Index) -> Array:
        """R⁻ᵀ (H + σAᵀA)[basis, variables]"""

    @abstractmethod
    def schur(self, variables: Index, above: Array) -> Array:
        """What the basis leaves of (H + σAᵀA)[variables, variables], given their `coordinates`."""

    @abstractmethod
    def _new_columns(self, variables: Index, least: float) -> tuple[Index, Array, Array]:
        """Which of the variables are independent, and the columns that they add to R, above and on the diagonal."""

    @abstractmethod
    def _rotations(self, first: int) -> Array:
        """The columns from `first` on of a matrix that must rotate with the rows of R."""

    def _rotated(self, first: int, columns: Array) -> None:  # noqa: B027
        """Receive them back."""

    def extend(self, variables: Index) -> int:
        """Add those that are independent to the basis, and count them."""
        k = len(self.basis)
        variables = variables[self.diagonal[variables] > 0]
        if k == len(self._R) or not len(variables):
            return 0
        kept, above, corner = self._new_columns(variables, self.resolution if len(variables) == 1 else self.comfortable)
        end = k + len(kept)
        self._R[:k, k:end], self._R[k:end, k:end] = above, corner
        self.basis = np.concatenate([self.basis, variables[kept]])
        return len(kept)

    def remove(self, leaving: Array) -> None:
        """Drop the places of the basis that are marked. It costs the square of the distance from the end."""
        k, first, R = len(self.basis), int(leaving.argmax()), self._R
        kept = first + np.flatnonzero(~leaving[first:])
        end = first + len(kept)
        if len(kept):
            if end == k - 1:
                Q, corner = linalg.qr_delete(self._rotations(first), R[first:k, first:k], 0, 1, "col", False, False)
            else:
                Q, corner = linalg.qr(R[first:k, kept], mode="economic", check_finite=False)
                Q = self._rotations(first) @ Q
            self._rotated(first, Q[:, : len(kept)])
            R[:first, first:end], R[first:end, first:end] = R[:first, kept], corner[: len(kept)]
        R[end:k, :end] = 0
        self.basis = self.basis[~leaving]

    def newton(self, residual: Vector, equality_residual: Vector) -> tuple[Vector, Vector]:
        """The step of the basis that levels its residuals and restores the equalities, and R times it."""
        solved = self.solve(np.column_stack([-residual, self.A[:, self.basis].T]), transposed=True)
        return self._constrained(solved[:, 0], solved[:, 1:], equality_residual)

    def null_direction(self, variable: int) -> Vector:
        """The step of the basis that undoes a unit step of a dependent variable."""
        normals = self.solve(self.A[:, self.basis].T, transposed=True)
        return self._constrained(-self.coordinates(np.array([variable]))[:, 0], normals, -self.A[:, variable])[0]

    def _constrained(self, image: Vector, normals: Array, equality_residual: Vector) -> tuple[Vector, Vector]:
        if not len(equality_residual):
            return self.solve(image, transposed=False), image
        for _ in range(2):  # the second pass removes the rounding of the first
            miss, cross = equality_residual - image @ normals, normals.T @ normals
            if not np.isfinite(cross).all():  # overflow, on which LAPACK would print and raise
                return np.full(len(image), np.nan), image
            image = image + normals @ (miss / cross[0] if len(miss) == 1 else np.linalg.lstsq(cross, miss)[0])
        return self.solve(image, transposed=False), image

    def inverse(self) -> Array:
        """(RᵀR)⁻¹. Its trailing block is the inverse for R's trailing block, which gives it strip by strip."""
        k = len(self.basis)
        lower = np.zeros((k, k))
        for first in range(0, k, STRIP):
            check_time()
            units = np.eye(k - first, min(STRIP, k - first))
            lower[first:, first : first + STRIP] = lapack.dpotrs(self._R[first:k, first:k], units)[0]
        return np.tril(lower) + np.tril(lower, -1).T

    def solve(self, right: Array, *, transposed: bool) -> Array:
        """R⁻¹ or R⁻ᵀ times these columns."""
        if not right.size:
            return right
        if right.ndim == 2 and right.shape[1] > STRIP:
            strips = (right[:, first : first + STRIP] for first in range(0, right.shape[1], STRIP))
            return np.hstack([self.solve(strip, transposed=transposed) for strip in strips])
        check_time()
        return lapack.dtrtrs(self._R[:, : len(self.basis)], right, trans=transposed, lda=len(self._R))[0]


class CholeskyFactor(KKTFactor):
    """From the entries of H, by Cholesky."""

    resolution = 16 * EPS
    comfortable = 1e-11

    def __init__(self, dual: DualProblem) -> None:
        super().__init__(dual, dual.size)
        self._H, self._is_one_group = dual.hessian(np.arange(dual.size)), len(self.A) == 1 and dual.all_grouped

    def load(self, scores: Vector, rounding_error: Vector) -> None:
        self._scores, self._rounding_error, self._pending = scores, rounding_error, np.zeros(len(scores))
        self._roots, self._travelled = np.sqrt(np.abs(np.diagonal(self._H))), np.zeros(len(scores))

    def scores(self) -> tuple[Vector, Vector]:
        moved = np.flatnonzero(self._pending)
        few = 4 * len(moved) < len(self._H)
        self._scores = self._scores + (self._pending[moved] @ self._H[moved] if few else self._pending @ self._H)
        self._travelled += self._pending
        self._pending[:] = 0
        return self._scores, self._rounding_error + 4 * EPS * (np.abs(self._travelled) @ self._roots) * self._roots

    def move(self, variables: Index, change: Vector, image: Vector | None) -> None:
        self._pending[variables] += change

    def effect(self, step: Vector, image: Vector) -> Vector:
        return step @ self._H[self.basis]

    def coordinates(self, variables: Index) -> Array:
        return self.solve(self._entries(variables, self.basis).T, transposed=True)

    def schur(self, variables: Index, above: Array) -> Array:
        return self._entries(variables, variables) - above.T @ above

    def _entries(self, rows: Index, cols: Index) -> Array:
        entries = submatrix(self._H, rows, cols)
        if self._is_one_group:
            entries += self.penalty
        elif len(self.A):
            entries += (self.penalty * self.A[:, rows].T) @ self.A[:, cols]
        return entries

    def _new_columns(self, variables: Index, least: float) -> tuple[Index, Array, Array]:
        above, roots = self.coordinates(variables), np.sqrt(self.diagonal[variables])
        schur = self._entries(variables, variables).T
        if len(above):  # SciPy's BLAS like the rest: NumPy's is another, whose threads would spin against its own
            schur = blas.dsyrk(-1.0, above, 1.0, schur, trans=True, overwrite_c=True)
        schur /= roots
        schur /= roots[:, None]
        corner, failed = lapack.dpotrf(schur)
        if not failed and np.diagonal(corner).min() ** 2 > least:
            return np.arange(len(variables)), above, corner * roots
        corner, order, rank, _ = lapack.dpstrf(schur, tol=least)
        kept = order[: rank if np.diagonal(schur).max() > least else 0] - 1  # LAPACK does not test the first pivot
        return kept, above[:, kept], np.triu(corner[: len(kept), : len(kept)]) * roots[kept]

    def _rotations(self, first: int) -> Array:
        return np.eye(len(self.basis) - first, order="F")


class QRFactor(KKTFactor):
    """From [Z, √σ·A]ᵀ = QR, which does not square the condition. w takes its steps through Q, not through Zᵀc."""

    resolution = (32 * EPS) ** 2
    comfortable = 1e-18
    ROUNDINGS = 8  # in a score: those of the sum, and those that the steps leave in w

    def __init__(self, dual: DualProblem) -> None:
        super().__init__(dual, min(dual.size, dual.gram.features.width + len(dual.totals)))
        self._Z = dense(dual.gram.features.Z[dual.rows])
        self._magnitudes = np.abs(self._Z)
        # Householder's QR is accurate in each feature, however small, if the large ones come first.
        sizes = np.append(self._magnitudes.max(axis=0), np.full(len(dual.totals), self.penalty**0.5))
        self._order = np.argsort(-sizes, kind="stable")
        self._features = np.argsort(self._order)[: dual.gram.features.width]
        self._Q = np.zeros((len(sizes), len(self._R)), order="F")

    def load(self, w: Vector, floor: Vector) -> None:
        self.w, self._floor = w, floor

    def scores(self) -> tuple[Vector, Vector]:
        return self._Z @ self.w, self.ROUNDINGS * EPS * (self._magnitudes @ np.abs(self.w)) + self._floor

    def move(self, variables: Index, change: Vector, image: Vector | None) -> None:
        if image is not None:
            self.w = self.w + (self._Q[:, : len(image)] @ image)[self._features]

    def effect(self, step: Vector, image: Vector) -> Vector:
        return self._Z @ (self._Q[:, : len(image)] @ image)[self._features]

    def coordinates(self, variables: Index) -> Array:
        return self._Q[:, : len(self.basis)].T @ self._columns(variables)

    def schur(self, variables: Index, above: Array) -> Array:
        rest = self._columns(variables) - self._Q[:, : len(self.basis)] @ above
        return rest.T @ rest

    def _columns(self, variables: Index) -> Array:
        return np.hstack([self._Z[variables], self.penalty**0.5 * self.A[:, variables].T])[:, self._order].T

    def _new_columns(self, variables: Index, least: float) -> tuple[Index, Array, Array]:
        k, roots = len(self.basis), np.sqrt(self.diagonal[variables])
        Q, rest = self._Q[:, :k], self._columns(variables) / roots
        above = np.zeros((k, len(variables)))
        for _ in range(2):  # twice is enough for Gram–Schmidt
            along = Q.T @ rest
            above, rest = above + along, rest - Q @ along
        live = np.flatnonzero(np.einsum("ij,ij->j", rest, rest) > least)
        if not len(live):
            return live, above[:, live], np.empty((0, 0))
        new, corner, order = linalg.qr(rest[:, live], mode="economic", pivoting=True, check_finite=False)
        rank = min(int(np.count_nonzero(np.diagonal(corner) ** 2 > least)), len(self._R) - k)
        kept, new, corner = live[order[:rank]], new[:, :rank], corner[:rank, :rank]
        above = above[:, kept]
        if k and rank > 1:  # a small pivot magnifies what rounding left of Q in the new columns
            along = Q.T @ new
            new, mixing = linalg.qr(new - Q @ along, mode="economic", check_finite=False)
            above, corner = above + along @ corner, mixing @ corner
        self._Q[:, k : k + rank] = new
        return kept, above * roots[kept], corner * roots[kept]

    def _rotations(self, first: int) -> Array:
        return self._Q[:, first : len(self.basis)]

    def _rotated(self, first: int, columns: Array) -> None:
        self._Q[:, first : first + columns.shape[1]] = columns
