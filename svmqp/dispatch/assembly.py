"""A `Solution` from a point and its bounds: the model, the classes of α and the positions."""

import math
from typing import Any

import numpy as np

from svmqp.arrays import EPS, Array, Index, Vector, frozen, sums_by
from svmqp.certificate.bounds import ROUNDING_LEVEL, Bounds
from svmqp.certificate.kkt import kkt_residuals
from svmqp.dispatch.exactness import ClassProof
from svmqp.dispatch.uniqueness import TightRows, always_unique
from svmqp.dual.presolve import Presolved
from svmqp.models.model import Model, Plane
from svmqp.problems.base import Interpretation, Problem
from svmqp.solution import Certificate, Interval, Partition, Position, Run, Solution
from svmqp.solvers.active_set import identify_active_set
from svmqp.status import Status
from svmqp.validation import as_number


def assemble(problem: Problem, bounds: Bounds, certificate: Certificate, status: Status, run: Run) -> Solution:
    primal, presolved, coef = bounds.primal, bounds.primal.presolved, bounds.point.coef
    dual, intercepts = presolved.dual, primal.intercepts.astype(float, copy=False)
    meaning = problem.interpret(intercepts, primal.normal.square)
    scale = as_number(meaning.margin_scale, "margin_scale", most=math.inf)
    shift = presolved.target_offset - float(primal.normal.shift)
    centred_b = float(intercepts.mean()) if len(intercepts) else 0.0
    dual_coef, plane, b = presolved.by_row(primal.normal.coef), None, primal.offset
    if primal.normal.w is not None:
        plane, b = Plane(primal.normal.w, dual.gram.features.centre, primal.offset), centred_b + shift
    model = model_of(problem, meaning, dual_coef, b, plane, presolved.centred)
    values = _decision_values(bounds, centred_b) / scale
    slack = _slack(presolved, values, presolved.stated.by_variable(intercepts) - centred_b, scale)
    if meaning.diagonal:
        values = values + meaning.diagonal * problem.kernel.diagonal(problem.X)
    interval = primal.intervals.mean(axis=0) if len(primal.intervals) else np.zeros(2)

    residual = primal.residual.astype(float, copy=False)
    snapped = coef if bounds.point.exact else identify_active_set(dual, coef, residual + dual.ridge * coef)
    tolerance = _zero_tolerance(bounds, residual, snapped)
    tight = np.flatnonzero((np.abs(residual) <= tolerance) | ((dual.low < snapped) & (snapped < dual.high)))
    movable = tight[dual.ridge[tight] == 0]  # a ridge leaves its term no choice
    tight_rows = None if dual.ridge.all() else TightRows.of(presolved, movable, snapped)
    shared = tight_rows.X if tight_rows and not dual.has_ridge else None
    exact = bounds.point.exact and ClassProof.of(bounds, tight, shared, model)
    alpha, signed = np.abs(presolved.by_row(coef)), presolved.by_row(snapped)
    caps = _caps(presolved, signed)
    margin = position = None
    if meaning.signs is not None:
        margin = 2 * scale / math.sqrt(primal.normal.square) if primal.normal.square > 0 else math.inf
        position = _position(bounds, meaning.signs * values, caps == 0, tight, float(tolerance.max()) / scale)
    return Solution(
        status=status,
        objective=primal.objective,
        certificate=certificate,
        run=run,
        model=model,
        alpha=frozen(alpha),
        beta=frozen(np.where(dual.has_ridge & np.isinf(caps), 0.0, caps - alpha)),
        slack=frozen(slack),
        dual_coef=frozen(dual_coef / scale),
        decision_values=frozen(values),
        b_interval=Interval(*(float((end + shift) / scale) for end in interval)),
        partition=_partition(np.abs(signed), caps, exact),
        margin=0.0 if margin and bounds.degenerate else margin,
        position=position,
        rho=meaning.rho,
        epsilon=meaning.epsilon,
        _title=repr(problem),
        _is_unique=tight_rows or always_unique,
        _coefficients=presolved.by_term(coef),
        _degenerate=bounds.degenerate and dual.is_homogeneous,
        _largest=problem._C,
        _polished=bounds.point.exact,
        _tight=presolved.rows[tight],
    )


