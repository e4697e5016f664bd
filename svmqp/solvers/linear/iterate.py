"""A primal and a dual point of a linear problem, and the gap between them."""

from dataclasses import dataclass

import numpy as np

from svmqp import _core
from svmqp.arrays import Array, Vector
from svmqp.caching import cached_property
from svmqp.dual.problem import DualProblem
from svmqp.solvers.linear.design import Design

# With no linear term the optimum can be 0. Then ‖w‖² counts as at least this share of (Σ|c|·‖z‖)², which leaves a
# relative gap of 1e-6 above the rounding.
LEAST_SQUARE = 1e-8
TINY = float(np.finfo(float).tiny)


@dataclass(frozen=True, eq=False)
class Iterate:
    """c, and x = (w, b) with the residuals r = Ax + p and the mismatch (w, totals) − Aᵀc."""

    dual: DualProblem
    design: Design
    coef: Vector
    x: Vector
    r: Vector
    mismatch: Vector

    @classmethod
    def at(cls, dual: DualProblem, design: Design, coef: Vector, x: Vector, *, own_w: bool = True) -> "Iterate":
        """Computed afresh. Without `own_w`, w = Zᵀc."""
        d, sums = design.gram.width, design.combine(coef)
        x = x if own_w else np.concatenate([sums[:d], x[d:]])
        mismatch = np.zeros(len(x))
        mismatch[: d + design.groups] = np.concatenate([x[:d], dual.totals]) - sums[: d + design.groups]
        return cls(dual, design, coef, x, design.times(x) + dual.linear, mismatch)

    @cached_property
    def free(self) -> Array:
        return (self.dual.low < self.coef) & (self.coef < self.dual.high)

    @property
    def gradient(self) -> Vector:
        """The dual's gradient, with b."""
        return self.r + self.dual.ridge * self.coef if self.dual.has_ridge else self.r

    @cached_property
    def slackness(self) -> float:
        """The gap if there were no mismatch. Under a hard margin it is an estimate, with 2·Σ|c| for the bound."""
        return _core.slackness(self.dual, self.coef, self.r, max(2 * self._mass, TINY))

    @cached_property
    def gap(self) -> float:
        d = self.design.gram.width
        in_w, in_totals = self.mismatch[:d], self.mismatch[d : d + self.design.groups]
        return float(self.slackness + in_w @ in_w / 2 + abs(in_totals @ self.x[d : d + len(in_totals)]))

    @cached_property
    def objective(self) -> float:
        """That of the `DualProblem`, with this w for Zᵀc."""
        dual, d = self.dual, self.design.gram.width
        w = self.x[:d]
        ridge = self.coef**2 @ dual.ridge if dual.has_ridge else 0.0
        return float((w @ w + ridge) / 2 + self.coef @ dual.linear)

    @cached_property
    def size(self) -> float:
        """What the gap is relative to."""
        length = self._mass * float(self.dual.gram.diagonal.mean()) ** 0.5  # the mass alone may be too large to square
        floor = 0.0 if self.dual.linear.any() else LEAST_SQUARE * length * length
        return max(abs(self.objective), floor, TINY)

    @property
    def floored(self) -> bool:
        return bool(self.coef.any()) and self.size > abs(self.objective)

    def sharpened(self) -> "Iterate":
        """Computed afresh, with the care that a w near 0 needs."""
        d, fresh = self.design.gram.width, Iterate.at(self.dual, self.design, self.coef, self.x)
        fresh.mismatch[:d] = self.x[:d] - self.design.gram.weight_vector(self.dual.by_row(self.coef))[0]
        fresh.mismatch[d : d + self.design.groups] = self.dual.equality_residual(self.coef)
        return fresh

    @property
    def relative_gap(self) -> float:
        return self.gap / self.size

    @cached_property
    def _mass(self) -> float:
        return float(np.abs(self.coef).sum())
