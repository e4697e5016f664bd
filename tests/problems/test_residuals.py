"""Quantile, Huber and least-squares regression, against primals written by hand, in every part of svmqp."""

import json
import zipfile
from fractions import Fraction
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

import svmqp
from svmqp import RBF, Dual, HuberRegression, LeastSquares, Linear, Primal, QuantileRegression, certify, solve, verify
from svmqp.estimators import QuantileSVR
from svmqp.io import load_model, save_model
from svmqp.study import run_suite
from svmqp.testing import assert_agree, assert_kkt, check_invariances, strategies
from svmqp.testing.recipes import RESIDUALS
from tests.referee import assert_refereed, hostile_problem, refereed
from tests.trust.support import cli

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(80, 3))
Y, WEIGHTS = X[:, 0] + np.sin(2 * X[:, 1]) + RANDOM.standard_t(2, 80) / 2 + 5, RANDOM.choice([0, 0.3, 1, 2], 80)
NAMED = {
    "quantile": (QuantileRegression, {"quantile": 0.8}, lambda r: cp.maximum(0.8 * r, -0.2 * r)),
    "huber": (HuberRegression, {"delta": 0.4}, lambda r: cp.huber(r, 0.4) / 2),
    "least-squares": (LeastSquares, {}, lambda r: cp.square(r) / 2),
}
EACH = pytest.mark.parametrize("kind", NAMED)
ROUTES = [("native", Dual), *((name, form) for name in ("cvxopt", "cvxpy", "scipy") for form in (Dual, Primal))]


def stated(kind, kernel=RBF(0.3), **more):  # noqa: B008
    return NAMED[kind][0](X, Y, **{"C": 0.7, "kernel": kernel} | NAMED[kind][1] | more)


def by_hand(kind, kernel, intercept):
    values, vectors = np.linalg.eigh(kernel(X, X))
    features = vectors[:, values > 1e-11] * np.sqrt(values[values > 1e-11])
    w, b = cp.Variable(features.shape[1]), cp.Variable()
    f = features @ w + b * intercept
    objective = cp.Minimize(cp.sum_squares(w) / 2 + 0.7 * WEIGHTS @ NAMED[kind][2](Y - f))
    return cp.Problem(objective).solve(cp.CLARABEL, tol_gap_rel=1e-10, tol_gap_abs=1e-10), f.value


@EACH
@pytest.mark.parametrize(("kernel", "intercept"), [(Linear(), True), (RBF(0.3), True), (RBF(0.3), False)], ids=repr)
def test_every_backend_reaches_the_primal_written_by_hand(kind, kernel, intercept):
    problem, (optimum, f) = stated(kind, kernel, weights=WEIGHTS, intercept=intercept), by_hand(kind, kernel, intercept)
    polished = solve(problem)
    np.testing.assert_allclose(polished.predict(X), f, atol=1e-5)
    assert polished.partition.exact and polished.partition.ignored.tolist() == np.flatnonzero(WEIGHTS == 0).tolist()
    assert_refereed(polished, proof := verify(problem, polished))
    assert [proof.lower, proof.upper] == pytest.approx([optimum] * 2, rel=1e-8)
    for backend, form in ROUTES:
        own = solve(form(problem), backend, polish=False)
        assert own.status == "optimal" and own.objective == pytest.approx(optimum, rel=1e-6), (backend, form)
        assert_kkt(problem, own)
        assert_agree(problem, polished, solve(form(problem), backend))


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.93])
def test_a_quantile_has_its_share_of_the_rows_on_each_side(quantile):
    solution = solve(stated("quantile", quantile=quantile, C=10))
    residual, parts = Y - solution.decision_values, solution.partition
    assert np.mean(residual < -1e-9) <= quantile and np.mean(residual > 1e-9) <= 1 - quantile
    assert np.abs(residual[parts.free]).max() < 1e-9 < np.abs(residual[parts.bound]).min()
    np.testing.assert_allclose(
        QuantileSVR(C=10, quantile=quantile, gamma=0.3).fit(X, Y).predict(X), solution.predict(X)
    )


def test_hubers_rows_on_the_bound_are_the_outliers():
    solution = solve(stated("huber"))
    assert solution.partition.bound.tolist() == np.flatnonzero(np.abs(Y - solution.predict(X)) > 0.4).tolist()


def test_least_squares_is_ridge_regression():
    np.testing.assert_allclose(solve(LeastSquares(X, Y, C=2)).w, Ridge(alpha=0.5).fit(X, Y).coef_)
    expected = KernelRidge(alpha=1 / 0.7, kernel="rbf", gamma=0.3).fit(X, Y).dual_coef_
    np.testing.assert_allclose(solve(stated("least-squares", intercept=False)).dual_coef, expected, atol=1e-10)


