"""Changes to a problem whose effect on the optimum is known, so that a solver can be tested without knowing it.

Each takes `(problem, solver=svmqp.solve, *, tol=1e-6)` and raises AssertionError if the solver breaks the rule, or
InvalidProblemError if the rule does not hold for such a problem. `solver` maps a problem to a Solution.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from svmqp.arrays import dense
from svmqp.dispatch import solve
from svmqp.errors import InvalidProblemError
from svmqp.formulations import Dual, Primal
from svmqp.kernels import Precomputed
from svmqp.kernels.traits import INNER, SQUARES
from svmqp.problems import Problem
from svmqp.results.solution import Solution
from svmqp.testing.answers import Examined, require, require_same
from svmqp.testing.recipes import MARGINS, MULTICLASS, RESIDUALS, ProblemSpec

Solver: TypeAlias = Callable[[Any], Solution]
WITH_C = ("soft_margin", "squared_hinge", "epsilon_regression", "nu_regression", *RESIDUALS, *MULTICLASS)


class NotApplicableError(InvalidProblemError):
    """The invariance does not hold for this kind of problem."""


def row_order(problem: Problem, solver: Solver = solve, *, tol: float = 1e-6) -> None:
    """Shuffling the rows changes nothing.

    Parameters
    ----------
    problem : Problem
        One of the built-in kinds.
    solver : callable, default svmqp.solve
        From a problem to its Solution, which `svmqp.certify` can make.
    tol : float, default 1e-6
        Tolerances follow from a solution's relative gap, or from this one if it is smaller.

    Raises
    ------
    AssertionError
        If the solver breaks the rule.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    spec = ProblemSpec.of(problem)
    order = np.roll(np.random.default_rng(0).permutation(len(spec.y)), 1)
    require_same(_answer(problem, solver, tol).take(order), _answer(spec.take(order).build(), solver, tol))


def label_swap(problem: Problem, solver: Solver = solve, *, tol: float = 1e-6) -> None:
    """Swapping the classes, or negating the targets, negates w. Reversing several classes reverses their f.

    Parameters
    ----------
    problem : Problem
        Any but one-class.
    solver : callable, default svmqp.solve
        From a problem to its Solution, which `svmqp.certify` can make.
    tol : float, default 1e-6
        Tolerances follow from a solution's relative gap, or from this one if it is smaller.

    Raises
    ------
    AssertionError
        If the solver breaks the rule.
    InvalidProblemError
        If the rule does not hold for such a problem.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    spec = ProblemSpec.of(problem)
    _needs(spec.kind != "one_class", "labels")
    if spec.is_multiclass:
        swapped = _answer(spec.replace(y=spec.y.max() - spec.y).build(), solver, tol)
        scores = swapped.scores[:, ::-1]
    else:
        swapped = _answer(spec.replace(y=-spec.y, quantile=1 - spec.quantile).build(), solver, tol)
        scores = -swapped.scores
    require_same(_answer(problem, solver, tol), replace(swapped, scores=scores))


def rotation(problem: Problem, solver: Solver = solve, *, tol: float = 1e-6) -> None:
    """Rotating the rows changes no decision value.

    Parameters
    ----------
    problem : Problem
        With a linear, RBF or polynomial kernel.
    solver : callable, default svmqp.solve
        From a problem to its Solution, which `svmqp.certify` can make.
    tol : float, default 1e-6
        Tolerances follow from a solution's relative gap, or from this one if it is smaller.

    Raises
    ------
    AssertionError
        If the solver breaks the rule.
    InvalidProblemError
        If the rule does not hold for such a problem.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    spec = ProblemSpec.of(problem)
    _needs(
        spec.kernel.traits.formula.pairing in (INNER, SQUARES) and not spec.l1,
        "a linear, RBF or polynomial kernel, and no l1",
    )
    X = dense(spec.X)
    for mirror in np.random.default_rng(0).standard_normal((2, X.shape[1])):  # two reflections make a rotation
        X = X - np.outer(X @ mirror, 2 * mirror / (mirror @ mirror))
    require_same(_answer(problem, solver, tol), _answer(spec.replace(X=X).build(), solver, tol))


