"""All classes in one problem: against a primal written by hand, and through everything that takes a problem."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmqp
from svmqp import RBF, Dual, InvalidProblemError, Linear, MulticlassMargin, Primal, SoftMargin, certify, solve, verify
from svmqp.estimators import SVC, LinearSVC
from svmqp.io import load_model, save_model
from tests.all_classes import LOSSES, by_hand, drawn, refereed_classes

ROUTES = [("native", Dual, False), ("native", Dual, True), ("cvxopt", Dual, False), ("cvxpy", Primal, True)]
CODES = np.arange(45) % 3
X = 1.5 * np.eye(3, 4)[CODES] + np.random.default_rng(0).normal(size=(45, 4))
Y = np.array(["b", "c", "a"])[CODES]

every_loss = pytest.mark.parametrize("loss", LOSSES)
both_kernels = pytest.mark.parametrize("kernel", [Linear(), RBF(0.3)], ids=str)


@every_loss
@pytest.mark.parametrize("seed", range(12))
def test_drawn_problems_agree_with_a_primal_written_by_hand(seed, loss):
    problem = drawn(seed, loss)
    optimum = by_hand(problem)
    for backend, form, polish in ROUTES:
        solution = solve(form(problem), backend, polish=polish)
        assert solution.status == "optimal"
        assert solution.objective == pytest.approx(optimum, rel=1e-6)


def test_the_referee_finds_no_false_claim():
    assert sum(refereed_classes(seed)["solve", "optimal"] for seed in range(25)) >= 15


@every_loss
def test_two_classes_are_a_soft_margin_without_b(loss):
    together, plain = MulticlassMargin(X, Y == "a", loss=loss), SoftMargin(X, Y == "a", C=2, intercept=False)
    assert np.diff(solve(together).w, axis=0)[0] == pytest.approx(solve(plain).w, abs=1e-8)


@every_loss
@both_kernels
def test_a_solution_has_a_column_for_each_class(loss, kernel):
    solution = solve(MulticlassMargin(X, Y, loss=loss, kernel=kernel))
    is_own = Y[:, None] == solution.classes
    assert solution.alpha.shape == solution.decision_values.shape == (45, 3) and not solution.alpha[is_own].any()
    coef = is_own * solution.alpha.sum(axis=1, keepdims=True) - solution.alpha
    assert solution.decision_values == pytest.approx(kernel(X, X) @ coef, abs=1e-8)
    assert (solution.predict(X) == solution.classes[solution.decision_values.argmax(axis=1)]).all()
    classed = solution.alpha.sum(axis=1) if loss == "crammer_singer" else solution.alpha.ravel()
    assert classed[solution.partition.bound] == pytest.approx(1) and not classed[solution.partition.zero].any()
    assert len(solution.to_frame()) == (45 if loss == "crammer_singer" else 90)


@every_loss
@both_kernels
def test_a_wrong_answer_is_not_certified(loss, kernel):
    problem = MulticlassMargin(X, Y, loss=loss, kernel=kernel)
    right = solve(problem)
    assert verify(problem, right).holds and not verify(problem.replace(C=1.5), right).holds
    assert certify(problem, alpha=right.alpha).status == "optimal"
    with pytest.warns(svmqp.NotCertifiedWarning):
        certify(problem, alpha=0.99 * right.alpha)


@every_loss
@both_kernels
def test_files_and_pickles_predict_the_same(loss, kernel, tmp_path):
    problem = MulticlassMargin(X, Y, loss=loss, kernel=kernel)
    solution = solve(problem)
    save_model(solution, tmp_path / "m.svmqp")
    for copy in (load_model(tmp_path / "m.svmqp"), pickle.loads(pickle.dumps(solution))):
        assert copy.decision_function(X) == pytest.approx(solution.decision_values)
        assert (copy.predict(X) == solution.predict(X)).all()
    assert verify(pickle.loads(pickle.dumps(problem)), load_model(tmp_path / "m.svmqp")).holds
    with pytest.raises(svmqp.SvmqpError, match="one for each class"):
        save_model(solution, tmp_path / "m.model")


@every_loss
def test_both_forms_go_to_cvxpy(loss):
    problem = MulticlassMargin(X, Y, loss=loss)
    for form in (Primal, Dual):
        assert abs(form(problem).to_cvxpy().solve()) == pytest.approx(solve(problem).objective, rel=1e-6)


@every_loss
@both_kernels
def test_larger_problems_are_solved_unpolished(loss, kernel):
    """Past the sizes from which descent comes before Newton's method, and a sample chooses the first rows."""
    codes = np.arange(1300) % 4
    rows = 2.5 * np.eye(4, 6)[codes] + np.random.default_rng(1).normal(size=(1300, 6))
    solution = solve(MulticlassMargin(rows, codes, loss=loss, kernel=kernel), polish=False)
    assert solution.status == "optimal" and solution.run.method == "blocks"


