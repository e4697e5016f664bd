"""Hypothesis strategies for small problems. They shrink toward two rows of small integers, C = 1 and a linear kernel.

`kind` is one of KINDS, or None for any of them; or it names a regression with no tube, or all classes in one problem.
`kernel` is a kernel, a strategy for kernels, or None for `kernels()`.
"""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from scipy.optimize import Bounds, LinearConstraint

try:
    from hypothesis import strategies as st
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "The strategies need Hypothesis: pip install 'svmqp[testing]'", name=error.name
    ) from error

from svmqp.arrays import Array
from svmqp.errors import InvalidProblemError
from svmqp.kernels import RBF, Kernel, Laplacian, Linear, Polynomial
from svmqp.problems import Loss, Problem, Ranking, RegularizedRisk, ValueConstraint
from svmqp.testing.recipes import KINDS, MULTICLASS, PROBLEM_NAMES, RESIDUALS, ProblemSpec

__all__ = [
    "KINDS",
    "badly_scaled",
    "degenerate",
    "kernels",
    "one_norms",
    "overlapping",
    "problems",
    "rankings",
    "risks",
    "separable",
]

Problems: TypeAlias = "st.SearchStrategy[Problem]"
Kernels: TypeAlias = "Kernel | st.SearchStrategy[Kernel] | None"

COORDINATES = st.integers(-4, 4)  # few enough values that ties and collinear rows are common
PENALTIES = st.sampled_from([1.0, 2.0, 0.5, 10.0, 0.125, 100.0])
SHARES = st.sampled_from([0.5, 0.25, 0.75, 1.0, 0.125])
GAMMAS = st.sampled_from([0.5, 1.0, 0.125])


def kernels() -> "st.SearchStrategy[Kernel]":
    """Linear, RBF, Laplacian and polynomial kernels that suit coordinates of a few units.

    Returns
    -------
    hypothesis.strategies.SearchStrategy of Kernel
    """
    polynomials = st.builds(Polynomial, st.integers(2, 3), st.just(0.25), st.sampled_from([1.0, 0.0]))
    return st.one_of(st.just(Linear()), st.builds(RBF, GAMMAS), st.builds(Laplacian, GAMMAS), polynomials)


def problems(kind: str | None = None, kernel: Kernels = None, *, max_rows: int = 8, max_features: int = 3) -> Problems:
    """Well-scaled problems that have a solution, with and without weights and an intercept.

    Parameters
    ----------
    kind : str, optional
        "hard_margin", "soft_margin", "squared_hinge", "nu_margin", "epsilon_regression", "nu_regression" or
        "one_class", of which one is drawn by default; or "quantile_regression", "huber_regression", "least_squares",
        "crammer_singer" or "weston_watkins".
    kernel : Kernel or a strategy for kernels, optional
        By default `kernels()`.
    max_rows : int, default 8
        The most rows.
    max_features : int, default 3
        The most features.

    Returns
    -------
    hypothesis.strategies.SearchStrategy of Problem

    Raises
    ------
    InvalidProblemError
        If `kind` is unknown.
    """
    return _specs(kind, kernel, max_rows, max_features).flatmap(_built)


def separable(kernel: Kernels = None, *, max_rows: int = 8, max_features: int = 3) -> Problems:
    """Hard margins that exist.

    Parameters
    ----------
    kernel : Kernel or a strategy for kernels, optional
        By default `kernels()`.
    max_rows : int, default 8
        The most rows.
    max_features : int, default 3
        The most features.

    Returns
    -------
    hypothesis.strategies.SearchStrategy of Problem
    """
    return problems("hard_margin", kernel, max_rows=max_rows, max_features=max_features)


def overlapping(kernel: Kernels = None, *, hard: bool = False, max_rows: int = 8, max_features: int = 3) -> Problems:
    """Soft margins whose classes the kernel cannot separate.

    Parameters
    ----------
    kernel : Kernel or a strategy for kernels, optional
        By default `kernels()`.
    hard : bool, default False
        Draw the hard margins on such rows, which do not exist.
    max_rows : int, default 8
        The most rows.
    max_features : int, default 3
        The most features.

    Returns
    -------
    hypothesis.strategies.SearchStrategy of Problem
    """
    specs = _specs("soft_margin", kernel, max_rows - 1, max_features).flatmap(_overlap)
    return specs.flatmap(lambda spec: _built(spec.replace(kind="hard_margin") if hard else spec))


