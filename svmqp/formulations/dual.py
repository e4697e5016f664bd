"""The dual QP."""

import numpy as np

from svmqp.arrays import Vector
from svmqp.dual.problem import DualPoint
from svmqp.formulations.base import Formulation, checked
from svmqp.qp import QPResult, QuadraticProgram, SignedGram


class Dual(Formulation):
    """min ½αᵀQα + qᵀα with 0 ≤ α ≤ C_i and one equality for each intercept.

    The variables are the α of the rows of positive weight, in row order; for regression, all α and then all α*.
    """

    name = "dual"

    def _build(self) -> QuadraticProgram:
        presolved, dual, scales = self._presolved, self._presolved.dual, self._scales
        return QuadraticProgram(
            SignedGram(dual.gram, dual.rows, presolved.signs, scales.kernel_scale, scales.kernel_scale * dual.ridge),
            presolved.signs * dual.linear / scales.value,
            A=self._signs_by_group(),
            b=dual.totals / scales.coef,
            lb=np.zeros(dual.size),
            ub=presolved.upper / scales.coef,
        )

    def _point(self, result: QPResult) -> DualPoint:
        return DualPoint(checked(result.x, "x", self._presolved.dual.size) * self._presolved.signs * self._scales.coef)

    def _multipliers(self, result: QPResult) -> Vector | None:
        return None if result.y is None else checked(result.y, "y", len(self._presolved.dual.totals))

    def _start(self, coef: Vector) -> Vector:
        return np.abs(coef) / self._scales.coef
