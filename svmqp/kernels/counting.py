"""A running count of the kernel values that this process has computed, which comparisons of solvers read."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_ignored = ContextVar("is_ignored", default=False)


class EvaluationCount:
    """Whatever computes kernel values adds them. Reading a stored one, or explicit features, adds none."""

    def __init__(self) -> None:
        self.total, self._lock = 0, threading.Lock()

    def add(self, count: int) -> None:
        if not _is_ignored.get():
            with self._lock:
                self.total += count

    @contextmanager
    def ignored(self) -> Iterator[None]:
        token = _is_ignored.set(True)
        try:
            yield
        finally:
            _is_ignored.reset(token)


evaluations = EvaluationCount()
