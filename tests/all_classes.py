"""Random problems with all classes in one, each with its primal written by hand in cvxpy."""

import warnings

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp import RBF, Laplacian, Linear, MulticlassMargin, Polynomial, Precomputed
from tests.mixtures import refereed_draw

LOSSES = "crammer_singer", "weston_watkins"


def drawn(seed, loss):
    random = np.random.default_rng(seed)
    n, d, count = int(random.integers(8, 45)), int(random.choice([1, 2, 3, 6, 30])), int(random.choice([2, 3, 3, 4, 6]))
    y = np.r_[np.arange(count), random.integers(count, size=n - count)]
    X = random.choice([0.3, 1, 3]) * random.normal(size=(count, d))[y] + random.normal(size=(n, d))
    X = X.round() if random.random() < 0.15 else X  # ties, and rows at the origin
    if random.random() < 0.25:
        X[-2:] = X[0]
    kernel = [Linear(), RBF(0.5 / d), Laplacian(1 / d), Polynomial(2, 1 / d, 1.0), Precomputed()]
    kernel = kernel[random.choice(5, p=[0.5, 0.2, 0.1, 0.1, 0.1])]
    if kernel == Linear() and random.random() < 0.5:
        X = X * 10.0 ** random.uniform(-3, 3, d)
    if kernel == Precomputed():
        X = RBF(1 / d)(X, X)
    elif random.random() < 0.25:
        X = sparse.csr_array(X * (random.random(X.shape) < 0.5))
    weights = np.r_[1.0, 1.0, random.choice([0, 0.3, 1, 4], n - 2)] if random.random() < 0.4 else None
    return MulticlassMargin(X, y, C=10 ** random.uniform(-2, 1.7), kernel=kernel, weights=weights, loss=loss)


def by_hand(problem):
    """The optimum, with φ from an eigendecomposition of the kernel."""
    features = sparse.csr_array(problem.X).toarray()
    if problem.kernel != Linear():
        values, vectors = np.linalg.eigh(
            features if problem.kernel == Precomputed() else problem.kernel(features, features)
        )
        features = vectors[:, values > 1e-13] * np.sqrt(values[values > 1e-13])
    is_own, units = problem.y[:, None] == problem.classes, 1 / np.maximum(np.abs(features).max(axis=0), 1)
    scaled = cp.Variable((features.shape[1], len(problem.classes)))
    f = (features * units) @ scaled
    own = cp.sum(cp.multiply(is_own, f), axis=1, keepdims=True) @ np.ones((1, len(problem.classes)))
    hinges = cp.pos(1.0 * ~is_own - own + f)
    slack = cp.max(hinges, axis=1) if problem.loss == "crammer_singer" else cp.sum(hinges, axis=1)
    objective = cp.sum_squares(np.diag(units) @ scaled) / 2 + problem.C * problem.weights @ slack
    with warnings.catch_warnings(action="ignore"):
        return cp.Problem(cp.Minimize(objective)).solve(
            cp.CLARABEL, tol_gap_rel=1e-11, tol_gap_abs=1e-16, tol_feas=1e-12
        )


def hostile(random):
    from tests.referee import _kernel, _spoiled, _weights

    n, count = int(random.integers(6, 30)), int(random.choice([2, 3, 5]))
    y = np.r_[np.arange(count), random.integers(count, size=n - count)]
    X = random.choice([0, 1, 5]) * random.normal(size=(count, 3))[y] + random.normal(size=(n, 3))
    kernel, X = _kernel(random, _spoiled(random, X.round() if random.random() < 0.2 else X))
    C = 10.0 ** random.choice([random.uniform(-1, 2), random.uniform(-12, 12)], p=[0.6, 0.4])
    return MulticlassMargin(X, y, C=C, kernel=kernel, weights=_weights(random, n), loss=str(random.choice(LOSSES)))


def _wrong_table(random, solution):
    name = random.choice(["alpha", "dual_coef", "w"][: 2 + (solution.w is not None)])
    values = getattr(solution, name)
    return {name: values * (1 + random.choice([0, 1e-16, 1e-10, 1e-7, 1e-3, 1.0]) * random.normal(size=values.shape))}


def refereed_classes(seed):
    random = np.random.default_rng(seed)
    return refereed_draw(random, lambda: hostile(random), _wrong_table)
