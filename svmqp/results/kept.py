"""The training rows that answers still need: the support vectors, and the few others that lie on a margin."""

from dataclasses import dataclass, replace

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Array, Data, Index, dense, stacked
from svmqp.caching import cached_property
from svmqp.results.models.predictor import AnyModel


@dataclass(frozen=True, eq=False)
class KeptRows(Stored):
    """Those of the `model`, if there is one, and the `others` with these `numbers`. So each row is held once.

    A precomputed kernel has no vectors, and `others` is its matrix on all the rows that are needed. Rows are asked for
    by their place among `rows`, if those are given.
    """

    model: AnyModel | None
    others: Data
    numbers: Index
    rows: Index | None = None

    _packs_matrices = True

    @classmethod
    def of(cls, X: Data, model: AnyModel | None, is_needed: Array) -> "KeptRows":
        if model is not None and model.vectors is None:
            numbers = np.flatnonzero(is_needed)
            return cls(model, dense(X[np.ix_(numbers, numbers)]), numbers)
        if model is not None:
            is_needed[model.support[model.support < len(is_needed)]] = False
        numbers = np.flatnonzero(is_needed)
        return cls(model, X[numbers] if len(numbers) or model is None else None, numbers)

    @property
    def is_matrix(self) -> bool:
        return self.model is not None and self.model.vectors is None

    def among(self, rows: Index | None) -> "KeptRows":
        other = replace(self, rows=rows)
        vars(other)["_by_number"] = self._by_number
        return other

    def take(self, rows: Index) -> Data:
        """X[rows], or for a precomputed kernel X[rows, rows]."""
        numbers, order, kept = self._by_number
        places = order[np.searchsorted(numbers, rows if self.rows is None else self.rows[rows])]
        if self.is_matrix:
            return kept[np.ix_(places, places)]
        return kept if np.array_equal(places, np.arange(kept.shape[0])) else kept[places]

    @cached_property
    def _by_number(self) -> tuple[Index, Index, Data]:
        """The sorted numbers, the place of each, and the rows."""
        if self.model is None or self.is_matrix:
            return self.numbers, np.arange(len(self.numbers)), self.others
        numbers, vectors = np.append(self.model.support, self.numbers), self.model.vectors
        order = np.argsort(numbers)
        return numbers[order], order, vectors if self.others is None else stacked([vectors, self.others])


NO_ROWS = KeptRows(None, np.empty((0, 0)), np.empty(0, np.intp))
