"""The finite Newton method for a `DualProblem` with a ridge and explicit features (Keerthi and DeCoste, 2005).

The primal ½‖w‖² + totals·b + Σ losses(Zw + p + b) is piecewise quadratic with a continuous gradient. A Newton step
that changes no variable's class lands on its minimum, where c = clip(−residual / ridge).
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from svmqp.arrays import EPS, Array, Vector
from svmqp.dual.intercepts import midpoints, optimal_intercepts
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.engine.features import FeatureGram, weighted_cross

MOST_STEPS = 500  # tens are usual; near a hard margin a step changes the class of only a few rows
SETTLED = (64 * EPS) ** 2  # a step that lowers the objective by this share moves w by its rounding
HALVINGS = 60  # of the interval of step lengths: more than a float64 has bits


def ridge_newton(dual: DualProblem, point: DualPoint, expired: Callable[[], bool]) -> DualPoint:
    """The optimum, marked exact; or the last iterate, if time or the steps run out."""
    gram: FeatureGram = dual.gram.features
    Z, d = gram.Z, gram.width
    w = dual.by_row(point.coef) @ Z if point.w is None else point.w
    values = (Z @ w)[dual.rows] + dual.linear
    # Updated, not recomputed: dividing a fresh residual by a small ridge would magnify its rounding at every step.
    unclipped = -(values + dual.by_variable(midpoints(optimal_intercepts(dual, values)))) / dual.ridge
    factored, exact, decrement = None, False, np.inf
    for _ in range(MOST_STEPS):
        coef = np.clip(unclipped, dual.low, dual.high)
        free = (dual.low < unclipped) & (unclipped < dual.high)
        if exact or expired():
            break
        if factored is None or not np.array_equal(free, factored):
            factor, factored = regular_cholesky(_hessian(dual, gram, free / dual.ridge)), free
        gradient = np.concatenate([w - dual.by_row(coef) @ Z, dual.equality_residual(coef)])
        step = -lapack.dpotrs(factor, gradient, lower=True)[0]
        change = (Z @ step[:d])[dual.rows] + dual.by_variable(step[d:])
        length = _step_length(dual, unclipped, change, gradient @ step, step[:d] @ step[:d])
        w, unclipped = w + length * step[:d], unclipped - length * change / dual.ridge
        before, decrement, size = decrement, -gradient @ step, w @ w + dual.ridge @ coef**2
        exact = bool(decrement <= SETTLED * size or before / 4 <= decrement <= EPS * size)  # or refining gains nothing
    return DualPoint(dual.make_feasible(np.clip(unclipped, dual.low, dual.high)), w, exact)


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


def _hessian(dual: DualProblem, gram: FeatureGram, weights: Vector) -> Array:
    """The lower triangle. A group with no free variable has no curvature, and is lent that of one."""
    d, by_row = gram.width, dual.by_row(weights)
    used = np.flatnonzero(by_row)
    H = np.eye(d + len(dual.totals))
    H[:d, :d] += weighted_cross(gram.Z[used], by_row[used])
    for g in range(len(dual.totals)):
        own = weights * (dual.group == g)
        H[d + g, :d], H[d + g, d + g] = dual.by_row(own) @ gram.Z, own.sum() or 1 / dual.ridge.max()
    return H


def _step_length(dual: DualProblem, unclipped: Vector, change: Vector, slope: float, curvature: float) -> float:
    """The root of the piecewise linear slope along a step, by Newton's method inside a bracket."""
    coef, rate = np.clip(unclipped, dual.low, dual.high), change / dual.ridge
    least, most, length = 0.0, np.inf, 1.0
    for _ in range(HALVINGS):
        moved = unclipped - length * rate
        clipped = np.clip(moved, dual.low, dual.high)
        value = slope + length * curvature + change @ (coef - clipped)
        if abs(value) <= np.sqrt(EPS) * abs(slope) + EPS * (np.abs(change) @ np.abs(coef)):
            break
        least, most = (length, most) if value < 0 else (least, length)
        rise = curvature + change @ (rate * (moved == clipped))
        guess = length - value / rise if rise else np.inf
        length = guess if least < guess < most else min((least + most) / 2, 2 * length)
    return length
