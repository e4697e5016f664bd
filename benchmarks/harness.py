"""What isolation and storage add to a run, over 200 small runs: python benchmarks/harness.py"""

import tempfile
import time
import warnings
from pathlib import Path

from common import table

import svmqp
from svmqp.study import run_suite
from svmqp.study.suite import read_suite

BACKENDS = ["cvxopt", "native"]
SUITE = f"""
backends = {BACKENDS}
forms = "dual"
[data]
cancer = {{ bundled = "breast_cancer", standardize = true }}
[[problems]]
size = 50
C = {list(range(1, 101))}
"""


def plain_loop(problems):
    for problem in problems:
        for backend in BACKENDS:
            svmqp.solve(svmqp.Dual(problem), backend, polish=False)


def stopwatch(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def rows(folder):
    """The harness is charged with all of its time, the start of its worker and the warm-ups included."""
    suite = folder / "suite.toml"
    suite.write_text(SUITE)
    problems = list({trial.problem_label: trial.problem for trial in read_suite(suite).trials.values()}.values())
    plain_loop(problems[:1])
    with svmqp.limits(threads=1):
        plain, _ = stopwatch(lambda: plain_loop(problems))
    harnesses = {
        "compare": lambda: svmqp.compare(problems, BACKENDS, forms="dual"),
        "run_suite": lambda: run_suite(suite, folder / "out"),
    }
    for name, work in harnesses.items():
        seconds, comparison = stopwatch(work)
        certified = (comparison.to_frame()["status"] == "optimal").sum()
        yield name, len(comparison), certified, seconds, plain, (seconds - plain) / len(comparison)


if __name__ == "__main__":
    warnings.simplefilter("ignore", svmqp.NotCertifiedWarning)
    with tempfile.TemporaryDirectory() as scratch:
        table(["harness", "runs", "certified", "seconds", "plain loop, seconds", "added per run"], rows(Path(scratch)))
