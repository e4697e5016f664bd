"""A solver's tolerance is only a hint. While the gap is short, it is asked again with a tighter one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from svmqp.deadline import Deadline
from svmqp.dispatch.options import SolveOptions
from svmqp.errors import BackendError
from svmqp.status import Status

T = TypeVar("T")

ATTEMPTS = 4
TIGHTEST = 1e-14  # no solver resolves less in float64
# One iteration can gain two digits or more, so the same answer shows a solver to be stuck only after this factor.
STRONGEST_FACTOR = 1e-4


@dataclass(frozen=True)
class Attempt(Generic[T]):
    """One call of a solver, graded. `is_last` says that another would gain nothing."""

    result: T
    gap: float
    own_gap: float  # of the solver's own point
    claim: str
    iterations: int | None
    is_last: bool


class Request(NamedTuple, Generic[T]):
    tol: float
    max_iter: int | None  # what is left of it
    best: Attempt[T] | None  # so far


class Tightened(NamedTuple, Generic[T]):
    best: Attempt[T]
    iterations: int | None  # of all the attempts
    limit: Status | None  # the one that ended them


def best_attempt(
    attempt: Callable[[Request[T]], Attempt[T]], options: SolveOptions, deadline: Deadline
) -> Tightened[T]:
    tol, factor, is_repeated = options.tol, 1.0, False
    best = last = attempt(Request(tol, options.max_iter, None))
    iterations = last.iterations
    for _ in range(ATTEMPTS - 1 if options.retries else 0):
        is_spent = tol <= TIGHTEST or (is_repeated and factor == STRONGEST_FACTOR)
        if last.is_last or is_spent or limit_reached(options, deadline, iterations, last.claim):
            break
        factor = (
            STRONGEST_FACTOR
            if is_repeated
            else min(max(options.tol / (best.gap or options.tol) / 10, STRONGEST_FACTOR), 0.1)
        )
        tol = max(tol * factor, TIGHTEST)
        try:
            last = attempt(Request(tol, options.max_iter and options.max_iter - (iterations or 0), best))
        except (BackendError, ChildProcessError, TimeoutError):
            break
        iterations = iterations if last.iterations is None else (iterations or 0) + last.iterations
        is_repeated, best = last.own_gap == best.own_gap, last if last.gap < best.gap else best
    return Tightened(best, iterations, limit_reached(options, deadline, iterations, last.claim))


def limit_reached(options: SolveOptions, deadline: Deadline, iterations: int | None, claim: str = "") -> Status | None:
    if deadline.expired() or (claim == Status.TIME_LIMIT and deadline.is_limited):
        return Status.TIME_LIMIT
    if options.max_iter is not None and ((iterations or 0) >= options.max_iter or claim == Status.ITERATION_LIMIT):
        return Status.ITERATION_LIMIT
    return None
