"""Random mixtures of losses, `l1` and constraints, each with its primal written by hand in cvxpy."""

import warnings
from collections import Counter
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint

import svmqp
from svmqp import RBF, Dual, Linear, Loss, Polynomial, Primal, RegularizedRisk, ValueConstraint, verify

ROUTES = [("native", Dual), *((name, form) for name in ("cvxopt", "cvxpy", "scipy") for form in (Dual, Primal))]
LOSSES = ["hinge", "squared hinge", "quantile", "huber", "least squares", "tube", "pairs", "dense", "tilted", "hard"]


@dataclass
class Mixture:
    problem: RegularizedRisk
    costs: list  # functions of f at the training rows, which give a cvxpy expression or constraint


def mixture(seed, spoil=None):
    """The constraints hold strictly at a hidden model, so they are feasible."""
    random = np.random.default_rng(seed)
    n, d = int(random.choice([random.integers(6, 30), 80], p=[0.85, 0.15])), int(random.integers(2, 6))
    X = random.normal(size=(n, d)) + random.choice([0, 0, 3])
    if random.random() < 0.2:
        X[1] = X[0]
    X = X if spoil is None else spoil(random, X)
    kernel = [Linear(), RBF(0.5), Polynomial(2, 0.3, 1.0)][random.choice(3, p=[0.65, 0.25, 0.1])]
    intercept = bool(random.random() < 0.75)
    coef = random.normal(size=3)
    coef /= np.abs(kernel(X, X[:3]) @ coef).max() / 2 or 1

    def hidden(points):
        return kernel(points, X[:3]) @ coef

    names = random.choice(LOSSES, random.integers(1, 4))
    losses, costs = zip(*(_loss(random, name, hidden(X)) for name in names), strict=True)
    if set(names) <= {"tilted", "hard"} or "tilted" in names:  # so that there is a minimum, and it is not 0
        losses, costs = zip(*zip(losses, costs, strict=True), _loss(random, "least squares", hidden(X)), strict=True)
    is_linear = kernel == Linear()
    kinds = ["values", "monotone", "means"] + ["bounds", "bounds", "rows", "rows"] * is_linear
    chosen = dict.fromkeys(random.choice(kinds, random.integers(0, 3)))
    constraints = [_constraint(random, kind, X, hidden, coef @ X[:3], len(chosen) == 1) for kind in chosen]
    l1 = float(random.choice([0, 0.3, 3])) * is_linear
    rows = sparse.csr_array(X) if random.random() < 0.15 else X
    return Mixture(
        RegularizedRisk(rows, losses, kernel=kernel, intercept=intercept, l1=l1, constraints=constraints), costs
    )


def _loss(random, name, f):
    n, C = len(f), 10 ** random.uniform(-1, 1)
    y, prices = f + random.normal(size=n), C * random.choice([0.5, 1, 2], n)
    signs = np.where(y > np.median(y), 1.0, -1.0)
    match name:
        case "hinge":
            loss = Loss(1, low=0, high=prices, of=sparse.diags_array(signs))
            return loss, lambda f: prices @ cp.pos(1 - cp.multiply(signs, f))
        case "squared hinge":
            loss = Loss(1, low=0, high=np.inf, ridge=0.5 / C, of=np.diag(signs))
            return loss, lambda f: C * cp.sum_squares(cp.pos(1 - cp.multiply(signs, f)))
        case "quantile":
            return Loss(
                y, low=-0.7 * prices, high=0.3 * prices
            ), lambda f: prices @ cp.maximum(0.3 * (y - f), 0.7 * (f - y))
        case "huber":
            return Loss(y, low=-0.5 * C, high=0.5 * C, ridge=1 / C), lambda f: C * cp.sum(cp.huber(y - f, 0.5)) / 2
        case "least squares":
            return Loss(y, low=-np.inf, high=np.inf, ridge=1 / C), lambda f: C * cp.sum_squares(y - f) / 2
        case "tube":
            loss = Loss(np.r_[y - 0.1, -y - 0.1], low=0, high=C, of=np.vstack([np.eye(n), -np.eye(n)]))
            return loss, lambda f: C * cp.sum(cp.pos(cp.abs(y - f) - 0.1))
        case "pairs":
            A = np.eye(n)[random.integers(n, size=n)] - np.eye(n)[random.integers(n, size=n)]
            return Loss(1, low=0, high=C, of=A), lambda f: C * cp.sum(cp.pos(1 - A @ f))
        case "dense":
            A = random.normal(size=(n, n)) * (random.random((n, n)) < random.choice([0.1, 1]))
            return Loss(A @ y, low=-C, high=C, of=A), lambda f: C * cp.norm1(A @ (y - f))
        case "tilted":
            low = random.normal(size=n)
            high = low + random.choice([0, 1], n)
            return Loss(y, low=low, high=high), lambda f: low @ (y - f) + (high - low) @ cp.pos(y - f)
        case "hard":
            A = np.diag(random.choice([-3.0, 1.0], n))[:4]
            return Loss(A @ f - 0.1, low=0, high=np.inf, of=A), lambda t: A @ t >= A @ f - 0.1


