"""A primal point to go with the first coefficients."""

from dataclasses import replace

import numpy as np

from svmqp.arrays import Vector
from svmqp.dual.intercepts import best_multipliers, middles
from svmqp.dual.problem import Box
from svmqp.solvers.linear.design import Design
from svmqp.solvers.linear.iterate import Iterate


def first_iterate(box: Box, design: Design, coef: Vector) -> Iterate:
    """Coefficients scaled from another C give w the right direction but not the right length, so that is fitted too."""
    if not coef.any():
        return Iterate.at(box, design, coef, np.zeros(design.length))
    point = Iterate.at(box, design, coef, np.zeros(design.length), own_w=False)
    if box.totals.any() and (spread := _spread(point)).objective < point.objective:
        return _scaled(spread, 0.0)
    return min((_scaled(point, gain) for gain in (1.0, _fitted_gain(point), 0.0)), key=lambda other: other.gap)


def _spread(point: Iterate) -> Iterate:
    """Each total shared out in proportion to the bounds, which is nearer the optimum than a crude fill."""
    box = point.box
    ends = box.low + box.high
    coef = ends * box.by_variable(box.totals / np.bincount(box.group, ends))
    if not ((box.low <= coef) & (coef <= box.high)).all():
        return point
    return Iterate.at(box, point.design, coef, point.x, own_w=False)


def _fitted_gain(point: Iterate) -> float:
    """The multiple of w that brings the residuals of the free variables nearest to 0."""
    box, free = point.box, np.flatnonzero(point.free)
    columns = np.column_stack([point.r[free] - box.p[free], box.group[free, None] == np.arange(len(box.totals))])
    return float(np.linalg.lstsq(columns, -box.p[free] - box.ridge[free] * point.coef[free])[0][0])


def _scaled(point: Iterate, gain: float) -> Iterate:
    """gain·w, with the ν that suits it."""
    box, d, free = point.box, point.design.gram.width, np.flatnonzero(point.free)
    values, x = gain * (point.r - box.p) + box.p, gain * point.x
    counts = np.bincount(box.group[free], minlength=len(box.totals))
    if not len(box.totals):
        nu = np.empty(0)
    elif counts.all():
        nu = -np.bincount(box.group[free], values[free] + box.ridge[free] * point.coef[free]) / counts
    else:
        nu = middles(best_multipliers(box, values))
    mismatch = point.mismatch + (x - point.x)
    x[d : d + len(nu)] = nu
    return replace(point, x=x, r=values + box.by_variable(nu), mismatch=mismatch)
