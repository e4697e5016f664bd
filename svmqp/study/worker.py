"""The main loop of a worker process."""

import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

from svmqp.study.measure import Runner
from svmqp.study.process import PAUSED, RESUMED


class _Pauses:
    """Has the parent stop its clock on request, and while a user's solver compiles with Numba, which it counts."""

    def __init__(self, connection: Connection) -> None:
        self.compilations = 0
        self._connection, self._process = connection, os.getpid()
        self._depth = 0
        self._lock = threading.Lock()
        self._is_listening = False

    def listen(self) -> None:
        """Once a user's solver has loaded Numba. svmqp itself does not."""
        if not self._is_listening and (events := sys.modules.get("numba.core.event")):
            methods = {"on_start": self.on_start, "on_end": self.on_end}
            events.register("numba:compiler_lock", type("Listener", (events.Listener,), methods)())
            self._is_listening = True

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
    runner = Runner(lambda: (len(sys.modules), pauses.compilations), pauses.pause)
    while True:
        step, *arguments = connection.recv()
        pauses.listen()
        connection.send(getattr(runner, step)(*arguments))
