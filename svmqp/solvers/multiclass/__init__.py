"""The native method for the problems with all classes in one: steps on each row's whole block of classes."""

import math
from contextlib import suppress

import numpy as np

from svmqp.arrays import Vector
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.progress import announce
from svmqp.resources import serial_blas
from svmqp.solvers.control import Control
from svmqp.solvers.multiclass.by_features import FeatureSearch
from svmqp.solvers.multiclass.by_kernel import KernelSearch
from svmqp.solvers.multiclass.search import Search
from svmqp.solvers.outcome import Outcome
from svmqp.solvers.pivoting import WorkLimit

SPARE = 0.3  # of the tolerance, which leaves room for the certificate's allowances
MOST_FURTHER = 8  # Newton rounds past the tolerance, for a caller who wants the exact optimum
MOST_ROUNDS = 2000  # without a kernel that is semidefinite, descent may never end


def solve_by_blocks(dual: DualProblem, start: Vector | None, control: Control, finishes: bool) -> Outcome:
    """At a limit, the point with the least gap so far."""
    best = DualPoint(dual.with_slack(np.zeros(np.count_nonzero(dual.is_multiplier))) if start is None else start)
    claim, iterations, least, further = "stalled", 0, math.inf, 0
    try:
        with np.errstate(all="ignore"), serial_blas, control._deadline.enforced():
            search = _search(dual, best)
            least = search.gap
            for is_newton in search.rounds() if least > SPARE * control.tol else ():
                iterations, point = iterations + 1, search.point()
                announce("solving", search.gap)
                if search.gap <= least or point.exact:
                    best, least = point, search.gap
                if control.tracing:
                    control.report(point.coef, point.w)
                further += least <= SPARE * control.tol
                if point.exact or further > MOST_FURTHER * (finishes and is_newton):
                    break
                if iterations == control.max_iter or (iterations == MOST_ROUNDS and not dual.gram.convex):
                    claim = "iteration_limit"
                    break
    except TimeoutError:
        claim = "time_limit"
    claim = "optimal" if least <= control.tol else claim
    return Outcome(best.coef, claim, iterations, ("blocks",), best.exact, best.w)


def finish_by_blocks(dual: DualProblem, start: DualPoint, limit: WorkLimit) -> DualPoint:
    """An `exact` point, or the best that the work allows."""
    best = DualPoint(start.coef, start.w)
    with np.errstate(all="ignore"), serial_blas, suppress(TimeoutError), limit.deadline.enforced():
        search = _search(dual, best)
        least, spent = search.gap, 0.0
        for _ in search.rounds():
            point = search.point()
            if search.gap <= least or point.exact:
                best, least = point, search.gap
            if point.exact or not limit.allows(search.work - spent):
                break
            spent = search.work
    return best


def _search(dual: DualProblem, start: DualPoint) -> Search:
    has_features = dual.gram.base.features is not None  # type: ignore[attr-defined]
    return FeatureSearch(dual, start) if has_features else KernelSearch(dual, start)
