"""Wide dense rows at the estimators' defaults, against scikit-learn-intelex and against the machine's GEMM.

Arguments pick parts; the default is both. fit: fitting and predicting. tiles: kernel values, at 2·d operations each.
"""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from common import load, table, timed

from svmqp.estimators import SVC
from svmqp.gram.evaluate import evaluator
from svmqp.kernels.registry import make_kernel

TURNS = 3
COLUMNS = 2000  # of a timed product


def gaussian(n: int, d: int) -> tuple[np.ndarray, np.ndarray]:
    """The label is the side of a random hyperplane, with noise."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n, d))
    return X, X @ random.standard_normal(d) / np.sqrt(d) + random.standard_normal(n) / 2 > 0


def problems() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    X, y = load("madelon")
    yield "madelon", X.toarray(), y
    yield "madelon, standardised", *load("madelon", standardize=True)
    yield "Gaussian 8,000 × 400", *gaussian(8000, 400)
    yield "Gaussian 6,000 × 600", *gaussian(6000, 600)
    yield "Gaussian 5,000 × 2,000", *gaussian(5000, 2000)


def in_turns(*calls: Callable[[], Any]) -> list[float]:
    """The median seconds of each call, after a turn to warm up."""

    def seconds(call: Callable[[], Any]) -> float:
        time.sleep(0.1)  # for the other's threads to stop spinning
        return timed(call, repeats=1)[0]

    turns = [list(map(seconds, calls)) for _ in range(1 + TURNS)]
    return list(map(statistics.median, zip(*turns[1:], strict=True)))


def fit_row(name: str, X: np.ndarray, y: np.ndarray) -> list[object]:
    from sklearnex.svm import SVC as IntelSVC

    own, peer, test = SVC(), IntelSVC(), X[:2000].copy()
    fits = in_turns(lambda: own.fit(X, y), lambda: peer.fit(X, y))
    predictions = in_turns(lambda: own.predict(test), lambda: peer.predict(test))
    (solution,) = own.solutions_
    assert solution.status == "optimal"
    polishing = solution.run.seconds["postprocess"]
    return [name, fits[0], polishing, fits[1], fits[1] / fits[0], predictions[1] / predictions[0]]


def tile_row(name: str, X: np.ndarray, _: np.ndarray) -> list[object]:
    """Against a copy of the rows, so that no value comes from symmetry or from a store."""
    source, square = (
        evaluator(make_kernel("rbf", X), X, X[:COLUMNS].copy()),
        np.random.default_rng(0).random((2048,) * 2),
    )
    rows, cols, row = np.arange(len(X)), np.arange(COLUMNS), [name]
    for kind in (np.float32, np.float64):
        left, right = square.astype(kind), square.T.astype(kind)
        tiles, gemm = in_turns(
            lambda kind=kind: source.product(rows, cols, np.ones(COLUMNS), kind), lambda a=left, b=right: a @ b
        )
        rate, peak = 2 * X.size * COLUMNS / tiles / 1e9, 2 * len(square) ** 3 / gemm / 1e9
        row += [rate, peak, f"{rate / peak:.0%}"]
    return row


def fit() -> None:
    header = [
        "fit",
        "svmqp s",
        "of which polish and certificate",
        "intelex s",
        "ratio to intelex",
        "ratio in predicting",
    ]
    table(header, (fit_row(*problem) for problem in problems()))


def tiles() -> None:
    header = ["tiles", "float32, GFLOP/s", "GEMM", "share", "float64, GFLOP/s", "GEMM", "share"]
    table(header, (tile_row(*problem) for problem in problems()))


if __name__ == "__main__":
    parts = {"fit": fit, "tiles": tiles}
    for part in sys.argv[1:] or parts:
        parts[part]()
