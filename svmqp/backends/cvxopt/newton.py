"""The Newton systems of cvxopt's interior-point method, reduced by the structure of the QP.

cvxopt knows inequality rows only, so its G is the QP's G, then −I for the lower bounds, then I for the upper ones.
With a weight D for each of these rows, a step solves  P x + Aᵀy + Gᵀz = bx,  A x = by,  G x − z / D = bz.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.linalg import blas

from svmqp.arrays import Array, Vector, squared_norms
from svmqp.backends.adapter import (
    dense_form,
    entries,
    factor_entries,
    has_cheap_factor,
    is_margin_primal,
    is_tall,
    is_tall_dual,
)
from svmqp.backends.cvxopt.saddle import ByFeatures, ByRows, Saddle, Triple
from svmqp.qp import MarginRows, QuadraticProgram, SignedGram

VECTORS = 24  # that cvxopt and the steps here keep for each row of cvxopt's G


class Inequalities:
    """cvxopt's G and h."""

    def __init__(self, qp: QuadraticProgram) -> None:
        self._qp, self.lower, self.upper = qp, _finite(qp.lb), _finite(qp.ub)
        self.h = np.concatenate([qp.h, -qp.lb[self.lower], qp.ub[self.upper]])
        self._cuts = len(qp.h), len(self.h) - len(qp.ub[self.upper])

    def split(self, z: Vector) -> Triple:
        first, second = self._cuts
        return z[:first], z[first:second], z[second:]

    def times(self, x: Vector) -> Vector:
        return np.concatenate([self._qp.G @ x, -x[self.lower], x[self.upper]])

    def transpose_times(self, z: Vector) -> Vector:
        general = self.split(z)[0]
        return self.on_bounds(z) + self._qp.G.T @ general if len(general) else self.on_bounds(z)

    def on_bounds(self, z: Vector, lower_sign: float = -1.0) -> Vector:
        """For each variable, z of its upper bound less z of its lower bound."""
        _, lower, upper = self.split(z)
        out = np.zeros(len(self._qp.q))
        out[self.lower] = lower_sign * lower
        out[self.upper] += upper
        return out

    def to_dense(self) -> Array:
        identity = np.eye(len(self._qp.q))
        return np.vstack([self._qp.G.to_dense(), -identity[self.lower], identity[self.upper]])


def _finite(bounds: Vector) -> Any:
    """An index of the finite bounds: a slice where it can be, since that copies nothing."""
    places = np.flatnonzero(np.isfinite(bounds))
    return slice(places[0], places[-1] + 1) if len(places) and places[-1] - places[0] < len(places) else places


class Newton(ABC):
    def __init__(self, qp: QuadraticProgram, rows: Inequalities) -> None:
        self.qp, self.rows = qp, rows

    def curvature(self, x: Vector) -> Vector:
        """P x"""
        return self.qp.P @ x

    def start(self) -> tuple[Vector, Vector] | None:
        """s and z to start from, with x = 0, or None for cvxopt's own start."""
        return None

    @abstractmethod
    def factor(self, D: Vector) -> None: ...

    @abstractmethod
    def solve(self, bx: Vector, by: Vector, bz: Vector) -> Triple:
        """x, y and z."""


def _sizes(widths: Vector, linear: Vector, diagonal: Vector) -> tuple[Vector, float]:
    """A positive size for each variable of a dual, and one for its gradient.

    As a start they do not depend on the units of the QP, and on large problems they save a quarter of the iterations.
    """
    usable, length = np.isfinite(widths) & (widths > 0), float(diagonal.mean()) or 1.0
    value = float(np.abs(linear).max()) or (length * float(widths[usable].mean()) if usable.any() else 1.0)
    return np.where(usable, widths, value / length), value


class DualNewton(Newton):
    """Bounds and equalities only: the weights of the bounds add to the diagonal of P."""

    def __init__(self, qp: QuadraticProgram, rows: Inequalities) -> None:
        super().__init__(qp, rows)
        P, B = qp.P, qp.A.to_dense().T
        self._saddle: Saddle
        if isinstance(P, SignedGram) and is_tall_dual(qp):
            self._saddle, self._ridge, self._s = ByFeatures(P.factor, B), P.ridge, np.zeros(P.width or 0)
            self._times = lambda x: P.factor @ (x @ P.factor) + P.ridge * x
        else:
            K = np.ascontiguousarray(dense_form(P))
            self._saddle, self._ridge, self._s = ByRows(B, K=K), np.zeros(len(B)), np.zeros(0)
            # SciPy's BLAS, as for the factor: NumPy's has threads of its own, which would spin beside it.
            self._times = P.__matmul__ if has_cheap_factor(P) else lambda x: blas.dsymv(1.0, K.T, x)

    def curvature(self, x: Vector) -> Vector:
        return self._times(x)

    def start(self) -> tuple[Vector, Vector]:
        qp, rows = self.qp, self.rows
        widths, value = _sizes(qp.ub - qp.lb, qp.q, qp.P.diagonal())
        return np.concatenate([widths[rows.lower], widths[rows.upper]]), np.full(len(rows.h), value)

    def factor(self, D: Vector) -> None:
        self._D = D
        self._saddle.factor(self._ridge + self.rows.on_bounds(D, 1.0))

    def solve(self, bx: Vector, by: Vector, bz: Vector) -> Triple:
        x, _, y = self._saddle.solve(bx + self.rows.on_bounds(self._D * bz), self._s, by)
        z = self.rows.times(x)
        z -= bz
        z *= self._D
        return x, y, z


