"""A linear ranking with too many pairs to list, solved on those near the margin.

Sorting gives the objective and its slope without listing any pair. Each round lists the pairs nearest the margin of
the current w, holds the α of the others, and solves that problem like any other. Its lower bound holds for the whole
problem, and the upper bound is summed over all the pairs. A line search towards its w gives the next one.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svmqp.arrays import Vector, longest_row
from svmqp.certificate import allowances
from svmqp.dispatch.attempts import Clock, SolveOptions
from svmqp.errors import UnsupportedError
from svmqp.kernels.moments import column_moments
from svmqp.problems.ranking import Ranking
from svmqp.rounding import TINY, UNIT, summed
from svmqp.solution import Solution
from svmqp.status import Status

MOST_ROUNDS = 30
FEWEST_PAIRS = 256  # that are worth listing in a round
QUASI_NEWTON_STEPS, MEMORY = 500, 50
HALVINGS = 50


def solve_near_margin(
    problem: Ranking,
    options: SolveOptions,
    start: Solution | None,
    clock: Clock,
    solve: Callable[[Ranking, SolveOptions], Solution],
) -> Solution:
    """`solve` keeps the same clock. The classes are estimates, since the pairs that are held have no proof."""
    if problem._most_at_once < FEWEST_PAIRS:
        raise UnsupportedError(f"The memory budget has no room for {FEWEST_PAIRS} pairs of the ranking.")
    with clock.phase("solve"):
        w = _approach(problem, start, clock.expired)
    best, lower, iterations = None, 0.0, 0
    for _ in range(MOST_ROUNDS):
        most = None if options.max_iter is None else options.max_iter - iterations
        found = solve(_near_margin(problem, w), replace(options, tol=options.tol / 4, max_iter=most))
        lower, iterations = max(lower, found.certificate.dual), iterations + (found.run.iterations or 0)
        with clock.phase("postprocess"):
            found = _graded(problem, found)
        best = min(best or found, found, key=lambda solution: solution.certificate.primal)
        gap = allowances.relative_gap(lower, best.certificate.primal, 0.0)
        is_spent = options.max_iter is not None and iterations >= options.max_iter
        if gap <= options.tol or clock.expired() or is_spent:
            break
        with clock.phase("solve"):
            before, w = w, _best_between(problem, w, np.asarray(found.w))
        if np.array_equal(before, w):
            break
    assert best is not None
    limit = Status.TIME_LIMIT if clock.expired() else Status.ITERATION_LIMIT if is_spent else Status.INACCURATE
    w_error = allowances.relative_w_error(lower, best.certificate.primal, float(np.sum(np.asarray(best.w) ** 2)))
    certificate = replace(best.certificate, dual=lower, gap=gap, w_error=w_error)
    return replace(
        best,
        status=Status.OPTIMAL if gap <= options.tol else limit,
        certificate=certificate,
        run=replace(best.run, iterations=iterations, certificate=certificate, trace=()),
        partition=replace(best.partition, exact=False),
    )


def _value_and_slope(problem: Ranking, w: Vector) -> tuple[float, Vector]:
    scores = problem.X @ w
    inside = problem._pairs.sorted_by(scores).between(-np.inf, 1.0)
    counts = inside.differences(len(scores))
    return float(w @ w / 2 + problem.C * (inside.size - counts @ scores)), w - problem.C * (counts @ problem.X)


def _approach(problem: Ranking, start: Solution | None, expired: Callable[[], bool]) -> Vector:
    """With so many pairs the objective is almost smooth, and L-BFGS comes near its minimum."""
    from scipy.optimize import minimize

    d, variances = problem.X.shape[1], column_moments(problem.X, None)[1]
    size = problem.C * problem._count
    units = np.sqrt(size / (1 + size * variances))

    def scaled(x: Vector) -> tuple[float, Vector]:
        value, slope = _value_and_slope(problem, units * x)
        return value / size, units * slope / size

    def watch(intermediate_result: object) -> None:
        if expired():
            raise StopIteration

    first = np.zeros(d) if start is None or start.w is None or len(start.w) != d else start.w / units
    settings = {"maxiter": QUASI_NEWTON_STEPS, "maxcor": min(MEMORY, 10**7 // d + 3), "ftol": 1e-11, "gtol": 0.0}
    return units * minimize(scaled, first, jac=True, method="L-BFGS-B", callback=watch, options=settings).x


def _near_margin(problem: Ranking, w: Vector) -> Ranking:
    """With the widest band about the margin whose pairs can be listed. Ties that overfill any band are cut short."""
    scores, most = problem.X @ w, problem._most_at_once
    ordered = problem._pairs.sorted_by(scores)
    narrow, wide = 0.0, float(np.ptp(scores)) + 2
    for _ in range(HALVINGS):
        width = (narrow + wide) / 2
        count = ordered.between(1 - width, 1 + width).size
        narrow, wide = (width, wide) if count <= most else (narrow, width)
        if 0.8 * most <= count <= most:
            break
    listed = ordered.between(1 - narrow, 1 + narrow)
    if not listed.size:
        listed = ordered.between(1 - wide, 1 + wide)
        lengths = listed.end - listed.first
        listed = listed._replace(end=listed.first + np.diff(np.minimum(np.cumsum(lengths), most), prepend=0))
    return problem._near(listed, listed._replace(first=listed.end, end=ordered.between(-np.inf, np.inf).end))


def _best_between(problem: Ranking, w: Vector, other: Vector) -> Vector:
    step, least, most = other - w, 0.0, 1.0
    for _ in range(HALVINGS):
        length = (least + most) / 2
        least, most = (length, most) if _value_and_slope(problem, w + length * step)[1] @ step < 0 else (least, length)
        if most - least < 1e-3 * least:
            break
    return w + least * step


def _graded(problem: Ranking, found: Solution) -> Solution:
    """With the objective and the upper bound of its w on all the pairs."""
    X, w = problem.X, np.asarray(found.w)
    error = allowances.product_error(longest_row(X), UNIT, abs(X) @ np.abs(w), float(np.abs(w).sum()))
    loss = problem.C * problem._pairs.most_loss(X @ w, error)
    square, square_error = summed(w * w)
    upper = (square + square_error) / 2 + loss + allowances.upper_allowance(square, loss, 0.0, 0.0) + TINY
    certificate = replace(found.certificate, primal=upper)
    return replace(found, objective=_value_and_slope(problem, w)[0], certificate=certificate)
