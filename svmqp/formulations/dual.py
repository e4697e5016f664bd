"""The dual QP."""

from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Vector, scaled_columns, scaled_rows, stacked
from svmqp.dual.problem import DualPoint
from svmqp.formulations.base import Formulation, checked
from svmqp.qp import Diagonal, Matrix, QPResult, QuadraticProgram, SignedGram


class Dual(Formulation):
    """min ½αᵀQα + qᵀα with 0 ≤ α ≤ C_i and one equality for each intercept.

    The variables are the α of the rows of positive weight, in row order; for regression, all α and then all α*.
    With l2=0 there is no Q, and a further equality for each feature has w as its multiplier.
    A `MulticlassMargin` has the α of each row's other classes, and for Crammer and Singer a row of G for each sum.

    Parameters
    ----------
    problem : Problem
        What to state. `solve` takes the formulation in its place.

    Raises
    ------
    InvalidProblemError
        If `problem` is not a problem.
    """

    name = "dual"

    def _build(self) -> QuadraticProgram:
        (dual, sums), signs, scales = self._program, self._signs, self._scales
        P: Matrix = SignedGram(dual.gram, dual.rows, signs, scales.kernel_scale, scales.kernel_scale * dual.ridge)
        A, b = np.where(dual.equalities(), signs, 0.0), dual.totals / scales.coef
        if not dual.has_square:  # Σ c·x = 0, whose multiplier is w
            features = scaled_columns(scaled_rows(dual.gram.features.Z, dual.rows, signs), scales.columns)
            P, A = Diagonal(scales.kernel_scale * dual.ridge), stacked([sparse.csr_array(A), features.T])
            b = np.pad(b, (0, features.shape[1]))
        ub, h = np.where(signs > 0, dual.high, -dual.low) / scales.coef, np.empty(0)
        if sums is not None:
            ub, h = np.full(dual.size, np.inf), self._presolved.dual.totals / scales.coef
        return QuadraticProgram(
            P,
            signs * dual.linear / scales.value,
            G=sums,
            h=h,
            A=A,
            b=b,
            lb=np.where(signs > 0, dual.low, -dual.high) / scales.coef + 0.0,
            ub=ub,
        )

    def _cvxpy_model(self) -> Any:
        from svmqp.formulations.modelling import dual_model

        return dual_model(self.qp, self._presolved, self.problem.kind)

    @property
    def _signs(self) -> Vector:
        """c = sign·α, so that α ≥ 0 unless its term can take either sign."""
        return np.where(self._program[0].high > 0, 1.0, -1.0)

    def _point(self, result: QPResult) -> DualPoint:
        dual, scales, w = self._program[0], self._scales, None
        if not dual.has_square and result.y is not None:
            w = checked(result.y, "y", len(self.qp.b))[dual.groups :] * (scales.value * scales.columns)
        return DualPoint(
            self._presolved.dual.with_slack(checked(result.x, "x", dual.size) * self._signs * scales.coef), w
        )

    def _multipliers(self, result: QPResult) -> Vector | None:
        return None if result.y is None else checked(result.y, "y", len(self.qp.b))[: self._presolved.dual.groups]

    def _start(self, coef: Vector) -> Vector:
        return self._signs * coef[self._presolved.dual.is_multiplier] / self._scales.coef
