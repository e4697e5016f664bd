"""The worker processes of one machine, and the steps that take a job through one of them."""

import functools
import hashlib
import math
import os
import platform
import statistics
import threading
from collections import OrderedDict
from concurrent.futures import Future
from typing import Any

from svmqp.competitors.contest import FORM
from svmqp.dispatch.reference import Reference
from svmqp.study import machine
from svmqp.study.curves import curve_columns
from svmqp.study.process import SETUP_SECONDS, WorkerLost, WorkerProcess
from svmqp.study.settings import Job, Row, RunConditions, failed

PHASES = ("build_seconds", "solve_seconds", "postprocess_seconds", "grading_seconds")
SETUP_MEMORY = 2**31  # imports and compilation take a few hundred MB, whatever the cap on the run
WARM_UP_SECONDS = (4.0, 60.0)  # an unknown backend's first call gets the run's time limit, brought into this range
GRACE_SECONDS, GRACE_SHARE = 1.5, 0.1  # a run that stops at its limit still has to certify its point
IDLE_SECONDS = 3.0  # on another machine nobody says when the last job has been, so a worker ends itself
LEAK_SHARE = 0.1  # a worker that keeps this share of the cap after a run is replaced
REFERENCE_SECONDS, REFERENCE_FACTOR = 60.0, 10  # a reference gets the longer of these and so many time limits
KEPT_REFERENCES = 64  # the runs of a problem come together, so only those of problems in flight are needed again
CURVE_SECONDS = 5.0  # at the least, for grading iterates


class WorkerPool:
    """Runs jobs from any number of threads, each in a worker process that is kept for the next job."""

    def __init__(self, idle_seconds: float | None = None) -> None:
        self._idle_seconds = idle_seconds
        self._changed = threading.Condition()
        self._idle: dict[WorkerProcess, threading.Timer | None] = {}
        self._busy: set[WorkerProcess] = set()
        self._fatal_warm_ups: set[bytes] = set()
        self._references: OrderedDict[bytes, Future[tuple[Reference | None, Row]]] = OrderedDict()
        self._closed = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_pool, ()

    def run(self, job: Job) -> Row:
        """The measured columns of the job's row, whatever the backend does."""
        place = machine.describe() | {"worker": f"{platform.node()}:{os.getpid()}"}
        reference, columns = self._reference(job)
        if reference is not None:
            place |= columns
        elif job.form == FORM:  # there is no solution, or no way to grade an answer
            reason = "" if columns["status"] in ("not_separable", "infeasible") else "svmqp's reference failed: "
            return place | columns | {"message": reason + columns["message"]}
        return place | (self._attempt(job, reference) or self._attempt(job, reference) or {})

    def close(self) -> None:
        """End every worker, and the runs in progress with them."""
        with self._changed:
            self._closed = True
            for worker in self._busy:
                worker.interrupt()
            self._changed.wait_for(lambda: not self._busy)
            for worker in list(self._idle):
                self._retire(worker)

    def _reference(self, job: Job) -> tuple[Reference | None, Row]:
        """The first job of a problem solves it, and the others wait for that."""
        key, own = hashlib.sha256(job.problem).digest(), Future[tuple[Reference | None, Row]]()
        with self._changed:
            found = self._references.setdefault(key, own)
            if len(self._references) > KEPT_REFERENCES:
                self._references.popitem(last=False)
        if found is own:
            try:
                own.set_result(self._solve_reference(job))
            except BaseException as error:
                own.set_exception(error)
        return found.result()

    def _solve_reference(self, job: Job) -> tuple[Reference | None, Row]:
        limit, memory = job.settings.time_limit, _setup_memory(job)
        seconds = None if limit is None else max(REFERENCE_SECONDS, REFERENCE_FACTOR * limit)
        worker = self._acquire(job.settings.threads)
        try:
            return worker.ask("reference", job, seconds, memory, seconds=2 * _deadline(seconds), memory=memory)[0]
        except WorkerLost as lost:
            return None, _failure_row(lost, job.settings)
        finally:
            self._release(worker)

    def _attempt(self, job: Job, reference: Reference | None) -> Row | None:
        """None if the warm-up ended the worker. That says nothing of the real problem, which is then run cold."""
        worker = self._acquire(job.settings.threads)
        try:
            cold, _ = worker.ask("load", job, reference, seconds=SETUP_SECONDS, memory=_setup_memory(job))
            if cold and job.backend not in self._fatal_warm_ups and not _warm_up(worker, job.settings):
                self._fatal_warm_ups.add(job.backend)
                return None
            return _measure(worker, job.settings)
        except WorkerLost as lost:
            return _failure_row(lost, job.settings)
        finally:
            self._release(worker)

    def _acquire(self, threads: int) -> WorkerProcess:
        with self._changed:
            if self._closed:
                raise RuntimeError("the comparison has ended")
            worker = next((idle for idle in self._idle if idle.threads == threads and idle.alive), None)
            if worker is None:
                worker = WorkerProcess(threads)
            elif timer := self._idle.pop(worker):
                timer.cancel()
            self._busy.add(worker)
            return worker

    def _release(self, worker: WorkerProcess) -> None:
        with self._changed:
            self._busy.remove(worker)
            self._changed.notify_all()
            if worker.closed:
                return
            self._idle[worker] = None
            if self._idle_seconds is not None:
                timer = self._idle[worker] = threading.Timer(self._idle_seconds, self._retire, [worker])
                timer.daemon = True
                timer.start()

    def _retire(self, worker: WorkerProcess) -> None:
        with self._changed:
            if worker in self._idle:
                del self._idle[worker]
                worker.close()


