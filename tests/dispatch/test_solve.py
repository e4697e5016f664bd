import _thread
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest

from svmqp import (
    RBF,
    BackendError,
    Dual,
    EpsilonRegression,
    InvalidProblemError,
    Linear,
    NotCertifiedWarning,
    NuRegression,
    Primal,
    SoftMargin,
    UnsupportedError,
    limits,
    solve,
    solve_path,
)
from svmqp.backends import Control, Native, get_backend, registry
from svmqp.dispatch import solve_quietly
from svmqp.qp import QPResult
from tests.data import breast_cancer

PROBLEM = SoftMargin(*breast_cancer(), kernel=RBF(1 / 30))


class Scripted:
    name = "scripted"

    def __init__(self, answer):
        self.answer, self.calls = answer, []

    def rejects(self, qp):
        return None

    def solve(self, qp, control):
        self.calls.append((qp, control))
        return self.answer(qp, control)


def noisy(n, **settings):
    rng = np.random.default_rng(0)
    return SoftMargin(rng.normal(size=(n, 10)), rng.random(n) < 0.5, kernel=RBF(0.2), **settings)


def test_importing_loads_numpy_and_scipy_only():
    heavy = "{'cvxopt', 'cvxpy', 'sklearn', 'pandas', 'matplotlib', 'rich'}"
    script = f"import sys, svmqp; svmqp.solve(svmqp.SoftMargin([[0], [1]], [0, 1])); print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_auto_says_what_it_chose():
    linear = SoftMargin(*breast_cancer())
    runs = solve(linear).run, solve(Primal(linear)).run
    assert [(run.backend, run.form) for run in runs] == [("native", "dual"), ("cvxpy:clarabel", "primal")]


def test_a_short_gap_tightens_the_hint():
    backend = Scripted(lambda qp, control: get_backend("cvxopt").solve(qp, Control(tol=control.tol * 1e4)))
    solution = solve(PROBLEM, backend, polish=False)
    assert solution.status == "optimal" and backend.calls[-1][1].tol < backend.calls[0][1].tol == 1e-6


@pytest.mark.parametrize(("moves_below", "status"), [(1e-9, "optimal"), (0, "inaccurate")])
def test_the_same_answer_ends_the_attempts_only_after_the_strongest_tightening(moves_below, status):
    def answer(qp, control):
        exact = Native().solve(qp, Control(tol=1e-10)).x
        return QPResult(exact if control.tol < moves_below else (1 - 2e-6) * exact, claim="optimal")

    solution = solve_quietly(PROBLEM, backend := Scripted(answer), polish=False)
    assert (solution.status, len(backend.calls)) == (status, 3)


def test_a_false_claim_is_shown_beside_the_polished_answer():
    solution = solve(PROBLEM, Scripted(lambda qp, control: QPResult(np.zeros(len(qp.q)), claim="optimal")))
    assert (solution.status, solution.run.claim, solution.run.certificate.gap) == ("optimal", "optimal", 1)


@pytest.mark.parametrize(
    ("form", "answer", "cause"),
    [
        (Dual, lambda qp, control: 1 / 0, "ZeroDivisionError"),
        (Dual, lambda qp, control: qp.q, "not a QPResult"),
        (Dual, lambda qp, control: QPResult(qp.q * np.nan), "NaN"),
        (Dual, lambda qp, control: QPResult(qp.q[1:]), "569 values"),
        (Primal, lambda qp, control: QPResult(qp.q), "multipliers"),
    ],
)
def test_no_usable_point_is_a_backend_error(form, answer, cause):
    with pytest.raises(BackendError, match=cause):
        solve(form(PROBLEM), Scripted(answer))


