"""The powers of two that bring a dual's numbers near 1."""

import math
from dataclasses import dataclass, replace

import numpy as np

from svmqp.arrays import EPS, Vector, power_of_two
from svmqp.dual.penalty import CoordinateTerms
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualProblem
from svmqp.rounding import TINY


@dataclass(frozen=True, eq=False)
class ScaleFactors:
    """Those in which a solver sees the dual variables and the decision values."""

    coef: float = 1.0
    value: float = 1.0
    l2: float = 1.0  # the factor of ½‖w‖² that it sees
    columns: Vector | float = 1.0  # if that is 0, the factor of each feature

    @classmethod
    def as_stated(cls, presolved: Presolved) -> "ScaleFactors":
        """Those that undo presolve's unit."""
        return cls(1 / presolved.unit, l2=presolved.unit * presolved.dual.has_square)

    @property
    def kernel_scale(self) -> float:
        """The factor of K; a power of four, so that its root does not round either."""
        return self.coef / self.value

    @property
    def feature_scale(self) -> Vector | float:
        """The factor of the features in a primal, by which w is divided there."""
        return math.sqrt(self.kernel_scale * self.l2) if self.l2 else self.columns


def natural_scales(dual: DualProblem) -> ScaleFactors:
    """Those with which p and the smaller of C and 1 / K(x, x) are near 1."""
    if not dual.has_square:
        return _without_square(dual)
    length = float(np.abs(dual.gram.diagonal[dual.rows] + dual.ridge).mean())
    length = length if length > TINY / EPS else 1.0  # its reciprocal must not overflow
    value, total = float(np.abs(dual.linear).max()), float(np.abs(dual.totals).max(initial=0)) * dual.has_b
    coef = min(float(dual.caps.max()), total or value / length or 1.0)
    value = power_of_two(value or coef * length)
    return ScaleFactors(value * power_of_two((coef / value) ** 0.5) ** 2, value)


def _without_square(dual: DualProblem) -> ScaleFactors:
    """Only the losses give c a size, and each column of the features can have a scale of its own."""
    coordinates, sizes = CoordinateTerms.of(dual), dual.gram.features.column_sizes
    losses, l1 = dual.part(coordinates.others(dual)), coordinates.penalty(dual).l1
    value = power_of_two(float(np.abs(losses.linear).max()))
    with np.errstate(divide="ignore"):
        coef = power_of_two(
            min(float(np.minimum(losses.caps, value / losses.ridge).max()), l1 / float(np.median(sizes) or 1))
        )
    return ScaleFactors(coef, value, 0.0, np.ldexp(1.0, -np.frexp(np.maximum(sizes, l1 / coef))[1]))


def in_units(dual: DualProblem, unit: float) -> DualProblem:
    """The dual in the variables c / unit."""
    return (
        dual
        if unit == 1
        else replace(dual, **{name: getattr(dual, name) / unit for name in ("linear", "low", "high", "totals")})
    )
