"""What happens inside a worker process: the warm-up, the timed run, and the examination of its point."""

import contextlib
import gc
import pickle
import random
import re
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from svmqp.backends import Control, get_backend
from svmqp.dispatch import solve
from svmqp.dispatch.startup import startup
from svmqp.errors import InfeasibleError, NotSeparableError, SvmqpError, UnsupportedError
from svmqp.formulations import Dual, Primal
from svmqp.kernels import RBF, Linear
from svmqp.problems import Problem, SoftMargin
from svmqp.qp import QPResult, QuadraticProgram
from svmqp.resources import limits
from svmqp.solution import Solution
from svmqp.status import Status
from svmqp.study import machine
from svmqp.study.settings import Job, Row, failed

BUDGET_SHARE = 0.75  # of the cap, is what svmqp may plan to use; the rest is for what its estimates leave out
MESSAGE_CHARACTERS = 1000
TRACE_POINTS = 200  # more than a plot can show
CLASSES = ("zero", "free", "bound")  # of α

_FORMS = {"primal": Primal, "dual": Dual}
_MESSAGES = {"optimal": "", "stationary": "the kernel is not semidefinite, so no gap can certify the point"}
_SUCCESS = re.compile(r"\s*(optimal|solved|success|converged)(?!.*inaccurate)", re.IGNORECASE)


class _Replay:
    """Hands back the starting point, so that a solve does nothing but polish it."""

    name = "replay"

    def rejects(self, qp: QuadraticProgram) -> None:
        return None

    def solve(self, qp: QuadraticProgram, control: Control) -> QPResult:
        assert control.start is not None
        return QPResult(control.start)


class Runner:
    """One job at a time. `loaded()` changes whenever the process imports or compiles something."""

    def __init__(self, loaded: Callable[[], object]) -> None:
        self._loaded = loaded
        self._backends: dict[bytes, Any] = {}
        self._warm: set[tuple[Any, ...]] = set()
        self._solution: Solution | None = None

    def load(self, job: Job) -> bool:
        """Take a job, and say whether it still needs `warm_up`. svmqp's own backends are warmed here, with no hurry."""
        self._job, self._solution = job, None
        try:
            problem, backend = self._problem(), self._backend()
        except Exception:
            return False  # `measure` meets the same error and reports it
        self._shape = problem.kernel._is_linear, problem.intercept
        if (job.backend, job.form, self._shape) in self._warm:
            return False
        self._warm.add((job.backend, job.form, self._shape))
        if not _is_built_in(backend):
            return True
        self.warm_up()
        return False

    def warm_up(self) -> None:
        linear, intercept = self._shape
        startup.skip()
        y = np.resize([1, -1], 16)
        X = np.random.default_rng(0).normal(size=(len(y), 2)) + y[:, None] / 2
        with contextlib.suppress(Exception):  # only what the backend does with the real problem is reported
            self._solve(SoftMargin(X, y, kernel=Linear() if linear else RBF(1.0), intercept=intercept), time_limit=10)

    def measure(self) -> Row:
        """One timed run. It is `cold` if it had to import or compile, which a small warm-up cannot always foresee."""
        self._solution, loaded = None, self._loaded()
        gc.collect()
        gc.freeze()  # or one run in many would pay for a sweep of every imported module
        began, peak = time.perf_counter(), None
        try:
            problem = self._problem()  # a new copy, with none of the last repeat's kernel work
            peak, began = machine.PeakMemory(), time.perf_counter()
            self._solution = self._solve(problem)
        except Exception as error:
            row = _error_row(error) | {"seconds": time.perf_counter() - began}
        else:
            row = _verdict(self._solution, self._job.settings.tol) | {"cold": self._loaded() != loaded}
        return row | {"peak_memory": peak.rise() if peak else 0}

    def trace(self) -> Row:
        """The gap against time, from a run of its own: certifying every iterate would disturb the timed one."""
        try:
            run = self._solve(self._problem(), trace=True, polish=False).run
        except SvmqpError:
            return {}
        points = run.trace
        kept = np.arange(len(points))
        if len(points) > TRACE_POINTS:
            kept = np.unique(np.geomspace(1, len(points), TRACE_POINTS).round().astype(int)) - 1
        return {"trace": [[float(value) for value in points[index]] for index in kept]}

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

    def _solve(self, problem: Problem, form: str | None = None, **changes: Any) -> Solution:
        settings = self._job.settings
        options = {name: getattr(settings, name) for name in ("tol", "time_limit", "polish", "rescale")}
        random.seed(settings.seed)
        np.random.seed(settings.seed)  # noqa: NPY002 (the generator that a backend gets when it names none)
        with limits(memory=BUDGET_SHARE * settings.memory, threads=settings.threads):
            return solve(_FORMS[form or self._job.form](problem), **{"backend": self._backend(), **options, **changes})


def _is_built_in(backend: Any) -> bool:
    if isinstance(backend, str):
        return backend == "auto" or _is_built_in(get_backend(backend))
    return type(backend).__module__.startswith("svmqp.") and _is_built_in(getattr(backend, "inner", "auto"))


def _verdict(solution: Solution, tol: float) -> Row:
    run, certificate, partition = solution.run, solution.certificate, solution.partition
    status, claim = str(solution.status), run.claim[:MESSAGE_CHARACTERS]
    missed = status != Status.STATIONARY and not run.certificate.gap <= tol
    return {
        "status": status,
        "claim": claim,
        "objective": float(solution.objective),
        "gap": float(certificate.gap),
        **{name: len(getattr(partition, name)) for name in CLASSES},
        "iterations": None if run.iterations is None else int(run.iterations),
        "seconds": float(sum(run.seconds.values())),
        "message": _MESSAGES.get(status, f"the gap is {certificate.gap:.1e}, and tol is {tol:g}"),
        "solver": str(run.backend),
        "false_claim": bool(missed and _SUCCESS.match(claim)),
        "raw_gap": float(run.certificate.gap),
        "dual_bound": float(certificate.dual),
        "w_error": float(certificate.w_error),
        **{f"{phase}_seconds": float(seconds) for phase, seconds in run.seconds.items()},
    }


def _error_row(error: Exception) -> Row:
    text = str(error) if isinstance(error, SvmqpError) else f"{type(error).__name__}: {error}"
    text = " ".join(text.split())[:MESSAGE_CHARACTERS]
    if isinstance(error, UnsupportedError):
        return {"status": "unsupported", "message": text}
    if isinstance(error, NotSeparableError):
        return {"status": "not_separable", "message": text}
    if isinstance(error, InfeasibleError):
        return {"status": "infeasible", "message": text}
    if isinstance(error, MemoryError) or isinstance(error.__cause__, MemoryError):
        return failed("memory", f"out of memory: {text}")
    return failed("error", text)
