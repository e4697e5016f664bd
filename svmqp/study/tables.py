"""A table as cells, CSV and plain text. Names come from users and solvers, and stay text in each."""

from typing import Any

import pandas as pd

from svmqp.text import printable

_FORMATS = {
    "objective": ".9g",
    "gap": ".1e",
    "tol": "g",
    "share_certified": ".0%",
    "share_of_rows": ".2%",
    **dict.fromkeys(("exponent", "exponent_low", "exponent_high", "r_squared"), ".2f"),
    "suboptimality": ".1e",
    "relative_time": ".1f",
    "time_limit": "g",
}
_HEADINGS = {"false_claims": "stopped above the gap", "raw_gap": "gap reached"}
_FORMULA_STARTS = ("=", "+", "-", "@")


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Every cell as short text, and headings in words."""
    cells = {
        heading(str(name)): [_cell(value, _FORMATS.get(str(name), ".3g")) for value in column.astype(object)]
        for name, column in table.items()
    }
    return pd.DataFrame(cells, dtype=object)


def heading(column: str) -> str:
    return _HEADINGS.get(column, column.replace("_", " "))


def _cell(value: Any, number_format: str) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return format(value, number_format) if isinstance(value, float) else printable(value)


def numeric(table: pd.DataFrame) -> list[bool]:
    """Which columns align to the right."""
    return [pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes]


def to_csv(table: pd.DataFrame) -> str:
    """Numbers keep every digit. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return table.astype(object).map(_for_spreadsheet).to_csv(index=False, lineterminator="\n")


def _for_spreadsheet(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def to_text(table: pd.DataFrame) -> str:
    text = readable(table)
    rows = [list(text.columns), *text.to_numpy()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(
        f"{{:{'>' if right else '<'}{width}}}" for right, width in zip(numeric(table), widths, strict=True)
    )
    return "\n".join(layout.format(*row).rstrip() for row in rows)
