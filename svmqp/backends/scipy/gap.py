"""When to stop. SciPy's own tests are absolute, and say little of the duality gap."""

import math

import numpy as np
from scipy import sparse

from svmqp.arrays import Vector
from svmqp.backends.adapter import dense_form, has_cheap_factor
from svmqp.qp import QuadraticProgram, SignedGram, Sparse
from svmqp.resources import over_budget

SHARE = 0.25  # of tol: a hard margin's gap is twice its worst violation, and the estimate is of first order


class GapEstimator:
    """Estimates relative duality gaps. `P` is the quickest form of the QP's P to multiply by."""

    def __init__(self, qp: QuadraticProgram) -> None:
        self._qp, self._A, P, n = qp, qp.A.to_dense(), qp.P, len(qp.q)
        self._curvature = np.zeros(n)  # a diagonal that P is known to exceed
        if isinstance(P, Sparse):
            self.P = P.array
            if not sparse.triu(P.array, 1).count_nonzero():
                self._curvature = P.diagonal()
        elif isinstance(P, SignedGram):
            self.P, self._curvature = P if has_cheap_factor(P) or over_budget(2 * n * n) else P.to_dense(), P.ridge
        else:
            self.P = dense_form(P)

    def gap(self, x: Vector, z: Vector, y: Vector) -> float:
        """Of x within its bounds and the multipliers z ≥ 0 and y. Breaking a constraint counts as gap."""
        qp, x = self._qp, self._mended(x)
        gradient = self.P @ x + qp.q
        slack, missed = qp.h - qp.G @ x, np.abs(qp.A @ x - qp.b).sum()
        gap = self._descent(x, gradient + qp.A.T @ y + qp.G.T @ z) + z @ np.maximum(slack, 0)
        gap += missed * max(np.abs(y).max(initial=0), np.abs(gradient).max())
        if (slack < 0).any():
            gap += -slack.min() * z.sum() if z.any() else math.inf
        size = abs(x @ (gradient + qp.q) / 2)
        relative = float(gap / size) if size else math.inf if gap else 0.0
        # The multipliers price a missed equality, but far from the optimum they may all be 0.
        return relative + missed / (np.abs(x).sum() + np.abs(qp.b).sum() or 1.0)

    def _mended(self, x: Vector) -> Vector:
        """x with the equalities restored by its free variables, as it will be before it is certified."""
        qp, A = self._qp, self._A
        room = np.minimum(np.minimum(x - qp.lb, qp.ub - x), np.abs(x).max())
        if not len(A) or not np.isfinite(room).all():
            return x
        return np.clip(x + np.linalg.lstsq(A * room @ A.T, qp.b - A @ x)[0] @ A * room, qp.lb, qp.ub)

    def _descent(self, x: Vector, residual: Vector) -> float:
        """How far the Lagrangian can fall from x.

        Variables that neither a bound nor curvature stops are taken to move, in all, as far as x is from 0.
        """
        slope, room = np.abs(residual), np.where(residual > 0, x - self._qp.lb, self._qp.ub - x)
        reach = np.divide(slope, self._curvature, out=np.where(slope > 0, np.inf, 0.0), where=self._curvature > 0)
        step = np.minimum(room, reach)
        endless = np.isinf(step)
        step[endless] = 0
        fall = float(step @ (slope - self._curvature * step / 2))
        return fall + slope[endless].max() * (np.abs(x).sum() or math.inf) if endless.any() else fall
