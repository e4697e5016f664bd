"""Parquet through pandas and pyarrow, and Excel's .xlsx through openpyxl. No formula or macro is run."""

import io
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from svmqp.errors import InvalidProblemError
from svmqp.extras import library
from svmqp.io.data.arrays import require_room
from svmqp.io.data.cells import Cells, is_number
from svmqp.io.data.columns import Columns
from svmqp.io.data.dataset import ColumnOptions, Dataset, listed, quoted
from svmqp.io.data.layout import SAMPLE, Row, layout_of_cells
from svmqp.io.data.table import read_columns, read_table

DOUBLES_A_CELL = 3  # times `COPIES`: a cell of a sheet is a Python string until it is converted


def read_parquet(content: bytes, request: ColumnOptions) -> Dataset:
    pyarrow, parquet = (library(name, "files", "A Parquet file") for name in ("pyarrow", "pyarrow.parquet"))
    try:
        file = parquet.ParquetFile(io.BytesIO(content))
        require_room(file.metadata.num_rows * file.metadata.num_columns)
        frame = file.read().to_pandas()
    except InvalidProblemError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InvalidProblemError(f"cannot be read as Parquet: {error}") from None
    if any(frame.index.names):  # an index with no name only numbers the rows
        frame = frame.reset_index(allow_duplicates=True)
    series = [column for _, column in frame.items()]
    nominal = frozenset(place for place, column in enumerate(series) if column.dtype == "category")
    columns = Columns(tuple(str(name).strip() for name in frame.columns), len(series), nominal)
    return read_columns(columns, list(map(_cells, series)), request)


def _cells(column: Any) -> Cells:
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    return ["" if gap else str(value).strip() for value, gap in zip(column, column.isna(), strict=True)]


def read_workbook(content: bytes, request: ColumnOptions) -> Dataset:
    """A formula counts as the value that the spreadsheet last saved for it."""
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
        data = read_table(layout_of_cells(rows, request), request)
    except InvalidProblemError as error:
        raise InvalidProblemError("\n".join([str(error), *(f"Note: {note}." for note in notes)])) from None
    return replace(data, notes=(*notes, *data.notes))


def _chosen_sheet(sheets: list[Any], name: str | None) -> tuple[Any, list[str]]:
    filled = [sheet for sheet in sheets if next(_rows(sheet), None)]
    titles = listed(quoted(sheet.title) for sheet in filled)
    if not filled:
        raise InvalidProblemError("the file is empty: there are no rows.")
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
    rows = islice(_rows(sheet), SAMPLE)
    return sum(row.filled > 1 and any(map(is_number, row.cells)) for row in rows) > 1


def _rows(sheet: Any) -> Iterator[Row]:
    """Those that are not blank, up to their last value."""
    sheet.reset_dimensions()  # some programs record a wrong size
    count, width = 0, 0
    for line, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        if any(cells := ["" if value is None else str(value).strip() for value in values]):
            row = Row(line, cells)
            count, width = count + 1, max(width, row.extent)
            require_room(DOUBLES_A_CELL * count * width)
            yield Row(line, cells[: row.extent])