def model_of(
    problem: Problem, meaning: Interpretation, dual_coef: Vector, b: float, plane: Plane | None, balanced: bool
) -> Model:
    """From values in the dual's own unit."""
    scale, support = meaning.margin_scale, np.flatnonzero(dual_coef)
    return Model(
        kernel=problem.kernel,
        n_features=problem.X.shape[1],
        support=support,
        vectors=None if problem.kernel._takes_gram else problem.X[support],
        coef=dual_coef[support] / scale,
        b=b / scale,
        classes=None if problem.classes is None else np.asarray(problem.classes),
        balanced=balanced,
        plane=plane and Plane(frozen(plane.w / scale), plane.centre, plane.offset / scale),
        feature_names=problem.feature_names,
        diagonal=meaning.diagonal,
        **problem._record(meaning),
    )


def _decision_values(bounds: Bounds, centred_b: float) -> Vector:
    """For every training row, those of weight 0 too."""
    presolved, normal = bounds.primal.presolved, bounds.primal.normal
    gram = presolved.dual.gram
    if normal.w is not None:
        scores = gram.features.scores_and_terms(normal.w)[0]
    else:
        scores = gram.matvec(presolved.dual.by_row(normal.coef))
    return scores[presolved.workspace.index] + (centred_b + presolved.target_offset)


def _slack(presolved: Presolved, values: Vector, levels: Vector | float, scale: float) -> Vector:
    """For every training row, those of weight 0 too. `levels` are the terms' intercepts less b."""
    stated, dual = presolved.stated, presolved.dual
    if len(dual.hard) == dual.size and dual.sides.all():
        return np.zeros(len(values))
    residual = values[stated.rows] + (levels - stated.targets) / scale + stated.linear / scale
    signs = stated.sides if stated.slack_signs is None else np.where(stated.caps > 0, stated.sides, stated.slack_signs)
    slack = np.where(signs, np.maximum(-signs * residual, 0), np.abs(residual) * (stated.caps > 0))
    hard = stated.hard
    slack[hard[np.isinf(np.where(residual[hard] < 0, stated.high[hard], stated.low[hard]))]] = 0
    return sums_by(stated.rows, slack, len(values))


def _caps(presolved: Presolved, signed: Vector) -> Vector:
    """C_i: the most that each row's α can be, on the side where its coefficient is."""
    above, below = presolved.by_row(presolved.dual.high), -presolved.by_row(presolved.dual.low)
    return np.where((above == 0) | ((signed < 0) & (below > 0)), below, above) + 0.0


def _zero_tolerance(bounds: Bounds, residual: Vector, snapped: Vector) -> Vector:
    """How near 0 a residual must be to count as 0: its rounding, or what polishing left on the free rows."""
    primal, dual = bounds.primal, bounds.primal.presolved.dual
    free = (dual.low < snapped) & (snapped < dual.high)
    left = np.abs(residual + dual.ridge * snapped)[free].max(initial=0) if bounds.point.exact else 0.0
    sizes = np.abs(dual.by_variable(primal.intercepts)) + np.abs(dual.linear)
    rounding = np.maximum(4 * ROUNDING_LEVEL * (primal.normal.typical_error + EPS * sizes), 4 * primal.error)
    return np.maximum(rounding + rounding[np.abs(residual).argmin()], left)


def _partition(alpha: Vector, caps: Vector, exact: Any) -> Partition:
    used = caps > 0
    kinds = used & (alpha == 0), used & (alpha > 0) & (alpha < caps), used & (alpha >= caps), ~used
    zero, free, bound, ignored = (frozen(np.flatnonzero(kind)) for kind in kinds)
    return Partition(zero, free, bound, ignored, exact)


def _position(bounds: Bounds, margins: Vector, ignored: Array, tight: Index, tolerance: float) -> Position:
    presolved, on = bounds.primal.presolved, np.abs(margins - 1) <= tolerance
    if bounds.point.exact and not presolved.dual.has_ridge and not bounds.degenerate:
        on &= ignored
        on[presolved.rows[tight]] = True
    wrong = margins < -min(tolerance, 0.5)
    places = ~on & (margins > 1), on, ~on & ~wrong & (margins < 1), ~on & wrong
    return Position(*(frozen(np.flatnonzero(place)) for place in places))


def certificate_of(bounds: Bounds, coef: Vector | None = None) -> Certificate:
    """`coef` is the point before it was made feasible, whose residuals are then the ones reported."""
    kkt = kkt_residuals(bounds, bounds.point.coef if coef is None else coef)
    if not bounds.primal.presolved.dual.gram.convex:
        return Certificate(math.inf, -math.inf, math.inf, math.inf, kkt)
    defect = None if bounds.primal.defect is None else bounds.primal.presolved.workspace.defect
    allowed = 0.0 if defect is None else float(defect.bound.max())
    return Certificate(bounds.primal.upper, bounds.lower, bounds.gap, bounds.w_error, kkt, allowed)
