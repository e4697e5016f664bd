"""`indefinite="stationary"`: a matrix that fails the check is fitted as it is, and one that passes is certified."""

import pickle

import numpy as np
import pytest
from sklearn import svm

import svmqp
from svmqp import (
    RBF,
    Custom,
    InvalidProblemError,
    NotCertifiedWarning,
    Polynomial,
    Precomputed,
    SoftMargin,
    limits,
    solve,
)
from svmqp.estimators import SVC, SVCCV
from svmqp.io import load_model, save_model

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(120, 3))
y = X[:, 0] + X[:, 1] ** 2 / 2 + 0.3 * RANDOM.normal(size=120) > 0.5
WORDS = ["".join(RANDOM.choice(list("abc" if label else "bcd"), RANDOM.integers(3, 9))) for label in y]


def edit_distance(first, second):
    line = list(range(len(second) + 1))
    for i, a in enumerate(first, 1):
        corner, line[0] = line[0], i
        for j, b in enumerate(second, 1):
            corner, line[j] = line[j], min(line[j] + 1, line[j - 1] + 1, corner + (a != b))
    return line[-1]


def edits(A, B):
    return np.exp(-0.02 * np.array([[edit_distance(a, b) for b in B] for a in A]) ** 2)


def powers(A, B):
    return (A @ B.T / 3 - 1) ** 3


K = edits(WORDS, WORDS)
CASES = {
    "matrix": (K, lambda **more: Precomputed(**more)),
    "no diagonal": (K - 1, lambda **more: Precomputed(**more)),
    "function": (X, lambda **more: Custom(powers, **more)),
    "polynomial": (X, lambda **more: Polynomial(3, 1 / 3, -1.0, **more)),
    "sum": (X, lambda **more: RBF(1.0) + Polynomial(3, 1 / 3, -1.0, **more)),
}


def assert_stationary(solution, rows, C):
    """From the conditions themselves."""
    alpha, margins = solution.alpha, np.where(y, 1, -1) * solution.decision_function(rows)
    assert solution.status == "stationary" and solution.certificate.gap == np.inf and alpha.any()
    broken = alpha @ np.maximum(margins - 1, 0) + (C - alpha) @ np.maximum(1 - margins, 0)
    assert broken <= 1e-6 * abs(solution.objective)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("polish", [True, False])
def test_it_is_refused_by_default_and_otherwise_fitted_unchanged(name, polish):
    rows, kernel = CASES[name]
    with pytest.raises(InvalidProblemError, match='indefinite="stationary"'):
        SoftMargin(rows, y, kernel=kernel())
    problem = pickle.loads(pickle.dumps(SoftMargin(rows, y, C=0.5, kernel=kernel(indefinite="stationary"))))
    with pytest.warns(NotCertifiedWarning, match="not positive semidefinite"):
        solution = solve(problem, polish=polish)
    assert_stationary(solution, rows, 0.5)
    with pytest.warns(NotCertifiedWarning):
        assert svmqp.certify(problem, dual_coef=solution.dual_coef).status != "optimal"
    with pytest.raises(svmqp.UnsupportedError, match="not semidefinite"):
        svmqp.leave_one_out(problem)


def test_verify_proves_nothing_of_it():
    problem = SoftMargin(K, y, kernel=Precomputed(indefinite="stationary"))
    with pytest.warns(NotCertifiedWarning):
        assert svmqp.verify(problem, solve(problem)).lower == -np.inf


def test_a_matrix_that_passes_keeps_its_certificate_and_an_asymmetric_one_is_refused():
    kernel = Precomputed(indefinite="stationary")
    assert solve(SoftMargin(RBF(1.0)(X, X), y, kernel=kernel)).status == "optimal"
    with pytest.raises(InvalidProblemError, match="not symmetric"):
        SoftMargin(np.triu(K), y, kernel=kernel)
    with pytest.raises(InvalidProblemError, match='"error" or "stationary"'):
        Precomputed(indefinite="clip")


@pytest.mark.parametrize("memory", [None, 2e5], ids=["checked", "too large to check"])
def test_the_estimators_fit_a_negative_coef0(memory, tmp_path):
    with pytest.warns(NotCertifiedWarning, match="not positive semidefinite"), limits(memory=memory):
        model = SVC(kernel="poly", gamma=1 / 3, coef0=-1, C=0.5).fit(X, y)
    assert_stationary(model.solutions_[0], X, 0.5)
    save_model(model, tmp_path / "m.svmqp")
    np.testing.assert_array_equal(load_model(tmp_path / "m.svmqp").decision_function(X), model.decision_function(X))


@pytest.mark.filterwarnings("ignore::svmqp.NotCertifiedWarning")
@pytest.mark.parametrize("make", [SVC, lambda kernel: SVCCV(Cs=[0.3, 1], cv=3, kernel=kernel)], ids=["SVC", "SVCCV"])
def test_an_edit_distance_on_strings_is_as_accurate_as_in_scikit_learn(make):
    theirs = svm.SVC(kernel="precomputed").fit(K[:80, :80], y[:80]).score(K[80:, :80], y[80:])
    model = make(kernel=Custom(edits, indefinite="stationary")).fit(WORDS[:80], y[:80])
    assert model.solutions_[0].status == "stationary" and model.score(WORDS[80:], y[80:]) >= theirs - 0.05 > 0.6
