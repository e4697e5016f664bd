"""The finite Newton method for a `Box` with a ridge and explicit features (Keerthi and DeCoste, 2005).

The primal ½‖w‖² + totals·ν + Σ losses(Zw + p + ν) is piecewise quadratic with a continuous gradient. A Newton step
that changes no variable's class lands on its minimum, where β = clip(−residual / ridge).
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from svmqp.arrays import EPS, Array, Vector
from svmqp.dual.intercepts import best_multipliers, middles
from svmqp.dual.problem import Box, Point
from svmqp.engine.features import FeatureGram, weighted_cross

MOST_STEPS = 500  # tens are usual; near a hard margin a step changes the class of only a few rows
SETTLED = (64 * EPS) ** 2  # a step that lowers the objective by this share moves w by its rounding
HALVINGS = 60  # of the interval of step lengths: more than a float64 has bits


def ridge_newton(box: Box, point: Point, expired: Callable[[], bool]) -> Point:
    """The optimum, marked exact; or the last iterate, if time or the steps run out."""
    gram = box.gram
    assert isinstance(gram, FeatureGram)
    Z, d = gram.Z, gram.width
    w = box.by_row(point.coef) @ Z if point.w is None else point.w
    values = (Z @ w)[box.rows] + box.p
    # Updated, not recomputed: dividing a fresh residual by a small ridge would magnify its rounding at every step.
    unclipped = -(values + box.by_variable(middles(best_multipliers(box, values)))) / box.ridge
    factored, exact, decrement = None, False, np.inf
    for _ in range(MOST_STEPS):
        coef = np.clip(unclipped, box.low, box.high)
        free = (box.low < unclipped) & (unclipped < box.high)
        if exact or expired():
            break
        if factored is None or not np.array_equal(free, factored):
            factor, factored = regular_cholesky(_hessian(box, gram, free / box.ridge)), free
        gradient = np.concatenate([w - box.by_row(coef) @ Z, box.shortfall(coef)])
        step = -lapack.dpotrs(factor, gradient, lower=True)[0]
        change = (Z @ step[:d])[box.rows] + box.by_variable(step[d:])
        length = _step_length(box, unclipped, change, gradient @ step, step[:d] @ step[:d])
        w, unclipped = w + length * step[:d], unclipped - length * change / box.ridge
        before, decrement, size = decrement, -gradient @ step, w @ w + box.ridge @ coef**2
        exact = bool(decrement <= SETTLED * size or before / 4 <= decrement <= EPS * size)  # or refining gains nothing
    return Point(box.feasible(np.clip(unclipped, box.low, box.high)), w, exact)


def regular_cholesky(H: Array, shift: Vector | float = 0.0) -> Array:
    """The factor of H + diag(shift) from its lower triangle, with the diagonal raised as far as rounding requires."""
    diagonal, lift = H.diagonal() + shift, 4 * EPS
    while lift < 1:
        lifted = np.array(H, order="F")
        np.fill_diagonal(lifted, diagonal * (1 + lift))
        factor, failed = lapack.dpotrf(lifted, lower=True, overwrite_a=True, clean=False)
        if not failed:
            return factor
        lift *= 32
    return np.diag(np.sqrt(np.abs(diagonal)))


def _hessian(box: Box, gram: FeatureGram, weights: Vector) -> Array:
    """The lower triangle. A group with no free variable has no curvature, and is lent that of one."""
    d, by_row = gram.width, box.by_row(weights)
    used = np.flatnonzero(by_row)
    H = np.eye(d + len(box.totals))
    H[:d, :d] += weighted_cross(gram.Z[used], by_row[used])
    for g in range(len(box.totals)):
        own = weights * (box.group == g)
        H[d + g, :d], H[d + g, d + g] = box.by_row(own) @ gram.Z, own.sum() or 1 / box.ridge.max()
    return H


def _step_length(box: Box, unclipped: Vector, change: Vector, slope: float, curvature: float) -> float:
    """The root of the piecewise linear slope along a step, by Newton's method inside a bracket."""
    coef, rate = np.clip(unclipped, box.low, box.high), change / box.ridge
    least, most, length = 0.0, np.inf, 1.0
    for _ in range(HALVINGS):
        moved = unclipped - length * rate
        clipped = np.clip(moved, box.low, box.high)
        value = slope + length * curvature + change @ (coef - clipped)
        if abs(value) <= np.sqrt(EPS) * abs(slope) + EPS * (np.abs(change) @ np.abs(coef)):
            break
        least, most = (length, most) if value < 0 else (least, length)
        bend = curvature + change @ (rate * (moved == clipped))
        guess = length - value / bend if bend else np.inf
        length = guess if least < guess < most else min((least + most) / 2, 2 * length)
    return length
