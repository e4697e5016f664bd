"""Campaigns with competitors: code runs only when it is allowed, and stored runs are made once."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from svmqp import RBF, Comparison, InvalidProblemError, compare
from svmqp.cli import main
from svmqp.study import Answer, Command, run_suite
from svmqp.study.keys import fingerprint
from svmqp.study.suite import read_suite
from tests.study import rivals
from tests.study.support import SAMPLES, blobs, stored, wait_until

SCRIPT = """
import sys, time
import numpy as np
from svmqp import SoftMargin, compare
from svmqp.study import Answer, Command

class Helper:
    kinds = {"a", "b", "c"}

def slow(problem, control):
    if len(problem.y) == 4:
        time.sleep(0.05 * ("x" in {"x", "y", "z"}) * bool(Helper))
    return Answer(w=[control.seed], claim=str(time.time()))

problem = SoftMargin([[0], [1], [2], [3]], [0, 0, 1, 1])
print(len(compare(problem, [slow, Command(["true", "{model}"]), "sklearn"], seeds=range(12), out="out")))
"""
SUITE = """
backends = [{}]
seeds = [0, 1]
[data]
rows = {{ file = "train", test = "test", standardize = true, positive = 2 }}
[[problems]]
kernel = "linear"
"""


def test_a_killed_comparison_resumes_with_no_row_lost_or_repeated(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    out, command = tmp_path / "out", [sys.executable, "script.py"]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "1"}) as script:
        try:
            wait_until(lambda: len(stored(out)) >= 3)
        finally:
            script.kill()
    kept = stored(out)
    assert len(kept) < 36
    assert subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "2"}) == b"36\n"
    assert stored(out)[: len(kept)] == kept
    runs = [(row["backend"], row["seed"]) for row in map(json.loads, stored(out))]
    assert len(runs) == len(set(runs)) == 36 and not (out / "superseded.jsonl").exists()


def test_a_fingerprint_follows_code_data_and_programs(tmp_path):
    def scaled(factor, body="w"):
        return eval(f"lambda problem, control: Answer({body}=factor)", {"factor": factor, "Answer": Answer})

    program = tmp_path / "train"
    program.touch(0o755)
    values = [
        scaled(1),
        scaled(2),
        scaled(1, "b"),
        scaled(np.ones(2)),
        scaled(np.zeros(2)),
        Command([program, "{model}"]),
    ]
    values += [blobs(), blobs(C=2), blobs(kernel=RBF(1)), blobs(kernel=RBF(2)), blobs(intercept=False), blobs(l1=1)]
    prints = list(map(fingerprint, values))
    assert len(set(prints)) == len(values)
    assert (fingerprint(scaled(1)), fingerprint(blobs())) == (prints[0], prints[6])
    program.write_text("compiled again")
    assert fingerprint(values[5]) != prints[5]


def test_compare_runs_again_only_what_has_changed(tmp_path):
    first = compare({"p": blobs()}, {"mine": rivals.lies}, out=tmp_path).to_frame()
    assert compare({"p": blobs()}, {"mine": rivals.lies}, out=tmp_path).to_frame().equals(first)
    assert list(compare({"p": blobs()}, {"mine": rivals.raises}, out=tmp_path).to_frame()["status"]) == ["failed"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "my_solvers", raising=False)
    (tmp_path / "train").write_text("1 1:1\n1 1:2\n2 1:5\n2 1:6\n")
    (tmp_path / "test").write_text("1 1:0\n2 1:3\n2 1:4 2:1\n2 1:9\n")
    (tmp_path / "my_solvers.py").write_text(
        f"from svmqp.study import Answer\nopen({str(tmp_path / 'ran')!r}, 'w').close()\n"
        "def mine(problem, control):\n    return Answer(w=[1.0], b=0.0)\n"
    )
    (tmp_path / "a $(b) 'c'.sh").write_text('cp "model text" "$1"')
    (tmp_path / "model text").write_text("solver_type MINE\nnr_feature 1\nbias -1\nw\n1\n")
    return tmp_path


@pytest.mark.parametrize("entry", ['{ function = "my_solvers:mine" }', '{ command = ["touch", "ran", "{model}"] }'])
def test_a_suite_with_code_is_refused_before_anything_runs(folder, entry, capsys):
    (folder / "suite.toml").write_text(SUITE.format(entry))
    with pytest.raises(InvalidProblemError, match="allow_code=True"):
        run_suite(folder / "suite.toml", folder / "out")
    with pytest.raises(SystemExit, match="2"):
        main(["bench", str(folder / "suite.toml"), "--out", str(folder / "out")])
    assert "--allow-code" in capsys.readouterr().err
    assert not (folder / "ran").exists() and not (folder / "out").exists()


def test_a_suite_runs_its_code_from_its_own_folder(folder):
    entries = """{ function = "my_solvers:mine" }, { command = ["sh", "a $(b) 'c'.sh", "{model}"] }, "sklearn" """
    (folder / "suite.toml").write_text(SUITE.format(entries))
    runs = run_suite(folder / "suite.toml", folder / "out", allow_code=True).to_frame()
    assert list(zip(runs["backend"], runs["seed"], strict=True)) == [
        (name, seed) for name in ("mine", "sh", "sklearn") for seed in (0, 1)
    ]
    assert set(runs["test_error"]) == {0.25}
    assert set(read_suite(folder / "suite.toml", allow_code=True).trials) == {
        json.loads(line)["key"] for line in stored(folder / "out")
    }


def test_the_command_line_takes_competitors(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(Comparison, "report", lambda self, out, progress: out)
    flags = "compare train --kernel linear --standardize --backend sklearn --function my_solvers:mine --seeds 0,1"
    flags += " --test test --trace --no-retries --max-iter 50 --out out --command"
    with pytest.raises(SystemExit, match="0"):
        main([*flags.split(), """sh "a $(b) 'c'.sh" {model}"""])
    assert "test error" in capsys.readouterr().out
    runs = Comparison.load("out").to_frame()
    assert sorted(runs["backend"]) == ["mine", "mine", "sh", "sh", "sklearn", "sklearn"]
    assert set(zip(runs["test_error"], runs["max_iter"], runs["retries"], strict=True)) == {(0.25, 50, False)}
    assert all(runs["curve"])


@pytest.mark.parametrize(("suite", "results"), [("suite-1", "results-1"), ("competitors-1", "competitors-1")])
def test_stored_results_resume_with_nothing_to_run(suite, results, tmp_path):
    sample = Path(shutil.copy(SAMPLES / f"{results}.jsonl", tmp_path / "results.jsonl"))
    before = sample.read_text()
    assert len(run_suite(SAMPLES / f"{suite}.toml", tmp_path)) == before.count("\n")
    assert sample.read_text() == before
