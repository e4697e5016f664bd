"""C and gamma by cross-validation."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import check_cv

from svmqp.arrays import Array, Data, Vector
from svmqp.errors import InvalidProblemError
from svmqp.estimators.base import with_init
from svmqp.estimators.classifiers import WithProbabilities
from svmqp.training.folds import Fold, folds_of, single_rows, splitter
from svmqp.training.grid import Cs_of, Grid, gammas_of, search
from svmqp.training.labels import Labels
from svmqp.training.spec import TrainingSpec
from svmqp.training.validation import Validation
from svmqp.validation import as_groups


@with_init
class SVCCV(WithProbabilities):
    """An `SVC` whose C and gamma are chosen by cross-validation, and which is then fitted to all the rows.

    Parameters
    ----------
    Cs : int or list of float, default 10
        The values of C, or how many to take from 0.01 to 1000 on a logarithmic scale.
    gammas : int or list, default 5
        The values of gamma, or how many to take from a tenth of "scale" to ten times it. Each fold resolves the
        value "scale" on its own training rows. Ignored if the kernel is not a name that takes gamma.
    cv : int, "loo", splitter or list of splits, default 5
        A number gives so many stratified folds. "loo" leaves each row out, and gives one score for all of them.
    scoring : str or callable, optional
        A scikit-learn scorer or its name. By default, accuracy.
    standardize : bool, default False
        Scale each feature to mean 0 and variance 1, fitted inside each fold. New rows are scaled likewise, and the
        fitted attributes are in the scaled features.
    loss : {"hinge", "squared_hinge"}, default "hinge"
        Whether the slack or its square is priced.
    fit_intercept : bool, default True
        False fixes b = 0.
    kernel : str, Kernel or callable, default "rbf"
        "rbf", "linear", "poly", "laplacian", "sigmoid" or "precomputed"; a kernel such as `RBF(0.5)`, which has its own
        parameters; or a function (A, B) -> matrix. The sigmoid has no certificate.
    degree : int, default 3
        Of "poly".
    coef0 : float, default 0.0
        Of "poly" and "sigmoid".
    tol : float, default 1e-6
        The relative duality gap up to which a solution is `optimal`.
    time_limit : float, optional
        Seconds for each fit.
    backend : str or Backend, default "auto"
        One of `svmqp.backends.backend_names()`, or an instance.
    form : {"auto", "primal", "dual"}, default "auto"
        The QP that the backend gets. "auto" is the dual if the backend takes it.
    verbose : bool, default False
        Show progress on standard error.
    probability : bool, default False
        Give the refitted model `predict_proba`. `scoring` cannot use it.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows. "balanced" gives every class the same total.
    decision_function_shape : {"ovr", "ovo"}, default "ovr"
        With three or more classes, whether `decision_function` has a column for each class or for each pair.
    break_ties : bool, default False
        Give tied votes to the class with the best decision values, and not to the first. It needs "ovr".
    n_jobs : int, optional
        How many of joblib's workers run at once.
    random_state : int or RandomState, optional
        If it is set and `cv` is a number, the folds are shuffled with it.

    Attributes
    ----------
    C_, gamma_ : float
        The best cell. `gamma_` is None for a kernel that takes none.
    Cs_, gammas_ : array
        The grid, in rising order.
    scores_ : array of shape (gammas, Cs, folds)
        The scores on the held-out rows.
    cv_results_ : dict
        `GridSearchCV`'s parameters and test scores, and "max_gap", each cell's worst duality gap.
    best_params_ : dict
        "C", and "gamma" if the kernel takes it.
    best_score_ : float
        The mean score of the best cell.
    best_index_ : int
        Its place in `cv_results_`.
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

    Cs: Any = 10
    gammas: Any = 5
    cv: Any = 5
    scoring: Any = None
    standardize: bool = False
    loss: str = "hinge"
    fit_intercept: bool = True
    kernel: Any = "rbf"
    degree: int = 3
    coef0: float = 0.0
    tol: float = 1e-6
    time_limit: float | None = None
    backend: Any = "auto"
    form: str = "auto"
    verbose: bool = False
    probability: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score the grid, and fit the best cell. Of equal scores the smallest C wins, and then the smallest gamma.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n, d)
            The training rows. For a precomputed kernel, their n × n matrix.
        y : array of shape (n,)
            The labels.
        sample_weight : float or array of shape (n,), optional
            Not negative. A weight k equals k copies of the row.
        groups : array of shape (n,), optional
            Rows of one group stay in one fold, if `cv` is a number, and in the folds for probabilities. A splitter
            gets them too.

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
        """
        X, y, weights = self._validated(X, y, sample_weight)
        Labels.of(y, weights, self.class_weight)  # faults of the whole data come before those of a fold
        numbers = None if groups is None else as_groups(groups, len(y))[1]
        parameters = {"C": 1.0, "loss": self.loss, "intercept": self.fit_intercept}
        spec = TrainingSpec(self._problem, parameters, self.standardize, self.kernel, 1.0, self.degree, self.coef0)
        Cs, gammas, solver = Cs_of(self.Cs), gammas_of(self.gammas, spec, X, weights), self._solver()
        validation = Validation(X, y, weights, "C", Cs, solver, self._scorer(), self.break_ties)
        is_loo = isinstance(self.cv, str) and self.cv == "loo"
        if is_loo and groups is not None:
            raise InvalidProblemError('cv="loo" leaves out rows, not groups. For those use cv=LeaveOneGroupOut().')
        if is_loo:
            folds = single_rows(
                spec, solver, y, weights, self.class_weight, self.standardize or "scale" in gammas.values()
            )
        else:
            folds = self._folds(X, y, weights, groups)
        grid = search(validation, spec, folds, gammas, pools=is_loo)
        self._record(grid)
        return self._fit(grid.best_spec(spec), solver, X, y, weights, groups=numbers)

    def _scorer(self) -> Any:
        scoring = "accuracy" if self.scoring is None else self.scoring
        if not callable(scoring) and scoring not in get_scorer_names():
            raise InvalidProblemError(f"scoring must be a scorer, or one of get_scorer_names(), not {scoring!r}.")
        return get_scorer(scoring)

    def _folds(self, X: Data, y: Array, weights: Vector | None, groups: Any) -> list[Fold]:
        try:
            cv = (
                splitter(int(self.cv), self.random_state, y, groups is not None)
                if isinstance(self.cv, Integral)
                else self.cv
            )
            splits = list(check_cv(cv, y, classifier=True).split(X, y, groups))
        except ValueError as error:
            raise InvalidProblemError(f"cv cannot split this data: {error}") from error
        if not splits or not all(len(np.arange(len(y))[test]) for _, test in splits):
            raise InvalidProblemError("cv must give at least one split, each with rows that are held out.")
        return folds_of(splits, len(splits), y, weights, self.class_weight, has_classes=True)

    def _record(self, grid: Grid) -> None:
        """`cv_results_` is in GridSearchCV's order: by C, then by gamma."""
        table, params, means = grid.table, grid.cells, grid.table.mean(axis=1)
        self.Cs_, self.gammas_, self.scores_ = grid.values, np.array(grid.gammas), grid.scores
        self.cv_results_ = {
            **{f"param_{name}": np.array([cell[name] for cell in params]) for name in params[0]},
            "params": params,
            **{f"split{fold}_test_score": column for fold, column in enumerate(table.T)},
            "mean_test_score": means,
            "std_test_score": table.std(axis=1),
            "rank_test_score": grid.ranks,
            "max_gap": grid.gaps.max(axis=2).T.ravel(),
        }
        self.best_index_ = grid.best
        self.best_params_, self.best_score_ = params[grid.best], float(means[grid.best])
        self.C_, self.gamma_ = self.best_params_["C"], self.best_params_.get("gamma")
