import os
import platform
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import svmqp
from svmqp import InvalidProblemError, MulticlassMargin, SoftMargin, compare, solve
from svmqp.qp import QPResult
from tests.study import support
from tests.study.support import blobs
from tests.testing.own_problems import Quantile, Wide

FIRST_CALL_SECONDS = 1.0
BALLAST = 2**26


class SlowStarter(support.Honest):
    warm = False

    def first(self, qp):
        if not self.warm:
            time.sleep(FIRST_CALL_SECONDS)
        self.warm = True


class Heavy(support.Honest):
    def first(self, qp):
        np.ones(BALLAST, np.uint8)


class Informer(support.Honest):
    def first(self, qp):
        threads = {library["num_threads"] for library in threadpoolctl.threadpool_info()}
        drawn = np.random.randint(10**6)  # noqa: NPY002
        return QPResult(np.zeros(len(qp.q)), claim=f"{os.getpid()} {max(threads)} {drawn}")


def test_every_kind_of_problem_is_compared_in_both_forms():
    X, y = blobs().X, blobs().y
    problems = [
        blobs(kernel=lambda A, B: (A @ B.T + 1) ** 2),
        blobs(loss="squared_hinge"),
        svmqp.HardMargin(X, y, kernel=svmqp.RBF(1.0)),
        svmqp.NuMargin(X, y, nu=0.6),
        svmqp.EpsilonRegression(X[:, 1:], X[:, 0], C=1.0, epsilon=0.2),
        svmqp.NuRegression(X[:, 1:], X[:, 0], C=1.0, nu=0.5),
        svmqp.OneClass(X, nu=0.3, kernel=svmqp.RBF(0.5)),
    ]
    frame = compare([*problems, svmqp.HardMargin(X, y)], "cvxopt", polish=True).to_frame()
    assert list(frame["form"]) == ["primal", "dual"] * 8
    assert list(frame["status"]) == ["optimal"] * 14 + ["not_separable"] * 2
    assert frame["problem"].nunique() == 8
    for problem, row in zip(np.repeat(problems, 2), frame.itertuples(), strict=False):
        solution = solve(problem, "cvxopt")
        assert row.objective == pytest.approx(solution.objective, rel=1e-6)
        assert (row.free, row.bound) == (len(solution.partition.free), len(solution.partition.bound))


@pytest.fixture(scope="module")
def rows():
    backends = [SlowStarter(), Heavy(), Informer(), "cvxopt", "cvxopt"]
    with ThreadPoolExecutor(1) as pool:
        comparison = compare({"mine": blobs()}, backends, forms="dual", repeats=3, trace=True, seed=7, executor=pool)
    return comparison.to_frame().set_index("backend")


def test_labels_are_kept_and_equal_ones_numbered(rows):
    assert list(rows.index) == ["slowstarter", "heavy", "informer", "cvxopt #1", "cvxopt #2"]
    assert set(rows["problem"]) == {"mine"}


def test_the_first_call_is_off_the_clock(rows):
    assert rows.loc["slowstarter", "seconds_max"] < FIRST_CALL_SECONDS


def test_repeats_give_a_median_and_a_spread(rows):
    row = rows.loc["cvxopt #1"]
    assert len(row["times"]) == 3
    assert row["seconds"] == statistics.median(row["times"])
    assert (row["seconds_min"], row["seconds_max"]) == (min(row["times"]), max(row["times"]))
    assert all(0 < row[f"{phase}_seconds"] < row["seconds_max"] for phase in ("build", "solve", "postprocess"))


@pytest.mark.skipif(platform.system() != "Linux", reason="only Linux keeps the peak of a short run")
def test_peak_memory_is_each_runs_own(rows):
    assert rows.loc["heavy", "peak_memory"] == pytest.approx(BALLAST, rel=0.1)
    assert rows.loc["cvxopt #1", "peak_memory"] < BALLAST / 4


def test_a_run_has_its_own_process_one_thread_and_the_seed(rows):
    process, threads, drawn = map(int, rows.loc["informer", "claim"].split())
    assert process != os.getpid()
    assert threads == 1
    assert drawn in np.random.RandomState(7).randint(10**6, size=10)  # dispatch may call a backend more than once


def test_a_row_names_its_machine_and_software(rows):
    row = rows.loc["cvxopt #1"]
    assert row["host"] == platform.node()
    assert f"numpy {np.__version__}" in row["versions"]
    assert row["processor"] and row["blas"]


def test_the_trace_runs_down_to_the_tolerance(rows):
    seconds, gaps = np.array(rows.loc["cvxopt #1", "trace"]).T
    assert (np.diff(seconds) >= 0).all()
    assert gaps[0] > 1e-2 and gaps[-1] <= 1e-6


def test_an_executor_that_has_ended_gives_rows():
    pool = ThreadPoolExecutor(1)
    pool.shutdown()
    assert list(compare(blobs(), "cvxopt", executor=pool).to_frame()["failure"]) == ["executor"] * 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"problems": []}, "problems is empty"),
        ({"problems": svmqp.Dual(blobs())}, "not Dual"),
        ({"backends": "cvxopd"}, "cvxopd"),
        ({"backends": support.Honest}, "instances"),
        ({"forms": "both"}, "forms"),
        ({"tol": 0}, "tol"),
        ({"time_limit": -1}, "time_limit"),
        ({"repeats": 1.5}, "repeats"),
        ({"memory": 4}, "memory, in bytes"),
        ({"jobs": 0}, "jobs"),
        ({"executor": "dask"}, "executor"),
    ],
)
def test_a_wrong_argument_is_named(arguments, words):
    with pytest.raises(InvalidProblemError, match=words):
        compare(**{"problems": blobs()} | arguments)


def test_a_problem_of_the_users_own_is_compared_as_itself():
    X, y = blobs().X, blobs().y
    problems = [Quantile(X, X[:, 0] ** 2, nu=np.linspace(0.3, 0.7, len(y))), Wide(X, y, C=2)]
    runs = compare(problems, "cvxopt", forms="dual").to_frame()
    assert list(runs["problem"]) == ["Quantile Linear 40×3", "Wide Linear 40×3 C=2"]
    assert list(runs["status"]) == ["optimal"] * 2
    assert list(runs["objective"]) == pytest.approx([solve(problem).objective for problem in problems], rel=1e-5)


def test_the_one_norm_svm_and_all_classes_in_one_are_compared():
    codes = np.arange(30) % 3
    X = np.eye(3)[codes] + np.random.default_rng(0).normal(size=(30, 3))
    problems = [SoftMargin(X, codes == 0, l1=1, l2=0), MulticlassMargin(X, np.array(["a", "b", "c"])[codes])]
    runs = compare(problems, ["cvxopt", "native", "sklearn"], trace=True, test={}).to_frame()
    runs = runs[(runs["backend"] != "native") | (runs["form"] == "dual")]
    assert runs["status"].tolist() == 2 * ["optimal", "optimal", "optimal", "unsupported"]
    assert runs["suboptimality"].abs().max() < 1e-6 and runs["l2"].min() == 0
