"""The compiled batch: that it answers by itself, as the general route does, with a certificate that is no weaker."""

import numpy as np
import pytest
from scipy import sparse

import svmqp
from svmqp import RBF, Laplacian, Linear, Polynomial, SoftMargin, limits, solve, solve_path, verify
from svmqp.dispatch import batch, batch_loop
from svmqp.dispatch.batch import BatchSolver
from svmqp.dispatch.driver import Driver
from svmqp.estimators import SVC, NuSVC
from svmqp.testing import assert_kkt
from tests.referee import assert_refereed
from tests.trust.support import MIB, peak_bytes

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(90, 4))
X[80:] = X[:10]
Y, TARGETS = X[:, 0] + RANDOM.normal(size=90) / 2 > 0, X[:, 0] * X[:, 1] + RANDOM.normal(size=90) / 4
CLASSES = np.digitize(X[:, 0] + RANDOM.normal(size=90) / 3, [-0.6, 0, 0.6])
KERNELS = Linear(), RBF(0.5), Laplacian(0.5), Polynomial(3, 0.25, 1.0)
PROBLEMS = {
    "soft": lambda kernel: SoftMargin(X, Y, C=3, kernel=kernel),
    "weighted": lambda kernel: SoftMargin(X, Y, kernel=kernel, weights=np.arange(90) % 3),
    "no intercept": lambda kernel: SoftMargin(X, Y, kernel=kernel, intercept=False),
    "squared": lambda kernel: SoftMargin(X, Y, kernel=kernel, loss="squared_hinge"),
    "sparse": lambda kernel: SoftMargin(sparse.csr_array(X * (X > 0)), Y, kernel=kernel),
    "wide": lambda kernel: SoftMargin(np.tile(X, 16) / 4, Y, kernel=kernel),
    "hard": lambda kernel: svmqp.HardMargin(X, X[:, 0] > 0, kernel=kernel),
    "nu": lambda kernel: svmqp.NuMargin(X, Y, nu=0.6, kernel=kernel),
    "one class": lambda kernel: svmqp.OneClass(X + 2, nu=0.3, kernel=kernel),
    "regression": lambda kernel: svmqp.EpsilonRegression(X, TARGETS + 50, kernel=kernel),
    "nu regression": lambda kernel: svmqp.NuRegression(X, TARGETS, kernel=kernel),
}


@pytest.fixture
def general(monkeypatch):
    """The problems that reach the general route."""
    seen, route = [], Driver._by_general_route
    monkeypatch.setattr(Driver, "_by_general_route", lambda *given: seen.append(given[1]) or route(*given))
    return seen


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("name", PROBLEMS)
def test_it_certifies_every_problem_by_itself(name, kernel, general):
    problem = PROBLEMS[name](kernel)
    found = solve(problem)
    assert not general and found.status == "optimal" and found.run.backend == "native"
    assert_refereed(found, verify(problem, found))
    assert_kkt(problem, found)
    expected = solve(problem, "native")
    np.testing.assert_allclose(found.decision_function(problem.X), expected.decision_values, atol=1e-8)
    np.testing.assert_allclose(found.decision_values, expected.decision_values, atol=1e-8)
    assert found.alpha_is_unique() == expected.alpha_is_unique()
    if expected.alpha_is_unique():
        assert found.partition.free.tolist() == expected.partition.free.tolist()
        assert found.partition.exact == expected.partition.exact


@pytest.mark.parametrize("kernel", KERNELS[:3], ids=repr)
@pytest.mark.parametrize("name", ["soft", "squared", "nu", "regression"])
def test_its_allowance_for_rounding_is_of_the_size_of_the_general_one(name, kernel):
    gaps = [solve(PROBLEMS[name](kernel), backend).certificate.gap for backend in ("auto", "native")]
    assert gaps[1] / 4 < gaps[0] < 8 * gaps[1]


def test_what_it_cannot_certify_goes_on_by_the_general_route(general):
    with pytest.warns(svmqp.NotCertifiedWarning):
        assert solve(PROBLEMS["soft"](RBF(0.5)), tol=1e-17).status == "inaccurate"
    assert len(general) == 1


def test_a_point_that_it_leaves_unfinished_is_not_called_optimal(general):
    rows = np.random.default_rng(1).normal(size=(2 * batch_loop.MOST_FREE, 6))
    problem = SoftMargin(rows, np.arange(len(rows)) % 2, C=1e5, kernel=RBF(0.2))
    found = solve(problem)
    assert general == [problem] and found.status == "optimal" and len(found.partition.free) > batch_loop.MOST_FREE


