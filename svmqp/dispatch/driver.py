"""The one loop that solves problems: `solve`, paths, pairs of classes and folds all go through it."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Vector
from svmqp.backends.protocol import Backend
from svmqp.backends.registry import get_backend
from svmqp.dispatch.attempts import Attempts, Clock, SolveOptions
from svmqp.dispatch.progress import progress_line
from svmqp.dispatch.routes import routes
from svmqp.dispatch.separability import require_separable
from svmqp.dual.presolve import Presolved
from svmqp.errors import BackendError, InvalidProblemError
from svmqp.formulations.base import Formulation
from svmqp.formulations.dual import Dual
from svmqp.problems.base import Problem
from svmqp.resources import limits
from svmqp.solution import Solution


class SolveJob(NamedTuple):
    """With `follows`, the start is the solution of the job before, if there is one."""

    target: Problem | Formulation
    options: SolveOptions
    start: Solution | None = None
    follows: bool = False


def solve_many(jobs: Iterable[SolveJob], backend: str | Backend) -> Iterator[Solution]:
    """A solution for each job, made when it is asked for, with no warning.

    Consecutive problems on one workspace, such as `replace` gives, share a Gram matrix with its cached products.
    """
    solver = None if isinstance(backend, str) and backend == "auto" else get_backend(backend)
    previous, solution = None, None
    for target, options, start, follows in jobs:
        problem, clock = problem_of(target), Clock(options.time_limit)
        start = solution if follows and solution else start
        if follows and solution and len(solution.partition.free) > options.most_polished:
            options = replace(options, polish=False)
        with progress_line(options.progress) as show, limits(threads=options.threads):
            with clock.phase("build"):
                presolved = problem._presolve()
                if previous and previous.workspace is presolved.workspace and previous.centred == presolved.centred:
                    presolved = presolved.on(previous.dual.gram)
                previous, coef = presolved, None if start is None else warm_start(problem, presolved, start)
                *preferred, last = routes(target, solver, presolved, options.rescale)
                require_separable(presolved, clock.expired)
            for route in preferred:  # only "auto" has more than one, and the run names whichever answered
                with suppress(BackendError):
                    solution = Attempts(presolved, route, options, clock, show).solution(coef)
                    break
            else:
                solution = Attempts(presolved, last, options, clock, show).solution(coef)
        yield solution


def problem_of(target: Any) -> Problem:
    formulation = target if isinstance(target, Formulation) else Dual(target)
    formulation._require_unchanged()
    return formulation.problem


def warm_start(problem: Problem, presolved: Presolved, start: Solution) -> Vector:
    """Feasible coefficients from another solution. They grow with C, so that rows on the bound stay on it."""
    stated, dual, n = presolved.stated, presolved.dual, problem.X.shape[0]
    if not isinstance(start, Solution):
        raise InvalidProblemError(f"start must be a Solution, not {type(start).__name__}.")
    if len(start.alpha) != n:
        raise InvalidProblemError(f"start is a solution on {len(start.alpha)} rows, but the problem has {n}.")
    coef = start._coefficients if len(start._coefficients) == stated.size else start.dual_coef[stated.rows]
    coef, ratio = coef[presolved.used], problem._C / start._largest
    if 0 < ratio < math.inf and (len(start.partition.bound) or dual.totals.any()):
        bound = np.where(coef < 0, dual.low, dual.high)
        coef = np.where(np.isclose(coef * ratio, bound, rtol=1e-14, atol=0), bound, coef * ratio)
    return dual.make_feasible(coef)
