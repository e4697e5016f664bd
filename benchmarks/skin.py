"""Time and peak memory on growing shares of skin_nonskin (standardised; RBF, C = 1, gamma = 1), a process each."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from common import load, table, timed

from svmqp import RBF, SoftMargin, solve


def run(share: float) -> list[Any]:
    X, y = load("skin_nonskin", standardize=True)
    rows = np.random.default_rng(0).permutation(len(y))[: round(share * len(y))]
    X, y = X[rows], y[rows]
    solve(SoftMargin(X[:2000], y[:2000], kernel=RBF(1)))
    seconds, solution = timed(lambda: solve(SoftMargin(X, y, kernel=RBF(1))))
    assert solution.status == "optimal"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return [f"{len(y):,}", len(solution.support), seconds, f"{solution.certificate.gap:.0e}", peak / 1e9]


if __name__ == "__main__":
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        table(["rows", "support vectors", "seconds", "gap", "peak GB"], pool.map(run, [0.1, 1 / 3, 1]))
