"""LIBSVM, through scikit-learn. It solves five particular duals, which are recognised here by their structure."""

import math
import time
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import EPS, Data, Index, Vector, dense, stored, with_small_indices
from svmqp.backends.adapter import ITERATION_LIMIT, OPTIMAL, TIME_LIMIT
from svmqp.backends.dual_backend import from_qp, why_no_dual
from svmqp.backends.protocol import Backend
from svmqp.dual.problem import DualProblem
from svmqp.errors import BackendError, UnsupportedError
from svmqp.kernels import RBF, Kernel, Linear, Polynomial, Sigmoid
from svmqp.qp import QPResult, QuadraticProgram
from svmqp.resources import memory_budget, over_budget
from svmqp.solvers.control import Control

KERNELS = {Linear: "linear", RBF: "rbf", Polynomial: "poly", Sigmoid: "sigmoid"}
HARD_CAP = 1e12  # for α·K(x, x), in place of no bound: LIBSVM's float32 columns have lost every digit long before
MOST_ITERATIONS = 10**7  # LIBSVM's own cap, which scikit-learn lifts
LARGEST_NU = 1 - 1e-12  # of the feasible one: at the limit itself LIBSVM finds no intercept and fails
MOST_TIGHTENING = 100  # of its tolerance for a large C; beyond, float32 columns gain nothing from it
CACHE_MIB = 2000
DENSE_ABOVE = 0.1  # share of nonzeros from which its dense kernel is the faster one
# An iteration computes at most two kernel columns. On the slow side, each entry of them takes this long.
SECONDS_PER_ENTRY, SECONDS_PER_FEATURE = 3e-8, 1e-9


@dataclass(frozen=True)
class Task:
    """A `DualProblem` for one of scikit-learn's estimators, whose rows are the first len(y) variables."""

    estimator: str
    y: Vector
    weights: Vector
    settings: dict[str, float]
    unit: float = 1.0  # c for a coefficient of 1


@dataclass(frozen=True)
class Libsvm(Backend):
    """scikit-learn's LIBSVM, for the duals of C-SVC, ν-SVC, one-class, ε-SVR and ν-SVR.

    It has no squared hinge, and needs the intercept. It cannot be interrupted: Ctrl-C waits for it, and a time limit
    becomes a cap on its iterations.
    """

    takes_max_iter = True

    @property
    def name(self) -> str:
        return "libsvm"

    def rejects(self, qp: QuadraticProgram) -> str | None:
        if reason := why_no_dual(qp):
            return reason
        dual = from_qp(qp)[0]
        task = _recognise(dual)
        if isinstance(task, str):
            return task
        return over_budget(3 * len(task.y) * (dual.gram.cost if _has_kernel(dual) else len(task.y)))

    def solve(self, qp: QuadraticProgram, control: Control) -> QPResult:
        dual, gains = from_qp(qp)
        task = _recognise(dual)
        if isinstance(task, str):
            raise UnsupportedError(f"libsvm cannot take this QP: {task}.")
        X, kernel = _inputs(dual, dual.rows[: len(task.y)])
        model, claim = _fit(task, X, kernel | {"tol": _tolerance(dual, task, control.tol)}, control)
        coef = np.zeros(len(task.y))
        coef[model.support_] = task.unit * dense(model.dual_coef_).ravel() if len(model.support_) else 0.0
        x = _variables(dual, coef) / gains
        control.report(x)
        return QPResult(x, claim=claim, iterations=int(np.sum(model.n_iter_)))


def _recognise(dual: DualProblem) -> Task | str:
    """The task, or why there is none."""
    if dual.has_ridge:
        return "it has no squared hinge, nor any other squared loss"
    if not dual.all_grouped:
        return "it cannot leave out the intercept"
    up, width = dual.high > 0, dual.high - dual.low
    task = None
    if ((dual.low == 0) != (dual.high == 0)).all() and (dual.low <= 0).all() and (dual.high >= 0).all():
        task = (_with_one_equality if len(dual.totals) == 1 else _with_two_equalities)(dual, up, width)
    return task or "it takes only the duals of C-SVC, ν-SVC, one-class, ε-SVR and ν-SVR"


def _with_one_equality(dual: DualProblem, up: Any, width: Vector) -> Task | None:
    signs, total, n = np.where(up, 1.0, -1.0), dual.totals[0], dual.size // 2
    if up.all() and total > 0 and not dual.linear.any() and np.isfinite(width).all():
        return Task("OneClassSVM", signs, width, {"nu": min(total / width.sum(), LARGEST_NU)})
    if total or up.all() or not up.any():
        return None
    margin = -dual.linear[0] * signs[0]
    if margin > 0 and (dual.linear == -margin * signs).all():
        cap = HARD_CAP / (dual.gram.diagonal.mean() or 1.0)
        return Task("SVC", signs, np.where(np.isinf(width), cap, width / margin), {}, margin)
    if _is_tube(dual, up, width):
        epsilon = (dual.linear[:n] - dual.linear[n:]) / 2
        if epsilon.min() >= 0 and np.ptp(epsilon) <= 4 * EPS * np.abs(dual.linear).max():
            return Task("SVR", -(dual.linear[:n] + dual.linear[n:]) / 2, width[:n], {"epsilon": float(epsilon.mean())})
    return None


