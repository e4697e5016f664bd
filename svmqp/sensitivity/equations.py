"""The optimality conditions of the free terms as a linear system Mx = r, with a bound on the error of its solution.

A computed x solves the system exactly for a right side that is off by some `slack`: its residual, plus the errors of
M and r. So a linear function t·x of it errs by at most |tM⁻¹|·slack, to first order. Every entry is weighed by its own
size, so the bound does not change with the unit of a feature or of a target.
"""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from svmqp.arrays import EPS, Array, Data, Index, Vector, dense
from svmqp.caching import cached_property
from svmqp.deadline import check_time
from svmqp.dual.problem import DualProblem
from svmqp.gram.matrix import Gram, KernelGram
from svmqp.resources import batch_size
from svmqp.rounding import UNIT
from svmqp.sensitivity.inexact import Inexact, sum_rounding
from svmqp.solvers.active_set import MOST_FEATURES

DEPENDENT = 64 * EPS  # of a diagonal entry: a smaller pivot is rounding
PIVOTED_SECONDS = 1e-11  # of a pivoted Cholesky factor, for the cube of its size
REFINEMENTS = 2  # one makes the residual of each equation as small as its own terms allow, and the second makes sure


@dataclass(frozen=True, eq=False)
class Change:
    """What disturbs the conditions, with a column for each case.

    `linear` is added to the residuals of some terms, `missing` to the total of each group, and `w` to w. Without
    explicit features `w` has no rows, and its scores belong in `linear`.
    """

    linear: Inexact
    missing: Inexact
    w: Inexact

    def of_terms(self, places: Index) -> "Change":
        return replace(self, linear=self.linear[places])

    def of_cases(self, columns: Index) -> "Change":
        return Change(self.linear[:, columns], self.missing[:, columns], self.w[:, columns])

    def __neg__(self) -> "Change":
        return Change(-self.linear, -self.missing, -self.w)


def has_few_features(gram: Gram) -> bool:
    return gram.features is not None and gram.features.width <= MOST_FEATURES


def count_unknowns(dual: DualProblem, free: int) -> int:
    """At most so many, with this number of free terms."""
    if not has_few_features(dual.gram):
        return free + len(dual.totals)
    width = dual.gram.features.width + len(dual.totals)
    return width + min(free, 2 * width)


def equations_of(dual: DualProblem, free: Index, stiffness: float) -> "Equations":
    """Of as many free terms as are independent. `stiffness` is the size of a score over that of a coefficient."""
    return (FeatureEquations if has_few_features(dual.gram) else KernelEquations)(dual, free, stiffness)


def kernel_block(gram: Gram, rows: Index, cols: Index) -> Inexact:
    if not (len(rows) and len(cols)):
        return Inexact.zeros(len(rows), len(cols))
    errors = entry_errors(gram)
    return Inexact(gram.block(rows, cols), UNIT * errors[rows, None] * errors[cols])


def entry_errors(gram: Gram) -> Vector:
    """e such that K_ij errs by at most u·e_i·e_j."""
    if isinstance(gram, KernelGram):
        return gram.errors
    return gram.magnitudes * (sum_rounding(gram.features.row_length) / UNIT) ** 0.5


class Equations(ABC):
    """The residuals of the `basis` stay 0, and the totals are kept. The unknowns begin with the intercepts.

    A group with no term in the basis is not `pinned`. Its intercept does not move, and its total is not kept.
    """

    matrix: Inexact
    _row_scales: Vector  # they steer the choice of pivots

    def __init__(self, dual: DualProblem, basis: Index) -> None:
        self.dual, self.basis = dual, basis
        self.pinned = np.isin(np.arange(len(dual.totals)), dual.group[basis])

    @abstractmethod
    def coordinates(self, rows: Index) -> Inexact:
        """Of these rows of the Gram matrix: their kernel values with the basis, or else their features."""

    @abstractmethod
    def coefficients(self, response: "Response", places: Index) -> Inexact:
        """How those at these places of the basis have moved."""

    @abstractmethod
    def _compliance(self, places: Index) -> Array:
        """How far each of those coefficients falls for a unit of the linear term of each."""

    @abstractmethod
    def right_side(self, change: Change) -> Inexact:
        """For a change whose `linear` is that of the basis."""

    def functions(self, coordinates: Inexact, groups: Any) -> Inexact:
        """The t for which t·x is the change in w·φ + b of each row. `groups` says which b."""
        own = np.broadcast_to(groups, len(coordinates.value))[:, None] == np.arange(len(self.pinned))
        rest = len(self.matrix.value) - own.shape[1] - coordinates.value.shape[1]
        return Inexact.joined([Inexact.exact(own * 1.0), coordinates, Inexact.zeros(len(own), rest)], axis=1)

    def at_terms(self, terms: Index) -> Inexact:
        return self.functions(self.coordinates(self.dual.rows[terms]), self.dual.group[terms])

    def forces(self, places: Index, distances: Array) -> Array:
        """At most how far the linear terms at these places must move, for their coefficients to move so far.

        They are taken together, since two may trade freely and yet be all that pins a large feature. If they are a
        whole group, its total moves the last.
        """
        if not len(places) or len(places) > MOST_FEATURES:
            return np.full(distances.shape, np.inf)
        groups, moving = self.dual.group[self.basis], np.ones(len(places), bool)
        for group in range(len(self.pinned)):
            if len(own := np.flatnonzero(groups[places] == group)) == np.count_nonzero(groups == group) > 1:
                moving[own[-1]] = False
        try:
            stiffness = np.abs(np.linalg.inv(self._compliance(places[moving])))
        except np.linalg.LinAlgError:
            return np.full(distances.shape, np.inf)
        found = stiffness @ distances[moving]
        forces = np.broadcast_to(found.max(axis=0), distances.shape).copy()
        forces[moving] = found
        return forces

    def solve(self, change: Change) -> "Response":
        right = self.right_side(change)
        x = self._solved(right.value)
        for _ in range(REFINEMENTS):
            x = x + self._solved(right.value - self.matrix.value @ x)
        residual = right + -(self.matrix @ x)
        return Response(self, change, x, np.abs(residual.value) + residual.error)

    @cached_property
    def inverse(self) -> Array:
        return self._solved(np.eye(len(self._row_scales)))

    @cached_property
    def _factor(self) -> tuple[Array, Index]:
        return lapack.dgetrf(self._row_scales[:, None] * self.matrix.value)[:2]

    def _solved(self, right: Array) -> Array:
        check_time()
        return lapack.dgetrs(*self._factor, self._row_scales[:, None] * right)[0] if right.size else right

    def _missing(self, change: Change) -> Inexact:
        return change.missing * self.pinned[:, None].astype(float)


