"""When a call must end. Every limit on time is one of these."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_enforced: ContextVar["Deadline | None"] = ContextVar("enforced", default=None)
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


class Deadline:
    """So many seconds from now, or never. It has also passed once nobody waits for this thread's work."""

    def __init__(self, seconds: float | None = None) -> None:
        self._end = math.inf if seconds is None else time.perf_counter() + seconds

    @property
    def is_limited(self) -> bool:
        return self._end < math.inf

    def left(self) -> float:
        return 0.0 if _is_abandoned() else max(self._end - time.perf_counter(), 0.0)

    def expired(self) -> bool:
        return not self.left()

    def allows(self, seconds: float) -> bool:
        """Whether work that cannot be stopped, and takes about so long, may begin."""
        return self.left() > seconds

    def share(self, parts: float) -> "Deadline":
        """The first of so many equal parts of what is left."""
        return Deadline(self.left() / parts)

    def later(self, seconds: float) -> "Deadline":
        other = Deadline()
        other._end = self._end + seconds
        return other

    @contextmanager
    def paused(self) -> Iterator[None]:
        began = time.perf_counter()
        try:
            yield
        finally:
            self._end += time.perf_counter() - began

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Within it, `check_time` raises `TimeoutError` once the time is up. Every long product calls that."""
        token = _enforced.set(min(self, _enforced.get() or self, key=lambda deadline: deadline._end))
        try:
            yield
        finally:
            _enforced.reset(token)

    def __reduce__(self) -> tuple[Callable[[float], "Deadline"], tuple[float]]:
        """Another process shares only the time of day."""
        return _at_time_of_day, (time.time() + (self._end - time.perf_counter()),)


NEVER = Deadline()


def check_time(seconds: float = 0.0) -> None:
    """Before work that cannot be stopped and takes about so long, ask the deadline that is `enforced`, if one is."""
    if not (_enforced.get() or NEVER).allows(seconds):
        raise TimeoutError


@contextmanager
def until_set(abandoned: threading.Event) -> Iterator[None]:
    """Within it, every deadline passes when the event is set."""
    token = _abandoned.set(abandoned)
    try:
        yield
    finally:
        _abandoned.reset(token)


def _is_abandoned() -> bool:
    return (event := _abandoned.get()) is not None and event.is_set()


def _at_time_of_day(end: float) -> Deadline:
    return Deadline(end - time.time())
