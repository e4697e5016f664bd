"""The worker processes of one machine, and the steps that take a job through one of them."""

import functools
import math
import os
import platform
import statistics
import threading
from typing import Any

from svmqp.study import machine
from svmqp.study.process import SETUP_SECONDS, WorkerLost, WorkerProcess
from svmqp.study.settings import Job, Row, RunConditions, failed

PHASES = ("build_seconds", "solve_seconds", "postprocess_seconds")
SETUP_MEMORY = 2**31  # imports and compilation take a few hundred MB, whatever the cap on the run
WARM_UP_SECONDS = (4.0, 60.0)  # an unknown backend's first call gets the run's time limit, brought into this range
GRACE_SECONDS, GRACE_SHARE = 1.5, 0.1  # a run that stops at its limit still has to certify its point
IDLE_SECONDS = 3.0  # on another machine nobody says when the last job has been, so a worker ends itself
LEAK_SHARE = 0.1  # a worker that keeps this share of the cap after a run is replaced


class WorkerPool:
    """Runs jobs from any number of threads, each in a worker process that is kept for the next job."""

    def __init__(self, idle_seconds: float | None = None) -> None:
        self._idle_seconds = idle_seconds
        self._changed = threading.Condition()
        self._idle: dict[WorkerProcess, threading.Timer | None] = {}
        self._busy: set[WorkerProcess] = set()
        self._fatal_warm_ups: set[bytes] = set()
        self._closed = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_pool, ()

    def run(self, job: Job) -> Row:
        """The measured columns of the job's row, whatever the backend does."""
        row = self._attempt(job)
        return machine.describe() | {"worker": f"{platform.node()}:{os.getpid()}"} | (row or self._attempt(job) or {})

    def close(self) -> None:
        """End every worker, and the runs in progress with them."""
        with self._changed:
            self._closed = True
            for worker in self._busy:
                worker.interrupt()
            self._changed.wait_for(lambda: not self._busy)
            for worker in list(self._idle):
                self._retire(worker)

    def _attempt(self, job: Job) -> Row | None:
        """None if the warm-up ended the worker. That says nothing of the real problem, which is then run cold."""
        worker = self._acquire(job.settings.threads)
        try:
            setup_memory = max(SETUP_MEMORY, job.settings.memory) + 3 * len(job.problem)
            cold, _ = worker.ask("load", job, seconds=SETUP_SECONDS, memory=setup_memory)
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
    rows = [_timed_run(worker, settings)]
    if rows[0].get("cold"):
        rows = [_timed_run(worker, settings)]
    while len(rows) < settings.repeats and rows[-1]["status"] not in ("failed", "unsupported", "time_limit"):
        rows.append(_timed_run(worker, settings))
    row = _combined(rows)
    if "gap" in row and settings.trace:
        row |= _untimed_step(worker, "trace", settings)
    if row["status"] in ("optimal", "inaccurate") and not worker.closed:
        row |= _untimed_step(worker, "misclassed", settings)
    if not worker.closed and worker.resident() - before > LEAK_SHARE * settings.memory:
        worker.close()
    return row


def _timed_run(worker: WorkerProcess, settings: RunConditions) -> Row:
    row, sampled = worker.ask("measure", seconds=_deadline(settings.time_limit), memory=settings.memory)
    return row | {"peak_memory": max(row.get("peak_memory", 0), sampled)}


def _combined(rows: list[Row]) -> Row:
    """The repeat with the worst gap, with the median times of all."""
    row = max(rows, key=lambda row: (row["status"] == "failed", row.get("gap", math.inf))).copy()
    row.pop("cold", None)
    for column in ("seconds", *PHASES):
        if all(column in repeat for repeat in rows):
            row[column] = statistics.median(repeat[column] for repeat in rows)
    times = [repeat["seconds"] for repeat in rows]
    peak = max(repeat["peak_memory"] for repeat in rows)
    return row | {"seconds_min": min(times), "seconds_max": max(times), "times": times, "peak_memory": peak}


def _untimed_step(worker: WorkerProcess, step: str, settings: RunConditions) -> Row:
    """The columns that take work off the clock. If that work overruns, they stay empty and the run's verdict stands."""
    try:
        return worker.ask(step, seconds=2 * _deadline(settings.time_limit), memory=settings.memory)[0]
    except WorkerLost:
        return {}


def _failure_row(lost: WorkerLost, settings: RunConditions) -> Row:
    message = {
        "time": f"killed after {lost.seconds:.1f} s: the run did not stop at its time limit",
        "memory": f"killed: the run exceeded its memory cap of {settings.memory / 2**20:.0f} MiB",
        "crash": f"crashed: the worker process {lost}",
    }[lost.cause]
    return failed(lost.cause, message) | {"seconds": lost.seconds, "peak_memory": lost.memory}
