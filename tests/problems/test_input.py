import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from svmqp import (
    RBF,
    Custom,
    EpsilonRegression,
    InvalidProblemError,
    Linear,
    NuMargin,
    OneClass,
    Polynomial,
    Precomputed,
    SoftMargin,
    solve,
)

X = np.array([[0, 0], [1, 3], [2, 1], [3, 4], [4, 1], [0, 2]])
y = np.array([-1, 1, -1, 1, -1, 1])


def spoiled(value):
    rows = X.astype(float)
    rows[3, 1] = value
    return rows


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: SoftMargin(spoiled(np.nan), y), "NaN.*row 3, column 1"),
        (lambda: SoftMargin(sparse.csc_matrix(spoiled(np.inf)), y), "infinity at row 3, column 1"),
        (lambda: SoftMargin(pd.DataFrame(spoiled(np.nan), columns=["a", "b"]), y), "row 3, column 1 .'b'."),
        (lambda: SoftMargin(pd.DataFrame({"a": list("uvwxyz")}), y), "'u' at row 0.*not a number"),
        (lambda: SoftMargin(np.empty((0, 2)), []), "no rows"),
        (lambda: SoftMargin(X[:, 0], y), "2-D"),
        (lambda: SoftMargin(X, np.ones(6)), "only one class"),
        (lambda: SoftMargin(X, [0, 1, 2] * 2), "3 classes"),
        (lambda: SoftMargin(X, y[:5]), "length 5, but X has 6"),
        (lambda: SoftMargin(X, [0, 1, np.nan] * 2), "label.*row 2"),
        (lambda: SoftMargin(X, y, C=0), "C must be a positive"),
        (lambda: SoftMargin(X, y, C=np.nan), "C must be a positive"),
        (lambda: SoftMargin(X, y, weights=[1, 1, -1, 1, 1, 1]), "negative.*row 2"),
        (lambda: SoftMargin(X, y, weights=y > 0), "zero for all of class -1"),
        (lambda: SoftMargin(X, y, loss="log"), "loss"),
        (lambda: SoftMargin(X, y, kernel="rbf"), "kernel must be"),
        (lambda: SoftMargin(-np.eye(6), y, kernel=Precomputed()), "not positive semidefinite"),
        (lambda: SoftMargin(np.tri(6), y, kernel=Precomputed()), "not symmetric"),
        (lambda: SoftMargin(X, y, kernel=Precomputed()), "square"),
        (lambda: SoftMargin(X, y, kernel=lambda A, B: np.tanh(A @ B.T - 3)), "not positive semidefinite"),
        (lambda: SoftMargin(X, y, kernel=Polynomial(3, coef0=-5)), "not positive semidefinite"),
        (lambda: NuMargin(X, [0, 0, 0, 0, 1, 1], nu=0.9), "largest feasible nu is 0.666"),
        (lambda: OneClass(X, nu=1.5), "nu must be"),
        (lambda: EpsilonRegression(X, y, epsilon=-1), "epsilon"),
        (lambda: SoftMargin(X, y).replace(gamma=1), "no setting gamma"),
        (lambda: solve(SoftMargin(X, y)).predict([[1, 2, 3]]), "3 columns.*2 features"),
    ],
)
def test_bad_input_is_named(make, cause):
    with pytest.raises(InvalidProblemError, match=cause):
        make()


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5)], ids=repr)
@pytest.mark.parametrize(
    "kind",
    [np.uint8, np.float16, np.ndarray.tolist, np.asfortranarray, pd.DataFrame, sparse.coo_matrix, sparse.csc_array],
)
def test_every_container_gives_the_same_model(kind, kernel):
    expected, found = (
        solve(SoftMargin(rows, y, kernel=kernel)) for rows in (X.astype(float), kind(X.astype(np.float32)))
    )
    np.testing.assert_allclose(
        found.decision_function(kind(X.astype(np.float32))), expected.decision_values, atol=1e-12
    )


@pytest.mark.parametrize("classes", [("no", "yes"), (False, True), (2, 7), (-0.5, 0.25)])
def test_any_two_labels_come_back(classes):
    labels = [classes[int(sign > 0)] for sign in y]
    solution = solve(SoftMargin(X, labels, C=100))
    assert (solution.classes.tolist(), solution.predict(X).tolist()) == (list(classes), labels)


def test_columns_are_matched_by_name():
    frame = pd.DataFrame(X, columns=["a", "b"])
    solution = solve(SoftMargin(frame, y))
    np.testing.assert_array_equal(solution.decision_function(frame[["b", "a"]]), solution.decision_function(X))


def test_a_problem_is_frozen_and_keeps_its_own_rows():
    rows = X.astype(float)
    problem = SoftMargin(rows, y)
    rows[:] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        problem.C = 2
    assert (problem.replace(C=2).C, problem.C) == (2, 1)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(problem)).X, X)


def test_a_function_and_its_matrix_are_the_kernel():
    kernel = RBF(0.5)
    expected = solve(SoftMargin(X, y, kernel=kernel)).decision_function(X + 0.5)
    called = solve(SoftMargin(X, y, kernel=lambda A, B: kernel(A, B)))
    stored = solve(SoftMargin(kernel(X, X), y, kernel=Precomputed()))
    np.testing.assert_allclose(called.decision_function(X + 0.5), expected, atol=1e-12)
    np.testing.assert_allclose(stored.decision_function(kernel(X + 0.5, X)), expected, atol=1e-12)


def test_assume_psd_skips_the_check():
    assert SoftMargin(X, y, kernel=Custom(lambda A, B: -A @ B.T, assume_psd=True)).kernel.assume_psd
