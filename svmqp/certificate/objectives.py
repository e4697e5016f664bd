"""The two bounds on the optimum, each with every rounding against us. rounding.py has the model of rounding."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svmqp.arrays import Array, Vector, dot
from svmqp.certificate import allowances
from svmqp.certificate.weights import WeightVector
from svmqp.dual.losses import losses
from svmqp.dual.presolve import Presolved
from svmqp.rounding import EXTENDED, EXTENDED_UNIT, MARGIN, TINY, rounding, summed


@dataclass(frozen=True, eq=False)
class PrimalPoint:
    """A model about the presolved origin: w, and the intercept of each group. Their mean is b."""

    presolved: Presolved
    normal: WeightVector
    intercepts: Array
    intervals: Array  # for each group, the interval of b that is best for this w
    defect: Vector | None = None
    feasible_upper: float | None = (
        None  # that of a model which meets the constraints; this one then counts as if it did
    )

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
        """Of the residuals, against those of the model as it is stored."""
        normal, presolved = self.normal, self.presolved
        sizes = np.abs(normal.scores) + np.abs(self._levels) + np.abs(presolved.dual.linear)
        has_b = 1.0 if presolved.dual.all_grouped else presolved.dual.group >= 0
        unit, shift_error = rounding(1, normal.scores), presolved.linear_error + has_b * self._offset_error()
        if presolved.rounded is not None:
            shift_error = shift_error + presolved.rounded * np.abs(self._levels)
        error = allowances.residual_error(normal.error, sizes, unit, shift_error, normal.spacing, self._is_divided)
        return error.astype(float, copy=False)

    @cached_property
    def objective(self) -> float:
        """Constraints count as met."""
        dual = self.presolved.dual
        loss = losses(dual.softened() if len(dual.hard) else dual, self.residual)
        return self.normal.square / 2 + float(loss.sum()) + float(dual.totals @ self.intercepts)

    @cached_property
    def upper(self) -> float:
        """At least the objective of the stored model, and so at least the optimum."""
        normal, dual = self.normal, self.presolved.dual
        square = allowances.largest_square(normal.square, normal.square_error, normal.square_spacing, self._is_divided)
        worst = self._worst_losses()
        loss, loss_error = summed(worst)
        levels = dual.totals * self.intercepts
        value = square / 2 + loss + float(levels.sum())
        loss = float(np.abs(worst).sum()) if dual.has_offsets else loss
        if self.defect is not None and math.isfinite(value):
            loss += (charge := self._defect_charge(self.defect, worst, value))
            value += charge
        value += allowances.upper_allowance(square, loss, loss_error, float(np.abs(levels).sum()))
        has_level = dual.totals.any() and self.intercepts.any()
        if square or has_level or self.defect is not None or self._may_have_loss():
            value += TINY * dual.size  # a product may have underflowed
        if math.isnan(value):
            return math.inf
        return float(value) if self.feasible_upper is None else max(float(value), self.feasible_upper)

    def enlarged(self, factor: float) -> "PrimalPoint":
        intercepts, intervals = factor * self.intercepts, factor * self.intervals
        return PrimalPoint(self.presolved, self.normal.times(factor), intercepts, intervals, self.defect)

    def _worst_losses(self) -> Array:
        """A loss is convex, so it is largest at an end of the range that its residual lies in."""
        dual = self.presolved.dual if self.feasible_upper is None else self.presolved.dual.softened()
        if dual.sides.all():
            return losses(dual, self.residual - dual.sides * self.error)
        return np.maximum(losses(dual, self.residual - self.error), losses(dual, self.residual + self.error))

    def _may_have_loss(self) -> bool:
        dual = self.presolved.dual
        may_cost = np.where(dual.sides, dual.sides * self.residual, -np.abs(self.residual)) < self.error
        return bool(np.delete(may_cost, [] if self.feasible_upper is None or dual.has_offsets else dual.hard).any())

    @cached_property
    def _levels(self) -> Any:
        return self.presolved.dual.by_variable(self.intercepts)

    @property
    def _mean(self) -> float:
        return self.intercepts.sum() / max(len(self.intercepts), 1)

    @property
    def _stored_shift(self) -> float:
        return self.normal.shift if self.normal.w is None else 0.0

    @property
    def _is_divided(self) -> bool:
        """A ν-margin's model is stored divided by ρ, and one from elsewhere is first multiplied by it."""
        return len(self.intercepts) > 1 and self.presolved.dual.is_homogeneous

    def _offset_error(self) -> float:
        """How far the stored intercepts are from these. Their mean is measured."""
        restored, shift, mean = EXTENDED(self.offset) - self.presolved.target_offset, self._stored_shift, self._mean
        error = abs(restored + shift - mean) + 3 * EXTENDED_UNIT * (abs(restored) + abs(shift) + abs(mean))
        if len(self.intercepts) > 1:
            error += allowances.intercepts_error(np.abs(self.intercepts).max() + abs(shift))
        return float(error)

    @np.errstate(all="ignore")
    def _defect_charge(self, defect: Vector, loss: Array, objective: float) -> float:
        """What to add to the objective so that it bounds the dual at every feasible c′, although K is indefinite.

        As K + diag(δ) is semidefinite, D(c′) ≤ ½‖w‖² + totals·b + Σ [−c′r − ½·ridge·c′² + ½δ(c′ − c)²]. With a ridge,
        (c′ − c)² ≤ 2c′² + 2c² leaves a smaller ridge. With none, a summand is convex, so largest at a bound.

        Where every term is a margin of 1, c′ can be held to Σ|c′| ≤ S, for any S at which the result is below S/2. For
        if a larger c′ were the best, it would have c′ᵀKc′ ≤ Σ|c′|, and scaled down to the sum S it would still have a
        value above S/2. Then no bound passes S, and the summands together gain no more than one does from all of S.
        """
        dual, coef = self.presolved.dual, self.normal.coef
        if self.normal.on_rows is not None or (dual.has_offsets and dual.has_ridge):
            return math.inf

        def excess(other: Vector | float) -> Array:
            """Of each summand over its loss, at this c′."""
            gain = -other * (self.residual - np.sign(other) * self.error)
            return np.maximum(gain + rounding(4) * np.abs(gain) + MARGIN * defect * (other - coef) ** 2 / 2 - loss, 0)

        def at_bounds(size: float) -> Array:
            return np.maximum(excess(np.maximum(dual.low, -size)), excess(np.minimum(dual.high, size)))

        if (dual.sides * dual.linear == -1).all() and not dual.has_ridge and not dual.totals.any():
            S = 2.1 * objective
            charge = MARGIN * float(min(at_bounds(S).sum(), excess(0.0).sum() + excess(dual.sides * S).max()))
            if charge < 0.04 * objective:
                return charge
        share = 2 * MARGIN * defect / dual.ridge
        with_ridge = np.where(share < 0.5, loss * share / (1 - share) + defect * coef**2, np.inf)
        return MARGIN * float(np.where(dual.ridge > 0, with_ridge, at_bounds(math.inf)).sum())


