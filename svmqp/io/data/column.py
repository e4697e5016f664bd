"""A column with its type and its gaps, as every reader of a table gives it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from svmqp.arrays import Array, Index
from svmqp.io.data.cells import is_number, is_word
from svmqp.results.models.categories import spelled

GAP = -1  # the code of a missing value


class Kind(Enum):
    FLOAT = "float"
    INTEGER = "integer"
    BOOLEAN = "boolean"
    TEXT = "text"
    NOMINAL = "nominal"  # text that the file declares to be categories


@dataclass(frozen=True, eq=False)
class Column:
    """For text, `values` has each cell's place in `levels`. What it has where a cell is `missing` means nothing.

    A column whose type is only inferred keeps its cells `as_written`, with the words that mark its gaps.
    """

    kind: Kind
    values: Array
    missing: Array
    levels: Sequence[str] = ()
    as_written: "Column | None" = None

    @classmethod
    def of_numbers(cls, values: Array, missing: Array | None = None) -> "Column":
        """NaN is a gap too. Integers beyond 64 bits are Python's own."""
        kind = {"f": Kind.FLOAT, "b": Kind.BOOLEAN}.get(values.dtype.kind, Kind.INTEGER)
        missing = np.zeros(len(values), bool) if missing is None else missing
        return cls(kind, values, missing | np.isnan(values) if kind is Kind.FLOAT else missing)

    @classmethod
    def of_levels(cls, codes: Array, levels: Iterable[Any], kind: Kind = Kind.TEXT) -> "Column":
        """A level of None, or the code `GAP`, is missing. Levels that are spelled alike become one."""
        places: dict[str, int] = {}
        merged = [GAP if level is None else places.setdefault(spelled(level), len(places)) for level in levels]
        codes = np.array([*merged, GAP], np.intp)[codes]
        return cls(kind, codes, codes == GAP, list(places))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_text(self) -> bool:
        return self.kind in (Kind.TEXT, Kind.NOMINAL)

    @property
    def holds_words(self) -> bool:
        """Whether more of its cells are words than numbers."""
        if not self.is_text:
            return False
        counts = np.bincount(self.values[~self.missing], minlength=len(self.levels))
        return bool(counts @ np.array([is_word(level) - is_number(level) for level in self.levels], int) > 0)

    def distinct(self) -> tuple[list[str], Index]:
        """The text of each value that occurs, and each cell's place among those, or `GAP`."""
        codes = np.full(len(self), GAP)
        values, codes[~self.missing] = np.unique(self.values[~self.missing], return_inverse=True)
        return [self.levels[value] for value in values] if self.is_text else list(map(spelled, values)), codes

    def cell(self, row: int) -> str:
        if self.as_written is not None:
            return self.as_written.cell(row)
        if self.missing[row]:
            return "nan" if self.kind is Kind.FLOAT else ""
        return self.levels[self.values[row]] if self.is_text else spelled(self.values[row])

    def rows(self, chosen: Index | slice) -> "Column":
        written = None if self.as_written is None else self.as_written.rows(chosen)
        return Column(self.kind, self.values[chosen], self.missing[chosen], self.levels, written)


class TextCells:
    """Gathers a column of text, and holds each distinct cell once."""

    def __init__(self) -> None:
        self._places: dict[Any, int] = {}
        self._codes = [np.empty(0, np.intp)]

    def add(self, cells: Sequence[Any], order: Array | None = None) -> "TextCells":
        """The cells in turn, or those at the places in `order`."""
        places = self._places
        for cell in dict.fromkeys(cells):
            places.setdefault(cell, len(places))
        codes = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
        self._codes.append(codes if order is None else codes[order])
        return self

    def column(self, kind: Kind = Kind.TEXT) -> Column:
        return Column.of_levels(np.concatenate(self._codes), self._places, kind)


def integers(numbers: Sequence[int]) -> Array:
    """In the narrowest of int64, uint64 and Python's own that holds them all."""
    least, most = min(numbers, default=0), max(numbers, default=0)
    return np.array(
        numbers,
        np.int64 if least >= -(2**63) and most < 2**63 else np.uint64 if least >= 0 and most < 2**64 else object,
    )


def numbers_column(numbers: Sequence[int | float | None]) -> Column:
    """Of integers if they all are, and otherwise of floats."""
    missing = np.array([number is None for number in numbers], bool)
    given: list[Any] = [0 if number is None else number for number in numbers]
    is_whole = all(isinstance(number, int) and abs(number) < 10**300 for number in given)
    return Column.of_numbers(integers(given) if is_whole else np.array(list(map(str, given)), float), missing)
