"""Weighted means and variances of dense or sparse columns."""

import numpy as np
from scipy import sparse

from svmqp import _core
from svmqp.arrays import Data, Vector, dense
from svmqp.kernels.distances import core_rows


def column_moments(X: Data, weights: Vector | None = None) -> tuple[Vector, Vector]:
    """The mean and variance of each column, with row i counted weights[i] times.

    Measured from one of the rows first, so that a constant column gives exactly 0 and a large offset costs no digits.
    """
    shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    heaviest = int(shares.argmax())
    origin = dense(X[heaviest : heaviest + 1])[0]
    rows, unstored = core_rows(X), _share_of_zeros(X, shares) if sparse.issparse(X) else 0.0
    shift = -origin.astype(float) * unstored
    _core.add_moments(rows, shares, origin, False, shift)
    mean = origin + shift
    variance = mean * (mean * unstored)
    _core.add_moments(rows, shares, mean, True, variance)
    return mean, variance


def _share_of_zeros(X: Data, shares: Vector) -> Vector:
    """Of each column, the share of the rows that do not store it. It is exactly 0 where they all do."""
    entry_shares, d = np.repeat(shares, np.diff(X.indptr)), X.shape[1]
    is_full = np.bincount(X.indices[entry_shares > 0], minlength=d) == np.count_nonzero(shares)
    return np.where(is_full, 0, np.maximum(1 - np.bincount(X.indices, entry_shares, d), 0))
