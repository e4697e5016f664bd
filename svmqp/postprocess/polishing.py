"""The active-set finish, kept unless it makes the gap worse."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from svmqp.arrays import PerDual, Vector
from svmqp.deadline import Deadline
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualPoint
from svmqp.postprocess.bounds import Bounds, compute_bounds, sharpened
from svmqp.progress import announce
from svmqp.resources import serial_blas
from svmqp.solvers.active_set import SNAP, nearest_bounds
from svmqp.solvers.pivoting import WorkLimit
from svmqp.solvers.selection import exact_point

# Work units. A certified point gains only exact classes, so it gets less.
WORK_IF_CERTIFIED, WORK_IF_UNCERTIFIED = 8.0, 30.0
LOOSEST_GAP = 1e-8  # of an exact point; polishing has finer tools for a larger one
WORST_W_ERROR = 1e-3  # beyond this w may be rounding, which polishing can judge
FAR_GAP = 0.5
REPAIR_TOLERANCE = 1e-10  # relative: a million updates, each rounding by 1e-16


def is_settled(bounds: Bounds, tol: float) -> PerDual:
    """Whether a point has nothing to gain from polishing. One that is not convex has no bounds for its gap to match."""
    if not bounds.primal.presolved.dual.gram.convex:
        return bounds.point.exact & (bounds.gap <= tol)
    return bounds.point.exact & (bounds.gap <= min(tol, LOOSEST_GAP)) & bounds.pins_w(WORST_W_ERROR)


def polished(raw: Bounds, tol: float, deadline: Deadline) -> Bounds:
    """The point as it came, if the time runs out."""
    if not deadline.expired() and raw.primal.presolved.dual.gram.convex:
        announce("polishing", raw.gap)
        with serial_blas, suppress(TimeoutError), deadline.enforced():
            return _polished(raw, tol, deadline)
    return raw


def _polished(raw: Bounds, tol: float, deadline: Deadline) -> Bounds:
    presolved = raw.primal.presolved
    limit = WorkLimit(WORK_IF_CERTIFIED if raw.gap <= tol else WORK_IF_UNCERTIFIED, deadline)
    best = _better(raw, _finished(presolved, raw.point, limit, tol), tol)
    if best.gap > tol and (presolved.dual.is_homogeneous or presolved.dual.gap_floor == 0):
        best = _swept(best, tol)
    workspace = presolved.workspace
    can_move = workspace.is_explicit and presolved.dual.is_balanced and not presolved.has_functionals
    if best.gap > tol * 1e-3 and can_move and limit.allows(0):
        # Where the margin is far thinner than the data is wide, the digits are found about a support row.
        nearby = presolved.on(workspace.gram_around(presolved.rows[np.abs(best.point.coef).argmax()]))
        second = _finished(nearby, best.point, limit, tol)
        if second.gap < best.gap / 2 or (second.point.exact and not best.point.exact):
            return _better(best, second, tol)
    return best


def _finished(presolved: Presolved, start: DualPoint, limit: WorkLimit, tol: float) -> Bounds:
    with np.errstate(all="ignore"):
        end = exact_point(presolved.dual, start, limit)
    if not (np.isfinite(end.coef).all() and (end.w is None or np.isfinite(end.w).all())):
        end = replace(start, exact=False)
    elif end.exact and not presolved.one_term_a_row:
        end = replace(end, coef=_cancelled_exactly(presolved, end.coef))
    bounds = sharpened(compute_bounds(presolved, end), tol, limit.deadline)
    # An exact point is feasible to rounding, which its repair must not show as free variables.
    moved = np.abs(bounds.point.coef - end.coef).max()
    if end.exact and moved <= REPAIR_TOLERANCE * np.abs(end.coef).max():
        # Far from the optimum even that repair moves the dual objective, so the point must be the one that was bounded.
        return replace(bounds, point=end) if bounds.gap < FAR_GAP else bounds
    return replace(bounds, point=replace(bounds.point, exact=False))


def _swept(bounds: Bounds, tol: float) -> Bounds:
    """With the variables that are free by rounding alone on their bounds, if that shows the optimum to be w = 0.

    The active-set finish keeps such variables where they make all of w: where the support lies at the origin, or where
    the targets are all equal and there is no support.
    """
    presolved, coef = bounds.primal.presolved, bounds.point.coef
    dual = presolved.dual
    nearest = nearest_bounds(dual, coef)
    size = np.abs(coef).max() if dual.is_homogeneous else dual.caps.max(where=np.isfinite(dual.caps), initial=0)
    snapped = np.where(np.abs(coef - nearest) <= SNAP * size, nearest, coef)
    if np.array_equal(snapped, coef):
        return bounds
    swept = compute_bounds(presolved, DualPoint(snapped, exact=bounds.point.exact))
    return swept if swept.gap <= tol and not swept.primal.normal.square else bounds


def _cancelled_exactly(presolved: Presolved, coef: Vector) -> Vector:
    """In a tube of no width a row can have α = α*. What rounding leaves of α − α* would make it a free row."""
    dual, net = presolved.dual, presolved.by_row(coef)[presolved.rows]
    is_dust = (net != 0) & (np.abs(net) <= SNAP * np.abs(coef).max()) & (np.abs(coef) > 2 * np.abs(net))
    takers = np.flatnonzero(is_dust & (dual.low < coef) & (coef < dual.high))
    takers = takers[np.unique(presolved.rows[takers], return_index=True)[1]]
    coef = coef.copy()
    coef[takers] = np.clip(coef[takers] - net[takers], dual.low[takers], dual.high[takers])
    return coef


def _better(old: Bounds, new: Bounds, tol: float) -> Bounds:
    """An exact point's gap is all rounding, so it wins unless it alone misses `tol`."""
    return new if new.gap <= old.gap or (new.point.exact and new.gap <= tol) else old
