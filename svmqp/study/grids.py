"""Tables with a row for each problem: one of the data, and one of any figure with a column for each solver."""

from typing import Any

import pandas as pd

from svmqp.study import scores
from svmqp.study.printed import Cell, PrintedTable, number, power, text_of

QUALITIES = "gap", "raw_gap", "suboptimality", "test_error", "w_error"  # which mean something in an uncertified run too
NOT_RUN = "–"
MARKS = {
    "T": "reached the time limit",
    "I": "reached the limit on iterations",
    "S": "stopped by its own rule, above the gap",
    "M": "needs more memory than it may have",
    "F": "failed",
    "U": "does not take the problem",
    "N": "the kernel is not semidefinite, so no gap certifies it",
    "X": "the problem has no solution",
}
_BY_STATUS = {"optimal": "", "time_limit": "T", "iteration_limit": "I", "inaccurate": "S", "unsupported": "U"}
_BY_STATUS |= {"stationary": "N", "not_separable": "X", "infeasible": "X"}


def marks(runs: pd.DataFrame) -> pd.Series:
    """Why each run is not certified, as a key of MARKS. Empty if it is."""
    is_too_large = (runs["status"] == "unsupported") & runs["message"].str.contains("of memory")
    return runs["status"].map(_BY_STATUS).fillna("F").mask(is_too_large | (runs["failure"] == "memory"), "M")


def joint_mark(own: pd.Series) -> str:
    return ",".join(mark for mark in MARKS if mark in set(own))


def explained(used: pd.Series) -> str:
    return " ".join(f"{mark}: {meaning}." for mark, meaning in MARKS.items() if mark in set(used))


def datasets(runs: pd.DataFrame) -> pd.DataFrame:
    names = {"n": "rows", "d": "features", "density": "density", "classes": "classes", "optimum": "objective"}
    names |= {f"reference_{name}": name for name in ("zero", "free", "bound")}
    known, is_unproven = runs[list(names)].rename(columns=names), runs["reference_gap"] > runs["tol"]
    known.loc[is_unproven, ["objective", "zero", "free", "bound"]] = None
    return known.groupby(runs["problem"], sort=False).first()


def table(runs: pd.DataFrame, value: str) -> pd.DataFrame:
    """Medians, or NaN unless every seed is certified."""
    cells = _summaries(runs, value)
    return _unstacked(cells["median"].where(cells["mark"] == "")).astype(float)


def printed_table(runs: pd.DataFrame, value: str) -> PrintedTable:
    cells, rows = _summaries(runs, value), []
    grid = _unstacked(pd.Series(list(cells.itertuples(index=False)), cells.index, dtype=object))
    for key, found in grid.iterrows():
        certified = [one.median for one in found.dropna() if not one.mark and pd.notna(one.median)]
        best = text_of(min(certified), value) if certified and grid.shape[1] > 1 else None
        name = f"{key[0]}, gap {power(key[1])}" if isinstance(key, tuple) else str(key)
        rows.append([Cell(name, True), *(_cell(one, value, best) for one in found)])
    notes = [explained(marks(scores.shown(runs)))]
    if ((cells["mark"] != "") & (cells["certified"] > 0)).any():
        notes.append("A fraction is the share of seeds that are certified.")
    if any(cell.spread for row in rows for cell in row):
        notes.append("A figure is the median over the seeds, ± half their range.")
    if any(cell.text.startswith("≤") for row in rows for cell in row):
        notes.append("≤: the solver shows too few iterates to tell when it first reached the gap.")
    if any(cell.text == NOT_RUN for row in rows for cell in row):
        notes.append(f"{NOT_RUN}: not run, or not reported.")
    headings = [Cell("problem"), *(Cell(str(name), True) for name in grid.columns)]
    return PrintedTable(headings, rows, [False] + [True] * grid.shape[1], " ".join(filter(None, notes)))


def _cell(found: Any, value: str, best: str | None) -> Cell:
    if not isinstance(found, tuple):
        return Cell(NOT_RUN)
    median, low, high, mark, certified, count, is_upper_bound = found
    text, share = text_of(median, value), f" {certified}/{count}" if mark and certified else ""
    if mark and not (text and value in QUALITIES):
        return Cell(mark + share)
    half = (high - low) / 2
    spread = (
        ""
        if count == 1 or not half > 0
        else "±" + (number(half, 1) if value.endswith("seconds") else text_of(half, value))
    )
    bound = "≤" * (is_upper_bound and value not in QUALITIES)
    return Cell(bound + text if text else NOT_RUN, False, not mark and text == best, mark, spread)


def _summaries(runs: pd.DataFrame, value: str) -> pd.DataFrame:
    """By problem, by tolerance if there are several, and by solver."""
    runs = scores.shown(runs)
    runs = runs.assign(figure=runs[value].astype(float), mark=marks(runs), certified=runs["status"] == "optimal")
    keys = ["problem", *["tol"] * (runs["tol"].nunique() > 1), "name"]
    return runs.groupby(keys, sort=False).agg(
        median=("figure", "median"),
        low=("figure", "min"),
        high=("figure", "max"),
        mark=("mark", joint_mark),
        certified=("certified", "sum"),
        seeds=("certified", "size"),
        is_upper_bound=("is_upper_bound", "any"),
    )


def _unstacked(cells: pd.Series) -> pd.DataFrame:
    """In the order of the runs."""
    rows, solvers = cells.index.droplevel("name").unique(), cells.index.unique("name")
    return cells.unstack("name").reindex(index=rows, columns=solvers).rename_axis(columns="solver")
