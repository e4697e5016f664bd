"""A `Solution` from a graded point: the model, the classes of α and the positions."""

import math
from typing import Any

import numpy as np

from svmqp.arrays import EPS, Array, Vector, frozen, sums_by
from svmqp.certificate.bounds import ROUNDING_LEVEL, Grade
from svmqp.certificate.kkt import kkt_residuals
from svmqp.dispatch.exactness import ClassProof
from svmqp.dispatch.uniqueness import TightRows, always_unique
from svmqp.engine.features import FeatureGram
from svmqp.kernels.functions import Precomputed
from svmqp.models.model import Model, Plane
from svmqp.problems.base import Levels
from svmqp.solution import Certificate, Interval, Partition, Position, Run, Solution
from svmqp.solvers.active_set import guessed_bounds
from svmqp.status import Status


def assemble(graded: Grade, certificate: Certificate, status: Status, run: Run) -> Solution:
    fit, frame, coef = graded.fit, graded.fit.frame, graded.point.coef
    problem, box = frame.problem, frame.box
    nu = fit.nu.astype(float, copy=False)
    levels, shift = problem._levels(nu), frame.target_offset - float(fit.normal.shift)
    centred_b = float(nu.mean()) if len(nu) else 0.0
    dual_coef = frame.by_row(fit.normal.coef) / levels.unit
    model = _model(graded, dual_coef, centred_b + shift, levels)
    values = _decision_values(graded, centred_b) / levels.unit
    ends = fit.ends.mean(axis=0) if len(fit.ends) else np.zeros(2)

    residual = fit.residual.astype(float, copy=False)
    sharp = coef if graded.point.exact else guessed_bounds(box, coef, residual + box.ridge * coef)
    blur = _blur(graded, residual, sharp)
    tight = np.flatnonzero((np.abs(residual) <= blur) | ((box.low < sharp) & (sharp < box.high)))
    sides = (sharp <= box.low)[tight].astype(float) - (sharp >= box.high)[tight]
    alpha = np.abs(frame.by_row(coef))
    caps = np.zeros(len(values))
    caps[frame.rows] = frame.upper
    width = 2 * levels.unit / math.sqrt(fit.normal.square) if fit.normal.square > 0 else math.inf
    tight_rows = None if box.has_ridge else TightRows.of(graded, tight, sides)
    exact = graded.point.exact and ClassProof.of(graded, tight, tight_rows and tight_rows.X, model)
    return Solution(
        status=status,
        objective=fit.objective,
        certificate=certificate,
        run=run,
        model=model,
        alpha=frozen(alpha),
        beta=frozen(np.zeros(len(caps)) if box.has_ridge else caps - alpha),
        slack=frozen(_slack(graded, values, levels.unit)),
        dual_coef=frozen(dual_coef),
        decision_values=frozen(values),
        b_interval=Interval(*(float((end + shift) / levels.unit) for end in ends)),
        partition=_partition(np.abs(frame.by_row(sharp)), caps, exact),
        margin=(0.0 if graded.degenerate else width) if problem._labelled else None,
        position=_position(graded, values, tight, float(blur.max()) / levels.unit) if problem._labelled else None,
        rho=levels.rho,
        epsilon=levels.epsilon,
        _title=repr(problem),
        _is_unique=tight_rows or always_unique,
        _coefficients=frame.by_term(coef),
        _degenerate=graded.degenerate and problem.classes is not None,
        _largest=float(getattr(problem, "C", math.inf)),
        _polished=graded.point.exact,
    )


