"""Classifiers for two or more classes, one against one."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from svmqp.arrays import Array, Data, Vector
from svmqp.errors import InvalidProblemError
from svmqp.estimators.base import BaseSVM
from svmqp.estimators.labels import Labels


class BaseClassifier(ClassifierMixin, BaseSVM):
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


class SVC(BaseClassifier):
    """`sklearn.svm.SVC` with a certified `Solution` for each pair of classes, in `solutions_`.

    `tol` is the relative duality gap, and `C=inf` is the hard margin.
    """

    _problem = "c-svc"

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-6,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        loss: str = "hinge",
        fit_intercept: bool = True,
        backend: Any = "auto",
        form: str = "auto",
        time_limit: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.backend = backend
        self.form = form
        self.time_limit = time_limit
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def _parameters(self) -> dict[str, Any]:
        return {"C": self.C, "loss": self.loss, "intercept": self.fit_intercept}


class NuSVC(BaseClassifier):
    """`sklearn.svm.NuSVC` with a certified `Solution` for each pair of classes, in `solutions_`.

    In each pair, at most the share `nu` of the rows is bound and at least that share are support vectors.
    """

    _problem = "nu-svc"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-6,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        backend: Any = "auto",
        form: str = "auto",
        time_limit: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.backend = backend
        self.form = form
        self.time_limit = time_limit
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def _parameters(self) -> dict[str, Any]:
        return {"nu": self.nu}
