"""Looks for proof that a hard margin does not exist before any solver is asked, since none can be trusted on it.

A search in floats finds the nearest points of the classes' hulls. If they coincide to rounding, witness.py tries to
prove it. Without a proof the problem goes on to the solver, and the certificate judges.
"""

from collections.abc import Iterator

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector, dense, mean_row_length, scaled_rows, sums_by
from svmqp.deadline import Deadline
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.errors import NotSeparableError, UnsupportedError, Witness
from svmqp.gram.features import FeatureGram
from svmqp.gram.rows import column_sizes, equilibrated, row_as_centre, shifted, used_columns
from svmqp.gram.workspace import cholesky_features
from svmqp.kernels.monomials import monomial_count, plain_monomials
from svmqp.postprocess.proofs.witness import as_integers, by_curvature, by_enclosure, by_simplex
from svmqp.resources import memory_budget, over_budget
from svmqp.rounding import TINY
from svmqp.solvers.active_set import active_set
from svmqp.solvers.pivoting import WorkLimit
from svmqp.text import listed

WORK = 60.0  # work units
CLEARLY = 1e-9  # a gap between the classes' scores, relative to the largest, that rounding cannot explain
THROUGH_GRAM = 1e3  # wide features are solved through their Gram matrix, which leaves this many roundings in w
COPIES = 6  # of the features, alive at once in the search
MOST_MONOMIALS = 2000
MOST_INTEGERS = 20_000  # in the table of the simplex method
MOST_SEARCHES = 24  # in a stored matrix the sign of cᵀKc is a toss of a coin, so one of so many is negative


def require_separable(presolved: Presolved, deadline: Deadline) -> None:
    """Raise `NotSeparableError` if the margin is hard and the classes' convex hulls are proven to meet."""
    dual, kernel = presolved.dual, presolved.workspace.kernel
    if len(dual.hard) < dual.size or presolved.has_constraints or not (dual.sides * dual.linear < 0).all():
        return
    if len(dual.totals) and not (dual.is_balanced and len(dual.totals) == 1):
        return
    if not presolved.dual.gram.convex:
        raise UnsupportedError("A hard margin needs a positive semidefinite kernel. Use a finite C.")
    weights = _contradiction(presolved)
    if weights is None and not kernel.traits.is_radial:  # which separates any distinct rows
        with np.errstate(all="ignore"):
            weights = _Hulls(presolved, WorkLimit(WORK, deadline)).witness()
    if weights is not None:
        shown = listed(presolved.rows[weights > 0].tolist(), 12)
        place = "their convex hulls meet" if len(dual.totals) else "none through the origin does"
        remedy = "Use SoftMargin, or a kernel such as RBF."
        if kernel.traits.is_radial:
            remedy = "No kernel can, as a row has both labels. Use SoftMargin."
        raise NotSeparableError(
            f"no hyperplane separates the classes: {place} (rows {shown}). {remedy}",
            Witness(presolved.by_row(weights), 0.0),
        )


def _contradiction(presolved: Presolved) -> Vector | None:
    """Equal rows with both labels."""
    rows, positive = presolved.dual.rows, presolved.dual.sides > 0
    shared = np.intersect1d(rows[positive], rows[~positive])
    if not len(shared):
        return None
    weights = np.zeros(len(rows))
    weights[[np.argmax((rows == shared[0]) & side) for side in (positive, ~positive)]] = 1
    return weights if len(presolved.dual.totals) else weights / 2


