"""The decision function, apart from the problem that it was learned from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Array, Data, Index, Vector, mean_row_length
from svmqp.errors import InvalidProblemError
from svmqp.gram.evaluate import expansion
from svmqp.gram.rows import shifted
from svmqp.kernels import Kernel
from svmqp.kernels.monomials import explicit_features
from svmqp.resources import in_batches
from svmqp.results.models.few_rows import FewRows
from svmqp.validation import as_rows, in_column_order


@dataclass(frozen=True, eq=False)
class Plane(Stored):
    """f = (φ(x) − centre)·w + offset. It keeps the digits that Σ coef·K loses on shifted or large features."""

    w: Vector
    centre: Vector
    offset: float

    def values(self, features: Data) -> Vector:
        """f for each row of φ(X)."""
        return shifted(features, self.centre) @ self.w + self.offset

    def __neg__(self) -> "Plane":
        return Plane(-self.w, self.centre, -self.offset)


@dataclass(frozen=True, eq=False)
class Model(Stored):
    """f(x) = Σ coef_i K(x, vector_i) + b + diagonal·K(x, x).

    Attributes
    ----------
    kernel : Kernel
        K.
    n_features : int
        The columns that X must have. For a precomputed kernel, the number of training rows.
    support : array of int
        The numbers of the vectors among the training rows. Higher numbers are the points of constraints, and then one
        vector for what the L1 penalty and constraints on w add.
    vectors : array, sparse array or None
        The support vectors. None for a precomputed kernel.
    coef : array
        Their signed coefficients.
    b : float
        The intercept.
    classes : array of shape (2,) or None
        The labels, of which the second is positive. None for a regression.
    balanced : bool
        Whether Σ coef = 0.
    plane : Plane or None
        The same function in explicit features, which is then used in place of the sum.
    feature_names : tuple of str or None
        The names of the training columns.
    kind : str or None
        The problem that it solves, such as "c-svc", as a model file records it.
    settings : mapping or None
        That problem's, such as C.
    diagonal : float
        0 for the built-in problems. A model file cannot hold any other value.
    w : array of shape (d,) or None
        The normal of the hyperplane, for a linear kernel.
    """

    kernel: Kernel
    n_features: int
    support: Index
    vectors: Data | None
    coef: Vector
    b: float
    classes: Array | None = None
    balanced: bool = False
    plane: Plane | None = None
    feature_names: tuple[str, ...] | None = None
    kind: str | None = None
    settings: Mapping[str, Any] | None = None
    diagonal: float = 0.0

    @property
    def w(self) -> Vector | None:
        """The normal of the hyperplane, for a linear kernel."""
        if not self.kernel.traits.is_linear:
            return None
        vectors: Data = self.vectors
        return self.coef @ vectors if self.plane is None else self.plane.w

    def decision_function(self, X: Any) -> Vector:
        """f for each row.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            The rows; named columns are matched by name. For a precomputed kernel, their values against every training
            row.

        Returns
        -------
        array of shape (m,)

        Raises
        ------
        InvalidProblemError
            If X is not finite numbers in the model's columns.
        """
        return self._decide(checked_rows(self, X))

    def _decide(self, rows: Data) -> Vector:
        """`decision_function` of rows that have been checked."""
        values = in_batches(self._values, rows, working_doubles(self.kernel, rows, self.plane))
        return values + self.diagonal * self.kernel.diagonal(rows) if self.diagonal else values

    def _values(self, rows: Data) -> Vector:
        if self.plane is not None:
            return self.plane.values(explicit_features(self.kernel, rows))
        if self.kernel.traits.takes_gram:
            return rows[:, self.support] @ self.coef + self.b
        if (K := self._few_rows.matrix(rows)) is not None:
            return np.einsum("ij,j->i", K, self.coef) + self.b
        return expansion(self.kernel, rows, self.vectors, self.coef, self.balanced, self.b)

    @cached_property
    def _few_rows(self) -> FewRows:
        return FewRows(self.kernel, self.vectors, self.balanced)

    def predict(self, X: Any) -> Array:
        """The second class where f > 0 and the first elsewhere; f itself for a regression.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            The rows; named columns are matched by name. For a precomputed kernel, their values against every training
            row.

        Returns
        -------
        array of shape (m,)

        Raises
        ------
        InvalidProblemError
            If X is not finite numbers in the model's columns.
        """
        return self._predict(checked_rows(self, X))

    def _predict(self, rows: Data, break_ties: bool = False) -> Array:
        values = self._decide(rows)
        return values if self.classes is None else self.classes[(values > 0).astype(np.intp)]


def checked_rows(model: Any, X: Any) -> Data:
    rows = as_rows(in_column_order(X, model.feature_names), copy=False)
    if rows.shape[1] != model.n_features:
        unit = "training rows" if model.kernel.traits.takes_gram else "features"
        raise InvalidProblemError(f"X has {rows.shape[1]} columns, but the model has {model.n_features} {unit}.")
    return rows


def working_doubles(kernel: Kernel, rows: Data, plane: Plane | None) -> float:
    """The working memory for f of one row: its monomials, or its entries in the few forms that tiles read them in."""
    if plane is not None and not kernel.traits.is_linear:
        return 2 * (len(plane.w) + rows.shape[1])
    return 4 * mean_row_length(rows) + 8
