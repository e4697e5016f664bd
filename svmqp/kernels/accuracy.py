"""How far a built-in kernel's float64 values can be from the true ones.

Each function gives two vectors: magnitudes m with |K_ij| ≤ m_i·m_j, and errors e with |computed − K_ij| ≤ u·e_i·e_j.
TINY in a square covers underflow, which errs by u·TINY.
"""

from typing import Any

import numpy as np

from svmqp.arrays import Data, Vector, longest_row, squared_norms
from svmqp.kernels.functions import EXPANSION_LIMIT
from svmqp.kernels.traits import Formula
from svmqp.rounding import ELEMENTARY, TINY, UNIT


def radial_errors(formula: Formula, X: Data, expands: bool, skipped: float = 0.0) -> tuple[Vector, Vector]:
    """From k differences the exponent t has k + 3 roundings, and reducing it for `exp` adds 2. K errs by t·exp(−t) ≤
    1/e times that, plus the error of `exp`. A value that a product leaves out errs by itself, which is at most
    `skipped` roundings.

    Expanded as −a − b + 2γ·x·x′, where a and b are γ‖x‖², it errs by 2k + 3 roundings of (√a + √b)². With s = |√a − √b|
    that is at most (4·min(a, b) + 1)(1 + s²), and K ≤ exp(−s²) cancels the last factor. Only one of a and b can pass
    the limit on expansion, and min(a, b) ≤ √(ab), so Cauchy–Schwarz splits the bound into a factor for each row.
    """
    squares = np.full(X.shape[0], (_differences(formula, X) + 5) / np.e + ELEMENTARY + skipped)
    if expands:
        squares += (2 * longest_row(X) + 3) * (1 + 4 * np.minimum(formula.gamma * squared_norms(X), EXPANSION_LIMIT))
    return np.ones(X.shape[0]), np.sqrt(squares)


def centred_errors(formula: Formula, d: int, reaches: Vector) -> tuple[Vector, Vector]:
    """For RBF as 2γ·z·z′ − a − b, where z is x − centre in d features, and the `reaches` a and b are γ‖z‖².

    Let S = (√a + √b)², which is at least the exponent t. Centring rounds each z once, so it moves √t by u√S at most,
    and t by 2 roundings of S. A norm has 2√d + 2 roundings, γ adds 1, the two subtractions 2, and reducing t for `exp`
    2. That is under 2√d + 10 roundings of S, and the inner product has d of 2√(ab).

    With m = min(a, b) and s = |√a − √b|, K ≤ exp(−s²). So K·S ≤ 4m + 1 as in `radial_errors`, and K·2√(ab) =
    K·2(m + s√m) ≤ 2m + √m, as 2s·exp(−s²) < 1. The bound rises with m, so it is at most the geometric mean of its
    values at a and at b. Two rows past the limit on expansion take differences, or else both K and its computed value
    are below u; either error is less than the bound at the limit. Each of the 4d products, counting 2z·z′ twice, may
    underflow.
    """
    m = np.minimum(reaches, EXPANSION_LIMIT)
    in_exponent = d * (2 * m + np.sqrt(m)) + (2 * np.sqrt(d) + 10) * (4 * m + 1) + 4 * d * (formula.gamma * TINY)
    return np.ones(len(reaches)), np.sqrt(in_exponent + ELEMENTARY)


def anchored_errors(formula: Formula, X: Data, anchor: Vector) -> tuple[Vector, Vector]:
    """For (K_ij − 1) − anchor_i − anchor_j. By the triangle inequality the three terms add to 6·max|anchor| at most.

    Each has the relative error of its exponent and of `expm1`, and two subtractions follow.
    """
    magnitudes = np.full(len(anchor), np.sqrt(-6 * anchor.min() + (1 + formula.gamma) * TINY))
    return magnitudes, magnitudes * np.sqrt(_differences(formula, X) + 5 + ELEMENTARY)


def polynomial_errors(formula: Formula, X: Data) -> tuple[Vector, Vector]:
    """The base has k + 2 roundings relative to γ‖x‖‖x′‖ + |coef0|. The power multiplies them, and adds its own."""
    bases = formula.gamma * (squared_norms(X) + TINY) + abs(formula.coef0)
    magnitudes = np.sqrt(bases**formula.degree + TINY)
    return magnitudes, magnitudes * np.sqrt(formula.degree * (longest_row(X) + 3) + ELEMENTARY)


def combined_errors(operation: str, left: tuple[Any, Any], right: tuple[Vector, Vector]) -> tuple[Vector, Vector]:
    """Of a sum or a product, from the (m, e) of its sides. A factor c has m = √c and e = 0.

    A sum has the errors of both sides, and a product each side's times the other's size. Either rounds once more. So
    the error is a sum of terms a_i·a_j, and by Cauchy–Schwarz e may be the length of the vector of those a.
    """
    (m, e), (other_m, other_e), least = left, right, np.sqrt(TINY)
    if operation == "+":
        magnitudes, inherited = np.hypot(m, other_m), np.hypot(e, other_e)
    else:
        magnitudes = np.hypot(m * other_m, least)
        inherited = np.hypot(e * np.hypot(other_m, np.sqrt(UNIT) * other_e), m * other_e)
    return magnitudes, np.hypot(inherited, magnitudes)


def _differences(formula: Formula, X: Data) -> float:
    """The terms of a distance. One that underflows is off by u·TINY, which gamma multiplies."""
    return min(2 * longest_row(X), X.shape[1]) * (1 + 4 * (formula.gamma * TINY))
