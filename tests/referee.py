"""Hostile problems and wrong answers, with `verify` as the referee of the fast certificate."""

import math
import warnings
from collections import Counter

import numpy as np
from scipy import sparse

import svmqp
from svmqp import RBF, BackendError, Dual, Laplacian, Linear, Model, Polynomial, Precomputed, Primal, verify
from svmqp.testing.recipes import KINDS, RESIDUALS, ProblemSpec

TOL = 1e-6
ROUTES = [("cvxopt", Dual), ("cvxopt", Primal), ("cvxpy", Dual), ("cvxpy", Primal), ("scipy", Dual), ("libsvm", Dual)]


def hostile_problem(random, kinds=KINDS):
    """Most have a few rows. Some are past the sizes at which decomposition and Newton's method begin."""
    n = int(random.choice([random.integers(3, 25), random.integers(66, 100), 530], p=[0.9, 0.095, 0.005]))
    kind, X = (
        random.choice(kinds),
        random.normal(size=(n, random.choice([1, 2, 3, 5, 30], p=[0.2, 0.3, 0.3, 0.15, 0.05]))),
    )
    y = np.where(X[:, 0] + random.choice([0, 0.5, 5]) * random.normal(size=n) > 0, 1.0, -1.0)
    y[:2] = 1, -1
    if kind.endswith("regression") or kind in RESIDUALS:
        y = (X[:, 0] + random.normal(size=n)) * random.choice([1, 1, 1, 0.01, 1e6]) + random.choice([0, 0, 0, 1.7e9])
    X = _spoiled(random, X.round() if random.random() < 0.2 else X)
    kernel, X = _kernel(random, X)
    C = 10.0 ** random.choice([random.uniform(-1, 2), random.uniform(-12, 12)], p=[0.6, 0.4])
    settings = {"C": C, "nu": random.choice([0.05, 0.3, 0.5, 1.0]), "epsilon": random.choice([0, 0.1, 3.0])}
    if kind in RESIDUALS:
        settings |= {
            "quantile": random.choice([0.5, 0.1, 0.7, 1 - 1e-9]),
            "delta": random.choice([1.0, 0.3, 1e-6, 1e6]),
        }
    return ProblemSpec(kind, X, y, kernel, _weights(random, n), random.random() < 0.8, **settings).feasible()


