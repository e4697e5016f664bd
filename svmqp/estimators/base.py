"""What the estimators share: input as scikit-learn takes it, and fitted attributes as it lays them out."""

from collections.abc import Callable, Sequence
from dataclasses import make_dataclass, replace
from inspect import get_annotations
from numbers import Integral, Real
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from svmqp._stored import Stored
from svmqp.arrays import Array, Data, Index, Vector, dense, frozen
from svmqp.caching import cached_property
from svmqp.errors import InvalidProblemError, NotCertifiedWarning
from svmqp.estimators.callables import needs_original_input, rows_of, values_on_original
from svmqp.estimators.stating import FitInput, StatesProblems
from svmqp.kernels import Precomputed
from svmqp.kernels.functions import promises_of
from svmqp.kernels.registry import is_precomputed
from svmqp.problems.registry import REGRESSIONS, problem_parameters
from svmqp.resources import in_batches
from svmqp.results.models.all_in_one import AllInOne
from svmqp.results.models.multiclass import OneAgainstOne
from svmqp.results.solution import Solution
from svmqp.training.fitting import Fit, train
from svmqp.training.solver import Solver
from svmqp.training.spec import TrainingSpec
from svmqp.validation import as_weights, is_clean, require_unrounded

T = TypeVar("T")

DERIVED = "solutions_", "support_", "support_vectors_", "dual_coef_"  # made when first read, and not pickled
RENAMED = {"intercept": "fit_intercept"}  # the settings of a problem that scikit-learn has another name for


class NotCertifiedConvergenceWarning(NotCertifiedWarning, ConvergenceWarning):
    """An estimator's `NotCertifiedWarning`, which filters on scikit-learn's own warning also catch."""


