"""The primal QP."""

import math

import numpy as np

from svmqp.arrays import Data, Vector, scaled_rows
from svmqp.dual.intercepts import midpoints, optimal_intercepts
from svmqp.dual.problem import DualPoint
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
        presolved, dual, scales = self._presolved, self._presolved.dual, self._scales
        G = MarginRows(self._signed_features(), self._signs_by_group().T, slack=not presolved.is_hard)
        d, groups = G.features.shape[1], len(dual.totals)
        curvature, price, floor = np.zeros((3, G.slack * dual.size))
        if dual.has_ridge:
            curvature, floor = 1 / (scales.kernel_scale * dual.ridge), floor - np.inf
        elif G.slack:
            price = presolved.upper / scales.coef
        return QuadraticProgram(
            Diagonal(np.concatenate([np.ones(d), np.zeros(groups), curvature])),
            np.concatenate([np.zeros(d), dual.totals / scales.coef, price]),
            G,
            presolved.signs * dual.linear / scales.value,
            lb=np.concatenate([np.full(d + groups, -np.inf), floor]),
        )

    def _signed_features(self) -> Data:
        dual, gains = self._presolved.dual, math.sqrt(self._scales.kernel_scale) * self._presolved.signs
        if dual.gram.features is not None:
            return scaled_rows(dual.gram.features.Z, dual.rows, gains)
        if not dual.gram.convex:
            raise UnsupportedError("A kernel that is not semidefinite has no primal. Use the dual, with 'native'.")
        rows, places = np.unique(dual.rows, return_inverse=True)
        if reason := over_budget(KERNEL_PRIMAL_COPIES * len(rows) * dual.size):
            raise UnsupportedError(
                f"The kernel primal on {len(rows):,} distinct rows is refused: {reason}. "
                "Use the dual, with 'native' or 'working-set:cvxopt'."
            )
        return scaled_rows(cholesky_features(dual.gram, rows), places, gains)

    @property
    def _rows(self) -> MarginRows:
        assert isinstance(self.qp.G, MarginRows)
        return self.qp.G

    def _point(self, result: QPResult) -> DualPoint:
        x, scales = checked(result.x, "x", len(self.qp.q)), self._scales
        alpha = checked(result.z, "z (the multipliers of Gx ≤ h, which a primal answer needs)", len(self.qp.h))
        w = x[: self._rows.features.shape[1]] * (scales.value * math.sqrt(scales.kernel_scale))
        explicit = self._presolved.dual.gram.features is not None
        return DualPoint(alpha * self._presolved.signs * scales.coef, w if explicit else None)

    def _multipliers(self, result: QPResult) -> Vector:
        return np.ravel(result.x)[self._rows.features.shape[1] :][: len(self._presolved.dual.totals)]

    def _start(self, coef: Vector) -> Vector:
        G, presolved, scales = self._rows, self._presolved, self._scales
        w = (np.abs(coef) / scales.coef) @ G.features
        margins = G.features @ w + self.qp.h
        intercepts = (
            midpoints(optimal_intercepts(presolved.dual, presolved.signs * margins * scales.value)) / scales.value
        )
        slack = np.maximum(-(margins + G.intercepts @ intercepts), 0)
        return np.concatenate([w, intercepts, slack[: G.slack * len(slack)]])
