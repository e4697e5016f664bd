"""Thousands of free rows: magic04 at large gammas against `SVC`, and news20's 20 classes against `LinearSVC`.

Arguments pick parts; the default is both: magic04, news20.
"""

import sys
import warnings

import numpy as np
from common import load, table, timed
from sklearn import svm
from sklearn.preprocessing import normalize

from svmqp.estimators import SVC

GAMMAS = 0.34, 1.3, 8.0


def magic04() -> None:
    X, y = load("magic04", standardize=True)

    def row(gamma: float) -> list[object]:
        own, model = timed(lambda: SVC(C=10, gamma=gamma).fit(X, y), repeats=3, seconds=10)
        theirs = timed(lambda: svm.SVC(C=10, gamma=gamma, cache_size=2000).fit(X, y), repeats=1)[0]
        (solution,) = model.solutions_
        proof, exact = timed(lambda: solution.partition.exact, repeats=1)
        assert solution.status == "optimal" and exact
        finish = solution.run.seconds["postprocess"]
        return [gamma, len(solution.partition.free), theirs, own, finish, theirs / own, proof, theirs / (own + proof)]

    header = ["gamma", "free rows", "SVC s", "svmqp s", "of which the finish", "ratio", "proof s", "ratio with it"]
    table(header, map(row, GAMMAS))


def news20() -> None:
    counts, y = load("news20")

    def row(name: str, X: np.ndarray) -> list[object]:
        own, model = timed(lambda: SVC(kernel="linear").fit(X, y), repeats=3, seconds=30)
        with warnings.catch_warnings(action="ignore"):
            theirs = timed(lambda: svm.LinearSVC().fit(X, y), repeats=3, seconds=10)[0]
        assert all(found.status == "optimal" for found in model.predictor_.certificates)
        return [name, theirs, own, own / theirs]

    rows = map(row, ["raw counts", "rows of unit length"], [counts, normalize(counts)])
    table(["news20", "LinearSVC s", "svmqp s", "svmqp / LinearSVC"], rows)


if __name__ == "__main__":
    parts = {"magic04": magic04, "news20": news20}
    for part in sys.argv[1:] or parts:
        parts[part]()