class BaseSVM(StatesProblems, Stored, BaseEstimator):
    _problem: ClassVar[str]
    _solutions: Sequence[Solution]
    _objects: Any  # the support vectors as they were given, if the kernel needs them so; else None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        tags.input_tags.sparse = not is_precomputed(self.kernel)
        return tags

    def _solver(self, **more: Any) -> Solver:
        more |= {"n_jobs": getattr(self, "n_jobs", None), "progress": bool(self.verbose)}
        return Solver(
            self.backend, self.form, self.tol, self.time_limit, warning=NotCertifiedConvergenceWarning, **more
        )

    def _validated(self, X: Any, y: Any, sample_weight: Any) -> tuple[Data, Any, Vector | None]:
        settings = {"accept_sparse": False if is_precomputed(self.kernel) else "csr", "dtype": np.float64}
        is_taken = is_clean(X) and (isinstance(X, np.ndarray) or settings["accept_sparse"])
        if is_taken and (self._problem == "one-class" or _are_numbers(y, X.shape[0])):
            self.n_features_in_ = X.shape[1]  # scikit-learn's checks would take as long as a small fit
            self.__dict__.pop("feature_names_in_", None)
        elif self._problem == "one-class":
            X, y = training_data(self, X, "no_validation", **settings)
        else:
            X, y = training_data(self, X, y, y_numeric=self._problem in REGRESSIONS, **settings)
        if isinstance(sample_weight, Real):
            sample_weight = np.full(X.shape[0], sample_weight)
        return X, y, None if sample_weight is None else as_weights(sample_weight, X.shape[0])

    def _spec(self, **changes: Any) -> TrainingSpec:
        """From the estimator's parameters, but for these."""

        def given(name: str) -> Any:
            return changes[name] if name in changes else getattr(self, RENAMED.get(name, name))

        settings = {name: given(name) for name in problem_parameters(self._problem)}
        kernel = {name: given(name) for name in ("kernel", "gamma", "degree", "coef0")}
        standardize = getattr(self, "standardize", False)
        return TrainingSpec(self._problem, settings, standardize, **kernel, indefinite="stationary")

    def _stated(self, spec: TrainingSpec, X: Any, y: Any, sample_weight: Any) -> FitInput:
        """A kernel that needs X as it was given has its whole matrix computed."""
        if needs_original_input(self.kernel, X):
            X, spec = (
                values_on_original(self.kernel, X, X),
                replace(spec, kernel=Precomputed(**promises_of(self.kernel))),
            )
        return FitInput(spec, *self._validated(X, y, sample_weight))

    def _fit(self, stated: FitInput, solver: Solver, given: Any, **more: Any) -> Self:
        """`given` is X as it came."""
        (spec, X, y, weights), class_weight = stated, getattr(self, "class_weight", None)
        more |= {"weights": weights, "probability": self._probability_seed()}
        fit = train(spec, X, y, solver, class_weight=class_weight, **more)
        for name in DERIVED:
            self.__dict__.pop(name, None)
        names = getattr(self, "feature_names_in_", None)
        names = None if names is None else tuple(names)
        self.predictor_ = replace(
            fit.predictor, feature_names=names, break_ties=bool(getattr(self, "break_ties", False))
        )
        self.shape_fit_, self.intercept_ = X.shape, np.array(fit.model.b, ndmin=1)
        self.fit_status_ = int(not fit.solved.is_finished.all())
        self._solutions, self._objects, self._sparse = fit.solutions, None, type(X) if sparse.issparse(X) else None
        self._lay_out(fit)
        if is_precomputed(spec.kernel) and not is_precomputed(self.kernel):
            self._objects = rows_of(given, self.support_)
            if isinstance(given, np.ndarray) and given.ndim == 2:
                self.n_features_in_ = given.shape[1]
        return self

    def _probability_seed(self) -> int | None:
        return None

    def _lay_out(self, fit: Fit) -> None:
        self.n_support_ = np.array([len(fit.model.support)], np.int32)
        self.n_iter_: Any = int(fit.solved.iterations[0])

    @cached_property
    def solutions_(self) -> list[Solution]:
        return list(self._fitted("_solutions", "solutions_"))

    @cached_property
    def support_(self) -> Array:
        return self._fitted("predictor_", "support_").model.support[self._by_class()].astype(np.int32)

    @cached_property
    def support_vectors_(self) -> Data:
        vectors = self._fitted("predictor_", "support_vectors_").model.vectors
        if isinstance(self._objects, np.ndarray) and self._objects.ndim == 2:
            return self._objects
        return np.empty((0, 0)) if vectors is None else self._as_input(vectors[self._by_class()])

    @cached_property
    def dual_coef_(self) -> Data:
        coef = self._fitted("predictor_", "dual_coef_").model.coef
        return self._as_input(np.atleast_2d(coef)[:, self._by_class()])

    def _fitted(self, name: str, wanted: str) -> Any:
        if name not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {wanted!r}")
        return vars(self)[name]

    def _by_class(self) -> Index:
        """The order in which scikit-learn lists the model's support vectors."""
        model = self.predictor_.model
        if isinstance(model, AllInOne):  # a vector's coefficient is positive in its own class alone
            return np.argsort(model.coef.argmax(axis=0), kind="stable")
        return (
            np.argsort(model.coef > 0, kind="stable")
            if is_classifier(self) and model.coef.ndim == 1
            else np.arange(len(model.support))
        )

    def _as_input(self, matrix: Data) -> Data:
        """Sparse if the training rows were."""
        return dense(matrix) if self._sparse is None else self._sparse(matrix)

    @property
    def coef_(self) -> Data:
        """w of each pair of classes, for a linear kernel."""
        if not self.predictor_.kernel.traits.is_linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        model = self.predictor_.model
        normals = [plane.w for plane in model.planes] if isinstance(model, OneAgainstOne) else model.w
        return self._as_input(frozen(np.array(normals, ndmin=2)))

    def _applied(self, method: Callable[[Any, Data], Array], X: Any) -> Array:
        """`method` of the fitted model and the rows of X."""
        if "predictor_" not in vars(self):
            check_is_fitted(self, "predictor_")
        if self._objects is None:
            if is_clean(X) and X.shape[1] == self.n_features_in_ and self.predictor_.feature_names is None:
                return self.predictor_._applied_to_rows(method, X if type(X) is np.ndarray else sparse.csr_array(X))
            rows = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
            return self.predictor_._applied(method, rows)

        def on(rows: Index) -> Array:
            gram = np.zeros((len(rows), self.shape_fit_[0]))
            gram[:, self.support_] = values_on_original(self.kernel, rows_of(X, rows), self._objects)
            return self.predictor_._applied(method, gram)

        return in_batches(on, np.arange(X.shape[0] if sparse.issparse(X) else len(X)), 3 * self.shape_fit_[0])

    def _values(self, X: Any) -> Array:
        return self._applied(lambda model, rows: model._decide(rows), X)

    def predict(self, X: Any) -> Array:
        """f for a regression. For one class, 1 inside and −1 outside.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            The rows. For a precomputed kernel, their values against every training row.

        Returns
        -------
        array of shape (m,)
        """
        return self._applied(lambda model, rows: model._predict(rows), X)


