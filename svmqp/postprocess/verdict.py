"""What a pair of bounds says. Only this file decides that an answer is `optimal`."""

from typing import Any

import numpy as np

from svmqp import _core
from svmqp.arrays import PerDual
from svmqp.status import Status


def relative_gap(lower: PerDual, upper: PerDual, floor: float = 0.0) -> PerDual:
    """Bounds that cross show that something they rest on is false, such as a promise of semidefiniteness."""
    gaps = np.empty(getattr(upper, "shape", ()))
    _core.relative_gaps(lower, upper, floor, gaps)
    return gaps[()]


def relative_w_error(lower: PerDual, upper: PerDual, square: PerDual) -> PerDual:
    """The objective is 1-strongly convex in w, so ½‖w − w*‖² ≤ upper − lower."""
    errors = np.empty(getattr(upper, "shape", ()))
    _core.relative_w_errors(lower, upper, square, errors)
    return errors[()]


def status_of(gap: PerDual, tol: float, is_convex: bool = True, limit: Status | None = None) -> Any:
    """A `Status` for each gap. Without convexity the gap bounds nothing, but it is still 0 at a stationary point."""
    choices = np.array([limit or Status.INACCURATE, Status.OPTIMAL if is_convex else Status.STATIONARY], object)
    return choices[np.asarray(gap <= tol, np.intp)]
