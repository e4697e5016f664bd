"""What cvxopt gains from KKT solves that know the structure. Our times include the certificate and polishing.

python benchmarks/cvxopt_structure.py [scaling] [kernel] [linear] [optima]
"""

import json
import multiprocessing
import resource
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from common import load, table, timed
from cvxopt import matrix, solvers
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from svmqp import RBF, Dual, Linear, NotCertifiedWarning, Primal, SoftMargin, certify, solve

OPTIMA = Path(__file__).parents[1] / "tests" / "optima.json"
MOST_KERNEL_ROWS = 3100


def textbook(X, y, C, gamma):
    """The call of the tutorials, at cvxopt's defaults."""
    n = len(y)
    P, G = np.outer(y, y) * rbf_kernel(X, gamma=gamma), np.vstack([-np.eye(n), np.eye(n)])
    parts = P, -np.ones(n), G, np.repeat([0.0, C], n), y[None], np.zeros(1)
    return np.ravel(solvers.qp(*map(matrix, parts), options={"show_progress": False})["x"])


def ours(X, y, **settings):
    return solve(Dual(SoftMargin(X, y, **settings)), "cvxopt")


def versus(name, peer, seconds, gap, our_seconds, solution):
    header = ["problem", f"{peer} s", "its gap", "cvxopt s", "our gap", "speed-up"]
    table(header, [[name, seconds, gap, our_seconds, solution.certificate.gap, seconds / our_seconds]])


def kernel():
    X, y = load("magic04", standardize=True)
    chosen = np.random.default_rng(0).permutation(len(y))[:2000]
    X, y = X[chosen], np.where(y[chosen] == y.max(), 1.0, -1.0)
    seconds, alpha = timed(lambda: textbook(X, y, 1.0, 0.1))
    gap = certify(SoftMargin(X, y, kernel=RBF(0.1)), alpha=alpha).certificate.gap
    versus("magic04, 2,000 rows, RBF", "textbook call", seconds, gap, *timed(lambda: ours(X, y, kernel=RBF(0.1))))


def linear():
    X, y = load("a9a")
    peer = SVC(kernel="linear", C=0.05, cache_size=2000)
    seconds = min(timed(lambda rows=rows: peer.fit(rows, y), repeats=1)[0] for rows in (X, X.toarray()))
    alpha = np.bincount(peer.support_, np.abs(peer.dual_coef_[0]), len(y))
    gap = certify(SoftMargin(X, y, C=0.05), alpha=alpha).certificate.gap
    versus("a9a, linear", "SVC", seconds, gap, *timed(lambda: ours(X, y, C=0.05)))


def gaussian(n):
    """Seconds, iterations, gap and the peak memory of the whole process, for n × 30 with a noisy linear rule."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 30))
    y = X @ rng.standard_normal(30) / 30**0.5 + rng.standard_normal(n) / 2 > 0
    ours(X[:1000], y[:1000])
    seconds, solution = timed(lambda: ours(X, y))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return seconds, solution.run.iterations, solution.certificate.gap, peak / 1e9


def scaling():
    sizes = 100_000, 1_000_000
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = list(pool.map(gaussian, sizes))
    rows = [[f"{n:,} × 30", *run, run[0] / runs[0][0]] for n, run in zip(sizes, runs, strict=True)]
    table(["problem", "s", "iterations", "gap", "peak GB", "time / first"], rows)


def optima():
    def rows():
        for case in json.loads(OPTIMA.read_text(encoding="utf-8")):
            X, y = load(case["data"], standardize=case["standardize"])
            if case["kernel"] == "linear" or len(y) <= MOST_KERNEL_ROWS:
                problem = SoftMargin(X, y, C=case["C"], kernel=RBF(case["gamma"]) if case["gamma"] else Linear())
                cells = [cell for form in (Dual, Primal) for cell in distance(form(problem), case)]
                yield [f"{case['data']}, {case['kernel']}, C={case['C']}", *cells]

    def distance(form, case):
        seconds, solution = timed(lambda: solve(form, "cvxopt"), repeats=1)
        beyond = max(case["dual"] - solution.objective, solution.objective - case["primal"], 0.0)
        return beyond / case["primal"], seconds

    table(["problem", "dual: outside the bracket by", "s", "primal: outside by", "s"], rows())


if __name__ == "__main__":
    warnings.simplefilter("ignore", NotCertifiedWarning)  # about the peers' answers
    # Scaling comes first: on Linux a child process starts with its parent's peak of memory.
    parts = {part.__name__: part for part in (scaling, kernel, linear, optima)}
    for name in sys.argv[1:] or parts:
        parts[name]()
