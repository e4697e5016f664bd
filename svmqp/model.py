"""The decision function, apart from the problem that it was learned from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector
from svmqp.errors import InvalidProblemError
from svmqp.kernels.evaluate import expansion
from svmqp.kernels.functions import Kernel, Linear, Precomputed
from svmqp.kernels.rows import explicit_features, shifted
from svmqp.problems.validation import as_rows, column_names

__all__ = ["Model"]


@dataclass(frozen=True, eq=False)
class Plane:
    """f = (φ(x) − centre)·w + offset. It keeps the digits that Σ coef·K loses on shifted or large features."""

    w: Vector
    centre: Vector
    offset: float


@dataclass(frozen=True, eq=False)
class Model:
    """f(x) = Σ coef_i K(x, vector_i) + b. `support` numbers the vectors among the training rows."""

    kernel: Kernel
    n_features: int
    support: Index
    vectors: Data | None  # None for a precomputed kernel
    coef: Vector
    b: float
    classes: Array | None = None  # None for regression
    balanced: bool = False  # Σ coef = 0
    plane: Plane | None = None
    feature_names: tuple[str, ...] | None = None

    @property
    def w(self) -> Vector | None:
        """The normal of the hyperplane, for a linear kernel."""
        if not isinstance(self.kernel, Linear):
            return None
        vectors: Data = self.vectors
        return self.coef @ vectors if self.plane is None else self.plane.w

    def decision_function(self, X: Any) -> Vector:
        rows = self._rows(X)
        if self.plane is not None:
            return shifted(explicit_features(self.kernel, rows), self.plane.centre) @ self.plane.w + self.plane.offset
        if isinstance(self.kernel, Precomputed):
            return rows[:, self.support] @ self.coef + self.b
        return expansion(self.kernel, rows, self.vectors, self.coef, self.balanced) + self.b

    def predict(self, X: Any) -> Array:
        """The second class where f > 0 and the first elsewhere; f itself for regression."""
        values = self.decision_function(X)
        return values if self.classes is None else self.classes[(values > 0).astype(np.intp)]

    def _rows(self, X: Any) -> Data:
        names = column_names(X)
        if names and self.feature_names and names != self.feature_names:
            if missing := [name for name in self.feature_names if name not in names]:
                raise InvalidProblemError(f"X lacks the column {missing[0]!r}, which the model was trained on.")
            X = X[list(self.feature_names)]
        rows = as_rows(X, copy=False)
        if rows.shape[1] != self.n_features:
            unit = "training rows" if isinstance(self.kernel, Precomputed) else "features"
            raise InvalidProblemError(f"X has {rows.shape[1]} columns, but the model has {self.n_features} {unit}.")
        return rows