class KernelEquations(Equations):
    """The unknowns are the intercepts and the coefficients of the basis."""

    def __init__(self, dual: DualProblem, free: Index, stiffness: float) -> None:
        K, A = kernel_block(dual.gram, dual.rows[free], dual.rows[free]), dual.part(free).equalities()
        K.value[np.diag_indices(len(free))] += dual.ridge[free]
        roots = np.sqrt(np.abs(np.diagonal(K.value)))
        typical = float(np.median(roots[roots > 0])) if roots.any() else 1.0
        kept = np.arange(len(free)) if dual.has_ridge else _definite_part(K.value + typical**2 * A.T @ A)
        super().__init__(dual, free[kept])
        K, A = K[np.ix_(kept, kept)], A[:, kept]
        totals = Inexact.exact(np.hstack([np.diag(~self.pinned), A]))
        self.matrix = Inexact.joined([totals, Inexact.joined([Inexact.exact(A.T), K], axis=1)])
        self._row_scales = np.append(np.full(len(A), typical), 1 / np.where(roots > 0, roots, typical)[kept])

    def coordinates(self, rows: Index) -> Inexact:
        return kernel_block(self.dual.gram, rows, self.dual.rows[self.basis])

    def coefficients(self, response: "Response", places: Index) -> Inexact:
        return response.unknowns(len(self.pinned) + places)

    def _compliance(self, places: Index) -> Array:
        return self.inverse[np.ix_(len(self.pinned) + places, len(self.pinned) + places)]

    def right_side(self, change: Change) -> Inexact:
        return Inexact.joined([self._missing(change), -change.linear])


