"""The coefficients that a solve starts from."""

import math
from typing import NamedTuple

import numpy as np

from svmqp.arrays import Index, Vector
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualProblem
from svmqp.errors import InvalidProblemError
from svmqp.problems.base import Problem
from svmqp.problems.lineage import places_in_start
from svmqp.results.solution import Solution, details


class Reached(NamedTuple):
    """A coefficient for each stated term."""

    coef: Vector


def warm_start(problem: Problem, presolved: Presolved, start: Solution | Reached) -> Vector:
    """Feasible coefficients from another solution."""
    stated, dual, n = presolved.stated, presolved.dual, problem.X.shape[0]
    if isinstance(start, Reached):
        return dual.make_feasible(presolved.from_stated(start.coef))
    if not isinstance(start, Solution):
        raise InvalidProblemError(f"start must be a Solution, not {type(start).__name__}.")
    earlier = details(start)
    places, coef = places_in_start(problem._lineage, n, earlier.lineage, earlier.n_rows), earlier.coef
    if stated._classes is not None or earlier.has_all_classes:
        return _of_classes(problem, presolved, start, places)
    if places is not None or len(coef) != stated.size:
        by_row = start.dual_coef if places is None else _moved(start, places)
        coef = presolved.unit * np.pad(by_row, (0, presolved.workspace.size - n))[stated.rows]
    return dual.make_feasible(grown(dual, presolved.from_stated(coef), problem._C / earlier.C), spread=places is None)


def grown(dual: DualProblem, coef: Vector, ratio: float) -> Vector:
    """For a C that is so many times larger. They grow with it if any is on its bound, so that it stays there."""
    if not 0 < ratio < math.inf or ratio == 1:
        return coef
    bound = np.where(coef < 0, dual.low, dual.high)
    is_bound = (coef != 0) & (np.abs(coef * ratio - bound) <= 1e-14 * np.abs(coef * ratio))
    grows = dual.blocks.each(dual.blocks.count(is_bound) > 0) | dual.totals.any()
    return np.where(is_bound, bound, np.where(grows, coef * ratio, coef))


def _moved(start: Solution, places: Index) -> Vector:
    """Its coefficient of each row, in the dual's own unit, and 0 for a new row."""
    coef = details(start).coef
    return np.where(places < 0, 0.0, (coef if len(coef) == len(start.dual_coef) else start.dual_coef)[places])


def _of_classes(problem: Problem, presolved: Presolved, start: Solution, places: Index | None) -> Vector:
    dual, earlier = presolved.dual, details(start)
    if dual._classes is None or not earlier.has_all_classes or start.alpha.shape[1] != dual._classes.n_classes:
        raise InvalidProblemError("A MulticlassMargin and its start must both be of that kind, with as many classes.")
    alpha = start.alpha if places is None else np.where(places[:, None] < 0, 0.0, start.alpha[places])
    ratio = problem._C / earlier.C if len(start.partition.bound) else 1.0  # so that those stay on their bound
    return dual.make_feasible(dual.with_slack(ratio * alpha.ravel()[dual.rows[dual.is_multiplier]]))
