"""A linear problem with `l1` as its losses and its penalty, which can be cut down to some of its columns."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from svmqp.arrays import Data, Index, Vector, dot
from svmqp.caching import cached_property
from svmqp.dual.intercepts import midpoints, optimal_intercepts
from svmqp.dual.penalty import CoordinateTerms, Penalty
from svmqp.dual.problem import DualProblem
from svmqp.gram.features import FeatureGram
from svmqp.gram.rows import dense_above
from svmqp.rounding import TINY
from svmqp.solvers.linear.design import Design

FEWEST_COLUMNS = 150  # a working set of fewer is no faster
NEARLY = 1 - 1e-4


@dataclass(frozen=True, eq=False)
class Lasso:
    """min Σ loss(a·x + p) + penalty(w) over x = (w, b), which is laid out as a `Design` has it."""

    losses: DualProblem
    penalty: Penalty
    whole: DualProblem | None = None  # with the terms of the penalty too

    @classmethod
    def of(cls, dual: DualProblem) -> "Lasso":
        coordinates = CoordinateTerms.of(dual)
        return cls(dual.part(coordinates.others(dual)), coordinates.penalty(dual), dual)

    @property
    def width(self) -> int:
        return len(self.penalty.lb)

    @cached_property
    def design(self) -> Design:
        return Design.of(self.losses)

    @cached_property
    def sizes(self) -> Vector:
        """The largest entry of each column."""
        return self.losses.gram.features.column_sizes

    @cached_property
    def level(self) -> float:
        """The size of f."""
        return float(np.abs(self.losses.linear).max()) or 1.0

    def on(self, columns: Index) -> "Lasso":
        """With w = 0 elsewhere."""
        Z, rows = self._by_column
        Z = dense_above(Z[:, columns])
        gram = FeatureGram(Z.tocsr() if sparse.issparse(Z) else np.ascontiguousarray(Z))
        return Lasso(self.losses.on_gram(gram, rows, self.losses.linear), self.penalty.on(columns))

    def places(self, columns: Index) -> Index:
        """In x, of these columns and of what follows w."""
        return np.append(columns, np.arange(self.width, self.design.length))

    def widened(self, x: Vector, columns: Index) -> Vector:
        out = np.zeros(self.design.length)
        out[self.places(columns)] = x
        return out

    def at(self, x: Vector, coef: Vector, residual: Vector) -> "LassoPoint":
        coef = self.losses.make_feasible(coef)
        return LassoPoint(self, x, coef, residual, self.design.combine(coef)[: self.width])

    def starting_at(self, w: Vector, coef: Vector) -> "LassoPoint":
        """With the b that suits this w."""
        losses, x = self.losses, np.zeros(self.design.length)
        x[: self.width] = np.clip(w, self.penalty.lb, self.penalty.ub)
        values = self.design.times(x) + losses.linear if x.any() else losses.linear
        x[self.width : -1] = midpoints(optimal_intercepts(losses, values))
        return self.at(x, coef, values + losses.by_variable(x[self.width : -1]))

    def working_set(self, point: "LassoPoint", kept: Index, more: int) -> Index:
        """Those columns, and so many of the others as are nearest to entering."""
        distance = -self.penalty.excess(point.w, point.pull) / (self._lengths + TINY)
        distance[kept] = -np.inf
        count = min(max(len(kept) + more, FEWEST_COLUMNS), self.width)
        return np.sort(np.argpartition(distance, count - 1)[:count])

    def of_losses(self, coef: Vector) -> Vector:
        """From a coefficient for each term of the whole dual."""
        assert self.whole is not None
        return np.delete(coef, CoordinateTerms.of(self.whole).terms)

    def of_all_terms(self, point: "LassoPoint") -> Vector:
        """The coefficients of the whole dual."""
        assert self.whole is not None
        coordinates, coef = CoordinateTerms.of(self.whole), np.empty(self.whole.size)
        w = point.on_kinks
        if self.penalty.l2:  # the pull gives w, but in a huge column its excess over l1 is lost in rounding
            implied, is_level = self.penalty.minimiser(point.pull), abs(point.pull) > NEARLY * self.penalty.l1
            w = np.where((implied == 0) & is_level & (point.gap < 1 - NEARLY), w, implied)
        coef[coordinates.terms] = coordinates.coefficients(self.whole, w, self.penalty.l2 * w - point.pull)
        coef[coordinates.others(self.whole)] = point.coef
        return coef

    @cached_property
    def _by_column(self) -> tuple[Data, Index]:
        """The rows that the losses lie on, and that of each term."""
        used = np.bincount(self.losses.rows, minlength=self.losses.gram.size) > 0
        Z = self.losses.gram.features.Z[np.flatnonzero(used)]
        return Z.tocsc() if sparse.issparse(Z) else Z, (np.cumsum(used) - 1)[self.losses.rows]

    @cached_property
    def _lengths(self) -> Vector:
        Z = self._by_column[0]
        if not sparse.issparse(Z):
            return np.sqrt(np.einsum("ij,ij->j", Z, Z))
        return np.sqrt(sparse.csr_array((Z.data**2, Z.indices, Z.indptr), Z.shape[::-1]) @ np.ones(Z.shape[0]))


@dataclass(frozen=True, eq=False)
class LassoPoint:
    """x with its residuals, and feasible coefficients of the losses with their pull on w."""

    lasso: Lasso
    x: Vector
    coef: Vector
    residual: Vector
    pull: Vector

    @property
    def w(self) -> Vector:
        return self.x[: self.lasso.width]

    @cached_property
    def on_kinks(self) -> Vector:
        """w with its zeros made exact, which an interior point's are not."""
        return self.lasso.penalty.on_kinks(self.w, self.pull, self.lasso.sizes / self.lasso.level)

    @cached_property
    def objective(self) -> float:
        """Hard terms count as met."""
        losses, residual = self.lasso.losses, self.residual.copy()
        residual[losses.hard] = 0
        return float(self.lasso.penalty.value(self.w).sum()) + losses.duality_gap(np.zeros(losses.size), residual)

    @cached_property
    def gap(self) -> float:
        """Relative, and as the certificate will find it but for rounding."""
        losses, penalty = self.lasso.losses, self.lasso.penalty
        scale = penalty.largest_scale(self.pull)
        coef, pull, w = scale * self.coef, scale * self.pull, np.clip(self.w, penalty.lb, penalty.ub)
        best = penalty.minimiser(pull)
        least = float(penalty.value(best).sum()) - dot(pull, best)
        gap = losses.duality_gap(coef, self.residual) + float(penalty.value(w).sum()) - dot(pull, w) - least
        lower = least - dot(coef, losses.linear + losses.ridge * coef / 2)
        found = abs(gap) / max(abs(lower + gap), losses.gap_floor or 0.0, TINY)
        return found if np.isfinite(found) else np.inf

    def snapped(self) -> "LassoPoint":
        return replace(self, x=np.append(self.on_kinks, self.x[self.lasso.width :]))
