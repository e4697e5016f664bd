"""A linear ranking with too many pairs to list, solved on those near the margin.

Sorting gives the objective and its slope without listing any pair. Each round lists the pairs nearest the margin of
the current w, holds the α of the others, and solves that problem like any other. Its lower bound holds for the whole
problem, and the upper bound is summed over all the pairs. A line search towards its w gives the next one.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svmqp.arrays import Vector
from svmqp.deadline import Deadline
from svmqp.dispatch.options import Clock, SolveOptions
from svmqp.dispatch.tolerance import limit_reached
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualProblem
from svmqp.kernels.moments import column_moments
from svmqp.postprocess.objectives import upper_bound_with
from svmqp.postprocess.verdict import relative_gap, relative_w_error, status_of
from svmqp.postprocess.weights import of_features
from svmqp.problems.long_ranking import LongRanking
from svmqp.problems.ranking import Ranking
from svmqp.results.answers import Answers
from svmqp.results.solution import Solution

MOST_ROUNDS = 30
QUASI_NEWTON_STEPS, MEMORY = 500, 50
HALVINGS = 50


def solve_near_margin(
    ranking: LongRanking,
    options: SolveOptions,
    start: object,
    clock: Clock,
    solve: Callable[[Ranking, SolveOptions], Answers],
) -> Answers:
    """`solve` keeps the same clock. The classes are estimates, since the pairs that are held have no proof."""
    with clock.phase("solve"):
        w = _approach(ranking, start.w if isinstance(start, Solution) else None, clock.deadline.share(2))
    best, upper, lower, iterations, limit = None, math.inf, 0.0, 0, None
    for _ in range(MOST_ROUNDS):
        most = None if options.max_iter is None else options.max_iter - iterations
        found = solve(ranking.near_margin(w, clock.deadline), replace(options, tol=options.tol / 4, max_iter=most))
        assert found.w is not None
        lower, iterations = max(lower, found.numbers["dual"][0]), iterations + max(found.numbers["iterations"][0], 0)
        with clock.phase("postprocess"):
            if (own := _upper_bound(ranking, found.w[0])) < upper or best is None:
                best, upper = found, own
        limit = limit_reached(options, clock.deadline, iterations)
        if relative_gap(lower, upper) <= options.tol or limit:
            break
        with clock.phase("solve"):
            before, w = w, _best_between(ranking, w, found.w[0], clock.deadline)
        if np.array_equal(before, w):
            break
    assert best is not None and best.w is not None and best.proofs is not None
    objective = ranking.value_and_slope(best.w[0])[0]
    gap, w_error = relative_gap(lower, upper), relative_w_error(lower, upper, best.numbers["square"][0])
    numbers = {"primal": upper, "dual": lower, "gap": gap, "w_error": w_error, "iterations": iterations}
    best = replace(best, origin=replace(best.origin, own=None, trace=()), proofs=best.proofs._replace(exact=False))
    status = status_of(gap, options.tol, limit=limit)
    return best.changed(status, objective=objective, **numbers)


def _approach(ranking: LongRanking, start: Vector | None, deadline: Deadline) -> Vector:
    """With so many pairs the objective is almost smooth, and L-BFGS comes near its minimum."""
    from scipy.optimize import minimize

    d, variances = ranking.problem.X.shape[1], column_moments(ranking.problem.X, None)[1]
    size = ranking.value_at_zero
    units = np.sqrt(size / (1 + size * variances))

    def scaled(x: Vector) -> tuple[float, Vector]:
        value, slope = ranking.value_and_slope(units * x)
        return value / size, units * slope / size

    def watch(intermediate_result: object) -> None:
        if deadline.expired():
            raise StopIteration

    first = np.zeros(d) if start is None or len(start) != d else start / units
    settings = {"maxiter": QUASI_NEWTON_STEPS, "maxcor": min(MEMORY, 10**7 // d + 3), "ftol": 1e-11, "gtol": 0.0}
    return units * minimize(scaled, first, jac=True, method="L-BFGS-B", callback=watch, options=settings).x


def _best_between(ranking: LongRanking, w: Vector, other: Vector, deadline: Deadline) -> Vector:
    step, least, most = other - w, 0.0, 1.0
    for _ in range(HALVINGS):
        length = (least + most) / 2
        least, most = (length, most) if ranking.value_and_slope(w + length * step)[1] @ step < 0 else (least, length)
        if most - least < 1e-3 * least or deadline.expired():
            break
    return w + least * step


def _upper_bound(ranking: LongRanking, w: Vector) -> float:
    """Of this w, on all the pairs."""
    every_row = DualProblem(np.arange(ranking.problem.X.shape[0]), 0.0, 0.0, 1.0)
    normal = of_features(Presolved(every_row, ranking.problem._workspace, centred=False), w, every_row.linear, None)
    return upper_bound_with(normal, ranking.problem.C, ranking.most_loss(normal.scores, normal.error))
