"""Linear problems: svmqp's certified answer against the default answer of `LinearSVC(loss="hinge")`.

Our time includes stating the problem, polishing and the certificate. Each side has the faster of dense and sparse
input, after a warm-up. LinearSVC penalises its intercept, so its excess is measured on svmqp's objective.
"""

import statistics
import warnings
from functools import partial

import numpy as np
from common import load, table, timed
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

import svmqp

PROBLEMS = [  # name, standardised, C
    ("a9a", False, 0.05),
    ("ijcnn1", False, 1.0),
    ("magic04", True, 1.0),
    ("skin_nonskin", True, 1.0),
    ("w8a", False, 1.0),
    ("reuters", False, 1.0),
]
DENSE_UP_TO = 2 * 10**7  # entries; past this a dense copy is of no use to either side


def ours(X, y, C):
    return svmqp.solve(svmqp.SoftMargin(X, y, C=C))


def peer(X, y, C):
    return LinearSVC(loss="hinge", C=C, random_state=0).fit(X, y)


def fastest(fit, X, y, C):
    inputs = [X, X.toarray()] if sparse.issparse(X) and np.prod(X.shape) <= DENSE_UP_TO else [X]
    fit(X, y, C)
    return min((timed(partial(fit, rows, y, C), seconds=1.0) for rows in inputs), key=lambda result: result[0])


def compared(name, standardize, C):
    X, y = load(name, standardize=standardize)
    (seconds, solution), (peer_seconds, model) = fastest(ours, X, y, C), fastest(peer, X, y, C)
    margins = np.where(y == model.classes_[1], 1, -1) * model.decision_function(X)
    objective = np.sum(model.coef_**2) / 2 + C * np.maximum(1 - margins, 0).sum()
    outcome = solution.status, solution.certificate.gap
    excess = objective / solution.objective - 1
    return name, f"{X.shape[0]:,} × {X.shape[1]:,}", seconds, *outcome, peer_seconds, excess, seconds / peer_seconds


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    rows = [compared(*problem) for problem in PROBLEMS]
    table(["data", "shape", "svmqp, s", "status", "gap", "LinearSVC, s", "its excess", "svmqp / LinearSVC"], rows)
    print(f"\nGeometric mean of svmqp / LinearSVC: {statistics.geometric_mean(row[-1] for row in rows):.2f}")


if __name__ == "__main__":
    main()
