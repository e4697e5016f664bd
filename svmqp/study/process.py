"""One worker process as its parent sees it: started, watched, and killed with all that it started."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from multiprocessing import Pipe
from typing import Any

import psutil

from svmqp.text import LAST_WORDS, ending

POLL_SECONDS = 0.02  # a process fills about 5 GB/s, so it overshoots its cap by about 100 MB
LISTING_SECONDS = 0.25  # listing descendants reads the whole process table, which would disturb timings at every poll
SETUP_SECONDS = 600.0  # for imports and a solver's first compilation, with room for a slow, busy machine
PAUSED, RESUMED = "paused", "resumed"  # notices that a worker may send before its answer

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
)
# Not multiprocessing, which would import the caller's script again or fork its threads.
_START = "import sys; sys.path[:] = sys.argv[2:]; from svmqp.study.worker import serve; serve(int(sys.argv[1]))"
# The read ends when the parent dies, even by SIGKILL, and needs nothing from a worker that is stuck in C.
_GUARD = ("/bin/sh", "-c", 'read line; rm -rf -- "$1"; kill -s KILL 0', "svmqp-guard")


class WorkerLost(Exception):
    """The worker gave no answer and is gone. `cause` is "time", "memory" or "crash"."""

    def __init__(self, cause: str, detail: str = "", *, seconds: float, memory: int) -> None:
        super().__init__(detail)
        self.cause, self.seconds, self.memory = cause, seconds, memory


class WorkerProcess:
    """A Python process in a process group of its own. One thread uses it; any thread may call `interrupt`."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.closed = False
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (it lives as long as the process)
        self._scratch = tempfile.mkdtemp(prefix="svmqp-")  # a run that is killed cannot remove its temporary files
        self._connection, far_end = Pipe()
        with far_end:
            self._child = subprocess.Popen(
                [sys.executable, "-c", _START, str(far_end.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[far_end.fileno()],
                env=os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads)) | {"TMPDIR": self._scratch},
                process_group=0,
            )
        self._guard = subprocess.Popen([*_GUARD, self._scratch], stdin=subprocess.PIPE, process_group=self._child.pid)
        self._root = psutil.Process(self._child.pid)
        self._processes = {self._root}
        self._listed = time.monotonic()

    @property
    def alive(self) -> bool:
        return not self.closed and self._child.poll() is None

    def ask(self, *request: Any, seconds: float, memory: float) -> tuple[Any, int]:
        """The worker's answer and the largest rise of resident bytes seen meanwhile, within limits on both.

        Time that the worker declares paused does not count. A short limit would otherwise kill every first run of a
        solver that compiles itself.
        """
        began, baseline, rise = time.monotonic(), self.resident(), 0
        self._output.truncate(0)
        cause, paused, paused_seconds, looked = "", False, 0.0, began
        try:
            self._connection.send(request)
            while not cause:
                arrived = self._connection.poll(POLL_SECONDS)
                previous, looked = looked, time.monotonic()
                paused_seconds += looked - previous if paused else 0.0
                if arrived:
                    message = self._connection.recv()
                    if message not in (PAUSED, RESUMED):
                        return message, rise
                    paused = message == PAUSED
                rise = max(rise, self.resident() - baseline)
                if not self.alive:
                    cause = "crash"
                elif rise > memory:
                    cause = "memory"
                elif looked - began > seconds + min(paused_seconds, SETUP_SECONDS):
                    cause = "time"
        except (EOFError, ConnectionError):
            cause = "crash"
        elapsed = time.monotonic() - began
        detail = self._cause_of_death() if cause == "crash" else ""
        self.close()
        raise WorkerLost(cause, detail, seconds=elapsed, memory=rise)

    def resident(self) -> int:
        """The resident bytes of the worker and its descendants."""
        if time.monotonic() - self._listed > LISTING_SECONDS:
            self._list_processes()
        total = 0
        for process in self._processes:
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def interrupt(self) -> None:
        """Make a pending `ask` end now."""
        with contextlib.suppress(psutil.Error):
            self._root.kill()

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        self._list_processes()
        # The guard is not reaped yet, so the group's number still belongs to this worker.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)
        for process in self._processes:  # those that left the group
            with contextlib.suppress(psutil.Error):
                process.kill()
        self._child.wait()
        self._guard.communicate()
        self._connection.close()
        self._output.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _list_processes(self) -> None:
        self._listed = time.monotonic()
        self._processes = {process for process in self._processes if process.is_running()}
        with contextlib.suppress(psutil.Error):
            self._processes.update(self._root.children(recursive=True))

    def _cause_of_death(self) -> str:
        try:
            code = self._child.wait(timeout=1.0)  # the connection closes a moment before the process ends
        except subprocess.TimeoutExpired:
            return "closed its connection"
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - LAST_WORDS))
        return ending(code, self._output.read())
