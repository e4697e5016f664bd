"""A proven lower bound on the least eigenvalue."""

import numpy as np

from svmqp.arrays import Array
from svmqp.rounding import cholesky_rounding


def least_eigenvalue(M: Array, error: float) -> float:
    """Or 0. M has a unit diagonal, and an error of that norm at most.

    Inverse iteration estimates the eigenvalue, and a shifted Cholesky factor proves part of that.
    """
    from scipy.linalg import lapack

    if not len(M):
        return 1.0
    factor, failed = lapack.dpotrf(M, clean=False)
    if failed:
        return 0.0
    vector, estimate = np.random.default_rng(0).normal(size=len(M)), 0.0
    for _ in range(12):
        vector = lapack.dpotrs(factor, vector / np.linalg.norm(vector))[0]
        estimate = 1 / float(np.linalg.norm(vector))
    factor[:] = M
    np.fill_diagonal(factor, np.diagonal(M) - estimate / 2)
    if lapack.dpotrf(factor, overwrite_a=True, clean=False)[1]:
        return 0.0
    return max(estimate / 2 - cholesky_rounding(len(M)) - error, 0.0)