def _with_two_equalities(dual: DualProblem, up: Any, width: Vector) -> Task | None:
    half, n = dual.totals[0], dual.size // 2
    if len(dual.totals) > 2 or not half == -dual.totals[1] > 0 or (dual.group == up).any() or np.isinf(width).any():
        return None
    if not dual.linear.any():
        half = min(half, LARGEST_NU * min(width[up].sum(), width[~up].sum()))
        return Task("NuSVC", np.where(up, 1.0, -1.0), width, {"nu": 2 * half / width.sum()})
    if _is_tube(dual, up, width) and np.array_equal(dual.linear[:n], dual.linear[n:]):
        return Task("NuSVR", -dual.linear[:n], width[:n], {"nu": min(2 * half / width[:n].sum(), 1.0)})
    return None


def _is_tube(dual: DualProblem, up: Any, width: Vector) -> bool:
    """Whether the second half of the variables mirrors the first."""
    n = dual.size // 2
    mirrored = np.array_equal(dual.rows[:n], dual.rows[n:]) and np.array_equal(width[:n], width[n:])
    return bool(mirrored and up[:n].all() and not up[n:].any() and np.isfinite(width).all())


def _has_kernel(dual: DualProblem) -> bool:
    return dual.gram.origin is not None and type(dual.gram.origin[0]) in KERNELS


def _inputs(dual: DualProblem, rows: Index) -> tuple[Data, dict[str, Any]]:
    """The rows and the settings of their kernel, or the Gram matrix where LIBSVM lacks the kernel."""
    if dual.gram.origin is None or not _has_kernel(dual):
        return dual.gram.block(rows, rows), {"kernel": "precomputed"}
    kernel, X = dual.gram.origin[0], dual.gram.origin[1][rows]
    return libsvm_inputs(kernel, X)


def libsvm_inputs(kernel: Kernel, X: Data) -> tuple[Data, dict[str, Any]]:
    """The rows in the form that it is fastest on, and scikit-learn's arguments for one of the `KERNELS`."""
    X = with_small_indices(X) if sparse.issparse(X) and X.nnz < DENSE_ABOVE * math.prod(X.shape) else dense(X)
    settings = {key: getattr(kernel, key) for key in ("gamma", "degree", "coef0") if hasattr(kernel, key)}
    return X, {"kernel": KERNELS[type(kernel)], "gamma": 1.0, **settings}


def _tolerance(dual: DualProblem, task: Task, tol: float) -> float:
    """LIBSVM's is on the gradient, whose size is that of p or else of one term of Kc. C multiplies it into the gap."""
    term = float(task.weights.mean() * dual.gram.diagonal.mean())
    size = float(np.ptp(dual.linear)) / (2 * task.unit) or term or 1.0
    return tol * size / float(np.clip(term / size, 1, MOST_TIGHTENING))


def _fit(task: Task, X: Data, settings: dict[str, Any], control: Control) -> tuple[Any, str]:
    """Run as many iterations as surely fit in the time; if those are too few, start again at the pace they showed."""
    from sklearn import svm
    from sklearn.exceptions import ConvergenceWarning

    settings = settings | task.settings | {"cache_size": min(CACHE_MIB, memory_budget() / 2**21)}
    most = MOST_ITERATIONS if control.max_iter is None else control.max_iter
    features = 0 if settings["kernel"] == "precomputed" else stored(X).size
    pace = 2 * (SECONDS_PER_ENTRY * len(task.y) + SECONDS_PER_FEATURE * features)
    cap = max(int(min(most, control.time_left() / pace)), 1)
    while True:
        began, model = time.perf_counter(), getattr(svm, task.estimator)(max_iter=cap, **settings)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            try:
                model.fit(X, task.y, sample_weight=task.weights)
            except ValueError as error:
                raise BackendError(f"libsvm failed: {error}") from error
        if not model.fit_status_ or cap >= most:
            return model, ITERATION_LIMIT if model.fit_status_ else OPTIMAL
        cap, done = int(min(most, cap * control.time_left() / (time.perf_counter() - began))), cap
        if cap <= done:
            return model, TIME_LIMIT


def _variables(dual: DualProblem, coef: Vector) -> Vector:
    """c from LIBSVM's coefficients, which are divided by ρ for ν-SVC, and are α − α* for regression."""
    if len(coef) == dual.size and len(dual.totals) == 1:
        return coef
    if len(coef) == dual.size:  # where w = 0, ρ is rounding noise of either sign
        return np.abs(coef) * dual.totals[dual.group] / (np.abs(coef).sum() / 2 or 1.0)
    above, below = np.maximum(coef, 0), np.minimum(coef, 0)
    room = dual.high[: len(coef)] - np.abs(coef)
    both = room * (max(dual.totals[0] - above.sum(), 0) / (room.sum() or 1.0))  # a tube of width 0 hides this part
    return np.concatenate([above + both, below - both])
