"""Categories and gaps: how the columns of a table become the features of a model."""

import math
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmqp.arrays import Array, Vector, dense
from svmqp.errors import InvalidProblemError
from svmqp.resources import over_budget
from svmqp.text import label_text, listed

UNSEEN = -1  # the code of a category that training did not have
SHOWN = 5


@dataclass(frozen=True, eq=False)
class Encoding:
    """A categorical column becomes a 0/1 feature for each of its categories, in its own place.

    Attributes
    ----------
    categories : tuple
        For each column, the tuple of its sorted categories, or None if it holds numbers.
    fill : array of shape (columns,) or None
        What stands in for a gap: the training median, or the number of the commonest category. With None a gap is an
        error.
    """

    categories: tuple[tuple[str, ...] | None, ...]
    fill: Vector | None

    @property
    def _width(self) -> int:
        return sum(1 if names is None else len(names) for names in self.categories)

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

        table = X.to_pandas() if hasattr(X, "to_pandas") else dense(X)
        cells = np.array(table, dtype=object, ndmin=2)
        if cells.ndim != 2 or cells.shape[1] != len(self.categories):
            raise InvalidProblemError(f"X has {cells.shape[1]} columns, but the model takes {len(self.categories)}.")
        gaps, codes = pd.isna(cells), np.full(cells.shape, np.nan)
        for column, known in enumerate(self.categories):
            name, given = repr(columns[column]) if columns else column, cells[~gaps[:, column], column].tolist()
            if len(given) < len(cells) and self.fill is None:
                raise InvalidProblemError(f"X has a missing value at row {gaps[:, column].argmax()}, column {name}.")
            if known is not None:
                given, unseen = coded(list(map(category, given)), known)
                if unseen:
                    warnings.warn(about_unseen(unseen, str(name)), stacklevel=5)
            try:
                codes[~gaps[:, column], column] = given
            except (TypeError, ValueError) as error:
                raise InvalidProblemError(f"Column {name} of X must hold numbers: {error}.") from None
        return self._features(codes)


def category(cell: Any) -> str:
    """One spelling for 1, 1.0 and "1.0", and one for true and TRUE, as different programs write the same column."""
    text = unicodedata.normalize("NFC", str(cell).strip())
    if text.lower() in ("true", "false"):
        return text.capitalize()
    try:
        number = float(text)
    except ValueError:
        return text
    is_plain = math.isfinite(number) and abs(number) < 2**53 and not any(mark in text for mark in "_eE")
    return label_text(number) if is_plain else text


def coded(cells: list[str], known: Sequence[str]) -> tuple[list[int], list[str]]:
    """The number of each cell's category, and the categories that are not known."""
    numbers = {name: number for number, name in enumerate(known)}
    return [numbers.get(cell, UNSEEN) for cell in cells], sorted(set(cells) - set(known))


def about_unseen(unseen: list[str], column: str) -> str:
    return (
        f"column {column} has {listed(unseen, SHOWN)}, which training never had: that counts as none of its categories"
    )
