"""Drawn problems against independent judges. For a longer run: python -m benchmarks.answers TABLE PROBLEMS [FIRST_SEED]

A false claim, a wrong value or a crash is printed with its seed.
"""

import faulthandler
import json
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sklearn.svm
from hypothesis import HealthCheck, Phase, given, seed, settings
from threadpoolctl import threadpool_limits

from benchmarks.common import load, timed
from benchmarks.pages import measured, table
from svmqp import RBF, BackendError, Dual, Linear, Primal, SoftMargin, estimators, limits, solve, verify
from svmqp.testing.recipes import RESIDUALS, ProblemSpec
from tests.all_classes import refereed_classes
from tests.geometry import refereed_with_skipping
from tests.judge import examples, judge
from tests.mixtures import refereed_mixture
from tests.one_norm import refereed_one_norm
from tests.referee import refereed
from tests.sensitivity.scales import judged

BATCH = 250
HANG_SECONDS = 90  # a solve takes milliseconds
OTHERS = [(backend, form) for backend in ("cvxopt", "cvxpy", "scipy") for form in (Primal, Dual)]
VERDICTS = "optimal", "not_separable", "inaccurate", "solver failed", "false verdict", "crash"
OUTCOMES = "optimal", "not certified", "not separable", "refused", "solver failed", "false claim", "crash"
REFEREED = {
    "LIBSVM's five": refereed,
    "other regressions": lambda number: refereed(number, list(RESIDUALS)),
    "losses, constraints, pairs": refereed_mixture,
    "`l1` and `l2`": refereed_one_norm,
    "all classes in one": refereed_classes,
    "with far pairs skipped": refereed_with_skipping,
}


def tally(count, numbers):
    """The sum of a function's counters, on all the cores."""
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=[1]) as pool:
        return sum(pool.map(count, numbers), Counter())


def outcome(problem, backend, form):
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)  # it ends compiled code too, and so the whole run
    try:
        return judge(problem, backend, form)
    except Exception as error:
        if isinstance(error, BackendError) and form is not None:
            return "solver failed"
        print(f"{backend}, {form and form.__name__}: {error!r}\n    {ProblemSpec.of(problem)}", file=sys.stderr)
        return "false verdict" if isinstance(error, AssertionError) else "crash"
    finally:
        faulthandler.cancel_dump_traceback_later()


def batch(number):
    """Of four examples two go to "auto", one to "native", and one to the other backends in turn."""
    counts = Counter()

    @seed(number)
    @settings(
        max_examples=BATCH,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(examples(max_rows=6))
    def run(problem):
        turn, place = divmod(counts.total(), 4)
        backend, form = ("auto" if place > 1 else "native", None) if place else OTHERS[turn % len(OTHERS)]
        counts[backend, outcome(problem, backend, form)] += 1

    with limits(threads=1):
        run()
    return counts


@table("backend", *VERDICTS)
def exact_optima(total=1000, first=0):
    counts = tally(batch, range(first, first + total // BATCH))
    for name in sorted({backend for backend, _ in counts}):
        yield f"`{name}`", *(counts[name, verdict] for verdict in VERDICTS)


def outcomes(number):
    kind = list(REFEREED)[number % len(REFEREED)]
    try:
        with limits(threads=1):
            found = REFEREED[kind](number)
    except Exception as error:
        print(f"seed {number}: {error!r}", file=sys.stderr, flush=True)
        found = {("solve", "false claim" if isinstance(error, AssertionError) else "crash"): 1}
    return Counter({(kind, *key): count for key, count in found.items()})


@table("problems", *OUTCOMES, "changed answers graded")
def referee(total=1800, first=0):
    counts = tally(outcomes, range(first, first + total))
    for kind in REFEREED:
        graded = sum(counts[kind, "certify", found] for found in OUTCOMES)
        yield kind, *(counts[kind, "solve", found] for found in OUTCOMES), graded


def questions(number):
    with limits(threads=1):
        trouble, verdicts = judged(number)
    if "wrong" in verdicts.values():
        print(f"seed {number}: {verdicts}", file=sys.stderr, flush=True)
    return Counter((trouble, verdict) for verdict in verdicts.values())


@table("data", "right", "refused", "wrong")
def sensitivity_at_scale(total=120, first=0):
    counts = tally(questions, range(first, first + total))
    for trouble in sorted({trouble for trouble, _ in counts}):
        yield trouble, *(counts[trouble, verdict] for verdict in ("right", "refused", "wrong"))


@table("kernel", "problems", "optimal", "largest gap", "farthest outside a bracket")
def brackets():
    cases = json.loads((Path(__file__).parents[1] / "tests" / "optima.json").read_text())
    for name in ("linear", "rbf"):
        found = []
        for case in (case for case in cases if case["kernel"] == name):
            X, y = load(case["data"], standardize=case["standardize"])
            solution = solve(SoftMargin(X, y, C=case["C"], kernel=RBF(case["gamma"]) if name == "rbf" else Linear()))
            off = max(case["dual"] - solution.objective, solution.objective - case["primal"], 0) / case["primal"]
            found.append((solution.status == "optimal", solution.certificate.gap, off))
        optimal, gaps, distances = np.transpose(found)
        yield name, len(found), int(optimal.sum()), gaps.max(), distances.max()


@table("data", "rows", "support vectors", "`verify`, s", "times the solve")
def proofs():
    for name, n, C, gamma in (("heart_scale", 270, 1, 1 / 13), ("a9a", 3000, 1, 0.05)):
        X, y = load(name)
        problem = SoftMargin(X[:n], y[:n], C=C, kernel=RBF(gamma))
        solving, solution = timed(lambda problem=problem: solve(problem))
        proving, proof = timed(lambda problem=problem, solution=solution: verify(problem, solution))
        assert proof.holds
        yield name, n, len(solution.support), proving, proving / solving


class Tally:
    """A plugin for pytest."""

    def __init__(self):
        self.outcomes = Counter()

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.outcomes[report.outcome] += 1


@table("scikit-learn's tests of its SVMs", "passed", "failed")
def sklearn_tests():
    """With our estimators in place of its. pytest prints each that fails."""
    for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"):
        setattr(sklearn.svm, name, getattr(estimators, name))
    modules, found = ["sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"], Tally()
    pytest.main(
        [
            *["-c", "/dev/null", "-p", "no:cacheprovider", "-qq", "--tb=no", "-rf", "--disable-warnings", "--pyargs"],
            *modules,
        ],
        [found],
    )
    yield "with svmqp's estimators", found.outcomes["passed"], found.outcomes["failed"]


if __name__ == "__main__":
    print(measured(sys.argv[1], *map(int, sys.argv[2:])))
