"""The categories that a table's columns turn out to have, and the values that fill its gaps."""

import warnings

import numpy as np

from svmqp.arrays import Array, Vector
from svmqp.errors import InvalidProblemError
from svmqp.io.data.cells import is_missing
from svmqp.io.data.columns import Choice, Columns
from svmqp.io.data.dataset import ColumnOptions
from svmqp.models.encoding import Encoding, about_unseen, category, coded
from svmqp.text import lookalikes


class Categories:
    """While a table is read, categories are numbered as they come. New data takes its model's encoding."""

    def __init__(self, choice: Choice, request: ColumnOptions) -> None:
        self._choice, self._known = choice, request.trained.encoding if request.trained else None
        self._numbers: dict[int, dict[str, int]] = {column: {} for column in choice.categorical}
        self.fills = self._known.fill is not None if self._known else request.impute and not request.trained

    def codes(self, column: int, cells: list[str]) -> Vector:
        numbers = self._numbers[column]
        by_cell = {
            cell: np.nan if is_missing(cell) else numbers.setdefault(category(cell), len(numbers))
            for cell in dict.fromkeys(cells)
        }
        return np.array([by_cell[cell] for cell in cells], float)

    def encoded(self, codes: Array, columns: Columns, notes: list[str]) -> tuple[Array, Encoding | None]:
        """The features, from the codes and numbers of the rows that are kept. It adds to `notes`."""
        if not (self._numbers or self.fills):
            return codes, None
        places = enumerate(self._choice.features)
        categories = tuple(self._renumber(codes[:, place], place, column, columns, notes) for place, column in places)
        gaps = np.isnan(codes)
        if self._known is None and (empty := np.flatnonzero(gaps.all(axis=0))).size:
            title = columns.title(self._choice.features[empty[0]])
            raise InvalidProblemError(f"column {title} has no value to fill its gaps with. Leave it out with --drop.")
        if gaps.any():
            where = columns.titles(np.array(self._choice.features)[gaps.any(axis=0)].tolist())
            notes.append(f"{gaps.sum()} missing value(s) filled with the training median or commonest value: {where}")
        encoding = self._known or Encoding(categories, _usual(codes, categories) if self.fills else None)
        return encoding._features(codes), encoding

    def _renumber(
        self, codes: Vector, place: int, column: int, columns: Columns, notes: list[str]
    ) -> tuple[str, ...] | None:
        """In place, by the sorted categories of training, which it returns."""
        if column not in self._numbers:
            return None
        filled, title = ~np.isnan(codes), columns.title(column)
        used, places = np.unique(codes[filled].astype(np.intp), return_inverse=True)
        every = list(self._numbers[column])
        names = [every[number] for number in used]
        known = tuple(sorted(names)) if self._known is None else self._known.categories[place] or ()
        numbers, unseen = coded(names, known)
        codes[filled] = np.array(numbers)[places]
        if unseen:
            warnings.warn(about_unseen(unseen, title), stacklevel=2)
        if self._known is None:
            is_name = len(known) == len(codes) > 2
            remark = ", one for each row, so it is an identifier; --drop leaves it out" * is_name
            if alike := lookalikes(known):
                remark += f", of which some {alike}"
            notes.append(f"column {title} has {len(known)} categories{remark}")
        return known


def _usual(codes: Array, categories: tuple[tuple[str, ...] | None, ...]) -> Vector:
    """The median, or the commonest category: of several, the one that sorts first."""
    columns = (column[~np.isnan(column)] for column in codes.T)
    return np.array(
        [
            np.median(column) if names is None else np.bincount(column.astype(np.intp)).argmax()
            for column, names in zip(columns, categories, strict=True)
        ],
        float,
    )
