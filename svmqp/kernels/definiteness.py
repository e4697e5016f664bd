"""Whether a user's kernel matrix is semidefinite: proven so, short of it by a proven amount, or refused.

Every test is a Cholesky factorisation with a shift for each row, so each is judged against its own size.
"""

import math
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from svmqp.arrays import EPS, Array, Vector
from svmqp.errors import InvalidProblemError
from svmqp.resources import over_budget, serial_blas
from svmqp.rounding import MARGIN, UNIT, cholesky_rounding

SINGLE = 4 * float(np.finfo(np.float32).eps)  # any matrix may have been through float32, and a few operations in it
HALF = float(np.finfo(np.float16).eps) / 2
COARSEST_PRINT = 0.0051  # of the diagonal: three significant digits, or two decimals of an RBF kernel
NOISE_ROW = 1e-8  # of the median diagonal entry: the size given to a row whose own has cancelled to 0 or below
SAMPLE = 4096  # entries from which the printed digits are read
STRIP = 256  # rows compared with their columns at a time
MOST_BISECTED = 1000  # rows; beyond, Lanczos' method finds the least eigenvalue sooner
THREADED_FROM = 1000  # rows; a smaller factor ends before the BLAS's threads have repaid their waking and spinning


@dataclass(frozen=True, eq=False)
class Defect:
    """K + diag(bound) is semidefinite, as the Cholesky factor of K + diag(shift) has proven."""

    shift: Vector
    bound: Vector
    beyond_float64: bool = False  # whether it takes more than the rounding of float64 to explain


def symmetric_part(K: Array) -> Array:
    """(K + Kᵀ) / 2, which is K itself if that is symmetric."""
    strips = [slice(top, top + STRIP) for top in range(0, len(K), STRIP)]
    if all(np.array_equal(K[strip], K[:, strip].T) for strip in strips):
        return K
    mean = K + K.T
    mean /= 2
    return mean


def require_symmetric(K: Array) -> None:
    """Refuse a matrix that differs from its transpose by more than its rounding."""
    relative, absolute = _resolution(K)
    roots = np.sqrt(_sizes(K))
    for top in range(0, len(K), STRIP):
        strip = slice(top, top + STRIP)
        excess = np.abs(K[strip] - K[:, strip].T) - 4 * (relative * np.outer(roots[strip], roots) + absolute)
        if excess.max() > 0:
            i, j = np.unravel_index(excess.argmax(), excess.shape)
            i += top
            raise InvalidProblemError(
                f"The kernel is not symmetric: K[{i}, {j}] = {K[i, j]:.6g} but K[{j}, {i}] = {K[j, i]:.6g}."
            )


def defect_of(K: Array, indefinite: str = "error") -> Defect | None:
    """For a symmetric K. The bound is 0 where K is proven definite.

    One that rounding cannot explain is refused, or has None if it is to be fitted to a "stationary" point.
    """
    n, diagonal = len(K), np.maximum(np.diagonal(K), 0)
    if _factor(K, shift := -2 * cholesky_rounding(n) * diagonal) is not None:
        return Defect(shift, np.zeros(n))
    if _factor(K, shift := 4 * (n + 4) * UNIT * diagonal) is not None:
        return _proven(K, shift, beyond_float64=False)
    # Entries that are each off by h move an eigenvalue by n·h at most, and by about √n·h if they are off at random.
    (relative, absolute), sizes = _resolution(K), _sizes(K)
    allowed = n * SINGLE * sizes + min(n, 16 * math.sqrt(n)) * (relative * sizes + absolute)
    if _factor(K, allowed) is None:
        if indefinite == "stationary":
            return None
        raise InvalidProblemError(
            f"The kernel is not positive semidefinite: its matrix has the eigenvalue {_least_eigenvalue(K):.4g}, which "
            "rounding cannot explain, so no duality gap can certify a fit. Use a kernel such as RBF, or repair the "
            "matrix: clip its negative eigenvalues to 0, or add that much to its diagonal. To fit it as it is, with no "
            'certificate, give Precomputed, Custom or Polynomial indefinite="stationary".'
        )
    shift = _least_multiple(K, allowed, EPS / SINGLE, 1.0, ratio=1.5) * allowed
    return _proven(K, shift, beyond_float64=bool(np.median(shift / sizes) > 1024 * n * EPS))


def tightest_factor(K: Array, defect: Defect) -> tuple[Array, Vector, Vector]:
    """R, the powers of two m and the least shift for which RᵀR is about (K + diag(shift)) / mmᵀ."""
    shift = defect.shift
    if defect.bound.any() and not defect.beyond_float64:
        shift = shift * _least_multiple(K, shift, 1 / len(K), 1.0, ratio=4)
    factor = _factor(K, shift)
    assert factor is not None
    return factor, _roots(K, shift), shift


