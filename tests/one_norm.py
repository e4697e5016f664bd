"""Random problems with `l1` and `l2`, each with its primal written by hand in cvxpy."""

import warnings

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint

import svmqp
from tests.mixtures import refereed_draw

KINDS = ["hinge", "hinge", "squared hinge", "squared hinge", "tube", "quantile", "huber", "least squares"]


def drawn(seed, l2=0.0, spoil=None):
    """The problem, and its losses as a function of f. Some have more columns than a working set starts with."""
    random = np.random.default_rng(seed)
    n, d = int(random.integers(6, 60)), int(random.choice([random.integers(1, 12), 40, 350], p=[0.75, 0.15, 0.1]))
    X = random.normal(size=(n, d))
    f = X[:, :3] @ random.normal(size=min(d, 3)) + random.choice([0.1, 1]) * random.normal(size=n)
    X = X.round() if random.random() < 0.15 else X  # ties
    if random.random() < 0.2:
        X[:, -1], X[1] = X[:, 0], X[0]
    X = X * 10.0 ** random.uniform(-3, 3, d) if random.random() < 0.4 else X + random.choice([0, 0, 5])
    X = X if spoil is None else spoil(random, X)
    X = sparse.csr_array(X * (random.random(X.shape) < 0.4)) if random.random() < 0.25 else X
    weights = np.r_[1.0, 1.0, random.choice([0, 0.3, 1, 4], n - 2)] if random.random() < 0.4 else np.ones(n)
    C, d = 10 ** random.uniform(-1.5, 1.5), X.shape[1]
    row = np.r_[1.0, -2.0, np.zeros(d)][None, :d]
    constraints = [[], [Bounds(0, np.inf)], [Bounds(-0.3, 0.5)], [LinearConstraint(row, 0.1, np.inf)]]
    settings = {"C": C, "weights": weights, "intercept": bool(random.random() < 0.75), "l2": l2}
    settings |= {
        "l1": 10 ** random.uniform(-1.5, 0.7),
        "constraints": constraints[random.choice(4, p=[0.7, 0.1, 0.1, 0.1])],
    }
    signs, prices = np.r_[1.0, -1.0, np.where(f[2:] > 0, 1.0, -1.0)], C * weights
    match random.choice(KINDS):
        case "hinge":
            return svmqp.SoftMargin(X, signs, **settings), lambda t: prices @ cp.pos(1 - cp.multiply(signs, t))
        case "squared hinge":
            problem = svmqp.SoftMargin(X, signs, loss="squared_hinge", **settings)
            return problem, lambda t: prices @ cp.square(cp.pos(1 - cp.multiply(signs, t)))
        case "tube":
            return svmqp.EpsilonRegression(
                X, f, epsilon=0.01, **settings
            ), lambda t: prices @ cp.pos(cp.abs(f - t) - 0.01)
        case "quantile":
            problem = svmqp.QuantileRegression(X, f, quantile=0.3, **settings)
            return problem, lambda t: prices @ cp.maximum(0.3 * (f - t), 0.7 * (t - f))
        case "huber":
            return svmqp.HuberRegression(X, f, delta=0.5, **settings), lambda t: prices @ cp.huber(f - t, 0.5) / 2
    return svmqp.LeastSquares(X, f, **settings), lambda t: prices @ cp.square(f - t) / 2


def by_hand(problem, losses):
    """The optimum. cvxpy gets each column in a unit of its own, without which it is not accurate enough to judge."""
    X = sparse.csr_array(problem.X).toarray()
    units = 1 / np.maximum(np.abs(X).max(axis=0), 1)
    scaled, b = cp.Variable(X.shape[1]), cp.Variable()
    w, constraints = cp.multiply(units, scaled), []
    for one in problem.constraints:
        t = w if isinstance(one, Bounds) else one.A @ w
        constraints += [t >= one.lb[0]] + [t <= one.ub[0]] * bool(one.ub[0] < np.inf)
    penalty = problem.l2 * cp.sum_squares(w) / 2 + problem.l1 * cp.norm1(w)
    objective = cp.Minimize(penalty + losses((X * units) @ scaled + b * problem.intercept))
    with warnings.catch_warnings(action="ignore"):
        return cp.Problem(objective, constraints).solve(
            cp.CLARABEL, tol_gap_rel=1e-11, tol_gap_abs=1e-14, tol_feas=1e-12
        )


def refereed_one_norm(seed):
    from tests.referee import _spoiled, wrong_answer

    random = np.random.default_rng([seed, 1])

    def draw():
        return drawn(seed, random.choice([0, 0, 0, 1, 0.3, 1e-7, 700]), _spoiled)[0]

    return refereed_draw(random, draw, wrong_answer)
