"""A ν that some pairs of classes cannot take. Each of them is solved at its own largest feasible ν."""

import warnings

import numpy as np

from svmqp.arrays import EPS, Array, Vector
from svmqp.errors import InvalidProblemError
from svmqp.results.models.multiclass import Pair, pair_ends, pairs
from svmqp.training.labels import Labels
from svmqp.validation import as_number

SLACK = 1 + 4 * EPS  # the rounding of a share


def largest_nus(labels: Labels) -> Vector:
    """The largest feasible one of each pair."""
    masses, (lower, upper) = labels.totals * labels.factors, pair_ends(len(labels.classes))
    return 2 * np.minimum(masses[lower], masses[upper]) / (masses[lower] + masses[upper])


def are_feasible(nu: float, labels: Labels) -> Array:
    """For each pair, whether it can take this ν."""
    with np.errstate(invalid="ignore"):  # a fold may leave a pair no weight
        return nu <= largest_nus(labels) * SLACK


def check_nu(nu: float, labels: Labels) -> None:
    """Warn if some pairs cannot take it, and refuse it if none can, even without class weights."""
    if are_feasible(nu := as_number(nu, "nu", most=1), labels).all():
        return
    largest = largest_nus(labels)
    short = np.count_nonzero(nu > largest * SLACK)
    ends = pairs(len(labels.classes))
    first, second = labels.classes[list(ends[largest.argmin()])].tolist()
    cause = (
        f"nu={nu:g} is infeasible: the largest feasible nu is {float(largest.min())!r} (about {largest.min():.4g}), "
        f"twice the weighted share of the smaller of the classes {first!r} and {second!r}."
    )
    if all(nu > _allowed(labels, pair) * SLACK for pair in ends):
        raise InvalidProblemError(cause)
    warnings.warn(f"{cause} {short} of {len(ends)} pairs of classes are solved at their own largest nu.", stacklevel=2)


def feasible(nu: float, labels: Labels, pair: Pair) -> tuple[float, Vector]:
    """ν and the weights for the problem of this pair."""
    rows, masses = labels.rows(pair), _masses(labels, pair)
    if nu <= _largest(masses) * SLACK:
        return min(nu, _largest(masses)), labels.penalties(rows)
    # No α can pass the lighter class's total. A bound far above it only multiplies the rounding in the certificate.
    penalties = np.minimum(labels.penalties(rows), 2 * masses.min())
    return _largest(np.bincount(labels.codes[rows] == pair[1], penalties)), penalties


def _allowed(labels: Labels, pair: Pair) -> float:
    """The largest ν with or without the class weights."""
    return max(_largest(_masses(labels, pair)), _largest(labels.totals[list(pair)]))


def _masses(labels: Labels, pair: Pair) -> Vector:
    return (labels.totals * labels.factors)[list(pair)]


def _largest(masses: Array) -> float:
    return float(2 * masses.min() / masses.sum())
