"""An estimator gives its problem, and stands in for a solution."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError

from svmqp import InvalidProblemError, leave_one_out, plot, solve, verify
from svmqp.estimators import SVC, SVCCV, SVR, SVRCV, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, QuantileSVR

RANDOM = np.random.default_rng(0)
CODES = np.arange(45) % 3
X = (RANDOM.normal(size=(45, 2)) + np.eye(3, 2)[CODES] * 2) * [1, 3] + 4
WEIGHTS = 1.0 + np.arange(45) % 4
ESTIMATORS = [
    SVC(C=3, class_weight="balanced"),
    NuSVC(nu=0.6),
    SVCCV(Cs=[0.5, 2], gammas=2, cv=3, standardize=True),
    LinearSVC(intercept_scaling=4, class_weight={0: 2}),
    LinearSVC(loss="hinge", fit_intercept=False),
    OneClassSVM(nu=0.3),
    SVR(kernel="linear"),
    NuSVR(),
    QuantileSVR(quantile=0.7),
    SVRCV(Cs=[0.5, 2], gammas=2, cv=3),
    LinearSVR(loss="squared_epsilon_insensitive"),
]


def fitted(estimator, classes):
    y = X[:, 0] ** 2 / 9 if is_regressor(estimator) else CODES % classes
    return clone(estimator).fit(X, y, sample_weight=WEIGHTS), y


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_its_problems_are_those_that_it_solved(estimator, classes):
    model, y = fitted(estimator, classes)
    problems = model.problem(X, y, WEIGHTS)
    assert isinstance(problems, list) == (len(model.solutions_) > 1)
    for problem, solution in zip(problems if isinstance(problems, list) else [problems], model.solutions_, strict=True):
        assert solve(problem).objective == pytest.approx(solution.objective, rel=1e-9)
        assert verify(problem, model).holds


def test_asking_for_a_problem_changes_nothing_and_needs_no_fit():
    model, rows = SVC(), X.copy()
    problem = model.problem(rows, CODES == 0)
    rows[:] = 0
    assert vars(model) == vars(SVC()) and np.array_equal(problem.X, X) and rows.flags.writeable
    assert len(leave_one_out(pickle.loads(pickle.dumps(problem)))) == len(X)
    with pytest.raises(NotFittedError):
        SVCCV().problem(X, CODES)


def test_verify_grades_the_coefficients_that_a_linear_estimator_has_now():
    model = LinearSVC().fit(X, CODES == 0)
    model.coef_ = model.coef_ * 1.1
    assert not verify(model.problem(X, CODES == 0), model).holds


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_the_pictures_take_an_estimator(estimator):
    (model, y), (left, right) = fitted(estimator, 2), Figure().subplots(1, 2)
    if isinstance(model, LinearSVR):  # whose squared loss has two terms for each row
        model.set_params(loss="epsilon_insensitive").fit(X, y)
    for ax in (plot.boundary(model, X, y, ax=left), plot.multipliers(model, y, ax=right)):
        assert sum(len(line.get_xdata()) for line in ax.lines if line.get_gid()) == len(X)
    if not is_regressor(model):
        boundary = left.collections[1].get_paths()[0].vertices
        assert np.abs(model.decision_function(boundary)).max() < 0.02 * np.ptp(model.decision_function(X))


def test_a_picture_of_three_classes_says_what_to_pass():
    with pytest.raises(InvalidProblemError, match=r"3 classes.*one of its solutions_"):
        plot.multipliers(SVC().fit(X, CODES), CODES)


def test_a_subclass_may_leave_parameters_at_their_defaults():
    class Plain(SVC):
        def __init__(self, C=1.0):
            self.C = C

    np.testing.assert_array_equal(Plain(3).fit(X, CODES).dual_coef_, SVC(C=3).fit(X, CODES).dual_coef_)
