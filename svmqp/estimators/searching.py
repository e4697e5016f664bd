"""What the estimators that tune share: the search of a grid, and its record."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils.validation import check_is_fitted

from svmqp.arrays import Array, Data, Vector
from svmqp.errors import InvalidProblemError
from svmqp.estimators.base import BaseSVM, with_init
from svmqp.estimators.stating import FitInput
from svmqp.training.folds import Fold, folds_of, single_rows, splitter
from svmqp.training.grid import Cs_of, Grid, gammas_of, search
from svmqp.training.labels import Labels
from svmqp.training.validation import Validation
from svmqp.validation import as_groups


@with_init
class BaseTuned(BaseSVM):
    Cs: Any = 10
    gammas: Any = 5
    cv: Any = 5
    scoring: Any = None
    standardize: bool = False
    fit_intercept: bool = True
    kernel: Any = "rbf"
    degree: int = 3
    coef0: float = 0.0
    tol: float = 1e-6
    time_limit: float | None = None
    backend: Any = "auto"
    form: str = "auto"
    verbose: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score the grid, and fit the best cell. Of equal scores the smallest C wins, and then the smallest gamma.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n, d)
            The training rows. For a precomputed kernel, their n × n matrix.
        y : array of shape (n,)
            The labels, or the targets of a regression.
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
        given, (spec, X, y, weights) = X, self._stated(self._spec(C=1.0, gamma=1.0), X, y, sample_weight)
        class_weight = getattr(self, "class_weight", None)
        if is_classifier(self):
            Labels.of(y, weights, class_weight)  # faults of the whole data come before those of a fold
        numbers = None if groups is None else as_groups(groups, len(y))[1]
        Cs, gammas, solver = Cs_of(self.Cs), gammas_of(self.gammas, spec, X, weights), self._solver()
        more: dict[str, Any] = {
            "groups": numbers,
            "class_weight": class_weight,
            "probability": self._probability_seed(),
        }
        validation = Validation(
            X, y, weights, "C", Cs, solver, self._scorer(), getattr(self, "break_ties", False), **more
        )
        is_loo = isinstance(self.cv, str) and self.cv == "loo"
        if is_loo and groups is not None:
            raise InvalidProblemError('cv="loo" leaves out rows, not groups. For those use cv=LeaveOneGroupOut().')
        if is_loo:
            folds = single_rows(spec, solver, y, weights, class_weight, self.standardize or "scale" in gammas.values())
        else:
            folds = self._folds(X, y, weights, groups)
        grid = search(validation, spec, folds, gammas, pools=is_loo)
        self._record(grid)
        return self._fit(FitInput(grid.best_spec(spec), X, y, weights), solver, given, groups=numbers)

    def _statement(self, X: Any, y: Any, sample_weight: Any) -> FitInput:
        check_is_fitted(self, "C_")
        return self._stated(self._spec(C=self.C_, gamma=self.gamma_ or 1.0), X, y, sample_weight)

    def _scorer(self) -> Any:
        scoring = ("accuracy" if is_classifier(self) else "r2") if self.scoring is None else self.scoring
        if not callable(scoring) and scoring not in get_scorer_names():
            raise InvalidProblemError(f"scoring must be a scorer, or one of get_scorer_names(), not {scoring!r}.")
        return get_scorer(scoring)

    def _folds(self, X: Data, y: Array, weights: Vector | None, groups: Any) -> list[Fold]:
        has_classes = is_classifier(self)
        try:
            cv = (
                splitter(int(self.cv), self.random_state, y if has_classes else None, groups is not None)
                if isinstance(self.cv, Integral)
                else self.cv
            )
            splits = list(check_cv(cv, y, classifier=has_classes).split(X, y, groups))
        except ValueError as error:
            raise InvalidProblemError(f"cv cannot split this data: {error}") from error
        if not splits or not all(len(np.arange(len(y))[test]) for _, test in splits):
            raise InvalidProblemError("cv must give at least one split, each with rows that are held out.")
        return folds_of(splits, len(splits), y, weights, getattr(self, "class_weight", None), has_classes)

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
