"""Problems by solvers, on rows whose answers can be worked out by hand; and the one clock."""

import pytest
from matplotlib.figure import Figure

from svmqp import RBF, Comparison, InvalidProblemError, compare, solve
from svmqp.study import run_suite
from svmqp.study.store import read_rows
from svmqp.testing import planted
from tests.commands import cli
from tests.study.support import SAMPLES, blobs


def run(problem, backend, seconds, status="optimal", **columns):
    names = {"problem": problem, "backend": backend, "form": "dual", "status": status}
    return names | {"seconds": seconds, "tol": 1e-6, "time_limit": 9.0, "gap": 1e-7} | columns


RACE = Comparison(
    [
        *(run("p", "a", seconds, seed=seed) for seed, seconds in enumerate([1, 2, 7])),
        *(run("p", r"$\rho$", 3, seed=seed) for seed in range(3)),
        *(run("q", "a", 0.5, status, seed=seed) for seed, status in enumerate(["optimal", "optimal", "inaccurate"])),
        run("q", r"$\rho$", 9.25, "time_limit", gap=0.25, trace=[[1.0, 0.5]]),
        run("q", "a", None, "unsupported", form="primal", gap=None),
    ]
)


def test_a_table_has_medians_of_certified_runs():
    table = RACE.table()
    assert list(table.columns) == ["a", r"$\rho$"] and table.loc["p"].tolist() == [2, 3]
    assert table.loc["q"].isna().all() and RACE.table(seed=[0, 1]).loc["q", "a"] == 0.5
    with pytest.raises(InvalidProblemError, match="value must be"):
        RACE.table("claim")


def test_no_uncertified_run_is_printed_without_its_mark():
    text = RACE.to_latex()
    assert r"p & \textbf{2.00}{\tiny\,$\pm$3} & 3.00 \\" in text and r"q & S 2/3 & T \\" in text
    assert "reached the time limit" in text and "9.25" not in text
    assert r"10$^{-1}$\textsuperscript{T}" in RACE.to_latex("gap")
    legend = RACE.plot("convergence", Figure().subplots()).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["a (S)", r"$\rho $ (T)", "not certified"]


def test_twelve_solvers_differ_in_colour_and_in_grey():
    lines = Comparison(run("p", str(k), 1 + k) for k in range(12)).plot("profile", Figure().subplots()).get_lines()
    assert len({line.get_color() for line in lines}) == 12
    assert len({(line.get_marker(), line.get_markerfacecolor() == "white") for line in lines}) == 12


def test_a_profile_by_iterations_leaves_out_a_solver_that_counts_none():
    rows = [run("p", "a", 1, iterations=40), run("p", "b", 2, iterations=10), run("p", "c", 3)]
    a, b = Comparison(rows).plot("profile", Figure().subplots(), x="iterations").get_lines()
    assert a.get_xdata()[a.get_ydata() > 0][0] == 4 and b.get_ydata().min() == 1


def test_stored_results_are_ranked_without_the_grading_that_their_seconds_hold():
    (row,) = read_rows(SAMPLES / "results-1.jsonl")[:1]
    stored = Comparison([row])
    assert stored.to_frame()["seconds"][0] == row["seconds"]
    assert stored.table().iloc[0, 0] == pytest.approx(row["build_seconds"] + row["solve_seconds"])
    assert stored.scores()["grading_seconds"][0] == row["postprocess_seconds"]


@pytest.fixture(scope="module")
def measured():
    problems = {
        f"{C} {condition}": planted(40, 3, free=3, bound=0, condition=condition).problem.replace(C=C)
        for C in (1, 2)
        for condition in (1, 10)
    }
    return compare(problems | {"rbf": blobs(kernel=RBF(1))}, ["cvxopt", "sklearn"], forms="dual", tol=1e-3)


def test_one_clock_leaves_out_the_grading(measured):
    runs = measured.to_frame()
    assert runs["seconds"].to_numpy() == pytest.approx(runs["build_seconds"] + runs["solve_seconds"], abs=2e-4)
    assert (runs["grading_seconds"] > 0).all()
    assert list(runs["iteration_unit"][:2]) == ["an interior-point step", "an SMO step on two variables"]


def test_the_problems_are_described(measured):
    known, optimum = measured.datasets().loc["rbf"], solve(blobs(kernel=RBF(1)))
    assert known[["rows", "features", "density", "classes"]].tolist() == [40, 3, 1, 2]
    assert known["objective"] == pytest.approx(optimum.objective) and known["free"] == len(optimum.partition.free)


@pytest.mark.parametrize(("x", "problems"), [("C", ["1 1", "2 1"]), ("condition", ["1 1", "1 10"])])
def test_any_figure_is_drawn_against_any_setting(measured, x, problems):
    line = measured.plot("scaling", Figure().subplots(), x=x, y="iterations").get_lines()[0]
    assert list(line.get_xdata()) == {"C": [1, 2], "condition": [1, 10]}[x]
    assert list(line.get_ydata()) == list(measured.table("iterations").loc[problems, "cvxopt"])


MINE = """
from svmqp.backends import get_backend

class Mine:
    name, iteration = "mine", "a step of my own"

    def __init__(self, inner="cvxopt"):
        self.inner = inner

    def rejects(self, qp):
        return None

    def solve(self, qp, control):
        return get_backend(self.inner).solve(qp, control)
"""
SUITE = """
forms = "dual"
backends = [{ backend = "in_a_suite:Mine", inner = "native" }]
[data]
made = { planted = { n = 30, d = 3, free = 3 } }
[[problems]]
kernel = "linear"
condition = [1, 100]
"""


def test_a_suite_names_a_backend_of_the_users(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "in_a_suite.py").write_text(MINE)
    (tmp_path / "suite.toml").write_text(SUITE)
    with pytest.raises(InvalidProblemError, match="allow-code"):
        run_suite(tmp_path / "suite.toml", tmp_path)
    runs = run_suite(tmp_path / "suite.toml", tmp_path, allow_code=True).to_frame()
    assert runs[["backend", "status", "iteration_unit"]].drop_duplicates().to_numpy().tolist() == [
        ["Mine", "optimal", "a step of my own"]
    ]
    assert runs["condition"].tolist() == [1, 100]


@pytest.mark.parametrize("command", ["fit", "compare"])
def test_the_command_line_takes_a_backend_of_the_users(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / f"for_{command}.py").write_text(MINE)
    words = command, "breast_cancer", "--standardize", "--form", "dual", "--backend", f"for_{command}:Mine"
    assert "pass --allow-code" in cli(*words).stderr
    done = cli(*words, "--allow-code")
    assert done.returncode == 0 and "mine" in done.stdout and "optimal" in done.stdout