class PrimalNewton(Newton):
    """Eliminating ξ leaves the dual's system, with the multipliers of the margin rows as u."""

    def __init__(self, qp: QuadraticProgram, rows: Inequalities) -> None:
        super().__init__(qp, rows)
        assert isinstance(qp.G, MarginRows)
        Z, B = qp.G.features, qp.G.intercepts
        self._saddle = ByFeatures(Z, B) if is_tall(*Z.shape) else ByRows(B, Z=Z)
        self._d, self._head, self._diagonal = Z.shape[1], Z.shape[1] + B.shape[1], qp.P.diagonal()
        self._lengths = squared_norms(Z)

    def start(self) -> tuple[Vector, Vector]:
        qp, curvature = self.qp, self._diagonal[self._head :]
        prices, lengths = qp.q[self._head :], self._lengths
        if not len(prices):
            prices = np.full(len(lengths), np.inf)
        elif curvature.any():
            prices, lengths = np.where(curvature > 0, np.inf, prices), lengths + 1 / curvature.max()
        widths, value = _sizes(prices, qp.h, lengths)
        z = np.concatenate([widths, widths[np.isfinite(qp.lb[self._head :]).nonzero()]])
        return np.full(len(z), value), z

    def factor(self, D: Vector) -> None:
        self._D, E = D, 1 / self.rows.split(D)[0]
        self._give = 1 / (self._diagonal + self.rows.on_bounds(D, 1.0))[self._head :]
        self._saddle.factor(E + self._give if len(self._give) else E)

    def solve(self, bx: Vector, by: Vector, bz: Vector) -> Triple:
        margins, floors, _ = self.rows.split(bz)
        pull = (bx + self.rows.on_bounds(self._D * bz))[self._head :]
        r = -margins - self._give * pull if len(pull) else -margins
        u, w, v = self._saddle.solve(r, bx[: self._d], -bx[self._d : self._head])
        x = np.concatenate([w, v, self._give * (pull + u[: len(pull)])])
        return x, by, np.concatenate([u, -self.rows.split(self._D)[1] * (x[self.rows.lower] + floors)])


class TextbookNewton(Newton):
    """cvxopt's default KKT solver on dense P and G, which is what `solvers.qp` runs."""

    def __init__(self, qp: QuadraticProgram, rows: Inequalities) -> None:
        from cvxopt import matrix, misc

        super().__init__(qp, rows)
        self._matrix, self._P = matrix, matrix(qp.P.to_dense())
        G, A = (matrix(M) if len(M) else matrix(0.0, M.shape) for M in (rows.to_dense(), qp.A.to_dense()))
        self._factor = misc.kkt_chol2(G, {"l": len(rows.h), "q": [], "s": []}, A)

    def curvature(self, x: Vector) -> Vector:
        return np.asarray(self._P) @ x

    def factor(self, D: Vector) -> None:
        self._roots = np.sqrt(D)
        W = {"d": self._matrix(1 / self._roots), "di": self._matrix(self._roots)}
        self._solve = self._factor(W | {"v": [], "beta": [], "r": [], "rti": []}, self._P)

    def solve(self, bx: Vector, by: Vector, bz: Vector) -> Triple:
        parts = [self._matrix(part) for part in (bx, by, bz)]
        self._solve(*parts)
        x, y, z = (np.asarray(part).ravel() for part in parts)
        return x, y, z * self._roots


def plan(qp: QuadraticProgram, structured: bool) -> tuple[type[Newton], float]:
    """The system for this QP, and the float64 values that a solve with it keeps."""
    n, P, G = len(qp.q), qp.P, qp.G
    m = len(qp.h) + int(np.isfinite(qp.lb).sum() + np.isfinite(qp.ub).sum())
    if structured and not len(qp.h):
        if isinstance(P, SignedGram) and is_tall_dual(qp):
            return DualNewton, VECTORS * m + 2 * factor_entries(P) + 4 * (P.width or 0) ** 2
        return DualNewton, VECTORS * m + 2 * n * n
    if structured and is_margin_primal(qp):
        assert isinstance(G, MarginRows)
        rows, d = G.features.shape
        square = 4 * d * d if is_tall(rows, d) else 3 * rows * rows
        return PrimalNewton, VECTORS * m + entries(G) + square
    return TextbookNewton, 3 * n * (n + m)