class _Hulls:
    """Rows are numbered as the presolved terms. Where they do not all fit in memory, an even sample is searched."""

    def __init__(self, presolved: Presolved, limit: WorkLimit) -> None:
        self._presolved, self._limit, self._signs = presolved, limit, presolved.dual.sides
        self._kernel, self._intercept = presolved.workspace.kernel, len(presolved.dual.totals) > 0
        kernel, X = self._kernel, presolved.workspace.X
        self._is_algebraic = kernel.traits.has_monomials
        self._degree, self._has_constant = kernel.traits.formula.degree, kernel.traits.formula.coef0 > 0
        # Separability does not depend on the scale of a feature, nor on its origin if there is a constant.
        self._moves = self._has_constant or (self._intercept and self._degree == 1)
        self._width = mean_row_length(X)
        self._is_explicit = kernel.traits.is_linear
        if self._is_algebraic and not kernel.traits.is_linear:
            count = monomial_count(kernel, int(np.count_nonzero(column_sizes(X))))
            self._is_explicit, self._width = count <= MOST_MONOMIALS, max(count, self._width)

    def witness(self) -> Vector | None:
        if not self._kernel.traits.is_opaque and not self._is_algebraic:
            return None  # a negative coef0 has neither real features nor stored values to argue from
        rows = self._sample()
        for _ in range(MOST_SEARCHES):
            if len(set(self._signs[rows])) < 1 + self._intercept or (guess := self._meeting_point(rows)) is None:
                return None
            support = rows[guess > 0]
            for chosen, weights in self._proofs(support, guess[guess > 0], rows):
                if weights is not None:
                    return sums_by(chosen, weights, len(self._signs))
            if self._is_algebraic or not self._limit.allows(0):
                return None
            rows = rows[rows != support[guess[guess > 0].argmax()]]
        return None

    def _sample(self) -> Index:
        """Hulls that meet in a sample meet. If the sample is separable, the question stays open."""
        doubles, n = memory_budget() / 8 / COPIES, len(self._signs)
        fits = doubles / (self._width + 4) if self._is_explicit else doubles**0.5
        if n <= fits:
            return np.arange(n)
        classes = [np.flatnonzero(self._signs == sign) for sign in (-1, 1)]
        return np.sort(np.concatenate([rows[:: int(2 * len(rows) / max(fits, 2)) + 1] for rows in classes]))

    def _meeting_point(self, rows: Index) -> Vector | None:
        """The nearest points of the hulls, if they coincide to rounding even when seen from one of their own rows."""
        signs, n, weights = self._signs[rows], len(rows), np.zeros(len(rows))
        group, totals = np.where(self._intercept & (signs < 0), 1, 0), np.ones(2 if self._intercept else 1)
        for _ in range(1 + (self._intercept or self._moves)):
            if (features := self._features(rows, int(weights.argmax()))) is None:
                return None
            gram = FeatureGram(scaled_rows(features, np.arange(n), signs))
            dual = DualProblem(np.arange(n), 0.0, 0.0, np.inf, 0.0, group, totals, gram=gram)

            def separated(scores: Vector, dual: DualProblem = dual) -> bool:
                return bool(sum(scores[part].min() for part in dual.members) > CLEARLY * np.abs(scores).max())

            end = active_set(dual, DualPoint(dual.make_feasible(weights)), self._limit, separated)
            weights = dual.make_feasible(end.coef)
            w, error = gram.weight_vector(weights)
            if np.linalg.norm(w) > THROUGH_GRAM * np.linalg.norm(error) or (end.w is not None and end.w.any()):
                return None
        return weights

    def _features(self, rows: Index, origin: int) -> Data | None:
        """Equilibrated features that separate what φ does, about one of the rows. None if the rows are independent."""
        if not self._is_explicit:
            defect, dual = self._presolved.workspace.defect, self._presolved.dual
            least = 8 * np.median(defect.shift / dual.gram.diagonal) if defect and defect.beyond_float64 else 0.0
            factor = cholesky_features(dual.gram, dual.rows[rows], float(least) if np.isfinite(least) else 0.0)
            if factor.shape[1] == len(rows) > 1:
                return None
            return equilibrated(_around(factor, origin) if self._intercept else factor)
        X = self._presolved.workspace.X[self._presolved.rows[rows]]
        X = equilibrated(_around(X, origin) if self._moves else X)
        if self._kernel.traits.is_linear:
            return X
        features = self._monomials(dense(used_columns(X)), 1.0)
        return equilibrated(_around(features, origin) if self._intercept else features)

    def _monomials(self, X: Array, one: float) -> Array:
        if self._has_constant or not X.shape[1]:
            X = np.column_stack([X, np.full(len(X), one * self._has_constant, X.dtype)])
        return plain_monomials(X, self._degree)

    def _proofs(self, support: Index, guess: Vector, rows: Index) -> Iterator[tuple[Index, Vector | None]]:
        """The quick ones first. Rows that are dependent only to rounding can meet with the help of a few others."""
        if self._is_explicit:
            yield support, self._enclosed(support, guess)
        elif not self._is_algebraic and len(support) ** 2 <= 100 * MOST_INTEGERS:
            yield support, by_curvature(self._stored(support), self._signs[support], self._intercept, guess)
        others = np.setdiff1d(rows, support)
        for chosen in (support, np.concatenate([support, others[: 8 * len(support) + 100]]))[: 1 + self._is_algebraic]:
            if (features := self._exact_features(chosen)) is not None:
                yield chosen, by_simplex(features, self._signs[chosen], self._intercept)

    def _enclosed(self, rows: Index, guess: Vector) -> Vector | None:
        X = used_columns(self._presolved.workspace.X[self._presolved.rows[rows]])
        if over_budget(COPIES * len(rows) * max(X.shape[1], self._width, len(rows))):
            return None
        X = np.unique(dense(X), axis=1)
        X = X - X[0] if self._moves else X
        if not (np.abs(equilibrated(X)[X != 0]) ** self._degree > TINY).all():  # underflow could pass for a zero
            return None
        features = self._monomials(equilibrated(X), 1.0)
        implied = ~features.any(axis=0) | (self._intercept & (features == 1).all(axis=0))
        return by_enclosure(features[:, ~implied], 2 * self._degree, self._signs[rows], self._intercept, guess)

    def _stored(self, rows: Index) -> Array:
        return self._presolved.workspace.given_block(self._presolved.dual.rows[rows])

    def _exact_features(self, rows: Index) -> Array | None:
        """As integers, if they are few enough. K's own columns serve, since Kc = 0 makes cᵀKc = 0."""
        kernel = self._kernel
        if not self._is_algebraic:
            K = as_integers(self._stored(rows)) if len(rows) ** 2 <= MOST_INTEGERS else None
            return None if K is None else K + K.T
        X = used_columns(self._presolved.workspace.X[self._presolved.rows[rows]])
        count = monomial_count(kernel, X.shape[1])
        if len(rows) * min(count, len(rows)) > MOST_INTEGERS or len(rows) ** 2 * X.shape[1] > 1000 * MOST_INTEGERS:
            return None
        X = as_integers(dense(X))
        X = X - X[0] if self._moves else X
        return self._monomials(X, 1) if count <= 2 * len(rows) else (X @ X.T + int(self._has_constant)) ** self._degree


def _around(features: Data, row: int) -> Data:
    return shifted(features, row_as_centre(features, row))
