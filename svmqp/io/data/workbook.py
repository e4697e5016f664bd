"""Excel's .xlsx through openpyxl. A formula counts as the value that was last saved for it, and no macro is run."""

import io
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from svmqp.errors import InvalidProblemError
from svmqp.extras import library
from svmqp.io.data.assembly import dataset_of
from svmqp.io.data.cells import is_missing, is_number
from svmqp.io.data.column import Column, TextCells, numbers_column
from svmqp.io.data.dataset import ColumnOptions, Dataset, listed, quoted
from svmqp.io.data.layout import Layout, Row, refuse_summary
from svmqp.io.data.table import SAMPLE, TypedTable, require_room, require_rows
from svmqp.results.models.categories import spelled

LAST_ROW = 2**20  # of a sheet, by the format's own limit
DOUBLES_A_CELL = 4  # a cell is a Python object until it is converted
ERRORS = frozenset({"#N/A"})  # the one that means a missing value


class Cells(NamedTuple):
    """A row that is not blank, up to its last value. A blank cell is None."""

    line: int
    values: list[Any]

    def as_text(self) -> Row:
        return Row(self.line, ["" if value is None else spelled(value) for value in self.values])


def read_workbook(content: bytes, request: ColumnOptions) -> Dataset:
    openpyxl = library("openpyxl", "files", "An Excel file")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, warnings.catch_warnings(action="ignore"):  # of styles
            require_room(sum(member.file_size for member in archive.infolist()) / 8)
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
            sheet, notes = _chosen_sheet(book.worksheets, request.sheet)
            rows = list(_rows(sheet))
    except InvalidProblemError:
        raise
    except (zipfile.BadZipFile, zlib.error, SyntaxError, LookupError, ValueError, TypeError, OSError) as error:
        raise InvalidProblemError(f"cannot be read as .xlsx: {error}") from None
    try:
        data = dataset_of(_table(rows, request), request)
    except InvalidProblemError as error:
        raise InvalidProblemError("\n".join([str(error), *(f"Note: {note}." for note in notes)])) from None
    return replace(data, notes=(*notes, *data.notes))


def _table(rows: list[Cells], request: ColumnOptions) -> TypedTable:
    """It need not start in the sheet's first column."""
    wide = [row for row in rows if len(row.values) - row.values.count(None) > 1]
    left = min(
        next(c for c, value in enumerate(row.values) if value is not None) for row in rows[len(rows) // 2 :] + wide
    )
    width = max(len(row.values) for row in rows)
    require_room(len(rows) * width)
    rows = [Cells(line, [*values, *[None] * (width - len(values))][left:]) for line, values in rows if values[left:]]

    def is_repeated(word: str) -> bool:
        return sum(word in row.values for row in rows) > 1

    layout = Layout.of([row.as_text() for row in rows[:SAMPLE]], request, is_repeated)
    header, first = layout.header, layout.top_line + bool(layout.header.names)
    body = {line: values[layout.has_row_names :] for line, values in rows if line >= first}
    for line, values in body.items():
        if any(value is not None for value in values[header.width :]):
            layout.fitted(Cells(line, [None] * layout.has_row_names + values).as_text())
    refuse_summary(rows[-1].as_text(), lambda word: sum(word in values for values in body.values()) > 1)
    lines = np.arange(first, rows[-1].line + 1) if request.expects_gaps else np.array(list(body))
    require_room(len(lines) * header.width)
    blank = [None] * width
    table = TypedTable(
        header, lambda column: _column([body.get(line, blank)[column] for line in lines.tolist()]), lines
    )
    table.notes = layout.notes
    return table


def _column(values: list[Any]) -> Column:
    """A sheet types each cell, and not each column. Among numbers or truths, a word such as NA is a gap."""
    words = {value for value in values if isinstance(value, str)}
    kinds = set(map(type, values)) - {str, type(None)}
    if all(map(is_missing, words)) and (kinds or not words):
        given = [None if isinstance(value, str) else value for value in values]
        if kinds == {bool}:
            return Column.of_numbers(np.array(list(map(bool, given))), np.array([value is None for value in given]))
        if kinds <= {int, float}:
            return numbers_column(given)
    text = (
        TextCells()
        .add([value if value is None or isinstance(value, str) else spelled(value) for value in values])
        .column()
    )
    return replace(text, as_written=text) if kinds & {int, float} else text


def _chosen_sheet(sheets: list[Any], name: str | None) -> tuple[Any, list[str]]:
    filled = [sheet for sheet in sheets if next(_rows(sheet), None)]
    titles = listed(quoted(sheet.title) for sheet in filled)
    require_rows(len(filled))
    if name is None:
        sheet = next(filter(_has_table, filled), filled[0])
        which = "the first" if sheet is filled[0] else f"{quoted(sheet.title)}, the first with a table,"
        return sheet, [f"of the sheets {titles}, {which} is read; --sheet chooses another"] * (len(filled) > 1)
    for sheet in filled:
        if sheet.title.strip().casefold() == name.strip().casefold():
            return sheet, []
    raise InvalidProblemError(f"no sheet {quoted(name)} has any rows. The sheets are {titles}.")


def _has_table(sheet: Any) -> bool:
    """A cover or a page of notes has no two rows with several values and a number."""
    rows = (row.as_text() for row in islice(_rows(sheet), SAMPLE))
    return sum(row.filled > 1 and any(map(is_number, row.cells)) for row in rows) > 1


def _rows(sheet: Any) -> Iterator[Cells]:
    sheet.reset_dimensions()  # some programs record a wrong size
    count, texts = 0, dict[str, str | None]()
    for line, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        if line > LAST_ROW:
            raise InvalidProblemError(f"the sheet {quoted(sheet.title)} is damaged: it has a row past {LAST_ROW:,}.")
        if values:
            require_room(DOUBLES_A_CELL * (count := count + len(values)))
        if values.count(None) == len(values):
            continue
        for text in {value for value in values if isinstance(value, str)} - texts.keys():  # a long one is copied once
            texts[text] = None if text in ERRORS else text.strip() or None
        cells = [texts[value] if isinstance(value, str) else value for value in values]
        while cells and cells[-1] is None:
            cells.pop()
        if cells:
            yield Cells(line, cells)
