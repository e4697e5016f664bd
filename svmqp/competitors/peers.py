"""The built-in competitors: scikit-learn's LIBSVM and LIBLINEAR, and scikit-learn-intelex."""

import math
import warnings
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from svmqp.arrays import Data, Index, dense, with_small_indices
from svmqp.backends.libsvm import CACHE_MIB, KERNELS, libsvm_inputs
from svmqp.competitors.protocol import Answer, Competitor, CompetitorControl, why_not_by_rows
from svmqp.errors import UnsupportedError
from svmqp.problems import Problem
from svmqp.resources import memory_budget, over_budget, thread_count
from svmqp.solvers.control import MOST_ITERATIONS

ESTIMATORS = {"c-svc": "SVC", "nu-svc": "NuSVC", "epsilon-svr": "SVR", "nu-svr": "NuSVR", "one-class": "OneClassSVM"}


class Sklearn(Competitor):
    """`SVC` and its family. `control.tol` is their own `tol`, which bounds a gradient and not the gap."""

    name = "sklearn"
    takes_max_iter = True
    _module = "sklearn.svm"

    def rejects(self, problem: Problem) -> str | None:
        if reason := why_not_by_rows(problem):
            return reason
        if problem.kind not in ESTIMATORS or not hasattr(import_module(self._module), ESTIMATORS[problem.kind]):
            return f"it has no {type(problem).__name__}"
        if getattr(problem, "loss", "hinge") != "hinge":
            return "it has no squared hinge"
        if not problem.intercept:
            return "it cannot leave out the intercept, so it would solve another problem"
        return None if type(problem.kernel) in KERNELS else over_budget(2 * problem.X.shape[0] ** 2)

    def solve(self, problem: Problem, control: CompetitorControl) -> Answer:
        rows = np.flatnonzero(problem.weights)  # a weight of 0 shifts `support_`
        X, settings = _rows_and_kernel(problem, rows)
        settings |= {name: getattr(problem, name) for name in ("C", "nu", "epsilon") if hasattr(problem, name)}
        settings |= {"tol": control.tol, "cache_size": min(CACHE_MIB, memory_budget() / 2**21)}
        estimator = getattr(import_module(self._module), ESTIMATORS[str(problem.kind)])
        model = estimator(**settings, max_iter=min(control.max_iter or -1, MOST_ITERATIONS))
        self._fit(model, X, problem, rows)
        dual_coef = np.zeros(problem.X.shape[0])
        dual_coef[rows[model.support_]] = dense(model.dual_coef_).ravel()
        return Answer(dual_coef=dual_coef, b=np.ravel(model.intercept_)[0], **_account(model, control))

    def _fit(self, model: Any, X: Data, problem: Problem, rows: Index) -> None:
        _fit(model, X, problem, rows)


class Intelex(Sklearn):
    name = "intelex"
    _module = "sklearnex.svm"

    def rejects(self, problem: Problem) -> str | None:
        if find_spec("sklearnex") is None:
            return 'it is not installed: pip install "svmqp[bench]"'
        return super().rejects(problem)

    def _fit(self, model: Any, X: Data, problem: Problem, rows: Index) -> None:
        _fit(model.set_params(n_jobs=thread_count()), X, problem, rows)
        if not hasattr(model, "_onedal_estimator"):
            raise UnsupportedError("intelex cannot take the problem: it handed it on to scikit-learn.")


class Liblinear(Competitor):
    """`LinearSVC` and `LinearSVR`, which give w and no α."""

    name = "liblinear"
    takes_max_iter = True

    def rejects(self, problem: Problem) -> str | None:
        if reason := why_not_by_rows(problem):
            return reason
        if problem.kind not in ("c-svc", "epsilon-svr") or math.isinf(problem._C):
            return "it solves only the soft margin and ε-regression"
        if not problem.kernel.traits.is_linear:
            return "it has only the linear kernel"
        if problem.intercept:
            return "it penalises the intercept, so it would solve another problem. It takes one with intercept=False"
        return None

    def solve(self, problem: Problem, control: CompetitorControl) -> Answer:
        from sklearn.svm import LinearSVC, LinearSVR

        settings = {name: getattr(problem, name) for name in ("C", "epsilon", "loss") if hasattr(problem, name)}
        settings |= {"tol": control.tol, "max_iter": min(control.max_iter or MOST_ITERATIONS, MOST_ITERATIONS)}
        estimator = LinearSVC if problem.kind == "c-svc" else LinearSVR
        model = estimator(**settings, fit_intercept=False, random_state=control.seed)
        rows = np.flatnonzero(problem.weights)
        _fit(model, with_small_indices(problem.X[rows]), problem, rows)
        return Answer(w=model.coef_, **_account(model, control))


def _rows_and_kernel(problem: Problem, rows: Index) -> tuple[Data, dict[str, Any]]:
    """The Gram matrix, where LIBSVM lacks the kernel."""
    kernel, X = problem.kernel, problem.kernel.traits.take(problem.X, rows, rows)
    if type(kernel) not in KERNELS:
        return dense(X) if kernel.traits.takes_gram else kernel(X, X), {"kernel": "precomputed"}
    return libsvm_inputs(kernel, X)


def _fit(model: Any, X: Data, problem: Problem, rows: Index) -> None:
    from sklearn.exceptions import ConvergenceWarning

    y, weights = getattr(problem, "signs", problem.y), problem.weights[rows]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(X, None if y is None else y[rows], sample_weight=None if (weights == 1).all() else weights)


def _account(model: Any, control: CompetitorControl) -> dict[str, Any]:
    iterations = int(np.sum(model.n_iter_))
    is_capped = control.max_iter is not None and iterations >= control.max_iter
    return {"claim": "iteration_limit" if is_capped else "converged", "iterations": iterations}
