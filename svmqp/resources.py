"""The memory budget and the threads that svmqp may use."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from svmqp.arrays import Array, Data
from svmqp.container import cpu_limit, memory_limit
from svmqp.deadline import Deadline, check_time, until_set
from svmqp.errors import InvalidProblemError

T = TypeVar("T")

GIB = 2**30
DEFAULT_MEMORY = 4 * GIB  # a dense QP of 16,000 variables, whose Cholesky factor already takes seconds an iteration
LARGEST_BATCH = 2**28  # bytes; rows in larger batches go no faster
CONTAINER_SHARE = 1 / 2  # of a container's memory; the interpreter and the data need the rest

_memory: ContextVar[float | None] = ContextVar("memory", default=None)
_threads: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def limits(*, memory: float | None = None, threads: int | None = None) -> Iterator[None]:
    """Limit working memory and threads within a `with` block.

    The limits belong to the thread that set them. svmqp hands them on to its own threads and workers, but a thread or
    process that you start begins with the defaults. One that is left out stays as it was.

    Parameters
    ----------
    memory : float, optional
        Bytes, beyond the data and the result. At first 4 GiB, or half of a container's limit if that is less.
    threads : int, optional
        For kernel values and batches. At first OMP_NUM_THREADS or else every core, up to a container's limit.

    Yields
    ------
    None

    Raises
    ------
    InvalidProblemError
        If a limit is not a positive number, or `threads` is not whole.
    """
    if memory is not None and not (isinstance(memory, Real) and memory > 0):
        raise InvalidProblemError(f"memory must be a positive number of bytes, not {memory!r}.")
    if threads is not None and not (isinstance(threads, Integral) and threads > 0):
        raise InvalidProblemError(f"threads must be a positive integer, not {threads!r}.")
    tokens = _memory.set(memory or _memory.get()), _threads.set(threads or _threads.get())
    try:
        yield
    finally:
        _memory.reset(tokens[0])
        _threads.reset(tokens[1])


def memory_budget() -> float:
    return _memory.get() or min(DEFAULT_MEMORY, CONTAINER_SHARE * memory_limit())


def over_budget(doubles: float) -> str | None:
    """Why this many float64 values cannot be allocated, or None if they can."""
    if 8 * doubles <= memory_budget():
        return None
    return (
        f"it needs about {8 * doubles / GIB:.3g} GiB of memory, "
        f"and the budget (svmqp.limits) is {memory_budget() / GIB:.3g} GiB"
    )


def batch_size(doubles: float) -> int:
    """How many rows to take at a time, if each needs this many float64 values of working memory."""
    return max(1, int(min(memory_budget() / 2, LARGEST_BATCH) / 8 / max(doubles, 1)))


def in_batches(function: Callable[[Data], Array], X: Data, doubles: float) -> Array:
    """function(X), for a function that treats each row alone and needs `doubles` of working memory for it."""
    step = batch_size(doubles)
    if X.shape[0] <= step:
        return function(X)
    first = function(X[:step])
    out = np.empty((X.shape[0], *first.shape[1:]), first.dtype)
    out[:step] = first
    for top in range(step, X.shape[0], step):
        out[top : top + step] = function(X[top : top + step])
    return out


def thread_count() -> int:
    """The limit in force; else OMP_NUM_THREADS, by which joblib and Dask share out cores; else every core."""
    if chosen := _threads.get():
        return chosen
    shared_out = os.environ.get("OMP_NUM_THREADS", "")
    if shared_out.isdigit() and int(shared_out) > 0:
        cores = int(shared_out)
    else:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, cpu_limit()))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(thread_name_prefix="svmqp")


def in_background(work: Callable[[], T]) -> Future[T]:
    """Start `work` on another thread, under the caller's limits."""
    try:
        return _pool(os.getpid()).submit(copy_context().run, work)
    except RuntimeError:  # pools close when the main thread ends, and the caller's thread may outlive it
        done = Future[T]()
        done.set_result(work())
        return done


def awaited(work: Callable[[], T], deadline: Deadline, *, is_endless: bool = False) -> T:
    """For work with long calls of other libraries, which release the GIL but cannot be stopped.

    It runs on a thread of its own, which Ctrl-C or a `TimeoutError` leaves behind to end at its next `check_time`.
    Python waits for that thread before it exits, unless it `is_endless`.
    """
    found, abandoned = Future[T](), threading.Event()

    def run() -> None:
        try:
            with until_set(abandoned), deadline.enforced():
                found.set_result(work())
        except BaseException as error:
            found.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=is_endless).start()
    try:
        while not wait([found], timeout=0.05).done:
            if deadline.expired():
                raise TimeoutError
    finally:
        abandoned.set()
    return found.result()


def share(work: Callable[[T], None], jobs: Sequence[T], on_interrupt: Callable[[], None] | None = None) -> None:
    """Run `work` on every job, on the calling thread and the pool's. Ctrl-C and deadlines land between jobs."""
    if len(jobs) == 1:
        return work(jobs[0])
    waiting = list(reversed(jobs))

    def drain() -> None:
        while True:
            try:
                job = waiting.pop()
            except IndexError:
                return
            try:
                check_time()
                work(job)
            except BaseException:
                waiting.clear()
                raise

    others = [in_background(drain) for _ in range(min(thread_count(), len(jobs)) - 1)]
    try:
        drain()
        wait([future for future in others if not future.cancel()])
    except BaseException:
        waiting.clear()
        if on_interrupt:
            on_interrupt()
        wait([future for future in others if not future.cancel()])
        raise
    for future in others:
        if not future.cancelled():
            future.result()


def limits_of_each(workers: int) -> tuple[float, int]:
    """The memory and the threads of each of so many jobs that run at once."""
    return memory_budget() / workers, max(thread_count() // workers, 1)


def side_by_side(work: Callable[[int], T], count: int, workers: int) -> list[T]:
    """work(0), work(1), ... for long jobs, which divide the threads. If one raises, the time of the others is up.

    Each sees the whole memory budget, so that its result does not depend on the threads. The caller sees that they fit.
    """
    if (workers := min(workers, count)) <= 1:
        return [work(place) for place in range(count)]
    threads, found, abandoned = max(thread_count() // workers, 1), dict[int, T](), threading.Event()
    errors = list[BaseException]()

    def run(place: int) -> None:
        try:
            with until_set(abandoned), limits(threads=threads):
                found[place] = work(place)
        except BaseException as error:
            errors.append(error)
            abandoned.set()
            raise

    try:
        with limits(threads=workers):
            share(run, range(count), abandoned.set)
    except Exception:
        if errors:  # the later ones only say that their time is up
            raise errors[0] from errors[0].__cause__
        raise
    return [found[place] for place in range(count)]


@cache
def _blas() -> list[Any]:
    """The libraries. A saved model predicts without threadpoolctl, and the BLAS then keeps its threads."""
    try:
        from threadpoolctl import ThreadpoolController
    except ImportError:
        return []
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be found

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class _SerialBlas:
    """Holds BLAS to one thread while anyone is inside.

    Its sums depend on how many threads it has. And OpenBLAS's idle threads spin for tens of milliseconds after each
    call, on the cores that the kernel tiles need. The setting is global to the process, hence the count.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._before: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._before = [library.num_threads for library in _blas()]
                for library in _blas():
                    library.set_num_threads(1)
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                for library, threads in zip(_blas(), self._before, strict=True):
                    library.set_num_threads(threads)


serial_blas = _SerialBlas()
