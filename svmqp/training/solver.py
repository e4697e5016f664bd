"""The settings of a fit that concern how it is solved, and the running of its jobs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeVar

from svmqp.deadline import Deadline
from svmqp.dispatch.driver import SolveJob
from svmqp.dispatch.options import SolveOptions
from svmqp.errors import InvalidProblemError, NotCertifiedWarning
from svmqp.formulations import Dual, Primal
from svmqp.problems import Problem
from svmqp.progress import announce_step, showing
from svmqp.resources import limits, limits_of_each
from svmqp.results.solution import Solution, details
from svmqp.validation import as_number

T = TypeVar("T")

FORMS: dict[str, Callable[[Problem], Any]] = {"auto": lambda problem: problem, "primal": Primal, "dual": Dual}


@dataclass(frozen=True)
class Solver:
    """How to solve. `time_limit` is for all the problems of a fit together, `max_iter` for each."""

    backend: Any = "auto"
    form: str = "auto"
    tol: float = 1e-6
    time_limit: float | None = None
    max_iter: int | None = None
    n_jobs: int | None = None
    progress: bool = False
    warning: type[NotCertifiedWarning] = NotCertifiedWarning
    polishes_certified: bool = True  # as in `SolveOptions`

    def __post_init__(self) -> None:
        if self.form not in FORMS:
            raise InvalidProblemError(f"form must be one of {', '.join(FORMS)}, not {self.form!r}.")
        as_number(self.tol, "tol")
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise InvalidProblemError(f"n_jobs must be None or a whole number other than 0, not {self.n_jobs!r}.")
        if self.time_limit is not None:
            as_number(self.time_limit, "time_limit", zero=True, most=float("inf"))

    @property
    def is_native(self) -> bool:
        return self.backend in ("auto", "native") and self.form != "primal"

    @property
    def can_solve_at_once(self) -> bool:
        return self.is_native and self.max_iter is None

    def job(self, problem: Problem, start: Solution | None, deadline: Deadline) -> SolveJob:
        """A start on another number of rows is left out."""
        if start is not None and details(start).n_rows != problem.X.shape[0]:
            start = None
        if self.time_limit is not None:  # which no one problem may pass, however many fits share the deadline
            deadline = Deadline(min(self.time_limit, deadline.left()))
        more = {"max_iter": self.max_iter, "progress": self.progress, "polishes_certified": self.polishes_certified}
        return SolveJob(FORMS[self.form](problem), SolveOptions(self.tol, **more), start, deadline)  # type: ignore[arg-type]

    def workers(self, jobs: int) -> int:
        from joblib import effective_n_jobs

        return max(1, min(effective_n_jobs(self.n_jobs), jobs))

    def run(self, jobs: Sequence[Callable[[], T]], activity: str) -> list[T]:
        """The results in order, through joblib. Jobs that run at once divide the threads and the memory budget."""
        from joblib import Parallel, delayed

        shares = limits_of_each(self.workers(len(jobs)))
        results = list[T]()
        with showing(self.progress):
            announce_step(activity, 0, len(jobs))
            for result in Parallel(self.n_jobs, return_as="generator")(delayed(_within)(*shares, job) for job in jobs):
                results.append(result)
                announce_step(activity, len(results), len(jobs))
        return results


def _within(memory: float, threads: int, job: Callable[[], T]) -> T:
    """Limits do not follow a job to another thread or process by themselves."""
    with limits(memory=memory, threads=threads):
        return job()
