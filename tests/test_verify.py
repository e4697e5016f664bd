"""`verify` against exact optima, and as the referee of the fast certificate. benchmarks/answers.py runs for longer."""

import json
import math
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from sklearn.datasets import dump_svmlight_file, load_iris

from svmqp import (
    RBF,
    Custom,
    HardMargin,
    InvalidProblemError,
    Laplacian,
    Linear,
    Model,
    NotSeparableError,
    NuMargin,
    Polynomial,
    Precomputed,
    Sigmoid,
    SoftMargin,
    solve,
    verify,
)
from svmqp.cli import main
from svmqp.dispatch import solve_quietly
from svmqp.estimators import SVC, SVCCV
from svmqp.io import load_model, save_model
from svmqp.results.solution import details
from tests.cases import case_of
from tests.judge import examples
from tests.oracle import optimum
from tests.referee import refereed
from tests.test_real_data import KINDS, X, y

KERNELS = [Linear(), RBF(1 / 30), RBF(1e-6), Laplacian(0.03), Polynomial(2, 0.03, 1), Polynomial(3, 0.03, 1)]


@settings(max_examples=150)
@given(examples(max_rows=6))
def test_the_proven_interval_holds_the_exact_optimum(problem):
    try:
        solution = solve_quietly(problem)
    except NotSeparableError:
        return
    proof, truth = verify(problem, solution), optimum(case_of(problem))
    if truth is None:
        assert proof.upper == math.inf
    else:
        slop = abs(truth.objective) / 10**25  # of the oracle's exp
        assert proof.lower <= truth.objective + slop and truth.objective - slop <= proof.upper


@pytest.mark.parametrize("seeds", [range(start, start + 50) for start in range(0, 150, 50)], ids=str)
def test_no_claim_is_refuted_on_hostile_problems(seeds):
    outcomes = [outcome for seed in seeds for outcome in refereed(seed)]
    assert {("solve", "optimal"), ("certify", "optimal"), ("certify", "not certified")} <= set(outcomes)


def test_a_bound_far_from_the_optimum_is_that_of_the_multipliers_that_are_reported():
    assert refereed(3421)["solve", "not certified"] == 1


def test_a_margin_too_large_to_square_is_proven_as_tightly_as_any():
    problem = NuMargin(1e42 * (1.7 + X[:9, :2] / 100), [0, 1] * 4 + [0], nu=0.8, kernel=Polynomial(2))
    solution = solve(problem)
    assert solution.rho > 1e160 and verify(problem, solution).upper <= solution.certificate.primal


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "hard"])
def test_the_optimum_holds_and_a_changed_model_does_not(kind, kernel):
    problem = KINDS[kind](kernel)
    problem = problem.replace(weights=np.arange(len(y)) % 3 == 0)
    model = solve(problem).model
    assert verify(problem, model).holds
    coef = np.array(model.coef)
    coef[np.abs(coef).argmax()] *= 0.5
    size = np.abs(model.decision_function(problem.X)).mean() + abs(model.b)
    assert not verify(problem, replace(model, b=model.b + size / 2)).holds
    assert not verify(problem, replace(model, coef=coef, balanced=False)).holds


def test_the_bounds_are_the_floats_around_the_truth():
    problem = SoftMargin([[0], [3]], [-1, 1], C=1)
    w = 2 / 3  # just under, so the second row has the slack 1 − (3w − 1) = 2⁻⁵³
    proof = verify(problem, Model(Linear(), 1, np.arange(1), np.ones((1, 1)), np.array([w]), -1.0, problem.classes))
    assert proof.lower <= 2 / 9 < 2 / 9 + 2**-54 < proof.upper < 2 / 9 + 2**-52 and proof.gap < 1e-15


def test_a_hard_margin_is_met_exactly_or_not_at_all():
    problem = HardMargin([[-1], [1]], [-1, 1])
    exact = Model(Linear(), 1, np.arange(1), np.ones((1, 1)), np.ones(1), 0.0, problem.classes)
    proof = verify(problem, exact)
    assert proof.upper == 0.5 and proof.holds
    assert verify(problem, replace(exact, b=1e-300)).upper == math.inf


def test_multipliers_are_never_believed():
    problem = SoftMargin(X, y)
    solution = solve(problem)
    inflated = replace(solution, _details=replace(details(solution), coef=np.where(y > 0, 50.0, 0.0)))
    assert verify(problem, inflated).lower <= solution.certificate.primal


def test_a_promise_of_semidefiniteness_is_not_believed():
    for kernel in (Custom(lambda A, B: np.tanh(A @ B.T), assume_psd=True), Sigmoid(1.0)):
        problem = SoftMargin(X[:30], y[:30], kernel=kernel)
        proof = verify(problem, solve_quietly(problem))
        assert proof.lower == -math.inf and not proof.holds


