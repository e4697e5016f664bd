"""A table, whatever file it came from: turn the chosen columns into numbers, or say everything that is in the way."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from svmqp.arrays import Array
from svmqp.errors import InvalidProblemError
from svmqp.io.data.categories import Categories
from svmqp.io.data.cells import GROUPED, Cells, DecimalMark, is_missing, is_word, numbers, texts, whole_if_possible
from svmqp.io.data.columns import Choice, Columns, choose, position
from svmqp.io.data.dataset import ColumnOptions, Dataset, listed, quoted
from svmqp.io.data.faults import INFINITE, MISSING, NEEDED, NEGATIVE, TEXT, THOUSANDS, UNLABELLED, Faults
from svmqp.io.data.layout import SAMPLE, Row, TableLayout

BATCH_CELLS = 100_000  # cells are Python strings of about 60 bytes until they are converted
SUMMARY = re.compile(r"(?:grand |sub-?)?totals?:?|sum|mean|average", re.IGNORECASE)


class Converter:
    """Converts batches of rows, and keeps what has to be said about the whole table."""

    def __init__(self, columns: Columns, choice: Choice, request: ColumnOptions) -> None:
        self.columns, self.choice, self.request = columns, choice, request
        self.faults, self.mark = Faults(), DecimalMark(request.decimal)
        self.categories = Categories(choice, request)
        self.lines: list[int] = []  # of each row, if the file has lines
        self.incomplete: set[int] = set()
        named = (None if name is None else position(columns, name) for name in (request.group, request.weights))
        self.group, self.weight = named
        self._aside: dict[int, list[str]] = {c: [] for c in (choice.label, self.group, self.weight) if c is not None}
        self._rows = 0

    def place(self, column: int, offset: int, row: int) -> str:
        line = f" (line {self.lines[offset + row]})" if self.lines else ""
        return f"row {offset + row + 1}{line}, column {self.columns.title(column)}"

    def features(self, cells: Sequence[Cells], lines: Iterable[int]) -> Array:
        """From the next cells of each column. A category is its number, and a gap NaN."""
        offset = self._rows
        self._rows += len(cells[0])
        self.lines += lines
        for column, kept in self._aside.items():
            kept += texts(cells[column])
        return np.column_stack([self._feature(cells[column], column, offset) for column in self.choice.features])

    def targets(self) -> Array | None:
        """Numbers if every label is one, and text otherwise. New data may leave its label column empty."""
        column, trained = self.choice.label, self.request.trained
        if column is None or (trained and all(map(is_missing, self._aside[column]))):
            return None
        text_classes = trained and trained.classes is not None and trained.classes.dtype.kind in "UO"
        if not text_classes and not any(map(is_word, set(self._aside[column]))):
            return self._numbers(self._aside[column], column, 0)
        return self.text(column)

    def text(self, column: int) -> Array:
        for row, cell in enumerate(self._aside[column]):
            if is_missing(cell):
                self._fault(cell, column, row)
        return np.array(self._aside[column], dtype=object)

    def weights(self) -> Array | None:
        if self.weight is None:
            return None
        values = self._numbers(cells := self._aside[self.weight], self.weight, 0)
        for row in np.flatnonzero(values < 0).tolist():
            self.faults.add(NEGATIVE, self.weight, f"{self.place(self.weight, 0, row)}: {quoted(cells[row])}")
        return values

    def _feature(self, cells: Cells, column: int, offset: int) -> Array:
        if column not in self.choice.categorical:
            return self._numbers(cells, column, offset)
        codes = self.categories.codes(column, words := texts(cells))
        for row in np.flatnonzero(np.isnan(codes)).tolist():
            self._fault(words[row], column, offset + row)
        return codes

    def _numbers(self, cells: Any, column: int, offset: int) -> Array:
        values = cells
        if not isinstance(cells, np.ndarray):
            values = numbers(cells)
            self.mark.observe(cells, partial(self.place, column, offset))
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            self._fault(str(cells[row]), column, offset + row)
        return values

    def _fault(self, cell: str, column: int, row: int) -> None:
        if not is_missing(cell):
            kind = TEXT if is_word(cell) else THOUSANDS if GROUPED.fullmatch(cell) else INFINITE
        elif self.categories.fills and column not in self._aside:
            return
        elif self.request.skip_missing:
            self.incomplete.add(row)
            return
        else:
            kind = UNLABELLED if column in self._aside else NEEDED if self.request.trained else MISSING
        self.faults.add(kind, column, f"{self.place(column, 0, row)}: {quoted(cell)}")


def read_table(layout: TableLayout, request: ColumnOptions) -> Dataset:
    """One whose cells are text."""
    columns = layout.columns
    choice = choose(columns, list(zip(*(row.cells for row in layout.sample), strict=True)), request)
    converter, parts = Converter(columns, choice, request), []
    for batch in _batches(layout.rows, columns.width):
        cells = list(zip(*(row.cells for row in batch), strict=True))
        parts.append(converter.features(cells, (row.line for row in batch)))
    return _dataset(converter, np.concatenate(parts), layout.notes)


def read_columns(
    columns: Columns, cells: Sequence[Cells], request: ColumnOptions, choice: Choice | None = None
) -> Dataset:
    """One that comes as whole columns, of numbers or of text."""
    if not columns.width or not len(cells[0]):
        raise InvalidProblemError("the file is empty: there are no rows.")
    choice = choice or choose(columns, [texts(column[:SAMPLE]) for column in cells], request)
    converter = Converter(columns, choice, request)
    return _dataset(converter, converter.features(cells, ()), [])


def _dataset(converter: Converter, codes: Array, notes: list[str]) -> Dataset:
    columns, choice = converter.columns, converter.choice
    y, weights = converter.targets(), converter.weights()
    groups = None if converter.group is None else converter.text(converter.group).astype(str)
    converter.faults.check()
    notes = [*notes, *converter.mark.verdict(), *choice.notes]
    if skipped := sorted(converter.incomplete):
        if len(skipped) == len(codes):
            raise InvalidProblemError("every row has a missing value. Leave the empty columns out with --drop.")
        codes = np.delete(codes, skipped, axis=0)
        y, groups, weights = (None if part is None else np.delete(part, skipped) for part in (y, groups, weights))
        places = (converter.lines[row] if converter.lines else row + 1 for row in skipped)
        notes.append(f"left out for a missing value: {'line' if converter.lines else 'row'} {listed(places)}")
    if y is not None:
        y = y.astype(str) if y.dtype == object else whole_if_possible(y)
    X, encoding = converter.categories.encoded(codes, columns, notes)
    names = tuple(map(columns.key, choice.features)) if columns.names else None
    label = None if choice.label is None else columns.key(choice.label)
    more: dict[str, Any] = {"groups": groups, "weights": weights, "encoding": encoding, "skipped": tuple(skipped)}
    return Dataset(X, y, names, label, notes=tuple(notes), **more)


def _batches(rows: Iterator[Row], width: int) -> Iterator[list[Row]]:
    last: list[Row] = []
    while batch := list(islice(rows, max(1, BATCH_CELLS // width))):
        yield (last := batch)
    _refuse_summary(last)


def _refuse_summary(rows: list[Row]) -> None:
    """A spreadsheet's row of totals would otherwise become a class of its own, or an outlier."""
    for column, cell in enumerate(rows[-1].cells):
        if SUMMARY.fullmatch(cell) and not any(row.cells[column] == cell for row in rows[:-1]):
            raise InvalidProblemError(f"line {rows[-1].line} is a summary row ({quoted(cell)}), not data. Delete it.")
