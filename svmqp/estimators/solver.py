"""Solves the problems of one fit under one clock, and warns once for all of them."""

import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

from svmqp.dispatch import solve_quietly
from svmqp.dispatch.advice import concern
from svmqp.errors import InvalidProblemError
from svmqp.formulations import Dual, Primal
from svmqp.problems import Problem
from svmqp.problems.validation import as_number
from svmqp.resources import limits, memory_budget, thread_count
from svmqp.solution import Solution, Status

T = TypeVar("T")
Task = Callable[[], AbstractContextManager[Problem]]  # builds a problem when its turn comes, and words its errors

FORMS: dict[str, Callable[[Problem], Any]] = {"auto": lambda problem: problem, "primal": Primal, "dual": Dual}


@dataclass(frozen=True)
class Solver:
    """How to solve. `time_limit` is for all the problems together, `max_iter` for each."""

    backend: Any = "auto"
    form: str = "auto"
    tol: float = 1e-6
    time_limit: float | None = None
    max_iter: int | None = None
    n_jobs: int | None = None
    progress: bool = False
    polish: bool = True

    def __post_init__(self) -> None:
        if self.form not in FORMS:
            raise InvalidProblemError(f"form must be one of {', '.join(FORMS)}, not {self.form!r}.")
        if self.time_limit is not None:
            as_number(self.time_limit, "time_limit", zero=True, most=float("inf"))

    def solve(
        self, problem: Problem, start: Solution | None, seconds: float | None, progress: bool = False
    ) -> Solution:
        """One problem, with no warning. A start on another number of rows is left out."""
        if start is not None and len(start.alpha) != problem.X.shape[0]:
            start = None
        settings: dict[str, Any] = {"tol": self.tol, "polish": self.polish, "max_iter": self.max_iter}
        statement = FORMS[self.form](problem)
        return solve_quietly(statement, self.backend, time_limit=seconds, start=start, progress=progress, **settings)

    def solve_all(self, tasks: Sequence[Task], starts: Sequence[Solution] = ()) -> list[Solution]:
        """Under a time limit each problem first gets an equal share; what is left goes to those that ran out."""
        deadline = None if self.time_limit is None else time.monotonic() + self.time_limit
        solutions = self._round(tasks, starts if len(starts) == len(tasks) else [None] * len(tasks), deadline)
        late = [place for place, solution in enumerate(solutions) if solution.status == Status.TIME_LIMIT]
        if deadline is not None and late and time.monotonic() < deadline:
            again = self._round([tasks[place] for place in late], [solutions[place] for place in late], deadline)
            for place, solution in zip(late, again, strict=True):
                solutions[place] = min(solution, solutions[place], key=lambda found: found.certificate.gap)
        _warn_once(solutions)
        return solutions

    def _round(
        self, tasks: Sequence[Task], starts: Sequence[Solution | None], deadline: float | None
    ) -> list[Solution]:
        def turn(place: int, workers: int) -> Solution:
            with tasks[place]() as problem:
                share = min(1, workers / (len(tasks) - place))
                seconds = None if deadline is None else max(share * (deadline - time.monotonic()), 0)
                return self.solve(problem, starts[place], seconds, self.progress and len(tasks) == 1)

        if len(tasks) == 1:
            return [turn(0, 1)]
        workers = self.workers(len(tasks))
        jobs = [partial(turn, place, workers) for place in range(len(tasks))]
        return self.run(jobs, "Pairs of classes", require="sharedmem")

    def workers(self, jobs: int) -> int:
        from joblib import effective_n_jobs

        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise InvalidProblemError(f"n_jobs must be None or a whole number other than 0, not {self.n_jobs!r}.")
        return max(1, min(effective_n_jobs(self.n_jobs), jobs))

    def run(self, jobs: Sequence[Callable[[], T]], activity: str, **hints: str) -> list[T]:
        """The results in order, through joblib. Jobs that run at once divide the threads and the memory budget."""
        from joblib import Parallel, delayed

        workers = self.workers(len(jobs))
        shares = memory_budget() / workers, max(1, thread_count() // workers)
        parallel = Parallel(self.n_jobs, return_as="generator", **hints)
        results: Iterable[T] = parallel(delayed(_within)(job, *shares) for job in jobs)
        if self.progress:
            from rich.console import Console
            from rich.progress import track

            results = track(results, activity, total=len(jobs), console=Console(stderr=True))
        return list(results)


def _within(job: Callable[[], T], memory: float, threads: int) -> T:
    with limits(memory=memory, threads=threads):
        return job()


def _warn_once(solutions: Sequence[Solution]) -> None:
    """One warning of each kind, worded for the pair of classes with the worst gap."""
    kinds: dict[type[Warning], list[tuple[Solution, Warning]]] = {}
    for solution in solutions:
        if warning := concern(solution):
            kinds.setdefault(type(warning), []).append((solution, warning))
    for kind, found in kinds.items():
        worst, warning = max(found, key=lambda entry: entry[0].certificate.gap)
        if len(solutions) > 1 and worst.classes is not None:
            first, second = worst.classes.tolist()
            warning = kind(f"In {len(found)} of {len(solutions)} pairs, such as {first!r} and {second!r}: {warning}")
        warnings.warn(warning, stacklevel=2)
