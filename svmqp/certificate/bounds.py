"""From a point to a model and to feasible multipliers, and the gap between their bounds."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from svmqp.arrays import EPS, Vector
from svmqp.certificate.floor import gap_floor, is_negligible
from svmqp.certificate.objectives import PrimalPoint, lower_bound
from svmqp.certificate.weights import Extended, WeightVector, of_coefficients, of_features
from svmqp.dual.intercepts import midpoints, optimal_intercepts
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualPoint
from svmqp.kernels.base import Definiteness

ROUNDING_LEVEL = 64  # times the typical rounding of a score: what a solver may leave on a row of the margin
WORTH_ENLARGING = 1e-11  # share of the objective; a smaller allowance is not worth moving the model off its α


@dataclass(frozen=True)
class SuppliedModel:
    """A model from elsewhere, which is graded as it is. Its w is the point's, or else that of `coef`."""

    b: float | None
    coef: Vector
    rho: float | None = None  # what it is multiplied by to be in the dual's unit, if that also fixes ρ


@dataclass(frozen=True, eq=False)
class Bounds:
    """`point` is feasible, and lower ≤ optimum ≤ fit.upper."""

    point: DualPoint
    primal: PrimalPoint
    implied: WeightVector  # Σ c φ(x)
    lower: float
    dual_objective: float  # with no allowance
    floor: float
    degenerate: bool = False  # the model is w = 0, in place of noise

    @property
    def gap(self) -> float:
        """Bounds that cross show that something they rest on is false, such as a promise of semidefiniteness."""
        upper, scale = self.primal.upper, max(abs(self.primal.upper), self.floor)
        if upper == self.lower == 0:
            return 0.0
        return (upper - self.lower) / scale if scale and self.lower <= upper < math.inf else math.inf

    @property
    def w_error(self) -> float:
        """The objective is 1-strongly convex in w, so ½‖w − w*‖² ≤ upper − lower."""
        distance, square = 2 * (self.primal.upper - self.lower), self.primal.normal.square
        return math.sqrt(distance / square) if square > 0 and distance >= 0 else math.inf if distance else 0.0


def compute_bounds(
    presolved: Presolved,
    point: DualPoint,
    given: SuppliedModel | None = None,
    extended: Extended | None = None,
    *,
    repair: bool = True,
) -> Bounds:
    """Without `repair` the point is taken as infeasible: it may still make the model, but bounds nothing."""
    with np.errstate(all="ignore"):
        point = replace(point, coef=presolved.dual.make_feasible(point.coef)) if repair else point
        defect = presolved.defect(sharp=extended is not None)
        normal, implied = of_coefficients(presolved, point.coef, extended)
        if given is not None:
            normal = _supplied(presolved, point, given, extended)
        elif point.w is not None:
            normal = of_features(presolved, point.w, point.coef, extended)
        primal = _primal_point(presolved, normal, given, defect)
        if degenerate := given is None and is_negligible(primal, implied):
            primal = _primal_point(presolved, WeightVector.zero(presolved), None, defect)
        primal = restore_feasibility(primal, point.coef, given is not None)
        lower, dual_objective = lower_bound(presolved, point.coef, implied, defect)
        if not repair or _breaks_promise(presolved, implied):
            lower = -math.inf
        floor = gap_floor(primal, point.coef) if lower <= 0 <= primal.upper else 0.0
        return Bounds(point, primal, implied, lower, dual_objective, floor, degenerate or (floor > 0 and given is None))


def sharpened(bounds: Bounds, tol: float, expired: Callable[[], bool], given: SuppliedModel | None = None) -> Bounds:
    """Graded again in extended precision, if the allowances may be all that keeps the gap above `tol`."""
    primal, presolved = bounds.primal, bounds.primal.presolved
    if bounds.gap <= tol or not presolved.dual.gram.convex or bounds.lower == -math.inf:
        return bounds
    if primal.upper == math.inf and given is None and not bounds.point.exact:
        return bounds
    plain = primal.objective - bounds.dual_objective
    if plain > tol * abs(primal.objective) and plain > 7 / 8 * (primal.upper - bounds.lower):
        return bounds
    with np.errstate(all="ignore"):
        near = np.flatnonzero(presolved.signs * primal.residual <= 8 * primal.error)
    try:
        finer = compute_bounds(presolved, bounds.point, given, Extended(near, expired))
    except TimeoutError:
        return bounds
    return replace(finer, point=bounds.point) if finer.gap < min(bounds.gap, 1) else bounds


