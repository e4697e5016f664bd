"""`l1` with any `l2`: against a primal written by hand, and through everything that takes a problem."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import Bounds
from sklearn import svm

import svmqp
from svmqp import RBF, Dual, InvalidProblemError, Primal, SoftMargin, certify, solve, verify
from svmqp.estimators import LinearSVC
from svmqp.io import load_model, save_model
from svmqp.testing import planted_risk
from tests.one_norm import by_hand, drawn, refereed_one_norm

ROUTES = [("native", Dual, False), ("native", Dual, True), ("cvxopt", Dual, False), ("cvxpy", Primal, True)]
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 8))
Y = np.sign(X[:, 0] - X[:, 3] + 0.5 * RANDOM.normal(size=60))


@pytest.mark.parametrize(("seed", "l2"), [(seed, 0.3 * (seed % 4 == 3)) for seed in range(24)])
def test_drawn_problems_agree_with_a_primal_written_by_hand(seed, l2):
    problem, losses = drawn(seed, l2)
    optimum = by_hand(problem, losses)
    for backend, form, polish in ROUTES:
        solution = solve(form(problem), backend, polish=polish)
        assert solution.status == "optimal"
        assert solution.objective == pytest.approx(optimum, rel=1e-6, abs=1e-12)


def test_the_referee_finds_no_false_claim():
    assert sum(refereed_one_norm(seed)["solve", "optimal"] for seed in range(25)) >= 18


def test_two_points_have_the_known_answer():
    """All the weight goes to the feature that separates them at the least cost."""
    solution = solve(SoftMargin([[0, 0], [1, 4]], [-1, 1], C=10, l1=3, l2=0))
    assert solution.w == pytest.approx([0, 0.5]) and solution.w[0] == 0 and solution.b == pytest.approx(-1)
    assert solution.objective == pytest.approx(1.5) and solution.alpha == pytest.approx([0.75, 0.75])
    assert solution.certificate.w_error == np.inf


def test_l2_divides_C():
    scaled, plain = solve(SoftMargin(X, Y, C=2, l2=4, kernel=RBF(0.1))), solve(SoftMargin(X, Y, C=0.5, kernel=RBF(0.1)))
    assert scaled.objective == pytest.approx(4 * plain.objective)
    assert scaled.alpha == pytest.approx(4 * plain.alpha, abs=1e-9)
    assert scaled.decision_function(X) == pytest.approx(plain.decision_function(X))


@pytest.mark.parametrize("kind", ["quantile", "huber", "least-squares", "regularized-risk"])
@pytest.mark.parametrize("constrained", [False, True])
def test_a_planted_optimum_is_found(kind, constrained):
    known = planted_risk(kind, 30, 7, l1=0.4, l2=0, constrained=constrained)
    assert solve(known.problem, polish=False).objective == pytest.approx(known.objective, rel=1e-6)


@pytest.mark.parametrize("l2", [0, 1])
@pytest.mark.parametrize("constraints", [[], [Bounds(0, np.inf)]])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_wide_rows_go_by_a_working_set_of_columns(l2, constraints, loss):
    rows = sparse.random_array((80, 3000), density=0.05, rng=0, format="csr")
    problem = SoftMargin(rows, np.arange(80) % 2, l1=0.5, l2=l2, constraints=constraints, loss=loss)
    solution = solve(problem, polish=False)
    assert solution.run.method == "columns" and solution.status == "optimal"
    assert 0 < np.count_nonzero(solution.w) < 400


def test_a_wrong_answer_is_not_certified():
    problem = SoftMargin(X, Y, l1=2, l2=0)
    right = solve(problem)
    assert verify(problem, right).holds
    assert certify(problem, w=right.w, b=right.b).status == "optimal"
    with pytest.warns(svmqp.NotCertifiedWarning):
        certify(problem, w=1.01 * right.w, b=right.b)
    assert not verify(problem.replace(l1=2.5), right).holds


def test_files_and_pickles_keep_the_penalties(tmp_path):
    problem = SoftMargin(X, Y, l1=2, l2=0)
    solution = solve(problem)
    save_model(solution, tmp_path / "m.svmqp")
    assert load_model(tmp_path / "m.svmqp").decision_function(X) == pytest.approx(solution.decision_values)
    assert pickle.loads(pickle.dumps(problem)).l2 == 0
    assert r"\tfrac{1}{2}" not in problem.to_latex()
    for form in (Primal, Dual):
        assert abs(form(problem).to_cvxpy().solve()) == pytest.approx(solution.objective, rel=1e-6)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"l2": 0}, "needs l1"), ({"l2": -1}, "l2"), ({"l2": 0, "l1": 1, "kernel": RBF(1)}, "linear kernel")],
)
def test_bad_penalties_are_named(settings, cause):
    with pytest.raises(InvalidProblemError, match=cause):
        SoftMargin(X, Y, **settings)


@pytest.mark.parametrize("rows", [X, sparse.csr_matrix(X)])
@pytest.mark.parametrize("y", [Y, X[:, :3].argmax(axis=1)])
def test_linear_svc_is_scikit_learns(rows, y):
    settings = {"penalty": "l1", "C": 0.2, "intercept_scaling": 3, "class_weight": "balanced"}
    ours, theirs = LinearSVC(**settings).fit(rows, y), svm.LinearSVC(**settings, tol=1e-7, random_state=0).fit(rows, y)
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-4) and ((ours.coef_ == 0) == (theirs.coef_ == 0)).all()
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-4)
