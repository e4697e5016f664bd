"""What a pair of bounds says. Only this file decides that an answer is `optimal`."""

import math
from typing import Any

import numpy as np

from svmqp.arrays import PerDual
from svmqp.status import Status


@np.errstate(all="ignore")
def relative_gap(lower: PerDual, upper: PerDual, floor: float = 0.0) -> PerDual:
    """Bounds that cross show that something they rest on is false, such as a promise of semidefiniteness."""
    scale = np.maximum(abs(upper), floor * ((lower <= 0) & (upper >= 0)))
    gap = np.where((lower <= upper) & (upper < math.inf), np.subtract(upper, lower) / scale, math.inf)
    return np.where((lower == 0) & (upper == 0), 0.0, gap)[()]


@np.errstate(all="ignore")
def relative_w_error(lower: PerDual, upper: PerDual, square: PerDual) -> PerDual:
    """The objective is 1-strongly convex in w, so ½‖w − w*‖² ≤ upper − lower."""
    distance = 2 * np.subtract(upper, lower)
    return np.where((square > 0) & (distance >= 0), np.sqrt(distance / square), np.where(distance, math.inf, 0.0))[()]


def status_of(gap: PerDual, tol: float, is_convex: bool = True, limit: Status | None = None) -> Any:
    """A `Status` for each gap. Without convexity the gap bounds nothing, but it is still 0 at a stationary point."""
    choices = np.array([limit or Status.INACCURATE, Status.OPTIMAL if is_convex else Status.STATIONARY], object)
    return choices[np.asarray(gap <= tol, np.intp)]
