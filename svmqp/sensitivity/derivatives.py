"""`derivative`: how f moves with a setting, or with the weight of each row."""

import warnings
from functools import partial
from typing import Any

import numpy as np

from svmqp.arrays import Array
from svmqp.dispatch.advice import concern
from svmqp.errors import InvalidProblemError, NotCertifiedWarning
from svmqp.problems import Problem
from svmqp.progress import announce, showing
from svmqp.resources import awaited, over_budget
from svmqp.sensitivity.serving import checked_deadline, refusal, require_weighted_rows, solved
from svmqp.sensitivity.slopes import Slopes
from svmqp.validation import as_rows, in_column_order

SETTINGS = ("C", "gamma", "epsilon", "weights")


def derivative(
    problem: Problem, X: Any, wrt: str, *, tol: float = 1e-6, time_limit: float | None = None, progress: bool = False
) -> Array:
    """∂f(X)/∂`wrt` at the optimum, with the model fitted anew as the setting moves.

    Parameters
    ----------
    problem : Problem
        A margin or a regression, without nu, `l1` or constraints.
    X : array, data frame or sparse matrix of shape (m, d)
        The rows at which f is taken, as for `decision_function`.
    wrt : {"C", "gamma", "epsilon", "weights"}
        "gamma" is that of an RBF, Laplacian or polynomial kernel.
    tol : float, default 1e-6
        The relative duality gap up to which the solve is `optimal`.
    time_limit : float, optional
        In seconds. If they run out, the result is NaN.
    progress : bool, default False
        Show progress on standard error.

    Returns
    -------
    array of shape (m,), or (m, n) for "weights"
        From the right, and within 1e-4 of its own size or of the median over X. Column i is the influence of training
        row i, or NaN if f jumps as that row's weight rises.

    Raises
    ------
    InvalidProblemError
        If an argument is wrong, or the problem has no such setting.
    UnsupportedError
        If the problem is not served or would pass the memory budget, or float64 cannot reach that accuracy.

    Warns
    -----
    DegenerateWarning
        If the optimum has a kink, or f jumps.
    NotCertifiedWarning
        If the solve is not `optimal`, or the time ran out.
    """
    require_weighted_rows(problem, "derivative")
    _require_setting(problem, wrt)
    rows, n = as_rows(in_column_order(X, problem.feature_names), copy=False), problem.X.shape[0]
    if rows.shape[1] != problem.X.shape[1]:
        raise InvalidProblemError(f"X has {rows.shape[1]} columns, but the problem's has {problem.X.shape[1]}.")
    shape = (rows.shape[0], n) if wrt == "weights" else (rows.shape[0],)
    if reason := over_budget(np.prod(shape, dtype=float)):
        raise refusal(problem, "derivative", f"for {shape[0]:,} rows of X {reason}. Pass fewer at a time")
    deadline = checked_deadline(tol, time_limit)
    with showing(progress), np.errstate(all="ignore"):
        announce("solving")
        solution = solved(problem, tol, deadline)
        announce("differentiating")
        slopes = Slopes(problem, solution, rows, tol, deadline)
        try:
            values, warning = awaited(
                slopes.by_weights if wrt == "weights" else partial(slopes.by_setting, wrt), deadline
            )
        except TimeoutError:
            values = np.full(shape, np.nan)
            warning = NotCertifiedWarning("The time ran out, so the derivative is NaN. Raise time_limit.")
    for one in filter(None, (concern(solution), warning)):
        warnings.warn(one, stacklevel=2)
    return values


def _require_setting(problem: Problem, wrt: Any) -> None:
    name = type(problem).__name__
    if not isinstance(wrt, str) or wrt not in SETTINGS:
        raise InvalidProblemError(f"wrt must be one of {', '.join(SETTINGS)}, not {wrt!r}.")
    if wrt == "gamma" and (problem.kernel.traits.is_linear or problem.kernel.traits.formula.pairing is None):
        raise InvalidProblemError(f"wrt='gamma' needs an RBF, Laplacian or polynomial kernel, not {problem.kernel}.")
    if wrt != "gamma" and wrt not in problem._settings:
        raise InvalidProblemError(f"{name} has no setting {wrt} to take a derivative by.")
    if wrt in ("C", "weights") and np.inf == problem._C:
        raise InvalidProblemError(f"With C=inf this {name} is a hard margin, which has no derivative by {wrt}.")
