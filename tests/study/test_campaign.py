"""Nothing is lost, and nothing is run twice."""

import json
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest

from svmqp import Comparison, InvalidProblemError
from svmqp.study import run_suite
from svmqp.study.store import Store
from svmqp.study.suite import read_suite
from tests.study.support import SAMPLES, stored, wait_until

SUITE = """
backends = "cvxopt"
[data]
wine = {{ bundled = "wine", positive = 1, standardize = true }}
[[problems]]
size = 40
C = {}
"""
PENALTIES = list(range(1, 21))


def test_a_killed_campaign_resumes_to_the_same_results(tmp_path):
    suite, out = tmp_path / "suite.toml", tmp_path / "out"
    suite.write_text(SUITE.format(PENALTIES))
    kept = []
    for interruption, status in ((signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)):
        with subprocess.Popen([sys.executable, "-m", "svmqp", "bench", suite, "--out", out]) as bench:
            try:
                wait_until(lambda: len(stored(out)) >= len(kept) + 3)  # noqa: B023
            finally:
                bench.send_signal(interruption)
        assert bench.returncode == status
        assert stored(out)[: len(kept)] == kept
        kept = stored(out)
    assert len(kept) < 2 * len(PENALTIES)
    with (out / "results.jsonl").open("a") as results:
        results.write(kept[0][:100])  # as a kill in the middle of a write leaves it

    frame = run_suite(suite, out).to_frame()
    assert stored(out)[: len(kept)] == kept
    assert sorted(json.loads(line)["key"] for line in stored(out)) == sorted(read_suite(suite).trials)
    assert list(frame["status"]) == ["optimal"] * 2 * len(PENALTIES)
    assert list(frame["objective"][::2]) == pytest.approx(list(frame["objective"][1::2]), rel=2e-6)

    complete = stored(out)
    suite.write_text(SUITE.format(PENALTIES[:5]))
    assert len(run_suite(suite, out)) == len(stored(out)) == 10
    suite.write_text(SUITE.format(PENALTIES))
    run_suite(suite, out)
    assert sorted(stored(out)) == sorted(complete)


def test_the_sample_of_format_1_is_read_by_pandas_and_by_svmqp():
    theirs = pd.read_json(SAMPLES / "results-1.jsonl", lines=True, precise_float=True)
    ours = Comparison.load(SAMPLES / "results-1.jsonl").to_frame()
    assert set(theirs["format"]) == {1}
    assert set(theirs) - set(ours) == {"format", "key"}
    assert len(ours) == 24
    for column in ("problem", "status", "objective", "gap", "seconds", "C"):
        pd.testing.assert_series_equal(ours[column], theirs[column], check_dtype=False)


@pytest.mark.parametrize(
    ("line", "words"),
    [('{"format": 2}', "line 25 has format 2.*Upgrade"), ("my notes", "line 25 is not a result"), ("[]", "line 25")],
)
def test_a_damaged_or_newer_file_is_refused_and_left_alone(tmp_path, line, words):
    content = (SAMPLES / "results-1.jsonl").read_text() + line
    (tmp_path / "results.jsonl").write_text(content)
    with pytest.raises(InvalidProblemError, match=words):
        run_suite(SAMPLES / "suite-1.toml", tmp_path)
    assert (tmp_path / "results.jsonl").read_text() == content


def test_two_campaigns_cannot_share_a_folder(tmp_path):
    with Store(tmp_path, ()), pytest.raises(InvalidProblemError, match="Another campaign"):
        run_suite(SAMPLES / "suite-1.toml", tmp_path)


def test_a_file_is_no_folder_for_results(tmp_path):
    suite = shutil.copy(SAMPLES / "suite-1.toml", tmp_path)
    with pytest.raises(InvalidProblemError, match="Cannot store results"):
        run_suite(suite, suite)
