"""The model file that a command wrote, as an answer to the problem that it was given."""

import math
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy import sparse

from svmqp.arrays import Data, Vector, sums_by
from svmqp.competitors.protocol import Answer
from svmqp.errors import BackendError, InvalidProblemError, UnsupportedError
from svmqp.io import load_model
from svmqp.kernels import Kernel
from svmqp.kernels.registry import DEFAULTS
from svmqp.problems import Problem
from svmqp.problems.registry import CLASSIFIERS, LIBSVM_PROBLEMS
from svmqp.results.models.model import Model

DIGITS = (8, 17, 6)  # to which programs print a support vector: LIBSVM, exactly, and C's %g
LIBLINEAR_SOLVERS = ("L2R_", "L1R_", "MCSVM_")  # how the names of its own begin
LIBLINEAR_LOSSES: dict[tuple[str | None, str | None], str] = {
    ("c-svc", "hinge"): "L2R_L1LOSS_SVC",
    ("c-svc", "squared_hinge"): "L2R_L2LOSS_SVC",
    ("epsilon-svr", None): "L2R_L1LOSS_SVR",
}
SAME_SETTING = 1e-5  # relative; a program may keep gamma in float32, and print it to six digits


def answer_in(path: Path, problem: Problem, has_free_bias: bool) -> Answer:
    """LIBLINEAR's `-R` leaves the bias unpenalised, which its model file does not show."""
    try:
        predictor = load_model(path)
    except InvalidProblemError as error:
        cause = str(error).removeprefix(f"{path}: ")
        raise BackendError(f"the command's model cannot be read: {cause}") from error
    model = predictor.model
    if not isinstance(model, Model) or predictor.scaling is not None:
        raise _another("it has over two classes, or scales the features")
    if "solver_type" in (settings := predictor.settings or {}):
        return _of_liblinear(model, settings["solver_type"], settings["bias"] > 0, has_free_bias, problem)
    if problem.kind in LIBSVM_PROBLEMS and predictor.problem != problem.kind:
        raise _another(f"it is of {predictor.problem}, and the problem is {problem.kind}")
    if getattr(problem, "loss", "hinge") != settings.get("loss", "hinge"):
        raise _another("it has another loss")
    if not _is_same_kernel(model.kernel, problem.kernel):
        raise _another(f"its kernel is {model.kernel}, and the problem's is {problem.kernel}")
    if model.b and not problem.intercept:
        raise _another("it has an intercept, and the problem has none")
    sign = -1.0 if problem.kind in CLASSIFIERS and model.classes is not None and model.classes[1] < 0 else 1.0
    dual_coef = _on_rows(model, sign * model.coef, problem)
    if dual_coef is not None:
        return Answer(dual_coef=dual_coef, b=sign * model.b)
    if model.w is None:
        raise BackendError("the command's model has a support vector that is none of the training rows.")
    return Answer(w=sign * _widened(model.w, problem), b=sign * model.b)


def _of_liblinear(model: Model, solver: str, has_bias: bool, is_free: bool, problem: Problem) -> Answer:
    """A program of one's own may write any other `solver_type`, and w is then graded whatever found it."""
    if not problem.kernel.traits.is_linear:
        raise _another(f"it is linear, and the problem's kernel is {problem.kernel}")
    if has_bias and not problem.intercept:
        raise _another("it has an intercept, and the problem has none")
    if solver.startswith(LIBLINEAR_SOLVERS):
        if not solver.startswith(LIBLINEAR_LOSSES.get((problem.kind, getattr(problem, "loss", None)), ())):
            raise _another(f"its solver {solver} has another loss or penalty")
        if problem.intercept and not (has_bias and is_free):
            raise _another(
                "LIBLINEAR penalises the intercept or leaves it out. Give it -B 1 -R, or a problem with intercept=False"
            )
    sign = -1.0 if model.classes is not None and model.classes[1] < model.classes[0] else 1.0
    return Answer(w=sign * _widened(np.asarray(model.w), problem), b=sign * model.b)


def _another(reason: str) -> UnsupportedError:
    return UnsupportedError(f"The command's model is for another problem: {reason}.")


def _is_same_kernel(theirs: Kernel, ours: Kernel) -> bool:
    settings = [(getattr(theirs, name, 0), getattr(ours, name, 0)) for name in DEFAULTS]
    return type(theirs) is type(ours) and all(math.isclose(*pair, rel_tol=SAME_SETTING) for pair in settings)


def _widened(w: Vector, problem: Problem) -> Vector:
    """LIBSVM text does not show columns of zeros at its end."""
    return np.pad(w, (0, max(problem.X.shape[1] - len(w), 0)))


def _on_rows(model: Model, coef: Vector, problem: Problem) -> Vector | None:
    """The coefficient of each training row, or None if a support vector is none of them."""
    n = problem.X.shape[0]
    if model.vectors is None:
        return sums_by(model.support, coef, n)
    y = np.zeros(n) if problem.y is None else getattr(problem, "signs", problem.y)
    for digits in DIGITS:
        rows, keys = defaultdict(list), _printed(problem.X, digits)
        for row in np.argsort(y, kind="stable"):
            rows[keys[row]].append(row)
        vectors = _printed(model.vectors, digits)
        if all(vector in rows for vector in vectors):
            break
    else:
        return None
    # Among equal rows the largest coefficient belongs to the highest label, and the most negative to the lowest.
    dual_coef = np.zeros(n)
    for place in np.argsort(-np.abs(coef), kind="stable"):
        equal, end = rows[vectors[place]], -1 if coef[place] > 0 else 0
        dual_coef[equal.pop(end) if len(equal) > 1 else equal[0]] += coef[place]
    return dual_coef


def _printed(X: Data, digits: int) -> list[str]:
    X = sparse.csr_array(X, copy=True)
    X.eliminate_zeros()
    rows = (zip(X.indices[a:z].tolist(), X.data[a:z].tolist(), strict=True) for a, z in pairwise(X.indptr))
    return [" ".join(f"{index}:{value:.{digits}g}" for index, value in row) for row in rows]
