"""svmqp's own solver for the dual. It chooses its method by the shape of the QP."""

import numpy as np

from svmqp.arrays import Vector
from svmqp.dual.problem import Box, Point
from svmqp.engine.features import FeatureGram
from svmqp.resources import memory_budget
from svmqp.solvers.active_set import active_set
from svmqp.solvers.control import Control, Report
from svmqp.solvers.decomposition import Decomposition, Inner
from svmqp.solvers.pivoting import Budget

TINY = 64  # variables that pivoting solves in milliseconds, with nothing to compile
WORKING_SET, WHOLE = 1024, 3072  # variables in a subproblem, and the most that are taken as one
LAST_RESORT = 60.0  # nominal seconds of pivoting once first-order steps have stalled


def by_shape(box: Box, coef: Vector, control: Control, report: Report) -> tuple[Vector, str, int]:
    claim, iterations = "stalled", 0
    if box.size > TINY and isinstance(box.gram, FeatureGram):
        from svmqp.solvers.linear import solve_linear

        coef, claim, iterations = solve_linear(box, coef, control, report)
    elif box.size > TINY or not box.gram.convex:
        coef, claim, iterations = _kernel(box, coef, control, report)
    if claim != "stalled" or not box.gram.convex:
        return coef, claim, iterations
    budget = _budget(LAST_RESORT, control, iterations)
    end = _pivoted(box, coef, budget)
    if control.tracing:
        report(end.coef)
    limit = "time_limit" if budget.expired() else "iteration_limit" if budget.pivots >= budget.most_pivots else claim
    return end.coef, "optimal" if end.exact else limit, iterations + budget.pivots


def _kernel(box: Box, coef: Vector, control: Control, report: Report) -> tuple[Vector, str, int]:
    """SMO, with second-order steps on the free variables when that crawls."""
    from svmqp.solvers.smo import smo

    def rescue(coef: Vector, work: float) -> Point:
        return _pivoted(box, coef, _budget(work, control, search.rounds))

    fits = int((memory_budget() / 32) ** 0.5)
    search = Decomposition(
        box, Inner(smo, max(min(WORKING_SET, fits), 8), min(WHOLE, fits), single=True), control, report
    )
    return search.solve(coef, rescue if box.gram.convex else None)


def _budget(work: float, control: Control, iterations: int) -> Budget:
    most = np.inf if control.max_iter is None else control.max_iter - iterations
    return Budget(work, lambda: not control.time_left(), most_pivots=most)


def _pivoted(box: Box, coef: Vector, budget: Budget) -> Point:
    with np.errstate(all="ignore"):
        return active_set(box, Point(coef), budget)
