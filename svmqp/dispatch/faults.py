"""The optimality conditions that a wrong answer breaks, in words and with their sizes."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from svmqp.arrays import Array, Vector, dense, sums_by
from svmqp.problems import MulticlassMargin, Problem
from svmqp.results.solution import Solution, details

FEASIBLE = 1e-10  # relative; a million updates in float64 leave less than this in an equality


def faults(problem: Problem, solution: Solution, alpha: Any, dual_coef: Any, tol: float) -> tuple[str, ...]:
    """The constraints of the dual come first. If they hold, it is the row that adds most to the gap."""
    if isinstance(problem, MulticlassMargin):
        return () if alpha is None else tuple(_of_classes(problem, np.asarray(dense(alpha), float)))
    if not problem._is_plain or not details(solution).is_by_row:
        return ()
    found = [] if alpha is None and dual_coef is None else list(_of_multipliers(problem, solution, dual_coef))
    if problem.kind == "c-svc" and not found:
        found += _of_margins(problem, solution, tol, has_alpha=alpha is not None or dual_coef is not None)
    return tuple(found)


def _of_multipliers(problem: Any, solution: Solution, dual_coef: Any) -> Iterator[str]:
    dual, n = problem.dual(), problem.X.shape[0]
    low, high = (sums_by(dual.rows, bounds, n) for bounds in (dual.low, dual.high))
    if problem.classes is None:
        name, signs, values = (
            "dual_coef",
            np.ones(n),
            np.ravel(dense(solution.dual_coef if dual_coef is None else dual_coef)),
        )
    else:
        name, signs = "α", getattr(problem, "signs", np.ones(n))
        is_as_given = dual_coef is not None and solution.rho is None
        values = signs * np.ravel(dense(dual_coef)) if is_as_given else solution.alpha
        low, high = np.zeros(n), np.maximum(-low, high)
    yield from _outside(name, values, low, high)
    sums = {}
    if len(dual.totals):
        total = "Σ dual_coef" if problem.classes is None else "Σαy" if hasattr(problem, "signs") else "Σα"
        sums[total] = signs @ values, dual.totals.sum()
    if problem.kind == "nu-svc":
        sums["Σα"] = values.sum(), np.abs(dual.totals).sum()
    for total, (found, wanted) in sums.items():
        if abs(found - wanted) > FEASIBLE * np.abs(values).sum():
            yield f"{total} = {found:.6g}, and must be {wanted:.6g}" + f" (off by {found - wanted:.3g})" * bool(wanted)


def _of_classes(problem: MulticlassMargin, alpha: Array) -> Iterator[str]:
    caps = problem.C * problem.weights
    yield from _outside("α", alpha, np.zeros(alpha.shape), caps[:, None] * (problem.y[:, None] != problem.classes))
    if problem.loss == "crammer_singer":
        yield from _outside("Σα", alpha.sum(axis=1), np.full(len(caps), -np.inf), caps)


def _outside(name: str, values: Array, low: Array, high: Array) -> Iterator[str]:
    for side, bound, excess in (("below", low, low - values), ("above", high, values - high)):
        if count := int(np.count_nonzero(excess > FEASIBLE * np.abs(values).max())):
            place = np.unravel_index(excess.argmax(), excess.shape)
            entry = f"{name}[{', '.join(map(str, place))}] = {values[place]:.6g}"
            others = f", as are {count - 1} more" * (count > 1)
            yield f"{entry} is {side} its bound {bound[place]:.6g} by {excess[place]:.3g}{others}"


def _of_margins(problem: Any, solution: Solution, tol: float, has_alpha: bool) -> Iterator[str]:
    need = np.ones(len(problem.y)) if getattr(problem, "margins", None) is None else problem.margins
    alpha, margins, is_hard = solution.alpha, problem.signs * solution.decision_values, math.isinf(problem.C)
    short = np.maximum(need - margins, 0) * (problem.weights > 0)

    def worst(excess: Vector, allowed: float) -> Iterator[tuple[int, str]]:
        if excess[i := int(excess.argmax())] > allowed:
            yield i, f"row {i} has y·f = {margins[i] + 0.0:.6g}"

    for i, row in worst(short * is_hard, 0.0):
        yield f"{row}, which is short of the margin {need[i]:g} by {short[i]:.3g}"
    if not has_alpha:
        return
    allowed = tol * abs(solution.objective) / len(alpha)
    if solution.w is not None:
        distance = float(np.linalg.norm(solution.w - problem.X.T @ (alpha * problem.signs)))
        if distance**2 / 2 > allowed:
            yield f"w must be Σαyx, and is {distance:.3g} from it"
    for i, row in worst(alpha * (margins - need), allowed):
        yield f"{row}, beyond the margin, so its α must be 0 and is {alpha[i]:.6g}"
    if not is_hard:
        wanted = problem.C * problem.weights * (1.0 if problem.loss == "hinge" else 2 * short)
        for i, row in worst(np.abs(wanted - alpha) * short, allowed):
            yield f"{row}, short of the margin, so its α must be {wanted[i]:.6g} and is {alpha[i]:.6g}"
