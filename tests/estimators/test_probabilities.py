import pickle

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

from svmqp import NotCertifiedWarning
from svmqp.estimators import SVC, NuSVC
from svmqp.io import load_model, save_model
from svmqp.results.models.probability import probabilities
from svmqp.training.calibration import stratified_folds
from svmqp.training.labels import Labels
from svmqp.training.sigmoids import PlattLoss


def sample(k, n=90):
    return make_classification(n, 6, n_informative=4, n_classes=k, n_clusters_per_class=1, flip_y=0.1, random_state=k)


def platt(values, is_positive, weights):
    positives, negatives = is_positive.sum(), (~is_positive).sum()
    t = np.where(is_positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))

    def loss(sigmoid):
        z = sigmoid[0] * values + sigmoid[1]
        return weights @ (t * np.logaddexp(0, z) + (1 - t) * np.logaddexp(0, -z))

    return minimize(loss, [0, 0], method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-12}).x


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("backend", ["auto", "native"])
@pytest.mark.parametrize(
    ("name", "settings"), [("SVC", {"kernel": "linear"}), ("SVC", {"class_weight": {0: 3}}), ("NuSVC", {"nu": 0.6})]
)
def test_each_sigmoid_goes_through_the_held_out_values_of_its_pair(name, settings, backend, k):
    """Both routes, against refits by scikit-learn on the same folds."""
    (X, y), settings = sample(k), settings | {"gamma": 0.1}
    X += 5
    ours = {"SVC": SVC, "NuSVC": NuSVC}[name](**settings, backend=backend, probability=True, random_state=1).fit(X, y)
    labels, folds = Labels.of(y), np.empty(len(y), int)
    folds[labels.order] = stratified_folds(labels, np.random.RandomState(1).randint(2**31 - 1))
    for place, pair in enumerate([(0, 1), (0, 2), (1, 2)][: len(ours.probA_)]):
        rows, values = np.isin(y, pair), np.empty(len(y))
        own = settings | {"class_weight": {0: 3} if 0 in pair and "class_weight" in settings else None}
        for fold in range(5):
            refit = getattr(svm, name)(**own, tol=1e-9).fit(X[rows & (folds != fold)], y[rows & (folds != fold)])
            values[folds == fold] = -refit.decision_function(X[folds == fold])
        expected = platt(values[rows], y[rows] == pair[0], np.ones(rows.sum()))
        assert [ours.probA_[place], ours.probB_[place]] == pytest.approx(expected, abs=2e-3)


def test_sigmoids_of_weighted_separable_and_constant_values():
    rng = np.random.default_rng(0)
    is_positive, weights = rng.random(90) < 0.4, rng.uniform(0.5, 2, 90)
    values = np.r_[rng.normal(is_positive[:30]), 1e6 * (is_positive[30:60] - 0.5), np.zeros(30)]
    A, B = PlattLoss(is_positive, weights, np.array([30, 30, 30])).minimiser(values)
    assert [A[0], B[0]] == pytest.approx(platt(values[:30], is_positive[:30], weights[:30]), abs=1e-5)
    assert [1e6 * A[1], B[1]] == pytest.approx(platt(values[30:60] / 1e6, is_positive[30:60], weights[30:60]), abs=1e-4)
    assert [A[2], B[2]] == pytest.approx([0, platt(values[60:], is_positive[60:], weights[60:])[1]], abs=1e-5)


def test_coupling_recovers_probabilities_from_their_ratios():
    p = np.random.default_rng(0).dirichlet(np.ones(5), 20)
    first, second = np.triu_indices(5, 1)
    sigmoids = np.array([[-1.0] * 10, [0.0] * 10])
    np.testing.assert_allclose(probabilities(np.log(p[:, first] / p[:, second]), sigmoids, 5), p, atol=3e-3)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("k", [2, 4])
def test_the_log_loss_is_that_of_calibrated_scikit_learn(k):
    X, y = sample(k, 1200)
    ours = SVC(probability=True, random_state=0).fit(X[:400], y[:400]).predict_proba(X[400:])
    theirs = CalibratedClassifierCV(svm.SVC(), ensemble=False).fit(X[:400], y[:400]).predict_proba(X[400:])
    np.testing.assert_allclose(ours.sum(axis=1), 1)
    assert log_loss(y[400:], ours) < 1.05 * log_loss(y[400:], theirs)


@pytest.mark.parametrize("k", [2, 3])
def test_they_repeat_and_are_stored(k, tmp_path):
    X, y = sample(k)
    first, again, other = (SVC(probability=True, random_state=seed).fit(X, y) for seed in (0, 0, 1))
    expected = first.predict_proba(X)
    assert np.array_equal(again.predict_proba(X), expected) and not np.allclose(other.predict_proba(X), expected)
    assert np.array_equal(pickle.loads(pickle.dumps(first)).predict_proba(X), expected)
    for name in ("m.svmqp", "m.model"):
        save_model(first, tmp_path / name)
        np.testing.assert_allclose(load_model(tmp_path / name).predict_proba(X), expected, atol=1e-10)
    assert CalibratedClassifierCV(first, cv=2).fit(X, y).predict_proba(X).shape == expected.shape


@pytest.mark.parametrize(
    "settings", [{}, {"backend": "native"}, {"kernel": "precomputed"}, {"n_jobs": 2, "form": "dual"}]
)
def test_tiny_classes_and_rows_of_no_weight(settings):
    from joblib import parallel_config

    (X, y), weights = sample(2, 30), np.r_[np.zeros(5), np.ones(25)]
    y[-3:] = [2, 3, 3]
    X = X @ X.T if "kernel" in settings else X
    with parallel_config("threading"):
        found = SVC(probability=True, random_state=0, **settings).fit(X, y, weights).predict_proba(X)
    assert found.shape == (30, 4) and (found > 0).all() and np.mean(found.argmax(axis=1) == y) > 0.6


def test_a_time_limit_reaches_the_folds_and_is_reported():
    with pytest.warns(NotCertifiedWarning) as caught:
        fitted = SVC(probability=True, time_limit=0).fit(*sample(3, 600))
    assert any("folds for probabilities" in str(warning.message) for warning in caught)
    assert np.isfinite(fitted.predict_proba(sample(3)[0])).all()


def test_they_are_offered_only_when_asked_for():
    fitted = SVC(probability="deprecated").fit(*sample(2))
    assert not hasattr(fitted, "predict_proba") and not len(fitted.probA_)
    with pytest.raises(NotFittedError, match="fitted with probability=False"):
        fitted.set_params(probability=True).predict_proba(sample(2)[0])
