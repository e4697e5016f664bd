"""Classifiers for two or more classes."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from svmqp.arrays import Array, Data, Vector
from svmqp.errors import InvalidProblemError
from svmqp.estimators.base import BaseSVM, SingleFit, with_init
from svmqp.problems.multiclass import KINDS
from svmqp.results.models.all_in_one import AllInOne
from svmqp.results.models.multiclass import pair_differences
from svmqp.training.fitting import Fit
from svmqp.training.spec import TrainingSpec


@with_init
class BaseClassifier(ClassifierMixin, BaseSVM):
    class_weight: Any = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    n_jobs: int | None = None
    random_state: Any = None

    def _validated(self, X: Any, y: Any, sample_weight: Any) -> tuple[Data, Any, Vector | None]:
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise InvalidProblemError(
                f'decision_function_shape must be "ovr" or "ovo", not {self.decision_function_shape!r}.'
            )
        X, y, weights = super()._validated(X, y, sample_weight)
        are_whole = y.dtype.kind in "iuf" and not (y % 1).any() and (largest := np.abs(y).max()) < 2**31
        has_few_classes = are_whole and (4 * int(largest) + 2 <= len(y) or 2 * len(np.unique(y)) <= len(y))
        if not has_few_classes:  # else it has nothing to say
            check_classification_targets(y)
        return X, y, weights

    def _lay_out(self, fit: Fit) -> None:
        labels = fit.labels
        assert labels is not None
        self.classes_, self.class_weight_ = labels.classes.copy(), labels.factors.copy()
        self.n_iter_ = fit.solved.iterations
        if isinstance(fit.model, AllInOne):
            self.intercept_ = np.zeros(len(self.classes_))
        self.n_support_ = np.bincount(labels.codes[fit.model.support], minlength=len(self.classes_)).astype(np.int32)

    def decision_function(self, X: Any) -> Array:
        """f for two classes, which is positive for the second. For more, a column for each class or each pair.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            The rows. For a precomputed kernel, their values against every training row.

        Returns
        -------
        array of shape (m,), (m, k) or (m, pairs)
            "ovr" gives each class's votes, plus less than 1/3 in size to order ties. "ovo" gives f of each pair,
            positive for its first class. With all classes in one problem they are each f_k, and their differences.
        """
        if isinstance(getattr(vars(self).get("predictor_"), "model", None), AllInOne):
            values = self._values(X)
            if len(self.classes_) == 2:
                return values[:, 1] - values[:, 0]
            return values if self.decision_function_shape == "ovr" else pair_differences(values)
        if len(getattr(self, "classes_", ())) > 2 and self.decision_function_shape == "ovr":
            return self._applied(lambda model, rows: model.scores(rows), X)
        return self._values(X)

    def predict(self, X: Any) -> Array:
        """The class that wins most pairs. Of several the first, or with `break_ties` the one with the best values.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            The rows. For a precomputed kernel, their values against every training row.

        Returns
        -------
        array of shape (m,)

        Raises
        ------
        InvalidProblemError
            If `break_ties` is set with "ovo".
        """
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InvalidProblemError("break_ties must be False when decision_function_shape is 'ovo'.")
        if self.break_ties and len(getattr(self, "classes_", ())) > 2:
            return self._applied(lambda model, rows: model._predict(rows, True), X)
        return super().predict(X)


def _asks_for_probabilities(estimator: Any) -> bool:
    """scikit-learn's own default is the word "deprecated", which reaches here with its `get_params`."""
    return estimator.probability not in (False, "deprecated")


