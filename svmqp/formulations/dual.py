"""The dual QP."""

import numpy as np

from svmqp.arrays import Vector
from svmqp.dual.problem import Point
from svmqp.formulations.base import Formulation, checked
from svmqp.qp import QPResult, QuadraticProgram, SignedGram


class Dual(Formulation):
    """min ½αᵀQα + qᵀα with 0 ≤ α ≤ C_i and one equality for each intercept.

    The variables are the α of the rows of positive weight, in row order; for regression, all α and then all α*.
    """

    name = "dual"

    def _build(self) -> QuadraticProgram:
        frame, box, units = self._frame, self._frame.box, self._units
        return QuadraticProgram(
            SignedGram(box.gram, box.rows, frame.signs, units.gain, units.gain * box.ridge),
            frame.signs * box.p / units.value,
            A=self._signs_by_group(),
            b=box.totals / units.coef,
            lb=np.zeros(box.size),
            ub=frame.upper / units.coef,
        )

    def _point(self, result: QPResult) -> Point:
        return Point(checked(result.x, "x", self._frame.box.size) * self._frame.signs * self._units.coef)

    def _multipliers(self, result: QPResult) -> Vector | None:
        return None if result.y is None else checked(result.y, "y", len(self._frame.box.totals))

    def _start(self, coef: Vector) -> Vector:
        return np.abs(coef) / self._units.coef
