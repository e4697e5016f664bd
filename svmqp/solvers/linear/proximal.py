"""The proximal point method on the dual, which is the augmented Lagrangian method on the primal.

An iteration minimises the dual plus Σ (c − c_old)² / (2σ·share). The primal of that is smooth, with only (w, b) for
unknowns, and its c is exactly on a bound wherever it is not free. σ rises, so the iterations converge superlinearly
(Rockafellar, 1976; for SVMs, Yan and Li, 2020).
"""

from collections.abc import Iterator

import numpy as np

from svmqp.arrays import EPS, Vector
from svmqp.dual.problem import DualProblem
from svmqp.solvers.linear.iterate import Iterate
from svmqp.solvers.linear.newton import ProximalProblem

# Chosen by timing a dozen public problems, whose mean time is flat to about 10% around each of these five.
FIRST_SIGMA = 20.0  # over the mean ‖z‖²
GROWTH = 5.0  # of σ in one iteration, and twice that after an easy one
UNFINISHED = 1.2  # the growth after a subproblem that ran out of Newton steps, as a larger σ is harder still
EASY = 6  # Newton steps
ACCURACY = 2e-3  # of a subproblem, as a share of the gap that it starts from
RADIUS = 0.5  # of the scores' last movement; the next is usually under a tenth of it
MOST_STIFF = 256  # constraints; more of them, if stiff, cost Newton's method a step each
CONSTRAINT_SHARE = 1e4  # of σ, beside soft terms; at 1 a solve with w ≥ 0 takes up to three times as long

LAST_SIGMA = 100 / EPS  # over the mean ‖z‖²; by then the Newton system has lost ½‖w‖² altogether
CLOSING = 100.0  # tolerances; the next iterate may then be the last, so Zᵀc must equal w to rounding
CANCELLED = 16.0  # scores that move by this many times their size are computed afresh
ROUNDING = 64 * EPS


def proximal_iterates(point: Iterate, tol: float) -> Iterator[Iterate]:
    """Ends when rounding leaves nothing to gain."""
    dual = point.dual
    shares, length = _shares(dual), float(dual.gram.diagonal.mean()) or 1.0
    sigma, radius = _first_sigma(point, length)
    while sigma * length < LAST_SIGMA:
        closing = point.slackness <= CLOSING * tol * point.size
        problem, old = _subproblem(point, sigma * shares), point
        problem.minimise(point.free, radius, ROUNDING**2 * point.size if closing else _enough(point, sigma))
        x, r = point.x + problem.moved, point.r + problem.scores
        point = Iterate(dual, point.design, problem.coef, x, r, problem.gradient)
        movement, scale = _typical(problem.scores), _typical(r) + _typical(dual.linear)
        if movement > CANCELLED * scale or point.floored:
            point = point.sharpened()
        if not np.isfinite(point.gap):
            return
        yield point
        if closing and (np.abs(point.coef - old.coef) <= ROUNDING * scale * problem.rates).all():
            return
        growth = UNFINISHED if problem.is_unfinished else GROWTH * (2 if problem.steps <= EASY else 1)
        sigma, radius = sigma * growth, RADIUS * movement


def _subproblem(point: Iterate, sigmas: Vector) -> ProximalProblem:
    dual = point.dual
    rates = sigmas / (1 + sigmas * dual.ridge) if dual.has_ridge else sigmas
    unclipped = point.coef - rates * point.gradient
    problem = ProximalProblem(point.design, dual.low, dual.high, rates, unclipped, point.mismatch)
    problem.gradient = point.mismatch + point.design.combine(point.coef - problem.coef)
    return problem


def _enough(point: Iterate, sigma: float) -> float:
    """At c = 0 the objective has no size yet; the first step gives it one of up to σ‖p‖² / 2, usually far less."""
    if not point.coef.any():
        return ACCURACY * sigma * float(point.dual.linear @ point.dual.linear) / 10
    return ACCURACY * min(point.slackness, point.size)


def _shares(dual: DualProblem) -> Vector:
    """In proportion to a variable's weight, so that merging duplicates changes nothing."""
    weights = 1 / dual.ridge if dual.ridge.all() else dual.high - dual.low
    finite = np.isfinite(weights)
    if finite.all():
        return weights / (weights.mean() or 1.0)
    if dual.has_ridge:  # its terms count as 1, beside any constraints
        finite, weights = ~np.isin(np.arange(dual.size), dual.hard), np.ones(dual.size)
    if not weights[finite].any() or len(dual.hard) > MOST_STIFF:
        return np.ones(dual.size)
    # A constraint stands against all the rows at once, so it starts stiffer than one of them, whatever its length.
    lengths = dual.gram.diagonal[dual.rows]
    stiff = CONSTRAINT_SHARE * lengths[finite].mean() / np.where(lengths > 0, lengths, np.inf)
    return np.where(finite, weights / weights[finite].mean(), np.where(stiff > 0, stiff, 1.0))


def _first_sigma(point: Iterate, length: float) -> tuple[float, float]:
    """σ, and a radius. A variable is free over a range of residuals of its size over σ.

    From far away, that range is no narrower than p varies. From nearby, it is the error of the scores, which goes
    with the root of the gap.
    """
    dual, square = point.dual, float(point.coef @ point.coef)
    widths = np.delete(dual.high - dual.low, dual.hard if len(dual.hard) < dual.size else [])
    sigma = min(FIRST_SIGMA / length, widths.mean() / np.abs(dual.linear - dual.linear.mean()).mean() or np.inf)
    if not (square and point.relative_gap < 1):
        return sigma, np.inf
    sigma = max(sigma, square / point.size / np.sqrt(point.relative_gap + np.sqrt(EPS)))
    return sigma, square / np.abs(point.coef).sum() / sigma / RADIUS


def _typical(values: Vector) -> float:
    return float(np.sqrt(values @ values / len(values)))
