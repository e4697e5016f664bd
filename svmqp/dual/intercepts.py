"""The primal side of a `DualProblem`: the loss of each residual, and the multipliers that minimise their sum."""

import numpy as np

from svmqp.arrays import EPS, Array, Vector
from svmqp.dual.problem import DualProblem


def optimal_intercepts(dual: DualProblem, values: Vector) -> Array:
    """For each group, both ends of the interval of b that minimises Σ losses(values + b) + total·b."""
    intervals = np.empty((len(dual.totals), 2))
    for g, members in enumerate(dual.members):
        parts = -values[members], dual.low[members], dual.high[members], dual.totals[g]
        intervals[g] = _root(*parts, dual.ridge[members]) if dual.has_ridge else _quantile(*parts)
    return intervals


def midpoints(intervals: Array) -> Vector:
    """The midpoint of each interval, or its finite end."""
    finite = np.isfinite(intervals)
    return np.where(finite, intervals, 0).sum(axis=1) / np.maximum(finite.sum(axis=1), 1)


def residuals_at_best_intercepts(dual: DualProblem, values: Vector) -> Vector:
    """values + b for the best b."""
    return values + dual.by_variable(midpoints(optimal_intercepts(dual, values)))


def _quantile(kinks: Vector, low: Vector, high: Vector, total: float) -> tuple[float, float]:
    """The sum is piecewise linear. Its slope starts at total − Σ high and rises by high − low at each kink."""
    widths = high - low
    if np.isinf(widths).any():  # constraints: where they conflict, the b that violates both sides equally
        least, most = kinks[np.isinf(high)].max(initial=-np.inf), kinks[np.isinf(low)].min(initial=np.inf)
        if least > most:
            return (least + most) / 2, (least + most) / 2
        return (least if total >= 0 else most), (most if total <= 0 else least)
    fall, rise = high.sum() - total, total - low.sum()
    if rise < fall:  # count from the nearer end, where the sums are small
        least, most = _quantile(-kinks, -high, -low, -total)
        return -most, -least
    flat = 8 * EPS * (abs(fall) + abs(total))
    if widths.min() == widths.max() > 0:
        places = [int(np.ceil((fall - flat) / widths[0])) - 1, int((fall + flat) // widths[0])]
        ordered = np.partition(kinks, np.clip(places, 0, len(kinks) - 1))
    else:
        order = np.argsort(kinks)
        slopes, ordered = np.cumsum(widths[order], dtype=np.longdouble) - fall, kinks[order]
        places = [int(np.searchsorted(slopes, -flat)), int(np.searchsorted(slopes, flat, "right"))]
    least, most = (ordered[max(place, 0)] if place < len(kinks) else np.inf for place in places)
    return (-np.inf if fall <= flat else least), most


def _root(kinks: Vector, low: Vector, high: Vector, total: float, ridge: Vector) -> tuple[float, float]:
    """The slope total − Σ clip((kink − b) / ridge) rises continuously; one-sided bounds bend it at the kinks."""
    above, below = high > 0, low < 0
    least, most = kinks[above].max(initial=-np.inf), kinks[below].min(initial=np.inf)
    if least <= most and total == 0:
        return least, most
    order = np.argsort(kinks)
    centre = kinks[order[len(order) // 2]]
    kinks, up, down = kinks[order] - centre, (above / ridge)[order], (below / ridge)[order]

    def active(values: Vector) -> Vector:
        """Σ values / ridge over the terms with a loss, for b in each gap between kinks."""
        return np.append(np.cumsum((up * values)[::-1])[::-1], 0) + np.append(0, np.cumsum(down * values))

    weight, moment = active(np.ones(len(kinks))), active(kinks)
    gap = int(np.searchsorted(total + weight[1:] * kinks - moment[1:], 0))
    intercepts = (moment[gap] - total) / weight[gap] if weight[gap] else kinks[min(gap, len(kinks) - 1)]
    return centre + intercepts, centre + intercepts
