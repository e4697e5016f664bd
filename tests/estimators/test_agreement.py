"""The same answers as scikit-learn, in the same layout."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_wine
from sklearn.metrics.pairwise import laplacian_kernel

from svmqp import estimators
from svmqp.arrays import dense
from tests.data import public, standardized

WINE, GRAPE = load_wine(return_X_y=True)
ORDER = np.random.default_rng(0).permutation(len(GRAPE))
WINE, GRAPE = standardized(WINE)[ORDER], np.array(["c", "a", "b"])[GRAPE[ORDER]]
CLOSE = {"rtol": 0, "atol": 1e-4}  # scikit-learn keeps its kernel values in float32


def both(name, X, y, weights=None, **settings):
    ours = getattr(estimators, name)(**settings).fit(X, y, sample_weight=weights)
    assert {solution.status for solution in ours.solutions_} == {"optimal"}
    assert max(solution.run.certificate.gap for solution in ours.solutions_) <= 1e-6  # before polishing
    return ours, getattr(svm, name)(tol=1e-8, **settings).fit(X, y, sample_weight=weights)


def values(estimator, X):
    return getattr(estimator, "decision_function", estimator.predict)(X)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize(
    ("name", "y", "settings"),
    [
        ("SVC", GRAPE == "a", {"class_weight": "balanced"}),
        ("SVC", GRAPE, {"C": 0.3, "class_weight": {"a": 2}}),
        ("SVC", GRAPE, {"decision_function_shape": "ovo"}),
        ("NuSVC", GRAPE, {"nu": 0.3}),
        ("SVR", WINE[:, 0] * WINE[:, 1], {"C": 0.1}),
        ("NuSVR", WINE[:, 0] * WINE[:, 1], {"C": 0.1}),
    ],
)
def test_fitted_attributes(name, y, settings, kernel, form):
    X = form(WINE)
    ours, theirs = both(name, X, y, kernel=kernel, **settings)
    for attribute in ("support_", "n_support_", "shape_fit_", "fit_status_", "classes_", "class_weight_"):
        np.testing.assert_array_equal(getattr(ours, attribute, None), getattr(theirs, attribute, None), attribute)
    for attribute in ("support_vectors_", "dual_coef_", "intercept_", *["coef_"] * (kernel == "linear")):
        mine, wanted = getattr(ours, attribute), getattr(theirs, attribute)
        assert (sparse.issparse(mine), mine.shape) == (sparse.issparse(wanted), wanted.shape)
        np.testing.assert_allclose(dense(mine), dense(wanted), err_msg=attribute, **CLOSE)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    assert hasattr(ours, "coef_") == (kernel == "linear")
    np.testing.assert_allclose(values(ours, X), values(theirs, X), **CLOSE)


def test_one_class_attributes():
    ours, theirs = both("OneClassSVM", WINE, None, nu=0.3)
    np.testing.assert_array_equal(ours.support_, theirs.support_)
    for attribute in ("dual_coef_", "intercept_", "offset_", "n_support_"):
        np.testing.assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), strict=True, **CLOSE)
    np.testing.assert_allclose(ours.score_samples(WINE), theirs.score_samples(WINE), **CLOSE)


@pytest.mark.parametrize("y", [GRAPE, GRAPE == "a"])
@pytest.mark.parametrize("kernel", ["precomputed", laplacian_kernel])
def test_precomputed_and_callable_kernels(kernel, y):
    train, test = WINE[:120], WINE[120:]
    if kernel == "precomputed":
        train, test = laplacian_kernel(train), laplacian_kernel(test, train)
    ours, theirs = both("SVC", train, y[:120], np.linspace(0.5, 2, 120), kernel=kernel)
    np.testing.assert_array_equal(ours.support_, theirs.support_)
    np.testing.assert_allclose(ours.decision_function(test), theirs.decision_function(test), **CLOSE)


def test_a_kernel_on_strings():
    def shared_letters(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A])

    words = ["margin", "marginal", "grain", "vector", "covet", "sector", "hull", "lush", "full"]
    ours, theirs = both("SVC", words, np.arange(9) // 3, kernel=shared_letters)
    new = ["ring", "vote", "hush"]
    np.testing.assert_allclose(ours.decision_function(new), theirs.decision_function(new), **CLOSE)


def test_ties_go_to_the_first_class_unless_they_are_broken():
    X, y = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 4
    new = np.random.default_rng(1).normal(size=(500, 2))
    answers = []
    for break_ties in (False, True):
        ours, theirs = both("SVC", X, y, C=10, break_ties=break_ties)
        answers.append(ours.predict(new))
        np.testing.assert_array_equal(answers[-1], theirs.predict(new))
    assert (answers[0] != answers[1]).any()


@pytest.mark.parametrize(
    ("data", "name"),
    [("heart_scale", name) for name in ("SVC", "NuSVC", "OneClassSVM")]
    + [(data, name) for data in ("housing_scale", "abalone_scale") for name in ("SVR", "NuSVR")],
)
def test_decision_values_on_public_data(data, name):
    X, y = public(data)
    ours, theirs = both(name, X.toarray(), y)
    rows = X[:500].toarray()
    np.testing.assert_allclose(values(ours, rows), values(theirs, rows), **CLOSE)


@pytest.mark.parametrize("data", ["dna.scale", "satimage.scale", "pendigits"])
def test_predictions_on_public_data(data):
    X, y = public(data)
    test = public(f"{data}.t", n_features=X.shape[1])[0].toarray()
    ours, theirs = both("SVC", X.toarray(), y)
    assert np.mean(ours.predict(test) == theirs.predict(test)) >= 0.999
