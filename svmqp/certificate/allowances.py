"""The allowances for rounding, and the gap. rounding.py has the model that they are derived from.

These take numbers or arrays, under NumPy or compiled, so every route to a certificate counts the same roundings.
"""

import math
from typing import Any

from svmqp.arrays import EPS
from svmqp.rounding import MARGIN, TINY, UNIT

ROUNDING_LEVEL = 64  # times the typical rounding of a score: what a solver may leave on a row of the margin


def product_error(count: Any, unit: float, terms: Any, mass: float) -> Any:
    """Of Zw or Zᵀc, whose `count` products have the sizes `terms` in all. Z rounded once, and each may underflow."""
    return (count + 1) * unit * terms + TINY * (1 + mass)


def residual_error(score_error: Any, sizes: Any, unit: float, shift_error: Any, spacing: Any, is_divided: bool) -> Any:
    """Against the model as it is stored. Two sums make a residual, and one more widens it."""
    error = score_error + 3 * unit * sizes + shift_error
    return error + 2 * spacing if is_divided else error


def intercepts_error(size: float) -> float:
    """Two intercepts are stored as their mean, with ρ or ε and a division."""
    return 4 * UNIT * size


def largest_square(square: float, error: float, spacing: float, is_divided: bool) -> float:
    """At least ‖w‖² of the stored model."""
    return square + error + 2 * is_divided * spacing


def expansion_spacing(weighted_scores: float, moved: float) -> float:
    """How far cᵀKc can move if each c rounds once, which moves w by `moved`. The first is Σ|c|·|score|."""
    return 2 * UNIT * weighted_scores + moved * moved


def upper_allowance(square: float, loss: float, loss_error: float, levels: float) -> float:
    """A loss has rounded 8 times at most, its penalty included; a level total·b 6 times; and their sum 3 times more."""
    return loss_error + 11 * UNIT * (abs(square) + loss + levels)


def lower_allowance(square_error: float, linear_error: float, magnitude: float, repair: float, size: int) -> float:
    """A summand has rounded 6 times, the ridge included, and their sum 4 times. A bound may have been rounded up, and
    shrinking c by one rounding to get inside it changes each part by two more at most."""
    return square_error / 2 + linear_error + 12 * UNIT * magnitude + (repair + TINY * size)


def repair_step(missing: Any, total: Any) -> Any:
    """What an equality may lack. A total has rounded 3 times, and once more with the shrinking of c."""
    return MARGIN * abs(missing) + 4 * UNIT * abs(total)


def has_room(inside: float, step: float, coef: float) -> bool:
    """Whether a variable that is so far from its bounds can take the step alone."""
    return inside > 2 * step + 2 * UNIT * abs(coef)


def repair_cost(step: float, gradient: float, root_curvature: float) -> float:
    """A step t of one variable changes the dual by at most |t|·|gradient| + ½t²·curvature.

    A ν-regression may instead shrink all of c by as much, which costs no more than the first part again.
    """
    length = step * root_curvature
    return MARGIN * (2 * step * gradient + length * length / 2)


def inside_shift(error: float, largest_score: float) -> float:
    """What one class adds to b, so that rows on the margin count as inside."""
    return 2 * error + 8 * EPS * largest_score


def relative_gap(lower: float, upper: float, floor: float) -> float:
    """Bounds that cross show that something they rest on is false, such as a promise of semidefiniteness."""
    if upper == lower == 0:
        return 0.0
    scale = max(abs(upper), floor if lower <= 0 <= upper else 0.0)
    return (upper - lower) / scale if scale and lower <= upper < math.inf else math.inf


def relative_w_error(lower: float, upper: float, square: float) -> float:
    """The objective is 1-strongly convex in w, so ½‖w − w*‖² ≤ upper − lower."""
    distance = 2 * (upper - lower)
    return math.sqrt(distance / square) if square > 0 and distance >= 0 else math.inf if distance else 0.0
