"""The primal QP."""

import math

import numpy as np

from svmqp.arrays import Data, Vector, scaled_rows
from svmqp.dual.intercepts import best_multipliers, middles
from svmqp.dual.problem import Point
from svmqp.engine.features import FeatureGram
from svmqp.engine.workspace import cholesky_features
from svmqp.errors import UnsupportedError
from svmqp.formulations.base import Formulation, checked
from svmqp.qp import Diagonal, MarginRows, QPResult, QuadraticProgram
from svmqp.resources import over_budget

KERNEL_PRIMAL_COPIES = 6  # n × n arrays: K, its factor, the signed rows, and the least that a solver adds


class Primal(Formulation):
    """min ½‖w‖² + Σ C_i ξ_i with one row of G for each variable of the dual, in the same order.

    The variables are w, then the intercepts (none, b, or two whose mean is b), then ξ unless the margin is hard.
    With a kernel, w weighs the columns of a pivoted Cholesky factor of K, or the monomials of a small polynomial.
    """

    name = "primal"

    def _build(self) -> QuadraticProgram:
        frame, box, units = self._frame, self._frame.box, self._units
        G = MarginRows(self._signed_features(), self._signs_by_group().T, slack=not frame.is_hard)
        d, groups = G.features.shape[1], len(box.totals)
        curvature, price, floor = np.zeros((3, G.slack * box.size))
        if box.has_ridge:
            curvature, floor = 1 / (units.gain * box.ridge), floor - np.inf
        elif G.slack:
            price = frame.upper / units.coef
        return QuadraticProgram(
            Diagonal(np.concatenate([np.ones(d), np.zeros(groups), curvature])),
            np.concatenate([np.zeros(d), box.totals / units.coef, price]),
            G,
            frame.signs * box.p / units.value,
            lb=np.concatenate([np.full(d + groups, -np.inf), floor]),
        )

    def _signed_features(self) -> Data:
        box, gains = self._frame.box, math.sqrt(self._units.gain) * self._frame.signs
        if isinstance(box.gram, FeatureGram):
            return scaled_rows(box.gram.Z, box.rows, gains)
        if not box.gram.convex:
            raise UnsupportedError("A kernel that is not semidefinite has no primal. Use the dual, with 'native'.")
        rows, places = np.unique(box.rows, return_inverse=True)
        if reason := over_budget(KERNEL_PRIMAL_COPIES * len(rows) * box.size):
            raise UnsupportedError(
                f"The kernel primal on {len(rows):,} distinct rows is refused: {reason}. "
                "Use the dual, with 'native' or 'working-set:cvxopt'."
            )
        return scaled_rows(cholesky_features(box.gram, rows), places, gains)

    @property
    def _rows(self) -> MarginRows:
        assert isinstance(self.qp.G, MarginRows)
        return self.qp.G

    def _point(self, result: QPResult) -> Point:
        x, units = checked(result.x, "x", len(self.qp.q)), self._units
        alpha = checked(result.z, "z (the multipliers of Gx ≤ h, which a primal answer needs)", len(self.qp.h))
        w = x[: self._rows.features.shape[1]] * (units.value * math.sqrt(units.gain))
        explicit = isinstance(self._frame.box.gram, FeatureGram)
        return Point(alpha * self._frame.signs * units.coef, w if explicit else None)

    def _multipliers(self, result: QPResult) -> Vector:
        return np.ravel(result.x)[self._rows.features.shape[1] :][: len(self._frame.box.totals)]

    def _start(self, coef: Vector) -> Vector:
        G, frame, units = self._rows, self._frame, self._units
        w = (np.abs(coef) / units.coef) @ G.features
        margins = G.features @ w + self.qp.h
        nu = middles(best_multipliers(frame.box, frame.signs * margins * units.value)) / units.value
        slack = np.maximum(-(margins + G.intercepts @ nu), 0)
        return np.concatenate([w, nu, slack[: G.slack * len(slack)]])
