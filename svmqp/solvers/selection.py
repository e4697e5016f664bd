"""Chooses among our methods, by the dual and the options and by nothing else."""

from functools import partial

import numpy as np

from svmqp.arrays import EPS, Vector, dot
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.dual.scales import in_units, natural_scales
from svmqp.errors import UnsupportedError
from svmqp.gram.matrix import ROUNDINGS, KernelGram
from svmqp.resources import memory_budget, serial_blas
from svmqp.solvers import small
from svmqp.solvers.active_set import active_set, refined
from svmqp.solvers.columns import finish_by_columns, has_l1, solve_by_columns, suits_columns
from svmqp.solvers.control import Control, Report
from svmqp.solvers.decomposition import Decomposition, SubproblemSolver
from svmqp.solvers.linear import solve_linear
from svmqp.solvers.multiclass import finish_by_blocks, solve_by_blocks
from svmqp.solvers.outcome import Outcome, on_merged
from svmqp.solvers.pivoting import WorkLimit
from svmqp.solvers.smo import smo

METHODS = "smo", "decomposition", "newton", "columns", "blocks", "active-set"
FEW_VARIABLES = 64  # which pivoting solves in milliseconds
WORKING_SET, WHOLE = 1024, 3072  # variables in a subproblem, and the most that are taken as one
LOCAL_SET = 2048  # neighbours, under a local kernel
SMALLEST_SET = 256  # whose kernel values take no longer than the rest of a round
LAST_RESORT = 60.0  # work units of pivoting once first-order steps have stalled
STEERING = 1e-3  # of the linear terms: scores that round by more cannot have steered a solver


def solve_dual(
    dual: DualProblem,
    start: Vector | None,
    control: Control,
    report: Report,
    method: str | None = None,
    *,
    finishes: bool = False,
) -> Outcome:
    """By the method that is named, alone; or else by the one that suits the dual, and by others if that stalls.

    The method "smo" reports no iterates and cannot stop short of the optimum, so only a caller who `finishes` gets it.
    """
    if dual._classes is not None and method in (None, "blocks"):
        return solve_by_blocks(dual, start, control, finishes)
    if dual._classes is not None or method == "blocks":
        raise UnsupportedError("The method blocks, and no other, is for a MulticlassMargin.")
    if method == "columns" or (method is None and suits_columns(dual)):
        if not has_l1(dual):
            raise UnsupportedError("The method columns is for a problem with l1.")
        return solve_by_columns(dual, start, control)
    if not dual.has_square:
        raise UnsupportedError(f"The method {method} cannot take l2=0. The method columns can.")
    if method == "smo" or (
        method is None and finishes and small.takes(dual.gram, dual, dual.size) and control.time_left()
    ):
        if method and not small.takes(dual.gram, dual, dual.size):
            raise UnsupportedError("The method smo cannot take this dual: it is too large or too badly scaled.")
        small.prepare(dual.gram, dual.size)
        terms_of_rows = np.bincount(dual.rows, minlength=dual.gram.size)
        first, scores = small.solve_small(dual, start, has_repeats=bool(terms_of_rows.max() > 1))
        if isinstance(dual.gram, KernelGram) and terms_of_rows.all():
            dual.gram.remember(dual.rows, first.coef, scores, int(terms_of_rows.max()))
        has_steered = _has_steered(dual, first.coef)
        if (first.exact and has_steered) or method:
            return first
        is_start = has_steered and not len(dual.hard)  # it may have run off along a hard term
        later = solve_dual(dual, first.coef if is_start else start, control, report)
        return later._replace(iterations=first.iterations + later.iterations, methods=first.methods + later.methods)
    unit = natural_scales(dual).value

    def minimise(merged: DualProblem, coef: Vector, report: Report) -> Outcome:
        return _in_turn(merged, coef, control, report, method, finishes)

    with serial_blas:
        found = on_merged(
            minimise, in_units(dual, unit), None if start is None else start / unit, lambda c: report(unit * c)
        )
    with np.errstate(over="ignore"):
        return found._replace(coef=unit * found.coef)


def exact_point(dual: DualProblem, start: DualPoint, limit: WorkLimit) -> DualPoint:
    """For polishing: from a feasible point to one that is `exact`, or as near as the work allows."""
    if dual._classes is not None:
        return finish_by_blocks(dual, start, limit)
    if suits_columns(dual):
        start = finish_by_columns(dual, start, limit.deadline)
        if start.exact or not dual.has_square:
            return start
    return active_set(dual, start, limit)


def _has_steered(dual: DualProblem, reached: Vector) -> bool:
    """Not if its gradients were all rounding."""
    with np.errstate(all="ignore"):
        rounding_error = ROUNDINGS * EPS * dot(np.abs(reached), dual.magnitudes) * dual.magnitudes.max()
    return bool(rounding_error < (STEERING * np.abs(dual.linear).max() or np.inf))


def _in_turn(
    dual: DualProblem, coef: Vector, control: Control, report: Report, method: str | None, finishes: bool
) -> Outcome:
    chosen = method or _suited(dual)
    if (chosen == "newton" and dual.gram.features is None) or (chosen == "active-set" and not dual.gram.convex):
        raise UnsupportedError(f"The method {chosen} cannot take this kernel.")
    found = Outcome(coef, "stalled", 0)
    if chosen != "active-set":
        minimise = solve_linear if chosen == "newton" else partial(_kernel, finishes=finishes and not method)
        found = minimise(dual, coef, control, report)._replace(methods=(chosen,))
        if found.claim != "stalled" or not dual.gram.convex or method:
            return found
    work_limit = _work_limit(LAST_RESORT, control, found.iterations)
    end, claim = _pivoted(dual, found.coef, work_limit), found.claim
    if control.tracing:
        report(end.coef)
    if work_limit.deadline.expired():
        claim = "time_limit"
    elif work_limit.pivots >= work_limit.most_pivots:
        claim = "iteration_limit"
    return Outcome(
        end.coef,
        "optimal" if end.exact else claim,
        found.iterations + work_limit.pivots,
        (*found.methods, "active-set"),
    )


def _suited(dual: DualProblem) -> str:
    if dual.size <= FEW_VARIABLES and dual.gram.convex:
        return "active-set"
    return "decomposition" if dual.gram.features is None else "newton"


def _kernel(dual: DualProblem, coef: Vector, control: Control, report: Report, finishes: bool) -> Outcome:
    """SMO, with second-order steps on the free variables when that crawls."""

    def fallback(coef: Vector, work: float) -> DualPoint:
        return _pivoted(dual, coef, _work_limit(work, control, search.rounds))

    def refine(coef: Vector, work: float) -> Vector:
        return refined(dual, coef, _work_limit(work, control, search.rounds))

    fits = int((memory_budget() / 32) ** 0.5)
    size = max(min(WORKING_SET, fits), 8)
    inner = SubproblemSolver(
        smo,
        size,
        min(WHOLE, fits),
        takes_float32=True,
        smallest=SMALLEST_SET,
        local_size=max(min(LOCAL_SET, fits), size),
    )
    search = Decomposition(dual, inner, control, report)
    return Outcome(
        *(search.solve(coef, fallback, refine, finishes=finishes) if dual.gram.convex else search.solve(coef))
    )


def _work_limit(work: float, control: Control, iterations: int) -> WorkLimit:
    most = np.inf if control.max_iter is None else control.max_iter - iterations
    return WorkLimit(work, control._deadline, most_pivots=most)


def _pivoted(dual: DualProblem, coef: Vector, work_limit: WorkLimit) -> DualPoint:
    with np.errstate(all="ignore"):
        return active_set(dual, DualPoint(coef), work_limit)
