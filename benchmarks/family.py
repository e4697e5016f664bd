"""Regression against scikit-learn's SVR, and a path of C against cold solves. Arguments pick parts."""

import sys
from typing import Any

import numpy as np
from common import load, table, timed
from peers import fitted, gap_of
from sklearn.svm import SVR

from svmqp import RBF, EpsilonRegression, SoftMargin, solve, solve_path

PATHS = {"svmguide1.scale": 2.0, "a5a": 0.05, "phishing": 0.5, "magic04": 0.1, "ijcnn1": 2.0}  # gamma
CS = np.logspace(-2, 2, 20)


def regression(name: str) -> list[Any]:
    """Features and targets standardised; C = 1, ε = 0.1, gamma = 1 / features."""
    X, y = load(name, standardize=True)
    y, gamma = (y - y.mean()) / y.std(), 1 / X.shape[1]
    solve(EpsilonRegression(X[::4], y[::4], kernel=RBF(gamma)))
    peer, estimator = fitted(SVR, X, y, gamma=gamma)
    gap = gap_of(estimator, EpsilonRegression(X, y, kernel=RBF(gamma)))
    equal, solution = timed(lambda: solve(EpsilonRegression(X, y, kernel=RBF(gamma)), tol=gap, polish=False))
    default, polished = timed(lambda: solve(EpsilonRegression(X, y, kernel=RBF(gamma))))
    assert np.isfinite(gap) and solution.status == polished.status == "optimal"
    return [name, peer, f"{gap:.0e}", equal, peer / equal, default, peer / default]


def path(name: str) -> list[Any]:
    X, y = load(name, standardize=name == "magic04")
    kernel = RBF(PATHS[name])
    solve(SoftMargin(X[::2], y[::2], kernel=kernel))
    warm, along = timed(lambda: solve_path(SoftMargin(X, y, kernel=kernel), CS))
    cold, apart = timed(lambda: [solve(SoftMargin(X, y, C=C, kernel=kernel)) for C in CS])
    assert all(solution.status == "optimal" for solution in along + apart)
    return [name, len(y), cold, warm, cold / warm]


if __name__ == "__main__":
    parts = sys.argv[1:] or ["regression", "path"]
    if "regression" in parts:
        header = ["regression", "SVR s", "gap", "svmqp at that gap s", "ratio", "at the defaults s", "ratio"]
        table(header, map(regression, ["calhousing", "cpusmall"]))
    if "path" in parts:
        table(["20 values of C", "rows", "cold s", "path s", "ratio"], map(path, PATHS))
