"""From a point to a model and to feasible multipliers, and the gap between their bounds."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from svmqp.arrays import EPS, Vector
from svmqp.certificate.floor import gap_floor, is_negligible
from svmqp.certificate.objectives import Fit, lower_bound
from svmqp.certificate.weights import Extended, WeightVector, of_coefficients, of_features
from svmqp.dual.intercepts import best_multipliers, middles
from svmqp.dual.presolve import Frame
from svmqp.dual.problem import Point

ROUNDING_LEVEL = 64  # times the typical rounding of a score: what a solver may leave on a row of the margin
WORTH_ENLARGING = 1e-11  # share of the objective; a smaller allowance is not worth moving the model off its α


@dataclass(frozen=True)
class Given:
    """A model from elsewhere, which is graded as it is. Its w is the point's, or else that of `coef`."""

    b: float | None
    coef: Vector
    rho: float | None = None  # what it is multiplied by to be in the dual's unit, if that also fixes ρ


@dataclass(frozen=True, eq=False)
class Grade:
    """`point` is feasible, and lower ≤ optimum ≤ fit.upper."""

    point: Point
    fit: Fit
    implied: WeightVector  # Σ β φ(x)
    lower: float
    dual_objective: float  # with no allowance
    floor: float
    degenerate: bool = False  # the model is w = 0, in place of noise

    @property
    def gap(self) -> float:
        """Bounds that cross show that something they rest on is false, such as a promise of semidefiniteness."""
        upper, scale = self.fit.upper, max(abs(self.fit.upper), self.floor)
        if upper == self.lower == 0:
            return 0.0
        return (upper - self.lower) / scale if scale and self.lower <= upper < math.inf else math.inf

    @property
    def w_error(self) -> float:
        """The objective is 1-strongly convex in w, so ½‖w − w*‖² ≤ upper − lower."""
        distance, square = 2 * (self.fit.upper - self.lower), self.fit.normal.square
        return math.sqrt(distance / square) if square > 0 and distance >= 0 else math.inf if distance else 0.0


def grade(
    frame: Frame, point: Point, given: Given | None = None, extended: Extended | None = None, *, repair: bool = True
) -> Grade:
    """Without `repair` the point is taken as infeasible: it may still make the model, but bounds nothing."""
    with np.errstate(all="ignore"):
        point = replace(point, coef=frame.box.feasible(point.coef)) if repair else point
        defect = frame.defect(sharp=extended is not None)
        normal, implied = of_coefficients(frame, point.coef, extended)
        if given is not None:
            normal = _supplied(frame, point, given, extended)
        elif point.w is not None:
            normal = of_features(frame, point.w, point.coef, extended)
        fit = _fit(frame, normal, given, defect)
        if degenerate := given is None and is_negligible(fit, implied):
            fit = _fit(frame, WeightVector.zero(frame), None, defect)
        fit = _clear_of_rounding(fit, point.coef, given is not None)
        lower, dual_objective = lower_bound(frame, point.coef, implied, defect)
        if not repair or _breaks_promise(frame, implied):
            lower = -math.inf
        floor = gap_floor(fit, point.coef) if lower <= 0 <= fit.upper else 0.0
        return Grade(point, fit, implied, lower, dual_objective, floor, degenerate or (floor > 0 and given is None))


def sharpened(graded: Grade, tol: float, expired: Callable[[], bool], given: Given | None = None) -> Grade:
    """Graded again in extended precision, if the allowances may be all that keeps the gap above `tol`."""
    fit, frame = graded.fit, graded.fit.frame
    if graded.gap <= tol or not frame.box.gram.convex or graded.lower == -math.inf:
        return graded
    if fit.upper == math.inf and given is None and not graded.point.exact:
        return graded
    plain = fit.objective - graded.dual_objective
    if plain > tol * abs(fit.objective) and plain > 7 / 8 * (fit.upper - graded.lower):
        return graded
    with np.errstate(all="ignore"):
        near = np.flatnonzero(frame.signs * fit.residual <= 8 * fit.error)
    try:
        finer = grade(frame, graded.point, given, Extended(near, expired))
    except TimeoutError:
        return graded
    return replace(finer, point=graded.point) if finer.gap < min(graded.gap, 1) else graded


