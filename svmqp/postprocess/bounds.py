"""From a point to a model and to feasible multipliers, and the gap between their bounds."""

import math
from dataclasses import dataclass, replace

import numpy as np

from svmqp.arrays import EPS, PerDual, Vector
from svmqp.caching import cached_property
from svmqp.deadline import NEVER, Deadline
from svmqp.dual.intercepts import midpoints, optimal_intercepts
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.postprocess.class_weights import ClassWeights
from svmqp.postprocess.constraints import Feasible, within_constraints
from svmqp.postprocess.coordinates import on_kinks
from svmqp.postprocess.floor import gap_floor, is_negligible
from svmqp.postprocess.objectives import PrimalPoint, lower_bound
from svmqp.postprocess.one_norm import ScaledMultipliers
from svmqp.postprocess.verdict import relative_gap, relative_w_error
from svmqp.postprocess.weights import ROUNDING_LEVEL, Extended, WeightVector, of_coefficients, of_features, of_rows

WORTH_ENLARGING = 1e-9  # share of the objective; a smaller allowance is not worth moving the model off its α


@dataclass(frozen=True)
class SuppliedModel:
    """A model from elsewhere, which is graded as it is. Its w is the point's, or else that of `coef`."""

    b: float | None
    coef: Vector
    scale: float | None = None  # what it is multiplied by to be in the dual's unit; for a ν-margin that is ρ
    on_rows: Vector | None = None  # the coefficient of each row of the workspace, if the terms' are not known


@dataclass(frozen=True, eq=False)
class Bounds:
    """`point` is feasible, and lower ≤ optimum ≤ primal.upper."""

    point: DualPoint
    primal: PrimalPoint
    implied: WeightVector  # Σ c φ(x)
    lower: PerDual
    dual_objective: PerDual  # with no allowance
    floor: float
    degenerate: bool = False  # the model is w = 0, in place of rounding
    feasible: Feasible | None = None  # under constraints, the model that the upper bound rests on

    @cached_property
    def gap(self) -> PerDual:
        return relative_gap(self.lower, self.primal.upper, self.floor)

    @cached_property
    def w_error(self) -> PerDual:
        """Without ½‖w‖², w need not be unique."""
        if not self.primal.presolved.dual.has_square:
            return math.inf
        return relative_w_error(self.lower, self.primal.upper, self.primal.normal.square)

    def pins_w(self, error: float) -> PerDual:
        """Whether w is within this relative error, where a smaller gap could bring that about."""
        return not self.primal.presolved.dual.has_square or self.w_error <= error


def compute_bounds(
    presolved: Presolved,
    point: DualPoint,
    given: SuppliedModel | None = None,
    extended: Extended | None = None,
    *,
    repair: bool = True,
    deadline: Deadline = NEVER,
) -> Bounds:
    """For one dual or many. Without `repair` the point is taken as infeasible: it makes a model, and bounds nothing.

    Only one dual at a time is looked at for the optimum w = 0, or takes a model from elsewhere or constraints.
    The deadline can stop only the repair of constraints.
    """
    with np.errstate(all="ignore"):
        if repair:
            point = _repaired(presolved.dual, point)
        defect = presolved.defect(sharp=extended is not None)
        if presolved.dual.has_square:
            normal, implied = _vectors(presolved, point, given, extended)
            lower, dual_objective = lower_bound(presolved, implied, defect)
        else:
            multipliers = ScaledMultipliers(presolved, point.coef)
            implied, (lower, dual_objective) = multipliers.implied(), multipliers.lower_bound()
            normal = multipliers.normal(point, lower) if given is None else _supplied(presolved, point, given, None)
        primal = _primal_point(presolved, normal, given, defect)
        if degenerate := given is None and presolved.is_single and is_negligible(primal, implied):
            primal = _primal_point(presolved, WeightVector.zero(presolved), None, defect)
        if presolved.has_constraints:
            primal, feasible = within_constraints(primal, given is not None, extended, deadline)
        else:
            primal, feasible = restore_feasibility(primal, point.coef, given is not None), None
        if not repair or presolved.workspace.is_promised:
            lower = np.where(_breaks_promise(presolved, implied) | (not repair), -math.inf, lower)[()]
        floor = gap_floor(primal, point.coef) if presolved.is_single and lower <= 0 <= primal.upper else 0.0
        degenerate = degenerate or (floor > 0 and given is None)
        return Bounds(point, primal, implied, lower, dual_objective, floor, degenerate, feasible)