def degenerate(
    kind: str | None = None, kernel: Kernels = None, *, max_rows: int = 8, max_features: int = 3
) -> Problems:
    """Problems with a solution and a repeated row, and often a constant or repeated feature or a weight of 0.

    Parameters
    ----------
    kind : str, optional
        "hard_margin", "soft_margin", "squared_hinge", "nu_margin", "epsilon_regression", "nu_regression" or
        "one_class", of which one is drawn by default; or "quantile_regression", "huber_regression", "least_squares",
        "crammer_singer" or "weston_watkins".
    kernel : Kernel or a strategy for kernels, optional
        By default `kernels()`.
    max_rows : int, default 8
        The most rows.
    max_features : int, default 3
        The most features.

    Returns
    -------
    hypothesis.strategies.SearchStrategy of Problem

    Raises
    ------
    InvalidProblemError
        If `kind` is unknown.
    """
    return _specs(kind, kernel, max_rows - 1, max_features).flatmap(_degrade).flatmap(_built)


def badly_scaled(
    kind: str | None = None, kernel: Kernels = None, *, max_rows: int = 8, max_features: int = 3
) -> Problems:
    """Features scaled by 1e-6 to 1e8 or shifted by up to 1e8, C from 1e-8 to 1e9, or gamma from 1e-10 to 1e6.

    `inaccurate` can be the honest status here, and scaling may cost a hard margin its existence.

    Parameters
    ----------
    kind : str, optional
        "hard_margin", "soft_margin", "squared_hinge", "nu_margin", "epsilon_regression", "nu_regression" or
        "one_class", of which one is drawn by default; or "quantile_regression", "huber_regression", "least_squares",
        "crammer_singer" or "weston_watkins".
    kernel : Kernel or a strategy for kernels, optional
        By default `kernels()`.
    max_rows : int, default 8
        The most rows.
    max_features : int, default 3
        The most features.

    Returns
    -------
    hypothesis.strategies.SearchStrategy of Problem

    Raises
    ------
    InvalidProblemError
        If `kind` is unknown.
    """
    return _specs(kind, kernel, max_rows, max_features).flatmap(_distort).flatmap(_built)


def risks(kernel: Kernels = None, *, max_rows: int = 8, max_features: int = 3) -> Problems:
    """`RegularizedRisk` with up to three losses, and often `l1` and constraints. Each has a solution.

    Parameters
    ----------
    kernel : Kernel or a strategy for kernels, optional
        By default `kernels()`.
    max_rows : int, default 8
        The most rows.
    max_features : int, default 3
        The most features.

    Returns
    -------
    hypothesis.strategies.SearchStrategy of Problem
    """
    return _specs("least_squares", kernel, max_rows, max_features).flatmap(_risk)


def one_norms(*, max_rows: int = 8, max_features: int = 3) -> Problems:
    """Soft margins and regressions with `l1`, of which most have `l2=0`.

    Parameters
    ----------
    max_rows : int, default 8
        The most rows.
    max_features : int, default 3
        The most features.

    Returns
    -------
    hypothesis.strategies.SearchStrategy of Problem
    """
    kinds = st.sampled_from(["soft_margin", "squared_hinge", "epsilon_regression", *RESIDUALS])
    penalties = {"l1": st.sampled_from([1.0, 0.25, 4.0]), "l2": st.sampled_from([0.0, 0.0, 0.0, 1.0, 0.25])}
    specs = _spec(kinds, st.just(Linear()), max_rows, max_features)
    return st.builds(ProblemSpec.replace, specs, **penalties).flatmap(_built)


