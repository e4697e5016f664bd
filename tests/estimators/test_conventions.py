"""The estimators inside scikit-learn's own checks and tools."""

import dataclasses
import gc
import inspect
import pickle
import weakref

import numpy as np
import pytest
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from svmqp import estimators
from svmqp.estimators import SVC, SVCCV, SVR, SVRCV, NuSVC, NuSVR, OneClassSVM, QuantileSVR
from tests.data import breast_cancer


def expected_failures(estimator):
    reason = "a ν-margin gives both classes the same total of α, whatever their weights. scikit-learn's fails it too."
    return {"check_class_weight_classifiers": reason} if isinstance(estimator, NuSVC) else {}


@parametrize_with_checks(
    [
        SVC(),
        NuSVC(),
        SVR(),
        NuSVR(),
        QuantileSVR(),
        OneClassSVM(),
        SVCCV(Cs=[10], gammas=1, cv=2),
        SVRCV(Cs=[10], gammas=1, cv=2),
    ],
    expected_failed_checks=expected_failures,
)
@pytest.mark.filterwarnings("ignore:nu=0.5 is infeasible")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_parameters_and_defaults_are_scikit_learns(name):
    ours, theirs = (inspect.signature(getattr(module, name)).parameters for module in (estimators, svm))
    assert {key for key in theirs if ours[key].default != theirs[key].default} <= {"tol", "probability"}


def test_in_a_pipeline_in_a_grid_search():
    X, y = breast_cancer(standardize=False)
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), model), {"svc__C": [0.1, 10]}, cv=2).fit(X, y)
        for model in (SVC(), svm.SVC(tol=1e-8))
    )
    np.testing.assert_array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(X), theirs.predict(X))


def test_a_precomputed_kernel_is_cut_both_ways_in_cross_validation():
    X, y = breast_cancer()
    scores = cross_val_score(SVC(kernel="precomputed"), X @ X.T, y, cv=3)
    np.testing.assert_array_equal(scores, cross_val_score(SVC(kernel="linear"), X, y, cv=3))


def test_probabilities_come_from_calibration():
    X, y = breast_cancer()
    ours, theirs = (CalibratedClassifierCV(model, ensemble=False).fit(X, y) for model in (SVC(), svm.SVC(tol=1e-8)))
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
def test_the_training_matrix_is_not_kept(kernel):
    y = np.arange(400) % 2
    X = np.random.default_rng(0).normal(size=(400, 300)) * 0.01 ** np.minimum(np.arange(300), 1) + 8 * y[:, None]
    X = X @ X.T if kernel == "precomputed" else X
    estimator, size, alive = SVC(kernel=kernel).fit(X, y), X.nbytes, weakref.ref(X)
    del X
    gc.collect()
    assert alive() is None
    assert len(pickle.dumps(estimator)) < size / 2


def test_a_subclass_keeps_or_replaces_the_constructor():
    class Kept(SVC):
        note: str = "not a parameter"

    class Replaced(SVC):
        def __init__(self, C=2.0):
            super().__init__(C=C, kernel="linear")

    assert clone(Kept(C=3)).get_params() == SVC(C=3).get_params()
    assert repr(clone(Replaced(5))) == "Replaced(C=5)" and Replaced().kernel == "linear"


def test_an_estimator_is_not_known_by_its_parameters_alone():
    """Dask gives equal tokens to dataclasses with equal fields, and would take one fit for another."""
    assert not dataclasses.is_dataclass(SVC) and len({SVC(), SVC()}) == 2
