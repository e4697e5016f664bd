"""Chooses among our methods by the shape of the dual."""

import numpy as np

from svmqp.arrays import Vector
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.resources import memory_budget
from svmqp.solvers.active_set import active_set, refined
from svmqp.solvers.control import Control, Report
from svmqp.solvers.decomposition import Decomposition, SubproblemSolver
from svmqp.solvers.pivoting import WorkLimit

FEW_VARIABLES = 64  # variables that pivoting solves in milliseconds, with nothing to compile
WORKING_SET, WHOLE = 1024, 3072  # variables in a subproblem, and the most that are taken as one
SMALLEST_SET = 256  # whose kernel values take no longer than the rest of a round
LAST_RESORT = 60.0  # work units of pivoting once first-order steps have stalled


def select_and_solve(dual: DualProblem, coef: Vector, control: Control, report: Report) -> tuple[Vector, str, int]:
    claim, iterations = "stalled", 0
    is_large = dual.size > FEW_VARIABLES and not control._on_numpy
    if is_large and dual.gram.features is not None:
        from svmqp.solvers.linear import solve_linear

        coef, claim, iterations = solve_linear(dual, coef, control, report)
    elif is_large or not dual.gram.convex:
        coef, claim, iterations = _kernel(dual, coef, control, report)
    if claim != "stalled" or not dual.gram.convex:
        return coef, claim, iterations
    work_limit = _work_limit(LAST_RESORT, control, iterations)
    end = _pivoted(dual, coef, work_limit)
    if control.tracing:
        report(end.coef)
    if work_limit.expired():
        claim = "time_limit"
    elif work_limit.pivots >= work_limit.most_pivots:
        claim = "iteration_limit"
    return end.coef, "optimal" if end.exact else claim, iterations + work_limit.pivots


def _kernel(dual: DualProblem, coef: Vector, control: Control, report: Report) -> tuple[Vector, str, int]:
    """SMO, with second-order steps on the free variables when that crawls."""
    from svmqp.solvers.smo import smo

    def fallback(coef: Vector, work: float) -> DualPoint:
        return _pivoted(dual, coef, _work_limit(work, control, search.rounds))

    def refine(coef: Vector, work: float) -> Vector:
        return refined(dual, coef, _work_limit(work, control, search.rounds))

    fits = int((memory_budget() / 32) ** 0.5)
    size = max(min(WORKING_SET, fits), 8)
    inner = SubproblemSolver(smo, size, min(WHOLE, fits), takes_float32=True, smallest=SMALLEST_SET)
    search = Decomposition(dual, inner, control, report)
    return search.solve(coef, fallback, refine) if dual.gram.convex else search.solve(coef)


def _work_limit(work: float, control: Control, iterations: int) -> WorkLimit:
    most = np.inf if control.max_iter is None else control.max_iter - iterations
    return WorkLimit(work, lambda: not control.time_left(), most_pivots=most)


def _pivoted(dual: DualProblem, coef: Vector, work_limit: WorkLimit) -> DualPoint:
    with np.errstate(all="ignore"):
        return active_set(dual, DualPoint(coef), work_limit)
