"""From bounds to the record of answers, after which neither the problem nor its Gram matrix is needed."""

import math
from typing import Any

import numpy as np

from svmqp.arrays import Array, Vector
from svmqp.dual.statement import Interpretation, Statements
from svmqp.gram.inheritance import LastProduct
from svmqp.postprocess.bounds import Bounds
from svmqp.postprocess.conditions import classes_of, kkt_residuals
from svmqp.postprocess.proofs.exactness import room_of
from svmqp.postprocess.proofs.preparing import proofs_at_once
from svmqp.results.answers import AT_HIGH, AT_LOW, KKT, NUMBERS, TIGHT, Answers, Origin, Stated
from svmqp.results.solution import Certificate


@np.errstate(all="ignore")
def record(
    bounds: Bounds,
    stated: Stated | Statements,
    meaning: Interpretation,
    status: Any,
    origin: Origin,
    iterations: Any,
    unrepaired: Vector | None = None,
) -> Answers:
    """`unrepaired` is the point before it was made feasible, whose KKT residuals are then the ones reported."""
    primal, presolved, point = bounds.primal, bounds.primal.presolved, bounds.point
    normal, dual, blocks, workspace = primal.normal, presolved.dual, presolved.blocks, presolved.workspace
    count, classes = math.prod(blocks.shape), classes_of(bounds)
    shift = np.float64(normal.shift)
    numbers = np.zeros(count, NUMBERS)
    numbers["primal"], numbers["dual"], numbers["gap"], numbers["w_error"], numbers["defect"] = _bounds(bounds)
    numbers["kkt"] = kkt_residuals(bounds, point.coef if unrepaired is None else unrepaired)
    numbers["objective"], numbers["square"], numbers["offset"] = (
        presolved.unit * primal.objective,
        normal.square,
        primal.offset,
    )
    numbers["b"] = primal.offset if normal.w is None else primal.offset - shift
    numbers["b_interval"] = primal.intervals.mean(axis=-2) if dual.has_b else 0.0
    numbers["b_interval"] += np.asarray(presolved.target_offset)[..., None]  # first, since it may cancel exactly
    numbers["b_interval"] -= np.asarray(shift)[..., None]
    numbers["scale"], numbers["rho"] = meaning.margin_scale, math.nan if meaning.rho is None else meaning.rho
    numbers["tolerance"], numbers["room"] = classes.tolerance, room_of(bounds, classes.is_tight)
    numbers["iterations"] = -1 if iterations is None else iterations
    numbers["polished"], numbers["degenerate"] = point.exact, bounds.degenerate
    values = normal.all_scores + blocks.each(np.float64(primal.mean) + presolved.target_offset)
    dual_coef, rest = normal.coef, None
    if presolved.is_single:
        on_rows = presolved.by_row(normal.coef) if normal.on_rows is None else normal.on_rows
        values, dual_coef, rest = values[workspace.index], workspace.at_points(on_rows), workspace.from_forms(on_rows)
        if dual._classes is not None and normal.on_rows is not None:
            dual_coef = normal.on_rows
    if not dual.has_square:
        rest = normal.w
    return Answers(
        stated=stated,
        origin=origin,
        status=np.array(status, object, ndmin=1),
        numbers=numbers,
        intercepts=primal.intercepts.astype(float, copy=False).reshape(count, dual.groups),
        coef=presolved.to_stated(point.coef),
        flags=presolved.by_term(_flags(classes.snapped <= dual.low, classes.snapped >= dual.high, classes.is_tight)),
        values=values,
        dual_coef=dual_coef,
        w=None if normal.w is None else normal.w.reshape(count, -1),
        centre=None if dual.gram.features is None else dual.gram.features.centre,
        columns=workspace.columns,
        rest=rest,
        centred=presolved.centred,
        target_offset=presolved.target_offset,
        proofs=proofs_at_once(bounds, classes, float(numbers["room"][0])) if presolved.is_single else None,
        last_product=LastProduct.of(workspace, dual.gram),
    )


def certificate_of(bounds: Bounds, unrepaired: Vector | None = None) -> Certificate:
    """Of one dual."""
    kkt = kkt_residuals(bounds, bounds.point.coef if unrepaired is None else unrepaired)
    upper, lower, gap, w_error, defect = map(float, _bounds(bounds))
    return Certificate(upper, lower, gap, w_error, dict(zip(KKT, kkt.tolist(), strict=True)), defect)


def _bounds(bounds: Bounds) -> tuple[Any, ...]:
    """As a certificate has them. Without convexity they bound nothing."""
    presolved = bounds.primal.presolved
    if not presolved.dual.gram.convex:
        return math.inf, -math.inf, math.inf, math.inf, 0.0
    defect = None if bounds.primal.defect is None else presolved.workspace.defect
    upper, lower = bounds.primal.upper, bounds.lower
    if presolved.unit != 1:  # rounded outwards
        upper = upper and math.nextafter(presolved.unit * upper, math.inf)
        lower = lower and math.nextafter(presolved.unit * lower, -math.inf)
    return upper, lower, bounds.gap, bounds.w_error, 0.0 if defect is None else defect.bound.max()


def _flags(is_low: Array, is_high: Array, is_tight: Array) -> Array:
    return AT_LOW * is_low.view(np.int8) + AT_HIGH * is_high.view(np.int8) + TIGHT * is_tight.view(np.int8)
