"""The main loop of a worker process."""

import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

from numba.core import event

from svmqp.study.measure import Runner
from svmqp.study.process import PAUSED, RESUMED


class _Pauses(event.Listener):
    """Has the parent stop its clock for Numba's compilations and cache loads, which it counts, and on request."""

    def __init__(self, connection: Connection) -> None:
        self.compilations = 0
        self._connection, self._process = connection, os.getpid()
        self._depth = 0
        self._lock = threading.Lock()

    def on_start(self, event: Any) -> None:
        self.compilations += 1
        self._begin()

    def on_end(self, event: Any) -> None:
        self._end()

    @contextmanager
    def pause(self) -> Iterator[None]:
        self._begin()
        try:
            yield
        finally:
            self._end()

    def _begin(self) -> None:
        with self._lock:
            self._depth += 1
            if self._depth == 1:
                self._tell(PAUSED)

    def _end(self) -> None:
        with self._lock:
            self._depth -= 1
            if self._depth == 0:
                self._tell(RESUMED)

    def _tell(self, notice: str) -> None:
        if os.getpid() == self._process:  # a backend may fork
            self._connection.send(notice)


def serve(descriptor: int) -> None:
    """Answer requests, each the name of a method of `Runner` and its arguments, until killed."""
    warnings.simplefilter("ignore")  # a row says the same
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    pauses = _Pauses(connection)
    event.register("numba:compiler_lock", pauses)
    runner = Runner(lambda: (len(sys.modules), pauses.compilations), pauses.pause)
    while True:
        step, *arguments = connection.recv()
        connection.send(getattr(runner, step)(*arguments))