@pytest.mark.parametrize(
    "kernel",
    [Precomputed(), Precomputed(assume_psd=True), lambda A, B: A @ B.T],
    ids=["matrix", "promised", "function"],
)
def test_a_singular_matrix_is_allowed_for(kernel):
    rows = np.vstack([X[:60, :5], X[:5, :5]])
    problem = SoftMargin(
        rows @ rows.T if isinstance(kernel, Precomputed) else rows, np.r_[y[:60], y[:5]], kernel=kernel
    )
    assert verify(problem, solve(problem)).holds


def test_estimators_predictors_and_one_pair_of_many(tmp_path):
    rows, species = load_iris(return_X_y=True)
    estimator = SVC(gamma=0.5).fit(rows, species)
    pair = SoftMargin(rows[species > 0], species[species > 0], kernel=RBF(0.5))
    for name in ("iris.svmqp", "iris.model"):
        save_model(estimator, tmp_path / name)
        assert verify(pair, load_model(tmp_path / name)).holds
    assert verify(pair, estimator).holds and not verify(pair.replace(C=2), estimator).holds


def test_a_model_of_another_problem_is_named():
    scaled = SVCCV(Cs=[1], gammas=[0.03], cv=2, standardize=True).fit(X + 5, y)
    assert verify(SoftMargin(scaled.predictor_.scaling.transform(X + 5), y, kernel=RBF(0.03)), scaled).holds
    for problem, cause in [
        (SoftMargin(X + 5, y, kernel=RBF(0.03)), "standardises"),
        (SoftMargin(X, y, kernel=RBF(0.04)), "kernel"),
        (SoftMargin(X, y + 1, kernel=RBF(0.03)), "classes"),
        (SoftMargin(X[:, 1:], y, kernel=RBF(0.03)), "features"),
    ]:
        with pytest.raises(InvalidProblemError, match=cause):
            verify(problem, scaled)


def test_without_the_extra_the_error_names_it():
    code = "import sys, svmqp; sys.modules['flint'] = None; svmqp.verify(svmqp.SoftMargin([[0], [1]], [0, 1]), None)"
    assert "svmqp[verify]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    return ended.value.code, *capsys.readouterr()


@pytest.mark.parametrize(
    "flags",
    [
        "iris -C 3 --standardize",
        "iris --kernel linear --loss squared_hinge --no-intercept",
        "iris --hard --gamma 2",
        "iris --problem nu-svc --nu 0.2 --kernel poly",
        "wine --problem one-class --nu 0.2 --kernel laplacian --standardize",
        "diabetes --problem epsilon-svr --epsilon 40 -C 50 --kernel linear",
        "diabetes --problem nu-svr --nu 0.1 -C 50",
    ],
)
def test_the_command_takes_the_settings_from_the_model_file(flags, tmp_path, capsys):
    data, model = flags.split()[0], tmp_path / "m.svmqp"
    command(capsys, "fit", *flags.split(), "--save", model)
    status, out, _ = command(capsys, "verify", model, data, "--json")
    proof = json.loads(out)
    assert status == 0 and proof["holds"] and proof["lower"] <= proof["upper"] and proof["gap"] <= 1e-6
    status, out, _ = command(capsys, "verify", model, data, *(["--nu", 0.3] if "--nu" in flags else ["-C", 0.1]))
    assert status == 1 and "does not hold" in out


def test_the_command_takes_flags_for_a_file_without_settings(tmp_path, capsys):
    iris = load_iris(as_frame=True)
    iris.data.assign(species=iris.target_names[iris.target]).to_csv(tmp_path / "iris.csv", index=False)
    sample = Path(__file__).parent / "io/samples/iris-v1.svmqp"
    status, _, err = command(capsys, "verify", sample, tmp_path / "iris.csv", "-C", "1e-3")
    assert status == 1 and "does not record its settings" in err and "C=0.001" in err


def test_the_command_refuses_a_model_that_was_fitted_with_weights(tmp_path, capsys):
    save_model(SVC(class_weight={0: 2}).fit(*load_iris(return_X_y=True)), tmp_path / "m.svmqp")
    status, _, err = command(capsys, "verify", tmp_path / "m.svmqp", "iris")
    assert status == 2 and "weights" in err


@pytest.mark.parametrize(
    ("training", "flags"), [("-s 0 -c 2", "-C 2"), ("-s 1 -n 0.3", "--nu 0.3"), ("-s 3 -t 0 -p 0.2", "--epsilon 0.2")]
)
def test_a_model_from_svm_train_is_graded(training, flags, tmp_path, capsys):
    from libsvm import svmutil

    dump_svmlight_file(X.round(3), 2 * y - 1, str(tmp_path / "data"), zero_based=False)
    for accuracy, expected in (("0.5", 1), ("1e-8", 0)):
        model = svmutil.svm_train(*svmutil.svm_read_problem(str(tmp_path / "data")), f"-q {training} -e {accuracy}")
        svmutil.svm_save_model(str(tmp_path / "model"), model)
        assert (
            command(capsys, "verify", tmp_path / "model", tmp_path / "data", *flags.split(), "--tol", 1e-4)[0]
            == expected
        )