@functools.cache
def _shared_pool() -> WorkerPool:
    """What a pool becomes when an executor sends it to another process."""
    return WorkerPool(IDLE_SECONDS)


def _setup_memory(job: Job) -> int:
    return max(SETUP_MEMORY, job.settings.memory) + 3 * len(job.problem)


def _deadline(time_limit: float | None) -> float:
    return math.inf if time_limit is None else time_limit * (1 + GRACE_SHARE) + GRACE_SECONDS


def _warm_up(worker: WorkerProcess, settings: RunConditions) -> bool:
    least, most = WARM_UP_SECONDS
    try:
        worker.ask("warm_up", seconds=min(max(settings.time_limit or most, least), most), memory=settings.memory)
    except WorkerLost:
        return False
    return True


def _measure(worker: WorkerProcess, settings: RunConditions) -> Row:
    before = worker.resident()
    first = _timed_run(worker, settings)
    rows = [_timed_run(worker, settings) if first.get("cold") else first]
    while True:
        if settings.trace and "gap" in rows[-1] and _worst(rows) is rows[-1]:
            seconds = max(CURVE_SECONDS, _deadline(settings.time_limit))
            rows[-1] |= _untimed_step(worker, settings, seconds, "curve", seconds)
        is_final = rows[-1]["status"] in ("failed", "unsupported", "time_limit")
        if is_final or len(rows) == settings.repeats or worker.closed:
            break
        rows.append(_timed_run(worker, settings))
    row = _combined(rows, settings.trace)
    if row["status"] in ("optimal", "inaccurate") and "zero" in row and not worker.closed:
        row |= _untimed_step(worker, settings, _deadline(settings.time_limit), "misclassed")
    if not worker.closed and worker.resident() - before > LEAK_SHARE * settings.memory:
        worker.close()
    return row


def _timed_run(worker: WorkerProcess, settings: RunConditions) -> Row:
    row, sampled = worker.ask("measure", seconds=_deadline(settings.time_limit), memory=settings.memory)
    return row | {"peak_memory": max(row.get("peak_memory", 0), sampled)}


def _worst(rows: list[Row]) -> Row:
    return max(rows, key=lambda row: ("gap" not in row, row.get("gap", math.inf)))


def _combined(rows: list[Row], trace: bool) -> Row:
    """The repeat with the worst gap, with the median times of all."""
    worst = _worst(rows)
    row = {name: value for name, value in worst.items() if name not in ("cold", "points")}
    for column in ("seconds", *PHASES):
        if all(column in repeat for repeat in rows):
            row[column] = statistics.median(repeat[column] for repeat in rows)
    if trace and "gap" in row:
        row |= curve_columns(worst.get("points", []), row, worst["seconds"])
    times = [repeat["seconds"] for repeat in rows]
    peak = max(repeat["peak_memory"] for repeat in rows)
    return row | {"seconds_min": min(times), "seconds_max": max(times), "times": times, "peak_memory": peak}


def _untimed_step(worker: WorkerProcess, settings: RunConditions, seconds: float, *request: Any) -> Row:
    """The columns that take work off the clock. If that work overruns, they stay empty and the run's verdict stands."""
    try:
        return worker.ask(*request, seconds=2 * seconds, memory=settings.memory)[0]
    except WorkerLost:
        return {}


def _failure_row(lost: WorkerLost, settings: RunConditions) -> Row:
    message = {
        "time": f"killed after {lost.seconds:.1f} s: the run did not stop at its time limit",
        "memory": f"killed: the run exceeded its memory cap of {settings.memory / 2**20:.0f} MiB",
        "crash": f"crashed: the worker process {lost}",
    }[lost.cause]
    return failed(lost.cause, message) | {"seconds": lost.seconds, "peak_memory": lost.memory}