def rankings(kernel: Kernels = None, *, max_rows: int = 8, max_features: int = 3) -> Problems:
    """`Ranking` with at least one pair, in one group or two.

    Parameters
    ----------
    kernel : Kernel or a strategy for kernels, optional
        By default `kernels()`.
    max_rows : int, default 8
        The most rows.
    max_features : int, default 3
        The most features.

    Returns
    -------
    hypothesis.strategies.SearchStrategy of Problem
    """

    def built(spec: ProblemSpec) -> Problems:
        y, groups = [spec.y[1] + 1, *spec.y[1:]], [1, 1, *spec.weights[2:] % 2]
        data, settings = (spec.X.tolist(), list(map(int, y))), {"C": spec.C, "kernel": spec.kernel}
        settings["groups"] = list(map(int, groups))
        return st.builds(Ranking, *map(st.just, data), **{name: st.just(value) for name, value in settings.items()})

    return _specs("least_squares", kernel, max_rows, max_features).flatmap(built)


@st.composite
def _risk(draw: st.DrawFn, spec: ProblemSpec) -> Problem:
    """f = 0 meets every constraint."""
    (n, d), is_linear = spec.X.shape, spec.kernel.traits.is_linear
    losses, constraints = list[Loss](), list[Any]()
    for _ in range(draw(st.integers(1, 3))):
        ridge = draw(st.sampled_from([0.0, 1.0, 0.25]))
        prices = st.sampled_from([spec.C, 0.5, *[np.inf] * bool(ridge)])
        rows = [np.eye(n), np.diag(spec.weights - 2.5), np.eye(n) - np.roll(np.eye(n), 1, axis=1)]
        low, of = -draw(st.just(0.0) | prices), rows[draw(st.integers(0, 2))]
        losses.append(Loss(np.roll(spec.y, len(losses)), low=low, high=draw(prices), ridge=ridge, of=of))
    lb, ub = st.sampled_from([0.0, -1.0, -np.inf]), st.sampled_from([np.inf, 0.5, 0.0])
    if draw(st.booleans()):
        constraints.append(ValueConstraint(_vector(draw, COORDINATES, d)[None], draw(lb), draw(ub)))
    if is_linear and draw(st.booleans()):
        constraints.append(Bounds(draw(lb), draw(ub)))
    if is_linear and draw(st.booleans()):
        constraints.append(LinearConstraint(_vector(draw, COORDINATES, d), draw(lb), draw(ub)))
    l1 = draw(st.sampled_from([0.0, 0.5, 4.0])) if is_linear else 0.0
    return RegularizedRisk(spec.X, losses, kernel=spec.kernel, intercept=spec.intercept, l1=l1, constraints=constraints)


def _built(spec: ProblemSpec) -> Problems:
    """Through `builds`, so that Hypothesis prints a failing example as the call that makes it."""
    maker, data, keywords = spec.feasible().call()
    return st.builds(maker, *(st.just(part.tolist()) for part in data), **{k: st.just(v) for k, v in keywords.items()})


def _specs(kind: str | None, kernel: Kernels, max_rows: int, max_features: int) -> "st.SearchStrategy[ProblemSpec]":
    if kind is not None and kind not in PROBLEM_NAMES:
        raise InvalidProblemError(f"kind must be one of {', '.join(PROBLEM_NAMES)}, not {kind!r}.")
    kinds = st.sampled_from(KINDS) if kind is None else st.just(kind)
    if not isinstance(kernel, st.SearchStrategy):
        kernel = kernels() if kernel is None else st.just(kernel)
    return _spec(kinds, kernel, max_rows, max_features)


def _vector(draw: st.DrawFn, elements: "st.SearchStrategy[Any]", size: int) -> Array:
    return np.array(draw(st.lists(elements, min_size=size, max_size=size)), dtype=float)


