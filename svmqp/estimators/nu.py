"""A ν that some pairs of classes cannot take. Each of them is solved at its own largest feasible ν.

Where class weights are the cause, the stated primal gains for ever by moving the lighter class's margin outwards. At
the largest feasible ν that move costs nothing, so the margin is widened by the factor that ν was lowered by.
"""

import warnings
from dataclasses import replace

import numpy as np

from svmqp.arrays import EPS, Array, Vector
from svmqp.errors import InvalidProblemError
from svmqp.estimators.labels import Labels
from svmqp.models.model import Model, Plane
from svmqp.models.multiclass import Pair, pair_ends, pairs

SLACK = 1 + 4 * EPS  # the rounding of a share


def check_nu(nu: float, labels: Labels) -> bool:
    """Whether every pair can take it. Warn if some cannot, and refuse it if none can, even without class weights."""
    masses, (lower, upper) = labels.totals * labels.factors, pair_ends(len(labels.classes))
    largest = 2 * np.minimum(masses[lower], masses[upper]) / (masses[lower] + masses[upper])
    if not (short := np.count_nonzero(nu > largest * SLACK)):
        return True
    ends = pairs(len(labels.classes))
    first, second = labels.classes[list(ends[largest.argmin()])].tolist()
    cause = (
        f"nu={nu:g} is infeasible: the largest feasible nu is {float(largest.min())!r} (about {largest.min():.4g}), "
        f"twice the weighted share of the smaller of the classes {first!r} and {second!r}."
    )
    if all(nu > _allowed(labels, pair) * SLACK for pair in ends):
        raise InvalidProblemError(cause)
    warnings.warn(f"{cause} {short} of {len(ends)} pairs of classes are solved at their own largest nu.", stacklevel=2)
    return False


def feasible(nu: float, labels: Labels, pair: Pair) -> tuple[float, Vector]:
    """ν and the weights for the problem of this pair."""
    rows, masses = labels.rows(pair), _masses(labels, pair)
    if nu <= _largest(masses) * SLACK:
        return min(nu, _largest(masses)), labels.penalties(rows)
    # No α can pass the lighter class's total. A bound far above it only multiplies the rounding in the certificate.
    penalties = np.minimum(labels.penalties(rows), 2 * masses.min())
    return _largest(np.bincount(labels.codes[rows] == pair[1], penalties)), penalties


def widening(nu: float | None, labels: Labels | None, pair: Pair) -> tuple[float, float]:
    """The gain and the shift of f. The heavier class keeps its margin, where f = ±1."""
    if nu is None or labels is None:
        return 1.0, 0.0
    masses, nu = _masses(labels, pair), min(nu, _allowed(labels, pair))
    if nu <= _largest(masses) * SLACK:
        return 1.0, 0.0
    gain = _largest(masses) / nu
    return gain, (1 - gain) * float(np.sign(masses[1] - masses[0]))


def widened(model: Model, nu: float, labels: Labels, pair: Pair) -> Model:
    gain, shift = widening(nu, labels, pair)
    if gain == 1:
        return model
    if (plane := model.plane) is not None:
        plane = Plane(gain * plane.w, plane.centre, gain * plane.offset + shift)
    return replace(model, coef=gain * model.coef, b=gain * model.b + shift, plane=plane)


def _allowed(labels: Labels, pair: Pair) -> float:
    """The largest ν with or without the class weights."""
    return max(_largest(_masses(labels, pair)), _largest(labels.totals[list(pair)]))


def _masses(labels: Labels, pair: Pair) -> Vector:
    return (labels.totals * labels.factors)[list(pair)]


def _largest(masses: Array) -> float:
    return float(2 * masses.min() / masses.sum())
