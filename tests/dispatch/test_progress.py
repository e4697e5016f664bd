"""What a long call writes to standard error."""

import io
import re
import sys
import time

import pytest
from sklearn.datasets import make_blobs

from svmqp import RBF, SoftMargin, progress, solve
from svmqp.estimators import SVC, LinearSVC
from svmqp.solvers import selection

X, y = make_blobs(4500, centers=3, cluster_std=4, random_state=0)


@pytest.fixture
def slow(monkeypatch):
    """Each round waits for a line."""
    smo = selection.smo
    monkeypatch.setattr(progress, "IN_A_LOG", 0.002)
    monkeypatch.setattr(progress, "ON_A_TERMINAL", 0.002)

    def waiting(subproblem):
        written, end = sys.stderr.tell(), time.monotonic() + 5
        while progress._line.get() and sys.stderr.tell() == written and time.monotonic() < end:
            time.sleep(0.001)
        return smo(subproblem)

    monkeypatch.setattr(selection, "smo", waiting)


def written(call, monkeypatch, is_terminal=False):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    call()
    return stream.getvalue()


@pytest.mark.parametrize(
    "call",
    [
        lambda wanted: solve(SoftMargin(X, y == 0, kernel=RBF(0.1)), progress=wanted),
        lambda wanted: SVC(verbose=wanted).fit(X, y == 0),
    ],
    ids=["solve", "SVC"],
)
def test_a_log_gets_the_time_the_phase_and_the_gap(call, slow, monkeypatch):
    lines = written(lambda: call(True), monkeypatch).splitlines()
    assert any(re.fullmatch(r"0:00:\d\d  solving, gap \d\.\de-\d\d", line) for line in lines)
    assert re.fullmatch(r"0:00:\d\d  optimal, gap .*", lines[-1])
    assert written(lambda: call(False), monkeypatch) == ""


def test_a_terminal_gets_one_line_that_is_wiped(slow, monkeypatch):
    text = written(lambda: SVC(verbose=True).fit(X, y == 0), monkeypatch, is_terminal=True)
    assert "solving, gap" in text and "\n" not in text and text.split("\r")[-2].isspace()


def test_many_problems_share_a_line(monkeypatch):
    text = written(lambda: LinearSVC(verbose=1).fit(X, y), monkeypatch)
    assert text.count("problems 100%") == 1 and text.splitlines()[-1].count("optimal") == 1