@pytest.mark.parametrize("kernel", [svmqp.Polynomial(2, 1.0, -1.0), svmqp.Sigmoid(0.5, -1.0)], ids=repr)
@pytest.mark.filterwarnings("ignore::svmqp.NotCertifiedWarning")
def test_it_takes_no_kernel_that_may_be_indefinite(kernel, monkeypatch):
    monkeypatch.setattr(BatchSolver, "solve", lambda *_: pytest.fail("the batch took it"))
    try:
        assert solve(SoftMargin(X, Y, kernel=kernel)).status != "optimal"
    except svmqp.InvalidProblemError as error:
        assert "semidefinite" in str(error) or "coef0" in str(error)


def test_a_path_stays_in_the_batch(general):
    problem, Cs = PROBLEMS["soft"](RBF(0.5)), [10, 0.1, 1]
    path = solve_path(problem, Cs)
    assert not general
    for C, found in zip(Cs, path, strict=True):
        assert found.objective == pytest.approx(solve(problem.replace(C=C), "native").objective, rel=1e-10)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("make", [SVC, lambda **given: NuSVC(nu=0.6, **given)], ids=["C", "nu"])
def test_each_pair_of_a_batch_is_the_optimum_of_its_own_problem(make, kernel, general):
    weights = 1.0 + np.arange(90) % 2
    model = make(kernel=kernel, decision_function_shape="ovo").fit(X, CLASSES, weights)
    assert not general
    for solution, values in zip(model.solutions_, model.decision_function(X).T, strict=True):
        rows = np.isin(CLASSES, solution.classes)
        given = {"kernel": kernel, "weights": weights[rows]}
        kind = SoftMargin if make is SVC else lambda *data, **more: svmqp.NuMargin(*data, nu=0.6, **more)
        problem = kind(X[rows], CLASSES[rows], **given)
        assert_refereed(solution, verify(problem, solution))
        np.testing.assert_allclose(-values, solve(problem, "native").decision_function(X), atol=1e-7)


@pytest.mark.parametrize("most_terms", [4096, 150], ids=["one matrix", "a matrix for each"])
def test_very_sparse_rows_stay_sparse_in_the_batch(most_terms, general, monkeypatch):
    monkeypatch.setattr(batch, "MOST_TERMS", most_terms)
    words = sparse.random_array((200, 5000), density=0.004, format="csr", rng=np.random.default_rng(0))
    rows = sparse.hstack([words, 100 + RANDOM.random((200, 1))], format="csr")[np.r_[:200, :8]]
    labels = np.arange(208) % 4
    model = SVC(kernel="linear", C=0.2).fit(rows, labels)
    assert not general
    for solution in model.solutions_:
        own = np.isin(labels, solution.classes)
        problem = SoftMargin(rows[own], labels[own], C=0.2)
        assert_refereed(solution, verify(problem, solution))
        np.testing.assert_allclose(solution.w, solve(problem, "native").w, atol=1e-10)


def test_the_pairs_that_it_leaves_join_the_others(general):
    rows, labels, gaps = X, CLASSES, [verdict.gap for verdict in SVC(gamma=0.5).fit(X, CLASSES).predictor_.certificates]
    mixed = SVC(gamma=0.5, tol=float(np.median(gaps))).fit(rows, labels)
    assert len(general) == len(gaps) // 2
    expected = SVC(gamma=0.5, backend="native").fit(rows, labels)
    np.testing.assert_allclose(mixed.decision_function(rows), expected.decision_function(rows), atol=1e-8)
    for verdict, solution in zip(mixed.predictor_.certificates, mixed.solutions_, strict=True):
        assert verdict.status == solution.status and (verdict.gap <= mixed.tol) == (verdict.status == "optimal")


def test_the_number_of_threads_changes_no_bit():
    rows = np.random.default_rng(2).normal(size=(1500, 3))
    fits = []
    for threads in (1, 3):
        with limits(threads=threads):
            fits.append(SVC().fit(rows, np.arange(1500) % 10))
    np.testing.assert_array_equal(fits[0].dual_coef_, fits[1].dual_coef_)


def test_it_keeps_to_the_memory_budget():
    rows = np.random.default_rng(2).normal(size=(3000, 3))
    SVC().fit(rows, rows[:, 0] > 0, np.ones(3000)), SVC(backend="native").fit(rows, rows[:, 0] > 0)  # compiling
    assert peak_bytes(lambda: SVC().fit(rows, rows[:, 0] > 0), 32 * MIB) < 32 * MIB


@pytest.mark.filterwarnings("ignore::svmqp.NotCertifiedWarning")
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_a_point_that_it_reached_by_rounding_is_no_start(loss):
    rows = np.random.default_rng(0).normal(size=(8, 60)) + 1e8
    problem = SoftMargin(rows, np.arange(8) % 2, kernel=Polynomial(3, 1 / 60), loss=loss)
    assert solve(problem).objective == solve(problem, "native").objective
