"""What the estimators share: input as scikit-learn takes it, and fitted attributes as it lays them out."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from svmqp.arrays import Array, Data, Vector, dense, frozen
from svmqp.errors import InvalidProblemError
from svmqp.estimators.solver import Solver
from svmqp.estimators.training import Recipe
from svmqp.io.multiclass import OneAgainstOne
from svmqp.io.predictor import REGRESSIONS
from svmqp.kernels import Kernel, Linear
from svmqp.kernels.named import is_precomputed
from svmqp.problems.validation import as_weights
from svmqp.solution import Status

FINISHED = (Status.OPTIMAL, Status.STATIONARY)


class BaseSVM(BaseEstimator):
    _problem: ClassVar[str]
    _objects: list[Any] | None  # the support vectors, where they are not rows of numbers

    def _parameters(self) -> dict[str, Any]:
        """The settings of the problem."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        tags.input_tags.sparse = not is_precomputed(self.kernel)
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve and certify. A weight k equals k copies of the row."""
        recipe = Recipe(self._problem, self._parameters(), False, self.kernel, self.gamma, self.degree, self.coef0)
        if not isinstance(self.max_iter, Integral) or self.max_iter < -1:
            raise InvalidProblemError(f"max_iter must be a whole number, or -1 for no limit, not {self.max_iter!r}.")
        solver = self._solver(max_iter=None if self.max_iter == -1 else int(self.max_iter))
        starts = getattr(self, "solutions_", ()) if self.warm_start else ()
        if not self._takes_objects(X):
            return self._fit(recipe, solver, *self._validated(X, y, sample_weight), starts)
        objects = list(X)
        gram = dense(self.kernel(X, X))
        self._fit(replace(recipe, kernel="precomputed"), solver, *self._validated(gram, y, sample_weight), starts)
        self._objects = [objects[row] for row in self.support_]
        return self

    def _solver(self, **more: Any) -> Solver:
        jobs = getattr(self, "n_jobs", None)
        return Solver(
            self.backend, self.form, self.tol, self.time_limit, n_jobs=jobs, progress=bool(self.verbose), **more
        )

    def _takes_objects(self, X: Any) -> bool:
        """Whether the kernel is a function of things that are not rows of numbers, such as strings."""
        if isinstance(self.kernel, Kernel) or not callable(self.kernel) or sparse.issparse(X):
            return False
        try:
            return np.asarray(X, dtype=float).ndim != 2
        except (TypeError, ValueError):
            return True

    def _validated(self, X: Any, y: Any, sample_weight: Any) -> tuple[Data, Any, Vector | None]:
        # A Gram matrix keeps its precision, by which its semidefiniteness is judged.
        dtype = [np.float64, np.float32] if is_precomputed(self.kernel) else np.float64
        settings = {"accept_sparse": not is_precomputed(self.kernel) and "csr", "dtype": dtype}
        if self._problem == "one-class":
            X, y = validate_data(self, X, **settings), None
        else:
            X, y = validate_data(self, X, y, y_numeric=self._problem in REGRESSIONS, **settings)
        if isinstance(sample_weight, Real):
            sample_weight = np.full(X.shape[0], sample_weight)
        return X, y, None if sample_weight is None else as_weights(sample_weight, X.shape[0])

    def _fit(self, recipe: Recipe, solver: Solver, X: Data, y: Any, weights: Vector | None, starts: Any = ()) -> Self:
        class_weight = getattr(self, "class_weight", None)
        predictor, self.solutions_ = recipe.fit(X, y, solver, weights=weights, class_weight=class_weight, starts=starts)
        names = getattr(self, "feature_names_in_", None)
        self.predictor_ = replace(predictor, feature_names=None if names is None else tuple(names))
        self.shape_fit_ = X.shape
        self.fit_status_ = int(any(solution.status not in FINISHED for solution in self.solutions_))
        self._objects = None
        self._lay_out(X, y, weights)
        return self

    def _lay_out(self, X: Data, y: Any, weights: Vector | None) -> None:
        self._lay_out_support(X, slice(None))
        self.n_support_ = np.array([len(self.support_)], np.int32)
        self.n_iter_: Any = self.solutions_[0].run.iterations or 0

    def _lay_out_support(self, X: Data, order: Any) -> None:
        model = self.predictor_.model
        self._sparse = type(X) if sparse.issparse(X) else None
        self.support_ = model.support[order].astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if model.vectors is None else self._as_input(model.vectors[order])
        self.dual_coef_ = self._as_input(np.atleast_2d(model.coef)[:, order])
        self.intercept_ = np.array(model.b, ndmin=1)

    def _as_input(self, matrix: Data) -> Data:
        """Sparse if the training rows were."""
        return dense(matrix) if self._sparse is None else self._sparse(matrix)

    @property
    def coef_(self) -> Data:
        """w of each pair of classes, for a linear kernel."""
        if not isinstance(self.predictor_.kernel, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        model = self.predictor_.model
        normals = [plane.w for plane in model.planes] if isinstance(model, OneAgainstOne) else [model.w]
        return self._as_input(frozen(np.array(normals)))

    def _rows(self, X: Any) -> Data:
        check_is_fitted(self, "predictor_")
        if self._objects is None:
            return validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        gram = np.zeros((len(X), self.shape_fit_[0]))
        gram[:, self.support_] = dense(self.kernel(X, self._objects))
        return gram

    def _values(self, X: Any) -> Array:
        rows = self._rows(X)
        return self.predictor_.decision_function(rows)

    def predict(self, X: Any) -> Array:
        rows = self._rows(X)
        return self.predictor_.predict(rows)
