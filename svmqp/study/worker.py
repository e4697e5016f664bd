"""The main loop of a worker process."""

import os
import sys
import threading
import warnings
from multiprocessing.connection import Connection
from typing import Any

from numba.core import event

from svmqp.study.measure import Runner
from svmqp.study.process import COMPILED, COMPILING


class _Compilations(event.Listener):
    """Counts Numba's compilations and cache loads, and tells the parent, which stops its clock for them."""

    def __init__(self, connection: Connection) -> None:
        self.count = 0
        self._connection, self._process = connection, os.getpid()
        self._depth = 0
        self._lock = threading.Lock()

    def on_start(self, event: Any) -> None:
        with self._lock:
            self.count += 1
            self._depth += 1
            if self._depth == 1:
                self._tell(COMPILING)

    def on_end(self, event: Any) -> None:
        with self._lock:
            self._depth -= 1
            if self._depth == 0:
                self._tell(COMPILED)

    def _tell(self, notice: str) -> None:
        if os.getpid() == self._process:  # a backend may fork
            self._connection.send(notice)


def serve(descriptor: int) -> None:
    """Answer requests, each the name of a method of `Runner` and its arguments, until killed."""
    warnings.simplefilter("ignore")  # a row says the same
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    compilations = _Compilations(connection)
    event.register("numba:compiler_lock", compilations)
    runner = Runner(lambda: (len(sys.modules), compilations.count))
    while True:
        step, *arguments = connection.recv()
        connection.send(getattr(runner, step)(*arguments))
