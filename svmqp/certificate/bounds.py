"""From a point to a model and to feasible multipliers, and the gap between their bounds."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from svmqp.arrays import EPS, Vector
from svmqp.certificate.allowances import ROUNDING_LEVEL, inside_shift, relative_gap, relative_w_error
from svmqp.certificate.constraints import Feasible, within_constraints
from svmqp.certificate.coordinates import on_kinks
from svmqp.certificate.floor import gap_floor, is_negligible
from svmqp.certificate.objectives import PrimalPoint, lower_bound
from svmqp.certificate.weights import Extended, WeightVector, of_coefficients, of_features, of_rows
from svmqp.dual.intercepts import midpoints, optimal_intercepts
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualPoint, DualProblem

WORTH_ENLARGING = 1e-11  # share of the objective; a smaller allowance is not worth moving the model off its α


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
    lower: float
    dual_objective: float  # with no allowance
    floor: float
    degenerate: bool = False  # the model is w = 0, in place of rounding
    feasible: Feasible | None = None  # under constraints, the model that the upper bound rests on

    @property
    def gap(self) -> float:
        return relative_gap(self.lower, self.primal.upper, self.floor)

    @property
    def w_error(self) -> float:
        return relative_w_error(self.lower, self.primal.upper, self.primal.normal.square)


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
        elif point.w is not None and (point.coef.any() or not point.exact):  # at an exact c = 0, any w is rounding
            normal = of_features(presolved, point.w, point.coef, extended)
        if given is None:
            normal = on_kinks(presolved, normal, point.coef)
        primal = _primal_point(presolved, normal, given, defect)
        if degenerate := given is None and is_negligible(primal, implied):
            primal = _primal_point(presolved, WeightVector.zero(presolved), None, defect)
        if presolved.has_constraints:
            primal, feasible = within_constraints(primal, given is not None, extended)
        else:
            primal, feasible = restore_feasibility(primal, point.coef, given is not None), None
        lower, dual_objective = lower_bound(presolved, point.coef, implied, defect)
        if not repair or _breaks_promise(presolved, implied):
            lower = -math.inf
        floor = gap_floor(primal, point.coef) if lower <= 0 <= primal.upper else 0.0
        degenerate = degenerate or (floor > 0 and given is None)
        return Bounds(point, primal, implied, lower, dual_objective, floor, degenerate, feasible)


def sharpened(bounds: Bounds, tol: float, expired: Callable[[], bool], given: SuppliedModel | None = None) -> Bounds:
    """Graded again in extended precision, if the allowances may be all that keeps the gap above `tol`."""
    primal, presolved = bounds.primal, bounds.primal.presolved
    if bounds.gap <= tol or not presolved.dual.gram.convex or bounds.lower == -math.inf:
        return bounds
    if presolved.stated._functionals is not None and presolved.workspace.is_explicit:
        return bounds
    if primal.upper == math.inf and given is None and not bounds.point.exact:
        return bounds
    plain = primal.objective - bounds.dual_objective
    if plain > tol * abs(primal.objective) and plain > 7 / 8 * (primal.upper - bounds.lower):
        return bounds
    with np.errstate(all="ignore"):
        near = np.flatnonzero(presolved.dual.sides * primal.residual <= 8 * primal.error)
    try:
        finer = compute_bounds(presolved, bounds.point, given, Extended(near, expired))
    except TimeoutError:
        return bounds
    return replace(finer, point=bounds.point) if finer.gap < min(bounds.gap, 1) else bounds


def _breaks_promise(presolved: Presolved, implied: WeightVector) -> bool:
    """Whether a matrix that was taken as semidefinite on the caller's word has shown that it is not."""
    if not presolved.workspace.is_promised:
        return False
    return implied.square + implied.square_error < 0 or bool(presolved.dual.gram.diagonal.min() < 0)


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
        if (
            len(intercepts) == 1 and not dual.low.any() and not presolved.has_constraints
        ):  # as for one class: rows on the margin then count as inside
            error = normal.error.max() if len(dual.hard) else min(normal.error.max(), 8 * normal.typical_error.max())
            intercepts += inside_shift(error, float(np.abs(normal.scores).max()))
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
    dual, normal, is_hard = primal.presolved.dual, primal.normal, len(primal.presolved.dual.hard) > 0
    needed = -dual.sides * dual.linear  # the margin that each term asks for
    if not (needed[dual.hard] > 0 if is_hard else (needed > 0) & (dual.ridge == 0)).all():
        return primal
    if not is_hard and (supplied or primal.upper - primal.objective <= WORTH_ENLARGING * primal.objective):
        return primal
    chosen = dual.hard if is_hard else np.flatnonzero(np.abs(coef) < dual.caps)
    margins, error = dual.sides * (normal.scores + dual.by_variable(primal.intercepts)), primal.error + normal.spacing
    least = float(((margins - 1.25 * error - 4 * EPS * np.abs(margins)) / needed)[chosen].min(initial=np.inf))
    if not 0 < least < (np.inf if len(dual.hard) == dual.size else 1):  # a smaller model may cost soft terms more
        return primal
    factor = 1 / least
    rounding = np.maximum(ROUNDING_LEVEL * (normal.typical_error + EPS), 2 * error)
    slight = 1 < factor <= 1 + 2 * rounding[np.abs(primal.residual) <= rounding].max(initial=0)
    if not is_hard:
        return min(primal, primal.enlarged(factor), key=lambda candidate: candidate.upper) if slight else primal
    if supplied and not slight:
        return primal
    primal = primal.enlarged(factor)
    return replace(primal, intervals=optimal_intercepts(dual, primal.normal.scores + dual.linear))
