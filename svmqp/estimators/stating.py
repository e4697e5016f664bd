"""From an estimator to the problems that its `fit` solves."""

from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Data, Vector, frozen
from svmqp.problems import Problem
from svmqp.training.family import Family
from svmqp.training.fitting import family_of
from svmqp.training.spec import TrainingSpec
from svmqp.validation import as_rows


class FitInput(NamedTuple):
    """What to learn, and the data as they have been checked."""

    spec: TrainingSpec
    X: Data
    y: Any
    weights: Vector | None


class StatesProblems:
    def _statement(self, X: Any, y: Any, sample_weight: Any) -> FitInput:
        """It records the columns of X, as scikit-learn's checks do."""
        raise NotImplementedError

    def problem(self, X: Any, y: Any = None, sample_weight: Any = None) -> Problem | list[Problem]:
        """The problem that `fit` solves on this data, for `verify`, `compare`, `leave_one_out` and the like.

        Its rows are as the kernel sees them: standardised if the estimator does that, and for `LinearSVC` and
        `LinearSVR` with the constant feature last. An estimator that tunes must have been fitted.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n, d)
            As for `fit`.
        y : array of shape (n,), optional
            Likewise.
        sample_weight : float or array of shape (n,), optional
            Likewise.

        Returns
        -------
        Problem or list of Problem
            A list if the fit has several, in the order of `solutions_`.

        Raises
        ------
        ValueError
            If a parameter or the data is wrong.
        """
        other = object.__new__(type(self))  # so that this one stays as it was fitted
        vars(other).update(vars(self))
        spec, rows, y, weights = other._statement(X, y, sample_weight)
        rows, y = frozen(as_rows(rows, copy=True)), None if y is None else np.array(y)
        family = family_of(spec, rows, y, weights, getattr(self, "class_weight", None))[0]
        problems = [family.problem(spec, p, Family.workspace_for(family, p)) for p in range(family.count)]
        return problems if len(problems) > 1 else problems[0]