def test_no_bound_is_rounded_up_more_than_once():
    random = np.random.default_rng(1)
    for C, share in random.random((50, 2)):
        weights = random.random(80)
        low = QuantileRegression(X, Y, C=C, quantile=share, weights=weights).dual().low
        ratios = [
            -Fraction(end) / ((1 - Fraction(share)) * Fraction(C) * Fraction(v))
            for end, v in zip(low, weights, strict=True)
        ]
        assert 1 - Fraction(3, 2**53) <= min(ratios) <= max(ratios) <= 1 + Fraction(1, 2**53)


@EACH
@pytest.mark.filterwarnings("ignore::svmqp.NotCertifiedWarning")
def test_the_answer_to_another_problem_is_refused_by_every_judge(kind):
    problem = stated(kind)
    assert certify(problem, dual_coef=solve(problem).dual_coef).status == "optimal"
    others = [stated(other) for other in NAMED if other != kind]
    for other in [*others, problem.replace(C=0.6), *(problem.replace(**{name: 0.5}) for name in NAMED[kind][1])]:
        wrong = solve(other)
        assert certify(problem, dual_coef=wrong.dual_coef, b=wrong.b).status == "inaccurate"
        assert not verify(problem, wrong).holds
        with pytest.raises(AssertionError):
            assert_kkt(problem, wrong)


@pytest.mark.parametrize("first", range(0, 90, 30))
def test_no_claim_is_refuted_on_hostile_problems(first):
    outcomes = [refereed(seed, list(RESIDUALS)) for seed in range(first, first + 30)]
    assert sum(found["solve", "optimal"] for found in outcomes) >= 15


@settings(max_examples=30)
@given(st.sampled_from(list(RESIDUALS)).flatmap(lambda kind: strategies.problems(kind) | strategies.degenerate(kind)))
def test_the_kit_draws_and_checks_them(problem):
    assert problem.kind in NAMED
    assert_kkt(problem, solve(problem))
    assert "label_swap" in check_invariances(problem)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        *(("quantile", "quantile", value) for value in (0, 1, 90, np.nan, "0.5")),
        *(("huber", "delta", value) for value in (0, -1, np.inf)),
        ("least-squares", "C", np.inf),
    ],
)
def test_a_setting_out_of_its_range_is_named(kind, name, value):
    with pytest.raises(svmqp.InvalidProblemError, match=f"^{name} must"):
        stated(kind, **{name: value})


@EACH
def test_both_model_formats_hold_them(kind, tmp_path):
    solution = solve(stated(kind))
    for name in ("m.svmqp", "m.model"):
        save_model(solution, tmp_path / name)
        np.testing.assert_allclose(load_model(tmp_path / name).predict(X), solution.predict(X), rtol=1e-12)
    assert json.loads(zipfile.ZipFile(tmp_path / "m.svmqp").read("header.json"))["version"] == 2
    loaded = load_model(tmp_path / "m.svmqp")
    assert loaded.problem == kind and loaded.settings.items() >= NAMED[kind][1].items()
    assert load_model(tmp_path / "m.model").problem == "epsilon-svr"


def test_the_sample_of_a_quantile_still_loads():
    loaded = load_model(Path(__file__).parents[1] / "io" / "samples" / "quantile-v2.svmqp")
    assert (loaded.problem, loaded.settings["quantile"]) == ("quantile", 0.75)
    np.testing.assert_allclose(loaded.predict([[0.0], [4.0]]), [1, 9])


def test_the_command_line_fits_and_verifies_one(tmp_path):
    data, model = tmp_path / "data.csv", tmp_path / "m.svmqp"
    np.savetxt(data, np.column_stack([X, Y]), delimiter=",")
    run = cli("fit", data, "--problem", "quantile", "--quantile", 0.8, "-C", 0.7, "--gamma", 0.3, "--save", model)
    assert run.returncode == 0, run.stderr
    np.testing.assert_allclose(load_model(model).predict(X), solve(stated("quantile")).predict(X))
    assert [cli("verify", model, data, *more).returncode for more in ([], ["--quantile", 0.7])] == [0, 1]


def test_a_suite_sweeps_their_settings(tmp_path):
    (tmp_path / "suite.toml").write_text("""
        backends = ["native"]
        forms = ["dual"]
        repeats = 1
        data.diabetes = { bundled = "diabetes" }
        [[problems]]
        problem = "huber"
        data = "diabetes"
        size = 40
        delta = [1, 30]
    """)
    runs = run_suite(tmp_path / "suite.toml", tmp_path / "out").to_frame()
    assert runs["delta"].tolist() == [1, 30] and set(runs["status"]) == {"optimal"} and runs["objective"].nunique() == 2


@pytest.mark.filterwarnings("ignore::svmqp.NotCertifiedWarning")
def test_a_search_that_gains_a_little_for_ever_ends_by_itself():
    """With C·weight = 5e44, each round of pivoting lowers the objective, and the optimum is 1e20 times as far."""
    problem = hostile_problem(np.random.default_rng(4136), list(RESIDUALS)).build()
    assert solve(problem, "native", tol=1e-9, time_limit=120).status == "inaccurate"
