"""Paths, leave-one-out and changed rows against refitting: python benchmarks/sensitivity.py [PART ...]

The parts are path, loo and rows. loo runs scikit-learn's n fits in full, which takes about ten minutes.
"""

import sys
from functools import partial

import numpy as np
from common import load, table, timed
from kernels import PROBLEMS, data
from sklearn.datasets import make_blobs, make_moons
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.svm import SVC

from svmqp import RBF, SoftMargin, exact_path, leave_one_out, solve

PATHS = ["splice", "german.numer_scale", "svmguide1.scale", "a5a", "phishing", "moons", "blobs"]
LEFT_OUT = {"german.numer_scale": 1000, "splice": 1000, "a5a": 1600, "svmguide1.scale": 3000}
CS = np.logspace(-3, 3, 50)


def sample(name, n):
    """So many rows at random, dense, and scikit-learn's default gamma."""
    if name == "moons":
        X, y = make_moons(n, noise=0.25, random_state=0)
    elif name == "blobs":
        X, y = make_blobs(n, centers=2, random_state=1)
    else:
        X, y = load(name)
        rows = np.random.default_rng(0).permutation(len(y))[:n]
        X, y = X[rows].toarray(), y[rows]
    return X, y, 1 / X.shape[1] / X.var()


def path_row(name):
    X, y, gamma = sample(name, 1000)
    own, path = timed(lambda: exact_path(SoftMargin(X, y, kernel=RBF(gamma)), CS[0], CS[-1]))
    peer, _ = timed(lambda: [SVC(C=C, gamma=gamma, cache_size=2000).fit(X, y) for C in CS])
    return [name, len(path.breakpoints), path.status, own, peer, peer / own]


def left_out_row(name):
    X, y, gamma = sample(name, LEFT_OUT[name])
    own, values = timed(lambda: leave_one_out(SoftMargin(X, y, kernel=RBF(gamma))))
    peer, labels = timed(partial(cross_val_predict, SVC(gamma=gamma), X, y, cv=LeaveOneOut()), repeats=1)
    return [name, len(y), own, peer, peer / own, int(np.sum((values > 0) != (labels == y.max())))]


def changed_rows():
    """Each time runs from the arrays, or from the old problem and its solution, to the certificate."""
    rows = []
    for name in ("ijcnn1", "magic04", "a9a"):
        (X, y), (C, gamma) = data(name), PROBLEMS[name]
        stated = partial(SoftMargin, C=C, kernel=RBF(gamma))
        kept, few = np.split(np.random.default_rng(0).permutation(len(y)), [-len(y) // 100])
        whole, fewer = stated(X, y), stated(X[kept], y[kept])
        for change, old, edit in [
            ("add", fewer, partial(fewer.add_rows, X[few], y[few])),
            ("drop", whole, partial(whole.drop_rows, few)),
        ]:
            start, new = solve(old), edit()
            warm, solution = timed(lambda edit=edit, start=start: solve(edit(), start=start))
            cold, _ = timed(lambda new=new, stated=stated: solve(stated(new.X, new.y)))
            rows.append([name, change, warm, solution.status, cold, cold / warm])
    table(["set", "1% of the rows", "from the old solution, s", "status", "cold, s", "ratio"], rows)
    print(f"geometric mean {np.exp(np.mean([np.log(row[-1]) for row in rows])):.2f}")


if __name__ == "__main__":
    X, y, gamma = sample("moons", 1000)
    exact_path(SoftMargin(X, y, kernel=RBF(gamma)), 1, 2)
    for part in sys.argv[1:] or ["path", "loo", "rows"]:
        if part == "path":
            table(["set", "breakpoints", "status", "path, s", "50 × SVC, s", "ratio"], map(path_row, PATHS))
        elif part == "loo":
            table(["set", "rows", "svmqp, s", "n × SVC, s", "ratio", "other labels"], map(left_out_row, LEFT_OUT))
        else:
            changed_rows()
