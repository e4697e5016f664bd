"""The native method for `l1`, under which most of w is 0: Newton steps on a working set of columns.

The columns that join it are those whose constraint |Σ c·x| ≤ l1 the multipliers break, or come nearest to breaking
(Johnson and Guestrin, 2015).
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from svmqp.arrays import Index, Vector
from svmqp.deadline import Deadline
from svmqp.dual.penalty import CoordinateTerms
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.errors import UnsupportedError
from svmqp.progress import announce
from svmqp.resources import serial_blas
from svmqp.solvers.columns.finish import finished, implied_w
from svmqp.solvers.columns.interior import interior_iterates
from svmqp.solvers.columns.lasso import FEWEST_COLUMNS, Lasso, LassoPoint
from svmqp.solvers.columns.smooth import newton_step
from svmqp.solvers.control import Control
from svmqp.solvers.linear.directions import FEW_FEATURES, largest_factor
from svmqp.solvers.outcome import Outcome

SPARE = 0.1  # of the tolerance, which leaves room for the certificate's allowances
SPARE_INSIDE = 1e-3  # the same for an interior point, which must also show which coordinates are 0
MOST_STEPS, MOST_IDLE = 300, 12  # of the proximal Newton method; and those in a row that gain nothing
FEW, SLOW_IF_FEW, SLOW = 500, 12, 60  # rows or columns; steps that may fail to halve the gap, with few and with more
FIRST_DAMPING, LEAST_DAMPING = 1e-2, 1e-12  # in rows
PRICING = 0.05  # the products of an interior point, over its objective, from which its multipliers choose columns
FINEST = 1e-15


def has_l1(dual: DualProblem) -> bool:
    return bool(np.isfinite(dual.caps[CoordinateTerms.of(dual).terms]).any())


def suits_columns(dual: DualProblem) -> bool:
    """With ½‖w‖², most columns may be in use, and Newton's method on all of them serves tall or very large problems."""
    if not dual.has_square or not has_l1(dual):
        return not dual.has_square
    width, losses = dual.gram.features.width, CoordinateTerms.of(dual).others(dual)
    return width > FEW_FEATURES and min(len(losses), width) <= largest_factor() and not dual.part(losses).has_offsets


def solve_by_columns(dual: DualProblem, start: Vector | None, control: Control) -> Outcome:
    """At a limit, the point with the least gap so far."""
    lasso = Lasso.of(dual)
    best, claim, iterations = lasso.starting_at(np.zeros(lasso.width), np.zeros(lasso.losses.size)), "stalled", 0
    try:
        with np.errstate(all="ignore"), serial_blas, control._deadline.enforced():
            if start is not None:
                best = min(best, _point_at(lasso, DualPoint(start)), key=lambda point: point.gap)
            for point in _iterates(best, control.tol):
                best, iterations = min(point, best, key=lambda point: point.gap), iterations + 1
                announce("solving", best.gap)
                if control.tracing:
                    control.report(lasso.of_all_terms(point), point.w)
                if iterations == control.max_iter:
                    claim = "iteration_limit"
                    break
    except TimeoutError:
        claim = "time_limit"
    with np.errstate(all="ignore"):
        claim, coef = "optimal" if best.gap <= control.tol else claim, lasso.of_all_terms(best)
    return Outcome(coef, claim, iterations, ("columns",), w=best.w)


def finish_by_columns(dual: DualProblem, start: DualPoint, deadline: Deadline) -> DualPoint:
    """An `exact` point if one is found, from this one or else from our own iterates; or the best of those."""
    lasso = Lasso.of(dual)
    end = None
    with np.errstate(all="ignore"), serial_blas, deadline.enforced():
        best = _point_at(lasso, start)
        with suppress(UnsupportedError):
            if (end := finished(best)) is None:
                tried = min(best.gap, 1e-4) / 100
                for point in _iterates(best, FINEST):
                    best = min(point, best, key=lambda point: point.gap)
                    if point.gap < tried and (end := finished(point)) is not None:
                        break
                    tried = min(tried, point.gap / 10)
                else:
                    end = finished(best)
        return DualPoint(lasso.of_all_terms(end or best), (end or best).w, end is not None)


def _point_at(lasso: Lasso, start: DualPoint) -> LassoPoint:
    """With its own w if it has one, and otherwise with the w that its coefficients imply."""
    own, w = lasso.of_losses(start.coef), start.w
    if w is None and lasso.penalty.l2:
        w = lasso.penalty.minimiser(lasso.starting_at(np.zeros(lasso.width), own).pull)
    return lasso.starting_at(implied_w(lasso, start.coef) if w is None else w, own)


