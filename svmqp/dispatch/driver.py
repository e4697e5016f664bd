"""The one loop that solves problems: `solve`, paths, pairs of classes and folds all go through it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Vector
from svmqp.backends.protocol import Backend
from svmqp.backends.registry import get_backend
from svmqp.dispatch.attempts import Attempts, Clock, SolveOptions
from svmqp.dispatch.batch import BatchSolver, suits_batch
from svmqp.dispatch.feasibility import require_feasible
from svmqp.dispatch.progress import progress_line
from svmqp.dispatch.ranking import solve_near_margin
from svmqp.dispatch.recorded import Batch, bare_presolve
from svmqp.dispatch.routes import routes
from svmqp.dispatch.separability import require_separable
from svmqp.dispatch.starts import from_batch, warm_start
from svmqp.dispatch.startup import startup
from svmqp.dual.batch import DualBatch, fits_batch
from svmqp.dual.clipping import clipped_in_turn
from svmqp.dual.presolve import Presolved
from svmqp.errors import BackendError
from svmqp.formulations.base import Formulation
from svmqp.formulations.dual import Dual
from svmqp.problems.base import Problem
from svmqp.problems.ranking import Ranking
from svmqp.resources import limits
from svmqp.solution import Solution


class SolveJob(NamedTuple):
    """With `follows`, the start is the solution of the job before, if there is one.

    `reached` is where a batch left the stated terms, so that only the general route is still to be tried.
    """

    target: Problem | Formulation
    options: SolveOptions
    start: Solution | None = None
    follows: bool = False
    reached: Vector | None = None


class BatchAnswer(NamedTuple):
    """A problem that the compiled batch has certified. Its solution costs about as much again to assemble."""

    batch: Batch
    problem: Problem
    presolved: Presolved

    def solution(self) -> Solution:
        return self.batch.solution(0, self.problem, self.presolved, slice(None), slice(None))


def solve_many(jobs: Iterable[SolveJob], backend: str | Backend) -> Iterator[Solution]:
    """A solution for each job, made when it is asked for, with no warning."""
    driver, solution = Driver(backend), None
    for job in jobs:
        if job.follows and solution:
            has_few_free = len(solution.partition.free) <= job.options.most_polished
            job = job._replace(start=solution, options=replace(job.options, polishes_certified=has_few_free))
        answer = driver.answer(job)
        yield (solution := answer.solution() if isinstance(answer, BatchAnswer) else answer)


class Driver:
    """Consecutive problems on one workspace, such as `replace` gives, share kernel values and cached products."""

    def __init__(self, backend: str | Backend) -> None:
        self._backend = None if isinstance(backend, str) and backend == "auto" else get_backend(backend)
        self._previous: Presolved | None = None
        self._small: BatchSolver | None = None

    def answer(self, job: SolveJob) -> Solution | BatchAnswer:
        problem, clock = problem_of(job.target), Clock(job.options.time_limit)
        with limits(threads=job.options.threads):
            if isinstance(problem, Ranking) and problem._is_too_long and job.target is problem:
                return self._near_margin(problem, job, clock)
            is_plain = self._backend is None and job.target is problem and job.reached is None and problem._is_plain
            if is_plain and job.options.suit_batch and suits_batch(problem.kernel):
                found = self._by_batch(problem, job, clock)
                if isinstance(found, BatchAnswer):
                    return found
                job = found
            return self._by_general_route(problem, job, clock)

    def _near_margin(self, problem: Ranking, job: SolveJob, clock: Clock) -> Solution:
        def solve(part: Ranking, options: SolveOptions) -> Solution:
            return self._by_general_route(part, SolveJob(part, options), clock)

        return solve_near_margin(problem, job.options, job.start, clock, solve)

    def _by_batch(self, problem: Problem, job: SolveJob, clock: Clock) -> BatchAnswer | SolveJob:
        """The answer, or else the job for the general route."""
        with clock.phase("build"):
            presolved, workspace, small = bare_presolve(problem), problem._workspace, self._small
            sizes = np.array([presolved.stated.size])
            if not startup.is_due(sizes, job.options.time_limit):
                return job._replace(options=replace(job.options, on_numpy=startup.is_on_numpy(sizes)))
            if small is None or small.workspace is not workspace or small.centred != presolved.centred:
                small = self._small = BatchSolver(workspace, presolved.centred)
            if not (small.takes(sizes, presolved.dual.caps) and fits_batch(presolved)):
                return job
            start = None if job.start is None else presolved.by_term(warm_start(problem, presolved, job.start))
            duals = DualBatch.single(presolved, workspace.index[presolved.stated.rows])
        with clock.phase("solve"):
            batch = small.solve(duals, job.options.tol, presolved.target_offset, start, clock.expired)
        # A model stores one sum for each row, and the compiled certificate does not allow for the rounding of that.
        terms_a_row = (
            1 if presolved.one_term_a_row else np.bincount(presolved.stated.rows[batch.coef != 0]).max(initial=0)
        )
        if batch.results["certified"][0] and terms_a_row <= 1:
            return BatchAnswer(replace(batch, seconds=clock.seconds), problem, presolved)
        return job._replace(reached=batch.coef)

    def _by_general_route(self, problem: Problem, job: SolveJob, clock: Clock) -> Solution:
        options, previous = job.options, self._previous
        with progress_line(options.progress) as show:
            with clock.phase("build"):
                presolved = problem._presolve()
                if previous and previous.workspace is presolved.workspace and previous.centred == presolved.centred:
                    presolved = presolved.on(previous.dual.gram)
                elif job.start is not None and problem._forebear and presolved.workspace is problem._workspace:
                    problem._forebear.hand_on(presolved.workspace, presolved.dual.gram)
                self._previous, coef = presolved, _first_point(problem, presolved, job)
            is_textbook = not (options.polish and options.rescale)
            for number, clipped in enumerate([presolved] if is_textbook else clipped_in_turn(presolved)):
                with clock.phase("build"):
                    candidates = routes(job.target, self._backend, clipped, options.rescale)
                    if not number:
                        require_feasible(presolved, clock.left())
                        require_separable(presolved, clock.expired)
                attempts = [Attempts(presolved, clipped, route, options, clock, show) for route in candidates]
                if (solution := _first_answer(attempts, coef)) is not None:
                    break
        assert solution is not None
        if presolved.workspace is problem._workspace:
            presolved.workspace.note_use(presolved.dual.gram)
        return solution


def _first_answer(routes: list[Attempts], coef: Vector | None) -> Solution | None:
    """Only "auto" has more than one, and the run names whichever answered."""
    for attempts in routes[:-1]:
        with suppress(BackendError):
            return attempts.solution(coef)
    return routes[-1].solution(coef)


def problem_of(target: Any) -> Problem:
    formulation = target if isinstance(target, Formulation) else Dual(target)
    formulation._require_unchanged()
    return formulation.problem


def _first_point(problem: Problem, presolved: Presolved, job: SolveJob) -> Vector | None:
    if job.reached is not None and job.reached.any():
        coef = from_batch(presolved.dual, job.reached[presolved.used])
        if coef is not None:
            return coef
    return None if job.start is None else warm_start(problem, presolved, job.start)
