"""The two bounds on the optimum, each with every rounding against us. rounding.py has the model of rounding."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmqp.arrays import Array, Vector, dot
from svmqp.certificate.weights import WeightVector
from svmqp.dual.losses import losses
from svmqp.dual.presolve import Presolved
from svmqp.rounding import EXTENDED, EXTENDED_UNIT, MARGIN, TINY, rounding, summed


@dataclass(frozen=True, eq=False)
class PrimalPoint:
    """A model in a frame: w and the multipliers b, whose mean is b."""

    presolved: Presolved
    normal: WeightVector
    intercepts: Array
    intervals: Array  # for each group, the interval of b that is best for this w
    defect: Vector | None = None

    @cached_property
    def offset(self) -> float:
        """The constant that the model stores: of its plane if it has one, and otherwise b."""
        return float(self._mean + (self.presolved.target_offset - self._stored_shift))

    @cached_property
    def residual(self) -> Array:
        dual = self.presolved.dual
        return self.normal.scores + self._levels + dual.linear

    @cached_property
    def error(self) -> Vector:
        """Of the residuals, against those of the model as it is stored. Two sums make one, and one more widens it."""
        normal, presolved = self.normal, self.presolved
        sizes = np.abs(normal.scores) + np.abs(self._levels) + np.abs(presolved.dual.linear)
        error = normal.error + rounding(3, normal.scores) * sizes + (presolved.linear_error + self._offset_error())
        return (error + 2 * normal.spacing if self._is_divided else error).astype(float, copy=False)

    @cached_property
    def objective(self) -> float:
        loss = 0.0 if self.presolved.is_hard else float(losses(self.presolved.dual, self.residual).sum())
        return self.normal.square / 2 + loss + float(self.presolved.dual.totals @ self.intercepts)

    @cached_property
    def upper(self) -> float:
        """At least the objective of the stored model, and so at least the optimum.

        A loss has rounded 8 times at most, its penalty included; a level total·b 6 times; and this sum 3 times more.
        """
        presolved, normal, dual = self.presolved, self.normal, self.presolved.dual
        worst = self.residual - presolved.signs * self.error
        square = normal.square + normal.square_error + 2 * self._is_divided * normal.square_spacing
        loss, loss_error = summed(losses(dual, worst))
        levels = dual.totals * self.intercepts
        value = square / 2 + loss + float(levels.sum())
        if self.defect is not None and math.isfinite(value):
            loss += (charge := _defect_charge(presolved, self.defect, normal.coef, worst, value))
            value += charge
        value += loss_error + rounding(11) * (abs(square) + loss + float(np.abs(levels).sum()))
        if (
            square
            or self.defect is not None
            or (dual.totals.any() and self.intercepts.any())
            or (presolved.signs * worst < 0).any()
        ):
            value += TINY * dual.size  # a product may have underflowed
        return math.inf if math.isnan(value) else float(value)

    def enlarged(self, factor: float) -> "PrimalPoint":
        return PrimalPoint(
            self.presolved, self.normal.times(factor), factor * self.intercepts, factor * self.intervals, self.defect
        )

    @cached_property
    def _levels(self) -> Array | float:
        return (
            self.intercepts[self.presolved.dual.group]
            if len(self.intercepts) > 1
            else self.intercepts[0]
            if len(self.intercepts)
            else 0.0
        )

    @property
    def _mean(self) -> float:
        return self.intercepts.sum() / max(len(self.intercepts), 1)

    @property
    def _stored_shift(self) -> float:
        return self.normal.shift if self.normal.w is None else 0.0

    @property
    def _is_divided(self) -> bool:
        """A ν-margin's model is stored divided by ρ, and one from elsewhere is first multiplied by it."""
        return len(self.intercepts) == 2 and self.presolved.problem.classes is not None

    def _offset_error(self) -> float:
        """How far the b of the stored model are from these. Their mean is measured; ρ or ε and a division add 4."""
        restored, shift, mean = EXTENDED(self.offset) - self.presolved.target_offset, self._stored_shift, self._mean
        error = abs(restored + shift - mean) + 3 * EXTENDED_UNIT * (abs(restored) + abs(shift) + abs(mean))
        return float(
            error + rounding(4) * (np.abs(self.intercepts).max() + abs(shift)) if len(self.intercepts) == 2 else error
        )


