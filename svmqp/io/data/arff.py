"""Weka's ARFF, dense or sparse, through liac-arff."""

import re
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Data
from svmqp.errors import InvalidProblemError
from svmqp.extras import library
from svmqp.io.data.arrays import read_sparse, require_room
from svmqp.io.data.cells import Cells
from svmqp.io.data.columns import Columns
from svmqp.io.data.dataset import ColumnOptions, Dataset
from svmqp.io.data.table import read_columns

OPENING = re.compile(r"(?:[ \t]*+(?:%.*+)?\n)*+[ \t]*@relation\s", re.IGNORECASE)
DATA = re.compile(r"^[ \t]*@data\b", re.IGNORECASE | re.MULTILINE)
SPARSE_ROW = re.compile(r"^[ \t]*\{", re.MULTILINE)
# What Weka reads and the library does not: a tab after the keyword, dates, and fractions in a column of "integers".
KEYWORD = re.compile(r"^[ \t]*(@\w+)\t", re.MULTILINE)
NAME = r"""^([ \t]*@attribute\s+(?:'[^'\n]*'|"[^"\n]*"|\S+)[ \t]+)"""
INTEGER, DATE = (re.compile(NAME + kind + r"\b.*", re.IGNORECASE | re.MULTILINE) for kind in ("integer", "date"))


def is_arff(text: str) -> bool:
    return OPENING.match(text) is not None


def read_arff(text: str, request: ColumnOptions) -> Dataset:
    """As in Weka, the label is the last attribute unless one is named so."""
    arff = library("arff", "files", "An ARFF file")
    if not (start := DATA.search(text)):
        raise InvalidProblemError("this ARFF file has no @data line.")
    head = DATE.sub(r"\1string", INTEGER.sub(r"\1numeric", KEYWORD.sub(r"\1 ", text[: start.start()])))
    is_sparse = SPARSE_ROW.search(text, start.end()) is not None
    try:
        found = arff.loads(head + text[start.start() :], return_type=arff.LOD if is_sparse else arff.DENSE)
    except (arff.ArffException, ValueError, IndexError) as error:
        raise InvalidProblemError(f"cannot be read as ARFF: {error}") from None
    names, kinds = zip(*found["attributes"], strict=True) if found["attributes"] else ((), ())
    nominal = frozenset(column for column, kind in enumerate(kinds) if isinstance(kind, list))
    columns, rows = Columns(names, len(names), nominal, usual_label=len(names) - 1), found["data"]
    if is_sparse:
        return _read_sparse_rows(columns, kinds, rows, request)
    cells = [_column([row[column] for row in rows], kind) for column, kind in enumerate(kinds)]
    return read_columns(columns, cells, request)


def _column(values: list[Any], kind: Any) -> Cells:
    if kind in ("NUMERIC", "REAL"):
        return np.array(values, dtype=float)
    return ["" if value is None else value for value in values]


def _read_sparse_rows(columns: Columns, kinds: Any, rows: list[dict[int, Any]], request: ColumnOptions) -> Dataset:
    """An absent number is 0, and an absent category is the first that was declared."""
    worded = [column for column, kind in enumerate(kinds) if kind not in ("NUMERIC", "REAL")]
    require_room(len(rows) * len(worded))
    words: dict[int, Cells] = {}
    for column in worded:
        absent = kinds[column][0] if column in columns.nominal else None
        words[column] = _column([row.pop(column, absent) for row in rows], kinds[column])
    indices = np.array([column for row in rows for column in row], np.intp)
    values = np.array([value for row in rows for value in row.values()], float)
    starts = np.cumsum([0, *map(len, rows)])
    X: Data = sparse.csr_array((values, indices, starts), shape=(len(rows), columns.width))
    return read_sparse(columns, X, words, request)
