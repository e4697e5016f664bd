"""Bounds on the optimum from a model and from feasible multipliers, with their rounding allowed for."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svmqp.arrays import EPS, Array, Vector
from svmqp.formulations.frame import Frame
from svmqp.kernels.features import FeatureGram
from svmqp.qp.box import Point
from svmqp.qp.multipliers import best_multipliers, losses, middles

SUM_ERROR = 8 * EPS  # of a pairwise sum, relative to the sum of magnitudes
ROUNDING_LEVEL = 64  # times the rounding of a score: the most by which a soft margin's model is enlarged


@dataclass(frozen=True, eq=False)
class Normal:
    """A vector w of feature space: its score for each variable, ‖w‖², and the rounding of both."""

    scores: Vector
    error: Vector
    square: float
    square_error: float
    coef: Vector  # for each variable; they give w if there are no explicit features
    w: Vector | None

    def times(self, factor: float) -> "Normal":
        error = factor * self.error + EPS * np.abs(self.scores)
        square, square_error = factor**2 * self.square, factor**2 * self.square_error
        w = None if self.w is None else factor * self.w
        return Normal(factor * self.scores, error, square, square_error, factor * self.coef, w)


@dataclass(frozen=True, eq=False)
class Fit:
    """A model in a frame: w and the multipliers ν, whose mean is b."""

    frame: Frame
    normal: Normal
    nu: Vector
    ends: Array  # for each group, the interval of ν that is best for this w

    @cached_property
    def residual(self) -> Vector:
        box = self.frame.box
        return self.normal.scores + box.by_variable(self.nu) + box.p

    @cached_property
    def error(self) -> Vector:
        box = self.frame.box
        return self.normal.error + EPS * (np.abs(box.by_variable(self.nu)) + np.abs(box.p))

    @cached_property
    def objective(self) -> float:
        loss = 0.0 if self.frame.is_hard else float(losses(self.frame.box, self.residual).sum())
        return self.normal.square / 2 + loss + float(self.frame.box.totals @ self.nu)

    @cached_property
    def upper(self) -> float:
        """The objective with every rounding against us."""
        box = self.frame.box
        loss = float(losses(box, self.residual - self.frame.signs * self.error).sum())
        square, levels = self.normal.square + self.normal.square_error, box.totals * self.nu
        value = square / 2 + loss + float(levels.sum()) + SUM_ERROR * (abs(square) + loss + float(np.abs(levels).sum()))
        return math.inf if math.isnan(value) else value

    def enlarged(self, factor: float) -> "Fit":
        return Fit(self.frame, self.normal.times(factor), factor * self.nu, factor * self.ends)


@dataclass(frozen=True, eq=False)
class Grade:
    """`point` is feasible, and lower ≤ optimum ≤ fit.upper."""

    point: Point
    fit: Fit
    implied: Normal  # Σ β φ(x)
    lower: float
    degenerate: bool = False

    @property
    def gap(self) -> float:
        upper = self.fit.upper
        if upper <= self.lower:
            return 0.0
        scale = max(abs(upper), self.fit.frame.floor)
        return (upper - self.lower) / scale if scale and math.isfinite(upper) else math.inf

    @property
    def w_error(self) -> float:
        """The objective is 1-strongly convex in w, so ½‖w − w*‖² ≤ upper − lower."""
        distance, square = 2 * max(self.fit.upper - self.lower, 0.0), self.fit.normal.square
        return math.sqrt(distance / square) if square > 0 else math.inf if distance else 0.0


@dataclass(frozen=True)
class Given:
    """How an answer from elsewhere is graded."""

    b: float | None
    is_model: bool  # it came with w or b, so its scale is not ours to choose
    rho: float | None = None  # half the difference of two multipliers, where the model's scale fixes it
    infeasible: bool = False  # its coefficients then still make the model, but bound nothing


def grade(frame: Frame, point: Point, given: Given | None = None) -> Grade:
    with np.errstate(all="ignore"):
        infeasible, fixed = given is not None and given.infeasible, given is not None and given.is_model
        coef, point = point.coef, point if infeasible else replace(point, coef=frame.box.feasible(point.coef))
        normal = implied = _normal_of(frame, point.coef)
        if point.w is not None:
            normal = _normal_from(frame, point.w, point.coef)
        elif fixed and not frame.centred:
            normal = _normal_of(frame, coef)
        homogeneous = not frame.box.p.any() and frame.box.totals.any()
        degenerate = bool(
            homogeneous and not fixed and frame.box.gram.convex and implied.square <= implied.square_error
        )
        if degenerate:
            w = None if normal.w is None else np.zeros(len(normal.w))
            normal = Normal(np.zeros(frame.box.size), np.zeros(frame.box.size), 0.0, 0.0, 0 * point.coef, w)
        fit = _clear_of_rounding(_fit(frame, normal, given), point.coef, fixed)
        return Grade(point, fit, implied, -math.inf if infeasible else _lower(fit, point.coef, implied), degenerate)


def _normal_of(frame: Frame, coef: Vector) -> Normal:
    box, by_row = frame.box, frame.box.by_row(coef)
    if isinstance(box.gram, FeatureGram):
        w, error = box.gram.combine(by_row)
        normal = _normal_from(frame, w, coef)
        return replace(normal, square_error=normal.square_error + float((2 * np.abs(w) + error) @ error))
    scores, error = box.gram.scores(by_row)
    square_error = float(np.abs(by_row) @ (error + SUM_ERROR * np.abs(scores)))
    return Normal(scores[box.rows], error[box.rows], float((by_row * scores).sum()), square_error, coef, None)


def _normal_from(frame: Frame, w: Vector, coef: Vector) -> Normal:
    assert isinstance(frame.box.gram, FeatureGram)
    scores, error = (values[frame.box.rows] for values in frame.box.gram.project(w))
    square = float((w * w).sum())
    return Normal(scores, error, square, SUM_ERROR * square, coef, w)


def origin_shift(frame: Frame, normal: Normal) -> float:
    """b − mean(ν): what the centring of features and targets took."""
    gram = frame.box.gram
    if normal.w is not None and isinstance(gram, FeatureGram):
        return frame.target_offset - float(gram.centre @ normal.w)
    return frame.target_offset - gram.offset(frame.box.by_row(normal.coef))


def _fit(frame: Frame, normal: Normal, given: Given | None) -> Fit:
    box = frame.box
    ends = best_multipliers(box, normal.scores + box.p)
    if given is None or (b := given.b) is None:
        nudge = 2 * normal.error.max() + 8 * EPS * np.abs(normal.scores).max()
        return Fit(frame, normal, middles(ends) + nudge * frame.problem._margin_counts_as_inside, ends)
    shift = origin_shift(frame, normal)
    normal = replace(normal, error=normal.error + 2 * EPS * (abs(b) + abs(shift)))
    if len(ends) < 2:
        return Fit(frame, normal, np.full(len(ends), b - shift), ends)
    if given.rho is not None:
        return Fit(frame, normal, b - shift + np.array([-given.rho, given.rho]), ends)
    # b fixes the mean of two multipliers; half their difference is one multiplier for the terms of both groups.
    sides = 1 - 2 * box.group
    bounds = sides * box.low, sides * box.high
    folded = replace(
        box,
        low=np.minimum(*bounds),
        high=np.maximum(*bounds),
        group=0 * box.group,
        totals=box.totals[:1] - box.totals[1:],
    )
    half = middles(best_multipliers(folded, sides * (normal.scores + box.p + b - shift)))[0]
    return Fit(frame, normal, b - shift + np.array([half, -half]), ends)


def _clear_of_rounding(fit: Fit, coef: Vector, fixed: bool) -> Fit:
    """Scale the model so that rounding cannot put a row inside the margin, where C would multiply it.

    A hard margin's model is scaled by as much as it takes, since that alone makes it feasible.
    """
    frame, box = fit.frame, fit.frame.box
    if frame.terms.cost >= 0 or box.has_ridge:
        return fit
    held = np.abs(coef) < frame.upper
    margins = frame.signs * (fit.normal.scores + box.by_variable(fit.nu))
    least = float((margins - 2 * fit.error - 4 * EPS * np.abs(margins))[held].min(initial=np.inf))
    if not 0 < least < np.inf:
        return fit
    factor = -frame.terms.cost / least
    near = np.abs(fit.residual) <= ROUNDING_LEVEL * fit.error
    slight = 1 < factor <= 1 + 2 * ROUNDING_LEVEL * fit.error[near].max(initial=0)
    if frame.is_hard:
        return fit.enlarged(factor) if slight or not fixed else fit
    if slight and fit.upper - fit.objective > 64 * SUM_ERROR * fit.objective:
        return min(fit, fit.enlarged(factor), key=lambda candidate: candidate.upper)
    return fit


def _lower(fit: Fit, coef: Vector, implied: Normal) -> float:
    """The dual objective with every rounding against us. ν prices what rounding leaves of the equalities."""
    box = fit.frame.box
    terms = coef * (box.p + box.ridge * coef / 2)
    square = implied.square + implied.square_error
    prices = 2 * np.abs(fit.nu) + np.abs(box.p).max()
    allowance = SUM_ERROR * (abs(square) + float(np.abs(terms).sum())) + float(prices @ np.abs(box.shortfall(coef)))
    value = -square / 2 - float(terms.sum()) - allowance
    if box.gram.convex and (not box.totals.any() or fit.frame.problem.classes is None):
        return value if value > 0 else 0.0  # β = 0 is feasible too; in a tube, as α = α*
    return -math.inf if math.isnan(value) else value
