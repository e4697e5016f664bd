"""Find the table in a text or a sheet: its header, and the row where the data starts."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from svmqp.errors import InvalidProblemError
from svmqp.io.data.cells import is_number, is_word
from svmqp.io.data.dataset import ColumnOptions, listed, quoted
from svmqp.io.data.header import Header
from svmqp.io.data.table import require_rows

REPEATS = 5  # a text column with this many rows for each value holds categories, so a lone value stands out
SUMMARY = re.compile(r"(?:grand |sub-?)?totals?:?|sum|mean|average", re.IGNORECASE)

IsRepeated = Callable[[str], bool]  # whether a word is in the table more than once


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def extent(self) -> int:
        """The number of cells up to the last that is not empty."""
        return max((column for column, cell in enumerate(self.cells, 1) if cell), default=0)


@dataclass(frozen=True)
class Layout:
    header: Header
    sample: list[Row]  # the first rows of data
    notes: list[str]
    top_line: int  # that of the header, or else of the first row
    has_row_names: bool

    @classmethod
    def of(cls, sample: list[Row], request: ColumnOptions, is_repeated: IsRepeated) -> "Layout":
        """From the first rows that are not blank. Every row is then checked against it."""
        require_rows(len(sample))
        width = _usual_width(sample)
        sample = _uncommented(sample, width)
        numeric = _numeric_columns(sample[len(sample) // 2 :], width)
        top = _top(sample, numeric, width)
        notes = [f"skipped above the table: line {listed(row.line for row in sample[:top])}"] if top else []
        first, body, has_header = sample[top], sample[top + 1 :], request.header
        if has_header is None:
            has_header = _is_header(first, body, numeric, request, is_repeated)
        if not (body := body if has_header else sample[top:]):
            raise InvalidProblemError(f"there are no rows of data below the header in line {first.line}.")
        if has_row_names := has_header and _names_its_rows(first, body, width):
            notes.append("the header is one field short, so the first field of each row is taken as its name")
        width = max(width - has_row_names, first.extent) if has_header else width
        names = tuple(_fitted(first, width).cells) if has_header else None
        body = [_fitted(Row(row.line, row.cells[has_row_names:]), width) for row in body]
        return cls(Header(names, width), body, notes, first.line, has_row_names)

    def fitted(self, row: Row) -> Row:
        """As wide as the table."""
        return _fitted(Row(row.line, row.cells[1:]) if self.has_row_names else row, self.header.width)


def refuse_summary(last: Row, is_repeated: IsRepeated) -> None:
    """A spreadsheet's row of totals would otherwise become a class of its own, or an outlier."""
    for cell in last.cells:
        if SUMMARY.fullmatch(cell) and not is_repeated(cell):
            raise InvalidProblemError(f"line {last.line} is a summary row ({quoted(cell)}), not data. Delete it.")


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


def _is_header(first: Row, body: list[Row], numeric: set[int], request: ColumnOptions, is_repeated: IsRepeated) -> bool:
    cells = first.cells[: first.extent]
    figures = [cell for cell in cells if is_number(cell)]
    named = {request.label, *request.drop, request.trained and request.trained.label}
    if not figures or any(is_word(cell) and cell in named for cell in cells):
        return True
    if request.trained and request.trained.feature_names and set(request.trained.feature_names) <= set(cells):
        return True
    words = _words(first, numeric) or _lone_words(first, body, is_repeated)
    counts_up = len(figures) > 1 and figures == [str(number) for number in range(len(figures))]
    if counts_up and (words or not cells[0]):  # how pandas names the columns of an array
        return True
    if words or (counts_up and len(figures) > 2 and len(body) >= REPEATS):
        raise InvalidProblemError(
            f"line {first.line} ({listed(map(quoted, cells))}) is ambiguous: a header with numbers for names, or a row "
            f"of data{f' with the text {quoted(words[0])}' if words else ''}. Pass --header or --no-header."
        )
    return False


def _lone_words(first: Row, body: list[Row], is_repeated: IsRepeated) -> list[str]:
    """Words of the first row that never come again in a column of categories, as a column's name would not."""
    lone = []
    for column, cell in enumerate(first.cells):
        if is_word(cell):
            below = {row.cells[column] for row in body if column < len(row.cells)}
            if 0 < REPEATS * len(below) <= len(body) and not is_repeated(cell):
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