def _constraint(random, kind, X, hidden, w, may_be_equality):
    def around(values):
        lb, ub = (values + side * random.choice([0.01, 0.3, np.inf], len(values)) for side in (-1, 1))
        if may_be_equality and random.random() < 0.5:
            lb[0] = ub[0] = values[0]
        return lb, ub

    n, d = X.shape
    match kind:
        case "bounds":
            return Bounds(np.where(w > 0, 0, -np.inf)) if random.random() < 0.4 else Bounds(*around(w))
        case "rows":
            A = random.normal(size=(random.integers(1, 5), d)) * 10.0 ** random.integers(-2, 3)
            return LinearConstraint(A, *around(A @ w))
        case "values":
            points = X[:3] + random.normal(size=(3, d))
            return ValueConstraint(points, *around(hidden(points)))
        case "monotone":
            points = X[:6] + random.normal(size=(6, d))
            return ValueConstraint(points[np.argsort(hidden(points))], lb=0, of=np.diff(np.eye(6), axis=0))
        case "means":
            first = np.arange(n) < n // 3
            A = (first / first.sum() - ~first / (~first).sum())[None]
            return ValueConstraint(X, *around(A @ hidden(X)), of=A)


def _named(random, risk):
    """A named problem on the same rows, with the same constraints."""
    n, C = risk.X.shape[0], 10 ** random.uniform(-3, 4)
    y = random.normal(size=n) * random.choice([1, 1e4]) + random.choice([0, 0, 1.7e9])
    more = {name: getattr(risk, name) for name in ("kernel", "intercept", "l1", "constraints")}
    more["weights"] = np.r_[1, 1, random.choice([0, 0.3, 1], n - 2)]
    match random.integers(4):
        case 0:
            return svmqp.Ranking(risk.X[:30], y[:30], C=C, kernel=risk.kernel, groups=random.integers(2, size=n)[:30])
        case 1:
            return svmqp.SoftMargin(risk.X, np.arange(n) % 2, C=C, margins=random.uniform(-1, 2, n), **more)
    kinds = svmqp.EpsilonRegression, svmqp.QuantileRegression, svmqp.HuberRegression, svmqp.LeastSquares
    return kinds[random.integers(4)](risk.X, y, C=C, **more)


