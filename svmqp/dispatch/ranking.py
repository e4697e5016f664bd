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
from svmqp.errors import UnsupportedError
from svmqp.kernels.moments import column_moments
from svmqp.postprocess.objectives import upper_bound_with
from svmqp.postprocess.verdict import relative_gap, relative_w_error, status_of
from svmqp.postprocess.weights import of_features
from svmqp.problems.ranking import Ranking
from svmqp.results.answers import Answers
from svmqp.results.solution import Solution

MOST_ROUNDS = 30
FEWEST_PAIRS = 256  # that are worth listing in a round
QUASI_NEWTON_STEPS, MEMORY = 500, 50
HALVINGS, GUESSES = 50, 3


def solve_near_margin(
    problem: Ranking,
    options: SolveOptions,
    start: object,
    clock: Clock,
    solve: Callable[[Ranking, SolveOptions], Answers],
) -> Answers:
    """`solve` keeps the same clock. The classes are estimates, since the pairs that are held have no proof."""
    if problem._most_at_once < FEWEST_PAIRS:
        raise UnsupportedError(f"The memory budget has no room for {FEWEST_PAIRS} pairs of the ranking.")
    with clock.phase("solve"):
        w = _approach(problem, start.w if isinstance(start, Solution) else None, clock.deadline.share(2))
    best, upper, lower, iterations, limit = None, math.inf, 0.0, 0, None
    for _ in range(MOST_ROUNDS):
        most = None if options.max_iter is None else options.max_iter - iterations
        found = solve(_near_margin(problem, w, clock.deadline), replace(options, tol=options.tol / 4, max_iter=most))
        assert found.w is not None
        lower, iterations = max(lower, found.numbers["dual"][0]), iterations + max(found.numbers["iterations"][0], 0)
        with clock.phase("postprocess"):
            if (own := _upper_bound(problem, found.w[0])) < upper or best is None:
                best, upper = found, own
        limit = limit_reached(options, clock.deadline, iterations)
        if relative_gap(lower, upper) <= options.tol or limit:
            break
        with clock.phase("solve"):
            before, w = w, _best_between(problem, w, found.w[0], clock.deadline)
        if np.array_equal(before, w):
            break
    assert best is not None and best.w is not None and best.proofs is not None
    objective = _value_and_slope(problem, best.w[0])[0]
    gap, w_error = relative_gap(lower, upper), relative_w_error(lower, upper, best.numbers["square"][0])
    numbers = {"primal": upper, "dual": lower, "gap": gap, "w_error": w_error, "iterations": iterations}
    best = replace(best, origin=replace(best.origin, own=None, trace=()), proofs=best.proofs._replace(exact=False))
    status = status_of(gap, options.tol, limit=limit)
    return best.changed(status, objective=objective, **numbers)


def _value_and_slope(problem: Ranking, w: Vector) -> tuple[float, Vector]:
    scores = problem.X @ w
    inside = problem._pairs.sorted_by(scores).between(-np.inf, 1.0)
    counts = inside.differences(len(scores))
    return float(w @ w / 2 + problem.C * (inside.size - counts @ scores)), w - problem.C * (counts @ problem.X)


def _approach(problem: Ranking, start: Vector | None, deadline: Deadline) -> Vector:
    """With so many pairs the objective is almost smooth, and L-BFGS comes near its minimum."""
    from scipy.optimize import minimize

    d, variances = problem.X.shape[1], column_moments(problem.X, None)[1]
    size = problem.C * problem._count
    units = np.sqrt(size / (1 + size * variances))

    def scaled(x: Vector) -> tuple[float, Vector]:
        value, slope = _value_and_slope(problem, units * x)
        return value / size, units * slope / size

    def watch(intermediate_result: object) -> None:
        if deadline.expired():
            raise StopIteration

    first = np.zeros(d) if start is None or len(start) != d else start / units
    settings = {"maxiter": QUASI_NEWTON_STEPS, "maxcor": min(MEMORY, 10**7 // d + 3), "ftol": 1e-11, "gtol": 0.0}
    return units * minimize(scaled, first, jac=True, method="L-BFGS-B", callback=watch, options=settings).x


def _near_margin(problem: Ranking, w: Vector, deadline: Deadline) -> Ranking:
    """With the widest band about the margin whose pairs can be listed. Ties that overfill any band are cut short."""
    scores, most = problem.X @ w, problem._most_at_once
    ordered = problem._pairs.sorted_by(scores)
    narrow, wide = 0.0, float(np.ptp(scores)) + 2
    width = wide * most / problem._count
    for step in range(HALVINGS):
        count = ordered.between(1 - width, 1 + width).size
        narrow, wide = (width, wide) if count <= most else (narrow, width)
        if 0.8 * most <= count <= most or (step >= GUESSES and deadline.expired()):
            break
        guess = width * 0.9 * most / max(count, 1)  # the count grows about in proportion to the width
        width = guess if step < GUESSES and narrow < guess < wide else (narrow + wide) / 2
    listed = ordered.between(1 - narrow, 1 + narrow)
    if not listed.size:
        listed = ordered.between(1 - wide, 1 + wide)
        lengths = listed.end - listed.first
        listed = listed._replace(end=listed.first + np.diff(np.minimum(np.cumsum(lengths), most), prepend=0))
    return problem._near(listed, listed._replace(first=listed.end, end=ordered.between(-np.inf, np.inf).end))


def _best_between(problem: Ranking, w: Vector, other: Vector, deadline: Deadline) -> Vector:
    step, least, most = other - w, 0.0, 1.0
    for _ in range(HALVINGS):
        length = (least + most) / 2
        least, most = (length, most) if _value_and_slope(problem, w + length * step)[1] @ step < 0 else (least, length)
        if most - least < 1e-3 * least or deadline.expired():
            break
    return w + least * step


def _upper_bound(problem: Ranking, w: Vector) -> float:
    """Of this w, on all the pairs."""
    every_row = DualProblem(np.arange(problem.X.shape[0]), 0.0, 0.0, 1.0)
    normal = of_features(Presolved(every_row, problem._workspace, centred=False), w, every_row.linear, None)
    return upper_bound_with(normal, problem.C, problem._pairs.most_loss(normal.scores, normal.error))
