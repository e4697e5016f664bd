"""The loss of each term, and the duality gap as a sum over the terms."""

import numpy as np

from svmqp.arrays import Vector
from svmqp.dual.problem import Box


def losses(box: Box, residual: Vector) -> Vector:
    """max over low ≤ β ≤ high of −β·r − ½·ridge·β², for r = w·φ + p + ν: the hinge, its square, or a constraint."""
    if box.has_ridge:
        coef = np.clip(-residual / box.ridge, box.low, box.high)
        return -coef * (residual + box.ridge * coef / 2)
    return np.where(residual > 0, box.low, np.where(residual < 0, box.high, 0.0)) * -residual


def duality_gap(box: Box, coef: Vector, residual: Vector) -> float:
    """Primal less dual objective, for a solver's own use. A hard margin's model is taken as scaled to feasibility."""
    own = float((coef * (residual + box.ridge * coef / 2)).sum())
    loss = losses(box, residual)
    if np.isinf(total := float(loss.sum())):
        return own + float(np.abs(residual[np.isinf(loss)]).max() * (np.abs(coef).sum() or np.inf))
    return own + total
