"""The model of rounding from which every allowance in a bound is derived.

An operation on floats returns the exact result times 1 + θ with |θ| ≤ u, or misses it by at most u·TINY if it
underflows. So a sum of k products, in any order, errs by at most k·u·Σ|products| to first order (Higham, Accuracy and
Stability of Numerical Algorithms, section 3.1). Code counts the roundings that a term passes through, and `rounding`
turns that count into a relative error.
"""

from typing import Any

import numpy as np

from svmqp.arrays import Array, Index, Vector, sums_by

EXTENDED = np.longdouble  # 11 more bits on x86-64, and none on Windows or Apple's processors
TINY = float(np.finfo(np.float64).tiny)
# k roundings compound to less than k·u / (1 − k·u). The margin covers that up to k = 10¹³, and also the rounding of
# the allowances themselves.
MARGIN = 1 + 2**-6
_UNITS = {np.dtype(kind): MARGIN * float(np.finfo(kind).eps) / 2 for kind in (np.float64, EXTENDED)}
UNIT, EXTENDED_UNIT = _UNITS[np.dtype(np.float64)], _UNITS[np.dtype(EXTENDED)]
ELEMENTARY = 8  # roundings for exp, expm1 or a power: NumPy's vector code and ours keep within 4 units of last place


def rounding(count: Any, like: Array | None = None) -> Any:
    """The relative error after `count` roundings, in float64 or in the precision of `like`."""
    return count * (UNIT if like is None else _UNITS[like.dtype])


def compensated_sums_by(index: Index, values: Vector, size: int) -> tuple[Vector, Vector]:
    """The sum of the values with each index, and a bound on its error that does not grow with cancellation.

    Let g be a power of two between 2 and 4 times Σ|values|. Rounded to multiples of u·g, the k values add exactly. What
    that leaves of each is at most 2u·g, so the remainders add with an error of at most k·u · k·2u·g.
    """
    used = np.flatnonzero(values)
    index, values = index[used], values[used]
    sums, error, counts = sums_by(index, values, size), np.zeros(size), np.bincount(index, minlength=size)
    shared = np.flatnonzero(counts[index] > 1)
    if len(shared):
        repeated = np.flatnonzero(counts > 1)
        places, values = (np.cumsum(counts > 1) - 1)[index[shared]], values[shared]
        mass = sums_by(places, np.abs(values))
        grid = np.ldexp(2.0, np.frexp(mass)[1])[places]
        coarse = (values + grid) - grid
        sums[repeated] = sums_by(places, coarse) + sums_by(places, values - coarse)
        error[repeated] = UNIT * np.abs(sums[repeated]) + 8 * (counts[repeated] * UNIT) ** 2 * mass
    return sums, error


def cholesky_rounding(n: int) -> float:
    """If Cholesky's method completes on A, then A + this·diag(A) is semidefinite.

    It has factored A + E with |E_ij| ≤ (n + 1)·u·√(A_ii·A_jj) (Higham, theorem 10.5), and forming A adds four
    roundings at most. Scaled to A's diagonal, such an E has at most n times that norm.
    """
    return n * (n + 5) * UNIT
