"""Linear problems, against LIBLINEAR through scikit-learn, Cyanure, ReHLine and Clarabel."""

import logging
from functools import partial
from itertools import product

import cvxpy as cp
import numpy as np
from scipy.optimize import Bounds, LinearConstraint
from sklearn import svm
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

import svmqp
from benchmarks.common import fastest, in_turns, load, require_certified, shape, timed
from benchmarks.pages import table
from svmqp import estimators

TOL, QUANTILE, COVARIANCE = 1e-6, 0.8, 0.01
MALE = 72  # the column of a9a
REHLINE_PASSES = 20_000
CYANURE_PASSES = 100
SETS = {
    "a9a": lambda: load("a9a"),
    "ijcnn1": lambda: load("ijcnn1"),
    "w8a": lambda: load("w8a"),
    "reuters": lambda: load("reuters"),
    "usps": lambda: load("usps"),
    "dna.scale": lambda: load("dna.scale"),
    "news20, tf-idf": lambda: _changed("news20", TfidfTransformer().fit_transform),
    "news20, unit rows": lambda: _changed("news20", normalize),
    "news20, raw counts": lambda: load("news20"),
}
FIVE = "news20, tf-idf", "reuters", "a9a", "usps", "dna.scale"


def _changed(name, change):
    X, y = load(name)
    return change(X), y


def raced(X, y, **settings):
    """Our seconds, and our speed over scikit-learn's."""
    ours, theirs = estimators.LinearSVC(**settings), svm.LinearSVC(**settings, random_state=0)
    own, peer = in_turns(partial(ours.fit, X, y), partial(theirs.fit, X, y))
    require_certified(ours)
    return own, peer / own


@table("data", "shape", "squared hinge, s", "speed", "hinge, s", "its speed", means=["speed", "its speed"])
def linear_svc():
    for name in ("a9a", "ijcnn1", "w8a", "reuters", "news20, unit rows", "news20, raw counts"):
        X, y = SETS[name]()
        yield name, shape(X), *raced(X, y), *([None] * 2 if "raw" in name else raced(X, y, loss="hinge"))


@table("data", "`l1`, s", "speed", "Crammer–Singer, s", "its speed", means=["speed", "its speed"])
def other_linear_svcs():
    for name in FIVE:
        X, y = SETS[name]()
        yield name, *raced(X, y, penalty="l1"), *raced(X, y, multi_class="crammer_singer")


@table("data", "svmqp, s", "Cyanure, s", "its gap", "speed")
def against_cyanure():
    """It minimises the mean of ½·hinge² plus λ‖w‖₁, and has no penalised intercept."""
    from cyanure.estimators import Classifier

    logging.disable()
    for name in FIVE:
        X, y = SETS[name]()
        ours, passes = (
            estimators.LinearSVC(penalty="l1", fit_intercept=False),
            CYANURE_PASSES * (1 if "news" in name else 5),
        )
        settings = {"loss": "sqhinge", "penalty": "l1", "lambda_1": 1 / (2 * len(y)), "fit_intercept": False}
        theirs = Classifier(**settings, tol=TOL, max_iter=passes, multi_class="ovr", verbose=False, n_threads=2)
        own, peer = in_turns(partial(ours.fit, X, y), partial(theirs.fit, X, y))
        require_certified(ours)
        yield name, own, peer, float(max(log[3, log[0].argmax()] for log in theirs.optimization_info_)), peer / own


@table("penalty", "svmqp, s", "speed over Clarabel")
def wide_l1():
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 5000))
    y = np.sign(X[:, :20].sum(axis=1) + random.normal(size=500))
    for l2, is_positive in product((1, 0), (False, True)):
        make = partial(svmqp.SoftMargin, X, y, l1=10, l2=l2, constraints=[Bounds(0, np.inf)] * is_positive)
        own, solution = timed(lambda make=make: svmqp.solve(make()))
        w, b = cp.Variable(5000, nonneg=is_positive), cp.Variable()
        penalty = 10 * (cp.sum(w) if is_positive else cp.norm1(w)) + (cp.sum_squares(w) / 2 if l2 else 0)
        theirs = cp.Problem(cp.Minimize(penalty + cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))))
        optimum = theirs.solve(cp.CLARABEL, tol_gap_rel=TOL, tol_gap_abs=TOL, tol_feas=TOL)
        assert np.isclose(optimum, solution.objective, rtol=1e-3) and solution.status == "optimal"
        yield f"`l1=10, l2={l2}`" + ", w ≥ 0" * is_positive, own, theirs.solver_stats.solve_time / own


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
    from rehline import ReHLine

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


@table(
    "problem",
    "svmqp, s",
    "ReHLine, s",
    "its excess",
    "Clarabel, s",
    "speed over the faster",
    means=["speed over the faster"],
)
def constraints():
    for name, X, y, loss, C, A, b in cases():
        rest = {"y": y, "loss": loss, "C": C, "A": A, "b": b}
        (own, solution), (peer, w) = (fastest(partial(fit, **rest), X) for fit in (ours, rehline))
        assert solution.status == "optimal"
        general, excess = clarabel(X, **rest)[0], float(primal(w, X, y, loss, C).value / solution.objective - 1)
        yield name, own, peer, excess, general, min(peer, general) / own


@table("data", "grades", "pairs", "seconds")
def rankings():
    for name in ("magic04", "a9a", "cpusmall"):
        X, y = load(name, standardize=name != "a9a")
        counts = np.unique(y, return_counts=True)[1]
        seconds, solution = timed(lambda X=X, y=y: svmqp.solve(svmqp.Ranking(X, y, C=1e-4)))
        assert solution.status == "optimal"
        yield name, len(counts), int(counts.sum() ** 2 - counts @ counts) // 2, seconds