def _breaks_promise(presolved: Presolved, implied: WeightVector) -> bool:
    """Whether a matrix that was taken as semidefinite on the caller's word has shown that it is not."""
    if presolved.problem.kernel._definiteness != Definiteness.PROMISED:
        return False
    return implied.square + implied.square_error < 0 or bool(presolved.dual.gram.diagonal.min() < 0)


def _supplied(presolved: Presolved, point: DualPoint, given: SuppliedModel, extended: Extended | None) -> WeightVector:
    if point.w is not None:
        normal = of_features(presolved, point.w, given.coef, extended)
    else:
        normal = of_coefficients(presolved, given.coef, extended, literal=True)[1]
    if given.b is not None:
        normal = replace(normal, error=normal.error + normal.shift_error)
    is_zero = not normal.square and not normal.square_error
    return normal if given.rho is None or is_zero else normal.times(given.rho)


def _primal_point(
    presolved: Presolved, normal: WeightVector, given: SuppliedModel | None, defect: Vector | None
) -> PrimalPoint:
    dual, targets = presolved.dual, presolved.target_offset
    intervals = optimal_intercepts(dual, normal.scores + dual.linear)
    if given is None or given.b is None:
        intercepts = midpoints(intervals)
        if presolved.problem._margin_counts_as_inside:
            intercepts += 2 * min(normal.error.max(), 8 * normal.typical_error.max()) + 8 * EPS * float(
                np.abs(normal.scores).max()
            )
        if targets:  # so that b is stored without a further rounding
            intercepts += (intercepts.mean() + targets) - targets - intercepts.mean()
        return PrimalPoint(presolved, normal, intercepts, intervals, defect)
    kind = normal.scores.dtype.type
    b = kind(given.b) * (given.rho or 1.0)
    mean = (b - targets) + normal.shift
    lost = np.finfo(kind).eps * float(abs(b - targets) + abs(mean) + (abs(b) + abs(normal.shift)) * bool(given.rho))
    normal = replace(normal, error=normal.error + float(lost))
    if len(intervals) < 2:
        return PrimalPoint(presolved, normal, np.full(len(intervals), mean), intervals, defect)
    half = -given.rho if given.rho else _best_half_difference(presolved, normal.scores + dual.linear + mean)
    return PrimalPoint(presolved, normal, mean + np.array([half, -half], kind), intervals, defect)


def _best_half_difference(presolved: Presolved, values: Vector) -> float:
    """b fixes the mean of two multipliers; half their difference is one multiplier for the terms of both groups."""
    dual = presolved.dual
    sides = 1 - 2 * dual.group
    bounds = sides * dual.low, sides * dual.high
    totals = dual.totals[:1] - dual.totals[1:]
    folded = replace(dual, low=np.minimum(*bounds), high=np.maximum(*bounds), group=0 * dual.group, totals=totals)
    return float(midpoints(optimal_intercepts(folded, sides * values))[0])


def restore_feasibility(primal: PrimalPoint, coef: Vector, supplied: bool) -> PrimalPoint:
    """Scale the model so that rounding cannot put a row inside the margin, where C would multiply it.

    A hard margin's model is scaled by as much as it takes, since that alone makes it feasible. A supplied model is left
    as it is, unless it misses a hard margin by rounding alone.
    """
    presolved, dual, normal = primal.presolved, primal.presolved.dual, primal.normal
    if presolved.terms.cost >= 0 or dual.has_ridge:
        return primal
    if not presolved.is_hard and (supplied or primal.upper - primal.objective <= WORTH_ENLARGING * primal.objective):
        return primal
    margins = presolved.signs * (normal.scores + dual.by_variable(primal.intercepts))
    error = primal.error + normal.spacing
    least = float(
        (margins - 1.25 * error - 4 * EPS * np.abs(margins))[np.abs(coef) < presolved.upper].min(initial=np.inf)
    )
    if not 0 < least < np.inf:
        return primal
    factor = -presolved.terms.cost / least
    rounding = np.maximum(ROUNDING_LEVEL * (normal.typical_error + EPS), 2 * error)
    slight = 1 < factor <= 1 + 2 * rounding[np.abs(primal.residual) <= rounding].max(initial=0)
    if not presolved.is_hard:
        return min(primal, primal.enlarged(factor), key=lambda candidate: candidate.upper) if slight else primal
    if supplied and not slight:
        return primal
    primal = primal.enlarged(factor)
    return replace(primal, intervals=optimal_intercepts(dual, primal.normal.scores + dual.linear))
