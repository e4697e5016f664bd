"""RBF problems against scikit-learn's SVC and scikit-learn-intelex. Arguments pick parts; the default is all.

fit: six public sets, with the working-set wrapper on a9a. predict: ijcnn1.t. tiles: against GEMM.
"""

import statistics
import sys
from typing import Any

import numpy as np
from common import load, table, timed
from peers import both_inputs, fitted, gap_of
from sklearn.svm import SVC

from svmqp import RBF, SoftMargin, Solution, solve

PROBLEMS = {
    "a9a": (1, 0.05),
    "ijcnn1": (32, 2),
    "w8a": (16, 1 / 32),
    "magic04": (10, 0.1),
    "mnist10k": (10, 0.02),
    "phishing": (8, 0.5),
}


def data(name: str) -> tuple[Any, np.ndarray]:
    X, y = load(name, standardize=name == "magic04")
    return (X / 255, y % 2) if name == "mnist10k" else (X, y)


def ours(
    X: Any, y: np.ndarray, C: float, gamma: float, backend: str = "auto", **options: Any
) -> tuple[float, Solution]:
    """From the raw arrays to the certificate."""
    seconds, solution = timed(lambda: solve(SoftMargin(X, y, C=C, kernel=RBF(gamma)), backend, **options))
    assert solution.status == "optimal"
    return seconds, solution


def fit() -> None:
    from sklearnex.svm import SVC as IntelSVC

    equal, default, peer_seconds = [], [], {}
    for name, (C, gamma) in PROBLEMS.items():
        X, y = data(name)
        ours(X[::8], y[::8], C, gamma)
        peers, estimators = zip(*(fitted(make, X, y, C=C, gamma=gamma) for make in (SVC, IntelSVC)), strict=True)
        gaps = [gap_of(estimator, SoftMargin(X, y, C=C, kernel=RBF(gamma))) for estimator in estimators]
        own = ours(X, y, C, gamma, tol=min(gaps), polish=False)[0]
        equal.append([name, peers[0], f"{gaps[0]:.0e}", peers[1], f"{gaps[1]:.0e}", own, *(s / own for s in peers)])
        own, solution = ours(X, y, C, gamma)
        assert solution.partition.exact
        default.append([name, own, f"{solution.certificate.gap:.0e}", peers[0] / own, peers[1] / own])
        peer_seconds[name] = peers[0]
    header = ["at the smaller gap", "SVC s", "gap", "intelex s", "gap", "svmqp s", "ratio to SVC", "ratio to intelex"]
    table(header, [*equal, ["geometric mean", *[""] * 5, mean(equal, 6), mean(equal, 7)]])
    header = ["at the defaults", "svmqp s", "gap", "ratio to SVC", "ratio to intelex"]
    table(header, [*default, ["geometric mean", "", "", mean(default, 3), mean(default, 4)]])
    table(["a9a", "seconds", "gap", "ratio to SVC"], (wrapped(inner, peer_seconds["a9a"]) for inner in INNER))


INNER = "cvxopt", "cvxpy", "scipy"


def wrapped(inner: str, peer: float) -> list[Any]:
    X, y = data("a9a")
    ours(X[::200], y[::200], *PROBLEMS["a9a"], f"working-set:{inner}")
    seconds, solution = ours(X, y, *PROBLEMS["a9a"], f"working-set:{inner}")
    return [solution.run.backend, seconds, f"{solution.certificate.gap:.0e}", peer / seconds]


def mean(rows: list[list[Any]], column: int) -> float:
    return statistics.geometric_mean(row[column] for row in rows)


def predict() -> None:
    (X, y), (C, gamma) = data("ijcnn1"), PROBLEMS["ijcnn1"]
    test = load("ijcnn1.t", n_features=X.shape[1])[0]
    models = [SVC(C=C, gamma=gamma, cache_size=2000).fit(rows, y) for rows in both_inputs(X)]
    peer, theirs = min(
        (timed(lambda m=m, rows=rows: m.predict(rows)) for m, rows in zip(models, both_inputs(test), strict=True)),
        key=lambda result: result[0],
    )
    solution = ours(X, y, C, gamma)[1]
    own, labels = timed(lambda: solution.predict(test))
    row = ["ijcnn1.t", peer, own, peer / own, f"{np.mean(labels == theirs):.3%}"]
    table(["prediction", "SVC s", "svmqp s", "ratio", "equal labels"], [row])


def tile_rates() -> None:
    """A kernel value counts as the 2·d operations of its inner product, with d the stored values in a row."""
    from svmqp.gram.evaluate import evaluator  # here, since against.py loads this file beside earlier versions

    kinds, rows = (np.float32, np.float64), []
    squares = [np.random.default_rng(0).random((2, 2048, 2048)).astype(kind) for kind in kinds]
    gemm = [2 * 2048**3 / timed(lambda pair=pair: pair[0] @ pair[1], repeats=9)[0] for pair in squares]
    for name, (_, gamma) in PROBLEMS.items():
        X = SoftMargin(*data(name)).X
        source, every, some = evaluator(RBF(gamma), X, X), np.arange(X.shape[0]), np.arange(2048)
        stored = X.size / X.shape[0]
        row: list[Any] = [name, stored]
        for kind, rate in zip(kinds, gemm, strict=True):
            seconds = timed(lambda k=kind, s=source, e=every, c=some: s.product(e, c, np.ones(2048), k), repeats=9)[0]
            values = len(every) * len(some) / seconds
            row += [values / 1e9, f"{2 * stored * values / rate:.0%}"]
        rows.append(row)
    print(f"\nGEMM: {gemm[0] / 1e9:.0f} GFLOP/s in float32, {gemm[1] / 1e9:.0f} in float64")
    table(["tiles", "values a row", "float32, 10⁹/s", "share of GEMM", "float64, 10⁹/s", "share of GEMM"], rows)


if __name__ == "__main__":
    parts = {"fit": fit, "predict": predict, "tiles": tile_rates}
    for part in sys.argv[1:] or parts:
        parts[part]()
