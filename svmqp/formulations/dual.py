"""The dual QP."""

from typing import Any

import numpy as np

from svmqp.arrays import Vector
from svmqp.dual.problem import DualPoint
from svmqp.formulations.base import Formulation, checked
from svmqp.qp import QPResult, QuadraticProgram, SignedGram


class Dual(Formulation):
    """min ½αᵀQα + qᵀα with 0 ≤ α ≤ C_i and one equality for each intercept.

    The variables are the α of the rows of positive weight, in row order; for regression, all α and then all α*.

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
        dual, signs, scales = self._presolved.dual, self._signs, self._scales
        return QuadraticProgram(
            SignedGram(dual.gram, dual.rows, signs, scales.kernel_scale, scales.kernel_scale * dual.ridge),
            signs * dual.linear / scales.value,
            A=np.where(dual.equalities(), signs, 0.0),
            b=dual.totals / scales.coef,
            lb=np.where(signs > 0, dual.low, -dual.high) / scales.coef + 0.0,
            ub=np.where(signs > 0, dual.high, -dual.low) / scales.coef,
        )

    def _cvxpy_model(self) -> Any:
        from svmqp.formulations.modelling import dual_model

        return dual_model(self.qp, self._presolved, self.problem.kind)

    @property
    def _signs(self) -> Vector:
        """c = sign·α, so that α ≥ 0 unless its term can take either sign."""
        return np.where(self._presolved.dual.high > 0, 1.0, -1.0)

    def _point(self, result: QPResult) -> DualPoint:
        return DualPoint(checked(result.x, "x", self._presolved.dual.size) * self._signs * self._scales.coef)

    def _multipliers(self, result: QPResult) -> Vector | None:
        return None if result.y is None else checked(result.y, "y", len(self._presolved.dual.totals))

    def _start(self, coef: Vector) -> Vector:
        return self._signs * coef / self._scales.coef
