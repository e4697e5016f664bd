"""Many small problems in one call: each gets the answer and the certificate that it gets alone."""

import numpy as np
import pytest
from scipy import sparse

import svmqp
from svmqp import RBF, Laplacian, Linear, Polynomial, SoftMargin, solve, verify
from svmqp.backends import Native
from svmqp.dispatch.driver import Driver
from svmqp.estimators import SVC, NuSVC
from tests.referee import assert_refereed, hostile_problem

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(90, 4))
X[80:] = X[:10]
CLASSES = np.digitize(X[:, 0] + RANDOM.normal(size=90) / 3, [-0.6, 0, 0.6])
KERNELS = Linear(), RBF(0.5), Laplacian(0.5), Polynomial(3, 0.25, 1.0)
PIVOTING = Native(method="active-set")


@pytest.fixture
def alone(monkeypatch):
    """The problems that reach the driver."""
    seen, answer = [], Driver.answer
    monkeypatch.setattr(Driver, "answer", lambda *given: seen.append(given[1].target) or answer(*given))
    return seen


@pytest.mark.parametrize("kernel", [*KERNELS, RBF(1e-7), svmqp.Custom(RBF(0.5)), "precomputed"], ids=repr)
@pytest.mark.parametrize("settings", [{}, {"loss": "squared_hinge"}, {"intercept": False}, {"nu": 0.6}], ids=str)
def test_each_pair_is_the_optimum_of_its_own_problem(settings, kernel, alone):
    weights, is_nu, is_matrix = np.where(CLASSES < 2, 1.0, np.arange(90) % 3), "nu" in settings, kernel == "precomputed"
    rows, kernel = (RBF(0.5)(X, X), svmqp.Precomputed()) if is_matrix else (X, kernel)
    given = {name.replace("intercept", "fit_intercept"): value for name, value in settings.items()}
    model = (NuSVC if is_nu else SVC)(kernel=kernel, decision_function_shape="ovo", **given).fit(rows, CLASSES, weights)
    assert not alone or kernel == RBF(1e-7)
    for found, values in zip(model.solutions_, model.decision_function(rows).T, strict=True):
        own = np.isin(CLASSES, found.classes)
        X_own, X_all = (rows[own][:, own], rows[:, own]) if is_matrix else (X[own], X)
        kind = svmqp.NuMargin if is_nu else SoftMargin
        problem = kind(X_own, CLASSES[own], kernel=kernel, weights=weights[own], **settings)
        if not isinstance(kernel, svmqp.Custom):
            assert_refereed(found, verify(problem, found))
        expected = solve(problem)
        np.testing.assert_allclose(-values, expected.decision_function(X_all), atol=1e-6)
        np.testing.assert_allclose(found.decision_values, expected.decision_values, atol=1e-6)
        assert found.summary().splitlines()[0] == repr(problem) and found.model.settings == expected.model.settings
        assert found.partition.ignored.tolist() == expected.partition.ignored.tolist()
        assert expected.certificate.gap / 8 < found.certificate.gap


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.filterwarnings("ignore")
def test_no_claim_about_a_pair_of_a_hostile_fit_is_false(seed):
    random = np.random.default_rng(seed)
    spec = hostile_problem(random, ["soft_margin"])
    if len(spec.y) < 6 or len(spec.y) > 100:
        spec = hostile_problem(np.random.default_rng(1000 + seed), ["soft_margin"]).take(np.arange(12) % 3)
    y, weights = np.arange(len(spec.y)) % 3, spec.weights + (np.arange(len(spec.y)) < 3)
    settings = {"C": spec.C, "kernel": spec.kernel, "fit_intercept": spec.intercept, "time_limit": 5}
    try:
        model = SVC(**settings).fit(spec.X, y, weights)
    except svmqp.InvalidProblemError as error:
        assert "semidefinite" in str(error) or "overflows" in str(error)
        return
    for found in model.solutions_:
        own = np.flatnonzero(np.isin(y, found.classes))
        rows = spec.X[own][:, own] if spec.kernel == svmqp.Precomputed() else spec.X[own]
        problem = SoftMargin(rows, y[own], C=spec.C, kernel=spec.kernel, weights=weights[own], intercept=spec.intercept)
        assert_refereed(found, verify(problem, found))


def test_very_sparse_rows_stay_sparse(alone):
    words = sparse.random_array((200, 5000), density=0.004, format="csr", rng=np.random.default_rng(0))
    rows = sparse.hstack([words, 100 + RANDOM.random((200, 1))], format="csr")[np.r_[:200, :8]]
    labels = np.arange(208) % 4
    model = SVC(kernel="linear", C=0.2).fit(rows, labels)
    assert not alone
    for solution in model.solutions_:
        own = np.isin(labels, solution.classes)
        problem = SoftMargin(rows[own], labels[own], C=0.2)
        assert_refereed(solution, verify(problem, solution))
        np.testing.assert_allclose(solution.w, solve(problem, PIVOTING).w, atol=1e-10)


@pytest.mark.filterwarnings("ignore::svmqp.NotCertifiedWarning")
def test_the_pairs_that_it_leaves_join_the_others(alone):
    gaps = [verdict.gap for verdict in SVC(gamma=0.5).fit(X, CLASSES).predictor_.certificates]
    mixed = SVC(gamma=0.5, tol=float(np.median(gaps))).fit(X, CLASSES)
    assert len(alone) == len(gaps) // 2
    expected = SVC(gamma=0.5, backend=PIVOTING).fit(X, CLASSES)
    np.testing.assert_allclose(mixed.decision_function(X), expected.decision_function(X), atol=1e-8)
    for verdict, solution in zip(mixed.predictor_.certificates, mixed.solutions_, strict=True):
        assert verdict.status == solution.status and (verdict.gap <= mixed.tol) == (verdict.status == "optimal")


def test_a_kernel_that_is_not_convex_is_never_optimal(alone):
    with pytest.warns(svmqp.NotCertifiedWarning, match="6 of 6 pairs"):
        model = SVC(kernel="sigmoid", gamma=0.1).fit(X, CLASSES)
    assert not alone and {solution.status for solution in model.solutions_} == {"stationary"}
