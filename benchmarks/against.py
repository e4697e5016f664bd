"""This tree's time over earlier commits', on svmqp's side of the main benchmarks.

Usage: python -m benchmarks.against COMMIT[,COMMIT...] [WORD ...]. Words pick the workloads whose names contain one.

Each version has a process of its own, and they take turns, so that a slow spell of the machine falls on both. The ratio
is the median over the turns.
"""

import statistics
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
SECONDS, FEWEST_TURNS, SHORTEST_TURN = 8.0, 3, 0.05
LONG_TURN = 4.0  # seconds, beside which warming up does not count


def workloads():
    """For each name, a function that prepares the data and returns the call to time."""
    from benchmarks.common import load
    from svmqp import estimators

    def fit(kind, name, standardize=False, **settings):
        X, y = load(name, standardize=standardize)
        return partial(getattr(estimators, kind)(**settings).fit, X, (y - y.mean()) / y.std() if kind == "SVR" else y)

    return {
        "small heart_scale": partial(fit, "SVC", "heart_scale", True),
        "rbf a9a": partial(fit, "SVC", "a9a", gamma=0.05),
        "rbf ijcnn1": partial(fit, "SVC", "ijcnn1", C=32, gamma=2),
        "rbf magic04": partial(fit, "SVC", "magic04", True, C=10, gamma=0.1),
        "rbf magic04, many free rows": partial(fit, "SVC", "magic04", True, C=10, gamma=1.3),
        "rbf skin_nonskin": partial(fit, "SVC", "skin_nonskin", True, gamma=1),
        "classes letter": partial(fit, "SVC", "letter.scale", True),
        "regression calhousing": partial(fit, "SVR", "calhousing", True),
        "linear w8a": partial(fit, "SVC", "w8a", kernel="linear"),
        "linear reuters": partial(fit, "LinearSVC", "reuters"),
        "cvxopt a9a": partial(fit, "SVC", "a9a", kernel="linear", C=0.05, backend="cvxopt"),
        "tuning a1a": partial(fit, "SVCCV", "a1a"),
    }


def installed(commit, folder):
    """The Python of a new environment with that commit, and this one's versions of the libraries that do the work."""
    venv.create(folder, with_pip=True)
    pins = [f"{name}=={version(name)}" for name in ("numpy", "scipy", "scikit-learn", "cvxopt")]
    python = Path(folder, "bin", "python")
    subprocess.run([python, "-m", "pip", "install", "--quiet", f"git+{ROOT.as_uri()}@{commit}", *pins], check=True)
    return python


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
    from benchmarks.pages import markdown

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "benchmarks").symlink_to(ROOT / "benchmarks")  # so that each process finds these, and its own svmqp
        pythons = [installed(commit, folder / commit) for commit in commits.split(",")]
        start = partial(subprocess.Popen, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=folder)
        servers = [stack.enter_context(start([one, "-m", "benchmarks.against"])) for one in (*pythons, sys.executable)]
        names = [name for name in workloads() if not words or any(word in name for word in words)]
        header = ["workload", "this tree, s", *(f"over {commit}" for commit in commits.split(","))]
        print(markdown(header, [row(name, servers) for name in names]))


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else serve()