def shift(problem: Problem, solver: Solver = solve, *, tol: float = 1e-6) -> None:
    """Shifting the rows changes only b under a linear kernel, and nothing under RBF and Laplacian kernels.

    Parameters
    ----------
    problem : Problem
        With an RBF or Laplacian kernel; or with a linear one and an intercept, and not one-class.
    solver : callable, default svmqp.solve
        From a problem to its Solution, which `svmqp.certify` can make.
    tol : float, default 1e-6
        Tolerances follow from a solution's relative gap, or from this one if it is smaller.

    Raises
    ------
    AssertionError
        If the solver breaks the rule.
    InvalidProblemError
        If the rule does not hold for such a problem.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    spec = ProblemSpec.of(problem)
    absorbed = spec.kernel.traits.is_linear and spec.intercept and spec.kind != "one_class"
    _needs(absorbed or spec.kernel.traits.is_radial, "a radial kernel, or a linear one and an intercept")
    X = dense(spec.X)
    offset = 2 * np.ptp(X, axis=0) if np.ptp(X) else np.ones(X.shape[1])
    moved = spec.replace(X=X + offset).build()
    solution = solver(moved)
    answer = Examined.of(moved, solution, tol)
    if solution.w is not None:
        scores = answer.scores - answer.scale * (solution.w @ offset)
        answer = replace(answer, scores=scores, norms=answer.norms + np.linalg.norm(offset))
    require_same(_answer(problem, solver, tol), answer)


def scale_against_C(problem: Problem, solver: Solver = solve, *, tol: float = 1e-6) -> None:
    """Under a linear kernel, rows 4 times as long with C / 16 and l1 / 4 keep f, at 1/16 of the objective.

    Parameters
    ----------
    problem : Problem
        With a linear kernel, and a C or a hard margin.
    solver : callable, default svmqp.solve
        From a problem to its Solution, which `svmqp.certify` can make.
    tol : float, default 1e-6
        Tolerances follow from a solution's relative gap, or from this one if it is smaller.

    Raises
    ------
    AssertionError
        If the solver breaks the rule.
    InvalidProblemError
        If the rule does not hold for such a problem.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    spec = ProblemSpec.of(problem)
    _needs(spec.kernel.traits.is_linear and spec.kind in (*WITH_C, "hard_margin"), "a linear kernel and a C")
    scaled = _answer(spec.replace(X=4 * spec.X, C=spec.C / 16, l1=spec.l1 / 4).build(), solver, tol)
    sixteenfold = {name: 16 * getattr(scaled, name) for name in ("primal", "dual", "gap", "alpha")}
    require_same(_answer(problem, solver, tol), replace(scaled, norms=scaled.norms / 4, **sixteenfold))


def weights_against_repeats(problem: Problem, solver: Solver = solve, *, tol: float = 1e-6) -> None:
    """k times the weight equals k copies of the row.

    Parameters
    ----------
    problem : Problem
        Any but a hard margin.
    solver : callable, default svmqp.solve
        From a problem to its Solution, which `svmqp.certify` can make.
    tol : float, default 1e-6
        Tolerances follow from a solution's relative gap, or from this one if it is smaller.

    Raises
    ------
    AssertionError
        If the solver breaks the rule.
    InvalidProblemError
        If the rule does not hold for such a problem.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    spec = ProblemSpec.of(problem)
    _needs(spec.kind != "hard_margin", "weights")
    copies = 1 + np.arange(1, len(spec.y) + 1) % 3
    rows = np.repeat(np.arange(len(copies)), copies)
    weighted = _answer(spec.replace(weights=spec.weights * copies).feasible().build(), solver, tol)
    require_same(weighted.take(rows), _answer(spec.take(rows).feasible().build(), solver, tol))


def removing_zero_rows(problem: Problem, solver: Solver = solve, *, tol: float = 1e-6) -> None:
    """Rows with α = 0 can go.

    Parameters
    ----------
    problem : Problem
        One without ν.
    solver : callable, default svmqp.solve
        From a problem to its Solution, which `svmqp.certify` can make.
    tol : float, default 1e-6
        Tolerances follow from a solution's relative gap, or from this one if it is smaller.

    Raises
    ------
    AssertionError
        If the solver breaks the rule.
    InvalidProblemError
        If the rule does not hold for such a problem.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    spec = ProblemSpec.of(problem)
    _needs(
        spec.kind in (*MARGINS, "epsilon_regression", *RESIDUALS), "no ν, whose meaning changes with the number of rows"
    )
    answer = _answer(problem, solver, tol)
    heaviest = [np.argmax(spec.weights * (sign * spec.y >= 0)) for sign in (-1, 1)]  # so that both classes stay
    kept = np.union1d(np.flatnonzero(answer.alpha), heaviest)
    require_same(answer.take(kept), _answer(spec.take(kept).build(), solver, tol))


