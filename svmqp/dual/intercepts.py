"""The intercepts that are best for a given w. The groups separate, and in each the slope in b is monotone."""

from bisect import bisect_left, bisect_right

import numpy as np

from svmqp.arrays import EPS, Array, Vector
from svmqp.dual.problem import DualProblem


def optimal_intercepts(dual: DualProblem, values: Vector) -> Array:
    """For each group, both ends of the interval of b that minimises Σ losses(values + b) + total·b."""
    intervals = np.empty((len(dual.totals), 2))
    for g, members in enumerate(dual.members):
        terms = -values[members], dual.low[members], dual.high[members], dual.ridge[members]
        intervals[g] = (_within_constraints if len(dual.hard) else _minimisers)(*terms, dual.totals[g])
    return intervals


def midpoints(intervals: Array) -> Vector:
    """The midpoint of each interval, or its finite end."""
    finite = np.isfinite(intervals)
    return np.where(finite, intervals, 0).sum(axis=1) / np.maximum(finite.sum(axis=1), 1)


def residuals_at_best_intercepts(dual: DualProblem, values: Vector) -> Vector:
    """values + b for the best b."""
    return values + dual.by_variable(midpoints(optimal_intercepts(dual, values)))


def _within_constraints(kinks: Vector, low: Vector, high: Vector, ridge: Vector, total: float) -> tuple[float, float]:
    """Hard terms leave a range for b, in which each keeps its finite bound. If they conflict, b breaks both equally."""
    no_low, no_high = np.isinf(low) & (ridge == 0), np.isinf(high) & (ridge == 0)
    least, most = kinks[no_high].max(initial=-np.inf), kinks[no_low].min(initial=np.inf)
    if least >= most:
        return (least + most) / 2, (least + most) / 2
    total -= low[no_high].sum() + high[no_low].sum()
    kinks, low, high, ridge = (values[~(no_low | no_high)] for values in (kinks, low, high, ridge))
    if total > high.sum():
        return least, least
    if total < low.sum():
        return most, most
    first, last = _minimisers(kinks, low, high, ridge, total) if len(kinks) else (least, most)
    return min(max(first, least), most), min(max(last, least), most)


def _minimisers(kinks: Vector, low: Vector, high: Vector, ridge: Vector, total: float) -> tuple[float, float]:
    return _root(kinks, low, high, ridge, total) if ridge.any() else _quantile(kinks, low, high, total)


def _quantile(kinks: Vector, low: Vector, high: Vector, total: float) -> tuple[float, float]:
    """The sum is piecewise linear. Its slope starts at total − Σ high and rises by high − low at each kink."""
    fall, rise = high.sum() - total, total - low.sum()
    if rise >= fall:  # count from the nearer end, where the sums are small
        return _from_left(kinks, high - low, fall, total)
    least, most = _from_left(-kinks, high - low, rise, total)
    return -most, -least


def _from_left(kinks: Vector, widths: Vector, fall: float, total: float) -> tuple[float, float]:
    flat = 8 * EPS * (abs(fall) + abs(total))
    if widths.min() == widths.max() > 0:
        places = [int(np.ceil((fall - flat) / widths[0])) - 1, int((fall + flat) // widths[0])]
        first, last = (min(max(place, 0), len(kinks) - 1) for place in places)
        ordered = np.partition(kinks, last)
        if first < last:  # NumPy vectorises the search for only one place at a time
            ordered[:last].partition(first)
    else:
        order = np.argsort(kinks)
        slopes, ordered = np.cumsum(widths[order], dtype=np.longdouble) - fall, kinks[order]
        places = [int(np.searchsorted(slopes, -flat)), int(np.searchsorted(slopes, flat, "right"))]
    least, most = (ordered[max(place, 0)] if place < len(kinks) else np.inf for place in places)
    return (-np.inf if fall <= flat else least), most


def _root(kinks: Vector, low: Vector, high: Vector, ridge: Vector, total: float) -> tuple[float, float]:
    """The slope is total − Σ clip((kink − b) / ridge). A term's c falls from high at its start to low at its end."""
    starts, ends = kinks - ridge * high, kinks - ridge * low
    breakpoints = np.unique(np.concatenate([[-np.inf, np.inf], starts, ends]))

    def slope(b: float) -> float:
        """To the right of b. `fmax` passes over the NaN of a term with no ridge whose kink is b."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return total - np.fmin(np.fmax((kinks - b) / ridge, low), high).sum()

    def zero_before(place: int) -> float:
        """The slope is linear between two breakpoints, and may jump at the second."""
        left, right = breakpoints[place - 1], breakpoints[place]
        free = (starts <= left) & (right <= ends)
        if not free.any():
            return right
        held, centre, rates = np.where(right <= starts, high, low)[~free].sum(), kinks[free][0], 1 / ridge[free]
        return min(max(centre + ((kinks[free] - centre) @ rates + held - total) / rates.sum(), left), right)

    end = len(breakpoints) - 1
    first = bisect_left(breakpoints, 0.0, 1, end, key=slope)
    last = first if slope(breakpoints[first]) > 0 else bisect_right(breakpoints, 0.0, first, end, key=slope)
    return -np.inf if total >= high.sum() else zero_before(first), zero_before(last)
