"""Wild targets, moved nearer for the solver.

One target of 1e20 makes the objective so large that any w is within the relative gap. But once a term is on its bound,
the optimum does not depend on how far its residual lies beyond the kink. So the dual with such targets clipped has the
same optimum, provided that f does not come near them.
"""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svmqp.arrays import Vector
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualProblem

WILD = 1e3  # times the typical |p|. A term that is clipped there costs the gap no more than a thousand other rows do.


def typical_size(linear: Vector) -> float:
    """The median of the distinct |p| other than 0, which neither a few wild targets nor many equal ones move."""
    sizes = np.unique(np.abs(linear[linear != 0]))
    return float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else 0.0


def clipped_in_turn(presolved: Presolved) -> Iterator[Presolved]:
    """With the wild targets clipped, each time further out. The last is `presolved` itself."""
    dual, sizes = presolved.dual, np.abs(presolved.dual.linear)
    if not presolved.has_constraints and sizes.max() > WILD * sizes.min():
        bounds = _far_bounds(dual)
        largest = sizes.max(where=np.isfinite(bounds) & (bounds != 0), initial=0)
        limit = WILD * typical_size(dual.linear)
        while limit < largest / 2:
            is_wild = (sizes > limit) & np.isfinite(bounds)
            clipped = copy.copy(presolved)
            linear = np.where(is_wild, np.copysign(limit, dual.linear), dual.linear)
            clipped.dual = replace(dual, linear=linear, known_lower_bound=-math.inf)
            clipped.linear_error = np.where(is_wild, 0.0, presolved.linear_error)
            yield clipped
            limit *= WILD
    yield presolved


def stays_clear(whole: DualProblem, clipped: DualProblem, residual: Vector) -> bool:
    """Whether f has come no more than half of the way to any clipped target."""
    terms = np.flatnonzero(whole.linear != clipped.linear)
    return bool((residual[terms] / clipped.linear[terms] > 0.5).all())


def has_same_gap(whole: DualProblem, clipped: DualProblem, coef: Vector) -> bool:
    """If f stays clear and each clipped term is on its bound, P and D both differ between the duals by one constant."""
    terms = np.flatnonzero(whole.linear != clipped.linear)
    return bool((coef[terms] == _far_bounds(whole)[terms]).all())


def _far_bounds(dual: DualProblem) -> Vector:
    """Where each c ends if its residual keeps the sign of p."""
    return np.where(dual.linear > 0, dual.low, dual.high)