def _defect_charge(presolved: Presolved, defect: Vector, coef: Vector, worst: Array, objective: float) -> float:
    """What to add to the model's objective so that it bounds the dual at every feasible c′, although K is indefinite.

    As K + diag(δ) is semidefinite, D(c′) ≤ ½‖w‖² + totals·b + Σ [−c′r − ½·ridge·c′² + ½δ(c′ − c)²]. With a ridge,
    (c′ − c)² ≤ 2c′² + 2c² leaves a smaller ridge. With none, a summand is convex, so largest at a bound.

    A margin's c′ can be held to Σ|c′| ≤ S, for any S at which the result is below S/2. For if a larger c′ were the
    best, it would have c′ᵀKc′ ≤ Σ|c′|, and scaled down to the sum S it would still have a value above S/2. Then no
    bound passes S, and the summands together gain no more than one of them does from all of S.
    """
    dual, loss = presolved.dual, losses(presolved.dual, worst)
    if dual.has_ridge:
        share = 2 * MARGIN * defect / dual.ridge
        return MARGIN * float(np.sum(loss * share / (1 - share) + defect * coef**2)) if share.max() < 0.5 else math.inf

    def excess(size: Vector | float) -> Array:
        """Of each summand over its loss, at a c′ of this size."""
        far = presolved.signs * size
        summand = -far * worst + rounding(4) * size * np.abs(worst) + MARGIN * defect * (far - coef) ** 2 / 2
        return np.maximum(summand - loss, 0)

    at_zero = excess(0.0)
    if presolved.terms.cost < 0:
        S = 2.1 * objective
        each, shared = (
            np.maximum(at_zero, excess(np.minimum(presolved.upper, S))).sum(),
            at_zero.sum() + excess(S).max(),
        )
        if (charge := MARGIN * float(min(each, shared))) < 0.04 * objective:
            return charge
    return math.inf if presolved.is_hard else MARGIN * float(np.maximum(at_zero, excess(presolved.upper)).sum())


def lower_bound(
    presolved: Presolved, coef: Vector, implied: WeightVector, defect: Vector | None
) -> tuple[float, float]:
    """At most the optimum, for coefficients that are feasible to rounding; and the dual objective with no allowance.

    A summand has rounded 6 times, the ridge included, and this sum 4 times. A bound may have been rounded up, and
    shrinking c by one rounding to get inside it changes each part by two more at most.
    """
    dual = presolved.dual
    linear, linear_error = summed(coef * dual.linear)
    magnitude = abs(implied.square) + dot(np.abs(coef), np.abs(dual.linear))
    if dual.has_ridge:
        penalty, penalty_error = summed(dual.ridge * coef * coef / 2)
        linear, linear_error, magnitude = linear + penalty, linear_error + penalty_error, magnitude + penalty
    estimate = -implied.square / 2 - linear
    allowance = (
        implied.square_error / 2
        + linear_error
        + rounding(12) * magnitude
        + _repair_cost(presolved, coef, implied, defect)
    )
    allowance += TINY * dual.size
    if isinstance(presolved.linear_error, np.ndarray):
        allowance += dot(np.abs(coef), presolved.linear_error)
    if defect is not None:
        allowance += MARGIN * float(defect @ coef**2) / 2
    value = float(estimate - allowance)
    if dual.gram.convex and (not dual.totals.any() or presolved.problem.classes is None):
        return (value if value > 0 else 0.0), max(estimate, 0.0)  # c = 0 is feasible too; in a tube, as α = α*
    return (-math.inf if math.isnan(value) else value), estimate


def _repair_cost(presolved: Presolved, coef: Vector, implied: WeightVector, defect: Vector | None) -> float:
    """The most that the dual can lose when what rounding leaves of the equalities is made up.

    A step t of one variable changes it by at most |t|·|gradient| + ½t²·curvature. The variable furthest from its bounds
    takes the step if it has room. If not, the group shares it, and the worst of all takers sets the cost. A total
    has rounded 3 times, and once more with the shrinking of c. A ν-regression may instead shrink all of c by as much,
    which costs no more than the first step again.
    """
    dual = presolved.dual
    steps = MARGIN * np.abs(dual.equality_residual(coef)) + rounding(4) * np.abs(dual.totals)
    if not steps.any():
        return 0.0
    inside, takers = np.minimum(coef - dual.low, dual.high - coef), list[int]()
    for group, step in enumerate(steps):
        widest = (inside if len(steps) == 1 else np.where(dual.group == group, inside, -1)).argmax()
        has_room = inside[widest] > 2 * step + rounding(2) * abs(coef[widest])
        takers += [int(widest)] if has_room else np.flatnonzero(dual.group == group).tolist()
    chosen, step = np.array(takers), steps.sum()
    own = dual.ridge[chosen] + (0.0 if defect is None else defect[chosen])
    gradient = np.abs(implied.scores[chosen] + dual.linear[chosen]) + implied.error[chosen] + own * np.abs(coef[chosen])
    length = step * np.sqrt(presolved.magnitudes[chosen] ** 2 + own).max()
    return MARGIN * float(2 * step * gradient.max() + length * length / 2)
