"""The time of `verify`, beside that of the solve whose answer it proves."""

import numpy as np
from common import load, table, timed

from svmqp import RBF, SoftMargin, solve, verify

# Rows, C and gamma. At the large gamma nearly every row is a support vector, which is the slowest case.
PROBLEMS = [
    ("heart_scale", 270, 1, 1 / 13),
    ("magic04", 3000, 10, 0.1),
    ("magic04", 3000, 10, 10),
    ("a9a", 3000, 1, 0.05),
]


def row(name, n, C, gamma):
    X, y = load(name, standardize=name == "magic04")
    rows = np.random.default_rng(0).permutation(len(y))[:n]
    problem = SoftMargin(X[rows], y[rows], C=C, kernel=RBF(gamma))
    solving, solution = timed(lambda: solve(problem))
    proving, proof = timed(lambda: verify(problem, solution))
    assert proof.holds
    return name, n, gamma, len(solution.support), proving, round(proving / solving)


if __name__ == "__main__":
    table(
        ["data", "rows", "gamma", "support vectors", "verify, s", "times the solve"], (row(*case) for case in PROBLEMS)
    )
