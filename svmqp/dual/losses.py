"""The loss of each term, and the duality gap as a sum over the terms."""

import numpy as np

from svmqp.arrays import Vector
from svmqp.dual.problem import DualProblem


def losses(dual: DualProblem, residual: Vector) -> Vector:
    """max over low ≤ c ≤ high of −c·r − ½·ridge·c², for r = w·φ + p + b: the hinge, its square, or a constraint."""
    if dual.has_ridge:
        coef = np.clip(-residual / dual.ridge, dual.low, dual.high)
        return -coef * (residual + dual.ridge * coef / 2)
    return np.where(residual > 0, dual.low, np.where(residual < 0, dual.high, 0.0)) * -residual


def duality_gap(dual: DualProblem, coef: Vector, residual: Vector) -> float:
    """Primal less dual objective, for a solver's own use. A hard margin's model is taken as scaled to feasibility."""
    own = float((coef * (residual + dual.ridge * coef / 2)).sum())
    loss = losses(dual, residual)
    if np.isinf(total := float(loss.sum())):
        return own + float(np.abs(residual[np.isinf(loss)]).max() * (np.abs(coef).sum() or np.inf))
    return own + total