def _iterates(start: LassoPoint, tol: float) -> Iterator[LassoPoint]:
    """Until one is within the tolerance, or none gains."""
    if start.gap <= SPARE_INSIDE * tol:
        return
    if start.lasso.losses.ridge.all():
        for start in _newton_iterates(start):  # noqa: B020
            yield start
            if start.gap <= SPARE * tol:
                return
        if start.gap <= tol or tol == FINEST:
            return
    for point in _interior_iterates(start):
        yield point
        if point.gap <= SPARE_INSIDE * tol:
            return


def _newton_iterates(start: LassoPoint) -> Iterator[LassoPoint]:
    lasso, losses = start.lasso, start.lasso.losses

    def at(x: Vector, residual: Vector) -> LassoPoint:
        return lasso.at(x, np.clip(-residual / losses.ridge, losses.low, losses.high), residual)

    point, damping, least, idle = at(start.x, start.residual), FIRST_DAMPING, np.inf, 0
    columns: Index = np.empty(0, np.intp)
    order, halved, halved_at = min(lasso.width, losses.size), 1.0, 0  # of the interior-point method, which comes next
    patience = SLOW_IF_FEW if order <= FEW else SLOW if order <= largest_factor() else MOST_STEPS
    for step in range(MOST_STEPS):
        support = np.flatnonzero(point.w)
        drawn = np.flatnonzero((point.w == 0) & (lasso.penalty.excess(point.w, point.pull) > 0))
        if not step or not np.isin(drawn, columns).all() or len(columns) > 2 * (len(support) + FEWEST_COLUMNS):
            columns = lasso.working_set(point, support, min(len(drawn), len(support)) + len(support) // 8)
            columns = np.arange(lasso.width) if lasso.width <= 2 * FEWEST_COLUMNS else columns
            part = lasso.on(columns)
        accuracy = float(np.clip(point.gap, 1e-3, 0.1))
        x, length = newton_step(part, point.x[lasso.places(columns)], point.residual, damping, accuracy)
        damping = max(damping / 10, LEAST_DAMPING) if length == 1 else damping * (4 if length < 0.25 else 1)
        point = at(lasso.widened(x, columns), part.design.times(x) + losses.linear)
        yield point
        least, idle = min(least, point.gap), 0 if point.gap < least or point.gap > 1e-3 else idle + 1
        if point.gap <= halved / 2:
            halved, halved_at = point.gap, step
        if idle >= MOST_IDLE or not length or step - halved_at >= patience + step // 4:
            return


def _interior_iterates(start: LassoPoint) -> Iterator[LassoPoint]:
    """It begins again whenever its multipliers call for columns that it lacks. Hard terms may need any column."""
    lasso, losses, penalty = start.lasso, start.lasso.losses, start.lasso.penalty
    support = np.flatnonzero(start.on_kinks)
    if len(losses.hard) or lasso.width <= 2 * FEWEST_COLUMNS:
        columns = np.arange(lasso.width)
    else:
        hinges = np.where(start.residual < 0, losses.high, losses.low)
        first = (
            start if start.coef.any() else lasso.at(start.x, np.nan_to_num(hinges, posinf=1, neginf=-1), start.residual)
        )
        columns = lasso.working_set(first, support, len(support) // 2)
    forced, pricing, is_growing = np.flatnonzero((penalty.lb > 0) | (penalty.ub < 0)), PRICING, False
    while True:
        part, least, idle = lasso.on(columns), np.inf, 0
        for x, coef, products in interior_iterates(part):
            point = lasso.at(lasso.widened(x, columns), coef, part.design.times(x) + losses.linear)
            yield point
            objective = abs(point.objective)
            drawn = int(np.sum(np.delete(penalty.excess(point.w, point.pull), columns) > 0))
            if drawn and products <= pricing * objective:
                break
            least, idle = min(least, point.gap), 0 if point.gap < least or products > 1e-9 * objective else idle + 1
            if idle >= 3:
                return
        else:
            return
        used = columns[penalty.excess(0 * point.w, point.pull)[columns] > -0.1 * penalty.l1]
        kept = columns if is_growing else np.union1d(used, forced)
        before, columns = len(columns), lasso.working_set(point, kept, min(2 * drawn, len(kept)) + len(kept) // 8)
        is_growing |= len(columns) <= before
