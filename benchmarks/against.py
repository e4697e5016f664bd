"""This tree's time over earlier commits', on svmqp's side of each speed benchmark.

Usage: python benchmarks/against.py COMMIT[,COMMIT...] [WORD ...]. Words pick the workloads whose names contain one.

Each version has a process of its own, and they take turns, so that a slow spell of the machine falls on both. The ratio
is the median over the turns.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial

import numpy as np
from common import installed, load, table

SECONDS, FEWEST_TURNS, SHORTEST_TURN = 12.0, 3, 0.05
LONG_TURN = 4.0  # seconds, beside which warming up does not count


def workloads():
    """For each name, a function that prepares the data and returns the call to time."""
    import family
    import kernels
    import linear
    import multiclass
    import tuning
    from free_rows import GAMMAS

    from svmqp import RBF, EpsilonRegression, SoftMargin, solve, solve_path
    from svmqp.estimators import SVC, SVCCV

    def rbf(data, C, gamma, *backend, **options):
        X, y = data()
        return lambda: solve(SoftMargin(X, y, C=C, kernel=RBF(gamma)), *backend, **options)

    def plane(name, standardize, C, *backend):
        X, y = load(name, standardize=standardize)
        return lambda: solve(SoftMargin(X, y, C=C), *backend)

    def predict():
        solution = rbf(partial(kernels.data, "ijcnn1"), *kernels.PROBLEMS["ijcnn1"])()
        return partial(solution.predict, load("ijcnn1.t", n_features=22)[0])

    def classes(data, settings):
        X, y, test, _ = (part.toarray() if hasattr(part, "toarray") else part for part in data())
        return lambda: SVC(**settings).fit(X, y).predict(test)

    def regression(name):
        X, y = load(name, standardize=True)
        return lambda: solve(EpsilonRegression(X, (y - y.mean()) / y.std(), kernel=RBF(1 / X.shape[1])))

    def path(name, gamma):
        X, y = load(name, standardize=name == "magic04")
        return lambda: solve_path(SoftMargin(X, y, kernel=RBF(gamma)), family.CS)

    def dense(name, rows=None):
        X, y = load(name, standardize=name != "heart_scale")
        chosen = np.random.default_rng(0).permutation(len(y))[:rows]
        return (X if isinstance(X, np.ndarray) else X.toarray())[chosen], y[chosen]

    found = {"small heart_scale": partial(rbf, partial(dense, "heart_scale"), 1, 1 / 13)}
    for name, settings in kernels.PROBLEMS.items():
        found[f"rbf {name}"] = partial(rbf, partial(kernels.data, name), *settings)
        found[f"unpolished {name}"] = partial(rbf, partial(kernels.data, name), *settings, tol=1e-4, polish=False)
    found["rbf skin_nonskin"] = partial(rbf, partial(dense, "skin_nonskin"), 1, 1)
    found["rbf cod-rna.t"] = partial(rbf, partial(dense, "cod-rna.t"), 8, 0.5)
    found |= {f"free rows, gamma {gamma}": partial(rbf, partial(dense, "magic04"), 10, gamma) for gamma in GAMMAS}
    found["predict ijcnn1.t"] = predict
    found |= {f"linear {problem[0]}": partial(plane, *problem) for problem in linear.PROBLEMS}
    found["cvxopt magic04"] = partial(rbf, partial(dense, "magic04", 2000), 10, 0.1, "cvxopt")
    found["cvxopt linear a9a"] = partial(plane, "a9a", False, 0.05, "cvxopt")
    found["working-set:cvxopt a9a"] = partial(rbf, partial(kernels.data, "a9a"), 1, 0.05, "working-set:cvxopt")
    found |= {f"classes {name}": partial(classes, *case) for name, case in multiclass.CASES.items()}
    found |= {f"regression {name}": partial(regression, name) for name in ("calhousing", "cpusmall")}
    found |= {f"path {name}": partial(path, name, gamma) for name, gamma in family.PATHS.items()}
    found["tuning a5a"] = lambda: partial(SVCCV(Cs=tuning.CS, gammas=tuning.GAMMAS).fit, *load("a5a"))
    return found


def serve():
    """Answer each name on standard input with the seconds of one call."""
    prepared, known = {}, workloads()
    for line in sys.stdin:
        if (name := line.strip()) not in prepared:
            prepared = {name: known[name]()}
        began, calls = time.perf_counter(), 0
        while (seconds := time.perf_counter() - began) < SHORTEST_TURN:
            prepared[name]()
            calls += 1
        print(seconds / calls, flush=True)


def row(name, servers):
    def turn(server):
        time.sleep(0.03)  # for the other's BLAS threads to stop spinning
        print(name, file=server.stdin, flush=True)
        return float(server.stdout.readline())

    turns = [[turn(server) for server in servers]]
    if min(turns[0]) < LONG_TURN:
        turns.clear()
    began = time.perf_counter()
    while len(turns) < FEWEST_TURNS or time.perf_counter() - began < SECONDS:
        order = -1 if len(turns) % 2 else 1
        turns.append([turn(server) for server in servers[::order]][::order])
    *earlier, new = np.transpose(turns)
    return name, np.median(new), *(statistics.median(new / old) for old in earlier)


def main(commits, *words):
    with ExitStack() as stack:
        pythons = [
            installed(commit, stack.enter_context(tempfile.TemporaryDirectory())) for commit in commits.split(",")
        ]
        start = partial(subprocess.Popen, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        servers = [stack.enter_context(start([python, __file__])) for python in (*pythons, sys.executable)]
        names = [name for name in workloads() if not words or any(word in name for word in words)]
        header = ["workload", "this tree, s", *(f"over {commit}" for commit in commits.split(","))]
        table(header, (row(name, servers) for name in names))


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else serve()
