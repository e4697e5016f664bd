"""The KKT conditions and the agreement of two solutions, recomputed from the problem and a solution's public values.

A tolerance follows from the solution's gap, or from a relative gap of `tol` if that is smaller. To test an answer from
elsewhere, make it a Solution with `svmqp.certify`.
"""

import math

import numpy as np

from svmqp.arrays import EPS, Array, Vector
from svmqp.dispatch.faults import FEASIBLE
from svmqp.gram.evaluate import expansion
from svmqp.problems import Problem
from svmqp.results.solution import Solution
from svmqp.rounding import TINY
from svmqp.testing import multiclass
from svmqp.testing.answers import ROUNDING, Examined, require, require_same
from svmqp.testing.recipes import MARGINS, RESIDUALS, ProblemSpec

# A row whose α two exact solutions put this close together, as a share of the largest, lies on the edge of two
# classes. Half the digits is what a linear solve on the free rows keeps when it is badly conditioned.
EDGE = math.sqrt(EPS)
SQUARES = "huber_regression", "least_squares"


def assert_kkt(problem: Problem, solution: Solution, *, tol: float = 1e-6) -> None:
    """Check dual and primal feasibility, stationarity and complementary slackness.

    Parameters
    ----------
    problem : Problem
        One of the built-in kinds.
    solution : Solution
        An answer to it, from `svmqp.solve` or `svmqp.certify`.
    tol : float, default 1e-6
        Tolerances follow from a solution's relative gap, or from this one if it is smaller.

    Raises
    ------
    AssertionError
        If it does not hold. The message says by how much, and at which row if there is one.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    assert_dual_feasible(problem, solution)
    assert_primal_feasible(problem, solution)
    assert_stationary(problem, solution, tol=tol)
    assert_complementary(problem, solution, tol=tol)


def assert_dual_feasible(problem: Problem, solution: Solution) -> None:
    """0 ≤ α ≤ C_i and the dual's equalities, to rounding. The equalities are stationarity in b, ρ and ε.

    Parameters
    ----------
    problem : Problem
        One of the built-in kinds.
    solution : Solution
        An answer to it, from `svmqp.solve` or `svmqp.certify`.

    Raises
    ------
    AssertionError
        If it does not hold. The message says by how much, and at which row if there is one.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    if (spec := ProblemSpec.of(problem)).is_multiclass:
        multiclass.require_dual_feasible(spec, solution)
        return
    alpha, upper = solution.alpha, _upper(spec, solution.dual_coef)
    require(-alpha, 0.0, "α is negative")
    require(alpha - upper, FEASIBLE * alpha, "α is above its bound")
    total = spec.nu * upper.sum() if spec.kind in ("nu_margin", "nu_regression", "one_class") else alpha.sum()
    if spec.kind == "epsilon_regression" and not spec.epsilon:  # α is what is left of two parts as large as C
        total = upper.sum()
    rounding = FEASIBLE * total
    if spec.intercept and spec.kind != "one_class":
        require(abs(_sides(spec, solution) @ alpha), rounding, "Σ y α is not 0")
    if spec.kind == "nu_regression":
        require(alpha.sum() - total, rounding, "Σ α is above its share ν")
    elif spec.kind in ("nu_margin", "one_class"):
        require(abs(alpha.sum() - total), rounding, "Σ α is not its share ν")


