"""Regression with a tube."""

from sklearn.base import RegressorMixin

from svmqp.estimators.base import SingleFit, with_init


@with_init
class SVR(RegressorMixin, SingleFit):
    """`sklearn.svm.SVR` with a certified `Solution` in `solutions_[0]`. `tol` is the relative duality gap."""

    _problem = "epsilon-svr"

    C: float = 1.0
    epsilon: float = 0.1
    fit_intercept: bool = True


@with_init
class NuSVR(RegressorMixin, SingleFit):
    """`sklearn.svm.NuSVR` with a certified `Solution` in `solutions_[0]`, whose `epsilon` is the fitted tube."""

    _problem = "nu-svr"

    nu: float = 0.5
    C: float = 1.0
