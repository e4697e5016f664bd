"""States a problem with all classes in one to the checker."""

from contextlib import suppress
from typing import Any

import numpy as np

from svmqp.arrays import Array, Index, sums_by
from svmqp.dispatch import solve_quietly
from svmqp.errors import SvmqpError
from svmqp.postprocess.verdict import relative_gap
from svmqp.problems import MulticlassMargin
from svmqp.results.models.all_in_one import AllInOne
from svmqp.results.solution import Solution
from svmqp.verification.checker import classes as checker
from svmqp.verification.checker.bounds import Function, exact


def class_bounds(
    problem: MulticlassMargin, fitted: Any, model: AllInOne, places: Index, points: Any, hint: Any, tol: float
) -> tuple[float, float]:
    """The lower and the upper. `places` are those of the model's vectors among the points."""
    n, labels = problem.X.shape[0], problem.classes.tolist()
    caps = [exact(problem.C) * exact(weight) for weight in problem.weights.tolist()]
    codes = [labels.index(label) for label in problem.y.tolist()]
    stated = checker.ClassStatement(points, codes, caps, problem.loss == "crammer_singer", hint)
    coef = np.array([sums_by(places, own, max(n, places.max(initial=0) + 1)) for own in model.coef])
    if model.normals is None:
        functions = [Function([(i, float(own[i])) for i in np.flatnonzero(own).tolist()], 0.0) for own in coef]
    else:
        functions = [Function([], 0.0, (w.tolist(), [])) for w in model.normals]
    upper = checker.upper_bound(stated, functions)
    own: Array = fitted.alpha if isinstance(fitted, Solution) and len(fitted.alpha) == n else -coef[:, :n].T
    lower = checker.lower_bound(stated, own.tolist())
    if not relative_gap(lower, upper) <= tol and stated.defect is not None:
        with suppress(SvmqpError):
            lower = max(lower, checker.lower_bound(stated, solve_quietly(problem, tol=1e-9).alpha.tolist()))
    return lower, upper
