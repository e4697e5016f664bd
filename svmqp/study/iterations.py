"""What each solver counts as an iteration. The counts of two solvers are comparable only if this is the same."""

from typing import Any

from svmqp.results.solution import Run

INTERIOR, ADMM, PIVOT = "an interior-point step", "an ADMM step", "a change of the active set"
PAIR, WORKING_SET = "an SMO step on two variables", "a whole working set, solved by many steps"
UNSTATED = "as the solver counts"

# By the name of a method of `native`, or by a part of a solver's name.
UNITS = {
    **dict.fromkeys(("working-set", "decomposition"), WORKING_SET),
    "native": "a round of many steps",
    "active-set": PIVOT,
    "newton": "a round of coordinate descent or of Newton steps",
    "columns": "a Newton step on a working set of columns",
    "blocks": "a round of block descent or of Newton steps",
    **dict.fromkeys(("smo", "libsvm", "sklearn", "svm-train"), PAIR),
    "intelex": WORKING_SET,
    **dict.fromkeys(("liblinear", "liblinear-train"), "a pass of coordinate descent, or a Newton step"),
    **dict.fromkeys(("cvxopt", "clarabel", "piqp", "gurobi"), INTERIOR),
    **dict.fromkeys(("osqp", "scs"), ADMM),
    **dict.fromkeys(("highs", "daqp"), PIVOT),
    "proxqp": "an outer step of an augmented Lagrangian",
    "l-bfgs-b": "a quasi-Newton step",
    "slsqp": "an SQP step",
    "trust-constr": "a trust-region step",
}


def iteration_unit(solver: Any, run: Run) -> str:
    """A solver of the user's may say it in its attribute `iteration`."""
    if isinstance(stated := getattr(getattr(solver, "function", solver), "iteration", None), str):
        return stated
    return unit_by_name(run.method.partition(",")[0] or run.backend)


def unit_by_name(name: str) -> str:
    return next((UNITS[part] for part in name.split(":") if part in UNITS), UNSTATED)
