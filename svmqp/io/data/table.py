"""What a reader of a table offers: a look at its columns, and then those that are wanted."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from svmqp.arrays import Array, Index, Vector
from svmqp.errors import InvalidProblemError
from svmqp.io.data.column import Column
from svmqp.io.data.header import Header
from svmqp.resources import over_budget

SAMPLE = 200  # rows that decide a table's layout and the part that each column plays
COPIES = 2  # of a table's values, on the way from the library's form to X


def require_room(values: float) -> None:
    """For so many of eight bytes."""
    if reason := over_budget(COPIES * values):
        raise InvalidProblemError(f"too large to load: {reason}.")


def require_rows(count: int) -> None:
    if not count:
        raise InvalidProblemError("the file is empty: there are no rows.")


Runs = dict[int, Column]  # of one column, each by its first row


class Contents(NamedTuple):
    """Of a table with so many `rows`. `lines` has the line of each, if the file has lines.

    The columns that are wanted as numbers come as `runs`. A matrix of `parsed` numbers has any rows that those
    leave out.
    """

    rows: int
    runs: dict[int, Runs]
    whole: dict[int, Column]
    lines: Index | None = None
    parsed: Array | None = None


class Table(ABC):
    """A sparse file also gives its numbers as one `matrix`, which lacks only the `worded` columns.

    `weights` are those that the format itself gives each row.
    """

    header: Header
    notes: Sequence[str] = ()
    matrix: Any = None
    worded: frozenset[int] = frozenset()
    weights: Vector | None = None

    @abstractmethod
    def preview(self, column: int) -> Column:
        """Its first rows."""

    @abstractmethod
    def read(self, numeric: Sequence[int], whole: Sequence[int]) -> Contents: ...


class TypedTable(Table):
    """One whose file states the type of each column, so that each can be had by itself."""

    def __init__(self, header: Header, column: Callable[[int], Column], lines: Index | None = None) -> None:
        self.header, self._column, self._lines = header, column, lines
        self._kept: dict[int, Column] = {}

    def preview(self, column: int) -> Column:
        return self._whole(column).rows(slice(SAMPLE))

    def read(self, numeric: Sequence[int], whole: Sequence[int]) -> Contents:
        rows = len(self._whole([*whole, *numeric][0])) if self.matrix is None else self.matrix.shape[0]
        return Contents(
            rows, {c: {0: self._whole(c)} for c in numeric}, {c: self._whole(c) for c in whole}, self._lines
        )

    def _whole(self, column: int) -> Column:
        if column not in self._kept:
            self._kept[column] = self._column(column)
        return self._kept[column]
