"""CSV and its relatives: turn the chosen columns into numbers, or say everything that is in the way."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import numpy as np

from svmqp.arrays import Array
from svmqp.errors import InvalidProblemError
from svmqp.io.data.cells import GROUPED, DecimalMark, is_missing, is_word, numbers, whole_if_possible
from svmqp.io.data.columns import Choice, Columns, choose, position
from svmqp.io.data.dataset import LISTED, ColumnOptions, Dataset, listed, quoted
from svmqp.io.data.layout import Row, find_layout

BATCH_CELLS = 100_000  # cells are Python strings of about 60 bytes until they are converted
SUMMARY = re.compile(r"(?:grand |sub-?)?totals?:?|sum|mean|average", re.IGNORECASE)
TEXT = "is text, not a number", "Correct it, encode the column as numbers, or leave the column out with --drop."
THOUSANDS = "has a thousands separator", "Save the numbers without thousands separators."
INFINITE = "is infinite", "Give it a finite value, delete the row, or leave the column out with --drop."
MISSING = "is a missing value", "Fill it in, leave such rows out with --skip-missing, or the column with --drop."
NEEDED = "is a missing value", "Fill it in or delete the row."
Kind = tuple[str, str]


@dataclass
class Faults:
    """The first faulty cell of each kind in each column, and how many there are."""

    found: dict[tuple[Kind, int], tuple[str, int]] = field(default_factory=dict)

    def add(self, kind: Kind, column: int, description: str) -> None:
        first, count = self.found.get((kind, column), (description, 0))
        self.found[kind, column] = first, count + 1

    def check(self) -> None:
        lines = []
        for kind in (TEXT, THOUSANDS, INFINITE, MISSING, NEEDED):
            cells = [cell for (its_kind, _), cell in self.found.items() if its_kind == kind]
            for first, count in cells[:LISTED]:
                lines.append(f"  {first} {kind[0]}" + (f" ({count} such rows)" if count > 1 else ""))
            if len(cells) > LISTED:
                lines.append(f"  and so in {len(cells) - LISTED} more columns")
            if cells:
                lines.append(f"    {kind[1]}")
        if lines:
            raise InvalidProblemError("\n".join(["some cells cannot be used.", *lines]))


class Converter:
    """Converts batches of rows, and keeps what has to be said about the whole table."""

    def __init__(self, columns: Columns, choice: Choice, request: ColumnOptions) -> None:
        self.columns, self.choice, self.request = columns, choice, request
        self.faults, self.mark = Faults(), DecimalMark(request.decimal)
        self.lines: list[int] = []
        self.labels: list[str] = []
        self.groups: list[str] = []
        self.group = None if request.group is None else position(columns, request.group)
        self.incomplete: set[int] = set()

    def place(self, column: int, offset: int, row: int) -> str:
        return f"row {offset + row + 1} (line {self.lines[offset + row]}), column {self.columns.title(column)}"

    def features(self, batch: list[Row]) -> Array:
        offset = len(self.lines)
        self.lines += (row.line for row in batch)
        cells = list(zip(*(row.cells for row in batch), strict=True))
        if self.choice.label is not None:
            self.labels += cells[self.choice.label]
        if self.group is not None:
            self.groups += cells[self.group]
            for row in np.flatnonzero(list(map(is_missing, cells[self.group]))).tolist():
                self._fault(cells[self.group][row], self.group, offset + row)
        return np.column_stack([self._numbers(cells[column], column, offset) for column in self.choice.features])

    def targets(self) -> Array | None:
        """Numbers if every label is one, and text otherwise. New data may leave its label column empty."""
        column, trained = self.choice.label, self.request.trained
        if column is None or (trained and all(map(is_missing, self.labels))):
            return None
        text_classes = trained and trained.classes is not None and trained.classes.dtype.kind in "UO"
        if not text_classes and not any(map(is_word, set(self.labels))):
            return self._numbers(self.labels, column, 0)
        for row, cell in enumerate(self.labels):
            if is_missing(cell):
                self._fault(cell, column, row)
        return np.array(self.labels, dtype=object)

    def _numbers(self, cells: Sequence[str], column: int, offset: int) -> Array:
        values = numbers(cells)
        self.mark.observe(cells, partial(self.place, column, offset))
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            self._fault(cells[row], column, offset + row)
        return values

    def _fault(self, cell: str, column: int, row: int) -> None:
        if not is_missing(cell):
            kind = TEXT if is_word(cell) else THOUSANDS if GROUPED.fullmatch(cell) else INFINITE
        elif self.request.skip_missing:
            self.incomplete.add(row)
            return
        else:
            kind = NEEDED if self.request.trained else MISSING
        self.faults.add(kind, column, f"{self.place(column, 0, row)}: {quoted(cell)}")


def read_table(text: str, request: ColumnOptions) -> Dataset:
    layout = find_layout(text, request)
    columns = layout.columns
    choice = choose(columns, list(zip(*(row.cells for row in layout.sample), strict=True)), request)
    converter = Converter(columns, choice, request)
    X = np.concatenate([converter.features(batch) for batch in _batches(layout.rows, columns.width)])
    y, groups = converter.targets(), None if converter.group is None else np.array(converter.groups)
    converter.faults.check()
    notes = [*layout.notes, *converter.mark.verdict(), *choice.notes]
    if skipped := sorted(converter.incomplete):
        if len(skipped) == len(X):
            raise InvalidProblemError("every row has a missing value. Leave the empty columns out with --drop.")
        X = np.delete(X, skipped, axis=0)
        y, groups = (None if column is None else np.delete(column, skipped) for column in (y, groups))
        notes.append(f"left out for a missing value: line {listed(converter.lines[row] for row in skipped)}")
    if y is not None:
        y = y.astype(str) if y.dtype == object else whole_if_possible(y)
    names = tuple(map(columns.key, choice.features)) if columns.names else None
    return Dataset(
        X, y, names, None if choice.label is None else columns.key(choice.label), notes=tuple(notes), groups=groups
    )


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
