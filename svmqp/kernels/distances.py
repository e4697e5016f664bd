"""Distances between dense rows from their differences: by NumPy, until there are enough to import SciPy's loop."""

import sys

import numpy as np

from svmqp.arrays import Array

WORTH_IMPORTING = 2e7  # differences; on so many NumPy loses a fair part of the 0.2 s that importing scipy.spatial takes
CALL_COST = 2000  # of NumPy's three calls for one feature, in differences

_differences_taken = 0.0


def dense_distances(A: Array, B: Array, squared: bool) -> Array:
    """‖a_i − b_j‖₂² or ‖a_i − b_j‖₁. Either way the features are added in order, so the rounding is the same."""
    global _differences_taken
    _differences_taken += (len(A) * len(B) + CALL_COST) * A.shape[1]
    if _differences_taken < WORTH_IMPORTING and "scipy.spatial.distance" not in sys.modules:
        return _by_features(A, B, squared)
    from scipy.spatial.distance import cdist

    return cdist(A, B, "sqeuclidean" if squared else "cityblock")


def _by_features(A: Array, B: Array, squared: bool) -> Array:
    total, step = np.zeros((len(A), len(B))), np.empty((len(A), len(B)))
    size = np.square if squared else np.abs
    with np.errstate(over="ignore", invalid="ignore"):  # as cdist is silent
        for a, b in zip(A.T, np.ascontiguousarray(B.T), strict=True):
            np.subtract(a[:, None], b, out=step, dtype=np.float64)
            total += size(step, out=step)
    return total
