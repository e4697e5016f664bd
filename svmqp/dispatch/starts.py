"""The coefficients that a solve starts from."""

import math

import numpy as np

from svmqp.arrays import Index, Vector
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualProblem
from svmqp.errors import InvalidProblemError
from svmqp.problems.base import Problem
from svmqp.problems.lineage import places_in_start
from svmqp.solution import Solution

STEERING = 1e-3  # of the linear terms: scores that round by more cannot have steered a solver


def from_batch(dual: DualProblem, reached: Vector) -> Vector | None:
    """The batch's point, unless it may have run off: along a hard term, or after gradients that were all rounding."""
    if len(dual.hard) or not np.isfinite(reached).all():
        return None
    coef = dual.make_feasible(reached)
    with np.errstate(all="ignore"):
        rounding_error = dual.gram.matvec_with_error(dual.by_row(coef))[1].max()
    return coef if not dual.linear.any() or rounding_error < STEERING * np.abs(dual.linear).max() else None


def warm_start(problem: Problem, presolved: Presolved, start: Solution) -> Vector:
    """Feasible coefficients from another solution. They grow with C, so that rows on the bound stay on it."""
    stated, dual, n = presolved.stated, presolved.dual, problem.X.shape[0]
    if not isinstance(start, Solution):
        raise InvalidProblemError(f"start must be a Solution, not {type(start).__name__}.")
    places, coef = places_in_start(problem._lineage, n, start._lineage, len(start.dual_coef)), start._coefficients
    if places is not None or len(coef) != stated.size:
        by_row = start.dual_coef if places is None else _moved(start, places)
        coef = np.pad(by_row, (0, presolved.workspace.size - n))[stated.rows]
    coef, ratio = coef[presolved.used], problem._C / start._largest
    if 0 < ratio < math.inf and (len(start.partition.bound) or dual.totals.any()):
        bound = np.where(coef < 0, dual.low, dual.high)
        coef = np.where(np.isclose(coef * ratio, bound, rtol=1e-14, atol=0), bound, coef * ratio)
    return dual.make_feasible(coef, spread=places is None)


def _moved(start: Solution, places: Index) -> Vector:
    """Its coefficient of each row, in the dual's own unit, and 0 for a new row."""
    by_row = start._coefficients if len(start._coefficients) == len(start.dual_coef) else start.dual_coef
    return np.where(places < 0, 0.0, by_row[places])