def _vectors(
    presolved: Presolved, point: DualPoint, given: SuppliedModel | None, extended: Extended | None
) -> tuple[WeightVector, WeightVector]:
    """The model's w, and Σ c·φ."""
    if presolved.dual._classes is not None:
        weights = ClassWeights(presolved, extended)
        normal, implied = weights.of_coefficients(point.coef)
        if given is not None and given.on_rows is not None:
            return weights.of_rows(given.on_rows, point.coef), implied
        return normal if point.w is None else weights.of_features(point.w, point.coef), implied
    normal, implied = of_coefficients(presolved, point.coef, extended)
    if given is not None:
        return _supplied(presolved, point, given, extended), implied
    if point.w is not None and (point.coef.any() or not point.exact):  # at an exact c = 0, any w is rounding
        normal = of_features(presolved, point.w, point.coef, extended)
    return on_kinks(presolved, normal, point.coef), implied


def _repaired(dual: DualProblem, point: DualPoint) -> DualPoint:
    """The same object if it is feasible already."""
    coef = dual.make_feasible(point.coef)
    return point if np.array_equal(coef, point.coef) else replace(point, coef=coef)


def sharpened(bounds: Bounds, tol: float, deadline: Deadline, given: SuppliedModel | None = None) -> Bounds:
    """Graded again in extended precision, if the allowances may be all that keeps the gap above `tol`."""
    primal, presolved = bounds.primal, bounds.primal.presolved
    if bounds.gap <= tol or not presolved.dual.gram.convex or bounds.lower == -math.inf:
        return bounds
    if presolved.has_functionals and presolved.workspace.is_explicit:
        return bounds
    if primal.upper == math.inf and given is None and not bounds.point.exact:
        return bounds
    plain = primal.objective - bounds.dual_objective
    if plain > tol * abs(primal.objective) and plain > 7 / 8 * (primal.upper - bounds.lower):
        return bounds
    with np.errstate(all="ignore"):
        near = np.flatnonzero(presolved.dual.sides * primal.residual <= 8 * primal.error)
    try:
        finer = compute_bounds(presolved, bounds.point, given, Extended(near, deadline), deadline=deadline)
    except TimeoutError:
        return bounds
    return replace(finer, point=bounds.point) if finer.gap < min(bounds.gap, 1) else bounds


def _breaks_promise(presolved: Presolved, implied: WeightVector) -> PerDual:
    """Whether a matrix that was taken as semidefinite on the caller's word has shown that it is not."""
    return (implied.square + implied.square_error < 0) | (presolved.dual.gram.diagonal.min() < 0)


def _supplied(presolved: Presolved, point: DualPoint, given: SuppliedModel, extended: Extended | None) -> WeightVector:
    if point.w is not None and not point.w.any() and presolved.dual.is_homogeneous:
        normal = WeightVector.zero(presolved)  # the multipliers cancel only to rounding, so the model keeps none
    elif point.w is not None:
        normal = of_features(presolved, point.w, given.coef, extended)
    elif given.on_rows is not None:
        normal = of_rows(presolved, given.on_rows, given.coef, extended)
    else:
        normal = of_coefficients(presolved, given.coef, extended, literal=True)[1]
    if given.b is not None:
        normal = replace(normal, error=normal.error + normal.shift_error * (presolved.dual.group >= 0))
    is_zero = not normal.square and not normal.square_error
    return normal if given.scale is None or is_zero else normal.times(given.scale)


