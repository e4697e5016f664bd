"""Categories and gaps: how the columns of a table become the features of a model."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Array, Index, Vector, dense
from svmqp.errors import InvalidProblemError
from svmqp.resources import over_budget
from svmqp.results.models.categories import UNSEEN, Vocabulary, spelled
from svmqp.text import listed

SHOWN = 5


@dataclass(frozen=True, eq=False)
class Encoding(Stored):
    """A categorical column becomes a 0/1 feature for each of its categories, in its own place.

    Attributes
    ----------
    categories : tuple
        For each column, the tuple of its sorted categories, or None if it holds numbers.
    fill : array of shape (columns,) or None
        What stands in for a gap: the training median, or the number of the commonest category. With None a gap is an
        error.
    verbatim : tuple of int
        The columns whose categories must be spelled as they are: codes such as 007 and 1.10, or very large integers.
    """

    categories: tuple[tuple[str, ...] | None, ...]
    fill: Vector | None
    verbatim: tuple[int, ...] = ()

    def _vocabulary(self, column: int, title: str) -> Vocabulary:
        return Vocabulary(self.categories[column] or (), column in self.verbatim, title)

    @property
    def _width(self) -> int:
        return sum(1 if names is None else len(names) for names in self.categories)

    def _parts(self) -> list[tuple[slice, tuple[str, ...] | None]]:
        """Where the features of each column lie, with its categories."""
        ends = np.cumsum([0, *(1 if names is None else len(names) for names in self.categories)]).tolist()
        return [(slice(*span), names) for span, names in zip(pairwise(ends), self.categories, strict=True)]

    def _without_rows(self, X: Array, gaps: Array | None, held_out: Index) -> Array:
        """The features of all the rows of X, had the medians and the categories come from the others alone."""
        is_seen = np.isin(np.arange(len(X)), held_out, invert=True)
        blocks = []
        for column, (part, names) in enumerate(self._parts()):
            block, is_gap = X[:, part].copy(), np.zeros(len(X), bool) if gaps is None else gaps[:, column]
            if not len(known := block[is_seen & ~is_gap]):
                continue
            counts = known.sum(axis=0)
            block[is_gap] = np.median(known) if names is None else np.arange(len(names)) == counts.argmax()
            blocks.append(block if names is None else block[:, counts > 0])
        return np.hstack(blocks) if blocks else np.zeros((len(X), 1))

    def _features(self, codes: Array) -> Array:
        """From rows × columns, with each category as its number and a gap as NaN."""
        if reason := over_budget(len(codes) * self._width):
            raise InvalidProblemError(
                f"the categories make {self._width:,} features, and {reason}. Leave out columns that name each row."
            )
        filled = codes if self.fill is None else np.where(np.isnan(codes), self.fill, codes)
        parts = (
            column[:, None] if names is None else column[:, None] == np.arange(len(names))
            for column, names in zip(filled.T, self.categories, strict=True)
        )
        return np.concatenate(list(parts), axis=1, dtype=float)

    def _of_table(self, X: Any, columns: Sequence[str] | None) -> Array:
        """The features of a data frame, or of rows that hold text and numbers."""
        import pandas as pd

        table = X.to_pandas(integer_object_nulls=True) if hasattr(X, "to_pandas") else dense(X)
        cells = np.array(table.astype(object) if hasattr(table, "iloc") else table, dtype=object, ndmin=2)
        if cells.ndim != 2 or cells.shape[1] != len(self.categories):
            raise InvalidProblemError(f"X has {cells.shape[1]} columns, but the model takes {len(self.categories)}.")
        gaps, codes = pd.isna(cells), np.full(cells.shape, np.nan)
        for column, known in enumerate(self.categories):
            name, given = repr(columns[column]) if columns else column, cells[~gaps[:, column], column].tolist()
            if len(given) < len(cells) and self.fill is None:
                raise InvalidProblemError(f"X has a missing value at row {gaps[:, column].argmax()}, column {name}.")
            if known is not None:
                vocabulary = self._vocabulary(column, f"Column {name} of X")
                values = [(spelled(cell), not isinstance(cell, str)) for cell in given]
                places = {value: vocabulary.place(*value) for value in set(values)}
                given = [places[value] for value in values]
                if unseen := sorted({text for (text, _), place in places.items() if place == UNSEEN}):
                    warnings.warn(about_unseen(unseen, str(name)), stacklevel=5)
            try:
                codes[~gaps[:, column], column] = given
            except (TypeError, ValueError) as error:
                raise InvalidProblemError(f"Column {name} of X must hold numbers: {error}.") from None
        return self._features(codes)


def about_unseen(unseen: list[str], column: str) -> str:
    return (
        f"column {column} has {listed(unseen, SHOWN)}, which training never had: that counts as none of its categories"
    )
