"""α, its classes and the slack: for each training row, or for each term of a loss that is stated by terms."""

from typing import NamedTuple

import numpy as np

from svmqp.arrays import Index, Vector, frozen, sums_by
from svmqp.dual.presolve import Presolved


class Entries(NamedTuple):
    alpha: Vector
    beta: Vector
    slack: Vector
    classes: list[Index]  # zero, free, bound and ignored


def entries(presolved: Presolved, n: int, coef: Vector, snapped: Vector, slack: Vector) -> Entries:
    """`snapped` is `coef` with each term on the bound that it is taken to be on. `slack` is of every stated term."""
    stated, dual, sources = presolved.stated, presolved.dual, presolved.stated._sources
    count = stated.size if sources is None else sources.losses
    by_term = sources is not None and sources.by_term
    owners, size = (np.arange(count), count) if by_term else (stated.rows[:count], n)
    gains = np.abs(sources.gains[:count]) if by_term else 1.0

    def added(values: Vector) -> Vector:
        return presolved.by_row(values) if sources is None else sums_by(owners, presolved.by_term(values)[:count], size)

    alpha, signed, high, low = np.abs(added(coef)), added(snapped), added(dual.high), added(dual.low)
    caps = np.where((high <= 0) | ((signed < 0) & (low < 0)), -low, high) + 0.0  # on the side where the coefficient is
    used, zero, on_bound = caps > 0, signed == 0, (signed >= high) | (signed <= low)
    kinds = used & zero, used & ~zero & ~on_bound, used & ~zero & on_bound, ~used
    has_ridge = stated.ridge[:count] > 0 if by_term else dual.has_ridge
    beta = np.where(has_ridge & np.isinf(caps), 0.0, caps - alpha)
    slack = sums_by(owners, slack[:count], size) * gains
    classes = [frozen(np.flatnonzero(kind)) for kind in kinds]
    return Entries(frozen(alpha / gains), frozen(beta / gains), frozen(slack), classes)


def term_slack(presolved: Presolved, values: Vector, levels: Vector | float, scale: float) -> Vector:
    """Of every stated term, those of weight 0 too. `values` are f, and `levels` the terms' intercepts less b."""
    stated, dual = presolved.stated, presolved.dual
    if len(dual.hard) == dual.size and dual.sides.all():
        return np.zeros(stated.size)
    residual = values[stated.rows] + (levels - stated.targets) / scale + stated.linear / scale
    signs = stated.sides if stated.slack_signs is None else np.where(stated.caps > 0, stated.sides, stated.slack_signs)
    slack = np.where(signs, np.maximum(-signs * residual, 0), np.abs(residual) * (stated.caps > 0))
    hard = stated.hard
    slack[hard[np.isinf(np.where(residual[hard] < 0, stated.high[hard], stated.low[hard]))]] = 0
    return slack
