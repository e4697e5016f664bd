"""A `Solution` from a point and its bounds: the model, the classes of α and the positions."""

import math
from dataclasses import replace

import numpy as np

from svmqp.arrays import EPS, Index, Vector, frozen, stacked, sums_by
from svmqp.certificate.allowances import ROUNDING_LEVEL
from svmqp.certificate.bounds import Bounds
from svmqp.certificate.kkt import kkt_residuals
from svmqp.dispatch.classes import entries, term_slack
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
    on_rows = presolved.by_row(primal.normal.coef) if primal.normal.on_rows is None else primal.normal.on_rows
    dual_coef, plane, b = presolved.workspace.at_points(on_rows), None, primal.offset
    if primal.normal.w is not None:
        plane, b = Plane(primal.normal.w, dual.gram.features.centre, primal.offset), centred_b + shift
    model = model_of(problem, meaning, dual_coef, b, plane, presolved)
    if (rest := presolved.workspace.from_forms(on_rows)) is not None:
        model = _with_vector(model, rest, len(dual_coef))
    values, n, stated = _decision_values(bounds, centred_b) / scale, problem.X.shape[0], presolved.stated
    levels = stated.by_variable(intercepts) - centred_b
    if presolved.target_offset and not dual.all_grouped:
        levels = levels - presolved.target_offset * (stated.group < 0)
    slack, values = term_slack(presolved, values, levels, scale), values[:n]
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
    alpha, beta, slack, (zero, free, bound, ignored) = entries(presolved, n, coef, snapped, slack)
    sources, coefficients = stated._sources, presolved.by_term(coef)
    margin = position = None
    if meaning.signs is not None:
        margin = 2 * scale / math.sqrt(primal.normal.square) if primal.normal.square > 0 else math.inf
        own = tight if sources is None else tight[presolved.numbers[tight] < sources.losses]
        position = _position(bounds, meaning, values, ignored, own, float(tolerance.max()) / scale)
    return Solution(
        status=status,
        objective=primal.objective,
        certificate=certificate,
        run=run,
        model=model,
        alpha=alpha,
        beta=beta,
        slack=slack,
        dual_coef=frozen(dual_coef[:n] / scale),
        decision_values=frozen(values),
        b_interval=Interval(*(float((end + shift) / scale) for end in interval)),
        partition=Partition(zero, free, bound, ignored, exact),
        margin=0.0 if margin and bounds.degenerate else margin,
        position=position,
        rho=meaning.rho,
        epsilon=meaning.epsilon,
        multipliers=() if sources is None else sources.multipliers(coefficients / sources.gains),
        pairs=meaning._pairs,
        _title=repr(problem),
        _is_unique=tight_rows or always_unique,
        _coefficients=coefficients,
        _degenerate=bounds.degenerate and dual.is_homogeneous,
        _largest=problem._C,
        _polished=bounds.point.exact,
        _lineage=problem._lineage,
        _tight=presolved.rows[tight],
        _is_by_row=not (sources and sources.by_term) or np.array_equal(stated.rows[: sources.losses], np.arange(n)),
    )


def model_of(
    problem: Problem, meaning: Interpretation, dual_coef: Vector, b: float, plane: Plane | None, presolved: Presolved
) -> Model:
    """From values in the dual's own unit."""
    scale, support, points = meaning.margin_scale, np.flatnonzero(dual_coef), presolved.workspace.X
    return Model(
        kernel=problem.kernel,
        n_features=problem.X.shape[1],
        support=support,
        vectors=None if problem.kernel._takes_gram else points[support],
        coef=dual_coef[support] / scale,
        b=b / scale,
        classes=None if problem.classes is None else np.asarray(problem.classes),
        balanced=presolved.centred,
        plane=plane and Plane(frozen(plane.w / scale), plane.centre, plane.offset / scale),
        feature_names=problem.feature_names,
        diagonal=meaning.diagonal,
        **problem._record(meaning),
    )


def _with_vector(model: Model, vector: Vector, number: int) -> Model:
    """The L1 penalty and constraints on w add a part that is no training row's. It is one more support vector."""
    support, coef, vectors = np.append(model.support, number), np.append(model.coef, 1.0), [model.vectors, vector[None]]
    return replace(model, support=support, vectors=stacked(vectors), coef=coef, balanced=False)


def _decision_values(bounds: Bounds, centred_b: float) -> Vector:
    """For every row of the workspace, those of weight 0 too."""
    presolved, normal = bounds.primal.presolved, bounds.primal.normal
    gram = presolved.dual.gram
    if normal.w is not None:
        scores = gram.features.scores_and_terms(normal.w)[0]
    elif normal.on_rows is not None:
        scores = gram.matvec(sums_by(presolved.workspace.index, normal.on_rows, gram.size))
    else:
        scores = gram.matvec(presolved.dual.by_row(normal.coef))
    return scores[presolved.workspace.index] + (centred_b + presolved.target_offset)


def _zero_tolerance(bounds: Bounds, residual: Vector, snapped: Vector) -> Vector:
    """How near 0 a residual must be to count as 0: its rounding, or what polishing left on the free rows."""
    primal, dual = bounds.primal, bounds.primal.presolved.dual
    free = (dual.low < snapped) & (snapped < dual.high)
    left = np.abs(residual + dual.ridge * snapped)[free].max(initial=0) if bounds.point.exact else 0.0
    sizes = np.abs(dual.by_variable(primal.intercepts)) + np.abs(dual.linear)
    rounding = np.maximum(4 * ROUNDING_LEVEL * (primal.normal.typical_error + EPS * sizes), 4 * primal.error)
    return np.maximum(rounding + rounding[np.abs(residual).argmin()], left)


def _position(
    bounds: Bounds, meaning: Interpretation, values: Vector, ignored: Index, tight: Index, tolerance: float
) -> Position:
    presolved, margins = bounds.primal.presolved, np.asarray(meaning.signs) * values
    needed = 1.0 if meaning._margins is None else meaning._margins
    on = np.abs(margins - needed) <= tolerance
    if bounds.point.exact and not presolved.dual.has_ridge and not bounds.degenerate:
        on &= np.bincount(ignored, minlength=len(on)) > 0
        on[presolved.rows[tight]] = True
    wrong, beyond = margins < -min(tolerance, 0.5), margins > needed
    places = ~on & beyond, on, ~on & ~beyond & ~wrong, ~on & ~beyond & wrong
    return Position(*(frozen(np.flatnonzero(place)) for place in places))


def certificate_of(bounds: Bounds, coef: Vector | None = None) -> Certificate:
    """`coef` is the point before it was made feasible, whose residuals are then the ones reported."""
    kkt = kkt_residuals(bounds, bounds.point.coef if coef is None else coef)
    if not bounds.primal.presolved.dual.gram.convex:
        return Certificate(math.inf, -math.inf, math.inf, math.inf, kkt)
    defect = None if bounds.primal.defect is None else bounds.primal.presolved.workspace.defect
    allowed = 0.0 if defect is None else float(defect.bound.max())
    return Certificate(bounds.primal.upper, bounds.lower, bounds.gap, bounds.w_error, kkt, allowed)
