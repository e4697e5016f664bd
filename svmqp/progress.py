"""What a long call is doing, on standard error: the time, the phase and the gap.

A thread of its own writes the line, so it keeps coming during a long product. Any code may `announce`, whether or not
anyone is shown it.
"""

import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta

ON_A_TERMINAL, IN_A_LOG = 0.25, 2.0  # seconds between lines


class Line:
    """On a terminal it is written over, and wiped at the end. Anywhere else each is a new line, and so is the last."""

    def __init__(self) -> None:
        self.step, self.phase, self.gap = "", "building", math.inf
        self._stream, self._began, self._width = sys.stderr, time.monotonic(), 0
        self._is_terminal, self._ended = self._stream.isatty(), threading.Event()
        self._writer = threading.Thread(target=self._repeat, daemon=True)
        self._writer.start()

    def close(self) -> None:
        self._ended.set()
        self._writer.join()

    def _repeat(self) -> None:
        with suppress(OSError, ValueError):  # a stream that has been closed must not end the fit
            while not self._ended.wait(ON_A_TERMINAL if self._is_terminal else IN_A_LOG):
                self._write(self._text())
            self._write("" if self._is_terminal else self._text())

    def _text(self) -> str:
        parts = self.step, self.phase, f"gap {self.gap:.1e}" if math.isfinite(self.gap) else ""
        return f"{timedelta(seconds=int(time.monotonic() - self._began))}  {', '.join(filter(None, parts))}"

    def _write(self, text: str) -> None:
        self._stream.write(f"{text:{self._width}}\r" if self._is_terminal else f"{text}\n")
        self._stream.flush()
        self._width = len(text)


_line: ContextVar[Line | None] = ContextVar("line", default=None)


@contextmanager
def showing(wanted: bool) -> Iterator[None]:
    """A call within another shares its line."""
    if not wanted or _line.get() is not None or sys.stderr is None:
        yield
        return
    token = _line.set(line := Line())
    try:
        yield
    finally:
        _line.reset(token)
        line.close()


def announce(phase: str, gap: float | None = None) -> None:
    """Without a gap, the last one stays. An infinite one is not shown."""
    if (line := _line.get()) is not None:
        line.phase, line.gap = phase, line.gap if gap is None else float(gap)


def announce_step(activity: str, done: int, count: int) -> None:
    """Of a call that solves many problems."""
    if (line := _line.get()) is not None:
        line.step = f"{activity} {done / count:.0%}"
