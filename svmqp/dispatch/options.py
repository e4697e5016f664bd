"""What a solve is asked for, and its clock."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from svmqp.deadline import Deadline
from svmqp.errors import InvalidProblemError
from svmqp.kernels.counting import evaluations
from svmqp.results.solution import Solution
from svmqp.validation import as_number

PHASES = "build", "solve", "postprocess"
# It gets the seconds so far, an iterate that it must copy to keep, and a function that grades such a copy later.
Observer = Callable[[float, Any, Callable[[Any], Solution]], None]


@dataclass(frozen=True)
class SolveOptions:
    tol: float = 1e-6
    polish: bool = True
    rescale: bool = True
    time_limit: float | None = None
    max_iter: int | None = None
    trace: bool = False
    progress: bool = False
    polishes_certified: bool = True  # whether a point that meets `tol` and pins w is polished, for its exact classes
    retries: bool = True
    observer: Observer | None = None

    def __post_init__(self) -> None:
        as_number(self.tol, "tol")
        if self.time_limit is not None:
            as_number(self.time_limit, "time_limit", zero=True, most=math.inf)
        if self.max_iter is not None and not (isinstance(self.max_iter, Integral) and self.max_iter > 0):
            raise InvalidProblemError(f"max_iter must be a positive integer, not {self.max_iter!r}.")

    @property
    def is_watched(self) -> bool:
        return self.trace or self.observer is not None

    @property
    def wants_only_the_end(self) -> bool:
        """Whether a solver may go straight to the exact optimum, with no iterates to show or to count."""
        return self.polish and self.rescale and self.max_iter is None and not self.is_watched


class Clock:
    """Seconds by phase, and the deadline. Recording a trace is off the clock.

    `grading_seconds` are the part of the phases that checks the problem or an answer, and solves nothing.
    """

    def __init__(self, deadline: Deadline) -> None:
        self.seconds, self.grading_seconds = dict.fromkeys(PHASES, 0.0), 0.0
        self.deadline, self._began = deadline, time.perf_counter()

    def now(self) -> float:
        return time.perf_counter() - self._began

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        began = self.now()
        try:
            yield
        finally:
            self.seconds[name] += self.now() - began

    @contextmanager
    def grading(self) -> Iterator[None]:
        began = self.now()
        try:
            with evaluations.ignored():
                yield
        finally:
            self.grading_seconds += self.now() - began

    @contextmanager
    def stopped(self) -> Iterator[None]:
        began = time.perf_counter()
        try:
            with self.deadline.paused():
                yield
        finally:
            self._began += time.perf_counter() - began
