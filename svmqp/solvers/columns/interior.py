"""Mehrotra's interior-point method, for losses with kinks. Neither the scale of a column nor a tie slows it.

Every term has a multiplier s ≥ 0 for each finite bound of its c, and each product of s with the distance from that
bound is driven to 0. The penalty and the bounds on w are terms too, which only add to the Newton system's diagonal.
"""

from collections.abc import Iterator

import numpy as np

from svmqp.arrays import Array, Index, Vector, sums_by
from svmqp.dual.penalty import Penalty
from svmqp.solvers.columns.lasso import Lasso
from svmqp.solvers.columns.system import NewtonSystem

MOST_ITERATIONS = 150  # twenty are usual
TO_BOUNDARY = 0.995  # of the longest step
EQUALITY_RIDGE = 1e-9  # in the Newton system alone, relative to the size of f over that of c
SIDES = np.array([[1.0], [-1.0]])  # how the distances from the lower and the upper bound change with c


def interior_iterates(lasso: Lasso) -> Iterator[tuple[Vector, Vector, float]]:
    """x, the coefficients of the losses, and the sum of the products."""
    search = _Search(lasso)
    for _ in range(MOST_ITERATIONS):
        if not search.step():
            return
        yield search.x, search.coef[: lasso.losses.size], float(np.sum(search.slack * search.distance))


class _Search:
    """`slack` and `distance` are sides × terms. Where a side has no bound they are 0 and 1."""

    def __init__(self, lasso: Lasso) -> None:
        losses, self.design, self.count = lasso.losses, lasso.design, lasso.losses.size
        self.places, *own = _penalty_terms(lasso.penalty)
        self.linear, low, high = map(np.append, (losses.linear, losses.low, losses.high), own)
        self.ridge = np.append(losses.ridge, np.zeros(len(self.places)))
        self.l2 = lasso.penalty.l2 * (np.arange(self.design.length) < lasso.width)
        self.is_fixed = low == high
        self.is_bounded = np.isfinite([low, high]) & ~self.is_fixed

        size, sizes = typical_coefficient(lasso), lasso.sizes[self.places]
        spans = np.append(np.full(self.count, size), lasso.penalty.l1 + size * sizes)
        spans[: self.count] = np.where(losses.ridge > 0, np.minimum(size, lasso.level / losses.ridge), size)
        inside = np.where(self.is_bounded[0], low + spans, np.where(self.is_bounded[1], high - spans, 0.0))
        self.coef = np.where(np.isfinite(high - low), (low + high) / 2, inside)
        self.distance = np.where(self.is_bounded, [self.coef - low, high - self.coef], 1.0)
        self.slack = self.is_bounded * (lasso.level * size / self.distance)
        self.x = np.zeros(self.design.length)
        is_equality = ~self.is_bounded.any(axis=0) & (self.ridge == 0)
        self.softening = is_equality * (EQUALITY_RIDGE * lasso.level * size / spans**2)

    def step(self) -> bool:
        """False if it could not be taken."""
        curvature = self.ridge + (self.slack / self.distance).sum(axis=0) + self.softening
        rates = np.where(self.is_fixed, 0.0, 1 / curvature)
        diagonal = self.l2 + sums_by(self.places, rates[self.count :], len(self.x))
        if not (np.isfinite(rates).all() and np.isfinite(diagonal).all()):
            return False
        system = NewtonSystem(self.design, rates[: self.count], diagonal)
        gradient = self._times(self.x) + self.linear + self.ridge * self.coef
        mismatch = self._combine(self.coef) - self.l2 * self.x

        def direction(targets: Array) -> tuple[Vector, Vector, Array]:
            """Towards these products."""
            residual = gradient - (SIDES * targets / self.distance).sum(axis=0)
            own, pushes = slice(self.count, None), rates * residual
            dx, dc = system.solve(mismatch - sums_by(self.places, pushes[own], len(mismatch)), residual[: self.count])
            dc = np.append(dc, -rates[own] * dx[self.places] - pushes[own])
            return dx, dc, (targets - self.slack * SIDES * dc) / self.distance - self.slack

        _, dc, ds = direction(np.zeros_like(self.slack))
        length, total = self._longest(dc, ds), np.sum(self.slack * self.distance)
        reached = np.sum((self.slack + length * ds) * (self.distance + length * SIDES * dc))
        mean = (reached / total) ** 3 * total / self.is_bounded.sum() if total else 0.0
        dx, dc, ds = direction(self.is_bounded * (mean - length * ds * SIDES * dc))
        length = min(TO_BOUNDARY * self._longest(dc, ds, 2.0), 1.0)
        if not (length > 0 and np.isfinite(dx).all() and np.isfinite(dc).all()):
            return False
        self.x, self.coef = self.x + length * dx, self.coef + length * dc
        self.slack, self.distance = self.slack + length * ds, self.distance + length * self.is_bounded * SIDES * dc
        return True

    def _longest(self, dc: Vector, ds: Array, most: float = 1.0) -> float:
        in_distance = (-SIDES * dc / self.distance).max(where=self.is_bounded, initial=1 / most)
        return float(1 / (-ds / self.slack).max(where=self.is_bounded, initial=in_distance))

    def _times(self, x: Vector) -> Vector:
        return np.append(self.design.times(x), x[self.places])

    def _combine(self, coef: Vector) -> Vector:
        sums = self.design.combine(coef[: self.count]) + sums_by(self.places, coef[self.count :], len(self.x))
        sums[-1] = 0
        return sums


def typical_coefficient(lasso: Lasso) -> float:
    """The mean bound of the losses, or what their ridge allows; and for hard terms alone, what balances l1."""
    losses = lasso.losses
    with np.errstate(divide="ignore"):
        sizes = np.minimum(losses.caps, lasso.level / losses.ridge)
    if np.isfinite(sizes).any():
        return float(sizes.mean(where=np.isfinite(sizes)))
    size = float(lasso.sizes.mean()) or 1.0
    return (lasso.penalty.l1 + lasso.penalty.l2 * lasso.level / size) / size


def _penalty_terms(penalty: Penalty) -> tuple[Index, Vector, Vector, Vector]:
    """The coordinate, p and the bounds of each. Where its bounds give w a sign, the term of l1 is fixed."""
    l1, lb, ub = penalty.l1, penalty.lb, penalty.ub
    lower, upper = np.flatnonzero(lb > -np.inf), np.flatnonzero((ub < np.inf) & (lb < ub))
    return (
        np.concatenate([np.arange(len(lb)), lower, upper]),
        np.concatenate([np.zeros(len(lb)), -lb[lower], -ub[upper]]),
        np.concatenate(
            [
                np.where((ub <= 0) & (lb < 0), l1, -l1),
                np.where(lb == ub, -np.inf, 0.0)[lower],
                np.full(len(upper), -np.inf),
            ]
        ),
        np.concatenate([np.where(lb >= 0, -l1, l1), np.full(len(lower), np.inf), np.zeros(len(upper))]),
    )
