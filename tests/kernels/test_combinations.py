"""Sums, products and multiples of kernels."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import svmqp
from svmqp import RBF, Custom, Laplacian, Linear, Polynomial, Precomputed, Primal, SoftMargin, limits, solve, verify
from svmqp.dispatch import solve_quietly
from svmqp.estimators import SVC
from svmqp.gram.workspace import Workspace
from svmqp.io import load_model, save_model
from svmqp.rounding import UNIT
from tests.referee import assert_refereed, hostile_problem
from tests.trust.support import MIB, moons

X, Y = moons(90)
KERNELS = {
    "sum": (RBF(2.0) + Linear(), lambda dots, squares, _: np.exp(-2 * squares) + dots),
    "product": (Polynomial(2, 1.0, 1.0) * Laplacian(0.5), lambda dots, _, steps: (dots + 1) ** 2 * np.exp(-steps / 2)),
    "nested": (
        np.float64(3) * (RBF(2.0) * 0.5 + Linear() * Linear()),
        lambda dots, squares, _: 3 * (np.exp(-2 * squares) / 2 + dots**2),
    ),
}
EACH = pytest.mark.parametrize("name", KERNELS)


def by_hand(name, A, B):
    A, B = A.astype(np.longdouble), B.astype(np.longdouble)
    steps = A[:, None] - B
    return KERNELS[name][1](A @ B.T, (steps**2).sum(axis=2), np.abs(steps).sum(axis=2))


@EACH
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_it_solves_the_problem_of_its_matrix(name, layout):
    problem = SoftMargin(layout(X), Y, C=5, kernel=KERNELS[name][0])
    expected = solve(SoftMargin(by_hand(name, X, X).astype(float), Y, C=5, kernel=Precomputed()))
    found = solve(problem)
    assert found.partition.exact and found.partition.free.tolist() == expected.partition.free.tolist()
    np.testing.assert_allclose(found.decision_function(-X), expected.decision_function(by_hand(name, -X, X)), atol=1e-8)
    assert_refereed(found, verify(problem, found))
    for own in (solve(problem, polish=False), solve(Primal(problem), "cvxopt", polish=False)):
        assert own.objective == pytest.approx(expected.objective, rel=1e-6)


@EACH
@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="needs a wider float than float64")
def test_every_value_is_within_its_bound(name):
    rows, some = np.random.default_rng(0).normal(size=(600, 30)) / 6 + 0.5, np.arange(0, 600, 9)
    gram = Workspace(KERNELS[name][0], rows).gram(False)
    K = by_hand(name, rows[some], rows)
    assert (abs(gram.block(some, np.arange(600)) - K) <= UNIT * np.outer(gram.errors[some], gram.errors)).all()
    assert (abs(K) <= np.outer(gram.magnitudes[some], gram.magnitudes) * (1 + 1e-12)).all()


@pytest.mark.parametrize("first", [0, 25])
def test_no_claim_is_refuted_on_hostile_problems(first):
    statuses = []
    for seed in range(first, first + 25):
        spec = hostile_problem(np.random.default_rng(seed))
        if spec.kernel.traits.takes_gram or spec.X.shape[0] > 100:
            continue
        kernel = [spec.kernel + RBF(1.0), spec.kernel * Linear(), 1e-30 * spec.kernel][seed % 3]
        try:
            problem = spec.replace(kernel=kernel).build()
            solution = solve_quietly(problem, time_limit=1)
        except (svmqp.InvalidProblemError, svmqp.NotSeparableError):
            continue
        assert_refereed(solution, verify(problem, solution))
        statuses.append(solution.status)
    assert statuses.count("optimal") >= 5


def test_parts_that_need_no_check_need_no_memory_for_one():
    rows, labels = moons(1500)
    with limits(memory=8 * MIB):
        assert solve(SoftMargin(rows, labels, kernel=RBF(1.0) + Linear())).status == "optimal"
        assert SoftMargin(rows, labels, kernel=RBF(1.0) + Custom(Linear(), assume_psd=True)).kernel.assume_psd
        with pytest.raises(svmqp.UnsupportedError, match="semidefiniteness"):
            SoftMargin(rows, labels, kernel=RBF(1.0) + Custom(Linear()))


def test_a_part_that_may_be_indefinite_is_not_taken_on_trust():
    class Negated(RBF):
        def matrix(self, A, B):
            return -super().matrix(A, B)

    for part in (Negated(1.0), Polynomial(3, 1.0, -5.0)):
        with pytest.raises(svmqp.InvalidProblemError, match="semidefinite"):
            SoftMargin(X, Y, kernel=Linear() + 2 * part)
    assert solve_quietly(SoftMargin(X, Y, kernel=RBF(1.0) + svmqp.Sigmoid(0.1))).status == "stationary"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: -1 * RBF(1.0), "positive"),
        (lambda: RBF(1.0) * 0, "positive"),
        (lambda: np.nan * RBF(1.0), "positive"),
        (lambda: RBF(1.0) + Precomputed(), "combine the matrices"),
        (lambda: SoftMargin(1e100 * X, Y, kernel=Linear() * Linear()), "overflows"),
    ],
)
def test_what_is_no_kernel_is_refused(make, cause):
    with pytest.raises(svmqp.InvalidProblemError, match=cause):
        make()


def test_an_estimator_with_one_is_saved_and_pickled(tmp_path):
    kernel, three = KERNELS["nested"][0], Y + (X[:, 0] > 1)
    model = SVC(kernel=kernel).fit(X, three)
    save_model(model, tmp_path / "m.svmqp")
    loaded = load_model(tmp_path / "m.svmqp")
    assert (
        loaded.kernel == kernel == eval(repr(kernel))
        and verify(SoftMargin(X[three < 2], three[three < 2], kernel=kernel), loaded).holds
    )
    for other in (loaded, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(other.predict(-X), model.predict(-X))
    with pytest.raises(svmqp.InvalidProblemError, match="holds no code"):
        save_model(solve(SoftMargin(X, Y, kernel=RBF(1.0) + Custom(Linear()))), tmp_path / "m.svmqp")


def test_the_sample_of_a_combination_still_loads():
    loaded = load_model(Path(__file__).parents[1] / "io" / "samples" / "combination-v2.svmqp")
    assert loaded.kernel == 2 * Linear() + RBF(1.0)
    np.testing.assert_allclose(loaded.decision_function([[0.0], [1.0]]), [-1, 1])
