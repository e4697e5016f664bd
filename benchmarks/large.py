"""Large kernel problems with many support vectors, at the defaults. The rows of covtype are shuffled first.

Arguments pick parts; the default is all. rows: time against rows, which it also draws in docs/images/rows.png. smooth:
a setting at which little can be skipped. kinds: other problems. pairs: the gap from all the pairs, in plain NumPy.
limits: accuracy under a time limit.
"""

import resource
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from common import load, table, timed
from peers import fitted
from sklearn import svm

from svmqp import RBF, NotCertifiedWarning, SoftMargin, solve
from svmqp.estimators import SVC, SVR, NuSVC, OneClassSVM

LOCAL = {"C": 32, "gamma": 32}
SIZES, PEERS_UP_TO, TRAINING = (6250, 12_500, 25_000, 50_000, 100_000, 200_000, 464_810), 50_000, 464_810
LIMITS, NOISY_ROWS = (10, 20, 40), 200_000
PLOT = Path(__file__).parents[1] / "docs" / "images" / "rows.png"


@cache
def covtype():
    X, y = load("covtype.binary.scale")
    order = np.random.default_rng(0).permutation(len(y))
    return X[order].toarray(), y[order]


def certified(model, *data, seconds=10):
    seconds = timed(lambda: model.fit(*data), repeats=3, seconds=seconds)[0]
    assert model.solutions_[0].status == "optimal"
    return seconds, model.solutions_[0]


def own_row(size):
    """In a process of its own, whose peak memory includes the data."""
    (X, y), model = covtype(), SVC(**LOCAL)
    seconds, solution = certified(model, X[:size], y[:size])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    predicting, accuracy = timed(lambda: model.score(X[TRAINING:], y[TRAINING:]), repeats=1)
    return [len(model.support_), solution.certificate.gap, peak, f"{accuracy:.2%}", predicting, seconds]


def rows():
    from sklearnex.svm import SVC as IntelSVC

    curves = {"svmqp, certified": [], "scikit-learn-intelex": [], "scikit-learn": []}

    def row(size):
        found = owns[size]
        curves["svmqp, certified"].append(found[-1])
        for name, peer in (("scikit-learn-intelex", IntelSVC), ("scikit-learn", svm.SVC)):
            if size <= PEERS_UP_TO:
                curves[name].append(fitted(peer, *(part[:size] for part in covtype()), **LOCAL)[0])
            found += [curves[name][-1], curves[name][-1] / found[5]] if size <= PEERS_UP_TO else ["", ""]
        return [f"{size:,}", *found]

    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        owns = dict(zip(SIZES, pool.map(own_row, SIZES), strict=True))
    header = ["rows", "support vectors", "gap", "peak GB", "accuracy", "predicting s", "svmqp s"]
    table([*header, "intelex s", "ratio", "SVC s", "ratio"], map(row, SIZES))
    draw(curves)


def draw(curves):
    from matplotlib.figure import Figure

    from svmqp.plot.style import BLUE, GREEN, ORANGE

    ax = Figure(figsize=(7, 4.2), layout="constrained").subplots()
    for (name, seconds), colour, marker in zip(curves.items(), (BLUE, GREEN, ORANGE), "os^", strict=True):
        ax.loglog(SIZES[: len(seconds)], seconds, color=colour, marker=marker, label=name)
    ax.set_xticks(SIZES, [f"{size:,}" for size in SIZES])
    ax.set_xticks([], minor=True)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.set(xlabel="rows of covtype (C = 32, gamma = 32)", ylabel="seconds to fit, on 2 cores")
    ax.grid(alpha=0.3)
    ax.legend(loc="lower right", frameon=False)
    ax.figure.savefig(PLOT, dpi=110)


