"""An optimum, and the check of points that were derived from it."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svmqp.arrays import EPS, Array, Index, Vector
from svmqp.caching import cached_property
from svmqp.deadline import check_time
from svmqp.dual.clipping import typical_size
from svmqp.dual.intercepts import midpoints, residuals_at_best_intercepts
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.resources import batch_size
from svmqp.rounding import UNIT
from svmqp.sensitivity.equations import entry_errors
from svmqp.sensitivity.inexact import sum_rounding

# Shares of the size of the scores, or of the coefficients.
NOISE = 1e-12  # a change of class that would matter less than this is not made
TIE = 1e-8  # a point is taken as optimal if it is so for targets that are this near the true ones


def level_of(dual: DualProblem, coef: Vector) -> float:
    """The size of the scores: that of a typical p, unless C is so small that they cannot reach it."""
    size = typical_size(dual.linear) or math.inf
    return min(size, float(np.abs(coef) @ dual.gram.diagonal[dual.rows])) or min(size, 1.0)


def about_references(dual: DualProblem, distance: Vector) -> tuple[DualProblem, Vector]:
    """Less the p of each group's term with the least `distance`, which b takes up; and those p.

    A residual is then no longer a small difference of p and b, so scores that are far smaller than p keep their digits.
    """
    shifts = np.array([dual.linear[members][distance[members].argmin()] for members in dual.members])
    return replace(dual, linear=dual.linear - dual.by_variable(shifts)), shifts


class Checked(NamedTuple):
    """Points × groups: how far each b must move. Points × terms: how far each condition then fails, and its error."""

    shifts: Array
    violations: Array
    errors: Array


@dataclass(frozen=True, eq=False)
class Optimum:
    """`residual` has the ridge's part. It is within `rounding` of that of these very coefficients."""

    dual: DualProblem
    coef: Vector
    residual: Vector
    rounding: Vector
    level: float

    @classmethod
    def at(cls, dual: DualProblem, point: DualPoint) -> "Optimum":
        coef, level = point.coef, level_of(dual, point.coef)
        scores, rounding = (part[dual.rows] for part in dual.gram.matvec_with_error(dual.by_row(coef)))
        if point.w is not None:
            scores = dual.gram.features.scores(point.w)[0][dual.rows]
        own = dual.ridge * coef
        dual = about_references(dual, np.abs(residuals_at_best_intercepts(dual, scores + dual.linear) + own))[0]
        residual = residuals_at_best_intercepts(dual, scores + dual.linear) + own
        return cls(dual, coef, residual, rounding + 4 * EPS * (np.abs(dual.linear) + np.abs(residual)), level)

    @cached_property
    def is_free(self) -> Array:
        return (self.dual.low < self.coef) & (self.coef < self.dual.high)

    def noise(self, terms: Index) -> tuple[Vector, Vector]:
        """Of their residuals, and of their coefficients."""
        sizes, ranges = np.abs(self.coef), (self.dual.high - self.dual.low)[terms]
        in_coef = NOISE * np.minimum(sizes.max(), ranges) + 4 * EPS * sizes.sum()
        return NOISE * self.level + 4 * np.minimum(self.rounding[terms], TIE * self.level), in_coef

    def nearest(self, count: int) -> Index:
        """So many terms: the free ones, one of each group, and then those whose residuals are nearest 0."""
        distance = np.where(self.is_free, -1.0, np.abs(self.residual))
        for members in self.dual.members:
            distance[np.arange(len(distance))[members][distance[members].argmin()]] = -1
        return np.sort(np.argsort(distance, kind="stable")[:count])

    def snapped(self, terms: Index, coefs: Array) -> Array:
        """Points × terms, within the bounds, and on them wherever only noise would keep them off."""
        low, high, start = self.dual.low[terms], self.dual.high[terms], self.coef[terms]
        near = np.minimum(4 * self.noise(terms)[1], (high - low) / 4)
        snapped = np.where(coefs < low + near, low, np.where(coefs > high - near, high, coefs))
        return np.where(coefs == start, start, snapped)

    def score_changes(self, terms: Index, coefs: Array) -> Array:
        """Afresh, points × all terms, where only these terms have other coefficients."""
        dual, changes = self.dual, coefs - self.coef[terms]
        found, step = np.empty((len(coefs), dual.size)), batch_size(2 * len(terms) + len(terms) * len(coefs) / 128)
        for first in range(0, dual.size, step):
            check_time()
            part = slice(first, first + step)
            found[:, part] = changes @ dual.gram.block(dual.rows[terms], dual.rows[part])
        return found

    def check(self, terms: Index, coefs: Array, moves: Array, ways: tuple[Array, Array]) -> Checked:
        """`moves` are the changes in the scores and the linear terms. `ways` say whether each of `terms` can rise and
        fall, and the others stay as at the optimum.

        At an optimum no residual is negative where c can rise, and none positive where it can fall. That leaves each
        b an interval, whose midpoint is taken.
        """
        dual, changes, residuals = self.dual, coefs - self.coef[terms], moves + self.residual
        residuals[:, terms] += changes * dual.ridge[terms]
        can_rise, can_fall = (np.tile(way, (len(coefs), 1)) for way in (self.coef < dual.high, self.coef > dual.low))
        can_rise[:, terms], can_fall[:, terms] = ways
        lows, highs = np.where(can_rise, residuals, np.inf), np.where(can_fall, residuals, -np.inf)
        shifts, unbalanced = np.zeros((len(coefs), len(dual.totals))), np.zeros(len(coefs))
        for group, members in enumerate(dual.members):
            ends = np.column_stack([highs[:, members].max(axis=1), lows[:, members].min(axis=1)])
            shifts[:, group] = -midpoints(ends)
            lows[:, members] += shifts[:, [group]]
            highs[:, members] += shifts[:, [group]]
            unbalanced += np.abs(changes @ (dual.group[terms] == group))
        # Some moved term must make up what the totals lack.
        lengths, errors = dual.magnitudes, entry_errors(dual.gram)[dual.rows]
        in_sums = sum_rounding(len(terms)) * np.abs(changes) @ lengths[terms]
        in_sums += unbalanced * np.max((changes != 0) * lengths[terms], axis=1, initial=0)
        in_changes = np.column_stack([in_sums, UNIT * np.abs(changes) @ errors[terms]]) @ np.array([lengths, errors])
        return Checked(shifts, np.maximum(highs, -lows), in_changes + self.rounding)
