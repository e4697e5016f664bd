"""A primal point to go with the first coefficients."""

from dataclasses import replace

import numpy as np

from svmqp.arrays import Vector
from svmqp.dual.intercepts import midpoints, optimal_intercepts
from svmqp.dual.problem import DualProblem
from svmqp.solvers.linear.design import Design
from svmqp.solvers.linear.iterate import Iterate


def first_iterate(dual: DualProblem, design: Design, coef: Vector) -> Iterate:
    """Coefficients scaled from another C give w the right direction but not the right length, so that is fitted too."""
    if not coef.any():
        return Iterate.at(dual, design, coef, np.zeros(design.length))
    point = Iterate.at(dual, design, coef, np.zeros(design.length), own_w=False)
    if dual.totals.any() and (spread := _spread(point)).objective < point.objective:
        return _scaled(spread, 0.0)
    return min((_scaled(point, gain) for gain in (1.0, _fitted_gain(point), 0.0)), key=lambda other: other.gap)


def _spread(point: Iterate) -> Iterate:
    """Each total shared out in proportion to the bounds, which is nearer the optimum than a crude fill."""
    dual = point.dual
    ends = dual.low + dual.high
    coef = ends * dual.by_variable(dual.totals / (dual.equalities() @ ends))
    if not ((dual.low <= coef) & (coef <= dual.high)).all():
        return point
    return Iterate.at(dual, point.design, coef, point.x, own_w=False)


def _fitted_gain(point: Iterate) -> float:
    """The multiple of w that brings the residuals of the free variables nearest to 0."""
    dual, free = point.dual, np.flatnonzero(point.free)
    columns = np.column_stack([point.r[free] - dual.linear[free], dual.equalities().T[free]])
    return float(np.linalg.lstsq(columns, -dual.linear[free] - dual.ridge[free] * point.coef[free])[0][0])


def _scaled(point: Iterate, gain: float) -> Iterate:
    """gain·w, with the b that suits it."""
    dual, d, free = point.dual, point.design.gram.width, np.flatnonzero(point.free)
    values, x = gain * (point.r - dual.linear) + dual.linear, gain * point.x
    A = dual.equalities()[:, free]
    if A.any(axis=1).all():
        intercepts = -A @ (values[free] + dual.ridge[free] * point.coef[free]) / A.sum(axis=1)
    else:
        intercepts = midpoints(optimal_intercepts(dual, values))
    mismatch = point.mismatch + (x - point.x)
    x[d : d + len(intercepts)] = intercepts
    return replace(point, x=x, r=values + dual.by_variable(intercepts), mismatch=mismatch)
