"""A `Solution` from a graded point: the model, the classes of α and the positions."""

import math
from typing import Any

import numpy as np

from svmqp.arrays import EPS, Array, Vector, frozen, sums_by
from svmqp.certificate.bounds import ROUNDING_LEVEL, Bounds
from svmqp.certificate.kkt import kkt_residuals
from svmqp.dispatch.exactness import ClassProof
from svmqp.dispatch.uniqueness import TightRows, always_unique
from svmqp.models.model import Model, Plane
from svmqp.problems.base import Interpretation
from svmqp.solution import Certificate, Interval, Partition, Position, Run, Solution
from svmqp.solvers.active_set import identify_active_set
from svmqp.status import Status


def assemble(bounds: Bounds, certificate: Certificate, status: Status, run: Run) -> Solution:
    primal, presolved, coef = bounds.primal, bounds.primal.presolved, bounds.point.coef
    problem, dual = presolved.problem, presolved.dual
    intercepts = primal.intercepts.astype(float, copy=False)
    levels, shift = problem._levels(intercepts), presolved.target_offset - float(primal.normal.shift)
    centred_b = float(intercepts.mean()) if len(intercepts) else 0.0
    dual_coef = presolved.by_row(primal.normal.coef) / levels.margin_scale
    model = _model(bounds, dual_coef, centred_b + shift, levels)
    values = _decision_values(bounds, centred_b) / levels.margin_scale
    intervals = primal.intervals.mean(axis=0) if len(primal.intervals) else np.zeros(2)

    residual = primal.residual.astype(float, copy=False)
    sharp = coef if bounds.point.exact else identify_active_set(dual, coef, residual + dual.ridge * coef)
    tolerance = _zero_tolerance(bounds, residual, sharp)
    tight = np.flatnonzero((np.abs(residual) <= tolerance) | ((dual.low < sharp) & (sharp < dual.high)))
    sides = (sharp <= dual.low)[tight].astype(float) - (sharp >= dual.high)[tight]
    alpha = np.abs(presolved.by_row(coef))
    caps = np.zeros(len(values))
    caps[presolved.rows] = presolved.upper
    width = 2 * levels.margin_scale / math.sqrt(primal.normal.square) if primal.normal.square > 0 else math.inf
    tight_rows = None if dual.has_ridge else TightRows.of(bounds, tight, sides)
    exact = bounds.point.exact and ClassProof.of(bounds, tight, tight_rows and tight_rows.X, model)
    return Solution(
        status=status,
        objective=primal.objective,
        certificate=certificate,
        run=run,
        model=model,
        alpha=frozen(alpha),
        beta=frozen(np.zeros(len(caps)) if dual.has_ridge else caps - alpha),
        slack=frozen(_slack(bounds, values, levels.margin_scale)),
        dual_coef=frozen(dual_coef),
        decision_values=frozen(values),
        b_interval=Interval(*(float((end + shift) / levels.margin_scale) for end in intervals)),
        partition=_partition(np.abs(presolved.by_row(sharp)), caps, exact),
        margin=(0.0 if bounds.degenerate else width) if problem._labelled else None,
        position=_position(bounds, values, tight, float(tolerance.max()) / levels.margin_scale)
        if problem._labelled
        else None,
        rho=levels.rho,
        epsilon=levels.epsilon,
        _title=repr(problem),
        _is_unique=tight_rows or always_unique,
        _coefficients=presolved.by_term(coef),
        _degenerate=bounds.degenerate and problem.classes is not None,
        _largest=float(getattr(problem, "C", math.inf)),
        _polished=bounds.point.exact,
    )


def _model(bounds: Bounds, dual_coef: Vector, b: float, levels: Interpretation) -> Model:
    presolved, w, unit = bounds.primal.presolved, bounds.primal.normal.w, levels.margin_scale
    problem, gram, support, plane = presolved.problem, presolved.dual.gram, np.flatnonzero(dual_coef), None
    if w is not None and gram.features is not None:
        plane = Plane(frozen(w / unit), gram.features.centre, bounds.primal.offset / unit)
    return Model(
        kernel=problem.kernel,
        n_features=problem.X.shape[1],
        support=support,
        vectors=None if problem.kernel._takes_gram else problem.X[support],
        coef=dual_coef[support],
        b=(b if plane else bounds.primal.offset) / unit,
        classes=problem.classes,
        balanced=presolved.terms.balanced and presolved.centred,
        plane=plane,
        feature_names=problem.feature_names,
        kind=problem._kind,
        settings=problem._record(levels),
    )