def sharpened_bound(K: Array, defect: Defect, symmetrised: bool) -> Vector:
    """Gershgorin's bound on the factor's actual residual, in place of the worst case, which is some n times as large.

    The leading 25 bits of the factor multiply and add exactly. The rest of an entry of RᵀR is below √n·2⁻²⁴, and has
    rounded n + 2 times. Adding the shift has rounded the diagonal, and taking the symmetric part every entry.
    """
    n = len(K)
    if not defect.bound.any() or over_budget(6 * n * n):
        return defect.bound
    R, roots, shift = tightest_factor(K, defect)
    head = np.round(R * 2.0**25) / 2.0**25
    tail = R - head
    residual = _scaled(K, shift) - head.T @ head
    residual -= head.T @ tail
    residual -= tail.T @ R
    radii = MARGIN * np.abs(residual).sum(axis=1) + UNIT * (2 + 2 * n * symmetrised + n * (n + 2) * n**0.5 * 2.0**-23)
    return np.where(defect.bound > 0, MARGIN * shift + radii * roots**2, 0.0)


def _proven(K: Array, shift: Vector, beyond_float64: bool) -> Defect:
    return Defect(shift, MARGIN * shift + cholesky_rounding(len(K)) * (np.diagonal(K) + shift), beyond_float64)


def _roots(K: Array, shift: Vector) -> Vector:
    return np.ldexp(1.0, np.frexp(np.diagonal(K) + shift)[1] // 2)


def _scaled(K: Array, shift: Vector) -> Array:
    """K + diag(shift), scaled exactly to a diagonal from ½ to 2. A row of zeros gets a 1 there."""
    diagonal, roots = np.diagonal(K) + shift, _roots(K, shift)
    with np.errstate(over="ignore"):
        scaled = K / roots
        scaled /= roots[:, None]
    np.fill_diagonal(scaled, diagonal / roots / roots)
    for row in np.flatnonzero(diagonal == 0):
        scaled[row, row] = not K[row].any()
    return scaled


def _factor(K: Array, shift: Vector) -> Array | None:
    from scipy.linalg import lapack

    with serial_blas if len(K) < THREADED_FROM else nullcontext():
        factor, failed = lapack.dpotrf(_scaled(K, shift).T, overwrite_a=True)
    return None if failed or not np.isfinite(np.diagonal(factor)).all() else factor


def _least_multiple(K: Array, shift: Vector, low: float, high: float, ratio: float) -> float:
    """The least multiple of `shift` from `low` to `high` that makes K definite, to within the `ratio`."""
    while high > ratio * low:
        middle = math.sqrt(low) * math.sqrt(high)
        low, high = (middle, high) if _factor(K, middle * shift) is None else (low, middle)
    return high


def _least_eigenvalue(K: Array) -> float:
    """By bisection where that is quick, since it keeps a small eigenvalue beside rows of any size."""
    if len(K) > MOST_BISECTED:
        from scipy.sparse.linalg import eigsh

        start = np.random.default_rng(0).normal(size=len(K))
        return float(eigsh(K, 1, which="SA", v0=start, ncv=64, tol=1e-4, return_eigenvectors=False)[0])
    largest = 2 * len(K) * max(K.max(), -K.min())
    return -_least_multiple(K, np.full(len(K), largest), 1e-100, 1.0, ratio=1 + 1e-5) * largest


def _sizes(K: Array) -> Vector:
    diagonal = np.diagonal(K)
    positive = diagonal[diagonal > 0]
    return np.where(diagonal > 0, diagonal, NOISE_ROW * np.median(positive) if len(positive) else 0.0)


def _resolution(K: Array) -> tuple[float, float]:
    """How far rounding can have moved an entry, relative to its rows' size and absolutely, by the digits it shows."""
    values = K.flat[np.random.default_rng(0).integers(K.size, size=SAMPLE)] if K.size > SAMPLE else K.ravel()
    values = np.concatenate([values, np.diagonal(K)])
    values = values[np.abs(values) > 1e-290]
    if not len(values):
        return SINGLE, 0.0
    relative, absolute = SINGLE, 0.0
    decimals = _digits(values)
    if decimals is not None and (half := 10.0**-decimals / 2) <= COARSEST_PRINT * np.median(_sizes(K)):
        absolute = half
    significant = _digits(values / 10.0 ** np.floor(np.log10(np.abs(values))))
    if significant is not None and (half := 10.0**-significant / 2) <= COARSEST_PRINT:
        relative = max(relative, half) if decimals is None or significant < decimals or not absolute else relative
    if decimals is None and np.abs(values).max() < 65504 and np.array_equal(values, values.astype(np.float16)):
        relative = max(relative, HALF)
    return relative, absolute


def _digits(values: Vector) -> int | None:
    """The fewest decimals that write them all, if that is at most 10."""
    for decimals in range(11):
        if np.allclose(np.round(values, decimals), values, rtol=8 * EPS, atol=0):
            return decimals
    return None