def _primal_point(
    presolved: Presolved, normal: WeightVector, given: SuppliedModel | None, defect: Vector | None
) -> PrimalPoint:
    dual, targets = presolved.dual, presolved.target_offset
    intervals = optimal_intercepts(dual, normal.scores + dual.linear)
    if given is None or given.b is None:
        intercepts = midpoints(intervals)
        if dual.groups == 1 and not dual.low.any() and not presolved.has_constraints:
            intercepts += _inside_shift(dual, normal)
        if targets:  # so that b is stored without a further rounding
            intercepts += (intercepts.mean() + targets) - targets - intercepts.mean()
        return PrimalPoint(presolved, normal, intercepts, intervals, defect)
    kind = normal.scores.dtype.type
    b = kind(given.b) * (given.scale or 1.0)
    mean = (b - targets) + normal.shift
    lost = np.finfo(kind).eps * float(abs(b - targets) + abs(mean) + (abs(b) + abs(normal.shift)) * bool(given.scale))
    normal = replace(normal, error=normal.error + float(lost) * (dual.group >= 0))
    if len(intervals) == 2:
        rho = given.scale if dual.is_homogeneous else None
        half = -rho if rho else _best_half_difference(dual, normal.scores + dual.linear + mean)
        spread = np.array([half, -half])
    else:
        spread = midpoints(intervals) - midpoints(intervals).sum() / max(len(intervals), 1)
    return PrimalPoint(presolved, normal, mean + spread.astype(kind), intervals, defect)


def _inside_shift(dual: DualProblem, normal: WeightVector) -> float:
    """What one class adds to b, so that rows on the margin count as inside."""
    error = normal.error.max() if len(dual.hard) else min(normal.error.max(), 8 * normal.typical_error.max())
    return float(2 * error + 8 * EPS * np.abs(normal.scores).max())


def _best_half_difference(dual: DualProblem, values: Vector) -> float:
    """b fixes the mean of two intercepts; half their difference is one intercept for the terms of both groups."""
    flips = np.where(dual.group == 1, -1, 1)
    low, high = np.minimum(flips * dual.low, flips * dual.high), np.maximum(flips * dual.low, flips * dual.high)
    folded = replace(dual, low=low, high=high, group=np.minimum(dual.group, 0), totals=dual.totals[0] - dual.totals[1])
    return float(midpoints(optimal_intercepts(folded, flips * values))[0])


def restore_feasibility(primal: PrimalPoint, coef: Vector, supplied: bool) -> PrimalPoint:
    """Scale the model so that rounding cannot put a row inside the margin, where C would multiply it.

    A hard margin's model is scaled by as much as it takes, since that alone makes it feasible. A supplied model is left
    as it is, unless it misses a hard margin by rounding alone.
    """
    dual, normal, blocks = primal.presolved.dual, primal.normal, primal.presolved.blocks
    is_hard = len(dual.hard) > 0
    is_wanted = is_hard or (not supplied and primal.upper - primal.objective > WORTH_ENLARGING * abs(primal.objective))
    if not np.count_nonzero(is_wanted):
        return primal
    needed = -dual.sides * dual.linear  # the margin that each term asks for
    is_used, is_held = (dual.caps > 0) & dual.is_multiplier, np.isinf(dual.caps) & (dual.ridge == 0)
    if not ((needed > 0) & (dual.ridge == 0))[is_held if is_hard else is_used].all():
        return primal
    margins = dual.sides * (normal.scores + (dual.by_variable(primal.intercepts) if dual.has_b else 0.0))
    error = primal.error + normal.spacing
    shares = (margins - 1.25 * error - 4 * EPS * np.abs(margins)) / needed
    least = np.float64(blocks.min(np.where(is_held if is_hard else dual.should_be_met(coef), shares, np.inf)))
    most = np.inf if np.array_equal(is_held, is_used) else 1  # a smaller model may cost soft terms more
    factor = np.where(is_wanted & (least > 0) & (least < most), 1 / least, 1.0)
    rounding = np.maximum(ROUNDING_LEVEL * (normal.typical_error + EPS), 2 * error)
    if supplied or not is_hard:
        on_margin = blocks.max(np.where(is_used & (np.abs(primal.residual) <= rounding), rounding, 0.0))
        factor = np.where((factor > 1) & (factor <= 1 + 2 * on_margin), factor, 1.0)
    if (factor == 1).all():
        return primal
    larger = primal.enlarged(factor[()])
    if not dual.has_b and dual.groups:  # each intercept is a slack, which falls as the margins grow
        larger = _primal_point(primal.presolved, larger.normal, None, primal.defect)
        return min(primal, larger, key=lambda point: point.upper)
    if is_hard:
        return replace(larger, intervals=optimal_intercepts(dual, larger.normal.scores + dual.linear))
    is_better = larger.upper < primal.upper
    return larger if np.all(is_better | (factor == 1)) else primal.enlarged(np.where(is_better, factor, 1.0)[()])
