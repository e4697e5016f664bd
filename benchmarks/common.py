"""What the benchmarks share: the public data, stopwatches, and the peers at their best."""

import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from svmqp import certify

DENSE_UP_TO = 2 * 10**7  # entries; past this a dense copy is of no use to either side
LONG = 2.0  # seconds, beside which warming up does not count


def data_file(name):
    if "SVMQP_DATA" not in os.environ:
        sys.exit("Set SVMQP_DATA to the folder with the public data; docs/performance.md says where to get it.")
    return Path(os.environ["SVMQP_DATA"]) / f"{name}.gz"


def load(name, *, standardize=False, n_features=None):
    """A public set as X (sparse with 32-bit indices, or dense when standardised) and y."""
    X, y = load_svmlight_file(str(data_file(name)), n_features=n_features)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    if standardize:
        X = X.toarray()
        spread = X.std(axis=0)
        X = (X - X.mean(axis=0)) / (spread + (spread == 0))
    return X, y


def shape(X):
    return f"{X.shape[0]:,} × {X.shape[1]:,}" + ", sparse" * sparse.issparse(X)


def timed(work, *, repeats=5, seconds=2.0):
    """The median time of up to `repeats` calls, and the last result. No call starts once `seconds` are spent."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < seconds:
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return statistics.median(times), result


def in_turns(*calls, seconds=0.6, turns=3):
    """The median seconds of each. They take turns, so that a slow spell of the machine falls on all.

    The first turn is a warm-up, unless it is so long that it is the only one.
    """

    def turn():
        return [timed(call, repeats=1)[0] for call in calls]

    first, later, began = turn(), [], time.perf_counter()
    if min(first) > LONG:
        return first
    if max(first) > LONG:
        return [own if own > LONG else timed(call)[0] for own, call in zip(first, calls, strict=True)]
    while len(later) < turns or time.perf_counter() - began < seconds:
        later.append(turn())
    return list(map(statistics.median, zip(*later, strict=True)))


def both_inputs(X):
    if sparse.issparse(X):
        return [X, X.toarray()] if np.prod(X.shape) <= DENSE_UP_TO else [X]
    return [X, sparse.csr_matrix(X)] if np.count_nonzero(X) < X.size / 2 else [X]


def fastest(fit, X):
    """The seconds and the result, with the faster kind of input."""
    return min((timed(lambda rows=rows: fit(rows), seconds=1.0) for rows in both_inputs(X)), key=lambda found: found[0])


def fitted(make, X, y, **settings):
    """The seconds and a kernel peer, with a 2 GB cache. Dense races sparse on a sample, which is also the warm-up."""
    sample = np.sort(np.random.default_rng(0).permutation(len(y))[: max(len(y) // 8, 2000)])

    def fit(rows, labels):
        return make(cache_size=2000, **settings).fit(rows, labels)

    best = min(both_inputs(X), key=lambda rows: timed(lambda: fit(rows[sample], y[sample]), repeats=3, seconds=0.5)[0])
    return timed(lambda: fit(best, y))


def gap_of(estimator, problem):
    """The peer's coefficients through svmqp's certificate, with the best b for them."""
    coef = np.zeros(problem.X.shape[0])
    coef[estimator.support_] = np.ravel(sparse.csr_array(estimator.dual_coef_).toarray())
    return certify(problem, dual_coef=coef).certificate.gap


def require_certified(estimator):
    assert all(found.status == "optimal" for found in estimator.predictor_.certificates)