def assert_primal_feasible(problem: Problem, solution: Solution) -> None:
    """ξ ≥ 0 and y f ≥ 1 − ξ, to rounding, with ξ = 0 for a hard margin.

    Parameters
    ----------
    problem : Problem
        One of the built-in kinds.
    solution : Solution
        An answer to it, from `svmqp.solve` or `svmqp.certify`.

    Raises
    ------
    AssertionError
        If it does not hold. The message says by how much, and at which row if there is one.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    spec, answer = ProblemSpec.of(problem), Examined.of(problem, solution, 1.0)
    require(-solution.slack, 0.0, "The slack is negative")
    if spec.is_multiclass:
        multiclass.require_primal_feasible(spec, solution, answer)
        return
    slack = 0.0 if spec.kind == "hard_margin" else answer.scale * solution.slack
    sides = np.sign(spec.y - answer.scores - answer.b) if spec.is_regression else spec.y
    shortfall = -_surplus(spec, solution, answer, sides) - slack
    require(shortfall * (spec.weights > 0), _noise(spec, answer), "The margin constraint is broken")


def assert_stationary(problem: Problem, solution: Solution, *, tol: float = 1e-6) -> None:
    """w = Σ α y φ(x), at every training row; α + β = C_i, or α = 2 C_i ξ for the squared hinge.

    With `l1` and `l2`, Σ α y x is instead a subgradient of the penalty at w.

    Parameters
    ----------
    problem : Problem
        One of the built-in kinds.
    solution : Solution
        An answer to it, from `svmqp.solve` or `svmqp.certify`.
    tol : float, default 1e-6
        Tolerances follow from a solution's relative gap, or from this one if it is smaller.

    Raises
    ------
    AssertionError
        If it does not hold. The message says by how much, and at which row if there is one.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    spec, answer = ProblemSpec.of(problem), Examined.of(problem, solution, tol)
    if spec.is_multiclass:
        _require_expansion(spec, answer, multiclass.coefficients(spec, solution))
        multiclass.require_beta(spec, solution)
        return
    if spec.l1:
        _require_subgradient(spec, solution, answer)
    else:
        _require_expansion(spec, answer, _sides(spec, solution) * solution.alpha)
    upper = _upper(spec, solution.dual_coef)
    if spec.kind in SQUARES:
        penalties = spec.C * spec.weights
        excess = np.abs(solution.dual_coef - np.clip(penalties * (spec.y - answer.scores - answer.b), -upper, upper))
        require(excess, np.sqrt(2 * penalties * answer.max_gap) + penalties * _noise(spec, answer), "c is not C r")
    if spec.kind == "squared_hinge":
        penalties = spec.C * spec.weights
        excess = np.abs(solution.alpha - 2 * penalties * solution.slack)
        require(excess, 2 * np.sqrt(penalties * answer.max_gap) + 2 * penalties * answer.noise, "α is not 2 C ξ")
    elif spec.kind not in ("hard_margin", "least_squares"):
        require(np.abs(solution.alpha + solution.beta - upper), ROUNDING * upper, "α + β is not C")


def assert_complementary(problem: Problem, solution: Solution, *, tol: float = 1e-6) -> None:
    """α (y f − 1 + ξ) = 0 and β ξ = 0.

    Parameters
    ----------
    problem : Problem
        One of the built-in kinds.
    solution : Solution
        An answer to it, from `svmqp.solve` or `svmqp.certify`.
    tol : float, default 1e-6
        Tolerances follow from a solution's relative gap, or from this one if it is smaller.

    Raises
    ------
    AssertionError
        If it does not hold. The message says by how much, and at which row if there is one.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    spec, answer = ProblemSpec.of(problem), Examined.of(problem, solution, tol)
    if spec.is_multiclass:
        multiclass.require_complementary(spec, solution, answer)
        return
    alpha, upper, noise = solution.alpha, _upper(spec, solution.dual_coef), _noise(spec, answer)
    surplus = _surplus(spec, solution, answer, _sides(spec, solution))
    require(alpha * (surplus - noise), answer.max_gap, "α is positive off the margin")
    room = np.where(np.isfinite(upper) & (spec.kind not in SQUARES), upper - alpha, 0.0)
    if spec.kind == "quantile_regression":  # up to the bound on the side that the residual has
        sides = np.sign(spec.y - answer.scores - answer.b)
        room = _upper(spec, sides) - sides * solution.dual_coef
    slack = answer.scale * solution.slack
    require(room * (slack - noise), answer.max_gap, "α is below its bound although the slack is positive")
    if spec.kind == "nu_regression":
        spare = spec.nu * upper.sum() * (1 - FEASIBLE) - alpha.sum()
        epsilon = solution.epsilon or 0.0
        require(spare * (epsilon - noise.max()), answer.max_gap, "Σ α is below its share ν although ε > 0")


def assert_agree(problem: Problem, first: Solution, second: Solution, *, tol: float = 1e-6) -> None:
    """The same objective, w and interval of b; and the same classes, where both are exact and α is unique.

    Parameters
    ----------
    problem : Problem
        One of the built-in kinds.
    first, second : Solution
        Two answers to it.
    tol : float, default 1e-6
        Tolerances follow from a solution's relative gap, or from this one if it is smaller.

    Raises
    ------
    AssertionError
        If it does not hold. The message says by how much, and at which row if there is one.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    one, other = Examined.of(problem, first, tol), Examined.of(problem, second, tol)
    require_same(one, other)
    if ProblemSpec.of(problem).kind in (*MARGINS, "epsilon_regression", *RESIDUALS):
        # The ends of the interval are quantiles of the scores, so they move no further than the scores do.
        (low, high), (other_low, other_high) = first.b_interval, second.b_interval
        allowed = float((one.reach + other.reach)[problem.weights > 0].max())
        require(max(low - other_high, other_low - high), allowed, "The intervals of b are apart")
    if first.partition.exact and second.partition.exact and first.alpha_is_unique() and second.alpha_is_unique():
        moved = np.zeros(len(first.alpha))
        for name in ("zero", "free", "bound"):
            moved[np.setxor1d(getattr(first.partition, name), getattr(second.partition, name))] = 1
        require(moved * np.abs(first.alpha - second.alpha), EDGE * first.alpha.max(), "α is in different classes")