def _model(graded: Grade, dual_coef: Vector, b: float, levels: Levels) -> Model:
    frame, w, unit = graded.fit.frame, graded.fit.normal.w, levels.unit
    problem, gram, support, plane = frame.problem, frame.box.gram, np.flatnonzero(dual_coef), None
    if w is not None and isinstance(gram, FeatureGram):
        plane = Plane(frozen(w / unit), gram.centre, graded.fit.offset / unit)
    return Model(
        kernel=problem.kernel,
        n_features=problem.X.shape[1],
        support=support,
        vectors=None if isinstance(problem.kernel, Precomputed) else problem.X[support],
        coef=dual_coef[support],
        b=(b if plane else graded.fit.offset) / unit,
        classes=problem.classes,
        balanced=frame.terms.balanced and frame.centred,
        plane=plane,
        feature_names=problem.feature_names,
        kind=problem._kind,
        settings=problem._record(levels),
    )


def _decision_values(graded: Grade, centred_b: float) -> Vector:
    """For every training row, those of weight 0 too."""
    frame, normal = graded.fit.frame, graded.fit.normal
    gram = frame.box.gram
    if normal.w is not None and isinstance(gram, FeatureGram):
        scores = gram.scores_and_terms(normal.w)[0]
    else:
        scores = gram.times(frame.box.by_row(normal.coef))
    return scores[frame.problem._space.index] + (centred_b + frame.target_offset)


def _slack(graded: Grade, values: Vector, unit: float) -> Vector:
    frame, nu = graded.fit.frame, graded.fit.nu.astype(float, copy=False)
    terms = frame.terms
    if frame.is_hard:
        return np.zeros(len(values))
    levels = (nu - nu.mean())[terms.group] if len(nu) else 0.0
    margins = terms.signs * (values[terms.rows] + (levels - terms.targets) / unit) + terms.cost / unit
    return sums_by(terms.rows, np.maximum(-margins, 0), len(values))


def _blur(graded: Grade, residual: Vector, sharp: Vector) -> Vector:
    """How near 0 a residual must be to count as 0: its rounding, or what polishing left on the free rows."""
    fit, box = graded.fit, graded.fit.frame.box
    free = (box.low < sharp) & (sharp < box.high)
    left = np.abs(residual + box.ridge * sharp)[free].max(initial=0) if graded.point.exact else 0.0
    noise = fit.normal.noise + EPS * (np.abs(box.by_variable(fit.nu)) + np.abs(box.p))
    rounding = np.maximum(4 * ROUNDING_LEVEL * noise, 4 * fit.error)
    return np.maximum(rounding + rounding[np.abs(residual).argmin()], left)


def _partition(alpha: Vector, caps: Vector, exact: Any) -> Partition:
    used = caps > 0
    kinds = used & (alpha == 0), used & (alpha > 0) & (alpha < caps), used & (alpha >= caps), ~used
    zero, free, bound, ignored = (frozen(np.flatnonzero(kind)) for kind in kinds)
    return Partition(zero, free, bound, ignored, exact)


def _position(graded: Grade, values: Vector, tight: Array, blur: float) -> Position:
    frame = graded.fit.frame
    margins = frame.terms.signs * values
    on = (frame.terms.upper == 0) & (np.abs(margins - 1) <= blur)
    if graded.point.exact and not frame.box.has_ridge and not graded.degenerate:
        on[frame.rows[tight]] = True
    else:
        on = np.abs(margins - 1) <= blur
    wrong = margins < -min(blur, 0.5)
    places = ~on & (margins > 1), on, ~on & ~wrong & (margins < 1), ~on & wrong
    return Position(*(frozen(np.flatnonzero(place)) for place in places))


def certificate_of(graded: Grade, coef: Vector | None = None) -> Certificate:
    """`coef` is the point before it was made feasible, whose residuals are then the ones reported."""
    with np.errstate(all="ignore"):
        kkt = kkt_residuals(graded, graded.point.coef if coef is None else coef)
    if not graded.fit.frame.box.gram.convex:
        return Certificate(math.inf, -math.inf, math.inf, math.inf, kkt)
    defect = None if graded.fit.defect is None else graded.fit.frame.problem._space.defect
    allowed = 0.0 if defect is None else float(defect.bound.max())
    return Certificate(graded.fit.upper, graded.lower, graded.gap, graded.w_error, kkt, allowed)
