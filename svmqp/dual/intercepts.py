"""The intercepts that are best for a given w, which _core/intercepts.hpp finds."""

import numpy as np

from svmqp import _core
from svmqp.arrays import Array, Vector
from svmqp.dual.problem import DualProblem


def optimal_intercepts(dual: DualProblem, values: Array) -> Array:
    """For each group, both ends of the interval of b that minimises Σ losses(values + b) + total·b."""
    intervals = np.empty((*dual.totals.shape, 2))
    _core.best_intercepts(dual, values.astype(float, copy=False), intervals)
    return intervals


def midpoints(intervals: Array) -> Vector:
    """The midpoint of each interval, or its finite end."""
    finite = np.isfinite(intervals)
    if finite.all():
        return (intervals[..., 0] + intervals[..., 1]) / 2
    return np.where(finite, intervals, 0).sum(axis=-1) / np.maximum(finite.sum(axis=-1), 1)


def residuals_at_best_intercepts(dual: DualProblem, values: Vector) -> Vector:
    """values + b for the best b."""
    return values + dual.by_variable(midpoints(optimal_intercepts(dual, values)))
