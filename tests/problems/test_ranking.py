"""Ranking: its pairs, listed or not, and its files."""

import json
import tracemalloc
from dataclasses import replace
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import svmqp
from svmqp import RBF, Dual, Linear, Ranking, limits, solve, verify
from svmqp.io import load_model
from svmqp.problems.pairs import RankedPairs
from svmqp.study import run_suite
from svmqp.testing import planted_risk
from tests.mixtures import ROUTES, by_hand
from tests.trust.support import cli


def graded(n, grades, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 3))
    order = (X @ [1, -1, 0.3] + random.normal(size=n)).argsort().argsort()
    return X, order * grades // n, random.integers(3, size=n)


def pairs_by_hand(y, groups):
    return np.argwhere((y[:, None] > y) & (groups[:, None] == groups))


X, Y, GROUPS = graded(36, 4)


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5)], ids=repr)
def test_every_backend_reaches_the_primal_written_by_hand(kernel):
    problem, pairs = Ranking(X, Y, C=0.5, groups=GROUPS, kernel=kernel), pairs_by_hand(Y, GROUPS)
    optimum = by_hand(problem, [lambda f: 0.5 * cp.sum(cp.pos(1 - f[pairs[:, 0]] + f[pairs[:, 1]]))])
    for backend, form in ROUTES:
        own = solve(form(problem), backend, polish=False)
        assert own.status == "optimal" and own.objective == pytest.approx(optimum, rel=1e-6), (backend, form)
    solution = solve(problem)
    assert solution.b == 0 and solution.pairs.tolist() == pairs.tolist() and verify(problem, solution).holds
    margins, parts = solution.predict(X)[pairs] @ [1, -1], solution.partition
    assert margins[parts.bound].max() - 1e-9 <= 1 <= margins[parts.zero].min() + 1e-9
    assert margins[parts.free] == pytest.approx(1) and len(parts.free)


@pytest.mark.parametrize("grades", [2, 3, 5, 36])
def test_pairs_are_found_and_summed_without_a_list(grades):
    _, y, groups = graded(36, grades)
    pairs, expected = RankedPairs(y, groups), pairs_by_hand(y, groups)
    assert pairs.everything().listed().tolist() == expected.tolist()
    scores = X[:, 0].round(1) + 1e6
    loss = sum(max(1 - Fraction(scores[i]) + Fraction(scores[j]), 0) for i, j in expected)
    assert loss <= pairs.most_loss(scores, np.zeros(36)) <= loss * (1 + 1e-8)
    assert pairs.most_loss(scores, np.full(36, 0.01)) > loss + 0.02


@pytest.mark.parametrize(("grades", "decimals"), [(2, 9), (5, 9), (3, 0)])
def test_pairs_near_the_margin_give_the_optimum_of_all(grades, decimals):
    rows, y, _ = graded(220, grades)
    problem = Ranking(rows.round(decimals), y, C=0.1)
    whole = solve(problem)
    with limits(memory=4 * 2**20):
        near = solve(problem)
    assert len(near.pairs) < len(whole.pairs) / 2 and near.status == "optimal" and not near.partition.exact
    assert near.certificate.dual <= whole.certificate.primal and whole.certificate.dual <= near.certificate.primal
    assert near.objective == pytest.approx(whole.objective, rel=1e-6)


def test_a_hundred_million_pairs_take_the_memory_of_few():
    rows, y, _ = graded(20_000, 2)
    solve(Ranking(X, Y))  # imports take memory too
    tracemalloc.start()
    with limits(memory=2**25):
        solution = solve(problem := Ranking(rows, y, C=1e-3))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert solution.status == "optimal" and peak < 2**25
        for call in (
            lambda: Dual(problem).qp,
            lambda: Ranking(rows, y, kernel=RBF(1)),
            lambda: verify(problem, solution),
        ):
            with pytest.raises(svmqp.UnsupportedError, match="100,000,000"):
                call()


@pytest.mark.filterwarnings("ignore::svmqp.NotCertifiedWarning")
def test_a_long_ranking_that_is_stopped_has_true_bounds():
    problem = Ranking(*graded(220, 2)[:2])
    optimum = solve(problem).objective
    with limits(memory=2**20):
        stopped = solve(problem, time_limit=0)
    assert (
        stopped.status == "time_limit"
        and stopped.certificate.dual <= optimum < stopped.objective <= stopped.certificate.primal
    )


def test_a_planted_ranking_is_found():
    known = planted_risk("ranking", 120, 4, C=2)
    solution = solve(known.problem)
    assert solution.objective == pytest.approx(known.objective) and solution.w == pytest.approx(known.w)


@pytest.mark.parametrize(
    ("y", "groups", "message"),
    [
        (0 * Y, None, "only one value"),
        (Y, Y, "no group has two"),
        (Y, [1, 2], "groups has length 2"),
        (Y, Y * np.nan, "groups has a missing"),
    ],
)
def test_bad_input_is_named(y, groups, message):
    with pytest.raises(svmqp.InvalidProblemError, match=message):
        Ranking(X, y, groups=groups)


@pytest.mark.parametrize("name", ["data.txt", "data.csv"])
def test_the_command_line_takes_groups_from_the_file(name, tmp_path):
    data, model, flags = tmp_path / name, tmp_path / "m.svmqp", ["--group", "query"] * name.endswith("csv")
    if flags:
        lines = [f"q{g},{','.join(map(repr, x))},{y}" for g, x, y in zip(GROUPS, X.tolist(), Y, strict=True)]
        data.write_text("\n".join(["query,a,b,c,label", *lines]))
    else:
        dump_svmlight_file(X, Y, str(data), query_id=GROUPS, zero_based=False)
    run = cli("fit", data, "--problem", "ranking", "--kernel", "linear", "--save", model, *flags)
    assert run.returncode == 0, run.stderr
    scores = solve(Ranking(X, Y, groups=GROUPS)).predict(X)
    np.testing.assert_allclose(load_model(model).predict(X), scores, atol=1e-9)
    assert cli("verify", model, data, *flags).returncode == 0
    in_order = np.mean(scores[pairs_by_hand(Y, GROUPS)] @ [1, -1] > 0)
    assert json.loads(cli("predict", model, data, "--json", *flags).stdout)["pair_accuracy"] == in_order


def test_a_suite_reads_the_groups(tmp_path):
    np.savetxt(tmp_path / "data.csv", np.column_stack([GROUPS, X, Y]), delimiter=",")
    (tmp_path / "suite.toml").write_text("""
        backends = ["native"]
        forms = ["dual"]
        repeats = 1
        data.queries = { file = "data.csv", group = 1 }
        [[problems]]
        problem = "ranking"
        data = "queries"
        kernel = "linear"
        C = [1, 3]
    """)
    expected = [solve(Ranking(X, Y, C=C, groups=GROUPS)).objective for C in (1, 3)]
    assert run_suite(tmp_path / "suite.toml", tmp_path / "out").to_frame()["objective"].tolist() == pytest.approx(
        expected
    )


def test_a_subclass_with_its_own_dual_is_solved_as_it_is_stated():
    class Wider(Ranking):
        def dual(self):
            return replace(dual := super().dual(), linear=2 * dual.linear)

    rows, y, _ = graded(80, 2)
    optimum = 4 * solve(Ranking(rows, y, C=0.5)).objective
    with limits(memory=1600 * 900):
        assert len(solve(Ranking(rows, y)).pairs) < 1600
        assert solve(Wider(rows, y)).objective == pytest.approx(optimum)
