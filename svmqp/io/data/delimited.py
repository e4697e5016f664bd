"""A table in delimited text. It states no types, so this is the one reader that infers them, a column at a time.

In a large file pandas parses each block of lines that is regular, with numbers where numbers are wanted. The `csv`
module takes the other lines, whose cells are then looked at one by one.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np

from svmqp.arrays import Array
from svmqp.errors import InvalidProblemError
from svmqp.io.data.cells import is_missing
from svmqp.io.data.column import Column, TextCells, numbers_column
from svmqp.io.data.dataset import ColumnOptions
from svmqp.io.data.layout import Layout, Row, refuse_summary
from svmqp.io.data.table import SAMPLE, Contents, Runs, Table, require_room
from svmqp.io.parsing import LARGE, frame_of
from svmqp.resources import share, thread_count
from svmqp.results.models.categories import TRUTHS, are_codes, bare, number_in
from svmqp.validation import EXACT_INTEGERS

SEPARATORS = "\t;|,"  # the comma is last because it also occurs inside numbers
BLOCK = LARGE  # characters at a time
BLOCK_A_COLUMN = 2**10  # more, since pandas spends some time on each
BLOCKS_A_THREAD = 3  # at once; those after an irregular one are parsed in vain
LAST_BLOCK = 2**14  # for the `csv` module, which looks for a row of totals
GAPS = ["", "NA", "N/A", "NaN", "nan", "null", "NULL", "?"]  # the usual spellings; any other makes a block irregular
LINE = re.compile(r"[^\n]*\n|[^\n]+")
FILLED = re.compile(rf'[^{SEPARATORS}\s"]')
QUOTED = re.compile(r'"[^"]*"')

Block = tuple[int, int, list[Any] | None]  # where it ends, its lines, and its columns of text if it is regular


def inferred(written: Column) -> Column:
    """The type that all its cells have. Numbers that would lose something as such, like 007, stay text."""
    levels = [None if is_missing(level) else level for level in written.levels]
    filled = [level for level in levels if level is not None]
    if filled and all(level.lower() in TRUTHS for level in filled):
        truths = np.array([bool(level and TRUTHS[level.lower()]) for level in levels])
        found = Column.of_numbers(truths, np.array([level is None for level in levels])).rows(written.values)
    elif all(number_in(level) is not None for level in filled) and not _are_codes(filled):
        found = numbers_column([None if level is None else number_in(level) for level in levels]).rows(written.values)
    else:
        found = Column.of_levels(written.values, levels)
    return Column(found.kind, found.values, found.missing, found.levels, written)


def _are_codes(numbers: list[str]) -> bool:
    """Among numbers with a point, a 0 in front is only padding."""
    distinct = set(map(bare, numbers))
    if any("." in number for number in numbers):
        return len(set(map(number_in, distinct))) < len(distinct)
    return are_codes(distinct)


class DelimitedText(Table):
    def __init__(self, text: str, request: ColumnOptions) -> None:
        self._text, self._separator, self._request = text, _separator(text), request
        sample = list(islice((row for row, _ in self._records(0, 1) if row.filled), SAMPLE))
        self._layout = Layout.of(sample, request, lambda word: self._count(word, 0) > 1)
        self.header, self.notes = self._layout.header, self._layout.notes
        self._previews: dict[int, Column] = {}

    def preview(self, column: int) -> Column:
        if column not in self._previews:
            self._previews[column] = inferred(_text([row.cells[column] for row in self._layout.sample]))
        return self._previews[column]

    def read(self, numeric: Sequence[int], whole: Sequence[int]) -> Contents:
        text, (start, line) = self._text, self._body()
        most_rows = min(_count_lines(text), (len(text) - start) // self.header.width + 1)
        require_room(most_rows * (len(numeric) + len(whole)))
        parsed, lines, count = np.zeros((most_rows, len(numeric))), np.empty(most_rows, np.intp), 0
        runs, cells, body = {column: Runs() for column in numeric}, {column: TextCells() for column in whole}, start
        while start < len(text):
            end = len(text)
            for end, length, words in self._parse_blocks(start, parsed[count:], numeric, whole):
                if words is None:
                    break
                for column, found in zip(whole, words, strict=True):
                    cells[column].add(found.categories.tolist(), found.codes)
                lines[count : count + length] = line + np.arange(length)
                start, line, count = end, line + length, count + length
            if start == end:
                continue
            rows, start, line = self._rows(start, line, end)
            if rows and start == len(text):
                refuse_summary(rows[-1], lambda word: self._count(word, body) > 1)
            for column, written in enumerate(zip(*(row.cells for row in rows), strict=True)):
                if column in runs:
                    runs[column][count] = _text(written)
                elif column in cells:
                    cells[column].add(written)
            lines[count : count + len(rows)] = [row.line for row in rows]
            count += len(rows)
        columns = {column: inferred(found.column()) for column, found in cells.items()}
        return Contents(count, runs, columns, lines[:count], parsed[:count])

    def _body(self) -> tuple[int, int]:
        """Where the rows begin in the text, and in which line."""
        line = self._layout.top_line
        start = sum(map(len, islice(self._lines(0), line - 1)))
        if not self.header.names:
            return start, line
        end = next(self._records(start, line))[1]
        return end, line + self._text.count("\n", start, end)

    def _parse_blocks(self, start: int, out: Array, numeric: Sequence[int], whole: Sequence[int]) -> list[Block]:
        """The next few, with their numbers written to `out`. There is none near the end of the text."""
        text, ends, size = self._text, [start], BLOCK + BLOCK_A_COLUMN * self.header.width
        while len(ends) <= BLOCKS_A_THREAD * thread_count() and len(text) > size and len(text) - ends[-1] > LAST_BLOCK:
            end = text.find("\n", min(ends[-1] + size, len(text) - LAST_BLOCK)) + 1
            if not end or not FILLED.search(text, end):
                break
            ends.append(end)
        blocks = [text[first:end].encode() for first, end in pairwise(ends)]
        lengths = [_occurrences(block, "\n") for block in blocks]
        found: list[Any] = [None] * len(blocks)

        def parse(place: int) -> None:
            rows = out[sum(lengths[:place]) : sum(lengths[: place + 1])]
            found[place] = self._parsed(blocks[place], rows, numeric, whole) if len(rows) == lengths[place] else None

        share(parse, range(len(blocks)))
        return list(zip(ends[1:], lengths, found, strict=True))

    def _parsed(self, block: bytes, out: Array, numeric: Sequence[int], whole: Sequence[int]) -> list[Any] | None:
        """The `whole` columns as categoricals, if each line is a full row with plain numbers where they belong."""
        width, separator = self.header.width, self._separator
        if not numeric or self._layout.has_row_names or _occurrences(block, separator) != len(out) * (width - 1):
            return None
        kinds: dict[int, Any] = dict.fromkeys(range(width), "category") | dict.fromkeys(numeric, np.dtype(float))
        gaps = dict.fromkeys(numeric, GAPS) if self._request.allows_gaps else None
        settings: dict[str, Any] = {"na_filter": gaps is not None, "na_values": gaps, "keep_default_na": False}
        settings["skipinitialspace"] = b" " in block  # which takes half as long again
        try:
            frame = frame_of(block, sep=separator, dtype=kinds, **settings)
        except ValueError:
            return None
        if frame.shape != (len(out), width):
            return None
        out[:] = frame.take(numeric, axis=1).to_numpy()
        is_plain = out.min() > -EXACT_INTEGERS and out.max() < EXACT_INTEGERS
        if not is_plain and gaps is not None:  # but for its gaps; a row of nothing else is no row
            is_plain = not (np.abs(out) >= EXACT_INTEGERS).any() and not np.isnan(out).all(axis=1).any()
        return [frame[column].array for column in whole] if is_plain else None

    def _rows(self, start: int, line: int, least_end: int) -> tuple[list[Row], int, int]:
        """Those up to the first that reaches `least_end`; then where the next begins, and in which line.

        Where gaps are expected, a line of separators inside the table still needs its line of output.
        """
        rows, empty, end = list[Row](), list[Row](), start
        for row, end in self._records(start, line):
            if row.filled:
                rows += [*empty, self._layout.fitted(row)]
                empty = []
                if end >= least_end and FILLED.search(self._text, end):
                    break
            elif self._request.expects_gaps and len(row.cells) > 1 and self._separator != " ":
                require_room(8 * self.header.width * len(empty))
                empty.append(Row(row.line, [""] * self.header.width))
        return rows, end, line + self._text.count("\n", start, end)

    def _records(self, start: int, line: int) -> Iterator[tuple[Row, int]]:
        """Each, and where it ends in the text."""
        end, first = start, line

        def lines() -> Iterator[str]:
            nonlocal end
            for text in self._lines(start):
                end += len(text)
                yield text.rstrip(" \n") + "\n" if self._separator == " " else text

        reader = csv.reader(lines(), delimiter=self._separator, skipinitialspace=True)
        try:
            for cells in reader:
                yield Row(line, [cell.strip() for cell in cells]), end
                line = first + reader.line_num
        except csv.Error as error:
            raise InvalidProblemError(f"line {line}: {error}. Is a quote left open?") from None

    def _lines(self, start: int) -> Iterator[str]:
        return (match.group() for match in LINE.finditer(self._text, start))

    def _count(self, word: str, start: int) -> int:
        """Its uses from there on, up to two."""
        return len(list(islice(re.compile(rf"(?<!\w){re.escape(word)}(?!\w)").finditer(self._text, start), 2)))


def _count_lines(text: str) -> int:
    """In a third of the time of `str.count`."""
    return 1 + sum(_occurrences(text[first : first + 2**18].encode(), "\n") for first in range(0, len(text), 2**18))


def _occurrences(block: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def _text(cells: Sequence[str]) -> Column:
    return TextCells().add(cells).column()


def _separator(text: str) -> str:
    filled = (line for match in LINE.finditer(text) if (line := match.group()).strip())
    lines = [QUOTED.sub("", line) for line in islice(filled, SAMPLE)]
    lower = lines[len(lines) // 2 :]  # clear of any titles
    return next((mark for mark in SEPARATORS if 2 * sum(mark in line for line in lower) > len(lower)), " ")
