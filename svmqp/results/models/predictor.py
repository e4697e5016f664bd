"""A model together with what it needs to take new data, as a model file holds it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp._stored import Stored
from svmqp.arrays import Array, Data, Vector, mean_row_length, squared_norms
from svmqp.errors import InvalidProblemError
from svmqp.kernels import Kernel
from svmqp.kernels.traits import SQUARES
from svmqp.resources import in_batches
from svmqp.results.models.all_in_one import AllInOne
from svmqp.results.models.encoding import Encoding
from svmqp.results.models.model import Model
from svmqp.results.models.multiclass import OneAgainstOne
from svmqp.results.models.probability import one_class_probabilities, probabilities
from svmqp.results.models.scaling import Scaling
from svmqp.status import Status
from svmqp.validation import as_rows, in_column_order

AnyModel = Model | OneAgainstOne | AllInOne


@dataclass(frozen=True)
class Verdict(Stored):
    """The certificate of one solve, and the solver that it judged.

    Attributes
    ----------
    status : Status
        As in the `Solution`.
    objective : float
        Likewise.
    primal, dual, gap, w_error : float
        As in its `Certificate`.
    backend, form : str
        As in its `Run`.
    """

    status: Status
    objective: float
    primal: float
    dual: float
    gap: float
    w_error: float
    backend: str
    form: str

    @classmethod
    def of(cls, solution: Any) -> "Verdict":
        """The record of a solve.

        Parameters
        ----------
        solution : Solution
            What the solve returned.

        Returns
        -------
        Verdict
        """
        bounds, run = solution.certificate, solution.run
        numbers = solution.objective, bounds.primal, bounds.dual, bounds.gap, bounds.w_error
        objective, primal, dual, gap, w_error = map(float, numbers)
        return cls(solution.status, objective, primal, dual, gap, w_error, run.backend, run.form)


@dataclass(frozen=True, eq=False, repr=False)
class Predictor(Stored):
    """A model as a file holds it. It takes rows as they were before any scaling.

    Attributes
    ----------
    model : Model, OneAgainstOne or AllInOne
        f, on the scaled rows. The second kind is for pairs of classes, and the third for a `MulticlassMargin`.
    problem : str
        Its name on the command line, such as "c-svc" or "epsilon-svr".
    scaling : Scaling or None
        The standardisation of the features.
    feature_names : tuple of str or None
        The names of the training columns.
    label : str or None
        The label column of the training file, as in a `Dataset`.
    first_index : int or None
        Where its indices started, likewise.
    certificates : tuple of Verdict
        One for each solve. LIBSVM's format has none.
    any_width : bool
        Whether columns past the model's are features that were 0 in training, and the columns that sparse rows lack are
        0, as in LIBSVM text.
    settings : mapping or None
        Those of the problem, where they are known.
    break_ties : bool
        Whether tied votes go to the class with the best decision values, and not to the first.
    sigmoids : array of shape (2, pairs) or None
        A and B for `predict_proba`: the class that a pair's f is positive for has 1 / (1 + exp(A·f + B)).
    residual_scale : float or None
        For a regression from `svm-train -b 1`, the scale of a Laplace distribution of its errors.
    encoding : Encoding or None
        The categories of the training columns, and what fills their gaps.
    density_marks : array of shape (10,) or None
        For one class from `svm-train -b 1`, the values of f at which `predict_proba` steps up by a tenth.
    classes : array or None
        The labels. None for a regression.
    kernel : Kernel
        That of the model.
    n_features : int
        The columns that it takes, before any `encoding`.
    """

    model: AnyModel
    problem: str
    scaling: Scaling | None = None
    feature_names: tuple[str, ...] | None = None
    label: str | None = None
    first_index: int | None = None
    certificates: tuple[Verdict, ...] = ()
    any_width: bool = False
    settings: Mapping[str, Any] | None = None
    break_ties: bool = False
    sigmoids: Array | None = None
    residual_scale: float | None = None
    encoding: Encoding | None = None
    density_marks: Vector | None = None

    @property
    def classes(self) -> Array | None:
        return self.model.classes

    @property
    def kernel(self) -> Kernel:
        return self.model.kernel

    @property
    def n_features(self) -> int:
        return self.model.n_features if self.encoding is None else len(self.encoding.categories)

    def decision_function(self, X: Any) -> Array:
        """f for each row.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            The rows; named columns are matched by name. For a precomputed kernel, their values against every training
            row.

        Returns
        -------
        array of shape (m,), (m, pairs) or (m, k)
            Positive for the second of two classes. With more, a column for each pair, positive for its first. A
            `MulticlassMargin` has a column for each class.

        Raises
        ------
        InvalidProblemError
            If X is not finite numbers in the model's columns.
        """
        return self._applied(lambda model, rows: model._decide(rows), X)

    def predict(self, X: Any) -> Array:
        """The label of each row, or f for a regression.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            The rows; named columns are matched by name. For a precomputed kernel, their values against every training
            row.

        Returns
        -------
        array of shape (m,)

        Raises
        ------
        InvalidProblemError
            If X is not finite numbers in the model's columns.
        """
        return self._applied(lambda model, rows: model._predict(rows, self.break_ties), X)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class. The likeliest is not always the one that `predict` gives.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            The rows; named columns are matched by name. For a precomputed kernel, their values against every training
            row.

        Returns
        -------
        array of shape (m, k)
            In the order of `classes`.

        Raises
        ------
        InvalidProblemError
            If the model was fitted without probabilities, or X is not finite numbers in its columns.
        """
        if not self._has_probabilities:
            raise InvalidProblemError("The model has no probabilities. Fit it with probability=True.")
        return self._applied(self._probabilities, X)

    @property
    def _has_probabilities(self) -> bool:
        return self.sigmoids is not None or self.density_marks is not None

    def _probabilities(self, model: Any, rows: Data) -> Array:
        if self.density_marks is not None:
            return one_class_probabilities(model._decide(rows), self.density_marks)
        sigmoids, k = np.asarray(self.sigmoids), len(model.classes)
        return in_batches(lambda part: probabilities(model._decide(part), sigmoids, k), rows, 6 * k * k)

    def __repr__(self) -> str:
        classes = f", {len(self.classes)} classes" if self.problem != "one-class" and self.classes is not None else ""
        sizes = f"{self.n_features} features, {len(self.model.support)} support vectors"
        return f"<Predictor {self.problem}{classes}, {self.kernel}, {sizes}>"

    def _applied(self, method: Callable[[Any, Data], Array], X: Any) -> Array:
        """`method` of the model and the scaled rows."""
        X = in_column_order(X, self.feature_names)
        X = X if self.encoding is None else self.encoding._of_table(X, self.feature_names)
        return self._applied_to_rows(method, as_rows(X, copy=False))

    def _applied_to_rows(self, method: Callable[[Any, Data], Array], rows: Data) -> Array:
        d = self.model.n_features
        if self.any_width and sparse.issparse(rows) and rows.shape[1] < d and not self.kernel.traits.takes_gram:
            rows.resize(rows.shape[0], d)
        if rows.shape[1] < d or (rows.shape[1] > d and not self.any_width):
            raise InvalidProblemError(f"X has {rows.shape[1]} columns, but the model takes {d}.")
        if self.scaling is None and rows.shape[1] == d:
            return method(self.model, rows)
        filled = d if self.scaling is not None and self.scaling.mean.any() else 0
        return in_batches(lambda part: method(*self._matched(part)), rows, 4 * (filled + mean_row_length(rows)))

    def _matched(self, rows: Data) -> tuple[AnyModel, Data]:
        """The scaled rows, and a model of their width."""
        d = self.model.n_features
        known = rows if rows.shape[1] == d else rows[:, :d]
        known = known if self.scaling is None else self.scaling.transform(known)
        if rows.shape[1] == d or not self.kernel.traits.is_radial:
            return self.model, known
        # Every support vector is 0 in the extra columns, so one column that is as far from 0 stands for them all.
        extra = rows[:, d:]
        distance = (
            np.sqrt(squared_norms(extra)) if self.kernel.traits.formula.pairing == SQUARES else abs(extra).sum(axis=1)
        )
        vectors = _with_column(self.model.vectors, np.zeros(len(self.model.support)))
        return replace(self.model, vectors=vectors, n_features=d + 1), _with_column(known, distance)


def _with_column(X: Data, column: Vector) -> Data:
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_array(column[:, None])], format="csr")
    return np.column_stack([X, column])
