"""Constraints and other losses: svmqp's certified answer against ReHLine and cvxpy's Clarabel, each asked for 1e-6.

Arguments pick parts; the default is all: linear, kernel, ranking. ReHLine has no intercept, so no linear problem here
has one. Each side has the faster of dense and sparse input. A peer's excess is how far its objective lies above the
optimum, and Clarabel's time is its own, without cvxpy's work of stating the problem.
"""

import statistics
import sys
import warnings
from functools import partial

import cvxpy as cp
import numpy as np
from common import load, table, timed
from rehline import ReHLine
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint

import svmqp

TOL, QUANTILE, COVARIANCE = 1e-6, 0.8, 0.01
MALE = 72  # the column of a9a
REHLINE_PASSES = 20_000


def standardised(name):
    X, y = load(name, standardize=True)
    return X, (y - y.mean()) / y.std()


def cases():
    """A name, X, y, the loss, C, and A with b for the constraints Aw + b ≥ 0."""
    for name, standardize, C in [("a9a", False, 0.05), ("ijcnn1", False, 1.0), ("magic04", True, 1.0)]:
        X, y = load(name, standardize=standardize)
        yield f"{name}, w ≥ 0", X, y, "hinge", C, np.eye(X.shape[1]), np.zeros(X.shape[1])
    X, y = load("a9a")
    male = X[:, MALE].toarray().ravel()
    covariance = (male - male.mean()) @ X / len(y)
    yield "a9a, fair", X, y, "hinge", 0.05, np.array([covariance, -covariance]), np.full(2, COVARIANCE)
    for loss in ("quantile", "huber"):
        yield f"calhousing, {loss}", *standardised("calhousing"), loss, 1.0, None, None


def ours(X, y, loss, C, A, b):
    if loss == "quantile":
        return svmqp.solve(svmqp.QuantileRegression(X, y, C=C, quantile=QUANTILE, intercept=False), tol=TOL)
    if loss == "huber":
        return svmqp.solve(svmqp.HuberRegression(X, y, C=C, intercept=False), tol=TOL)
    constraint = LinearConstraint(A[0], -b[0], b[0]) if b.any() else Bounds(0, np.inf)
    return svmqp.solve(svmqp.SoftMargin(X, y, C=C, intercept=False, constraints=[constraint]), tol=TOL)


def rehline(X, y, loss, C, A, b):
    """Its terms are ReLU(u·t + v), and for Huber's loss ReHU_τ(s·t + v), at t = w·x."""
    ones, root = np.ones(len(y)), np.sqrt(C)
    if loss == "hinge":
        terms = {"U": -C * y[None], "V": C * ones[None], "A": A, "b": b}
    elif loss == "quantile":
        slopes = C * np.array([-QUANTILE, 1 - QUANTILE])
        terms = {"U": np.outer(slopes, ones), "V": -np.outer(slopes, y)}
    else:
        terms = {"S": np.outer([-root, root], ones), "T": np.outer([root, -root], y), "Tau": np.full((2, len(y)), root)}
    model = ReHLine(tol=TOL, max_iter=REHLINE_PASSES, **terms)
    model.fit(X)
    return model.coef_


def primal(w, X, y, loss, C):
    if loss == "hinge":
        return cp.sum_squares(w) / 2 + C * cp.sum(cp.pos(1 - cp.multiply(y, X @ w)))
    r = y - X @ w
    return cp.sum_squares(w) / 2 + C * cp.sum(
        cp.pos(r) + (QUANTILE - 1) * r if loss == "quantile" else cp.huber(r, 1) / 2
    )


def clarabel(X, y, loss, C, A, b):
    w = cp.Variable(X.shape[1])
    problem = cp.Problem(cp.Minimize(primal(w, X, y, loss, C)), [] if A is None else [A @ w + b >= 0])
    problem.solve(cp.CLARABEL, tol_gap_rel=TOL, tol_gap_abs=TOL, tol_feas=TOL)
    return problem.solver_stats.solve_time, w.value


def fastest(fit, X, *rest):
    inputs = [X, X.toarray()] if sparse.issparse(X) else [X]
    return min((timed(partial(fit, rows, *rest), seconds=1.0) for rows in inputs), key=lambda result: result[0])


def compared(name, X, y, loss, C, A, b):
    ours(X, y, loss, C, A, b)
    seconds, solution = fastest(ours, X, y, loss, C, A, b)
    assert solution.status == "optimal", name
    peers = fastest(rehline, X, y, loss, C, A, b), clarabel(X, y, loss, C, A, b)
    cells = [(taken, float(primal(w, X, y, loss, C).value / solution.objective - 1)) for taken, w in peers]
    return name, seconds, *cells[0], *cells[1], min(taken for taken, _ in peers) / seconds


def linear():
    rows = [compared(*case) for case in cases()]
    table(["problem", "svmqp s", "ReHLine s", "its excess", "Clarabel s", "its excess", "ratio to the faster"], rows)
    print(f"\nGeometric mean: {statistics.geometric_mean(row[-1] for row in rows):.3g}")


def solved(make):
    seconds, solution = timed(lambda: svmqp.solve(make()), repeats=3, seconds=10)
    assert solution.status == "optimal"
    return seconds


def kernel():
    X, y = standardised("calhousing")
    makers = [svmqp.EpsilonRegression, partial(svmqp.QuantileRegression, quantile=QUANTILE), svmqp.QuantileRegression]
    tube, *others = (solved(partial(make, X, y, kernel=svmqp.RBF(1 / 8))) for make in makers)
    rows = [(share, seconds, tube, seconds / tube) for share, seconds in zip((QUANTILE, 0.5), others, strict=True)]
    table(["RBF quantile on calhousing", "s", "`EpsilonRegression` s", "times its time"], rows)


def ranking():
    def rows():
        for name in ("magic04", "ijcnn1", "a9a", "cpusmall"):
            X, y = load(name, standardize=name in ("magic04", "cpusmall"))
            counts = np.unique(y, return_counts=True)[1]
            pairs = int(counts.sum() ** 2 - counts @ counts) // 2
            yield name, len(counts), f"{pairs:,}", solved(partial(svmqp.Ranking, X, y, C=1e-4))

    table(["linear ranking", "grades", "pairs", "s"], rows())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["linear", "kernel", "ranking"]:
        {"linear": linear, "kernel": kernel, "ranking": ranking}[part]()
