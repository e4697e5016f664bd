"""The statistics, on rows whose answers can be worked out by hand."""

import math

import numpy as np
import pytest

from svmqp import Comparison
from svmqp.study import scores


def run(problem, backend, seconds, status="optimal", form="dual", **columns):
    usual = {"tol": 1e-6, "time_limit": 9.99, "family": "f", "n": 100, "kernel": "RBF"}
    return (
        usual | {"problem": problem, "backend": backend, "form": form, "seconds": seconds, "status": status} | columns
    )


RACE = Comparison(
    [
        run("p", "a", 0.09),
        run("q", "a", 0.99),
        run("p", "b", 0.27),
        run("q", "b", 0.01, "inaccurate", false_claim=True),
        run("lost", "a", None, "failed", failure="executor"),
        *(run(problem, "refuses", 0.0, "unsupported") for problem in "pq"),
        *(run("no solution", backend, 0.1, "not_separable") for backend in "ab"),
    ]
)


def test_an_uncertified_run_is_charged_the_time_limit():
    board = RACE.scores().set_index("backend")
    assert list(board.index) == ["a", "b"]
    assert list(board["share_certified"]) == [1.0, 0.5]
    assert list(board["false_claims"]) == [0, 1]
    assert list(board["shifted_geomean_seconds"]) == pytest.approx([math.sqrt(0.1) - 0.01, math.sqrt(2.8) - 0.01])


def test_a_quick_wrong_answer_sets_no_pace():
    assert list(scores.performance_ratios(RACE.to_frame())["ratio"]) == pytest.approx([1, 1, 3, math.inf])


def test_the_profile_draws_the_share_within_each_factor():
    from matplotlib.figure import Figure

    ax = RACE.plot("profile", Figure().subplots())
    a, b = ax.get_lines()
    assert set(a.get_ydata()) == {1.0}
    assert list(b.get_ydata()) == [0.5 * (factor > 3 - 1e-9) for factor in b.get_xdata()]
    assert b.get_xdata()[b.get_ydata() > 0][0] == pytest.approx(3)


def fits(times, **columns):
    rows = [run(f"p{n}", "a", seconds, n=n, **columns) for n, seconds in times]
    return scores.scaling_exponents(Comparison([*rows, run("big", "a", 9, "time_limit", n=9999)]).to_frame())


def test_the_exponent_is_fitted_to_certified_runs_and_has_its_interval():
    """The residuals are ±0.1 and log n is spaced by 1, so the standard error is √(0.02 / 5). t(2) is 4.303."""
    n = np.exp([6, 7, 8, 9]).round().astype(int)
    fit = fits(zip(n, 1e-9 * n**2.5 * np.exp([0.1, -0.1, -0.1, 0.1]), strict=True)).iloc[0]
    half = 4.303 * math.sqrt(0.02 / 5)
    assert list(fit[["exponent_low", "exponent", "exponent_high"]]) == pytest.approx(
        [2.5 - half, 2.5, 2.5 + half], 1e-3
    )
    assert (fit["largest_n"], fit["remark"]) == (8103, "")


@pytest.mark.parametrize(
    ("times", "remark"),
    [
        ([(10, 1), (100, 10), (1000, 100)] * 5, "too few sizes"),
        ([(100, 100), (101, 101), (102, 102), (103, 103)], "sizes too close"),
        ([(10, 1), (100, 1.2), (1000, 0.9), (10000, 1.3)], "poor fit"),
        ([(10, 1), (20, 2), (40, 30), (80, 60)], "poor fit"),
    ],
)
def test_no_exponent_is_given_where_it_would_mean_nothing(times, remark):
    fit = fits(times).iloc[0]
    assert fit["remark"] == remark and fit[["exponent", "exponent_low", "exponent_high"]].isna().all()


def test_other_data_and_other_settings_are_not_fitted_together():
    sizes = 10, 100, 1000, 10000
    rows = [run(f"{n} {C}", "a", n**C, n=n, d=3, C=C) for n in sizes for C in (1.0, 2.0)]
    rows += [run(f"set {n}", "a", n, n=n, d=n // 2, C=1.0) for n in sizes]
    table = scores.scaling_exponents(Comparison(rows).to_frame())
    assert dict(zip(table["family"], table["exponent"], strict=True)) == pytest.approx({"f d=3 C=1": 1, "f d=3 C=2": 2})


def test_each_seed_is_its_own_race():
    rows = [run("p", backend, seconds, seed=seed) for backend, seconds, seed in [("a", 1, 0), ("a", 4, 1), ("b", 2, 1)]]
    assert list(scores.performance_ratios(Comparison(rows).to_frame())["ratio"]) == [1, 2, 1]


def test_forms_are_paired_where_both_are_certified():
    times = {"p": (8, 1), "q": (1, 2)}
    rows = [run(p, "a", t, form=form) for p in times for form, t in zip(("primal", "dual"), times[p], strict=True)]
    rows += [run("r", "a", 1), run("r", "a", 5, "time_limit", "primal")]
    row = scores.primal_against_dual(Comparison(rows).to_frame()).iloc[0]
    assert (row["both_certified"], row["primal_faster"], row["primal_over_dual_time"]) == (2, 1, pytest.approx(2))


def test_misclassed_rows_count_examined_runs_only():
    rows = [run("p", "a", 1, misclassed=4), run("q", "a", 1, misclassed=0), run("r", "a", 1, "failed")]
    row = scores.misclassed_rows(Comparison(rows).to_frame()).iloc[0]
    assert (row["runs_examined"], row["runs_affected"], row["share_of_rows"]) == (2, 1, 0.02)
