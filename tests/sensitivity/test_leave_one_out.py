import numpy as np
import pytest
from sklearn.model_selection import LeaveOneOut

import svmqp
from svmqp import RBF, NotCertifiedWarning, SoftMargin, leave_one_out, limits, solve
from svmqp.deadline import NEVER
from svmqp.estimators import SVCCV
from svmqp.sensitivity import leaving
from tests.sensitivity.kinds import PROBLEMS, TARGETS, X, Y

EVERY = PROBLEMS | {
    "squared hinge": SoftMargin(X, Y, loss="squared_hinge", kernel=RBF(1)),
    "huber": svmqp.HuberRegression(X, TARGETS, delta=0.3),
    "hard margin": svmqp.HardMargin(X, Y, kernel=RBF(2)),
    "a row with α = 0 ends b's interval": SoftMargin([[3], [4], [1], [0], [-2], [-5]], [1, 1, 0, 0, 0, 0], C=0.01),
}


def refits(problem):
    n, values = problem.X.shape[0], []
    for row in range(n):
        point = problem.kernel.traits.take(problem.X, [row], np.delete(np.arange(n), row))
        values.append(solve(problem.drop_rows(row)).decision_function(point)[0])
    return values


@pytest.mark.parametrize("name", EVERY)
def test_it_equals_n_refits_and_needs_none(name):
    found = leaving.LeftOut.of(EVERY[name], 1e-6, NEVER)
    np.testing.assert_allclose(found.values, refits(EVERY[name]), rtol=0, atol=1e-6)
    assert found.solves == 0


def test_rows_that_move_others_far_away_are_caught_and_solved(monkeypatch):
    monkeypatch.setattr(leaving, "NEIGHBOURS", (1,))
    found = leaving.LeftOut.of(PROBLEMS["rbf"], 1e-6, NEVER)
    np.testing.assert_allclose(found.values, refits(PROBLEMS["rbf"]), rtol=0, atol=1e-6)
    assert found.solves > 0


def test_limits():
    with limits(memory=3e4):
        np.testing.assert_allclose(leave_one_out(PROBLEMS["rbf"]), refits(PROBLEMS["rbf"]), rtol=0, atol=1e-6)
    with pytest.warns(NotCertifiedWarning, match="time ran out with 40 of 40"):
        assert np.isnan(leave_one_out(PROBLEMS["rbf"], time_limit=0)).all()


def test_refusals():
    with pytest.raises(svmqp.UnsupportedError, match="OneClass: nu"):
        leave_one_out(svmqp.OneClass(X))
    with pytest.raises(svmqp.InvalidProblemError, match="Row 3 is the only one of class True"):
        leave_one_out(SoftMargin(X, np.arange(40) == 3))


@pytest.mark.parametrize(
    "settings",
    [{}, {"class_weight": {0: 3}, "loss": "squared_hinge"}, {"standardize": True}, {"class_weight": "balanced"}],
)
def test_tuning_by_it_scores_as_n_folds_do(settings):
    rows, y = X[:24], np.digitize(TARGETS[:24], [-0.4, 0.4])
    quick, slow = (SVCCV(Cs=[0.3, 5], gammas=[1], cv=cv, **settings).fit(rows, y) for cv in ("loo", LeaveOneOut()))
    assert quick.scores_.shape == (1, 2, 1) and quick.best_params_ == slow.best_params_
    np.testing.assert_allclose(quick.cv_results_["mean_test_score"], slow.cv_results_["mean_test_score"])
