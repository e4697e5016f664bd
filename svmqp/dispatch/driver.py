"""The one loop that solves a problem: `solve`, paths, pairs of classes and folds all go through it."""

import math
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

from svmqp.arrays import Vector
from svmqp.backends.protocol import Backend
from svmqp.backends.registry import get_backend
from svmqp.deadline import Deadline
from svmqp.dispatch.attempts import Attempts
from svmqp.dispatch.options import Clock, SolveOptions
from svmqp.dispatch.ranking import solve_near_margin
from svmqp.dispatch.routes import is_native, routes
from svmqp.dispatch.starts import Reached, warm_start
from svmqp.dual.clipping import clipped_in_turn
from svmqp.dual.presolve import Presolved
from svmqp.errors import BackendError
from svmqp.formulations.base import Formulation
from svmqp.formulations.dual import Dual
from svmqp.postprocess.proofs.feasibility import require_feasible
from svmqp.postprocess.proofs.separability import require_separable
from svmqp.postprocess.reading import solution_of
from svmqp.problems.base import Problem, presolve
from svmqp.problems.long_ranking import LongRanking
from svmqp.problems.ranking import Ranking
from svmqp.progress import announce, showing
from svmqp.resources import limits, memory_budget, serial_blas
from svmqp.results.answers import Answers, Stated
from svmqp.results.solution import Solution, details

THREADED_FROM = 10_000  # values of X; on fewer the BLAS uses one thread by itself


class SolveJob(NamedTuple):
    """A `deadline` stands in for the options' time limit, and so does a `clock` that the caller wants to read."""

    target: Problem | Formulation
    options: SolveOptions
    start: Solution | Reached | None = None
    deadline: Deadline | None = None
    clock: Clock | None = None


class Driver:
    """Consecutive problems on one workspace, such as `replace` gives, share kernel values and cached products."""

    def __init__(self, backend: str | Backend) -> None:
        self.backend = None if isinstance(backend, str) and backend == "auto" else get_backend(backend)
        self._previous: Presolved | None = None

    def solve(self, job: SolveJob) -> Solution:
        """With no warning."""
        answers, problem = self.answer(job), problem_of(job.target)
        assert isinstance(answers.stated, Stated) and self._previous is not None
        return solution_of(answers, self._previous.workspace.X if self._previous.has_functionals else problem.X)

    def answer(self, job: SolveJob) -> Answers:
        problem, clock = problem_of(job.target), job.clock or Clock(job.deadline or Deadline(job.options.time_limit))
        is_large = not problem._is_plain or problem.X.shape[0] > THREADED_FROM or problem.X.shape[1] > THREADED_FROM
        with showing(job.options.progress), serial_blas if is_large and is_native(self.backend) else nullcontext():
            if job.target is not problem or (ranking := LongRanking.of(problem)) is None:
                return self._answer(problem, job, clock)

            def solve(part: Ranking, options: SolveOptions) -> Answers:
                return self._answer(part, SolveJob(part, options), clock)

            return solve_near_margin(ranking, job.options, job.start, clock, solve)

    def _answer(self, problem: Problem, job: SolveJob, clock: Clock) -> Answers:
        options = job.options
        announce("building", math.inf)
        with clock.phase("build"):
            whole = self._presolved(problem, job)
            start = None if job.start is None else warm_start(problem, whole, job.start)
        is_textbook = not (options.polish and options.rescale)
        for number, clipped in enumerate([whole] if is_textbook else clipped_in_turn(whole)):
            with clock.phase("build"):
                candidates = routes(job.target, self.backend, clipped, options.rescale, options.wants_only_the_end)
                if not number:
                    with clock.grading():
                        require_feasible(whole, clock.deadline)
                        require_separable(whole, clock.deadline)
            attempts = [Attempts(problem, whole, clipped, route, options, clock) for route in candidates]
            held, budget = whole.dual.gram.held, memory_budget()
            with limits(memory=max(budget - held, budget / 4)) if held else nullcontext():
                if (answers := _first_answer(attempts, start)) is not None:
                    return answers
        raise AssertionError("The last of the clipped duals is the whole one.")

    def _presolved(self, problem: Problem, job: SolveJob) -> Presolved:
        presolved, previous = presolve(problem, compact=job.options.rescale), self._previous
        if previous and previous.workspace is presolved.workspace and previous.centred == presolved.centred:
            presolved = presolved.on(previous.dual.gram)
        elif problem._forebears and isinstance(job.start, Solution) and not presolved.has_functionals:
            for forebear in problem._forebears if (last := details(job.start).last_product) else ():
                forebear.hand_on(last, presolved.workspace, presolved.dual.gram)
        self._previous = presolved
        return presolved


def _first_answer(routes: list[Attempts], start: Vector | None) -> Answers | None:
    """Only "auto" has more than one, and the run names whichever answered."""
    for attempts in routes[:-1]:
        with suppress(BackendError):
            return attempts.answers(start)
    return routes[-1].answers(start)


def problem_of(target: Any) -> Problem:
    if isinstance(target, Problem):
        return target
    formulation = target if isinstance(target, Formulation) else Dual(target)
    formulation._require_unchanged()
    return formulation.problem
