"""The terms that lie on one coordinate of w, as those of `l1` and of bounds do, read as a penalty on it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svmqp.arrays import Index, Vector, sums_by
from svmqp.dual.problem import DualProblem


@dataclass(frozen=True, eq=False)
class Penalty:
    """g(w) = ½·l2·‖w‖² + l1·‖w‖₁ for lb ≤ w ≤ ub. The `pull` on w is Σ c·x over all the other terms."""

    l1: float
    l2: float
    lb: Vector
    ub: Vector

    def on(self, columns: Index) -> "Penalty":
        return replace(self, lb=self.lb[columns], ub=self.ub[columns])

    def value(self, w: Vector) -> Vector:
        """Of each coordinate."""
        return (self.l2 / 2 * np.abs(w) + self.l1) * np.abs(w)

    def minimiser(self, pull: Vector) -> Vector:
        """The w at which g(w) − pull·w is least. Without l2, a pull that has no minimum counts as l1."""
        if self.l2:
            return np.clip((pull - np.clip(pull, -self.l1, self.l1)) / self.l2, self.lb, self.ub)
        ends = np.where(pull > self.l1, self.ub, np.where(pull < -self.l1, self.lb, 0.0))
        return np.clip(np.where(np.isfinite(ends), ends, 0.0), self.lb, self.ub)

    def largest_scale(self, pull: Vector, error: Vector | float = 0.0) -> float:
        """The factor, up to 1, with which any pull within this error leaves g(w) − pull·w a minimum."""
        if self.l2:
            return 1.0
        up, down = (
            (pull + error).max(where=self.ub == np.inf, initial=0),
            (error - pull).max(where=self.lb == -np.inf, initial=0),
        )
        return float(self.l1 / np.maximum(np.maximum(up, down), self.l1))

    def excess(self, w: Vector, pull: Vector) -> Vector:
        """How steeply g(w) − pull·w can fall along each coordinate. It is negative where a kink holds w."""
        slope = self.l2 * w - pull
        up = np.where(w < self.ub, -slope - np.where(w < 0, -self.l1, self.l1), -np.inf)
        down = np.where(w > self.lb, slope + np.where(w > 0, self.l1, -self.l1), -np.inf)
        return np.maximum(up, down)

    def on_kinks(self, w: Vector, pull: Vector, effects: Vector) -> Vector:
        """w, with each coordinate on a kink that it is nearer to than its multiplier is to letting it go.

        `effects` are those of a unit of each coordinate on f, relative to the size of f.
        """
        w = np.clip(w, self.lb, self.ub)
        for kink in (np.zeros(len(w)), self.lb, self.ub):
            is_kink = np.isfinite(kink) & (self.lb <= kink) & (kink <= self.ub)
            there = np.where(is_kink, kink, w)
            w = np.where(np.abs(w - there) * effects * self.l1 < -self.excess(there, pull), there, w)
        return w


class CoordinateTerms(NamedTuple):
    """Those of a dual, with the coordinate of each."""

    terms: Index
    places: Index

    @classmethod
    def of(cls, dual: DualProblem) -> "CoordinateTerms":
        if dual.gram.features is None or dual.gram.features.coordinates is None:
            return cls(np.empty(0, np.intp), np.empty(0, np.intp))
        coordinates = dual.gram.features.coordinates[dual.rows]
        terms = np.flatnonzero(coordinates >= 0)
        return cls(terms, coordinates[terms])

    def others(self, dual: DualProblem) -> Index:
        return np.delete(np.arange(dual.size), self.terms)

    def penalty(self, dual: DualProblem) -> Penalty:
        """The terms of `l1` are the only ones with finite bounds."""
        caps, kinks = dual.caps[self.terms], 0.0 - dual.linear[self.terms]
        lb, ub = np.full(dual.gram.features.width, -np.inf), np.full(dual.gram.features.width, np.inf)
        lower, upper = np.isinf(dual.high[self.terms]), np.isinf(dual.low[self.terms])
        np.maximum.at(lb, self.places[lower], kinks[lower])
        np.minimum.at(ub, self.places[upper], kinks[upper])
        return Penalty(float(caps.max(where=np.isfinite(caps), initial=0)), float(dual.has_square), lb, ub)

    def coefficients(self, dual: DualProblem, w: Vector, sums: Vector) -> Vector:
        """Those that go with w, and add up to these sums if they can: first that of `l1`, then a bound that w is on."""
        low, high, residual = dual.low[self.terms], dual.high[self.terms], w[self.places] + dual.linear[self.terms]
        coef, is_l1 = np.zeros(len(low)), np.isfinite(high - low)
        own = np.where(residual > 0, low, np.where(residual < 0, high, np.clip(sums[self.places], low, high)))
        coef[is_l1] = own[is_l1]
        rest = (sums - sums_by(self.places, coef, len(w)))[self.places]
        takers = np.flatnonzero(~is_l1 & (residual == 0) & (low <= rest) & (rest <= high))
        takers = takers[np.unique(self.places[takers], return_index=True)[1]]
        coef[takers] = rest[takers]
        return coef
