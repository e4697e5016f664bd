import inspect
import threading
import time

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.utils.estimator_checks import parametrize_with_checks

from svmqp import estimators, limits
from svmqp.estimators import LinearSVC, LinearSVR
from svmqp.io import load_model, save_model
from svmqp.resources import side_by_side
from svmqp.solvers.control import Control

RANDOM = np.random.default_rng(0)
CODES = np.arange(120) % 3
X = RANDOM.normal(size=(120, 4)) + np.eye(4)[CODES] + 0.5
TARGETS, WEIGHTS = X @ [1, 2, 0, -1] + 3 + RANDOM.normal(size=120), RANDOM.integers(0, 3, 120)
TIGHT = {"tol": 1e-10, "max_iter": 10**6, "random_state": 0}


@parametrize_with_checks([LinearSVC(), LinearSVR()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["LinearSVC", "LinearSVR"])
def test_parameters_are_scikit_learns(name):
    ours, theirs = (inspect.signature(getattr(module, name)).parameters for module in (estimators, svm))
    assert {key for key in theirs if ours[key] != theirs[key].replace(annotation=ours[key].annotation)} == {"tol"}


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"loss": "hinge", "C": 0.3, "intercept_scaling": 3},
        {"fit_intercept": False},
        {"class_weight": {"a": 3, "b": 0.5}},
        {"class_weight": "balanced"},
    ],
)
def test_the_classifier_solves_liblinears_problem(settings, k, tmp_path):
    y = np.array(["a", "b", "c"])[np.minimum(CODES, k - 1)]
    ours, theirs = LinearSVC(**settings).fit(X, y, WEIGHTS), svm.LinearSVC(**settings, **TIGHT).fit(X, y, WEIGHTS)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert np.shape(ours.intercept_) == np.shape(theirs.intercept_)
    for solution, w in zip(ours.solutions_, ours.coef_, strict=True):
        assert solution.status == "optimal" and solution.partition.exact and list(solution.w[:4]) == list(w)
    save_model(ours, tmp_path / "m.svmqp")
    assert list(load_model(tmp_path / "m.svmqp").predict(X)) == list(ours.predict(X)) == list(theirs.predict(X))


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
@pytest.mark.parametrize("settings", [{}, {"epsilon": 0.5, "C": 0.2, "intercept_scaling": 2}, {"fit_intercept": False}])
def test_the_regression_solves_liblinears_problem(loss, settings):
    rows = sparse.csr_array(X)
    ours = LinearSVR(loss=loss, **settings).fit(rows, TARGETS, WEIGHTS)
    theirs = svm.LinearSVR(loss=loss, **settings, **TIGHT).fit(X, TARGETS, WEIGHTS)
    np.testing.assert_allclose(ours.predict(rows), theirs.predict(X), atol=1e-4)
    np.testing.assert_allclose(ours.predictor_.predict(X), ours.predict(X))
    assert ours.coef_.shape == (4,) and [solution.status for solution in ours.solutions_] == ["optimal"]


def test_large_classes_side_by_side_are_certified_and_repeat():
    rows = np.random.default_rng(1).normal(size=(6000, 20))
    y = (rows[:, :4] + RANDOM.normal(size=(6000, 4))).argmax(axis=1)
    with limits(threads=3):
        together = LinearSVC().fit(rows, y)
    with limits(threads=1):
        np.testing.assert_allclose(LinearSVC().fit(rows, y).coef_, together.coef_, atol=1e-10)
    assert [solution.status for solution in together.solutions_] == ["optimal"] * 4
    np.testing.assert_allclose(together.coef_, svm.LinearSVC(**TIGHT).fit(rows, y).coef_, atol=1e-4)


def test_an_error_in_one_job_ends_the_time_of_the_others():
    running = threading.Event()

    def work(place):
        if place == 0:
            running.wait(10)
            raise KeyboardInterrupt
        running.set()
        control = Control(time_limit=20)
        while control.time_left():
            time.sleep(0.001)
        ended.append(control._deadline._end > time.perf_counter())

    ended = []
    with pytest.raises(KeyboardInterrupt):
        side_by_side(work, 2, 2)
    assert ended == [True] and Control().time_left()
