"""A table as cells, CSV, LaTeX and plain text. Names come from users and solvers, and stay text in each."""

from typing import Any

import pandas as pd

from svmqp.text import printable

_FORMATS = {
    "objective": ".9g",
    "gap": ".1e",
    "tol": "g",
    "share_certified": ".0%",
    "share_of_rows": ".2%",
    "exponent": ".2f",
    "relative_time": ".1f",
    "time_limit": "g",
}
_FORMULA_STARTS = ("=", "+", "-", "@")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # at the start of a row these would be arguments of the \\ before it
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Every cell as short text, and headings in words."""
    cells = {
        str(name).replace("_", " "): [_cell(value, _FORMATS.get(str(name), ".3g")) for value in column.astype(object)]
        for name, column in table.items()
    }
    return pd.DataFrame(cells, dtype=object)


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


def to_latex(table: pd.DataFrame) -> str:
    """A tabular for the booktabs package."""
    text = readable(table)
    heading, *body = (
        " & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in [text.columns, *text.to_numpy()]
    )
    alignment = "".join("r" if right else "l" for right in numeric(table))
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", heading, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def to_text(table: pd.DataFrame) -> str:
    text = readable(table)
    rows = [list(text.columns), *text.to_numpy()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(
        f"{{:{'>' if right else '<'}{width}}}" for right, width in zip(numeric(table), widths, strict=True)
    )
    return "\n".join(layout.format(*row).rstrip() for row in rows)
