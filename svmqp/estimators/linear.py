"""`LinearSVC` and `LinearSVR`: LIBLINEAR's problems, in which the intercept is the weight of a constant feature."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from svmqp._stored import Stored
from svmqp.arrays import Array, Data, Vector, dense
from svmqp.caching import cached_property
from svmqp.errors import InvalidProblemError
from svmqp.estimators.base import NotCertifiedConvergenceWarning, training_data
from svmqp.estimators.stating import FitInput, StatesProblems
from svmqp.kernels import Kernel
from svmqp.postprocess.reading import Solutions
from svmqp.problems import Loss, MulticlassMargin, Problem, RegularizedRisk
from svmqp.problems.margins import LOSSES
from svmqp.problems.registry import ALL_IN_ONE
from svmqp.results.building import normals_of
from svmqp.results.models.all_in_one import AllInOne
from svmqp.results.models.linear import linear_model
from svmqp.results.models.predictor import AnyModel, Predictor, Verdict
from svmqp.results.solution import Solution
from svmqp.results.summaries import Summaries
from svmqp.training.classes import Together
from svmqp.training.fitting import Fit, train
from svmqp.training.solver import Solver
from svmqp.training.spec import TrainingSpec
from svmqp.validation import as_number, as_weights

PENALTIES: dict[str, dict[str, float]] = {"l2": {}, "l1": {"l1": 1.0, "l2": 0.0}}
REGRESSION_LOSSES = ("epsilon_insensitive", "squared_epsilon_insensitive")
LARGE = 100_000  # entries of X, from which polishing a certified point costs as much as finding it


class SquaredTube(TrainingSpec):
    """ε-regression that prices the square of each error beyond the tube."""

    def build(self, X: Data, y: Any, kernel: Kernel, weights: Vector | None = None, **changes: Any) -> Problem:
        C, epsilon, weights = self.parameters["C"], self.parameters["epsilon"], as_weights(weights, len(y))
        cap, ridge = np.where(weights > 0, np.inf, 0.0), 0.5 / (C * np.where(weights > 0, weights, 1.0))
        sides = [Loss(y - epsilon, low=0, high=cap, ridge=ridge), Loss(y + epsilon, low=-cap, high=0, ridge=ridge)]
        return RegularizedRisk(X, sides, intercept=False)


class BaseLinear(StatesProblems, Stored, BaseEstimator):
    coef_: Data
    intercept_: Any
    _solutions: Sequence[Solution]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _validated(self, X: Any, y: Any, sample_weight: Any, **more: Any) -> tuple[Data, Array, Vector]:
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise InvalidProblemError(f"fit_intercept must be True or False, not {self.fit_intercept!r}.")
        if self.dual not in ("auto", True, False):
            raise InvalidProblemError(f'dual must be "auto", True or False, not {self.dual!r}.')
        if not isinstance(self.max_iter, Integral) or self.max_iter < 1:
            raise InvalidProblemError(f"max_iter must be a positive whole number, not {self.max_iter!r}.")
        X, y = training_data(self, X, y, accept_sparse="csr", dtype=np.float64, **more)
        weights = np.full(X.shape[0], sample_weight) if np.isscalar(sample_weight) else sample_weight
        return X, y, as_weights(weights, X.shape[0])

    def _stated(self, spec: TrainingSpec, X: Any, y: Any, sample_weight: Any, **more: Any) -> FitInput:
        data = self._validated(X, y, sample_weight, **more)
        spec = spec.at(C=as_number(self.C, "C"), **{} if spec.problem in ALL_IN_ONE else {"intercept": False})
        return FitInput(replace(spec, kernel="linear", is_against_rest=True, constant=self._constant), *data)

    @property
    def _constant(self) -> float | None:
        return as_number(self.intercept_scaling, "intercept_scaling") if self.fit_intercept else None

    def _model_on(self, problem: Any) -> AnyModel | None:
        """For one of its own problems, with the constant feature. Of several rows of `coef_`, the best there."""
        check_is_fitted(self)
        w, constant = np.atleast_2d(dense(self.coef_)), self._constant
        w = w if constant is None else np.column_stack([w, self.intercept_ / constant])
        if isinstance(problem, MulticlassMargin):
            w = np.vstack([-w / 2, w / 2]) if len(w) == 1 else w
            return AllInOne(problem.kernel, w.shape[1], self.classes_, np.arange(len(w)), w, np.eye(len(w)), w)
        if problem.intercept or problem.X.shape[1] != w.shape[1] or (len(w) == 1 and constant is None):
            return None
        if len(w) == 1:
            return linear_model(w, np.zeros(1), getattr(self, "classes_", None))
        if problem.classes is None or problem.classes.tolist() != [-1, 1]:
            return None
        slacks = np.maximum(1 - problem.y[:, None] * (problem.X @ w.T), 0) ** (1 + (self.loss == "squared_hinge"))
        penalties = getattr(problem, "l2", 1) * (w * w).sum(axis=1) / 2 + getattr(problem, "l1", 0) * np.abs(w).sum(
            axis=1
        )
        best = (penalties + self.C * problem.weights @ slacks).argmin()
        return linear_model(w[[best]], np.zeros(1), problem.classes)

    def _fit(self, stated: FitInput) -> Fit:
        """It sets `coef_` with a row for each problem."""
        (spec, X, y, weights), constant = stated, self._constant
        limits = {"tol": self.tol, "time_limit": self.time_limit, "max_iter": int(self.max_iter), "n_jobs": 1}
        solver = Solver(
            **limits,
            progress=bool(self.verbose),
            warning=NotCertifiedConvergenceWarning,
            polishes_certified=X.size < LARGE,
        )
        fit = train(spec, X, y, solver, weights=weights, class_weight=getattr(self, "class_weight", None))
        if isinstance(fit.family, Together):  # of two classes, only the difference is kept
            w = np.array(fit.solutions[0].w)
            w = np.diff(w, axis=0) if len(w) == 2 else w
        else:
            w = normals_of(fit.solved, fit.family.X.shape[1])
        self.coef_, self.intercept_ = (w, 0.0) if constant is None else (w[:, :-1].copy(), constant * w[:, -1])
        self.n_iter_, self._solutions = int(fit.solved.iterations.max()), fit.solutions
        self.__dict__.pop("solutions_", None)
        return fit

    def _state(self) -> dict[str, Any]:
        """It holds nothing by training row, and w only once unless `coef_` has been changed."""
        state = dict(vars(self))
        if "_solutions" in state:
            kept = self._summaries()
            is_coef = kept.normals.shape == (rows := self._rows_of_coef()).shape and not abs(kept.normals - rows).max()
            state["_solutions"] = replace(kept, normals=None) if is_coef else kept
        return state

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if isinstance(kept := state.get("_solutions"), Summaries) and kept.normals is None:
            self._solutions = replace(kept, normals=self._rows_of_coef().copy())

    def _summaries(self) -> Summaries:
        if isinstance(solutions := self._solutions, Summaries):
            return solutions
        width = solutions[0].model.n_features
        is_by_problem = isinstance(solutions, Solutions) and not isinstance(solutions[0].model, AllInOne)
        w = normals_of(solutions.solved, width) if is_by_problem else np.vstack([one.w for one in solutions])  # type: ignore[attr-defined,misc]
        return Summaries.of(solutions, w, has_constant=width > self.n_features_in_)

    def _rows_of_coef(self) -> Data:
        return sparse.csr_array(self.coef_) if sparse.issparse(self.coef_) else np.atleast_2d(self.coef_)

    @cached_property
    def solutions_(self) -> list[Solution]:
        check_is_fitted(self)
        return list(self._solutions)

    @property
    def predictor_(self) -> Predictor:
        check_is_fitted(self)
        names, w = getattr(self, "feature_names_in_", None), np.atleast_2d(dense(self.coef_))
        classes = getattr(self, "classes_", None)
        model = linear_model(w, np.broadcast_to(self.intercept_, len(w)), classes)
        problem = "epsilon-svr" if classes is None else "c-svc"
        settings = {"C": float(self.C), "unrecorded": "a penalised intercept or one class against the rest"}
        solutions = self._solutions
        verdicts = solutions.verdicts() if isinstance(solutions, Summaries) else tuple(map(Verdict.of, solutions))
        predictor = Predictor(model, problem, certificates=verdicts, settings=settings)
        return replace(predictor, feature_names=None if names is None else tuple(names))

    def _values(self, X: Any) -> Array:
        check_is_fitted(self)
        rows = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        values = dense(rows @ self.coef_.T) + self.intercept_
        return values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values


class LinearSVC(ClassifierMixin, BaseLinear):
    """`sklearn.svm.LinearSVC` with a certified `Solution` for each class against the rest.

    It minimises ½‖w‖² + ½(b / intercept_scaling)² + Σ C_i·loss. `SVC(kernel="linear")` leaves b free.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default "l2"
        "l1" has ‖w‖₁ + abs(b / intercept_scaling) in place of the squares, and makes most of w exactly 0.
    loss : {"squared_hinge", "hinge"}, default "squared_hinge"
        Whether the square of the slack, or the slack, is priced.
    dual : "auto" or bool, default "auto"
        Accepted and ignored: both forms have the same optimum.
    tol : float, default 1e-6
        The relative duality gap up to which a solution is `optimal`.
    C : float, default 1.0
        The price of a unit of loss, above 0.
    multi_class : {"ovr", "crammer_singer"}, default "ovr"
        The second solves one `MulticlassMargin`, and ignores `penalty` and `loss`, as scikit-learn does.
    fit_intercept : bool, default True
        False fixes b = 0.
    intercept_scaling : float, default 1
        The value of the constant feature. A larger one penalises b less.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows. With three or more classes and "ovr" it counts only in the
        class's own problem, as in scikit-learn.
    verbose : int, default 0
        Show progress on standard error.
    random_state : int or RandomState, optional
        Accepted and ignored: the optimum does not depend on it.
    max_iter : int, default 1000
        In the solver's own iterations, for each class. Polishing follows them.
    time_limit : float, optional
        Seconds for the whole fit, after which the best point is kept.

    Attributes
    ----------
    coef_ : array of shape (1, d) or (k, d)
        w, for the second of two classes or for each of more.
    intercept_ : array of shape (1,) or (k,)
        b of each. 0.0 without `fit_intercept`.
    solutions_ : list of Solution
        One for each row of `coef_`, or one for all under "crammer_singer". Its last feature is the constant one.
    classes_ : array of shape (k,)
        The sorted labels, without those that have no weight.
    n_iter_ : int
        The most iterations that a class took.
    predictor_ : svmqp.io.Predictor
        What `svmqp.io.save_model` writes. It gives the same labels, from the differences of each pair of classes.
    n_features_in_ : int
        The number of columns of the training X.
    feature_names_in_ : array of str
        Their names, if it had any.
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: Any = "auto",
        tol: float = 1e-6,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        time_limit: float | None = None,
    ) -> None:
        self.penalty, self.loss, self.dual, self.tol, self.C = penalty, loss, dual, tol, C
        self.multi_class, self.fit_intercept, self.intercept_scaling = multi_class, fit_intercept, intercept_scaling
        self.class_weight, self.verbose, self.random_state = class_weight, verbose, random_state
        self.max_iter, self.time_limit = max_iter, time_limit

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve and certify.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n, d)
            The training rows.
        y : array of shape (n,)
            The labels.
        sample_weight : float or array of shape (n,), optional
            Not negative. A weight k equals k copies of the row.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If a parameter or the data is wrong.

        Warns
        -----
        NotCertifiedWarning
            If a solution is not `optimal`. It is also scikit-learn's `ConvergenceWarning`.
        """
        labels = self._fit(self._statement(X, y, sample_weight)).labels
        assert labels is not None
        self.classes_ = labels.classes
        return self

    def _statement(self, X: Any, y: Any, sample_weight: Any) -> FitInput:
        stated = self._stated(self._spec(), X, y, sample_weight)
        check_classification_targets(stated.y)
        return stated

    def _spec(self) -> TrainingSpec:
        for name, choices in {"penalty": PENALTIES, "loss": LOSSES, "multi_class": ("ovr", "crammer_singer")}.items():
            if not isinstance(value := getattr(self, name), str) or value not in choices:
                raise InvalidProblemError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        if self.multi_class == "crammer_singer":
            return TrainingSpec("crammer-singer")
        return TrainingSpec("c-svc", {"loss": self.loss, **PENALTIES[self.penalty]})

    def decision_function(self, X: Any) -> Array:
        """w·x + b.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            The rows.

        Returns
        -------
        array of shape (m,) or (m, k)
            Positive for the second of two classes. With more, a column for each.
        """
        return self._values(X)

    def predict(self, X: Any) -> Array:
        """The class with the largest value.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            The rows.

        Returns
        -------
        array of shape (m,)
        """
        values = self._values(X)
        return self.classes_[(values > 0).astype(np.intp) if values.ndim == 1 else values.argmax(axis=1)]

    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an array again.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        self.coef_ = dense(self.coef_)
        return self


class LinearSVR(RegressorMixin, BaseLinear):
    """`sklearn.svm.LinearSVR` with a certified `Solution`.

    It minimises ½‖w‖² + ½(b / intercept_scaling)² + Σ C_i·loss. `SVR(kernel="linear")` leaves b free.

    Parameters
    ----------
    epsilon : float, default 0.0
        Half the width of the tube, inside which an error costs nothing.
    tol : float, default 1e-6
        The relative duality gap up to which the solution is `optimal`.
    C : float, default 1.0
        The price of a unit of loss, above 0.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default "epsilon_insensitive"
        Whether the error beyond the tube, or its square, is priced.
    fit_intercept : bool, default True
        False fixes b = 0.
    intercept_scaling : float, default 1.0
        The value of the constant feature. A larger one penalises b less.
    dual : "auto" or bool, default "auto"
        Accepted and ignored: both forms have the same optimum.
    verbose : int, default 0
        Show progress on standard error.
    random_state : int or RandomState, optional
        Accepted and ignored: the optimum does not depend on it.
    max_iter : int, default 1000
        In the solver's own iterations. Polishing follows them.
    time_limit : float, optional
        Seconds for the fit, after which the best point is kept.

    Attributes
    ----------
    coef_ : array of shape (d,)
        w.
    intercept_ : array of shape (1,)
        b. 0.0 without `fit_intercept`.
    solutions_ : list of Solution
        The only solution, with its certificate. Its last feature is the constant one.
    n_iter_ : int
        The solver's iterations.
    predictor_ : svmqp.io.Predictor
        What `svmqp.io.save_model` writes.
    n_features_in_ : int
        The number of columns of the training X.
    feature_names_in_ : array of str
        Their names, if it had any.
    """

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-6,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: Any = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        time_limit: float | None = None,
    ) -> None:
        self.epsilon, self.tol, self.C, self.loss, self.dual = epsilon, tol, C, loss, dual
        self.fit_intercept, self.intercept_scaling, self.verbose = fit_intercept, intercept_scaling, verbose
        self.random_state, self.max_iter, self.time_limit = random_state, max_iter, time_limit

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve and certify.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n, d)
            The training rows.
        y : array of shape (n,)
            The targets.
        sample_weight : float or array of shape (n,), optional
            Not negative. A weight k equals k copies of the row.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If a parameter or the data is wrong.

        Warns
        -----
        NotCertifiedWarning
            If the solution is not `optimal`. It is also scikit-learn's `ConvergenceWarning`.
        """
        self._fit(self._statement(X, y, sample_weight))
        self.coef_ = self.coef_[0]
        return self

    def _statement(self, X: Any, y: Any, sample_weight: Any) -> FitInput:
        if self.loss not in REGRESSION_LOSSES:
            raise InvalidProblemError(f"loss must be one of {', '.join(REGRESSION_LOSSES)}, not {self.loss!r}.")
        kind = TrainingSpec if self.loss == "epsilon_insensitive" else SquaredTube
        spec = kind("epsilon-svr", {"epsilon": as_number(self.epsilon, "epsilon", zero=True)})
        return self._stated(spec, X, y, sample_weight, y_numeric=True)

    def predict(self, X: Any) -> Vector:
        """w·x + b.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            The rows.

        Returns
        -------
        array of shape (m,)
        """
        return self._values(X)
