"""A trial is one row to be measured. This module hands trials to an executor and collects their rows."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from scipy import sparse

from svmqp.competitors.contest import FORM
from svmqp.competitors.protocol import Competitor
from svmqp.errors import InvalidProblemError, UnsupportedError
from svmqp.extras import library
from svmqp.problems import Problem
from svmqp.problems.constraints import Constrained
from svmqp.study.held_out import HeldOutRows
from svmqp.study.pool import WorkerPool
from svmqp.study.settings import Job, Row, RunConditions, failed, whole
from svmqp.study.shipping import serialize

CONNECT_SECONDS = 10  # Dask would wait 30 s on a mistyped address
PENDING_JOBS = 1000  # more than a cluster runs at once, few enough that waiting on them is cheap
PENDING_BYTES = 2**31  # of pickled problems, which an executor may copy for every job


@dataclass(frozen=True, eq=False)
class Trial:
    """`family` names the problems among which time is fitted against n: by default those of one kind and kernel.

    `facts` are the columns that describe the problem's data.
    """

    problem_label: str
    problem: Problem
    family: str | None
    form: str
    backend_label: str
    backend: Any
    settings: RunConditions
    test: HeldOutRows | None
    facts: Row

    def known_columns(self) -> Row:
        """The columns that are known before the run."""
        problem, kind, kernel = self.problem, type(self.problem).__name__, type(self.problem.kernel).__name__
        settings = asdict(self.settings)
        del settings["trace"]  # the column of that name holds the trace itself
        return {
            "problem": self.problem_label,
            "form": self.form,
            "backend": self.backend_label,
            "family": self.family or f"{kind} {kernel}",
            "kind": kind,
            "kernel": kernel,
            "n": problem.X.shape[0],
            "d": problem.X.shape[1],
            **problem_columns(problem),
            **self.facts,
            **settings,
        }


def variants(solver: Any, forms: Iterable[str], conditions: list[RunConditions]) -> list[tuple[str, RunConditions]]:
    """The form and conditions of each of a solver's runs on one problem. A competitor's answer is graded as it is."""
    if isinstance(solver, Competitor):
        return [(FORM, replace(one, polish=False, rescale=False)) for one in conditions]
    return [(form, one) for form in forms for one in conditions]


def problem_columns(problem: Problem) -> Row:
    """None for a setting that the problem lacks, or that a user's class holds in another form, such as an array."""
    found = {name: getattr(problem, name, None) for name in ("C", "nu", "epsilon", "quantile", "delta", "loss")}
    if isinstance(problem, Constrained) and (problem.l1 or problem.l2 != 1):
        found |= {"l1": problem.l1, "l2": problem.l2}
    found["gamma"] = getattr(problem.kernel, "gamma", None)
    return found | {name: None for name, value in found.items() if name != "loss" and not isinstance(value, Real)}


def data_columns(problem: Problem, name: str) -> Row:
    X = problem.X
    entries = X.count_nonzero() if sparse.issparse(X) else np.count_nonzero(X)
    has_labels = problem.classes is not None and problem.y is not None
    return {
        "data": name,
        "density": float(entries / (X.shape[0] * X.shape[1])),
        "classes": len(np.asarray(problem.classes)) if has_labels else None,
        "condition": getattr(problem, "_planted_condition", None),
    }


def run_trials(
    trials: Sequence[Trial], finished: Callable[[Trial, Row], None], *, jobs: int, executor: Any, progress: bool
) -> None:
    """Call `finished` with each row as it arrives. No worker process outlives the call, however it ends."""
    require_posix()
    columns = ("Running", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, disable=not progress)
    task, workers = bar.add_task("", total=len(trials)), WorkerPool()
    with _pool(jobs, executor) as pool, closing(workers), bar, closing(_rows(trials, pool, workers)) as rows:
        for trial, row in rows:
            finished(trial, trial.known_columns() | row)
            bar.advance(task)


def require_posix() -> None:
    if os.name != "posix":
        raise UnsupportedError("Comparisons isolate runs in process groups, which need Linux, macOS or WSL.")


def dask_client(address: str) -> Any:
    distributed = library("distributed", "cluster", "A Dask cluster")
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InvalidProblemError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from error


def _pool(jobs: int, executor: Any) -> AbstractContextManager[Executor]:
    jobs = whole("jobs", jobs)
    if executor is None:
        return ThreadPoolExecutor(jobs)
    if jobs != 1:
        raise InvalidProblemError("Give jobs or an executor, not both: the executor decides how many runs go at once.")
    if hasattr(executor, "get_executor"):  # a Dask client
        executor = executor.get_executor(pure=False)
    if not isinstance(executor, Executor):
        raise InvalidProblemError(f"executor must be a concurrent.futures.Executor or a Dask client, not {executor!r}.")
    return nullcontext(executor)


def _rows(trials: Sequence[Trial], pool: Executor, workers: WorkerPool) -> Generator[tuple[Trial, Row], None, None]:
    pending: dict[Future[Row], tuple[Trial, int]] = {}
    backends: dict[int, bytes] = {}
    problem, pickled = None, b""
    try:
        for trial in trials:
            try:
                if id(trial.backend) not in backends:
                    backends[id(trial.backend)] = serialize(trial.backend)
                if trial.problem is not problem:
                    problem, pickled = trial.problem, serialize(trial.problem)
                job = Job(pickled, backends[id(trial.backend)], trial.form, trial.settings, trial.test)
            except Exception as error:
                yield trial, failed("error", f"cannot be pickled for a worker process: {error}")
                continue
            try:
                pending[pool.submit(workers.run, job)] = trial, len(job.problem)
            except RuntimeError as error:  # the executor is broken or shut down
                yield trial, _executor_failure(error)
            crowded = len(pending) >= PENDING_JOBS or sum(size for _, size in pending.values()) > PENDING_BYTES
            yield from _collect(pending, timeout=None if crowded else 0)
        while pending:
            yield from _collect(pending, timeout=None)
    finally:
        for future in pending:
            future.cancel()


def _collect(pending: dict[Future[Row], tuple[Trial, int]], timeout: float | None) -> Iterator[tuple[Trial, Row]]:
    for future in wait(pending, timeout, FIRST_COMPLETED).done:
        trial, _ = pending.pop(future)
        try:
            row = future.result()
        except Exception as error:
            row = _executor_failure(error)
        yield trial, row


def _executor_failure(error: Exception) -> Row:
    return failed("executor", f"the executor lost the run: {type(error).__name__}: {error}")
