"""A curve is of the run in the table, and ends at its figures."""

import itertools

import numpy as np
import pytest
from matplotlib.figure import Figure

from svmqp import RBF, Comparison, InvalidProblemError, compare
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


def test_axes_are_for_convergence_alone(comparison):
    with pytest.raises(InvalidProblemError, match="x and y are for"):
        comparison.plot("profile", x="iterations")
    with pytest.raises(InvalidProblemError, match="y must be one of"):
        comparison.plot("convergence", y="loss")
