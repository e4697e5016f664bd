"""What happens inside a worker process: the reference, the warm-up, the timed run, and the examination of its point."""

import contextlib
import gc
import pickle
import random
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from svmqp.backends import Control, get_backend
from svmqp.competitors.command import Command
from svmqp.competitors.contest import FORM, Contest, Graded
from svmqp.competitors.protocol import Competitor, CompetitorControl, FunctionCompetitor
from svmqp.deadline import Deadline
from svmqp.dispatch import solve_quietly
from svmqp.dispatch.driver import Driver, SolveJob
from svmqp.dispatch.options import Clock, SolveOptions
from svmqp.dispatch.reference import Reference
from svmqp.errors import SvmqpError
from svmqp.formulations import Dual, Primal
from svmqp.kernels import RBF, Linear
from svmqp.kernels.counting import evaluations
from svmqp.problems import Problem, SoftMargin
from svmqp.qp import QPResult, QuadraticProgram
from svmqp.resources import limits
from svmqp.results.solution import Solution, is_plainly_unique
from svmqp.study import machine
from svmqp.study.curves import IterateLog
from svmqp.study.iterations import iteration_unit
from svmqp.study.settings import Job, Row
from svmqp.study.verdicts import CLASSES, error_row, qualities, verdict

BUDGET_SHARE = 0.75  # of the cap, is what svmqp may plan to use; the rest is for what its estimates leave out
CURVE_SHARE = 1 / 16  # of the cap, for copies of iterates
REFERENCE_TOL = 1e-9  # polishing nearly always goes far below it
WARM_UP_SECONDS = 0.25  # for a competitor, which may well go on for as long as it is let

_FORMS = {"primal": Primal, "dual": Dual}


class _Replay:
    """Hands back the starting point, so that a solve does nothing but polish it."""

    name = "replay"

    def rejects(self, qp: QuadraticProgram) -> None:
        return None

    def solve(self, qp: QuadraticProgram, control: Control) -> QPResult:
        assert control.start is not None
        return QPResult(control.start)