def _upper(spec: ProblemSpec, signed: Vector) -> Vector:
    """The bound on each α, which for a quantile depends on the side that it is on."""
    if spec.kind in ("hard_margin", "squared_hinge", "least_squares"):
        return np.where(spec.weights > 0, np.inf, 0.0)
    if spec.kind == "quantile_regression":
        return spec.C * spec.weights * np.where(signed < 0, 1 - spec.quantile, spec.quantile)
    if spec.kind == "huber_regression":
        return spec.C * spec.weights * spec.delta
    return spec.weights * (1.0 if spec.kind in ("nu_margin", "one_class") else spec.C)


def _sides(spec: ProblemSpec, solution: Solution) -> Vector:
    """The sign that α enters w with: the label, or the side of the tube."""
    return np.sign(solution.dual_coef) if spec.is_regression else spec.y


def _surplus(spec: ProblemSpec, solution: Solution, answer: Examined, sides: Vector) -> Vector:
    """By how much each row satisfies its constraint without slack: y f − 1 for the soft margin."""
    f = answer.scores + answer.b
    if spec.is_regression:
        return sides * (f - spec.y) + (solution.epsilon or 0.0)
    return f if spec.kind == "one_class" else sides * f - answer.scale


def _noise(spec: ProblemSpec, answer: Examined) -> Vector:
    return answer.noise + ROUNDING * np.abs(spec.y) if spec.is_regression else answer.noise


def _require_expansion(spec: ProblemSpec, answer: Examined, coef: Array) -> None:
    if spec.kernel.traits.is_linear:
        expanded = spec.X @ (spec.X.T @ coef)
    elif spec.kernel.traits.takes_gram:
        expanded = spec.X @ coef
    else:
        support = np.flatnonzero(answer.alpha)
        expanded = expansion(spec.kernel, spec.X, spec.X[support], coef[support])
    rounding = ROUNDING * float(answer.alpha @ answer.norms) / spec.l2
    require(np.abs(answer.scores - expanded / spec.l2), answer.reach + rounding * answer.norms, "w is not Σ α y φ(x)")


def _require_subgradient(spec: ProblemSpec, solution: Solution, answer: Examined) -> None:
    """Fenchel's inequality between the penalty at w and its conjugate at Σ α y x is a part of the gap."""
    w, coef = np.asarray(solution.w), _sides(spec, solution) * solution.alpha
    pull, rounding = spec.X.T @ coef, ROUNDING * (abs(spec.X).T @ solution.alpha + spec.l1)
    excess = np.maximum(np.abs(pull) - spec.l1 - rounding, 0)
    if spec.l2:
        conjugate = excess @ excess / (2 * spec.l2)
    else:  # the lower bound is from α scaled down until there is no excess
        require(excess.max(), spec.l1 * math.sqrt(answer.max_gap / max(answer.dual, TINY)), "|Σ α y x| is above l1")
        conjugate = excess.max() / spec.l1 * abs(w @ pull)
    allowed = answer.max_gap + 2 * rounding @ np.abs(w)
    penalty = spec.l2 * w @ w / 2 + spec.l1 * np.abs(w).sum()
    require(penalty + conjugate - w @ pull, 2 * allowed, "Σ α y x is not a subgradient of the penalty at w")