def _spoiled(random, X):
    n, d = X.shape
    if random.random() < 0.2:
        X = X * 10.0 ** random.choice([-9, 0, 9], d)
    if random.random() < 0.2:
        start, span = [(1.7e9, 10), (1.7e9, 3e7), (1.7e12, 3e10)][random.integers(3)]
        X = np.column_stack([X, start + random.uniform(0, span, n).round()])
    if random.random() < 0.25:
        X[random.integers(n, size=n // 3 + 1)] = X[random.integers(n, size=n // 3 + 1)]
    return X * random.choice([1, 1e-170, 1e-80, 1e30], p=[0.94, 0.02, 0.02, 0.02])


def _kernel(random, X):
    with np.errstate(all="ignore"):
        scale = float(np.clip(1 / (X.shape[1] * X.var(axis=0).mean()), 1e-300, 1e300))
    gamma = float(np.clip(scale * random.choice([1, 1, 1, 1e-8, 1e-3, 30]), 1e-300, 1e300))
    radial = [RBF(gamma), Laplacian(math.sqrt(gamma))][random.integers(4) // 3]
    choice = random.choice(["linear", "radial", "polynomial", "matrix"], p=[0.3, 0.3, 0.15, 0.25])
    if choice == "matrix" and len(X) < 100:
        rows = X.astype(np.float32) if np.abs(X).max() < 1e15 and random.random() < 0.25 else X
        K = rows @ rows.T if random.random() < 0.6 else radial(X, X)
        printed = np.vectorize(lambda value: float(f"{value:.5g}"))
        forms = [np.asarray, printed, lambda K: K.round(4)] + [np.float32] * bool(np.abs(K).max() < 1e38)
        return Precomputed(), forms[random.integers(len(forms))](K)
    polynomial = Polynomial(random.integers(2, 4), random.choice([gamma, 1.0]), random.choice([0.0, 1.0]))
    kernel = {"linear": Linear(), "polynomial": polynomial}.get(choice, radial)
    return kernel, sparse.csr_array(X * (random.random(X.shape) < 0.4)) if random.random() < 0.1 else X


def _weights(random, n):
    style = random.choice(["none", "counts", "wide", "equal"], p=[0.6, 0.15, 0.15, 0.1])
    if style == "counts":
        return np.r_[1.0, 1.0, random.integers(0, 4, n - 2)]
    if style == "wide":
        return 10.0 ** random.uniform(-6, 6, n)
    return np.full(n, random.choice([1 / 3, 1e-170, 1e40]) if style == "equal" else 1.0)


def wrong_answer(random, solution):
    """Arguments for `certify`: the right answer, off by anything from a last digit to all of it."""
    size = random.choice([0, 1e-16, 1e-13, 1e-10, 1e-7, 1e-4, 1e-2, 1.0])
    uses_w = solution.w is not None and random.random() < 0.4
    values, b = np.array(solution.w if uses_w else solution.dual_coef), solution.b
    match random.integers(4):
        case 0:
            b += size * max(abs(b), 1) * bool(b)
        case 1:
            values[np.abs(values).argmax()] *= 1 - size
        case 2:
            values, b = values * (1 - size), b * (1 - size)
        case 3:
            values *= 1 + size * random.normal(size=len(values))
    return {"w" if uses_w else "dual_coef": values, "b": b}


def as_model(problem, answer):
    """The answer exactly as it was given, with none of svmqp's centring."""
    n, d = problem.X.shape
    if "w" in answer:
        return Model(problem.kernel, d, np.arange(d), np.eye(d), answer["w"], answer["b"], problem.classes)
    vectors = None if isinstance(problem.kernel, Precomputed) else problem.X
    return Model(problem.kernel, d, np.arange(n), vectors, answer["dual_coef"], answer["b"], problem.classes)


def assert_refereed(solution, proof):
    """The fast bounds are outside the proven ones, and `optimal` holds."""
    bounds = solution.certificate
    assert bounds.dual <= proof.lower, f"the lower bound {bounds.dual!r} cuts into {proof}"
    assert bounds.primal >= proof.upper, f"the upper bound {bounds.primal!r} cuts into {proof}"
    assert proof.holds or solution.status != "optimal", f"`optimal` is refuted by {proof}"


def refereed(seed, kinds=KINDS, draw=hostile_problem):
    """What became of a hostile problem and of a wrong answer to it. Raises AssertionError for a false claim."""
    random = np.random.default_rng(seed)
    spec, outcomes = draw(random, kinds), Counter()
    own = "auto"
    backend, form = ROUTES[random.integers(len(ROUTES))] if random.random() < 0.15 else (own, None)
    options = {"tol": TOL, "polish": bool(random.random() < 0.8), "time_limit": 2.0}
    if backend == own and not seed % 2:
        options["max_iter"] = 10**9  # which keeps it from beginning with the method "smo"
    with warnings.catch_warnings(action="ignore"):
        try:
            problem = spec.build()
            solution = svmqp.solve(form(problem) if form else problem, backend, **options)
        except svmqp.SvmqpError as error:
            if isinstance(error, BackendError) and backend == own:
                raise
            ending = {svmqp.NotSeparableError: "not separable", BackendError: "solver failed"}
            return Counter({("solve", ending.get(type(error), "refused")): 1})
        assert_refereed(solution, verify(problem, solution, TOL))
        outcomes["solve", "optimal" if solution.status == "optimal" else "not certified"] += 1
        answer = wrong_answer(random, solution)
        if solution.status == "time_limit" or not all(np.all(np.abs(part) < 1e100) for part in answer.values()):
            return outcomes
        audit = svmqp.certify(problem, tol=TOL, **answer)
        assert_refereed(audit, verify(problem, audit, TOL))
        if audit.status == "optimal" and spec.kind != "hard_margin":  # which may be enlarged by its rounding
            given = verify(problem, as_model(problem, answer), TOL)
            assert given.holds, f"the model as it was given has {given}"
        outcomes["certify", "optimal" if audit.status == "optimal" else "not certified"] += 1
    return outcomes
