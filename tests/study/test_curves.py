"""A curve is of the run in the table, and ends at its figures."""

import itertools

import numpy as np
import pytest
from matplotlib.figure import Figure

from svmqp import RBF, Comparison, InvalidProblemError, compare, solve
from svmqp.dispatch import solve_quietly
from svmqp.dispatch.certifying import audit
from svmqp.study import Answer, scores
from svmqp.study.curves import COSTS, MOST_POINTS, QUALITIES, IterateLog
from tests.study.rivals import pegasos
from tests.study.support import SAMPLES, blobs


def unseeded(problem, control):
    """No second run would give the same curve."""
    w = np.random.default_rng().normal(size=3)
    for _ in range(3):
        w *= 0.5
        control.report(Answer(w=w))
    return Answer(w=w, iterations=3)


@pytest.fixture(scope="module")
def comparison():
    problems = {"linear": blobs(intercept=False), "rbf": blobs(kernel=RBF(0.5))}
    options = {"polish": True, "repeats": 2, "seeds": [0, 1, 2], "max_iter": 6, "test": (blobs().X, blobs().y)}
    return compare(problems, [pegasos, unseeded, "cvxopt"], forms="dual", trace=True, **options)


def test_each_curve_ends_at_its_row(comparison):
    answered = comparison.to_frame().dropna(subset="gap")
    assert len(answered) == 12
    for run in answered.astype(object).where(answered.notna(), None).to_dict("records"):
        assert {name: values[-1] for name, values in run["curve"].items()} == {n: run[n] for n in COSTS + QUALITIES}
        assert run["trace"][-1] == [run["seconds"], run["gap"]]
        assert len(run["trace"]) > 3 and (np.diff(run["curve"]["seconds"]) >= 0).all()
        if run["backend"] == "unseeded":
            assert run["curve"]["iterations"] == [1, 2, 3, 3]
            assert run["curve"]["gap"][-2] == run["gap"] != run["curve"]["gap"][0]


@pytest.mark.parametrize(("x", "y"), list(itertools.product(COSTS, QUALITIES)))
def test_a_line_ends_at_the_medians_of_the_table(comparison, x, y):
    problem = "rbf" if x == "kernel_evaluations" else "linear"
    ax = comparison.plot("convergence", Figure().subplots(), x=x, y=y, problem=problem)
    table = scores.over_seeds(comparison.to_frame()).query("problem == @problem")
    ends = [line.get_xydata()[-1] for line in ax.get_lines()[: len(table)]]
    np.testing.assert_allclose(ends, table[[x, y]].to_numpy(float), atol=1e-15)
    assert len(ax.collections) == len(table)


def test_the_band_is_the_range_over_the_seeds(comparison):
    ax = comparison.plot("convergence", Figure().subplots(), x="iterations", y="suboptimality", backend="pegasos")
    curves = np.array([curve["suboptimality"] for curve in comparison.to_frame()["curve"][:3]])
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {*curves.min(axis=0), *curves.max(axis=0)}


def test_results_with_only_a_trace_end_at_their_rows_too():
    for run in Comparison.load(SAMPLES / "results-1.jsonl").to_frame().dropna(subset="gap").itertuples():
        assert (max(run.curve["seconds"]), run.curve["gap"][-1]) == (run.seconds, run.gap)


@pytest.mark.parametrize(("most_bytes", "most"), [(1e9, MOST_POINTS), (1e4, 12)])
def test_a_long_run_keeps_few_iterates_from_its_whole_length(most_bytes, most):
    log, w = IterateLog(most_bytes), np.zeros(100)
    for step in range(1, 50_001):
        log(step, Answer(w=w, iterations=step), lambda answer: answer)
    kept = [point["iterations"] for point in log.points(lambda answer: {}, 50_000, 60)]
    assert most / 3 < len(kept) <= most and kept[0] == 1 and kept[-1] > 10_000


def test_an_axis_that_a_plot_lacks_is_refused(comparison):
    with pytest.raises(InvalidProblemError, match="takes no y"):
        comparison.plot("profile", y="gap")
    with pytest.raises(InvalidProblemError, match="y must be one of"):
        comparison.plot("convergence", y="loss")


def creeping(problem, control):
    """It goes a tenth of the way to the optimum in each iteration, until its gap is within the tolerance."""
    best = solve(problem).alpha
    for iteration in itertools.count(1):
        answer = Answer(alpha=(1 - 0.9**iteration) * best, iterations=iteration)
        control.report(answer)
        if audit(problem, answer.alpha, None, None, None, 1.0).certificate.gap <= control.tol:
            return answer


def test_a_looser_gap_is_read_from_the_curves():
    def compared(**options):
        return compare(blobs(), [creeping, "cvxopt", "sklearn"], forms="dual", **options)

    tight = compared(trace=True, tol=1e-5)
    read, fresh = tight.at(1e-4).to_frame(), compared(tol=1e-4).to_frame()
    assert read["iterations"][0] == fresh["iterations"][0] > 64 and read["gap"][0] == fresh["gap"][0]
    assert (read["seconds"][:2] < tight.to_frame()["seconds"][:2]).all() and (read["tol"] == 1e-4).all()
    capped = solve_quietly(blobs(), "cvxopt", polish=False, max_iter=int(read["iterations"][1]))
    assert capped.certificate.gap == pytest.approx(read["gap"][1], rel=1e-6)
    assert read["is_upper_bound"].tolist() == [False, False, True] and r"$\leq$" in tight.at(1e-4).to_latex()
    with pytest.raises(InvalidProblemError, match="tightest tol"):
        tight.at(1e-9)
    with pytest.raises(InvalidProblemError, match="trace=True"):
        Comparison(fresh.drop(columns=["curve", "trace"]).to_dict("records")).at(1e-2)
