"""`solve`."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from svmqp.arrays import Vector
from svmqp.backends import Backend, get_backend
from svmqp.dispatch.advice import warn_about
from svmqp.dispatch.attempts import Attempts, Clock, SolveOptions
from svmqp.dispatch.choice import choose
from svmqp.dispatch.progress import progress_line
from svmqp.dispatch.separability import require_separable
from svmqp.dual.presolve import Presolved
from svmqp.engine.gram import Gram
from svmqp.errors import BackendError, InvalidProblemError
from svmqp.formulations import Dual, Formulation
from svmqp.problems import Problem
from svmqp.solution import Solution


def solve(
    problem_or_formulation: Problem | Formulation,
    backend: str | Backend = "auto",
    *,
    tol: float = 1e-6,
    polish: bool = True,
    rescale: bool = True,
    time_limit: float | None = None,
    max_iter: int | None = None,
    start: Solution | None = None,
    trace: bool = False,
    progress: bool = False,
) -> Solution:
    """Solve with the backend, and certify the answer to the relative duality gap `tol`.

    `polish` ends with an active-set method that puts each α exactly in its class. `rescale=False` hands the backend
    the textbook matrices. `start` is an earlier solution on the same rows. `trace` records the gap of each iterate.
    Any status but `optimal` comes with a `NotCertifiedWarning`.
    """
    settings = SolveOptions(tol, polish, rescale, time_limit, max_iter, trace, progress)
    return warn_about(solve_with(problem_or_formulation, backend, settings, start))


def solve_quietly(
    target: Problem | Formulation, backend: str | Backend = "auto", *, start: Solution | None = None, **settings: Any
) -> Solution:
    """`solve` without its warnings, for callers that solve many problems and warn once."""
    return solve_with(target, backend, SolveOptions(**settings), start)


def solve_with(
    target: Problem | Formulation,
    backend: str | Backend,
    settings: SolveOptions,
    start: Solution | None,
    gram: Gram | None = None,
) -> Solution:
    """`gram` carries kernel work over from an earlier solve on the same rows."""
    given = target if isinstance(target, Formulation) else None
    problem = problem_of(target)
    solver = None if isinstance(backend, str) and backend == "auto" else get_backend(backend)
    clock = Clock(settings.time_limit)
    with progress_line(settings.progress) as show:
        with clock.phase("build"):
            presolved = Presolved(problem, gram=gram)
            coef = None if start is None else warm_start(presolved, start)
            form, solvers = choose(given, solver, presolved, settings.rescale)
            require_separable(presolved, clock.expired)
        for solver in solvers[:-1]:  # only "auto" has more than one, and the run names whichever answered
            with suppress(BackendError):
                return Attempts(presolved, form, solver, settings, clock, show).solution(coef)
        return Attempts(presolved, form, solvers[-1], settings, clock, show).solution(coef)


def problem_of(target: Any) -> Problem:
    formulation = target if isinstance(target, Formulation) else Dual(target)
    formulation._require_unchanged()
    return formulation.problem


def warm_start(presolved: Presolved, start: Solution) -> Vector:
    """Feasible coefficients from another solution. They grow with C, so that rows on the bound stay on it."""
    terms, n = presolved.terms, presolved.problem.X.shape[0]
    if not isinstance(start, Solution):
        raise InvalidProblemError(f"start must be a Solution, not {type(start).__name__}.")
    if len(start.alpha) != n:
        raise InvalidProblemError(f"start is a solution on {len(start.alpha)} rows, but the problem has {n}.")
    coef = start._coefficients if len(start._coefficients) == len(terms.rows) else start.dual_coef[terms.rows]
    coef, ratio = coef[presolved.used], getattr(presolved.problem, "C", math.inf) / start._largest
    if 0 < ratio < math.inf and (len(start.partition.bound) or presolved.dual.totals.any()):
        coef = coef * ratio
        coef = np.where(
            np.isclose(np.abs(coef), presolved.upper, rtol=1e-14, atol=0), np.copysign(presolved.upper, coef), coef
        )
    return presolved.dual.make_feasible(coef)
