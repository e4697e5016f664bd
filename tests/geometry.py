"""Problems on which tiles are skipped, and the methods for large problems at a size that `verify` takes."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np
from scipy import sparse

from svmqp import RBF, Laplacian
from svmqp.gram import evaluate, local
from svmqp.solvers import selection, small
from svmqp.solvers.decomposition import growth
from svmqp.testing.recipes import KINDS, RESIDUALS, ProblemSpec
from tests.referee import refereed

SIZES = {
    evaluate: {"LOCAL_FROM": 100},
    small: {"MOST_TERMS": 64},
    selection: {"WORKING_SET": 32, "LOCAL_SET": 64, "WHOLE": 64, "SMALLEST_SET": 16},
    growth: {"GROWS_FROM": 150, "FIRST_SAMPLE": 30},
}


@contextmanager
def in_miniature():
    """It yields a list that gets the values which each float64 product has skipped."""
    skipped, add = [], local.LocalEvaluator._add

    def counted(self, rows, cols, coef, is_single, *more):
        values, features = add(self, rows, cols, coef, is_single, *more)
        skipped.extend([] if is_single else [len(rows) * len(cols) - values])
        return values, features

    with ExitStack() as stack:
        for module, sizes in SIZES.items():
            stack.enter_context(patch.multiple(module, **sizes))
        stack.enter_context(patch.object(local.LocalEvaluator, "_add", counted))
        yield skipped


def scattered_rows(random, n, power=2):
    """For gamma = 1: clusters, some of them about as far apart as the cutoff, with outliers and one-hot columns."""
    d, count = random.integers(1, 5), random.integers(4, 9)
    steps = (local.CUTOFF * random.choice([0.9, 1.0, 1.1, 3, 100], count)) ** (1 / power)
    X = random.normal(size=(n, d)) * random.choice([1e-3, 0.1, 0.5])
    X[:, 0] += np.cumsum(steps)[random.integers(count, size=n)]
    if random.random() < 0.5:
        X[random.integers(n, size=3)] += random.normal(size=(3, d)) * random.choice([30, 1e4, 1e9])
    if random.random() < 0.5:
        height = random.choice([1, (local.CUTOFF / 2) ** (1 / power)])
        X = np.hstack([X, height * np.eye(6)[random.integers(6, size=n)]])
    X[:, 0] += random.choice([0, 1.7e9], p=[0.85, 0.15])
    return X


def scattered_problem(random, kinds=KINDS):
    n, kind, power = random.integers(200, 330), random.choice(kinds), random.choice([2, 1], p=[0.7, 0.3])
    X, unit = scattered_rows(random, n, power), random.choice([1, 1, 2.0**-20, 1e3])
    y = np.sin(3 * X[:, 0]) + random.choice([0, 0.3, 3]) * random.normal(size=n)
    if not (kind.endswith("regression") or kind in RESIDUALS):
        y = np.where(y > np.median(y), 1.0, -1.0)
    kernel, X = (RBF if power == 2 else Laplacian)(unit**-power), X * unit
    weights = 10.0 ** random.uniform(-2, 2, n) if random.random() < 0.3 else np.ones(n)
    settings = {"C": 10.0 ** random.uniform(-2, 4), "nu": random.choice([0.1, 0.5]), "epsilon": random.choice([0, 0.1])}
    X = sparse.csr_array(X) if random.random() < 0.15 else X
    return ProblemSpec(kind, X, y, kernel, weights, random.random() < 0.8, **settings).feasible()


def refereed_with_skipping(seed):
    with in_miniature() as skipped:
        outcomes = refereed(seed, [*KINDS, *RESIDUALS], scattered_problem)
    outcomes["solve", "with skipped tiles"] += any(skipped)
    return outcomes
