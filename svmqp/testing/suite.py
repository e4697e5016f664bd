"""The problems that `check_backend` and `check_competitor` run, and the steps that shrink one that fails."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from svmqp.arrays import dense
from svmqp.dispatch import solve_quietly
from svmqp.kernels import RBF, Kernel, Linear, Polynomial
from svmqp.results.solution import details
from svmqp.testing.recipes import KINDS, ProblemSpec

ROWS = 24  # enough for every class of α and for many iterations, and few enough for the slowest solver


def suite() -> Iterator[ProblemSpec]:
    """Well-scaled problems, which between them give every structure of QP that svmqp makes."""
    for kernel in (Linear(), RBF(0.5)):
        for kind in KINDS:
            yield _sample(kind, kernel)
        soft = _sample("soft_margin", kernel)
        yield soft.replace(intercept=False)
        yield soft.replace(weights=np.resize([1.0, 2.0, 0.0, 0.5, 3.0], ROWS))
        yield soft.replace(C=0.05)
        yield soft.replace(C=10.0)
        yield soft.take(np.arange(ROWS) % (ROWS // 2))
        yield soft.replace(X=sparse.csr_array(soft.X * (np.abs(soft.X) > 1)))
    yield _sample("soft_margin", Polynomial(2, 0.25, 1.0))


def large_suite() -> Iterator[ProblemSpec]:
    """Past each size at which `native` changes its method: SMO or Newton's method, and working sets."""
    for kernel in (Linear(), RBF(0.5)):
        yield from (_sample(kind, kernel, 80) for kind in KINDS)
        yield from (_sample("soft_margin", kernel, rows, digits=3) for rows in (600, 3200))


def shrunk(
    spec: ProblemSpec, check: Callable[[ProblemSpec], object], fault: AssertionError
) -> tuple[ProblemSpec, AssertionError]:
    """Take each simplification that still fails, until none does."""
    candidates = simpler(spec)
    while (candidate := next(candidates, None)) is not None:
        try:
            check(candidate)
        except AssertionError as error:
            # A gap relative to 0 would fail sound solvers too.
            if not details(solve_quietly(candidate.build())).degenerate:
                spec, fault, candidates = candidate, error, simpler(candidate)
    return spec, fault


def simpler(spec: ProblemSpec) -> Iterator[ProblemSpec]:
    """Valid problems that are one step smaller or plainer."""
    (n, d), X = spec.X.shape, dense(spec.X)
    rows = np.arange(n)
    for kept in [rows[: n // 2], rows[n // 2 :], *(np.delete(rows, row) for row in rows)]:
        labels = spec.y[kept][spec.weights[kept] > 0]
        if len(labels) >= 2 and (spec.is_regression or spec.kind == "one_class" or np.ptp(labels)):
            yield spec.take(kept).feasible()
    if d > 1:
        yield from (spec.replace(X=np.delete(X, column, axis=1)) for column in range(d))
    if (spec.weights != 1).any():
        yield spec.replace(weights=np.ones(n))
    if not spec.kernel.traits.is_linear:
        yield spec.replace(kernel=Linear())
    if (X % 1).any():
        yield spec.replace(X=X.round() + 0.0)


def _sample(kind: str, kernel: Kernel, rows: int = ROWS, digits: int = 1) -> ProblemSpec:
    """Classes of unequal size, away from the origin, so that the equality matters."""
    rng = np.random.default_rng(0)
    y = np.resize([1.0, -1.0, 1.0], rows)
    X = rng.normal(0.5, 1.0, (rows, 3))
    apart = 1.25 if kind == "nu_margin" else 0.75  # any nearer, and this ν would leave w = 0
    X[:, 0] = 1 + (y * (np.abs(X[:, 0]) + 0.5) if kind == "hard_margin" else X[:, 0] + apart * y)
    if kind.endswith("regression"):
        y = (2 + X @ [1.0, -0.5, 0.25] + rng.normal(0.0, 0.5, rows)).round(1)
    return ProblemSpec(kind, X.round(digits) + 0.0, y, kernel, np.ones(rows), nu=0.5, epsilon=0.25)