class FeatureEquations(Equations):
    """w is an unknown of its own, since Σcφ cancels in every digit where a feature is large.

    The unknowns are the intercepts, w with its largest features first, and the coefficients of the basis. Where a ridge
    leaves far more terms free than there are features, their c = −residual / ridge is eliminated.
    """

    def __init__(self, dual: DualProblem, free: Index, stiffness: float) -> None:
        Z, groups = dual.gram.features.Z, len(dual.totals)
        sizes = np.ravel(dense(abs(Z[dual.rows[free]]).max(axis=0))) if len(free) else np.zeros(Z.shape[1])
        if not dual.has_ridge:  # a feature that is far too small to move a score does not make rows independent
            columns = dense(Z[dual.rows[free]]) / np.maximum(sizes, stiffness**0.5)
            free = free[_spanning_rows(np.hstack([columns, dual.part(free).equalities().T]))]
        super().__init__(dual, free)
        self._order, self._width = np.argsort(-sizes, kind="stable"), groups + len(sizes)
        self._eliminates = len(free) > 2 * self._width
        corner: Array = np.diag(np.append(~self.pinned, np.ones(len(sizes))))
        if self._eliminates:
            for part in self._parts():
                rows = self._with_intercepts(part).value
                corner += rows.T @ (rows / dual.ridge[free[part], None])
            roots = np.sqrt(np.diagonal(corner))
            self.matrix, self._row_scales = Inexact(corner, sum_rounding(len(free)) * roots[:, None] * roots), 1 / roots
            return
        T = self._with_intercepts(slice(None))
        top = Inexact.joined([Inexact.exact(corner), -Inexact(T.value.T, T.error.T)], axis=1)
        self.matrix = Inexact.joined([top, -Inexact.joined([T, Inexact.exact(np.diag(dual.ridge[free]))], axis=1)])
        in_w = stiffness / np.append(np.ones(groups), np.where(sizes > 0, sizes, stiffness)[self._order])
        self._row_scales = np.append(in_w, np.ones(len(free)))

    def coordinates(self, rows: Index) -> Inexact:
        return self.of_features(self.dual.gram.features.Z[rows])

    def of_features(self, Z: Data) -> Inexact:
        """The coordinates of rows that are centred as those of the Gram matrix are."""
        gram, Z = self.dual.gram.features, dense(Z)[:, self._order]
        uncentred = np.abs(Z) + np.abs(gram.centre[self._order])
        return Inexact(Z, UNIT * (np.abs(Z) + gram.feature_roundings * uncentred))

    def w(self, response: "Response") -> Inexact:
        return response.unknowns(len(self.pinned) + np.argsort(self._order))

    def coefficients(self, response: "Response", places: Index) -> Inexact:
        if not self._eliminates:
            return response.unknowns(self._width + places)
        terms = self.basis[places]
        return (response.at_terms(terms) + response.change.linear[places]) * (-1 / self.dual.ridge[terms, None])

    def _compliance(self, places: Index) -> Array:
        if not self._eliminates:
            return -self.inverse[np.ix_(self._width + places, self._width + places)]
        ridge = self.dual.ridge[self.basis[places]]
        T = self._with_intercepts(places).value / ridge[:, None]
        return np.diag(1 / ridge) - T @ self.inverse @ T.T

    def right_side(self, change: Change) -> Inexact:
        top = Inexact.joined([-self._missing(change), change.w[self._order]])
        if not self._eliminates:
            return Inexact.joined([top, change.linear])
        for part in self._parts():
            T, pulls = self._with_intercepts(part), change.linear[part] * (1 / self.dual.ridge[self.basis[part], None])
            top = top + -(Inexact(T.value.T, T.error.T) @ pulls.value).widened(np.abs(T.value.T) @ pulls.error)
        return top

    def _with_intercepts(self, places: Index | slice) -> Inexact:
        part = self.dual.part(self.basis[places])
        return Inexact.joined([Inexact.exact(part.equalities().T), self.coordinates(part.rows)], axis=1)

    def _parts(self) -> list[slice]:
        step = batch_size(8 * self._width)
        return [slice(first, first + step) for first in range(0, len(self.basis), step)]


@dataclass(frozen=True, eq=False)
class Response:
    """The unknowns `x`, with a column for each case of the change."""

    equations: Equations
    change: Change
    x: Array
    slack: Array

    def unknowns(self, places: Index) -> Inexact:
        return Inexact(self.x[places], np.abs(self.equations.inverse[places]) @ self.slack)

    def of(self, functions: Inexact) -> Inexact:
        return (functions @ self.x).widened(self.error_of(functions.value))

    def error_of(self, functions: Array) -> Array:
        check_time()
        return np.abs(functions @ self.equations.inverse) @ self.slack

    def at_terms(self, terms: Index) -> Inexact:
        """The change in w·φ + b."""
        step = batch_size(8 * len(self.x) + 1)
        parts = np.split(terms, range(step, len(terms), step))
        return Inexact.joined([self.of(self.equations.at_terms(part)) for part in parts])

    def allowing(self, moves: Array) -> "Response":
        """With the further error that these moves of the basis's linear terms would cause."""
        change = self.change
        doubt = Change(Inexact(0 * moves, moves), change.missing * 0.0, change.w * 0.0)
        return replace(self, slack=self.slack + self.equations.right_side(doubt).error)


def _definite_part(H: Array) -> Index:
    """Rows that span a semidefinite matrix, by Cholesky's method with pivoting."""
    roots = np.sqrt(np.abs(np.diagonal(H)))
    if not roots.any():
        return np.empty(0, np.intp)
    roots[roots == 0] = 1
    H = H / roots / roots[:, None]
    with suppress(np.linalg.LinAlgError):  # then no pivot is small in any order; this factor releases the GIL
        np.linalg.cholesky(H - (DEPENDENT + len(H) * EPS) * np.eye(len(H)))
        return np.arange(len(H))
    check_time(PIVOTED_SECONDS * len(H) ** 3)
    _, order, rank, _ = lapack.dpstrf(H, tol=DEPENDENT)
    return np.sort(order[:rank] - 1).astype(np.intp)


def _spanning_rows(M: Array) -> Index:
    lengths = np.linalg.norm(M, axis=1)
    if not lengths.any():
        return np.empty(0, np.intp)
    R, order = linalg.qr(M.T / np.where(lengths > 0, lengths, 1), mode="r", pivoting=True, check_finite=False)
    return np.sort(order[: np.count_nonzero(np.abs(np.diagonal(R)) > DEPENDENT**0.75)]).astype(np.intp)
