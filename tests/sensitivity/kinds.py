"""Small problems, among them each kind that breaks the textbook path."""

import numpy as np
from scipy import sparse

from svmqp import RBF, EpsilonRegression, Laplacian, Polynomial, Precomputed, QuantileRegression, SoftMargin

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(40, 2))
Y = np.where(X[:, 0] + X[:, 1] ** 2 / 2 + RANDOM.normal(size=40) / 2 > 0.4, 1, -1)
TARGETS = np.sin(2 * X[:, 0]) + RANDOM.normal(size=40) / 5
WEIGHTS = np.append([1, 2, 0, 0], RANDOM.uniform(0.5, 2, 36))
AGAIN = np.append(np.arange(24), RANDOM.integers(0, 24, 16))
GRID = np.array([(a, b) for a in range(-3, 4) for b in range(-2, 3)], float)
HALF = X[:15] + np.array([1, 0])

GENERIC = {
    "rbf": SoftMargin(X, Y, C=3, kernel=RBF(0.7)),
    "weights, and two of 0": SoftMargin(X, Y, C=2, kernel=Laplacian(0.5), weights=WEIGHTS),
    "polynomial, no intercept": SoftMargin(X, Y, C=0.7, kernel=Polynomial(3, 0.4, 1), intercept=False),
    "sparse and linear": SoftMargin(sparse.csr_array(X), Y, C=1.3, weights=WEIGHTS),
    "tube far from 0": EpsilonRegression(X, TARGETS + 1000, C=2, epsilon=0.15, kernel=RBF(0.6), weights=WEIGHTS),
    "quantile": QuantileRegression(X, TARGETS, quantile=0.33, kernel=RBF(0.6)),
    "precomputed": SoftMargin(RBF(1)(X, X), Y, kernel=Precomputed()),
}
DEGENERATE = {
    "duplicates, some with both labels": SoftMargin(X[AGAIN], np.append(Y[AGAIN[:36]], -Y[AGAIN[36:]]), kernel=RBF(1)),
    "events in pairs": SoftMargin(np.vstack([HALF, -HALF]), np.repeat([1, -1], 15), kernel=RBF(0.5)),
    "no free row": SoftMargin(X, np.arange(40) % 2, C=0.01, kernel=RBF(0.5)),
    "unequal classes and w = 0": SoftMargin(X, np.arange(40) % 10 == 0),
    "a margin full of rows": SoftMargin(GRID, (GRID[:, 0] > 0) ^ (np.arange(35) % 17 == 2)),
    "a tube of no width": EpsilonRegression(GRID, GRID[:, 0] + (np.arange(35) % 4 == 0), epsilon=0),
}
PROBLEMS = GENERIC | DEGENERATE
