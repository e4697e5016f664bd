"""Whatever a backend does becomes a row, and no process is left."""

import subprocess
import sys
import threading

import psutil
import pytest

from svmqp import compare, solve
from tests.study import support
from tests.study.support import running, wait_until

MEMORY = 2**27
TIME_LIMIT = 1.0


class Unpicklable(support.Honest):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    log = tmp_path_factory.mktemp("isolation") / "pids"
    kinds = (support.Quitter, support.Segfault, support.Hog, support.Raiser, support.Liar, support.Picky, Unpicklable)
    backends = [support.Sleeper(log), "cvxopt", *(kind() for kind in kinds), support.Honest()]
    before = set(psutil.Process().children(recursive=True))
    comparison = compare(support.blobs(), backends, forms="dual", time_limit=TIME_LIMIT, memory=MEMORY, jobs=2)
    left = set(psutil.Process().children(recursive=True)) - before
    return comparison.to_frame().set_index("backend"), left, list(map(int, log.read_text().split()))


@pytest.mark.parametrize(
    ("backend", "status", "failure", "words"),
    [
        ("sleeper", "time_limit", "time", "did not stop at its time limit"),
        ("quitter", "failed", "crash", "exited with status 3; its last output: last words"),
        ("segfault", "failed", "crash", "Segmentation fault"),
        ("hog", "failed", "memory", "memory cap of 128 MiB"),
        ("raiser", "failed", "error", "a pivot was zero"),
        ("unpicklable", "failed", "error", "cannot be pickled"),
        ("picky", "unsupported", "", "it takes nothing"),
    ],
)
def test_a_failure_is_a_truthful_row(outcome, backend, status, failure, words):
    row = outcome[0].loc[backend]
    assert (row["status"], row["failure"]) == (status, failure)
    assert words in row["message"]
    assert row[["objective", "gap", "zero"]].isna().all()


def test_a_run_is_killed_only_past_its_limit(outcome):
    rows = outcome[0]
    assert rows.loc["sleeper", "seconds"] > TIME_LIMIT
    assert MEMORY < rows.loc["hog", "peak_memory"] < 8 * MEMORY


def test_the_other_rows_are_intact(outcome):
    rows = outcome[0].loc[["cvxopt", "honest"]]
    assert list(rows["status"]) == ["optimal", "optimal"]
    assert list(rows["objective"]) == pytest.approx([solve(support.blobs(), "cvxopt").objective] * 2, rel=1e-6)
    assert not rows["false_claim"].any()


def test_a_false_claim_is_marked(outcome):
    row = outcome[0].loc["liar"]
    assert (row["claim"], row["status"], row["false_claim"]) == ("optimal", "inaccurate", True)
    assert row["misclassed"] == len(solve(support.blobs(), "cvxopt").support)


def test_no_process_is_left(outcome):
    _, left, logged = outcome
    assert not left
    assert logged
    wait_until(lambda: not any(map(running, logged)), seconds=10)


SCRIPT = """
import os, pathlib, re
import numpy as np
import svmqp

print("the script runs", flush=True)

class Stuck:
    name = "stuck"
    def rejects(self, qp):
        return None
    def solve(self, qp, control):
        pathlib.Path("draft").write_text(str(os.getpid()))
        os.rename("draft", "pid")
        re.match("(a+)+b", "a" * 99)  # holds the interpreter's lock for ever

svmqp.compare(svmqp.SoftMargin(np.eye(2), [0, 1]), Stuck(), forms="dual")
"""


def test_a_scripts_backend_runs_and_ends_with_the_killed_script(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    with subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, stdout=subprocess.PIPE, text=True) as script:
        try:
            wait_until((tmp_path / "pid").exists)
        finally:
            script.kill()
        assert script.stdout.read() == "the script runs\n"
    worker = int((tmp_path / "pid").read_text())
    assert worker != script.pid
    wait_until(lambda: not running(worker), seconds=10)
