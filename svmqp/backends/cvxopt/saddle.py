"""The linear system behind every Newton step of a primal or a dual, for a positive diagonal E:

E u + Z w + B v = r,    w − Zᵀu = s,    Bᵀu = t.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import blas, lapack

from svmqp.arrays import EPS, Array, Data, Vector, dense, squared_norms
from svmqp.gram.features import weighted_cross

Triple = tuple[Vector, Vector, Vector]

SHIFTS = (0.0, 1e-14, 1e-12, 1e-9, 1e-6)  # shares of the diagonal to add, in turn, until rounding lets a factor exist
REFINEMENTS = 4
ACCURATE = 1e-9  # a relative error in a step that no longer slows the interior-point method
BENIGN = ACCURATE / (100 * EPS)  # the ‖z‖² / E up to which a step is that accurate unrefined, with two digits spare


class Cholesky:
    """Of a symmetric matrix plus a diagonal, in one buffer that every iteration reuses."""

    def __init__(self, size: int) -> None:
        self._lower = np.empty((size, size), order="F")

    def factor(self, matrix: Array, diagonal: Vector | float = 0.0) -> None:
        """Raises ArithmeticError, which is cvxopt's word for a singular system."""
        for shift in SHIFTS:
            np.copyto(self._lower, matrix.T)
            np.fill_diagonal(self._lower, (matrix.diagonal() + diagonal) * (1 + shift))
            if not len(matrix) or not lapack.dpotrf(self._lower, lower=True, overwrite_a=True, clean=False)[1]:
                return
        raise ArithmeticError("the KKT matrix is not positive definite")

    def solve(self, right: Vector) -> Vector:
        if not len(right):
            return right
        half = blas.dtrsv(self._lower, right, lower=True)  # for one vector this is faster than dpotrs
        return blas.dtrsv(self._lower, half, lower=True, trans=1, overwrite_x=True)


class Saddle(ABC):
    @abstractmethod
    def factor(self, E: Vector) -> None: ...

    @abstractmethod
    def solve(self, r: Vector, s: Vector, t: Vector) -> Triple:
        """u, w and v."""


class ByFeatures(Saddle):
    """Eliminates u, which leaves normal equations in (w, v): O(n·d²) time and O(d²) memory."""

    def __init__(self, Z: Data, B: Array) -> None:
        self._Z, self._Bt, self._d = Z, np.ascontiguousarray(B.T), Z.shape[1]
        self._lengths = squared_norms(Z)
        self._normal = Cholesky(self._d + B.shape[1])

    def factor(self, E: Vector) -> None:
        # Dividing by E loses the digits of ‖z‖² / E, so it is kept from losing all. Like a proximal term, this floor
        # shortens steps and leaves the optimum where it is.
        self._weights = 1 / np.maximum(E, EPS * self._lengths)
        self._passes = 1 + REFINEMENTS if (self._lengths * self._weights).max() > BENIGN else 1
        weighted = self._Bt * self._weights
        mixed = weighted @ self._Z
        normal = np.block([[weighted_cross(self._Z, self._weights), mixed.T], [mixed, weighted @ self._Bt.T]])
        self._normal.factor(normal, np.arange(len(normal)) < self._d)

    def solve(self, r: Vector, s: Vector, t: Vector) -> Triple:
        wanted, u = np.concatenate([s, -t]), r * self._weights
        found, last = np.zeros(len(wanted)), np.inf
        for refinement in range(self._passes):
            residual = wanted + np.concatenate([u @ self._Z - found[: self._d], self._Bt @ u])
            step = self._normal.solve(residual)
            size = np.abs(residual).max()
            if refinement and (size >= last or size <= ACCURATE * np.abs(found).max()):
                break
            found, last = found + step, size
            change = self._Z @ step[: self._d]
            change += np.dot(step[self._d :], self._Bt)
            change *= self._weights
            u -= change
        return u, found[: self._d], found[self._d :]


class ByRows(Saddle):
    """Eliminates w, which leaves one Cholesky factor of K + E. With K alone, Z has no columns and w is empty."""

    def __init__(self, B: Array, *, Z: Data = None, K: Array | None = None) -> None:
        self._Z = np.empty((len(B), 0)) if Z is None else Z
        self._K, self._Bt = dense(Z @ Z.T) if K is None else K, np.ascontiguousarray(B.T)
        self._rows, self._schur = Cholesky(len(B)), Cholesky(B.shape[1])

    def factor(self, E: Vector) -> None:
        self._rows.factor(self._K, E)
        self._solved = np.array([self._rows.solve(row) for row in self._Bt]).reshape(self._Bt.shape)
        self._schur.factor(self._solved @ self._Bt.T)

    def solve(self, r: Vector, s: Vector, t: Vector) -> Triple:
        u, v = self._rows.solve(r - self._Z @ s), np.zeros(len(t))
        for _ in range(2):  # the first pass cancels, if K + E is nearly singular along B
            step = self._schur.solve(self._Bt @ u - t)
            u, v = u - step @ self._solved, v + step
        return u, s + u @ self._Z, v
