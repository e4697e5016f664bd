"""Runs as they would have been at a looser gap, had each stopped at its first iterate within that gap."""

from typing import Any

import pandas as pd

from svmqp.errors import InvalidProblemError
from svmqp.study.curves import COSTS, QUALITIES
from svmqp.study.settings import Row

# What was measured at the end of a run alone.
FINAL = "objective", "dual_bound", "w_error", "zero", "free", "bound", "misclassed", "peak_memory", "claim"
FINAL_TIMES = "solve_seconds", "postprocess_seconds", "seconds_min", "seconds_max", "times"


def rows_at(runs: pd.DataFrame, tol: float) -> list[Row]:
    """Of runs at several tolerances, those at the nearest are read."""
    if not (runs["tol"] <= tol).any():
        raise InvalidProblemError(f"No run went as far as a gap of {tol:g}: the tightest tol is {runs['tol'].min():g}.")
    runs = runs[runs["tol"] <= tol]
    nearest = runs.groupby(["problem", "backend", "form", "seed"], dropna=False)["tol"].transform("max")
    runs = runs[runs["tol"] == nearest]
    return [_row_at(row, tol) for row in runs.astype(object).where(runs.notna(), None).to_dict("records")]


def _row_at(row: Any, tol: float) -> Row:
    curve = row["curve"]
    if row["gap"] is None:
        return row | {"tol": tol}
    if not curve:
        raise InvalidProblemError("at(tol) reads the curves of the runs. Make them with trace=True.")
    first = next((place for place, gap in enumerate(curve["gap"]) if gap is not None and gap <= tol), None)
    if first is None:
        message = f"the gap is {row['gap']:.1e}, and tol is {tol:g}"
        return row | {"tol": tol, "message": row["message"] if row["status"] == "stationary" else message}
    counts, is_end = curve["iterations"], curve["gap"][first] == row["gap"]
    before = counts[first - 1] if first else 0
    is_next = None not in (before, counts[first]) and counts[first] - before <= 1
    changes = {"tol": tol, "status": "optimal", "message": "", "false_claim": False}
    changes["is_upper_bound"] = not is_next and not (is_end and row["tol"] == tol and not row["is_upper_bound"])
    if is_end and counts[first] in (None, row["iterations"]):
        return row | changes
    point = {name: curve[name][first] for name in (*COSTS, *QUALITIES)}
    curve = {name: values[: first + 1] for name, values in curve.items()}
    trace = [list(pair) for pair in zip(curve["seconds"], curve["gap"], strict=True)]
    return (
        row
        | dict.fromkeys(FINAL + FINAL_TIMES)
        | changes
        | point
        | {"raw_gap": point["gap"], "curve": curve, "trace": trace}
    )
