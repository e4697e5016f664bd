"""The native method for problems with explicit features: coordinate descent while that pays, then Newton steps."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svmqp.arrays import Vector
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.progress import announce
from svmqp.resources import serial_blas
from svmqp.solvers.control import Control, Report
from svmqp.solvers.linear.descent import descent_iterates
from svmqp.solvers.linear.design import Design
from svmqp.solvers.linear.directions import FEW_FEATURES
from svmqp.solvers.linear.iterate import Iterate
from svmqp.solvers.linear.proximal import proximal_iterates
from svmqp.solvers.linear.ridge import ridge_newton
from svmqp.solvers.linear.starts import first_iterate
from svmqp.solvers.outcome import Outcome

# Newton's method goes on to this share of the tolerance. That takes an iteration or two, and saves polishing hundreds
# of pivots. Rounding may not allow it where C·‖z‖² is large, hence the most iterates that may follow the tolerance.
SPARE, MOST_SPARE = 1e-3, 2
SMALL, FINITE_STEPS = 10**6, 30  # entries of Z; and the steps after which a proximal term is likely to help
MOST_FLOORED = 5  # the same where the optimum is near 0, and w has another eight digits to lose


def solve_linear(dual: DualProblem, start: Vector, control: Control, report: Report) -> Outcome:
    """At a limit, the feasible coefficients with the least gap so far."""
    dual = replace(dual, gram=dual.gram.features.compact())
    coef, claim, iterations, best, least = start, "stalled", 0, start, np.inf
    try:
        with np.errstate(all="ignore"), serial_blas, control._deadline.enforced():
            if _is_smooth_and_small(dual) and not control.tracing and (control.max_iter or np.inf) >= FINITE_STEPS:
                end, steps = ridge_newton(dual, DualPoint(start), FINITE_STEPS)
                if end.exact:
                    return Outcome(end.coef, "optimal", steps, exact=True)
            iterates = _iterates(dual, Design.of(dual), start, control.tol)
            for iterations, (point, done) in enumerate(iterates):
                coef, claim = point.coef, "optimal" if point.relative_gap <= control.tol else "stalled"
                announce("solving", point.relative_gap)
                if point.relative_gap <= least:
                    best, least = coef, point.relative_gap
                if control.tracing and iterations:
                    report(dual.make_feasible(coef))
                if done:
                    break
                if iterations == control.max_iter:
                    return Outcome(dual.make_feasible(best), "iteration_limit", iterations)
    except TimeoutError:
        return Outcome(dual.make_feasible(best), "time_limit", iterations)
    return Outcome(dual.make_feasible(coef), claim, iterations)


def _is_smooth_and_small(dual: DualProblem) -> bool:
    """Whether the finite Newton method is the quickest, since working sets and a proximal term would not pay."""
    width = dual.gram.features.width
    return width <= FEW_FEATURES and dual.size * width <= SMALL and bool(dual.ridge.all())


def _iterates(dual: DualProblem, design: Design, start: Vector, tol: float) -> Iterator[tuple[Iterate, bool]]:
    """Each iterate, the start included, and whether it is good enough."""
    first = point = first_iterate(dual, design, np.array(start))
    yield point, _has_spare(point, tol)
    for point in descent_iterates(first):
        yield point, _stands_alone(point, tol)
    met = 0
    for later in proximal_iterates(point, tol):
        met = met + 1 if later.relative_gap <= tol else 0
        yield later, met > (MOST_FLOORED if later.floored else MOST_SPARE) or _has_spare(later, tol)


def _has_spare(point: Iterate, tol: float) -> bool:
    """A gap that is relative to its floor cannot tell a small w from 0, which the certificate must."""
    if point.floored and point.relative_gap <= tol:
        w, error = point.design.gram.weight_vector(point.dual.by_row(point.dual.make_feasible(point.coef)))
        return bool(w @ w <= error @ error)
    return point.relative_gap <= SPARE * tol and _stands_alone(point, tol)


def _stands_alone(point: Iterate, tol: float) -> bool:
    """Whether c meets the tolerance as the certificate will see it: feasible, and with w = Zᵀc."""
    if not point.relative_gap <= tol:
        return False
    coef = point.dual.make_feasible(point.coef)
    return Iterate.at(point.dual, point.design, coef, point.x, own_w=False).relative_gap <= tol