def training_data(estimator: BaseEstimator, X: Any, y: Any, **settings: Any) -> tuple[Data, Any]:
    """As scikit-learn checks and converts them, unless that has changed the values."""
    found = validate_data(estimator, X, y, **settings)
    rows, labels = found if isinstance(found, tuple) else (found, None)
    require_unrounded(X, rows, "X")
    return rows, labels


def _are_numbers(y: Any, n: int) -> bool:
    return type(y) is np.ndarray and y.shape == (n,) and y.dtype.kind in "iuf" and bool(np.isfinite(y).all())


@dataclass_transform(eq_default=False, kw_only_default=True)
def with_init(kind: type[T]) -> type[T]:
    """Add an `__init__` that stores each annotated parameter of the class and of its bases, the class's own first.

    The class does not itself become a dataclass, which Dask would identify by its fields and not by its fit.
    """
    parameters = [
        (name, annotation, getattr(owner, name))
        for owner in kind.__mro__
        if issubclass(owner, BaseSVM) and owner is not BaseSVM
        for name, annotation in get_annotations(owner).items()
    ]
    kind.__init__ = make_dataclass(kind.__name__, parameters, kw_only=True).__init__  # type: ignore[misc,method-assign]
    return kind


@with_init
class SingleFit(BaseSVM):
    """An estimator that solves its problem once, at the settings that it is given."""

    kernel: Any = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    tol: float = 1e-6
    max_iter: int = -1
    time_limit: float | None = None
    backend: Any = "auto"
    form: str = "auto"
    warm_start: bool = False
    verbose: bool = False
    shrinking: bool = True
    cache_size: float = 200

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve and certify.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n, d)
            The training rows. For a precomputed kernel, their n × n matrix.
        y : array of shape (n,)
            The labels, or the targets of a regression.
        sample_weight : float or array of shape (n,), optional
            Not negative. A weight k equals k copies of the row.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If a parameter or the data is wrong.
        NotSeparableError
            If a hard margin is proven not to exist.
        UnsupportedError
            If the backend cannot take the problem, or it would pass the memory budget.
        BackendError
            If the backend fails and leaves no usable point.

        Warns
        -----
        NotCertifiedWarning
            If a solution is not `optimal`. It is also scikit-learn's `ConvergenceWarning`.
        DegenerateWarning
            If the optimum of a ν-margin or of one class is w = 0.
        """
        if not isinstance(self.max_iter, Integral) or self.max_iter < -1:
            raise InvalidProblemError(f"max_iter must be a whole number, or -1 for no limit, not {self.max_iter!r}.")
        solver = self._solver(max_iter=None if self.max_iter == -1 else int(self.max_iter))
        starts = getattr(self, "_solutions", ()) if self.warm_start else ()
        return self._fit(self._statement(X, y, sample_weight), solver, X, starts=starts)

    def _statement(self, X: Any, y: Any, sample_weight: Any) -> FitInput:
        return self._stated(self._spec(), X, y, sample_weight)