def _breaks_promise(frame: Frame, implied: WeightVector) -> bool:
    """Whether a matrix that was taken as semidefinite on the caller's word has shown that it is not."""
    if not getattr(frame.problem.kernel, "assume_psd", False):
        return False
    return implied.square + implied.square_error < 0 or bool(frame.box.gram.diagonal.min() < 0)


def _supplied(frame: Frame, point: Point, given: Given, extended: Extended | None) -> WeightVector:
    if point.w is not None:
        normal = of_features(frame, point.w, given.coef, extended)
    else:
        normal = of_coefficients(frame, given.coef, extended, literal=True)[1]
    if given.b is not None:
        normal = replace(normal, error=normal.error + normal.shift_error)
    is_zero = not normal.square and not normal.square_error
    return normal if given.rho is None or is_zero else normal.times(given.rho)


def _fit(frame: Frame, normal: WeightVector, given: Given | None, defect: Vector | None) -> Fit:
    box, targets = frame.box, frame.target_offset
    ends = best_multipliers(box, normal.scores + box.p)
    if given is None or given.b is None:
        nu = middles(ends)
        if frame.problem._margin_counts_as_inside:
            nu += 2 * min(normal.error.max(), 8 * normal.noise.max()) + 8 * EPS * float(np.abs(normal.scores).max())
        if targets:  # so that b is stored without a further rounding
            nu += (nu.mean() + targets) - targets - nu.mean()
        return Fit(frame, normal, nu, ends, defect)
    kind = normal.scores.dtype.type
    b = kind(given.b) * (given.rho or 1.0)
    mean = (b - targets) + normal.shift
    lost = np.finfo(kind).eps * float(abs(b - targets) + abs(mean) + (abs(b) + abs(normal.shift)) * bool(given.rho))
    normal = replace(normal, error=normal.error + float(lost))
    if len(ends) < 2:
        return Fit(frame, normal, np.full(len(ends), mean), ends, defect)
    half = -given.rho if given.rho else _best_half_difference(frame, normal.scores + box.p + mean)
    return Fit(frame, normal, mean + np.array([half, -half], kind), ends, defect)


def _best_half_difference(frame: Frame, values: Vector) -> float:
    """b fixes the mean of two multipliers; half their difference is one multiplier for the terms of both groups."""
    box = frame.box
    sides = 1 - 2 * box.group
    bounds = sides * box.low, sides * box.high
    totals = box.totals[:1] - box.totals[1:]
    folded = replace(box, low=np.minimum(*bounds), high=np.maximum(*bounds), group=0 * box.group, totals=totals)
    return float(middles(best_multipliers(folded, sides * values))[0])


def _clear_of_rounding(fit: Fit, coef: Vector, supplied: bool) -> Fit:
    """Scale the model so that rounding cannot put a row inside the margin, where C would multiply it.

    A hard margin's model is scaled by as much as it takes, since that alone makes it feasible. A supplied model is left
    as it is, unless it misses a hard margin by rounding alone.
    """
    frame, box, normal = fit.frame, fit.frame.box, fit.normal
    if frame.terms.cost >= 0 or box.has_ridge:
        return fit
    if not frame.is_hard and (supplied or fit.upper - fit.objective <= WORTH_ENLARGING * fit.objective):
        return fit
    margins = frame.signs * (normal.scores + box.by_variable(fit.nu))
    error = fit.error + normal.spacing
    least = float((margins - 1.25 * error - 4 * EPS * np.abs(margins))[np.abs(coef) < frame.upper].min(initial=np.inf))
    if not 0 < least < np.inf:
        return fit
    factor = -frame.terms.cost / least
    rounding = np.maximum(ROUNDING_LEVEL * (normal.noise + EPS), 2 * error)
    slight = 1 < factor <= 1 + 2 * rounding[np.abs(fit.residual) <= rounding].max(initial=0)
    if not frame.is_hard:
        return min(fit, fit.enlarged(factor), key=lambda candidate: candidate.upper) if slight else fit
    if supplied and not slight:
        return fit
    fit = fit.enlarged(factor)
    return replace(fit, ends=best_multipliers(box, fit.normal.scores + box.p))
