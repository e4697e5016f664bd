"""Weka's ARFF, dense or sparse, through liac-arff. Only a bare question mark is a missing value."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.errors import InvalidProblemError
from svmqp.extras import library
from svmqp.io.data.cells import numbers
from svmqp.io.data.column import Column, Kind, TextCells, numbers_column
from svmqp.io.data.header import Header
from svmqp.io.data.table import TypedTable, require_room, require_rows
from svmqp.results.models.categories import number_in
from svmqp.validation import EXACT_INTEGERS

OPENING = re.compile(r"(?:[ \t]*+(?:%.*+)?\n)*+[ \t]*@relation\s", re.IGNORECASE)
DATA = re.compile(r"^[ \t]*@data\b.*", re.IGNORECASE | re.MULTILINE)
SPARSE_ROW = re.compile(r"^[ \t]*\{", re.MULTILINE)
QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
TOKEN = re.compile(rf"{QUOTED}|%.*|[{{}},]|[^\s,{{}}%]+")
PLAIN_ROW = re.compile(r"[^\s{}%]*")
ATTRIBUTE = re.compile(rf"[ \t]*@attribute\s+(?P<name>(?>{QUOTED}|[^\s{{]+))\s*(?P<kind>.*)", re.IGNORECASE)
KINDS = {"numeric": Kind.FLOAT, "real": Kind.FLOAT, "integer": Kind.FLOAT, "string": Kind.TEXT, "date": Kind.TEXT}
BATCH_CELLS = 100_000  # they are Python strings until they are converted


def is_arff(text: str) -> bool:
    return OPENING.match(text) is not None


class ArffTable(TypedTable):
    """As in Weka, the label is the last attribute unless one is named so.

    The library takes less than the specification allows, and rounds large integers. So it gets each line in a plain
    form, with every attribute that is not nominal as a string.
    """

    def __init__(self, text: str) -> None:
        arff = library("arff", "files", "An ARFF file")
        if not (start := DATA.search(text)):
            raise InvalidProblemError("this ARFF file has no @data line.")
        self._kinds, self._row_weights = list[Kind](), list[float]()
        is_sparse = SPARSE_ROW.search(text, start.end()) is not None
        try:
            found = arff.load(self._plain_lines(text, start), return_type=arff.LOD_GEN if is_sparse else arff.DENSE_GEN)
            names = tuple(name.strip() for name, _ in found["attributes"])
            declared = [kind for _, kind in found["attributes"]]
            require_room(text.count("\n") * (1 if is_sparse else len(names)) if names else 0)
            column = self._of_sparse(found["data"], declared) if is_sparse else self._of_dense(found["data"])
        except InvalidProblemError:
            raise
        except (arff.ArffException, ValueError, LookupError, TypeError) as error:
            cause = str(error) if getattr(error, "line", 0) != -1 else type(error).__name__
            raise InvalidProblemError(
                f"cannot be read as ARFF: {cause[:300]} (at row {len(self._row_weights)})"
            ) from None
        require_rows(len(self._row_weights) * len(names))
        super().__init__(Header(names, len(names), usual_label=len(names) - 1), column)
        self.weights = None if set(self._row_weights) == {1} else np.array(self._row_weights)

    def _plain_lines(self, text: str, start: re.Match[str]) -> Iterator[str]:
        for line in text[: start.start()].split("\n"):
            yield self._declaration(line)
        yield "@data"
        for match in re.compile(r"[^\n]+").finditer(text, start.end()):
            if row := self._row(match.group()):
                yield row

    def _declaration(self, line: str) -> str:
        if not (found := ATTRIBUTE.fullmatch(line)):
            return "@relation data" if line.lstrip().lower().startswith("@relation") else line.strip()
        first, *rest = _tokens(found["kind"]) or [""]
        if first != "{" and first.lower() not in KINDS:
            raise ValueError(f"the attribute {found['name']} has the type {first!r}")
        self._kinds.append(Kind.NOMINAL if first == "{" else KINDS[first.lower()])
        values = ",".join(token for token in rest if token not in ("}", ","))
        return f"@attribute {found['name']} " + (f"{{{values}}}" if first == "{" else "string")

    def _row(self, line: str) -> str:
        """With commas between its values, and without its comment and its weight."""
        if PLAIN_ROW.fullmatch(line):
            self._row_weights.append(1.0)
            return line
        if not (tokens := _tokens(line)):
            return ""
        has_weight = len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}"
        self._row_weights.append(weight := float(tokens[-2]) if has_weight else 1.0)
        if not 0 <= weight < np.inf:
            raise ValueError(f"a row has the weight {weight}")
        values = [token for token in tokens[: -3 if has_weight else None] if token != ","]
        if values[:1] != ["{"]:
            return ",".join(values)
        return "{" + ",".join(map(" ".join, zip(values[1:-1:2], values[2:-1:2], strict=True))) + values[-1]

    def _of_dense(self, rows: Iterator[list[Any]]) -> Any:
        cells = [TextCells() for _ in self._kinds]
        while batch := list(islice(rows, BATCH_CELLS // len(cells) + 1)):
            for found, values in zip(cells, zip(*batch, strict=True), strict=True):
                found.add(values)
        return lambda column: _typed(cells[column], self._kinds[column])

    def _of_sparse(self, rows: Iterator[dict[int, Any]], declared: list[Any]) -> Any:
        """An absent number is 0, and an absent category is the first that was declared."""
        entries: list[dict[int, Any]] = [{} for _ in self._kinds]
        for number, row in enumerate(rows):
            for column, value in row.items():
                entries[column][number] = value
        n, self.worded = len(self._row_weights), frozenset(c for c, k in enumerate(self._kinds) if k is not Kind.FLOAT)
        stored = [{} if column in self.worded else found for column, found in enumerate(entries)]
        values = numbers([value or "nan" for found in stored for value in found.values()])
        starts, places = (
            np.cumsum([0, *map(len, stored)]),
            np.array([row for found in stored for row in found], np.intp),
        )
        values[np.abs(values) >= EXACT_INTEGERS] = np.nan  # such a matrix is read by columns, which keeps them exact
        self.matrix = sparse.csc_array((values, places, starts), shape=(n, len(entries))).tocsr()

        def whole_column(column: int) -> Column:
            kind = self._kinds[column]
            absent = {Kind.FLOAT: "0", Kind.TEXT: None}.get(kind, declared[column][0])
            return _typed(TextCells().add([entries[column].get(row, absent) for row in range(n)]), kind)

        return whole_column


def _tokens(line: str) -> list[str]:
    return [token for token in TOKEN.findall(line) if not token.startswith("%")]


def _typed(cells: TextCells, kind: Kind) -> Column:
    """A numeric attribute with a word in it stays text, which is reported by its row if the column is used."""
    text = cells.column(Kind.TEXT if kind is Kind.FLOAT else kind)
    if kind is not Kind.FLOAT:
        return text
    values = list(map(number_in, text.levels))
    if None in values:
        return Column(text.kind, text.values, text.missing, text.levels, text)
    return numbers_column([*values, None]).rows(text.values)