def _decision_values(bounds: Bounds, centred_b: float) -> Vector:
    """For every training row, those of weight 0 too."""
    presolved, normal = bounds.primal.presolved, bounds.primal.normal
    gram = presolved.dual.gram
    if normal.w is not None and gram.features is not None:
        scores = gram.features.scores_and_terms(normal.w)[0]
    else:
        scores = gram.matvec(presolved.dual.by_row(normal.coef))
    return scores[presolved.problem._workspace.index] + (centred_b + presolved.target_offset)


def _slack(bounds: Bounds, values: Vector, unit: float) -> Vector:
    presolved, intercepts = bounds.primal.presolved, bounds.primal.intercepts.astype(float, copy=False)
    terms = presolved.terms
    if presolved.is_hard:
        return np.zeros(len(values))
    levels = (intercepts - intercepts.mean())[terms.group] if len(intercepts) else 0.0
    margins = terms.signs * (values[terms.rows] + (levels - terms.targets) / unit) + terms.cost / unit
    return sums_by(terms.rows, np.maximum(-margins, 0), len(values))


def _zero_tolerance(bounds: Bounds, residual: Vector, sharp: Vector) -> Vector:
    """How near 0 a residual must be to count as 0: its rounding, or what polishing left on the free rows."""
    primal, dual = bounds.primal, bounds.primal.presolved.dual
    free = (dual.low < sharp) & (sharp < dual.high)
    left = np.abs(residual + dual.ridge * sharp)[free].max(initial=0) if bounds.point.exact else 0.0
    typical_error = primal.normal.typical_error + EPS * (
        np.abs(dual.by_variable(primal.intercepts)) + np.abs(dual.linear)
    )
    rounding = np.maximum(4 * ROUNDING_LEVEL * typical_error, 4 * primal.error)
    return np.maximum(rounding + rounding[np.abs(residual).argmin()], left)


def _partition(alpha: Vector, caps: Vector, exact: Any) -> Partition:
    used = caps > 0
    kinds = used & (alpha == 0), used & (alpha > 0) & (alpha < caps), used & (alpha >= caps), ~used
    zero, free, bound, ignored = (frozen(np.flatnonzero(kind)) for kind in kinds)
    return Partition(zero, free, bound, ignored, exact)


def _position(bounds: Bounds, values: Vector, tight: Array, tolerance: float) -> Position:
    presolved = bounds.primal.presolved
    margins = presolved.terms.signs * values
    on = (presolved.terms.upper == 0) & (np.abs(margins - 1) <= tolerance)
    if bounds.point.exact and not presolved.dual.has_ridge and not bounds.degenerate:
        on[presolved.rows[tight]] = True
    else:
        on = np.abs(margins - 1) <= tolerance
    wrong = margins < -min(tolerance, 0.5)
    places = ~on & (margins > 1), on, ~on & ~wrong & (margins < 1), ~on & wrong
    return Position(*(frozen(np.flatnonzero(place)) for place in places))


def certificate_of(bounds: Bounds, coef: Vector | None = None) -> Certificate:
    """`coef` is the point before it was made feasible, whose residuals are then the ones reported."""
    with np.errstate(all="ignore"):
        kkt = kkt_residuals(bounds, bounds.point.coef if coef is None else coef)
    if not bounds.primal.presolved.dual.gram.convex:
        return Certificate(math.inf, -math.inf, math.inf, math.inf, kkt)
    defect = None if bounds.primal.defect is None else bounds.primal.presolved.problem._workspace.defect
    allowed = 0.0 if defect is None else float(defect.bound.max())
    return Certificate(bounds.primal.upper, bounds.lower, bounds.gap, bounds.w_error, kkt, allowed)
