"""From a point near the optimum to one that meets its conditions to rounding.

Once it is known which terms are free and which coordinates are off their kinks, the conditions are linear equations.
They need not have one solution, so the nearest is taken (Mehrotra and Ye, 1993), by proximal steps with one factor.
"""

import numpy as np

from svmqp.arrays import EPS, Array, Vector
from svmqp.dual.penalty import CoordinateTerms
from svmqp.solvers.columns.interior import typical_coefficient
from svmqp.solvers.columns.lasso import Lasso, LassoPoint
from svmqp.solvers.columns.system import NewtonSystem

PROXIMAL = 1e-5  # a step leaves about this share of the error, over the least singular value of the scaled equations
MOST_STEPS, MOST_GUESSES = 12, 8
ROUNDING = 256 * EPS  # of the terms of a sum
CLEARLY_INSIDE = 1e-6  # of the typical coefficient, for a point that has no w to compare it with


def finished(point: LassoPoint) -> LassoPoint | None:
    """None if the point does not show the classes of the optimum."""
    lasso, losses, penalty = point.lasso, point.lasso.losses, point.lasso.penalty
    x, coef = point.snapped().x, point.coef
    size = float(np.abs(coef).mean(where=coef != 0)) if coef.any() else typical_coefficient(lasso)
    gradient, reach = point.residual + losses.ridge * coef, np.minimum(losses.high - losses.low, size)
    bound = np.where(gradient > 0, losses.low, losses.high)
    coef = np.where(np.abs(coef - bound) * lasso.level < np.abs(gradient) * reach, bound, coef)
    free, w = (losses.low < coef) & (coef < losses.high), x[: lasso.width]
    signs = np.sign(w) * ((penalty.lb < w) & (w < penalty.ub))
    for _ in range(MOST_GUESSES):
        x, coef = _levelled(lasso, x, coef, free, signs, size)
        w, gram = x[: lasso.width], losses.gram.features
        pull, residual = lasso.design.combine(coef), lasso.design.times(x) + losses.linear
        gradient, in_total = residual + losses.ridge * coef, np.abs(pull[lasso.width : -1]).max(initial=0)
        in_f = ROUNDING * (gram.absolute_scores(np.abs(w))[losses.rows] + np.abs(x[lasso.width :]).max() + lasso.level)
        in_pull = ROUNDING * (gram.absolute_combination(losses.by_row(np.abs(coef))) + penalty.l1)
        excess, pull = penalty.excess(w, pull[: lasso.width]), pull[: lasso.width]

        crossed = (w * signs < 0) | (w < penalty.lb) | (w > penalty.ub)
        leaving = (coef < losses.low) | (coef > losses.high)
        entering = ~free & (((gradient > in_f) & (coef > losses.low)) | ((gradient < -in_f) & (coef < losses.high)))
        drawn = (signs == 0) & (excess > in_pull)
        if not (crossed.any() or leaving.any() or entering.any() or drawn.any()):
            is_level = (np.abs(gradient) <= in_f)[free].all() and (excess <= in_pull).all()
            is_exact = is_level and in_total <= ROUNDING * np.abs(coef).sum()
            return LassoPoint(lasso, x, coef, residual, pull) if is_exact else None
        x[: lasso.width] = np.clip(np.where(w * signs < 0, 0.0, w), penalty.lb, penalty.ub)
        coef, free = np.clip(coef, losses.low, losses.high), (free & ~leaving) | entering
        signs = np.where(crossed, 0.0, np.where(drawn, np.sign(np.where(w == 0, pull, w)), signs))
    return None


def implied_w(lasso: Lasso, coef: Vector) -> Vector:
    """The least w that levels the residuals of the free terms, for coefficients of the whole dual that came alone."""
    assert lasso.whole is not None
    whole, (terms, places), size = lasso.whole, CoordinateTerms.of(lasso.whole), typical_coefficient(lasso)
    inside, w = np.minimum(coef - whole.low, whole.high - coef), np.zeros(lasso.design.length)
    holds = inside[terms] > CLEARLY_INSIDE * lasso.penalty.l1
    w[places[holds]] = -whole.linear[terms[holds]]
    if not coef[CoordinateTerms.of(whole).others(whole)].any():
        return np.clip(0.0, lasso.penalty.lb, lasso.penalty.ub)
    columns, own = np.delete(np.arange(lasso.width), places[holds]), lasso.of_losses(coef)
    rates = (lasso.of_losses(inside) > CLEARLY_INSIDE * min(size, np.abs(own).max())).astype(float)
    part = lasso.on(columns)
    system = NewtonSystem(part.design, rates, PROXIMAL**2 * _squares(part))
    for _ in range(MOST_STEPS):
        gradient = lasso.design.times(w) + lasso.losses.linear + lasso.losses.ridge * own
        w[lasso.places(columns)] += system.solve(np.zeros(part.design.length), gradient)[0]
    return np.clip(w[: lasso.width], lasso.penalty.lb, lasso.penalty.ub)


def _levelled(lasso: Lasso, x: Vector, coef: Vector, free: Array, signs: Vector, size: float) -> tuple[Vector, Vector]:
    """With no gradient on the free terms, nor on b and the coordinates that have a sign."""
    columns, losses, penalty = np.flatnonzero(signs), lasso.losses, lasso.penalty
    part, places, moving = lasso.on(columns), lasso.places(columns), x[lasso.places(columns)]
    held = x.copy()
    held[places] = 0
    linear = losses.linear + lasso.design.times(held) if held.any() else losses.linear
    l1, l2 = (
        np.pad(values, (0, len(places) - len(columns)))
        for values in (penalty.l1 * signs[columns], np.full(len(columns), penalty.l2))
    )
    rates = free / np.maximum(losses.ridge, PROXIMAL * lasso.level / size)
    proximal = PROXIMAL * size / lasso.level * _squares(part) * (PROXIMAL if losses.ridge[free].all() else 1)
    system, before = NewtonSystem(part.design, rates, np.maximum(l2, proximal)), np.inf
    for _ in range(MOST_STEPS):
        gradient = part.design.times(moving) + linear + losses.ridge * coef
        mismatch = part.design.combine(coef) - l1 - l2 * moving
        step, change = system.solve(mismatch, gradient)
        moving, coef = moving + step, coef + change
        length = max(np.abs(part.design.times(step)).max() / lasso.level, np.abs(change).max() / size)
        if not EPS < length < before:
            break
        before = length
    held[places] = moving
    return held, coef


def _squares(lasso: Lasso) -> Vector:
    """The square of the size of each entry of x's column."""
    return np.append(np.where(lasso.sizes > 0, lasso.sizes, 1.0), np.ones(lasso.design.groups + 1)) ** 2