def primal_against_dual(problem: Problem, solver: Solver = solve, *, tol: float = 1e-6) -> None:
    """Both formulations have the same optimum.

    Parameters
    ----------
    problem : Problem
        One of the built-in kinds.
    solver : callable, default svmqp.solve
        From a `Primal` or a `Dual` to its Solution.
    tol : float, default 1e-6
        Tolerances follow from a solution's relative gap, or from this one if it is smaller.

    Raises
    ------
    AssertionError
        If the solver breaks the rule.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    require_same(*(Examined.of(problem, solver(form(problem)), tol) for form in (Primal, Dual)))


def linear_against_precomputed(problem: Problem, solver: Solver = solve, *, tol: float = 1e-6) -> None:
    """A kernel, linear or other, equals its Gram matrix.

    Parameters
    ----------
    problem : Problem
        With any kernel but `Precomputed`.
    solver : callable, default svmqp.solve
        From a problem to its Solution, which `svmqp.certify` can make.
    tol : float, default 1e-6
        Tolerances follow from a solution's relative gap, or from this one if it is smaller.

    Raises
    ------
    AssertionError
        If the solver breaks the rule.
    InvalidProblemError
        If the rule does not hold for such a problem.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    spec = ProblemSpec.of(problem)
    _needs(not spec.kernel.traits.takes_gram and not spec.l1, "a kernel that is not precomputed, and no l1")
    gram = spec.replace(X=spec.kernel(spec.X, spec.X), kernel=Precomputed(assume_psd=True))
    require_same(_answer(problem, solver, tol), _answer(gram.build(), solver, tol))


def large_C_against_hard_margin(problem: Problem, solver: Solver = solve, *, tol: float = 1e-6) -> None:
    """A soft margin whose C exceeds every α of the hard margin is that hard margin.

    Parameters
    ----------
    problem : Problem
        A hard margin.
    solver : callable, default svmqp.solve
        From a problem to its Solution, which `svmqp.certify` can make.
    tol : float, default 1e-6
        Tolerances follow from a solution's relative gap, or from this one if it is smaller.

    Raises
    ------
    AssertionError
        If the solver breaks the rule.
    InvalidProblemError
        If the rule does not hold for such a problem.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    spec = ProblemSpec.of(problem)
    _needs(spec.kind == "hard_margin", "a hard margin")
    hard = _answer(problem, solver, tol)
    soft = spec.replace(kind="soft_margin", C=4 * hard.primal, weights=np.sign(spec.weights))  # Σα = 2·objective
    require_same(hard, _answer(soft.build(), solver, tol))


def objective_rises_with_C(problem: Problem, solver: Solver = solve, *, tol: float = 1e-6) -> None:
    """Doubling C raises the objective, and at most doubles it.

    Parameters
    ----------
    problem : Problem
        With a finite C.
    solver : callable, default svmqp.solve
        From a problem to its Solution, which `svmqp.certify` can make.
    tol : float, default 1e-6
        Tolerances follow from a solution's relative gap, or from this one if it is smaller.

    Raises
    ------
    AssertionError
        If the solver breaks the rule.
    InvalidProblemError
        If the rule does not hold for such a problem.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    spec = ProblemSpec.of(problem)
    _needs(spec.kind in WITH_C, "a finite C")
    low, high = _answer(problem, solver, tol), _answer(problem.replace(C=2 * spec.C), solver, tol)
    require(low.primal - high.dual, low.max_gap + high.max_gap, "The objective falls when C doubles")
    require(high.primal - 2 * low.dual, 2 * low.max_gap + high.max_gap, "The objective more than doubles when C does")


RULES = (
    row_order,
    label_swap,
    rotation,
    shift,
    scale_against_C,
    weights_against_repeats,
    removing_zero_rows,
    linear_against_precomputed,
    large_C_against_hard_margin,
    objective_rises_with_C,
)
__all__ = ["check_invariances", "primal_against_dual", *(rule.__name__ for rule in RULES)]


def check_invariances(problem: Problem, solver: Solver = solve, *, tol: float = 1e-6) -> list[str]:
    """Check every invariance of `svmqp.testing.invariances` that holds for this problem.

    `primal_against_dual` is left out, since it needs a solver that takes formulations.

    Parameters
    ----------
    problem : Problem
        One of the built-in kinds.
    solver : callable, default svmqp.solve
        From a problem to its Solution, which `svmqp.certify` can make.
    tol : float, default 1e-6
        Tolerances follow from a solution's relative gap, or from this one if it is smaller.

    Returns
    -------
    list of str
        The names of those that were checked.

    Raises
    ------
    AssertionError
        If the solver breaks one. The message starts with its name.
    UnsupportedError
        If the problem is a subclass with its own `dual` or `interpret`.
    """
    checked = []
    for rule in RULES:
        try:
            rule(problem, solver, tol=tol)
        except NotApplicableError:
            continue
        except AssertionError as error:
            raise AssertionError(f"{rule.__name__}: {error}") from error
        checked.append(rule.__name__)
    return checked


def _needs(condition: bool, what: str) -> None:
    if not condition:
        raise NotApplicableError(f"This invariance holds only for a problem with {what}.")


def _answer(problem: Problem, solver: Solver, tol: float) -> Examined:
    return Examined.of(problem, solver(problem), tol)