def test_without_rescaling_the_backend_gets_the_textbook_matrices():
    problem, backend = SoftMargin(*breast_cancer(standardize=False), C=3), Scripted(Native().solve)
    solve(problem, backend, rescale=False)
    np.testing.assert_array_equal(backend.calls[0][0].P.to_dense(), Dual(problem).qp.P.to_dense())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"backend": "gurobi"}, "Unknown backend 'gurobi'.*native"),
        ({"backend": "native:fast"}, "Unknown backend"),
        ({"backend": Native}, "instance"),
        ({"tol": 0}, "tol"),
        ({"time_limit": -1}, "time_limit"),
        ({"max_iter": 2.5}, "max_iter"),
        ({"start": np.zeros(569)}, "start must be a Solution"),
    ],
)
def test_a_bad_argument_is_named(options, cause):
    with pytest.raises(InvalidProblemError, match=cause):
        solve(PROBLEM, **options)


def test_an_unknown_option_is_an_error():
    with pytest.raises(InvalidProblemError, match="speed"):
        get_backend("native", speed=11)


def test_an_entry_point_adds_a_name(tmp_path, monkeypatch):
    (tmp_path / "plug.py").write_text("from svmqp.backends import Native\nclass Plug(Native):\n    name = 'plug'\n")
    (info := tmp_path / "plug-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plug\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[svmqp.backends]\nplug = plug:Plug\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "plug" in registry.backend_names() and solve(PROBLEM, "plug").run.backend == "plug"


@pytest.mark.parametrize("form", [Dual, Primal])
def test_what_would_not_fit_is_refused_with_a_backend_that_can(form):
    with pytest.raises(UnsupportedError, match=r"GiB.*'native'"):
        solve(form(noisy(50_000)), "cvxopt")


def test_a_small_budget_changes_the_sets_but_not_the_answer():
    expected = solve(PROBLEM).alpha
    with limits(memory=1e6):
        np.testing.assert_allclose(solve(PROBLEM).alpha, expected, atol=1e-9)


@pytest.mark.parametrize(("limit", "status"), [({"time_limit": 0}, "time_limit"), ({"max_iter": 2}, "iteration_limit")])
def test_a_limit_returns_a_true_bracket_that_can_be_resumed(limit, status):
    problem = noisy(3000)
    with pytest.warns(NotCertifiedWarning, match=status):
        stopped = solve(problem, polish=False, **limit)
    finished = solve(problem, start=stopped)
    assert stopped.status == status and stopped.certificate.dual < finished.objective < stopped.certificate.primal


def test_ctrl_c_ends_a_long_solve():
    solve(noisy(1000))
    problem, timer = noisy(60_000, C=1e4), threading.Timer(0.5, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        solve(problem)
    assert solve(PROBLEM).status == "optimal"


@pytest.mark.parametrize("backend", [Native(method="decomposition"), "cvxopt"], ids=["native", "cvxopt"])
def test_the_trace_ends_at_the_solvers_own_gap_and_changes_nothing(backend):
    traced = solve(PROBLEM, backend, trace=True)
    seconds, gaps = np.array(traced.run.trace).T
    assert (np.diff(seconds) >= 0).all() and len(gaps) > 1 and gaps[-1] == traced.run.certificate.gap
    np.testing.assert_array_equal(traced.alpha, solve(PROBLEM, backend).alpha)


def test_results_repeat_bit_for_bit():
    problem = noisy(4000)
    first = solve(problem, polish=False)
    with limits(threads=1):
        second = solve(problem, polish=False)
    np.testing.assert_array_equal(first.alpha, second.alpha)
    assert replace(first.run, seconds={}) == replace(second.run, seconds={})


@pytest.mark.parametrize(
    "problem",
    [
        PROBLEM,
        SoftMargin(*breast_cancer(), kernel=Linear(), loss="squared_hinge"),
        EpsilonRegression(PROBLEM.X[:200, 1:], PROBLEM.X[:200, 0], kernel=RBF(0.03)),
        NuRegression(PROBLEM.X[:200, 1:], PROBLEM.X[:200, 0]),
    ],
    ids=repr,
)
def test_a_path_gives_each_c_its_own_optimum_in_the_order_asked(problem):
    Cs = [3, 0.01, 100, 0.5, 3]
    for C, solution in zip(Cs, solve_path(problem, Cs), strict=True):
        assert solution.status == "optimal"
        np.testing.assert_allclose(solution.decision_values, solve(problem.replace(C=C)).decision_values, atol=1e-8)
