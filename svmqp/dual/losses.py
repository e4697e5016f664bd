"""The loss of each term, and the duality gap as a sum over the terms."""

from typing import Any

import numpy as np

from svmqp.arrays import Vector
from svmqp.dual.problem import DualProblem


def losses(dual: DualProblem, residual: Vector) -> Vector:
    """max of −c·r − ½·ridge·c² over low ≤ c ≤ high: a hinge, its square, Huber's loss, or 0 or ∞ for a constraint."""
    piecewise_linear = np.where(residual > 0, dual.low, np.where(residual < 0, dual.high, 0.0)) * -residual
    if not dual.has_ridge:
        return piecewise_linear
    smooth = dual.ridge > 0
    best = np.clip(-residual / np.where(smooth, dual.ridge, 1), dual.low, dual.high)
    return np.where(smooth, -best * (residual + dual.ridge * best / 2), piecewise_linear)


def gap_terms(coef: Any, residual: Any, low: Any, high: Any, ridge: Any) -> Any:
    """ℓ(r) + c·r + ½·ridge·c² for a soft term. None is negative, and with ½‖w − Σc·φ‖² they add up to the gap.

    It takes arrays under NumPy, and numbers in compiled loops. Without a ridge the quotient is ±∞, which picks the
    bound, or else NaN, which `fmax` passes over.
    """
    best = np.fmin(np.fmax(-residual / ridge, low), high)
    return (coef - best) * (residual + ridge * (coef + best) / 2)


def duality_gap(dual: DualProblem, coef: Vector, residual: Vector) -> float:
    """Primal less dual objective, for a solver's own use. A hard margin's model is taken as scaled to feasibility."""
    low, high, repair = dual.low, dual.high, 0.0
    if len(dual.hard):
        broken = np.isinf(losses(dual, residual))
        repair = np.abs(residual[broken]).max() * (np.abs(coef).sum() or np.inf) if broken.any() else 0.0
        softened = dual.softened()
        low, high = softened.low, softened.high
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return float(gap_terms(coef, residual, low, high, dual.ridge).sum() + repair)
