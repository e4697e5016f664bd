"""Fit plus predict with many classes, against scikit-learn's SVC.

python benchmarks/multiclass.py [NAME ...]

Both sides solve the same problems. Ours are certified to 1e-6 and polished. The peer has its default tolerance, a 2 GB
cache and the faster of dense and sparse input. The two take turns, so that a slow spell of the machine falls on both.
"""

import sys
from typing import Any

import numpy as np
from common import load, table, timed
from sklearn import svm

from svmqp.estimators import SVC


def letter() -> tuple[Any, ...]:
    return *load("letter.scale"), *load("letter.scale.t")


def mnist10k() -> tuple[Any, ...]:
    """The first 8,000 rows to fit, and the others to predict."""
    X, y = load("mnist10k")
    return X[:8000] / 255, y[:8000], X[8000:] / 255, y[8000:]


def mnist10k_whole() -> tuple[Any, ...]:
    """All the rows to fit, and the same to predict."""
    X, y = load("mnist10k")
    return X / 255, y, X / 255, y


LAPS = 3
CASES = {
    "letter": (letter, {}),
    "letter-tuned": (letter, {"C": 16, "gamma": 4}),
    "mnist10k": (mnist10k, {"C": 10, "gamma": 0.02}),
    "mnist10k-whole": (mnist10k_whole, {"C": 10, "gamma": 0.02}),
}


def lap(estimator: Any, X: Any, y: Any, test: Any) -> tuple[float, float, Any]:
    return timed(lambda: estimator.fit(X, y), repeats=1)[0], *timed(lambda: estimator.predict(test), repeats=1)


def row(name: str) -> list[object]:
    data, settings = CASES[name]
    X, y, test, _ = data()
    ours, peer = SVC(**settings), svm.SVC(cache_size=2000, **settings)
    dense = X.toarray(), y, test.toarray()
    lap(ours, *dense)  # a warm-up
    faster = min((dense, (X, y, test)), key=lambda inputs: sum(lap(peer, *(part[::3] for part in inputs))[:2]))
    own, theirs = zip(*((lap(ours, *dense), lap(peer, *faster)) for _ in range(LAPS)), strict=True)
    (fit, predict), (peer_fit, peer_predict) = (np.median([run[:2] for run in runs], axis=0) for runs in (own, theirs))
    gap = max(solution.certificate.gap for solution in ours.solutions_)
    ratio, same = (peer_fit + peer_predict) / (fit + predict), f"{np.mean(own[0][2] == theirs[0][2]):.2%}"
    return [name, len(ours.solutions_), fit, predict, gap, peer_fit, peer_predict, ratio, same]


if __name__ == "__main__":
    header = [
        "data",
        "pairs",
        "fit s",
        "predict s",
        "worst gap",
        "SVC fit s",
        "SVC predict s",
        "speed-up",
        "same label",
    ]
    table(header, map(row, sys.argv[1:] or CASES))