@every_loss
def test_a_column_of_timestamps_is_no_obstacle(loss):
    assert solve(MulticlassMargin(np.c_[X, 1.7e9 + 1e6 * np.arange(45)], Y, loss=loss)).status == "optimal"


def test_a_problem_beyond_float64_ends():
    with pytest.warns(svmqp.NotCertifiedWarning):
        assert solve(MulticlassMargin(1e30 * X, Y), time_limit=20).status == "inaccurate"


def test_wide_sparse_rows_stay_sparse():
    rows = sparse.random_array((600, 40_000), density=5e-4, rng=0, format="csr")
    with svmqp.limits(memory=2**26):  # a third of the rows, were they dense
        assert solve(MulticlassMargin(rows, np.arange(600) % 5)).status == "optimal"


@pytest.mark.parametrize(
    ("settings", "cause"), [({"loss": "hinge"}, "crammer_singer"), ({"weights": Y == "a"}, "all but one class")]
)
def test_bad_arguments_are_named(settings, cause):
    with pytest.raises(InvalidProblemError, match=cause):
        MulticlassMargin(X, Y, **settings)


@pytest.mark.parametrize("rows", [X, sparse.csr_matrix(X)])
@pytest.mark.parametrize("y", [Y, Y == "a"])
def test_linear_svc_is_scikit_learns(rows, y):
    settings = {"multi_class": "crammer_singer", "C": 0.3, "intercept_scaling": 2}
    ours, theirs = LinearSVC(**settings).fit(rows, y), svm.LinearSVC(**settings, tol=1e-10).fit(rows, y)
    assert ours.decision_function(rows) == pytest.approx(theirs.decision_function(rows), abs=1e-5)
    assert pickle.loads(pickle.dumps(ours)).coef_ == pytest.approx(theirs.coef_, abs=1e-5)


@every_loss
def test_svc_solves_its_problem(loss):
    model = SVC(multi_class=loss, gamma=0.3).fit(X, Y)
    solution = solve(model.problem(X, Y))
    assert model.problem(X, Y).loss == loss
    assert model.decision_function(X) == pytest.approx(solution.decision_values, abs=1e-3)
    assert (pickle.loads(pickle.dumps(model)).predict(X) == solution.predict(X)).all()
    assert cross_val_score(model, X, Y, cv=3).mean() > 0.5


@pytest.mark.parametrize("last", [SVC(multi_class="weston_watkins"), LinearSVC(multi_class="crammer_singer")], ids=str)
@pytest.mark.parametrize("y", [CODES, CODES % 2], ids=["three", "two"])
def test_a_pipeline_exports(last, y, tmp_path):
    pipeline = make_pipeline(StandardScaler(), last).fit(X, y)
    save_model(pipeline, tmp_path / "m.onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "m.onnx")
    (given,) = session.get_inputs()
    labels, values = session.run(None, {given.name: X.astype(float if "double" in given.type else np.float32)})
    assert (labels == pipeline.predict(X)).all()
    assert values.reshape(45, -1)[:, -1] == pytest.approx(
        pipeline.decision_function(X).reshape(45, -1)[:, -1], abs=1e-4
    )
