"""Proofs that the convex hulls of two classes meet: λ ≥ 0 with Σλ·y·φ(x) = 0 that sums to 1 in each class.

Without an intercept it sums to 1 overall. Each function returns such a λ, rounded, or None if it has proven nothing.
"""

import math
from fractions import Fraction

import numpy as np
from scipy import linalg

from svmqp.arrays import Array, Vector
from svmqp.rounding import MARGIN, TINY, rounding

MOST_WORK = 3.0  # work units, for one run of the simplex method
ENTRY_WORK, LIMB_WORK = 2e-7, 6e-9  # for a step on one integer: the interpreter's, and for each pair of limbs
LIMB_BITS = 30


def by_enclosure(features: Array, roundings: int, signs: Vector, intercept: bool, guess: Vector) -> Vector | None:
    """For features that have rounded so many times, and at least as many rows as independent equations.

    As many λ as there are equations Eλ = e are solved for, and the others stay. If R ≈ E⁻¹ leaves ‖I − RE‖∞ ≤ ½ for
    every E within rounding, the exact solution is within 2‖R·residual‖∞ of the computed one.
    """
    sums = _sums(signs, intercept)
    E, e = np.vstack([features.T * signs, sums]), np.r_[np.zeros(features.shape[1]), np.ones(len(sums))]
    count = len(E)
    if count > len(signs):
        return None
    moving = linalg.qr(E * guess, mode="r", pivoting=True, check_finite=False)[1][:count]
    try:
        R = np.linalg.inv(E[:, moving])
    except np.linalg.LinAlgError:
        return None
    weights = guess.copy()
    for _ in range(2):  # the second pass removes the rounding of the first
        weights[moving] += R @ (e - E @ weights)
    error = rounding(roundings + len(signs) + 2) * np.abs(E) + TINY
    contraction = np.abs(np.eye(count) - R @ E[:, moving]).sum(axis=1) + np.abs(R) @ error[:, moving].sum(axis=1)
    radius = 2 * MARGIN * (np.abs(R) @ (np.abs(e - E @ weights) + error @ np.abs(weights))).max()
    return weights if MARGIN * contraction.max() <= 0.5 and weights[moving].min() > radius else None


def by_simplex(features: Array, signs: Vector, intercept: bool) -> Vector | None:
    """For features that are Python integers: the first phase of the simplex method, with Bland's rule.

    Each entry of the table is a determinant, so dividing by the last pivot is exact (Edmonds, 1967).
    """
    n, sums = len(signs), _sums(signs, intercept).astype(int).tolist()
    equations = dict.fromkeys(
        _reduced(column) for column in features.T * signs.astype(int).astype(object) if any(column)
    )
    table = np.array([[*row, 0] for row in equations] + [[*row, 1] for row in sums], dtype=object)
    basis = [n + i for i in range(len(table))]  # artificial variables
    table, last_pivot, work = np.vstack([table, table.sum(axis=0)]), 1, 0.0
    while table[-1, n]:
        entering = next((j for j in range(n) if table[-1, j] > 0), None)
        if entering is None:
            return None
        column = table[:, entering].copy()
        work += table.size * (ENTRY_WORK + LIMB_WORK * (column[-1].bit_length() / LIMB_BITS) ** 2)
        if work > MOST_WORK:
            return None
        leaving = min((Fraction(table[i, n], column[i]), basis[i], i) for i in range(len(basis)) if column[i] > 0)[2]
        pivot_row = table[leaving].copy()
        table = (table * column[leaving] - np.outer(column, pivot_row)) // last_pivot
        table[leaving], basis[leaving], last_pivot = pivot_row, entering, column[leaving]
    values = {j: table[i, n] / last_pivot for i, j in enumerate(basis)}
    return np.array([values.get(j, 0.0) for j in range(n)])


def by_curvature(K: Array, signs: Vector, intercept: bool, guess: Vector) -> Vector | None:
    """For a stored matrix, which rounding leaves a little indefinite where its rows are dependent.

    If cᵀKc ≤ 0 exactly for c = λ·y, the dual grows without bound along λ, so there is no optimum.
    """
    weights = as_integers(guess[:, None])[:, 0]
    positive = signs > 0
    if intercept:  # the same sum in both classes
        weights = np.where(positive, weights * weights[~positive].sum(), weights * weights[positive].sum())
    coef = np.where(positive, weights, -weights)
    if not any(coef) or coef @ as_integers(K) @ coef > 0:
        return None
    return (weights * (1 + intercept) / weights.sum()).astype(float)


def as_integers(values: Array) -> Array:
    """The floats times one power of two that makes them all whole, as Python integers."""
    ratios = [value.as_integer_ratio() for value in values.ravel().tolist()]
    common = max((below for _, below in ratios), default=1)
    return np.array([above * (common // below) for above, below in ratios], dtype=object).reshape(values.shape)


def _sums(signs: Vector, intercept: bool) -> Array:
    return np.array([signs > 0, signs < 0] if intercept else [np.ones(len(signs))], float)


def _reduced(equation: Array) -> tuple[int, ...]:
    divisor = math.gcd(*equation)
    return tuple(value // divisor for value in equation)