def by_hand(problem, costs):
    """The optimum, with φ from an eigendecomposition of the kernel at the rows and the constraints' points."""
    n, on_f = (
        problem.X.shape[0],
        [one for one in getattr(problem, "constraints", ()) if isinstance(one, ValueConstraint)],
    )
    features = np.vstack([sparse.csr_array(rows).toarray() for rows in (problem.X, *(one.X for one in on_f))])
    if problem.kernel != Linear():
        values, vectors = np.linalg.eigh(problem.kernel(features, features))
        features = vectors[:, values > 1e-12] * np.sqrt(values[values > 1e-12])
    w, b = cp.Variable(features.shape[1]), cp.Variable()
    f, first = features @ w + b * problem.intercept, n
    parts = [cost(f[:n]) for cost in costs]
    for one in getattr(problem, "constraints", ()):
        if isinstance(one, ValueConstraint):
            t, first = f[first : first + one.X.shape[0]], first + one.X.shape[0]
            t = t if one.of is None else one.of @ t
        else:
            t = w if isinstance(one, Bounds) else one.A @ w
        lb, ub = (np.broadcast_to(end, t.shape) for end in (one.lb, one.ub))
        for i in range(t.size):
            parts += (
                [t[i] == lb[i]]
                if lb[i] == ub[i]
                else [t[i] >= lb[i]] * bool(lb[i] > -np.inf) + [t[i] <= ub[i]] * bool(ub[i] < np.inf)
            )
    constraints = [part for part in parts if isinstance(part, cp.Constraint)]
    objective = (
        cp.sum_squares(w) / 2
        + getattr(problem, "l1", 0) * cp.norm1(w)
        + sum(part for part in parts if isinstance(part, cp.Expression))
    )
    with warnings.catch_warnings(action="ignore"):
        return cp.Problem(cp.Minimize(objective), constraints).solve(
            cp.CLARABEL, tol_gap_rel=1e-10, tol_gap_abs=1e-11, tol_feas=1e-10
        )


def assert_no_false_claim(problem, solution):
    """The two intervals that hold the optimum meet, and `optimal` is proven."""
    bounds, proof = solution.certificate, verify(problem, solution)
    assert bounds.dual <= proof.upper and bounds.primal >= proof.lower, f"{bounds} is refuted by {proof}"
    assert proof.holds or solution.status != "optimal", f"`optimal` is refuted by {proof}"


def refereed_draw(random, draw, change, polished=0.7):
    """As `refereed` in referee.py, for the problem `draw()`. `change(random, solution)` gives an answer to grade."""
    outcomes = Counter()
    backend, form = ROUTES[random.integers(len(ROUTES)) * (random.random() < 0.2)]
    with warnings.catch_warnings(action="ignore"):
        try:
            problem = draw()
            solution = svmqp.solve(form(problem), backend, polish=bool(random.random() < polished), time_limit=2.0)
        except svmqp.SvmqpError as error:
            if isinstance(error, svmqp.BackendError) and backend == "native":
                raise
            ending = "not separable" if isinstance(error, svmqp.InfeasibleError) else "refused"
            return Counter({("solve", "solver failed" if isinstance(error, svmqp.BackendError) else ending): 1})
        assert_no_false_claim(problem, solution)
        outcomes["solve", "optimal" if solution.status == "optimal" else "not certified"] += 1
        answer = change(random, solution)
        if solution.status == "optimal" and all(np.all(np.abs(part) < 1e100) for part in answer.values()):
            audit = svmqp.certify(problem, **answer)
            assert_no_false_claim(problem, audit)
            outcomes["certify", "optimal" if audit.status == "optimal" else "not certified"] += 1
    return outcomes


def refereed_mixture(seed):
    from tests.referee import _spoiled, wrong_answer

    random = np.random.default_rng(seed)

    def draw():
        problem = mixture(seed, _spoiled).problem
        return problem if random.random() < 0.6 else _named(random, problem)

    return refereed_draw(random, draw, wrong_answer, polished=0.8)


def losses(dual, residual):
    """Each term's, from its definition: the largest −c·r − ½·ridge·c² within its bounds."""
    with np.errstate(all="ignore"):
        coef = np.clip(np.where(residual == 0, 0.0, -residual / dual.ridge), dual.low, dual.high)
        return np.where(np.isinf(coef), np.inf, -coef * residual - dual.ridge * coef**2 / 2)
