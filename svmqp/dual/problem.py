"""The dual of every problem in one form, which the native solvers and the post-processor share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from svmqp.arrays import EPS, Array, Index, Vector, exact_sum, sums_by
from svmqp.engine.gram import Gram


@dataclass(frozen=True, eq=False)
class DualPoint:
    """The coefficients c. With explicit features `w` may be an unknown of its own, more accurate than Zᵀc."""

    coef: Vector
    w: Vector | None = None
    exact: bool = False  # the optimality conditions hold to rounding


@dataclass(frozen=True, eq=False)
class DualProblem:
    """min ½cᵀ(K[rows, rows] + diag(ridge))c + pᵀc with low ≤ c ≤ high, and Σc = totals[g] over each group g.

    With the multipliers b the residual is gradient + b[group]. At the optimum it is ≥ 0 where c = low, ≤ 0 where
    c = high, and 0 between. With no totals there is no equality, and `group` is all 0.
    """

    gram: Gram
    rows: Index
    linear: Vector
    low: Vector
    high: Vector
    ridge: Vector
    group: Index
    totals: Vector

    @property
    def size(self) -> int:
        return len(self.rows)

    @cached_property
    def members(self) -> list[Any]:
        """An index for each group."""
        if len(self.totals) == 1:
            return [slice(None)]
        return [np.flatnonzero(self.group == g) for g in range(len(self.totals))]

    @cached_property
    def has_ridge(self) -> bool:
        return bool(self.ridge.any())

    def by_row(self, coef: Vector) -> Vector:
        """The coefficient of each row of the Gram matrix."""
        return sums_by(self.rows, coef, self.gram.size)

    def by_variable(self, intercepts: Vector) -> Vector | float:
        """b[group]"""
        return intercepts[self.group] if len(intercepts) > 1 else float(intercepts[0]) if len(intercepts) else 0.0

    def hessian(self, chosen: Index, dtype: Any = np.float64) -> Array:
        H = self.gram.block(self.rows[chosen], self.rows[chosen], dtype)
        if self.has_ridge:
            H[np.diag_indices_from(H)] += self.ridge[chosen]
        return H

    def part(self, chosen: Index) -> "DualProblem":
        """These variables alone, with the totals unchanged."""
        names = "rows", "linear", "low", "high", "ridge", "group"
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})

    def equality_residual(self, coef: Vector) -> Vector:
        """totals − Σc for each group, correctly rounded."""
        parts = (coef[members] for members in self.members)
        return np.array([-exact_sum(np.append(v, -t)) for t, v in zip(self.totals, parts, strict=True)])

    def make_feasible(self, coef: Vector) -> Vector:
        """A feasible point near `coef`. Variables on a bound stay there if the others can mend the totals."""
        coef = np.clip(coef, self.low, self.high)
        for total, members in zip(self.totals, self.members, strict=True):
            coef[members] = _with_total(coef[members], self.low[members], self.high[members], total)
        return coef


def _with_total(coef: Vector, low: Vector, high: Vector, total: float) -> Vector:
    for _ in range(4):  # a pass leaves its own rounding, which is large if the coefficients shrank a lot
        short = total - coef.sum()
        if abs(short) <= 4 * EPS * np.abs(coef).sum():
            break
        target = high if short > 0 else low
        room = np.abs(target - coef)
        inside = np.minimum(coef - low, high - coef)
        if inside.sum() >= 2 * abs(short):
            coef = coef + short * (inside / inside.sum())
        else:
            order = np.lexsort((coef == 0, inside == 0))  # free variables first, then those in use
            before = np.concatenate([[0.0], np.cumsum(room[order])[:-1]])
            share = np.empty(len(coef))
            share[order] = np.maximum(abs(short) - before, 0)
            coef = np.where(share >= room, target, coef + np.copysign(share, short))
    return np.clip(coef, low, high)
