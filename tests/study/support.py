"""Small problems, and backends that misbehave."""

import ctypes
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from svmqp import SoftMargin
from svmqp.backends import get_backend
from svmqp.qp import QPResult

SAMPLES = Path(__file__).parent / "samples"
ROWS = 40


def blobs(**settings):
    y = np.resize([1, -1], ROWS)
    return SoftMargin(np.random.default_rng(1).normal(size=(ROWS, 3)) + y[:, None] / 2, y, **settings)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            pytest.fail(f"still waiting after {seconds} s")
        time.sleep(0.01)


def running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def stored(folder):
    """The complete lines of a campaign's results."""
    path = folder / "results.jsonl"
    return path.read_text().split("\n")[:-1] if path.exists() else []


class Honest:
    """Solves with cvxopt, after whatever a subclass does first."""

    def __init__(self, log=None):
        self.name, self.log = type(self).__name__.lower(), log

    def rejects(self, qp):
        return None

    def solve(self, qp, control):
        return self.first(qp) or get_backend("cvxopt").solve(qp, control)

    def first(self, qp):
        return None


class Sleeper(Honest):
    """Starts a child outside its process group, logs both, and never returns."""

    def first(self, qp):
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], start_new_session=True)
        with self.log.open("a") as log:
            print(os.getpid(), child.pid, file=log)
        while True:
            time.sleep(1)


class Quitter(Honest):
    def first(self, qp):
        print("last words", flush=True)
        os._exit(3)


class Segfault(Honest):
    def first(self, qp):
        if len(qp.q) == ROWS:  # it gets through the warm-up
            ctypes.string_at(0)


class Hog(Honest):
    def first(self, qp):
        hoard = []
        while True:
            hoard.append(np.ones(2**20))


class Raiser(Honest):
    def first(self, qp):
        raise ZeroDivisionError("a pivot was zero")


class Liar(Honest):
    def first(self, qp):
        return QPResult(np.zeros(len(qp.q)), claim="optimal")


class Picky(Honest):
    def rejects(self, qp):
        return "it takes nothing"
