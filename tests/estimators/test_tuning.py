"""SVCCV against a grid search that solves every cell from scratch."""

import numpy as np
import pytest
from distributed import Client
from joblib import parallel_config
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneOut, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svmqp import InvalidProblemError, NotCertifiedWarning
from svmqp.estimators import SVC, SVCCV, SVR, SVRCV
from tests.data import breast_cancer, standardized

RAW, GRAPE = load_wine(return_X_y=True)
WINE = standardized(RAW)
CS, GAMMAS = [0.1, 1.0, 30.0], [0.01, 0.3]


@pytest.mark.parametrize(
    ("data", "scoring", "class_weight"),
    [(breast_cancer(), None, None), (breast_cancer(), "roc_auc", None), ((WINE, GRAPE), "f1_macro", {2: 3})],
)
def test_the_same_results_as_a_grid_search(data, scoring, class_weight):
    ours = SVCCV(Cs=CS, gammas=GAMMAS, cv=3, scoring=scoring, class_weight=class_weight).fit(*data)
    peer = svm.SVC(tol=1e-8, class_weight=class_weight)
    theirs = GridSearchCV(peer, {"C": CS, "gamma": GAMMAS}, cv=3, scoring=scoring).fit(*data)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key in ("split0_test_score", "mean_test_score", "std_test_score", "rank_test_score"):
        np.testing.assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=1e-12)
    assert ours.best_params_ == theirs.best_params_ == {"C": ours.C_, "gamma": ours.gamma_}
    assert ours.scores_.shape == (2, 3, 3)
    refit = SVC(class_weight=class_weight, **ours.best_params_).fit(*data)
    np.testing.assert_array_equal(ours.decision_function(data[0]), refit.decision_function(data[0]))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_scaling_is_fitted_inside_each_fold(form):
    X = RAW.copy()
    X[0, :7] *= 1000  # scaled with this row, seven features would vanish from the fold that holds it out
    ours = SVCCV(Cs=CS, gammas=GAMMAS, cv=3, standardize=True).fit(form(X), GRAPE)
    pipeline = make_pipeline(StandardScaler(), svm.SVC(tol=1e-8))
    theirs = GridSearchCV(pipeline, {"svc__C": CS, "svc__gamma": GAMMAS}, cv=3).fit(X, GRAPE)
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


def test_groups_a_precomputed_kernel_and_a_fold_that_lacks_a_class():
    settings, groups = {"Cs": CS, "cv": GroupKFold(3)}, np.where(GRAPE == 0, 0, np.arange(len(GRAPE)) % 3)
    theirs = GridSearchCV(svm.SVC(kernel="linear", tol=1e-8), {"C": CS}, cv=GroupKFold(3)).fit(
        WINE, GRAPE, groups=groups
    )
    for kernel, X in (("linear", WINE), ("precomputed", WINE @ WINE.T)):
        ours = SVCCV(kernel=kernel, **settings).fit(X, GRAPE, groups=groups)
        np.testing.assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
        assert ours.gamma_ is None


def test_counts_give_a_grid_around_the_scale_of_the_data():
    tuned = SVCCV(Cs=2, gammas=3, cv=2).fit(10 * WINE, GRAPE == 0)
    np.testing.assert_allclose(tuned.Cs_, [0.01, 1000])
    np.testing.assert_allclose(tuned.gammas_, np.array([0.1, 1, 10]) / 1300)


def test_a_dask_cluster_gives_the_same_scores(capsys):
    search = SVCCV(Cs=CS, gammas=GAMMAS, cv=2, random_state=0, verbose=True)
    local = search.fit(WINE, GRAPE).scores_
    assert "100%" in capsys.readouterr().err
    cluster = {"processes": False, "n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with Client(**cluster) as client, parallel_config(backend="dask"):
        np.testing.assert_array_equal(search.set_params(n_jobs=-1).fit(WINE, GRAPE).scores_, local)
        assert sum(worker.state.executed_count for worker in client.cluster.workers.values()) > 0


def test_uncertified_folds_are_reported():
    with pytest.warns(NotCertifiedWarning) as caught:
        tuned = SVCCV(Cs=[1.0], gammas=1, cv=2, time_limit=1e-9, backend="scipy").fit(*breast_cancer())
    assert "2 of 2 fits on the folds" in str(caught[0].message)
    assert tuned.cv_results_["max_gap"][0] > 1e-3


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"Cs": []}, "Cs is empty"),
        ({"Cs": 0}, "positive count"),
        ({"Cs": [1, -1]}, "each of Cs"),
        ({"gammas": [0.0]}, "each of gammas"),
        ({"cv": 1}, "cv cannot split"),
        ({"cv": 500}, "cv cannot split"),
        ({"cv": [(np.arange(50), np.arange(50, 100))]}, "fold 1.*only one class"),
        ({"scoring": "best"}, "scoring"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(InvalidProblemError, match=cause):
        SVCCV(**settings).fit(WINE, GRAPE)


def test_the_refit_has_probabilities_and_the_folds_none_unasked():
    rows, labels = np.arange(30.0)[:, None], np.arange(30) % 7 > 2
    search = SVCCV(Cs=[2], gammas=[1], cv=3, probability=True, random_state=0).fit(rows, labels)
    alone = SVC(C=2, gamma=1, probability=True, random_state=0).fit(rows, labels)
    np.testing.assert_allclose(search.predict_proba(rows), alone.predict_proba(rows))
    with pytest.raises(ValueError, match="needs probabilities"):
        SVCCV(Cs=1, gammas=1, scoring="neg_log_loss").fit(rows, labels)
    with pytest.raises(ValueError, match="LeaveOneGroupOut"):
        SVCCV(cv="loo").fit(rows, labels, groups=np.arange(30) // 2)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_log_loss_is_that_of_a_calibrated_fit_on_each_fold(classes):
    rows, labels, folds = WINE / WINE.std(axis=0), GRAPE % classes, StratifiedKFold(3)
    settings = {"probability": True, "random_state": 0}
    search = SVCCV(Cs=[0.05, 3], gammas=[0.05], cv=folds, scoring="neg_log_loss", **settings).fit(rows, labels)
    grid = GridSearchCV(SVC(gamma=0.05, **settings), {"C": [0.05, 3]}, cv=folds, scoring="neg_log_loss")
    expected = grid.fit(rows, labels).cv_results_["mean_test_score"]
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], expected, rtol=0.1)
    assert grid.best_params_["C"] == search.C_


@pytest.mark.parametrize("cv", [3, "loo"])
def test_a_regression_is_tuned_as_by_a_grid_search(cv):
    rows, target = WINE[::4, 1:6] / WINE[:, 1:6].std(axis=0), WINE[::4, 0]
    search = SVRCV(Cs=[0.1, 10], gammas=[0.02, 0.5], cv=cv, scoring="neg_mean_absolute_error").fit(rows, target)
    folds, cells = LeaveOneOut() if cv == "loo" else cv, {"C": [0.1, 10], "gamma": [0.02, 0.5]}
    grid = GridSearchCV(SVR(), cells, cv=folds, scoring="neg_mean_absolute_error").fit(rows, target)
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], grid.cv_results_["mean_test_score"], rtol=1e-6)
    np.testing.assert_allclose(search.predict(rows), grid.predict(rows), rtol=1e-9)
