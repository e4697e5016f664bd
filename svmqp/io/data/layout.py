"""Find the table in a text: its separator, its header, and the row where the data starts."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from svmqp.errors import InvalidProblemError
from svmqp.io.data.cells import is_number, is_word
from svmqp.io.data.columns import Columns
from svmqp.io.data.dataset import ColumnOptions, listed, quoted

SEPARATORS = "\t;|,"  # the comma is last because it also occurs inside numbers
SAMPLE = 200  # rows that decide the layout; every row is then checked against it
REPEATS = 5  # a text column with this many rows for each value holds categories, so a lone value stands out
LINE = re.compile(r"[^\n]*\n|[^\n]+")
QUOTED = re.compile(r'"[^"]*"')


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def extent(self) -> int:
        """The number of cells up to the last that is not empty."""
        return max(column for column, cell in enumerate(self.cells, 1) if cell)


@dataclass(frozen=True)
class TableLayout:
    columns: Columns
    sample: list[Row]  # the first data rows
    rows: Iterator[Row]  # all data rows, each as wide as the table
    notes: list[str]


def find_layout(text: str, request: ColumnOptions) -> TableLayout:
    rest = _rows(text)
    sample = list(islice(rest, SAMPLE))
    if not sample:
        raise InvalidProblemError("the file is empty: there are no rows.")
    width = _usual_width(sample)
    numeric = _numeric_columns(sample[len(sample) // 2 :], width)
    top = _top(sample, numeric, width)
    notes = [f"skipped above the table: line {listed(row.line for row in sample[:top])}"] if top else []
    first, body = sample[top], sample[top + 1 :]
    has_header = _is_header(first, body, numeric, request, text) if request.header is None else request.header
    if not has_header:
        body = sample[top:]
    if not body:
        raise InvalidProblemError(f"there are no rows of data below the header in line {first.line}.")
    width = max(width, first.extent) if has_header else width
    names = tuple(_fitted(first, width).cells) if has_header else None
    body = [_fitted(row, width) for row in body]
    return TableLayout(Columns(names, width), body, chain(body, (_fitted(row, width) for row in rest)), notes)


def _lines(text: str) -> Iterator[str]:
    return (match.group() for match in LINE.finditer(text))


def _separator(text: str) -> str:
    lines = [QUOTED.sub("", line) for line in islice(filter(str.strip, _lines(text)), SAMPLE)]
    lower = lines[len(lines) // 2 :]  # clear of any titles
    return next((mark for mark in SEPARATORS if 2 * sum(mark in line for line in lower) > len(lower)), " ")


def _rows(text: str) -> Iterator[Row]:
    """The rows that are not blank."""
    reader = csv.reader(_lines(text), delimiter=_separator(text), skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InvalidProblemError(f"line {line}: {error}. Is a quote left open?") from None


def _usual_width(sample: list[Row]) -> int:
    """The commonest number of fields, less any at the end that are empty throughout."""
    counts = Counter(len(row.cells) for row in sample[len(sample) // 2 :])
    fields = counts.most_common(1)[0][0]
    return max(row.extent for row in sample if len(row.cells) == fields)


def _numeric_columns(rows: list[Row], width: int) -> set[int]:
    votes: Counter[int] = Counter()
    for row in rows:
        for column, cell in enumerate(row.cells[:width]):
            votes[column] += is_number(cell) - is_word(cell)
    return {column for column, vote in votes.items() if vote > 0}


def _words(row: Row, among: set[int]) -> list[str]:
    return [cell for column, cell in enumerate(row.cells) if column in among and is_word(cell)]


def _top(sample: list[Row], numeric: set[int], width: int) -> int:
    """The position of the table's first row. What is above it is a title."""

    def is_data(row: Row) -> bool:
        return any(map(is_number, row.cells)) and not _words(row, numeric)

    def spans(row: Row) -> bool:
        return 2 * row.filled > width

    start = next((i for i, row in enumerate(sample) if is_data(row) and spans(row)), 0)
    if headers := [i for i in range(start) if spans(sample[i])]:
        return max(headers, key=lambda i: (len(sample[i].cells) >= width, len(set(filter(is_word, sample[i].cells)))))
    openings = {row.cells[0] for row in sample[start:]}
    # A short row such as "Rows:,24" is a title; one that opens as data does is data with values missing.
    short = (i for i, row in enumerate(sample[:start]) if not is_word(row.cells[0]) or row.cells[0] in openings)
    return next((i for i in short if is_data(sample[i])), start)


def _is_header(first: Row, body: list[Row], numeric: set[int], request: ColumnOptions, text: str) -> bool:
    cells = first.cells[: first.extent]
    figures = [cell for cell in cells if is_number(cell)]
    named = {request.label, *request.drop, request.trained and request.trained.label}
    if not figures or any(is_word(cell) and cell in named for cell in cells):
        return True
    if request.trained and request.trained.feature_names and set(request.trained.feature_names) <= set(cells):
        return True
    words = _words(first, numeric) or _lone_words(first, body, text)
    counts_up = len(figures) > 1 and figures == [str(number) for number in range(len(figures))]
    if counts_up and (words or not cells[0]):  # how pandas names the columns of an array
        return True
    if words or (counts_up and len(figures) > 2 and len(body) >= REPEATS):
        raise InvalidProblemError(
            f"line {first.line} ({listed(map(quoted, cells))}) is ambiguous: a header with numbers for names, or a row "
            f"of data{f' with the text {quoted(words[0])}' if words else ''}. Pass --header or --no-header."
        )
    return False


def _lone_words(first: Row, body: list[Row], text: str) -> list[str]:
    """Words of the first row that never come again in a column of categories, as a column's name would not."""
    lone = []
    for column, cell in enumerate(first.cells):
        if is_word(cell):
            below = {row.cells[column] for row in body if column < len(row.cells)}
            uses = re.finditer(rf"(?<!\w){re.escape(cell)}(?!\w)", text)
            if 0 < REPEATS * len(below) <= len(body) and len(list(islice(uses, 2))) < 2:
                lone.append(cell)
    return lone


def _fitted(row: Row, width: int) -> Row:
    if len(row.cells) == width:
        return row
    if len(row.cells) < width or row.extent > width:
        raise InvalidProblemError(
            f"line {row.line} ({listed(map(quoted, row.cells))}) has {len(row.cells)} field(s), but the table has "
            f"{width} columns. Complete the line or delete it; a value with the separator in it needs quotes."
        )
    return Row(row.line, row.cells[:width])