def lower_bound(
    presolved: Presolved, coef: Vector, implied: WeightVector, defect: Vector | None
) -> tuple[float, float]:
    """At most the optimum, for coefficients that are feasible to rounding; and the dual objective with no allowance."""
    dual = presolved.dual
    linear, linear_error = summed(coef * dual.linear)
    magnitude = abs(implied.square) + dot(np.abs(coef), np.abs(dual.linear))
    if dual.has_ridge:
        penalty, penalty_error = summed(dual.ridge * coef * coef / 2)
        linear, linear_error, magnitude = linear + penalty, linear_error + penalty_error, magnitude + penalty
    estimate = -implied.square / 2 - linear
    repair = _repair_cost(presolved, coef, implied, defect)
    allowance = allowances.lower_allowance(implied.square_error, linear_error, magnitude, repair, dual.size)
    if isinstance(presolved.linear_error, np.ndarray):
        allowance += dot(np.abs(coef), presolved.linear_error)
    if defect is not None:
        allowance += MARGIN * float(defect @ coef**2) / 2
    if presolved.rounded is not None:
        allowance += _rounded_bounds_cost(presolved, coef, implied, defect)
    value = float(estimate - allowance)
    allows_zero = not (dual.totals.any() or dual.has_offsets)
    known = max(dual.known_lower_bound, 0.0 if allows_zero else -math.inf)
    known = known if dual.gram.convex else -math.inf
    return (value if value > known else known), max(estimate, known)


def _repair_cost(presolved: Presolved, coef: Vector, implied: WeightVector, defect: Vector | None) -> float:
    """The most that the dual can lose when what rounding leaves of the equalities is made up.

    The variable furthest from its bounds takes the step if it has room. If not, the group shares it, and the worst of
    all takers sets the cost.
    """
    dual = presolved.dual
    steps = allowances.repair_step(dual.equality_residual(coef), dual.totals)
    if presolved.rounded is not None:  # for the move into the exact bounds, and for each term's share of b
        steps = steps + 2 * dual.equalities() @ (presolved.rounded * np.abs(coef))
    if not steps.any():
        return 0.0
    if dual.has_offsets and not _can_make_up(presolved, coef, steps):
        return math.inf
    inside, takers = np.minimum(coef - dual.low, dual.high - coef), list[int]()
    for members, step in zip(dual.members, steps, strict=True):
        terms = np.arange(dual.size)[members]
        widest = int(terms[inside[members].argmax()])
        takers += [widest] if allowances.has_room(inside[widest], step, coef[widest]) else terms.tolist()
    chosen, step = np.array(takers), steps.sum()
    own = dual.ridge[chosen] + (0.0 if defect is None else defect[chosen])
    gradient = np.abs(implied.scores[chosen] + dual.linear[chosen]) + implied.error[chosen] + own * np.abs(coef[chosen])
    return float(allowances.repair_cost(step, gradient.max(), np.sqrt(dual.magnitudes[chosen] ** 2 + own).max()))


def _can_make_up(presolved: Presolved, coef: Vector, steps: Vector) -> bool:
    """Where c = 0 is not feasible, rounding can be all that makes any c so. The room is to be well above the step."""
    dual = presolved.dual
    is_exact = presolved.rounded is None and not dual.totals.any()  # then `require_valid` has shown that some c is
    rooms = dual.high - coef, coef - dual.low
    return is_exact or all(
        room[part].sum() > 2 * step for part, step in zip(dual.members, steps, strict=True) for room in rooms
    )


def _rounded_bounds_cost(presolved: Presolved, coef: Vector, implied: WeightVector, defect: Vector | None) -> float:
    """A bound that was multiplied by a gain has rounded, so a c may have to move by as much to lie within it."""
    dual, moves = presolved.dual, presolved.rounded * np.abs(coef)
    own = dual.ridge + (0.0 if defect is None else defect)
    gradient = np.abs(implied.scores + dual.linear) + implied.error + own * np.abs(coef)
    length = dot(moves, np.sqrt(dual.magnitudes**2 + own))
    return MARGIN * (dot(moves, gradient) + length * length)
