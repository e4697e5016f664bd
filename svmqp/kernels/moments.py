"""Weighted means and variances of dense or sparse columns."""

import numpy as np
from scipy import sparse

from svmqp.arrays import Data, Vector, dense

BLOCK_ENTRIES = 2**20  # deviations held at once (8 MB), so that a variance takes no second copy of X


def column_moments(X: Data, weights: Vector | None = None) -> tuple[Vector, Vector]:
    """The mean and variance of each column, with row i counted weights[i] times.

    Measured from one of the rows first, so that a constant column gives exactly 0 and a large offset costs no digits.
    """
    shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    origin = dense(X[[int(np.argmax(shares))]])[0]
    mean = origin + _moment(X, shares, origin, 1)
    return mean, _moment(X, shares, mean, 2)


def _moment(X: Data, shares: Vector, origin: Vector, power: int) -> Vector:
    """Σ_i shares_i (X_ij − origin_j)^power for each column j."""
    n, d = X.shape
    if not sparse.issparse(X):
        step = max(1, BLOCK_ENTRIES // d)
        return np.sum([shares[i : i + step] @ (X[i : i + step] - origin) ** power for i in range(0, n, step)], axis=0)
    entry_shares = np.repeat(shares, np.diff(X.indptr))
    full = np.bincount(X.indices[entry_shares > 0], minlength=d) == np.count_nonzero(shares)
    share_of_zeros = np.where(full, 0, np.maximum(1 - np.bincount(X.indices, entry_shares, d), 0))
    terms = entry_shares * (X.data - origin[X.indices]) ** power
    return np.bincount(X.indices, terms, d) + share_of_zeros * (-origin) ** power