def _offers_probabilities(estimator: Any) -> bool:
    if not _asks_for_probabilities(estimator):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class WithProbabilities(BaseClassifier):
    def _probability_seed(self) -> int | None:
        if self.probability not in (True, False, "deprecated"):
            raise InvalidProblemError(f"probability must be True or False, not {self.probability!r}.")
        return int(check_random_state(self.random_state).randint(2**31 - 1)) if _asks_for_probabilities(self) else None

    @available_if(_offers_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class. The likeliest is not always the one that `predict` gives.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            The rows. For a precomputed kernel, their values against every training row.

        Returns
        -------
        array of shape (m, k)
            In the order of `classes_`.
        """
        check_is_fitted(self, "predictor_")
        if self.predictor_.sigmoids is None:
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return self._applied(self.predictor_._probabilities, X)

    @available_if(_offers_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            The rows. For a precomputed kernel, their values against every training row.

        Returns
        -------
        array of shape (m, k)
        """
        return np.log(self.predict_proba(X))

    @property
    def probA_(self) -> Vector:
        return np.empty(0) if self.predictor_.sigmoids is None else self.predictor_.sigmoids[0].copy()

    @property
    def probB_(self) -> Vector:
        """scikit-learn's sigmoid for two classes is that of the first, in −f."""
        sign = -1 if len(self.classes_) == 2 else 1
        return np.empty(0) if self.predictor_.sigmoids is None else sign * self.predictor_.sigmoids[1]


@with_init
class SVC(SingleFit, WithProbabilities):
    """`sklearn.svm.SVC` with a certified `Solution` for each pair of classes.

    Parameters
    ----------
    C : float, default 1.0
        The price of a unit of slack, above 0. `inf` is the hard margin.
    loss : {"hinge", "squared_hinge"}, default "hinge"
        Whether the slack or its square is priced.
    fit_intercept : bool, default True
        False fixes b = 0.
    probability : bool, default False
        Offer `predict_proba`, from a sigmoid through each pair's values on five held-out folds.
    multi_class : {"ovo", "crammer_singer", "weston_watkins"}, default "ovo"
        The last two solve one `MulticlassMargin` in place of the pairs. It has no intercept and no probabilities, and
        gives `dual_coef_`, `intercept_` and `coef_` a row for each class.
    kernel : str, Kernel or callable, default "rbf"
        "rbf", "linear", "poly", "laplacian", "sigmoid" or "precomputed"; a kernel such as `RBF(0.5)`, which has its own
        parameters; or a function (A, B) -> matrix. The sigmoid has no certificate.
    degree : int, default 3
        Of "poly".
    gamma : float, "scale" or "auto", default "scale"
        Of "rbf", "poly", "laplacian" and "sigmoid". For d features "scale" is 1 / (d · X.var()), and "auto" is 1 / d.
    coef0 : float, default 0.0
        Of "poly" and "sigmoid".
    tol : float, default 1e-6
        The relative duality gap up to which a solution is `optimal`.
    max_iter : int, default -1
        In the backend's own iterations, for each pair of classes. −1 is no limit.
    time_limit : float, optional
        Seconds for the whole fit, after which the best point is kept.
    backend : str or Backend, default "auto"
        One of `svmqp.backends.backend_names()`, or an instance.
    form : {"auto", "primal", "dual"}, default "auto"
        The QP that the backend gets. "auto" is the dual if the backend takes it.
    warm_start : bool, default False
        Start from the last fit, if it had as many rows and classes.
    verbose : bool, default False
        Show progress on standard error.
    shrinking : bool, default True
        Accepted for scikit-learn's sake, and ignored.
    cache_size : float, default 200
        Accepted and ignored. `svmqp.limits` sets the memory.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows. "balanced" gives every class the same total.
    decision_function_shape : {"ovr", "ovo"}, default "ovr"
        With three or more classes, whether `decision_function` has a column for each class or for each pair.
    break_ties : bool, default False
        Give tied votes to the class with the best decision values, and not to the first. It needs "ovr".
    n_jobs : int, optional
        How many of joblib's workers share the pairs of classes that are not solved as one batch on all cores.
    random_state : int or RandomState, optional
        For the folds of `probability`.

    Attributes
    ----------
    solutions_ : list of Solution
        One for each pair of classes, with its certificate, in the order (0, 1), (0, 2), …, (1, 2), …. Its rows are
        those of the two classes, and its f is positive for the second.
    classes_ : array of shape (k,)
        The sorted labels, without those that have no weight.
    class_weight_ : array of shape (k,)
        The factor of each class.
    support_ : array of shape (n_support,)
        The numbers of the training rows that are support vectors, grouped by class.
    support_vectors_ : array or sparse matrix of shape (n_support, d)
        Those rows. Empty for a precomputed kernel.
    n_support_ : array of shape (k,)
        How many each class has.
    dual_coef_ : array or sparse matrix of shape (k − 1, n_support)
        Their signed coefficients, in scikit-learn's layout.
    intercept_ : array of shape (pairs,)
        b of each pair.
    coef_ : array or sparse matrix of shape (pairs, d)
        w of each pair, for a linear kernel only.
    probA_, probB_ : array of shape (pairs,)
        The sigmoids of `probability`, as scikit-learn has them. Empty without it.
    n_iter_ : array of shape (pairs,)
        The backend's iterations.
    fit_status_ : int
        1 if a solve stopped short of `tol`, and otherwise 0.
    predictor_ : svmqp.io.Predictor
        What `svmqp.io.save_model` writes.
    shape_fit_ : tuple of int
        That of the training X.
    n_features_in_ : int
        Its number of columns.
    feature_names_in_ : array of str
        Their names, if it had any.
    """

    _problem = "c-svc"

    C: float = 1.0
    loss: str = "hinge"
    fit_intercept: bool = True
    probability: bool = False
    multi_class: str = "ovo"

    def _spec(self, **changes: Any) -> TrainingSpec:
        spec, choices = super()._spec(**changes), ("ovo", *KINDS)
        if not isinstance(self.multi_class, str) or self.multi_class not in choices:
            raise InvalidProblemError(f"multi_class must be one of {', '.join(choices)}, not {self.multi_class!r}.")
        if self.multi_class == "ovo":
            return spec
        if self.loss != "hinge":
            raise InvalidProblemError(f'multi_class={self.multi_class!r} takes only loss="hinge", not {self.loss!r}.')
        return replace(spec, problem=KINDS[self.multi_class], parameters={"C": spec.parameters["C"]})


@with_init
class NuSVC(SingleFit, WithProbabilities):
    """`sklearn.svm.NuSVC` with a certified `Solution` for each pair of classes.

    Parameters
    ----------
    nu : float, default 0.5
        In (0, 1]. In each pair, at most this share of the rows is bound and at least this share are support vectors. A
        pair that cannot take it is solved at its own largest, with a warning. If none can, it is an error.
    probability : bool, default False
        Offer `predict_proba`, from a sigmoid through each pair's values on five held-out folds.
    kernel : str, Kernel or callable, default "rbf"
        "rbf", "linear", "poly", "laplacian", "sigmoid" or "precomputed"; a kernel such as `RBF(0.5)`, which has its own
        parameters; or a function (A, B) -> matrix. The sigmoid has no certificate.
    degree : int, default 3
        Of "poly".
    gamma : float, "scale" or "auto", default "scale"
        Of "rbf", "poly", "laplacian" and "sigmoid". For d features "scale" is 1 / (d · X.var()), and "auto" is 1 / d.
    coef0 : float, default 0.0
        Of "poly" and "sigmoid".
    tol : float, default 1e-6
        The relative duality gap up to which a solution is `optimal`.
    max_iter : int, default -1
        In the backend's own iterations, for each pair of classes. −1 is no limit.
    time_limit : float, optional
        Seconds for the whole fit, after which the best point is kept.
    backend : str or Backend, default "auto"
        One of `svmqp.backends.backend_names()`, or an instance.
    form : {"auto", "primal", "dual"}, default "auto"
        The QP that the backend gets. "auto" is the dual if the backend takes it.
    warm_start : bool, default False
        Start from the last fit, if it had as many rows and classes.
    verbose : bool, default False
        Show progress on standard error.
    shrinking : bool, default True
        Accepted for scikit-learn's sake, and ignored.
    cache_size : float, default 200
        Accepted and ignored. `svmqp.limits` sets the memory.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows. "balanced" gives every class the same total.
    decision_function_shape : {"ovr", "ovo"}, default "ovr"
        With three or more classes, whether `decision_function` has a column for each class or for each pair.
    break_ties : bool, default False
        Give tied votes to the class with the best decision values, and not to the first. It needs "ovr".
    n_jobs : int, optional
        How many of joblib's workers share the pairs of classes that are not solved as one batch on all cores.
    random_state : int or RandomState, optional
        For the folds of `probability`.

    Attributes
    ----------
    solutions_ : list of Solution
        One for each pair of classes, with its certificate, in the order (0, 1), (0, 2), …, (1, 2), …. Its rows are
        those of the two classes, and its f is positive for the second.
    classes_ : array of shape (k,)
        The sorted labels, without those that have no weight.
    class_weight_ : array of shape (k,)
        The factor of each class.
    support_ : array of shape (n_support,)
        The numbers of the training rows that are support vectors, grouped by class.
    support_vectors_ : array or sparse matrix of shape (n_support, d)
        Those rows. Empty for a precomputed kernel.
    n_support_ : array of shape (k,)
        How many each class has.
    dual_coef_ : array or sparse matrix of shape (k − 1, n_support)
        Their signed coefficients, in scikit-learn's layout.
    intercept_ : array of shape (pairs,)
        b of each pair.
    coef_ : array or sparse matrix of shape (pairs, d)
        w of each pair, for a linear kernel only.
    probA_, probB_ : array of shape (pairs,)
        The sigmoids of `probability`, as scikit-learn has them. Empty without it.
    n_iter_ : array of shape (pairs,)
        The backend's iterations.
    fit_status_ : int
        1 if a solve stopped short of `tol`, and otherwise 0.
    predictor_ : svmqp.io.Predictor
        What `svmqp.io.save_model` writes.
    shape_fit_ : tuple of int
        That of the training X.
    n_features_in_ : int
        Its number of columns.
    feature_names_in_ : array of str
        Their names, if it had any.
    """

    _problem = "nu-svc"

    nu: float = 0.5
    probability: bool = False