class Runner:
    """One job at a time.

    `loaded()` changes whenever the process imports or compiles something. `pause()` stops the parent's clock.
    """

    def __init__(self, loaded: Callable[[], object], pause: Callable[[], AbstractContextManager[None]]) -> None:
        self._loaded, self._pause = loaded, pause
        self._backends: dict[bytes, Any] = {}
        self._warm: set[tuple[Any, ...]] = set()
        self._solution: Solution | None = None
        self._log: IterateLog | None = None

    def reference(self, job: Job, seconds: float | None, memory: float) -> tuple[Reference | None, Row]:
        """With the columns that it gives every row of the problem; or None, with the row of its error."""
        try:
            with limits(memory=BUDGET_SHARE * memory, threads=job.settings.threads):
                tol = min(job.settings.tol, REFERENCE_TOL)
                solution = solve_quietly(pickle.loads(job.problem), "native", tol=tol, time_limit=seconds)
                columns: Row = {f"reference_{name}": len(getattr(solution.partition, name)) for name in CLASSES}
                columns |= {"alpha_unique": is_plainly_unique(solution)}
        except Exception as error:
            return None, error_row(error)
        reference = Reference.of(solution)
        return reference, columns | {"optimum": reference.objective, "reference_gap": reference.gap}

    def load(self, job: Job, reference: Reference | None) -> bool:
        """Take a job, and say whether it still needs `warm_up`. svmqp's own backends are warmed here, with no hurry."""
        self._job, self._reference, self._solution, self._log = job, reference, None, None
        try:
            problem, backend = self._problem(), self._backend()
        except Exception:
            return False  # `measure` meets the same error and reports it
        self._shape = problem.kernel.traits.is_linear, problem.intercept
        if (job.backend, job.form, self._shape) in self._warm or isinstance(backend, Command):
            return False
        self._warm.add((job.backend, job.form, self._shape))
        if not _is_built_in(backend):
            return True
        self.warm_up()
        return False

    def warm_up(self) -> None:
        linear, intercept = self._shape
        y = np.resize([1, -1], 16)
        X = np.random.default_rng(0).normal(size=(len(y), 2)) + y[:, None] / 2
        problem = SoftMargin(X, y, kernel=Linear() if linear else RBF(1.0), intercept=intercept)
        with contextlib.suppress(Exception):  # only what the backend does with the real problem is reported
            if self._job.form != FORM:
                self._solve(problem, time_limit=10)
            elif not self._backend().rejects(problem):
                control = CompetitorControl(max_iter=self._job.settings.max_iter, time_limit=WARM_UP_SECONDS)
                self._backend().solve(problem, control)

    def measure(self) -> Row:
        """One timed run. It is `cold` if it had to import or compile, which a small warm-up cannot always foresee."""
        settings = self._job.settings
        self._solution, self._log, self._is_cold = None, None, False
        gc.collect()
        gc.freeze()  # or one run in many would pay for a sweep of every imported module
        began, peak = time.perf_counter(), None
        try:
            problem = self._problem()  # a new copy, with none of the last repeat's kernel work
            self._log = IterateLog(CURVE_SHARE * settings.memory) if settings.trace else None
            self._mark, count = self._loaded(), evaluations.total
            peak, began = machine.PeakMemory(), time.perf_counter()
            graded = self._answer(problem)
            solution = graded.solution
            row: Row = {"peak_memory": peak.rise(), "kernel_evaluations": _count(evaluations.total - count, solution)}
            with self._off_clock():
                row |= verdict(graded, settings.tol) | self._qualities(problem, solution)
                row["iteration_unit"] = iteration_unit(self._backend(), solution.run)
        except Exception as error:
            seconds = time.perf_counter() - began
            return error_row(error) | {"seconds": seconds, "peak_memory": peak.rise() if peak else 0}
        self._solution = solution
        return row | {"cold": self._is_cold}

    def curve(self, seconds: float) -> Row:
        """The graded iterates of the last timed run."""
        assert self._log is not None and self._solution is not None
        problem, iterations = self._problem(), self._solution.run.iterations
        return {"points": self._log.points(lambda iterate: self._qualities(problem, iterate), iterations, seconds)}

    def misclassed(self) -> Row:
        """How many rows polishing moves to another class of α."""
        problem, timed = self._problem(), self._solution
        assert timed is not None
        try:
            if self._job.settings.polish:
                raw, polished = self._solve(problem, polish=False), timed
            else:
                raw, polished = timed, self._solve(problem, "dual", backend=_Replay(), polish=True, start=timed)
        except SvmqpError:
            return {}
        if not polished.partition.exact:
            return {}
        left = (np.setdiff1d(getattr(raw.partition, name), getattr(polished.partition, name)) for name in CLASSES)
        return {"misclassed": sum(map(len, left))}

    def _problem(self) -> Problem:
        self._backend()  # opened off the clock too
        return pickle.loads(self._job.problem)

    def _backend(self) -> Any:
        """One instance for all of its jobs, so that what it prepares in the warm-up lasts."""
        if self._job.backend not in self._backends:
            self._backends[self._job.backend] = pickle.loads(self._job.backend)
        return self._backends[self._job.backend]

    def _answer(self, problem: Problem) -> Graded:
        options, settings = SolveOptions(**self._options(), observer=self._log), self._job.settings
        with self._conditions():
            if self._job.form == FORM:
                assert self._reference is not None
                return Contest(problem, self._backend(), self._reference, options, settings.seed, self._off_clock).run()
            driver, target = Driver(self._backend()), _FORMS[self._job.form](problem)
            clock = Clock(Deadline(settings.time_limit))
            solution = driver.solve(SolveJob(target, options, clock=clock))
        return Graded(solution, True, sum(clock.seconds.values()) - clock.grading_seconds, clock.grading_seconds)

    def _solve(self, problem: Problem, form: str | None = None, **changes: Any) -> Solution:
        with self._conditions():
            target = _FORMS[form or self._job.form](problem)
            return solve_quietly(target, **{"backend": self._backend(), **self._options(), **changes})

    def _options(self) -> dict[str, Any]:
        names = "tol", "time_limit", "polish", "rescale", "max_iter", "retries"
        return {name: getattr(self._job.settings, name) for name in names}

    def _conditions(self) -> AbstractContextManager[None]:
        settings = self._job.settings
        random.seed(settings.seed)
        np.random.seed(settings.seed)  # noqa: NPY002 (the generator that a backend gets when it names none)
        return limits(memory=BUDGET_SHARE * settings.memory, threads=settings.threads)

    def _qualities(self, problem: Problem, solution: Solution) -> Row:
        return qualities(solution, problem, self._reference, self._job.test, self._job.settings.tol)

    @contextlib.contextmanager
    def _off_clock(self) -> Iterator[None]:
        """What is imported or compiled in here does not make the run cold."""
        self._is_cold |= self._loaded() != self._mark
        with self._pause():
            yield
        self._mark = self._loaded()


def _count(kernel_evaluations: int, solution: Solution) -> int | None:
    """None where the solver evaluates the kernel itself, so that svmqp has counted none of its work."""
    return None if solution.run.backend.endswith("libsvm") else kernel_evaluations or None


def _is_built_in(backend: Any) -> bool:
    if isinstance(backend, str):
        return backend == "auto" or _is_built_in(get_backend(backend))
    is_ours = type(backend).__module__.startswith("svmqp.") and not isinstance(backend, FunctionCompetitor)
    return is_ours and (isinstance(backend, Competitor) or _is_built_in(getattr(backend, "inner", "auto")))