@st.composite
def _spec(draw: st.DrawFn, kinds: Any, kernels: Any, max_rows: int, max_features: int) -> ProblemSpec:
    kind, kernel, d = draw(kinds), draw(kernels), draw(st.integers(1, max_features))
    # A row is drawn with its target and weight, so that shrinking can delete it in one step.
    row = st.tuples(st.integers(1, 3), COORDINATES, *[COORDINATES] * d)
    table = np.array(draw(st.lists(row, min_size=2, max_size=max_rows)), dtype=float)
    weights, y, X = table[:, 0], table[:, 1], table[:, 2:]
    if kind in MULTICLASS:
        y[1] = y[0] + 1
        y = np.unique(y % 4, return_inverse=True)[1]
    elif not (kind.endswith("regression") or kind in RESIDUALS):
        y = np.where(y % 2, 1.0, -1.0)
        y[1] = -y[0]
    intercept = not draw(st.booleans())
    if kind == "hard_margin":
        X = _separated(draw, X, y, kernel, intercept)
    if not draw(st.booleans()):
        weights = np.ones(len(y))
    spec = ProblemSpec(kind, X, y, kernel, weights, intercept, draw(PENALTIES), draw(SHARES), draw(SHARES) - 0.125)
    return spec.replace(quantile=min(spec.nu, 0.875), delta=2 * spec.nu)


def _separated(draw: st.DrawFn, X: Array, y: Array, kernel: Kernel, intercept: bool) -> Array:
    """Move each row along the first feature until a function in the kernel's space has the sign of its label."""
    X = X.copy()
    if kernel.traits.formula.coef0 == 0 and kernel.traits.formula.degree % 2 == 0:
        # The space holds even functions only: x₀ᵖ is 0 for one class, and x₁ᵖ or the intercept gives it a sign.
        X[:, 0] = np.where(y > 0, np.abs(X[:, 0]) + 2, 0)
        return X if intercept else np.column_stack([X[:, 0], np.abs(X[:, -1]) % 2 + 1])
    slopes = _vector(draw, st.integers(-1, 1), X.shape[1] - 1)
    X[:, 0] = y * (np.abs(X[:, 0]) + 1) + X[:, 1:] @ slopes
    return X


@st.composite
def _overlap(draw: st.DrawFn, spec: ProblemSpec) -> ProblemSpec:
    """Add a row of the other class: between two rows under a linear kernel, and on top of one under any other."""
    first = draw(st.integers(0, len(spec.y) - 1))
    second = draw(st.sampled_from(np.flatnonzero(spec.y == spec.y[first]).tolist()))
    ends = [first, second] if spec.kernel.traits.is_linear else [first]
    return spec.with_row(spec.X[ends].mean(axis=0), -spec.y[first], 1.0)


@st.composite
def _degrade(draw: st.DrawFn, spec: ProblemSpec) -> ProblemSpec:
    n = len(spec.y)
    X = spec.X.copy()
    if spec.kind != "hard_margin":
        X[:, -1] = [X[:, -1], X[:, 0], np.zeros(n), np.ones(n), X[:, -1] % 2][draw(st.integers(0, 4))]
    copied = draw(st.integers(0, n - 1))
    label = copied if spec.kind == "hard_margin" else draw(st.integers(0, n - 1))
    return spec.replace(X=X).with_row(X[copied], spec.y[label], draw(st.sampled_from([1.0, 0.0])))


@st.composite
def _distort(draw: st.DrawFn, spec: ProblemSpec) -> ProblemSpec:
    def power(low: int, high: int) -> "st.SearchStrategy[float]":
        return st.sampled_from([10.0**k for k in sorted(range(low, high + 1), key=abs) if k])

    X, d = spec.X, spec.X.shape[1]
    ways = draw(st.sets(st.sampled_from(["scale", "shift", "C", "features", "gamma"]), min_size=1, max_size=2))
    if "scale" in ways or ("gamma" in ways and not spec.kernel.traits.is_radial):
        X = X * draw(power(-6, 8))
    elif "features" in ways:
        X = X * _vector(draw, power(-4, 6), d)
    if "shift" in ways:
        X = X + draw(power(1, 8))
    if "gamma" in ways and spec.kernel.traits.is_radial:
        spec = spec.replace(kernel=replace(spec.kernel, gamma=draw(power(-10, 6))))  # type: ignore[type-var]
    return spec.replace(X=X, C=draw(power(-8, 9)) if "C" in ways else spec.C)
