"""α, its classes and the slack: for each training row, or for each term of a loss that is stated by terms."""

from typing import NamedTuple

import numpy as np

from svmqp.arrays import Array, Index, Vector, frozen, sums_by
from svmqp.dual.multiclass import ClassLayout
from svmqp.dual.problem import DualProblem


class ByRow(NamedTuple):
    alpha: Vector
    beta: Vector
    slack: Vector
    classes: list[Index]  # zero, free, bound and ignored


def multipliers_of(stated: DualProblem, n: int, coef: Vector, snapped: Vector, slack: Vector) -> ByRow:
    """From values for every stated term. `snapped` is `coef` with each on the bound that it is taken to be on."""
    sources = stated._sources
    count = stated.size if sources is None else sources.losses
    by_term = sources is not None and sources.by_term
    owners, size = (np.arange(count), count) if by_term else (stated.rows[:count], n)
    gains = np.abs(sources.gains[:count]) if by_term else 1.0

    def added(values: Vector) -> Vector:
        return sums_by(owners, values[:count], size)

    alpha, signed, high, low = np.abs(added(coef)), added(snapped), added(stated.high), added(stated.low)
    caps = np.where((high <= 0) | ((signed < 0) & (low < 0)), -low, high) + 0.0  # on the side where the coefficient is
    used, zero, on_bound = caps > 0, signed == 0, (signed >= high) | (signed <= low)
    kinds = used & zero, used & ~zero & ~on_bound, used & ~zero & on_bound, ~used
    has_ridge = stated.ridge[:count] > 0 if by_term else stated.has_ridge
    beta = np.where(has_ridge & np.isinf(caps), 0.0, caps - alpha)
    classes = [frozen(np.flatnonzero(kind)) for kind in kinds]
    return ByRow(frozen(alpha / gains), frozen(beta / gains), frozen(added(slack) * gains), classes)


def term_slack(stated: DualProblem, values: Vector, levels: Vector | float, scale: float) -> Vector:
    """Of every stated term, those of weight 0 too. `values` are f, and `levels` the terms' intercepts less b."""
    hard = stated.hard
    if len(hard) == np.count_nonzero(stated.caps) and stated.sides[hard].all():
        return np.zeros(stated.size)
    residual = values[stated.rows] + (levels - stated.targets) / scale + stated.linear / scale
    signs = stated.sides if stated.slack_signs is None else np.where(stated.caps > 0, stated.sides, stated.slack_signs)
    slack = np.where(signs, np.maximum(-signs * residual, 0), np.abs(residual) * (stated.caps > 0))
    slack[hard[np.isinf(np.where(residual[hard] < 0, stated.high[hard], stated.low[hard]))]] = 0
    return slack


def class_multipliers(layout: ClassLayout, coef: Vector, is_zero: Array, is_high: Array, values: Array) -> ByRow:
    """With all classes in one. Term i·K + k is classed by itself, unless its row shares a bound."""
    is_own, caps = layout.is_own, layout.caps[:, None]
    coef, is_zero, is_high = coef.reshape(is_own.shape), is_zero.reshape(is_own.shape), is_high.reshape(is_own.shape)
    alpha, slack = (
        np.where(is_own, 0.0, coef),
        np.where(is_own, 0.0, np.maximum(1 + values - values[is_own][:, None], 0)),
    )
    if layout.is_shared:
        zero, bound, used, listed = (is_zero | is_own).all(axis=1), is_zero[is_own], layout.caps > 0, np.ones(1, bool)
        beta, slack = coef[is_own], slack.max(axis=1)
    else:
        zero, bound, used, listed = is_zero, is_high, caps > 0, ~is_own
        beta, slack = np.where(is_own, 0.0, caps - alpha), slack.sum(axis=1)
    kinds = used & zero, used & ~zero & ~bound, used & ~zero & bound, ~used
    return ByRow(frozen(alpha), frozen(beta), frozen(slack), [frozen(np.flatnonzero(kind & listed)) for kind in kinds])