def smooth():
    from sklearnex.svm import SVC as IntelSVC

    X, y = (part[:50_000].copy() for part in covtype())
    X[:, :10] = (X[:, :10] - X[:, :10].mean(axis=0)) / X[:, :10].std(axis=0)
    own, theirs = certified(SVC(C=1, gamma=1), X, y, seconds=60)[0], fitted(IntelSVC, X, y, C=1, gamma=1)[0]
    table(["50,000 rows", "svmqp s", "intelex s", "ratio"], [["standardised", own, theirs, theirs / own]])


def kinds():
    X, y = (part[:100_000] for part in covtype())

    def row(name, model, *data):
        seconds, solution = certified(model, *data)
        return [name, len(model.support_), solution.status, solution.certificate.gap, seconds]

    cases = [
        ("`SVR` of the standardised elevation", SVR(gamma=32), X[:, 1:], (X[:, 0] - X[:, 0].mean()) / X[:, 0].std()),
        ("`OneClassSVM`, ν = 0.1", OneClassSVM(nu=0.1, gamma=32), X),
        ("`NuSVC`, ν = 0.2", NuSVC(nu=0.2, gamma=32), X, y),
    ]
    table(["100,000 rows", "support vectors", "status", "gap", "seconds"], (row(*case) for case in cases))


def pairs():
    """Both objectives from α and b alone, with no pair skipped and nothing of svmqp's."""
    (X, y), C, gamma = (part[:100_000] for part in covtype()), LOCAL["C"], LOCAL["gamma"]
    solution = solve(SoftMargin(X, y, C=C, kernel=RBF(gamma)))
    alpha, Z = np.array(solution.alpha), X - X.mean(axis=0)
    assert 0 <= alpha.min() <= alpha.max() <= C
    squares, used, scores = (Z * Z).sum(axis=1), alpha > 0, np.empty(len(y))
    vectors, lengths, coef = Z[used].T.copy(), squares[used], (alpha * y)[used]
    for top in range(0, len(y), 250):
        part = slice(top, top + 250)
        scores[part] = np.exp(-gamma * (squares[part, None] + lengths - 2 * Z[part] @ vectors)) @ coef
    half = (alpha * y) @ scores / 2
    primal, dual = half + C * np.maximum(1 - y * (scores + solution.b), 0).sum(), alpha.sum() - half
    bounds = solution.certificate
    assert bounds.dual <= min(dual, primal) and max(dual, primal) <= bounds.primal
    found = [["all the pairs", f"{dual:.6f}", f"{primal:.6f}", (primal - dual) / primal]]
    found += [["the certificate", f"{bounds.dual:.6f}", f"{bounds.primal:.6f}", bounds.gap]]
    table(["100,000 rows", "dual", "primal", "gap"], found)
    print(f"\nΣαy is {alpha @ y:.1e}.")


def limits():
    random = np.random.default_rng(0)
    X = random.normal(size=(NOISY_ROWS + 100_000, 50))
    y = X[:, 0] + X[:, 1] * X[:, 2] / 2 + 0.8 * random.normal(size=len(X)) > 0

    def fit(size, **settings):
        with warnings.catch_warnings(action="ignore", category=NotCertifiedWarning):
            return timed(partial(SVC(**settings).fit, X[:size], y[:size]), repeats=1)

    def row(limit):
        size, sample = 4000, None
        while (tried := fit(int(1.1 * size)))[0] <= limit / 10:
            size, sample = int(1.1 * size), tried[1]
        seconds, model = fit(NOISY_ROWS, time_limit=limit)
        accuracies = (f"{one.score(X[NOISY_ROWS:], y[NOISY_ROWS:]):.2%}" for one in (model, sample))
        return [limit, seconds, model.solutions_[0].certificate.gap, *accuracies, f"{size:,}"]

    table(["`time_limit`", "seconds", "gap", "accuracy", "that of a sample", "its rows"], map(row, LIMITS))


if __name__ == "__main__":
    parts = {"rows": rows, "smooth": smooth, "kinds": kinds, "pairs": pairs, "limits": limits}
    for part in sys.argv[1:] or parts:
        parts[part]()
