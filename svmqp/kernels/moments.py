"""Weighted means and variances of dense or sparse columns."""

import numpy as np
from scipy import sparse

from svmqp.arrays import Data, Vector, dense

BLOCK_ENTRIES = 2**15  # deviations held at once, which stay in the cache, so that a variance takes no second copy of X


def column_moments(X: Data, weights: Vector | None = None) -> tuple[Vector, Vector]:
    """The mean and variance of each column, with row i counted weights[i] times.

    Measured from one of the rows first, so that a constant column gives exactly 0 and a large offset costs no digits.
    """
    shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    heaviest = int(shares.argmax())
    origin = dense(X[heaviest : heaviest + 1])[0]
    mean = origin + _moment(X, shares, origin, 1)
    return mean, _moment(X, shares, mean, 2)


def _moment(X: Data, shares: Vector, origin: Vector, power: int) -> Vector:
    """Σ_i shares_i (X_ij − origin_j)^power for each column j, and the power 1 or 2."""
    n, d = X.shape
    if not sparse.issparse(X):
        step, total = max(1, BLOCK_ENTRIES // d), np.zeros(d)
        for top in range(0, n, step):
            deviations = X[top : top + step] - origin
            if power == 2:
                deviations *= deviations
            total += shares[top : top + step] @ deviations
        return total
    entry_shares = np.repeat(shares, np.diff(X.indptr))
    full = np.bincount(X.indices[entry_shares > 0], minlength=d) == np.count_nonzero(shares)
    share_of_zeros = np.where(full, 0, np.maximum(1 - np.bincount(X.indices, entry_shares, d), 0))
    terms = entry_shares * (X.data - origin[X.indices]) ** power
    return np.bincount(X.indices, terms, d) + share_of_zeros * (-origin) ** power
