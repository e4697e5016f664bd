"""Cells of text: which are numbers, which are missing, and what a comma in a number means."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from svmqp.arrays import Vector
from svmqp.errors import InvalidProblemError
from svmqp.io.data.dataset import quoted

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "?"})
NUMBER = re.compile(r"[+\-−]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[+\-−]?\d+)?|inf(?:inity)?)", re.IGNORECASE)
GROUPED = re.compile(r"[+\-−]?[1-9]\d{0,2}(?:[.,'’\s]\d{3})+(?:[.,]\d*)?")
MAYBE_THOUSANDS = re.compile(r"[+\-−]?[1-9]\d{0,2},\d{3}")


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_number(cell: str) -> bool:
    """Whether the cell is meant as a number, in whatever convention."""
    return bool(NUMBER.fullmatch(cell) or GROUPED.fullmatch(cell))


def is_word(cell: str) -> bool:
    return not (is_missing(cell) or is_number(cell))


def numbers(cells: Sequence[str]) -> Vector:
    """The values of cells with either decimal mark; NaN for any other cell."""
    if "_" not in "".join(cells):  # float() would read 1_0 as 10
        try:
            return np.array(cells, dtype=np.float64)
        except ValueError:
            pass
    plain = (cell.replace(",", ".").replace("−", "-") if NUMBER.fullmatch(cell) else "nan" for cell in cells)
    return np.array(list(plain), dtype=np.float64)


class DecimalMark:
    """Gathers evidence of one decimal mark throughout a table, since `numbers` accepts both."""

    def __init__(self, stated: str | None) -> None:
        self.stated = stated
        self.first: dict[str, str] = {}
        self.comma_is_decimal = stated == ","

    def observe(self, cells: Sequence[str], place: Callable[[int], str]) -> None:
        joined = "".join(cells)
        for mark in ".,":
            if mark in joined and mark not in self.first:
                found = next((i for i, cell in enumerate(cells) if mark in cell and NUMBER.fullmatch(cell)), None)
                if found is not None:
                    self.first[mark] = f"{quoted(cells[found])} in {place(found)}"
        if "," in joined and not self.comma_is_decimal:
            self.comma_is_decimal = any("," in cell and not MAYBE_THOUSANDS.fullmatch(cell) for cell in cells)

    def verdict(self) -> list[str]:
        """A note if commas were read as decimal marks; an error if that would be a guess."""
        remedy = "Save the numbers with one decimal mark and no thousands separators."
        if len(self.first) == 2:
            raise InvalidProblemError(
                f"numbers have both commas ({self.first[',']}) and points ({self.first['.']}). {remedy}"
            )
        for mark, example in self.first.items():
            if self.stated not in (None, mark):
                raise InvalidProblemError(f"{example} does not have the decimal mark {self.stated!r}. {remedy}")
        if "," not in self.first:
            return []
        if not self.comma_is_decimal:
            raise InvalidProblemError(
                f"{self.first[',']} is ambiguous: a decimal comma or a thousands separator. "
                "Pass --decimal , for the first; for the second, save the numbers without it."
            )
        return ["numbers have decimal commas"]
