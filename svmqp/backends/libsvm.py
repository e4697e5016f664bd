"""LIBSVM, through scikit-learn. It solves five particular duals, which are recognised here by their structure."""

import math
import time
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import EPS, Data, Index, Vector, dense, stored
from svmqp.backends.adapter import ITERATION_LIMIT, OPTIMAL, TIME_LIMIT
from svmqp.backends.dual_backend import as_box, box_refusal
from svmqp.dual.problem import Box
from svmqp.errors import BackendError, UnsupportedError
from svmqp.kernels.functions import RBF, Linear, Polynomial, Sigmoid
from svmqp.qp import QPResult, QuadraticProgram, SignedGram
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
    """A `Box` for one of scikit-learn's estimators, whose rows are the first len(y) variables."""

    estimator: str
    y: Vector
    weights: Vector
    settings: dict[str, float]
    unit: float = 1.0  # β for a coefficient of 1


@dataclass(frozen=True)
class Libsvm:
    """It cannot be interrupted: Ctrl-C waits for it, and a time limit becomes a cap on its iterations."""

    @property
    def name(self) -> str:
        return "libsvm"

    def rejects(self, qp: QuadraticProgram) -> str | None:
        if reason := box_refusal(qp) or (not isinstance(qp.P, SignedGram) and over_budget(3 * len(qp.q) ** 2)):
            return reason
        box = as_box(qp)[0]
        task = _recognise(box)
        if isinstance(task, str):
            return task
        return over_budget(3 * len(task.y) * (box.gram.cost if _has_kernel(box) else len(task.y)))

    def solve(self, qp: QuadraticProgram, control: Control) -> QPResult:
        box, gains = as_box(qp)
        task = _recognise(box)
        if isinstance(task, str):
            raise UnsupportedError(f"libsvm cannot take this QP: {task}.")
        X, kernel = _inputs(box, box.rows[: len(task.y)])
        model, claim = _fit(task, X, kernel | {"tol": _tolerance(box, task, control.tol)}, control)
        coef = np.zeros(len(task.y))
        coef[model.support_] = task.unit * dense(model.dual_coef_).ravel() if len(model.support_) else 0.0
        x = _variables(box, coef) / gains
        control.report(x)
        return QPResult(x, claim=claim, iterations=int(np.sum(model.n_iter_)))


def _recognise(box: Box) -> Task | str:
    """The task, or why there is none."""
    if box.has_ridge:
        return "it has no squared hinge"
    if not len(box.totals):
        return "it cannot leave out the intercept"
    up, width = box.high > 0, box.high - box.low
    task = None
    if ((box.low == 0) != (box.high == 0)).all() and (box.low <= 0).all() and (box.high >= 0).all():
        task = (_with_one_equality if len(box.totals) == 1 else _with_two_equalities)(box, up, width)
    return task or "it takes only the duals of C-SVC, ν-SVC, one-class, ε-SVR and ν-SVR"


def _with_one_equality(box: Box, up: Any, width: Vector) -> Task | None:
    signs, total, n = np.where(up, 1.0, -1.0), box.totals[0], box.size // 2
    if up.all() and total > 0 and not box.p.any() and np.isfinite(width).all():
        return Task("OneClassSVM", signs, width, {"nu": min(total / width.sum(), LARGEST_NU)})
    if total or up.all() or not up.any():
        return None
    margin = -box.p[0] * signs[0]
    if margin > 0 and (box.p == -margin * signs).all():
        cap = HARD_CAP / (box.gram.diagonal.mean() or 1.0)
        return Task("SVC", signs, np.where(np.isinf(width), cap, width / margin), {}, margin)
    if _is_tube(box, up, width):
        epsilon = (box.p[:n] - box.p[n:]) / 2
        if epsilon.min() >= 0 and np.ptp(epsilon) <= 4 * EPS * np.abs(box.p).max():
            return Task("SVR", -(box.p[:n] + box.p[n:]) / 2, width[:n], {"epsilon": float(epsilon.mean())})
    return None


def _with_two_equalities(box: Box, up: Any, width: Vector) -> Task | None:
    half, n = box.totals[0], box.size // 2
    if len(box.totals) > 2 or not half == -box.totals[1] > 0 or (box.group == up).any() or np.isinf(width).any():
        return None
    if not box.p.any():
        half = min(half, LARGEST_NU * min(width[up].sum(), width[~up].sum()))
        return Task("NuSVC", np.where(up, 1.0, -1.0), width, {"nu": 2 * half / width.sum()})
    if _is_tube(box, up, width) and np.array_equal(box.p[:n], box.p[n:]):
        return Task("NuSVR", -box.p[:n], width[:n], {"nu": min(2 * half / width[:n].sum(), 1.0)})
    return None


def _is_tube(box: Box, up: Any, width: Vector) -> bool:
    """Whether the second half of the variables mirrors the first."""
    n = box.size // 2
    mirrored = np.array_equal(box.rows[:n], box.rows[n:]) and np.array_equal(width[:n], width[n:])
    return bool(mirrored and up[:n].all() and not up[n:].any() and np.isfinite(width).all())


def _has_kernel(box: Box) -> bool:
    return box.gram.origin is not None and type(box.gram.origin[0]) in KERNELS


def _inputs(box: Box, rows: Index) -> tuple[Data, dict[str, Any]]:
    """The rows and the settings of their kernel, or the Gram matrix where LIBSVM lacks the kernel."""
    if box.gram.origin is None or not _has_kernel(box):
        return box.gram.block(rows, rows), {"kernel": "precomputed"}
    kernel, X = box.gram.origin[0], box.gram.origin[1][rows]
    if sparse.issparse(X) and X.nnz < DENSE_ABOVE * math.prod(X.shape):
        X = sparse.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), shape=X.shape)
    else:
        X = dense(X)
    settings = {key: getattr(kernel, key) for key in ("gamma", "degree", "coef0") if hasattr(kernel, key)}
    return X, {"kernel": KERNELS[type(kernel)], "gamma": 1.0, **settings}


def _tolerance(box: Box, task: Task, tol: float) -> float:
    """LIBSVM's is on the gradient, whose size is that of p or else of one term of Kβ. C multiplies it into the gap."""
    term = float(task.weights.mean() * box.gram.diagonal.mean())
    size = float(np.ptp(box.p)) / (2 * task.unit) or term or 1.0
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


def _variables(box: Box, coef: Vector) -> Vector:
    """β from LIBSVM's coefficients, which are divided by ρ for ν-SVC, and are α − α* for regression."""
    if len(coef) == box.size and len(box.totals) == 1:
        return coef
    if len(coef) == box.size:  # where w = 0, ρ is rounding noise of either sign
        return np.abs(coef) * box.totals[box.group] / (np.abs(coef).sum() / 2 or 1.0)
    above, below = np.maximum(coef, 0), np.minimum(coef, 0)
    room = box.high[: len(coef)] - np.abs(coef)
    both = room * (max(box.totals[0] - above.sum(), 0) / (room.sum() or 1.0))  # a tube of width 0 hides this part
    return np.concatenate([above + both, below - both])
