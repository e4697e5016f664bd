"""A table as a paper prints it, before it is set in LaTeX or HTML."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from svmqp.study.tables import heading

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
SMALL = "gap", "raw_gap", "suboptimality", "w_error"  # always written with a power of ten
LABELS = "problem", "solver", "family", "backend"  # the columns in which the user may write mathematics


class Cell(NamedTuple):
    text: str
    is_label: bool = False
    is_bold: bool = False
    mark: str = ""  # raised, after the text
    spread: str = ""  # smaller, after the text


class PrintedTable(NamedTuple):
    """The first column names the rows. `note` goes below, and explains the marks."""

    headings: list[Cell]
    rows: list[list[Cell]]
    is_right: list[bool]
    note: str = ""

    @classmethod
    def of(cls, frame: pd.DataFrame, note: str = "") -> "PrintedTable":
        """Without the columns that are empty."""
        columns = {
            str(name): [Cell(text_of(value, str(name)), name in LABELS) for value in column.astype(object)]
            for name, column in frame.items()
        }
        kept = [name for name, cells in columns.items() if any(cell.text for cell in cells) or not cells]
        rows = [list(row) for row in zip(*map(columns.__getitem__, kept), strict=True)]
        is_right = [pd.api.types.is_numeric_dtype(frame[name]) for name in kept]
        return cls([Cell(heading(name)) for name in kept], rows, is_right, note)


def text_of(value: Any, column: str) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, str):
        return value
    if isinstance(value, int) or column in ("iterations", "kernel_evaluations", "peak_memory"):
        return f"{round(value):,}"
    if column in ("density", "share_of_rows"):
        return f"{number(100 * value)}%"
    if column == "tol":
        return power(value)
    return scientific(value, 2) if column in SMALL else number(value, 7 if column == "objective" else 3)


def number(value: float, digits: int = 3) -> str:
    """With so many significant digits."""
    rounded = float(f"{value:.{digits}g}")
    if not 1e-4 <= abs(rounded) < 1e7:
        return scientific(value, digits)
    return f"{rounded:,.{max(digits - 1 - math.floor(math.log10(abs(rounded))), 0)}f}".replace("-", "−")


def scientific(value: float, digits: int) -> str:
    if not value or math.isinf(value):
        return "∞" if value > 0 else "−∞" if value else "0"
    factor, exponent = f"{value:.{digits - 1}e}".split("e")
    return f"{factor.replace('-', '−')}·10{str(int(exponent)).translate(SUPERSCRIPTS)}"


def power(value: float) -> str:
    """10⁻⁶, or 2.5·10⁻⁶."""
    factor, _, ten = scientific(value, 3).partition("·")
    factor = factor.rstrip("0").rstrip(".") or "0"
    return ten if factor == "1" else f"{factor}·{ten}" if ten else factor


def enumerated(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
