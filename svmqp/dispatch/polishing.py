"""The active-set finish, kept unless it makes the gap worse."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svmqp.certificate.bounds import Grade, grade, sharpened
from svmqp.dual.presolve import Frame
from svmqp.dual.problem import Point
from svmqp.solvers.active_set import active_set
from svmqp.solvers.pivoting import Budget

# Nominal seconds of work. A certified point gains only exact classes, so it gets less.
TIDYING, RESCUE = 8.0, 30.0


def polished(raw: Grade, tol: float, expired: Callable[[], bool]) -> Grade:
    frame = raw.fit.frame
    if expired() or not frame.box.gram.convex:
        return raw
    budget = Budget(TIDYING if raw.gap <= tol else RESCUE, expired)
    best = _better(raw, _finished(frame, raw.point, budget, tol), tol)
    space = frame.problem._space
    if best.gap > tol * 1e-3 and space.is_explicit and frame.terms.balanced and budget.allows(0):
        # Where the margin is far thinner than the data is wide, the digits are found about a support row.
        nearby = Frame(frame.problem, gram=space.gram_around(frame.rows[np.abs(best.point.coef).argmax()]))
        second = _finished(nearby, best.point, budget, tol)
        if second.gap < best.gap / 2 or (second.point.exact and not best.point.exact):
            return _better(best, second, tol)
    return best


def _finished(frame: Frame, start: Point, budget: Budget, tol: float) -> Grade:
    with np.errstate(all="ignore"):
        end = active_set(frame.box, start, budget)
    if not (np.isfinite(end.coef).all() and (end.w is None or np.isfinite(end.w).all())):
        end = replace(start, exact=False)
    graded = sharpened(grade(frame, end), tol, budget.expired)
    # An exact point is feasible to rounding, which its repair must not show as free variables.
    if end.exact and np.abs(graded.point.coef - end.coef).max() <= 1e-10 * np.abs(end.coef).max():
        return replace(graded, point=end)
    return replace(graded, point=replace(graded.point, exact=False))


def _better(old: Grade, new: Grade, tol: float) -> Grade:
    """An exact point's gap is all rounding, so it wins unless it alone misses `tol`."""
    return new if new.gap <= old.gap or (new.point.exact and new.gap <= tol) else old
