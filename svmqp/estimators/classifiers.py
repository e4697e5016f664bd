"""Classifiers for two or more classes, one against one."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from svmqp.arrays import Array, Data, Vector
from svmqp.errors import InvalidProblemError
from svmqp.estimators.base import BaseSVM, SingleFit, with_init
from svmqp.estimators.labels import Labels


@with_init
class BaseClassifier(ClassifierMixin, BaseSVM):
    class_weight: Any = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    n_jobs: int | None = None
    random_state: Any = None

    def _validated(self, X: Any, y: Any, sample_weight: Any) -> tuple[Data, Any, Vector | None]:
        if getattr(self, "probability", False) not in (False, "deprecated"):
            raise InvalidProblemError(
                "probability=True is not supported. For probabilities use "
                f"sklearn.calibration.CalibratedClassifierCV({type(self).__name__}(), ensemble=False)."
            )
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise InvalidProblemError(
                f'decision_function_shape must be "ovr" or "ovo", not {self.decision_function_shape!r}.'
            )
        X, y, weights = super()._validated(X, y, sample_weight)
        check_classification_targets(y)
        return X, y, weights

    def _lay_out(self, X: Data, y: Any, weights: Vector | None) -> None:
        labels = Labels.of(y, weights, self.class_weight)
        codes = labels.codes[self.predictor_.model.support]
        self._lay_out_support(X, np.argsort(codes, kind="stable"))
        self.classes_, self.class_weight_ = labels.classes, labels.factors
        self.n_support_ = np.bincount(codes, minlength=len(self.classes_)).astype(np.int32)
        self.n_iter_ = np.array([solution.run.iterations or 0 for solution in self.solutions_])

    def decision_function(self, X: Any) -> Array:
        """f for two classes. For more, a column for each class ("ovr") or for each pair of classes ("ovo")."""
        if len(getattr(self, "classes_", ())) > 2 and self.decision_function_shape == "ovr":
            return self._applied(lambda model, rows: model.scores(rows), X)
        return self._values(X)

    def predict(self, X: Any) -> Array:
        """The class that wins most pairs. Of several the first, or with `break_ties` the one with the best values."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InvalidProblemError("break_ties must be False when decision_function_shape is 'ovo'.")
        if self.break_ties and len(getattr(self, "classes_", ())) > 2:
            return self._applied(lambda model, rows: model.predict(rows, break_ties=True), X)
        return super().predict(X)


@with_init
class SVC(SingleFit, BaseClassifier):
    """`sklearn.svm.SVC` with a certified `Solution` for each pair of classes, in `solutions_`.

    `tol` is the relative duality gap, and `C=inf` is the hard margin.
    """

    _problem = "c-svc"

    C: float = 1.0
    loss: str = "hinge"
    fit_intercept: bool = True
    probability: bool = False


@with_init
class NuSVC(SingleFit, BaseClassifier):
    """`sklearn.svm.NuSVC` with a certified `Solution` for each pair of classes, in `solutions_`.

    In each pair, at most the share `nu` of the rows is bound and at least that share are support vectors.
    """

    _problem = "nu-svc"

    nu: float = 0.5
    probability: bool = False
