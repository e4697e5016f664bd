"""Novelty detection."""

from typing import Any, Self

from sklearn.base import OutlierMixin

from svmqp.arrays import Vector
from svmqp.estimators.base import SingleFit, with_init


@with_init
class OneClassSVM(OutlierMixin, SingleFit):
    """`sklearn.svm.OneClassSVM` with a certified `Solution` in `solutions_[0]`. It predicts 1 inside and −1 outside."""

    _problem = "one-class"

    nu: float = 0.5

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
