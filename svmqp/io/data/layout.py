"""Find the table in a text: its separator, its header, and the row where the data starts."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, takewhile
from typing import NamedTuple

from svmqp.errors import InvalidProblemError
from svmqp.io.data.cells import is_number, is_word
from svmqp.io.data.columns import Columns
from svmqp.io.data.dataset import ColumnOptions, listed, quoted

SEPARATORS = "\t;|,"  # the comma is last because it also occurs inside numbers
SAMPLE = 200  # rows that decide the layout; every row is then checked against it
REPEATS = 5  # a text column with this many rows for each value holds categories, so a lone value stands out
LINE = re.compile(r"[^\n]*\n|[^\n]+")
ONLY_SEPARATORS = re.compile(r'[ "]*[\t;|,][\t;|, "]*\n?')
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
    first_line: int  # where the rows begin


def layout_of_text(text: str, request: ColumnOptions) -> TableLayout:
    layout = _layout(_rows(text), request, text)
    if not _expects_gaps(request):
        return layout
    lines = {number for number, line in enumerate(_lines(text), start=1) if ONLY_SEPARATORS.fullmatch(line)}
    return replace(layout, rows=_with_empty_rows(layout, lines.__contains__))


def layout_of_cells(rows: list[Row], request: ColumnOptions) -> TableLayout:
    """The rows of a sheet that are not blank. The table need not start in its first column."""
    body = rows[len(rows) // 2 :]
    left = min(
        next(column for column, cell in enumerate(row.cells) if cell) for row in (*body, *filter(_is_wide, rows))
    )
    width = max(len(row.cells) for row in rows)
    padded = [Row(row.line, [*row.cells, *[""] * (width - len(row.cells))][left:]) for row in rows]
    text = "\n".join("\t".join(row.cells) for row in padded)
    layout = _layout((row for row in padded if row.filled), request, text)
    if not _expects_gaps(request):
        return layout
    return replace(layout, rows=_with_empty_rows(layout, lambda line: True))


def _expects_gaps(request: ColumnOptions) -> bool:
    return request.trained is not None and bool(request.skip_missing or request.trained.encoding)


def _is_wide(row: Row) -> bool:
    return row.filled > 1


def _with_empty_rows(layout: TableLayout, is_row: Callable[[int], bool]) -> Iterator[Row]:
    """Where gaps are expected, a row in the table that has nothing else still needs its line of output."""
    last = layout.first_line - 1
    for row in layout.rows:
        yield from (Row(line, [""] * layout.columns.width) for line in range(last + 1, row.line) if is_row(line))
        yield row
        last = row.line


def _layout(rest: Iterator[Row], request: ColumnOptions, text: str) -> TableLayout:
    sample = list(islice(rest, SAMPLE))
    if not sample:
        raise InvalidProblemError("the file is empty: there are no rows.")
    width = _usual_width(sample)
    sample = _uncommented(sample, width)
    numeric = _numeric_columns(sample[len(sample) // 2 :], width)
    top = _top(sample, numeric, width)
    notes = [f"skipped above the table: line {listed(row.line for row in sample[:top])}"] if top else []
    first, body = sample[top], sample[top + 1 :]
    has_header = _is_header(first, body, numeric, request, text) if request.header is None else request.header
    if not has_header:
        body = sample[top:]
    if not body:
        raise InvalidProblemError(f"there are no rows of data below the header in line {first.line}.")
    if has_header and _names_its_rows(first, body, width):
        notes.append("the header is one field short, so the first field of each row is taken as its name")
        body, rest = [Row(row.line, row.cells[1:]) for row in body], (Row(row.line, row.cells[1:]) for row in rest)
        width -= 1
    width = max(width, first.extent) if has_header else width
    names = tuple(_fitted(first, width).cells) if has_header else None
    body = [_fitted(row, width) for row in body]
    rows = chain(body, (_fitted(row, width) for row in rest))
    return TableLayout(Columns(names, width), body, rows, notes, first.line + has_header)


def _uncommented(sample: list[Row], width: int) -> list[Row]:
    """`numpy.savetxt` puts "# " before the header, whose names may have another separator than the data."""
    comments = list(takewhile(lambda row: row.cells[0].startswith("#") and not any(map(is_number, row.cells)), sample))
    for place, row in reversed(list(enumerate(comments))):
        if row.cells[0] == "#" and row.extent == width:  # a column of that name
            break
        cells = [row.cells[0].lstrip("# \t"), *row.cells[1 : row.extent]]
        for names in (list(filter(None, cells)), re.split(r"[\s,;]+", " ".join(cells).strip())):
            if len(names) == width:
                return [*sample[:place], Row(row.line, names), *sample[place + 1 :]]
    return sample


def _names_its_rows(header: Row, body: list[Row], width: int) -> bool:
    """As R's `write.table` does: the header is short of the first field, which is different in every row."""
    is_short = header.extent == width - 1 and all(len(row.cells) > len(header.cells) for row in body)
    names = {row.cells[0] for row in body}
    return is_short and len(names) == len(body) and all(name.isdigit() or is_word(name) for name in names)


def _lines(text: str) -> Iterator[str]:
    return (match.group() for match in LINE.finditer(text))


def _separator(text: str) -> str:
    lines = [QUOTED.sub("", line) for line in islice(filter(str.strip, _lines(text)), SAMPLE)]
    lower = lines[len(lines) // 2 :]  # clear of any titles
    return next((mark for mark in SEPARATORS if 2 * sum(mark in line for line in lower) > len(lower)), " ")


def _rows(text: str) -> Iterator[Row]:
    """The rows that are not blank."""
    separator = _separator(text)
    lines = (line.rstrip(" \n") + "\n" for line in _lines(text)) if separator == " " else _lines(text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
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
