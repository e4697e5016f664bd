"""Regression with a tube."""

from typing import Any

from sklearn.base import RegressorMixin

from svmqp.estimators.base import BaseSVM


class SVR(RegressorMixin, BaseSVM):
    """`sklearn.svm.SVR` with a certified `Solution` in `solutions_[0]`. `tol` is the relative duality gap."""

    _problem = "epsilon-svr"

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-6,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        fit_intercept: bool = True,
        backend: Any = "auto",
        form: str = "auto",
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self.C = C
        self.epsilon = epsilon
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.fit_intercept = fit_intercept
        self.backend = backend
        self.form = form
        self.time_limit = time_limit
        self.warm_start = warm_start

    def _parameters(self) -> dict[str, Any]:
        return {"C": self.C, "epsilon": self.epsilon, "intercept": self.fit_intercept}


class NuSVR(RegressorMixin, BaseSVM):
    """`sklearn.svm.NuSVR` with a certified `Solution` in `solutions_[0]`, whose `epsilon` is the fitted tube."""

    _problem = "nu-svr"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-6,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        backend: Any = "auto",
        form: str = "auto",
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.backend = backend
        self.form = form
        self.time_limit = time_limit
        self.warm_start = warm_start

    def _parameters(self) -> dict[str, Any]:
        return {"C": self.C, "nu": self.nu}
