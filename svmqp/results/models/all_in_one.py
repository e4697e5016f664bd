"""The model of a problem with all classes in one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Array, Data, Index, mean_row_length
from svmqp.gram.evaluate import expansion
from svmqp.kernels import Kernel
from svmqp.kernels.monomials import explicit_features
from svmqp.resources import in_batches
from svmqp.results.models.model import checked_rows


@dataclass(frozen=True, eq=False)
class AllInOne(Stored):
    """f_k(x) = Σ coef_ki K(x, vector_i) for each class k. The largest wins, and of several the first.

    Attributes
    ----------
    kernel, n_features, support, vectors, feature_names, kind, settings
        As in a `Model`.
    classes : array of shape (k,)
        The labels.
    coef : array of shape (k, n_support)
        The coefficients of each class.
    normals : array of shape (k, features) or None
        The same functions in explicit features, which are then used in place of the sums.
    w : array of shape (k, d) or None
        Those, for a linear kernel.
    b : float
        0.
    """

    kernel: Kernel
    n_features: int
    classes: Array
    support: Index
    vectors: Data | None
    coef: Array
    normals: Array | None = None
    feature_names: tuple[str, ...] | None = None
    kind: str | None = None
    settings: Mapping[str, Any] | None = None

    b, balanced = 0.0, False

    @property
    def w(self) -> Array | None:
        return self.normals if self.kernel.traits.is_linear else None

    def decision_function(self, X: Any) -> Array:
        """Rows × classes."""
        return self._decide(checked_rows(self, X))

    def predict(self, X: Any) -> Array:
        """The label of each row."""
        return self._predict(checked_rows(self, X))

    def _decide(self, rows: Data) -> Array:
        monomials = 0 if self.normals is None or self.kernel.traits.is_linear else self.normals.shape[1]
        return in_batches(self._values, rows, 2 * (len(self.classes) + monomials) + 4 * mean_row_length(rows))

    def _predict(self, rows: Data, break_ties: bool = False) -> Array:
        return self.classes[self._decide(rows).argmax(axis=1)]

    def _values(self, rows: Data) -> Array:
        if self.normals is not None:
            return explicit_features(self.kernel, rows) @ self.normals.T
        if self.kernel.traits.takes_gram:
            return rows[:, self.support] @ self.coef.T
        return expansion(self.kernel, rows, self.vectors, np.ascontiguousarray(self.coef.T))
