"""A Cholesky factor that exists however near to singular its matrix is."""

import numpy as np
from scipy.linalg import lapack

from svmqp.arrays import EPS, Array, Vector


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
