"""The powers of two that bring a dual's numbers near 1."""

from dataclasses import dataclass, replace

import numpy as np

from svmqp.arrays import EPS, power_of_two
from svmqp.dual.problem import DualProblem
from svmqp.rounding import TINY


@dataclass(frozen=True)
class ScaleFactors:
    """Those in which a solver sees the dual variables and the decision values."""

    coef: float = 1.0
    value: float = 1.0

    @property
    def kernel_scale(self) -> float:
        """The factor of K; a power of four, so that its root does not round either."""
        return self.coef / self.value


def natural_scales(dual: DualProblem) -> ScaleFactors:
    """Those with which p and the smaller of C and 1 / K(x, x) are near 1."""
    length = float(np.abs(dual.gram.diagonal[dual.rows] + dual.ridge).mean())
    length = length if length > TINY / EPS else 1.0  # its reciprocal must not overflow
    value, total = float(np.abs(dual.linear).max()), float(np.abs(dual.totals).max(initial=0))
    coef = min(float(dual.caps.max()), total or value / length or 1.0)
    value = power_of_two(value or coef * length)
    return ScaleFactors(value * power_of_two((coef / value) ** 0.5) ** 2, value)


def in_units(dual: DualProblem, unit: float) -> DualProblem:
    """The dual in the variables c / unit."""
    return (
        dual
        if unit == 1
        else replace(dual, **{name: getattr(dual, name) / unit for name in ("linear", "low", "high", "totals")})
    )
