"""How a setting or a weight disturbs an optimum, before any coefficient answers to it."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from svmqp.arrays import Data, Index, Vector, dense
from svmqp.dual.presolve import Presolved
from svmqp.gram.evaluate import kernel_minus_one
from svmqp.gram.rows import shifted
from svmqp.kernels.monomials import explicit_features, monomial_degrees
from svmqp.resources import batch_size
from svmqp.rounding import UNIT
from svmqp.sensitivity.equations import Change, Equations, FeatureEquations, entry_errors, kernel_block
from svmqp.sensitivity.inexact import Inexact, sum_rounding
from svmqp.sensitivity.refinement import Refinement


class Disturbance(NamedTuple):
    """The `change` in the conditions of the tight terms, and what is added `directly` to f at each new row."""

    change: Change
    directly: Inexact


@dataclass(frozen=True, eq=False)
class Disturbances:
    """Of one optimum, as its tight `terms` and the rows of X feel them. C and gamma move by their logarithms."""

    presolved: Presolved
    refined: Refinement
    terms: Index
    X: Data

    def of_C(self) -> Disturbance:
        """Every coefficient grows with C. In that unit the bounds stand still, and the linear terms shrink."""
        refined, dual = self.refined, self.refined.dual
        if self._has_features:
            return self._in_w(refined.w)
        linear = Inexact.exact(dual.linear[self.terms]) + refined.coef[self.terms] * dual.ridge[self.terms]
        return self._in_scores(-linear, self.values())

    def of_gamma(self) -> Disturbance:
        if self._has_features:  # a monomial of degree k is cheaper by the factor γᵏ
            degrees = monomial_degrees(self.presolved.workspace.kernel, self.X.shape[1])
            return self._in_w(self.refined.w * degrees)
        own = self.presolved.workspace.X[self.presolved.rows[self.terms]]
        return self._in_scores(self._by_gamma(own), self._by_gamma(self.X))

    def of_epsilon(self) -> Disturbance:
        return self._in_scores(Inexact.exact(self.refined.dual.sides[self.terms]), Inexact.zeros(self.X.shape[0]))

    def of_rows(self, rows: Index, signs: Vector) -> Disturbance:
        """A further coefficient of this sign on each of these training rows, which the others must balance."""
        dual, gram = self.refined.dual, self.refined.dual.gram
        rows = self.presolved.workspace.index[rows]
        missing = Inexact.exact(np.tile(-signs, (len(dual.totals), 1)))
        if self._has_features:
            w, linear = Inexact.exact(dense(gram.features.Z[rows]).T) * signs, Inexact.zeros(len(self.terms), len(rows))
            return Disturbance(Change(linear, missing, w), Inexact.zeros(self.X.shape[0], len(rows)))
        linear = kernel_block(gram, dual.rows[self.terms], rows) * signs
        return Disturbance(Change(linear, missing, Inexact.zeros(0, len(rows))), self._kernel(self.X, rows) * signs)

    def coordinates(self, equations: Equations, X: Data) -> Inexact:
        if isinstance(equations, FeatureEquations):
            return equations.of_features(self._features(X))
        return self._kernel(X, equations.dual.rows[equations.basis])

    def values(self) -> Inexact:
        """f(X), up to a constant."""
        refined, parts = self.refined, []
        coef = refined.dual.by_row(refined.start)
        support = np.flatnonzero(coef * (not self._has_features))
        for X in in_parts(self.X, 4 * (len(support) + len(refined.response.x))):
            parts.append(refined.at(self._kernel(X, support) @ coef[support], self.coordinates(refined.equations, X)))
        return Inexact.joined(parts)

    @property
    def _has_features(self) -> bool:
        return isinstance(self.refined.equations, FeatureEquations)

    def _in_w(self, w: Inexact) -> Disturbance:
        change = Change(Inexact.zeros(len(self.terms), 1), Inexact.zeros(len(self.refined.dual.totals), 1), w[:, None])
        return Disturbance(change, Inexact.zeros(self.X.shape[0], 1))

    def _in_scores(self, linear: Inexact, directly: Inexact) -> Disturbance:
        width = self.refined.dual.gram.features.width if self._has_features else 0
        change = Change(linear[:, None], Inexact.zeros(len(self.refined.dual.totals), 1), Inexact.zeros(width, 1))
        return Disturbance(change, directly[:, None])

    def _features(self, X: Data) -> Data:
        features = explicit_features(self.presolved.workspace.kernel, X)
        return shifted(features, self.refined.dual.gram.features.centre)

    def _kernel(self, X: Data, rows: Index) -> Inexact:
        """Against these rows of the Gram matrix, and centred as that is, but for a constant in each row of X."""
        workspace, gram = self.presolved.workspace, self.refined.dual.gram
        if not (len(rows) and X.shape[0]):
            return Inexact.zeros(X.shape[0], len(rows))
        kernel, anchor = workspace.kernel, getattr(gram, "anchor", None)
        if kernel.traits.takes_gram:
            return Inexact.exact(dense(X[:, np.unique(workspace.index, return_index=True)[1][rows]]))
        if gram.features is not None:
            A, B = self._features(X), gram.features.Z[rows].T
            return Inexact(dense(A @ B), sum_rounding(gram.features.row_length) * dense(abs(A) @ abs(B)))
        K = (kernel._matrix if anchor is None else partial(kernel_minus_one, kernel))(X, workspace.rows[rows])
        roundings = (entry_errors(gram)[rows] / gram.magnitudes[rows]) ** 2
        found = Inexact(K, UNIT * roundings * np.abs(K).max(axis=1, keepdims=True))
        return found if anchor is None else found + Inexact.exact(-anchor[rows])

    def _by_gamma(self, X: Data) -> Inexact:
        """γ·∂/∂γ of Σ c·K(x, ·), with c held."""
        refined, workspace = self.refined, self.presolved.workspace
        kernel, basis, coef = workspace.kernel, refined.equations.basis, refined.coef.value
        support = np.union1d(np.flatnonzero(coef), basis)
        if not (len(support) and X.shape[0]):
            return Inexact.zeros(X.shape[0])
        vectors, parts = workspace.X[self.presolved.rows[support]], []
        for some in in_parts(X, 6 * len(support)):
            rates = kernel.traits.formula.gamma * kernel._by_gamma(some, vectors)
            found = Inexact(rates, sum_rounding(X.shape[1]) * np.abs(rates).max(axis=1, keepdims=True)) @ coef[support]
            in_coef = refined.equations.functions(Inexact.exact(rates[:, np.searchsorted(support, basis)]), -1)
            parts.append(found.widened(refined.response.error_of(in_coef.value)[:, 0]))
        return Inexact.joined(parts)


def in_parts(X: Data, doubles: float) -> list[Data]:
    """Runs of its rows, each of which needs so much working memory. There is at least one."""
    step = batch_size(doubles + 1)
    return [X[first : first + step] for first in range(0, max(X.shape[0], 1), step)]
