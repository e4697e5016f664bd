"""`solve` at its defaults on every problem with a known bracket of its optimum."""

import json
from pathlib import Path
from typing import Any

from common import load, table

from svmqp import RBF, Linear, SoftMargin, solve


def row(case: dict[str, Any]) -> list[Any]:
    X, y = load(case["data"], standardize=case["standardize"])
    kernel = RBF(case["gamma"]) if case["kernel"] == "rbf" else Linear()
    solution = solve(SoftMargin(X, y, C=case["C"], kernel=kernel))
    off = max(case["dual"] - solution.objective, solution.objective - case["primal"], 0) / case["primal"]
    assert solution.status == "optimal" and off <= 1e-6
    return [case["data"], case["kernel"], case["C"], f"{solution.certificate.gap:.0e}", f"{off:.0e}"]


if __name__ == "__main__":
    cases = json.loads((Path(__file__).parents[1] / "tests" / "optima.json").read_text())
    table(["data", "kernel", "C", "gap", "distance from the bracket"], map(row, cases))
