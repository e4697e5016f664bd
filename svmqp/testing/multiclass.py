"""The KKT conditions of the problems with all classes in one."""

import numpy as np

from svmqp.arrays import Array
from svmqp.dispatch.faults import FEASIBLE
from svmqp.results.solution import Solution
from svmqp.testing.answers import ROUNDING, Examined, require
from svmqp.testing.recipes import ProblemSpec


def coefficients(spec: ProblemSpec, solution: Solution) -> Array:
    """Of each row in each f: Σα in its own, and −α in another."""
    return _is_own(spec, solution) * solution.alpha.sum(axis=1, keepdims=True) - solution.alpha


def require_dual_feasible(spec: ProblemSpec, solution: Solution) -> None:
    require(-solution.alpha, 0.0, "α is negative")
    require(solution.alpha[_is_own(spec, solution)], 0.0, "α is not 0 at the row's own class")
    require(-_room(spec, solution), FEASIBLE * spec.C * spec.weights, "α is above its bound")


def require_primal_feasible(spec: ProblemSpec, solution: Solution, answer: Examined) -> None:
    losses = np.maximum(_shortfalls(spec, solution, answer), 0)
    needed = losses.max(axis=1) if spec.kind == "crammer_singer" else losses.sum(axis=1)
    allowed = 2 * losses.shape[1] * answer.noise
    require((needed - solution.slack) * (spec.weights > 0), allowed, "The margin constraint is broken")


def require_beta(spec: ProblemSpec, solution: Solution) -> None:
    error = np.abs(solution.beta.reshape(len(spec.y), -1) - _room(spec, solution))
    require(error, ROUNDING * spec.C * spec.weights, "α + β is not C")


def require_complementary(spec: ProblemSpec, solution: Solution, answer: Examined) -> None:
    shortfalls, noise = _shortfalls(spec, solution, answer), 4 * answer.noise[:, None]
    slack = solution.slack[:, None] if spec.kind == "crammer_singer" else np.maximum(shortfalls, 0)
    require(solution.alpha * (slack - shortfalls - noise), answer.max_gap, "α is positive off the margin")
    products = np.maximum(_room(spec, solution), 0) * (slack - noise)
    require(products, answer.max_gap, "α is below its bound although the slack is positive")


def _is_own(spec: ProblemSpec, solution: Solution) -> Array:
    return spec.y[:, None] == np.arange(solution.alpha.shape[1])


def _shortfalls(spec: ProblemSpec, solution: Solution, answer: Examined) -> Array:
    """1 − f_y + f_k, and 0 at the own class."""
    is_own = _is_own(spec, solution)
    return ~is_own - answer.scores[is_own][:, None] + answer.scores


def _room(spec: ProblemSpec, solution: Solution) -> Array:
    """C_i less each α, or in one column less their sum."""
    caps = spec.C * spec.weights[:, None]
    if spec.kind == "crammer_singer":
        return caps - solution.alpha.sum(axis=1, keepdims=True)
    return caps * ~_is_own(spec, solution) - solution.alpha
