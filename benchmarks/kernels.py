"""RBF problems of middling size, against scikit-learn and scikit-learn-intelex; and general QP solvers on them."""

from functools import partial

import numpy as np
from cvxopt import matrix, solvers
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.common import fitted, gap_of, load, shape, timed
from benchmarks.pages import table
from svmqp import RBF, Dual, EpsilonRegression, SoftMargin, solve

PROBLEMS = {  # C and gamma
    "a9a": (1, 0.05),
    "ijcnn1": (32, 2),
    "w8a": (16, 1 / 32),
    "magic04": (10, 0.1),
    "magic04, many free rows": (10, 1.3),
    "mnist10k": (10, 0.02),
    "phishing": (8, 0.5),
    "madelon": (1, 1 / 500),
    "Gaussian": (1, 1 / 600),
    "calhousing, regression": (1, 1 / 8),
}


def data(title):
    name = title.partition(",")[0]
    if name == "Gaussian":  # the label is the side of a random hyperplane, with noise
        random = np.random.default_rng(0)
        X = random.standard_normal((6000, 600))
        return X, X @ random.standard_normal(600) / np.sqrt(600) + random.standard_normal(6000) / 2 > 0
    X, y = load(name, standardize=name in ("magic04", "madelon", "calhousing"))
    return (X / 255, y % 2) if name == "mnist10k" else (X, (y - y.mean()) / y.std() if name == "calhousing" else y)


def stated(title, X, y):
    C, gamma = PROBLEMS[title]
    return (EpsilonRegression if "regression" in title else SoftMargin)(X, y, C=C, kernel=RBF(gamma))


def certified(make, *backend, **options):
    """From the raw arrays to the certificate."""
    seconds, solution = timed(lambda: solve(make(), *backend, **options))
    assert solution.status == "optimal"
    return seconds, solution


SPEEDS = "speed over scikit-learn", "over intelex", "over intelex, at the peers' gap"


@table("data", "shape", "C", "gamma", "svmqp, s", *SPEEDS, "scikit-learn's gap", "intelex's gap", means=SPEEDS)
def rbf():
    from sklearnex import svm as intelex

    for title, (C, gamma) in PROBLEMS.items():
        (X, y), kind = data(title), "SVR" if "regression" in title else "SVC"
        make = partial(stated, title, X, y)
        peers = [fitted(getattr(module, kind), X, y, C=C, gamma=gamma) for module in (svm, intelex)]
        gaps = [gap_of(peer, make()) for _, peer in peers]
        own, rough = certified(make)[0], certified(make, tol=min(gaps), polish=False)[0]
        speeds = peers[0][0] / own, peers[1][0] / own, peers[1][0] / rough
        yield title, shape(X), C, f"{gamma:.3g}", own, *speeds, *gaps


@table("data", "solve, s", "proof of the classes, s", "free rows")
def exact_classes():
    for title in ("magic04", "magic04, many free rows"):
        seconds, solution = certified(partial(stated, title, *data(title)))
        proving, is_exact = timed(lambda solution=solution: solution.partition.exact, repeats=1)
        assert is_exact
        yield title, seconds, proving, len(solution.partition.free)


@table("problem", "backend", "seconds", "peer", "speed")
def general_solvers():
    X, y = data("magic04")
    chosen = np.random.default_rng(0).permutation(len(y))[:2000]
    X, y, n = X[chosen], np.where(y[chosen] == y.max(), 1.0, -1.0), len(chosen)
    P, G = np.outer(y, y) * rbf_kernel(X, gamma=0.1), np.vstack([-np.eye(n), np.eye(n)])
    parts = P, -np.ones(n), G, np.repeat([0.0, 1.0], n), y[None], np.zeros(1)
    textbook = timed(lambda: solvers.qp(*map(matrix, parts), options={"show_progress": False}))[0]
    own = certified(lambda: Dual(SoftMargin(X, y, kernel=RBF(0.1))), "cvxopt")[0]
    yield "magic04, 2,000 rows, RBF", "`cvxopt`", own, "the textbook call of cvxopt", textbook / own
    a9a = data("a9a")
    for title, make, backend in (
        ("a9a, linear", partial(SoftMargin, *a9a, C=0.05), "cvxopt"),
        ("a9a, RBF", partial(stated, "a9a", *a9a), "working-set:cvxopt"),
    ):
        own = certified(make, backend)[0]
        yield title, f"`{backend}`", own, "`native`", certified(make)[0] / own
