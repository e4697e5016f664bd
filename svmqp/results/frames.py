"""A solution as a table."""

from typing import Any

import numpy as np
import pandas

KINDS = "zero", "free", "bound", "ignored"


def frame_of(solution: Any) -> pandas.DataFrame:
    frame = pandas.DataFrame(_of_classes(solution) if solution.alpha.ndim == 2 else _of_terms(solution)).assign(kind="")
    for name in KINDS:
        frame.loc[getattr(solution.partition, name), "kind"] = name
    if solution.position is not None:
        frame["position"] = ""
        for name, rows in vars(solution.position).items():
            frame.loc[rows, "position"] = name
    return frame[frame["kind"] != ""] if "class" in frame else frame


def _of_terms(solution: Any) -> dict[str, Any]:
    columns, values = (
        {"alpha": solution.alpha, "beta": solution.beta, "slack": solution.slack},
        solution.decision_values,
    )
    if np.inf == solution._details.C and solution.position is not None and solution.rho is None:
        del columns["beta"]  # a hard margin has no ξ ≥ 0 for it to be the multiplier of
    if solution.pairs is not None:
        above, below = solution.pairs.T
        return {"above": above, "below": below, **columns, "decision_value": values[above] - values[below]}
    is_by_row = solution._details.is_by_row and len(solution.alpha) == len(values)
    return columns | {"decision_value": values} if is_by_row else columns


def _of_classes(solution: Any) -> dict[str, Any]:
    """For each row where β is, and otherwise for each entry of α."""
    if solution.beta.ndim == 1:
        return {"alpha": solution.alpha.sum(axis=1), "beta": solution.beta, "slack": solution.slack}
    rows, places = np.indices(solution.alpha.shape).reshape(2, -1)
    return {
        "row": rows,
        "class": solution.classes[places],
        "alpha": solution.alpha.ravel(),
        "beta": solution.beta.ravel(),
    }
