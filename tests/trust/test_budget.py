"""The memory budget holds in every call. It is 16 MiB here, and the tests allow three times that."""

import threading
from contextlib import suppress

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer

from svmqp import (
    RBF,
    HardMargin,
    Linear,
    NotSeparableError,
    Polynomial,
    SoftMargin,
    UnsupportedError,
    limits,
    resources,
    solve,
)
from svmqp.estimators import SVC, SVCCV
from tests.trust.support import MIB, UNCERTIFIED_IS_FINE, peak_bytes

pytestmark = UNCERTIFIED_IS_FINE


def test_polynomial_predict_keeps_to_the_budget():
    rng = np.random.default_rng(0)
    solution = solve(SoftMargin(rng.normal(size=(60, 12)), np.resize([1, -1], 60), kernel=Polynomial(3, 0.1, 1)))
    rows = rng.normal(size=(20_000, 12))
    solution.predict(rows[:5000])
    assert peak_bytes(lambda: solution.predict(rows), 16 * MIB) < 48 * MIB


def test_alpha_is_unique_keeps_to_the_budget():
    X = np.random.default_rng(0).normal(size=(1500, 2))
    solution = solve(SoftMargin(X, np.resize([1, -1], 1500), C=10, kernel=RBF(1e6)))
    assert peak_bytes(solution.alpha_is_unique, 16 * MIB) < 48 * MIB


def test_the_separability_step_keeps_to_the_budget():
    X = np.random.default_rng(0).normal(size=(40_000, 100))
    y = np.sign(X[:, 0])
    X[:, 0] += y
    solve(SoftMargin(X, y))
    hard, soft = HardMargin(X, y), SoftMargin(X, y)
    usual = peak_bytes(lambda: solve(soft), 16 * MIB)
    assert peak_bytes(lambda: solve(hard), 16 * MIB) < usual + 48 * MIB


def test_predict_with_30_classes_keeps_to_the_budget():
    rng = np.random.default_rng(0)
    model, rows = SVC().fit(rng.normal(size=(60, 2)), np.arange(60) // 2), rng.normal(size=(10_000, 2))
    model.predict(rows[:5000])
    assert peak_bytes(lambda: model.predict(rows), 16 * MIB) < 48 * MIB


def test_a_problem_forgets_the_limit_that_it_was_first_solved_under():
    X, y = load_breast_cancer(return_X_y=True)
    used, fresh = (SoftMargin(X[:100, [0, 1, 2, 3, 23]], y[:100], kernel=Polynomial(3, 1, 1)) for _ in range(2))
    with limits(memory=2**18), suppress(UnsupportedError):
        solve(used, time_limit=3)
    assert solve(used, time_limit=5).status == solve(fresh, time_limit=5).status


@pytest.mark.parametrize(
    ("model", "method", "d"),
    [
        (SVC(break_ties=True), "predict", 2),
        (SVC(), "decision_function", 2),
        (SVC(kernel="poly", coef0=1), "predict", 12),
        (SVCCV(Cs=1, gammas=1, cv=2, standardize=True), "predict", 600),
        (SVC(kernel="linear"), "predict", 600),
    ],
    ids=["ties", "scores", "monomials", "scaling", "centring"],
)
def test_every_way_of_predicting_keeps_to_the_budget_and_its_answers(model, method, d):
    rng = np.random.default_rng(0)
    X, rows = 5 + rng.normal(size=(60, d)), 5 + rng.normal(size=(15_000, d))
    call = getattr(model.fit(X, np.arange(60) // (2 if d == 2 else 20)), method)
    whole = call(rows)
    assert peak_bytes(lambda: np.testing.assert_allclose(call(rows), whole, atol=1e-9), 16 * MIB) < 48 * MIB


def test_an_overlap_is_still_proven_within_the_budget():
    X = np.random.default_rng(0).normal(size=(40_000, 20))
    with limits(memory=4 * MIB), pytest.raises(NotSeparableError):
        solve(HardMargin(X, np.arange(40_000) % 2))


def test_the_budget_reaches_our_threads_and_no_others():
    seen, barrier = [], threading.Barrier(2, timeout=30)
    with limits(memory=MIB, threads=2):
        resources.share(lambda job: (barrier.wait(), seen.append(resources.memory_budget())), range(2))
        other = threading.Thread(target=lambda: seen.append(resources.memory_budget()))
        other.start()
        other.join()
    assert seen == [MIB, MIB, resources.memory_budget()]


@pytest.mark.parametrize("kernel", [Linear(), RBF(1)], ids=repr)
def test_four_sparse_rows_with_a_large_index_keep_to_the_budget(kernel):
    """One vector of 2²² is allowed for, as w."""
    X = sparse.csr_array(([1.0, 1, 1, 2, 3], ([0, 0, 1, 2, 3], [0, 2**22 - 1, 1, 0, 1])), shape=(4, 2**22))
    assert peak_bytes(lambda: solve(SoftMargin(X, [1, 0, 1, 0], kernel=kernel)), 16 * MIB) < 48 * MIB


@pytest.mark.parametrize("budget", [8, 16, 32])
def test_l1_on_wide_rows_keeps_to_the_budget(budget):
    X = np.random.default_rng(0).normal(size=(60, 6000))
    problem = SoftMargin(X, X[:, 0] > 0, l1=0.5)
    assert peak_bytes(lambda: solve(problem, max_iter=3), budget * MIB) < budget * MIB
