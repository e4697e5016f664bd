"""Novelty detection."""

from typing import Any, Self

from sklearn.base import OutlierMixin

from svmqp.arrays import Vector
from svmqp.estimators.base import BaseSVM


class OneClassSVM(OutlierMixin, BaseSVM):
    """`sklearn.svm.OneClassSVM` with a certified `Solution` in `solutions_[0]`. It predicts 1 inside and −1 outside."""

    _problem = "one-class"

    def __init__(
        self,
        *,
        nu: float = 0.5,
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
        return {"nu": self.nu}

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Solve and certify; y is not used. A weight k equals k copies of the row."""
        super().fit(X, None, sample_weight)
        self.offset_ = -self.intercept_
        return self

    def decision_function(self, X: Any) -> Vector:
        """f, which is positive inside."""
        return self._values(X)

    def score_samples(self, X: Any) -> Vector:
        """f without its intercept."""
        return self.decision_function(X) + self.offset_
