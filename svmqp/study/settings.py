"""The conditions of a run, and the checks on values that `compare` and suites share."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import psutil

from svmqp.errors import InvalidProblemError
from svmqp.resources import memory_budget
from svmqp.study.held_out import HeldOutRows

Row: TypeAlias = dict[str, Any]  # a run's values by column

FORMS = ("primal", "dual")
DEFAULT_BACKENDS = ("cvxopt", "cvxpy", "scipy", "libsvm", "native")
SMALLEST_MEMORY = 2**24  # below 16 MiB a cap is noise in the allocator, or was meant in another unit
LARGEST_SEED = 2**32 - 1  # what NumPy's global generator takes


@dataclass(frozen=True)
class RunConditions:
    """Each field is also a column of the results. `memory` is in bytes; a `time_limit` of None is no limit."""

    tol: float
    time_limit: float | None
    polish: bool
    rescale: bool
    repeats: int
    trace: bool
    memory: int
    threads: int
    seed: int
    max_iter: int | None = None
    retries: bool = True


@dataclass(frozen=True)
class Job:
    """All that another machine needs. The pickles are opened in the worker process only."""

    problem: bytes
    backend: bytes
    form: str
    settings: RunConditions
    test: HeldOutRows | None = None


def failed(cause: str, message: str) -> Row:
    """The row of a run that gave no point."""
    return {"status": "time_limit" if cause == "time" else "failed", "failure": cause, "message": message}


def positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InvalidProblemError(f"{name} must be a positive finite number, not {value!r}.")
    return float(value)


def whole(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InvalidProblemError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InvalidProblemError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InvalidProblemError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def memory_cap(memory: float | None) -> int:
    if memory is None:
        return int(max(SMALLEST_MEMORY, min(memory_budget(), psutil.virtual_memory().total)))
    return whole("memory, in bytes,", int(positive("memory", memory)), SMALLEST_MEMORY)


# The conditions that are given alike to `compare` and in a suite.
SHARED_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(("threads", "repeats"), whole),
    "seed": partial(whole, least=0, most=LARGEST_SEED),
    **dict.fromkeys(("polish", "rescale", "trace", "retries"), flag),
    "max_iter": lambda name, value: None if value is None else whole(name, value),
}
