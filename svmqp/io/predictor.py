"""A model together with what it needs to take new data, as a model file holds it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, Vector, squared_norms
from svmqp.errors import InvalidProblemError
from svmqp.io.multiclass import OneAgainstOne
from svmqp.io.scaling import Scaling
from svmqp.kernels import RBF, Kernel, Laplacian, Precomputed
from svmqp.model import Model
from svmqp.problems.validation import as_rows, column_names
from svmqp.solution import Solution, Status

CLASSIFIERS = ("c-svc", "nu-svc")
REGRESSIONS = ("epsilon-svr", "nu-svr")
PROBLEMS = (*CLASSIFIERS, "one-class", *REGRESSIONS)


@dataclass(frozen=True)
class Verdict:
    """The certificate of one solve, and the solver that it judged."""

    status: Status
    objective: float
    primal: float
    dual: float
    gap: float
    w_error: float
    backend: str
    form: str

    @classmethod
    def of(cls, solution: Solution) -> "Verdict":
        bounds, run = solution.certificate, solution.run
        numbers = solution.objective, bounds.primal, bounds.dual, bounds.gap, bounds.w_error
        objective, primal, dual, gap, w_error = map(float, numbers)
        return cls(solution.status, objective, primal, dual, gap, w_error, run.backend, run.form)


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    """Takes rows as they were before any scaling.

    `label` and `first_index` describe the training file, as in a `Dataset`. With `any_width`, columns past the model's
    are features that were 0 in training, and the columns that sparse rows lack are 0, as in LIBSVM text.
    """

    model: Model | OneAgainstOne
    problem: str
    scaling: Scaling | None = None
    feature_names: tuple[str, ...] | None = None
    label: str | None = None
    first_index: int | None = None
    certificates: tuple[Verdict, ...] = ()
    any_width: bool = False

    @property
    def classes(self) -> Array | None:
        return self.model.classes

    @property
    def kernel(self) -> Kernel:
        return self.model.kernel

    @property
    def n_features(self) -> int:
        return self.model.n_features

    def decision_function(self, X: Any) -> Array:
        """f for each row. For three or more classes rows × pairs, positive for the first class of the pair."""
        model, rows = self._matched(X)
        return model.decision_function(rows)

    def predict(self, X: Any) -> Array:
        model, rows = self._matched(X)
        return model.predict(rows)

    def __repr__(self) -> str:
        classes = f", {len(self.classes)} classes" if self.problem in CLASSIFIERS and self.classes is not None else ""
        sizes = f"{self.n_features} features, {len(self.model.support)} support vectors"
        return f"<Predictor {self.problem}{classes}, {self.kernel}, {sizes}>"

    def _matched(self, X: Any) -> tuple[Model | OneAgainstOne, Data]:
        """The scaled rows, and a model of their width."""
        rows, d = as_rows(self._in_order(X), copy=False), self.n_features
        if self.any_width and sparse.issparse(rows) and rows.shape[1] < d and not isinstance(self.kernel, Precomputed):
            rows.resize(rows.shape[0], d)
        if rows.shape[1] < d or (rows.shape[1] > d and not self.any_width):
            raise InvalidProblemError(f"X has {rows.shape[1]} columns, but the model takes {d}.")
        known = rows if rows.shape[1] == d else rows[:, :d]
        known = known if self.scaling is None else self.scaling.transform(known)
        if rows.shape[1] == d or not isinstance(self.kernel, RBF | Laplacian):
            return self.model, known
        # Every support vector is 0 in the extra columns, so one column that is as far from 0 stands for them all.
        extra = rows[:, d:]
        distance = np.sqrt(squared_norms(extra)) if isinstance(self.kernel, RBF) else abs(extra).sum(axis=1)
        vectors = _with_column(self.model.vectors, np.zeros(len(self.model.support)))
        return replace(self.model, vectors=vectors, n_features=d + 1), _with_column(known, distance)

    def _in_order(self, X: Any) -> Any:
        names = column_names(X)
        if not names or not self.feature_names or names == self.feature_names:
            return X
        if missing := [name for name in self.feature_names if name not in names]:
            raise InvalidProblemError(f"X lacks the column {missing[0]!r}, which the model was trained on.")
        return X[list(self.feature_names)]


def _with_column(X: Data, column: Vector) -> Data:
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_array(column[:, None])], format="csr")
    return np.column_stack([X, column])


def as_predictor(fitted: Any) -> Predictor:
    if isinstance(fitted, Solution):
        return replace(as_predictor(fitted.model), problem=_problem_of(fitted), certificates=(Verdict.of(fitted),))
    if isinstance(fitted, Model):
        problem = "epsilon-svr" if fitted.classes is None else "c-svc"
        return Predictor(replace(fitted, feature_names=None), problem, feature_names=fitted.feature_names)
    if isinstance(predictor := getattr(fitted, "predictor_", fitted), Predictor):
        return predictor
    raise InvalidProblemError(
        "The model must be a Solution, a Model, a Predictor or a fitted estimator from svmqp.estimators, "
        f"and this {type(fitted).__name__} is none of them."
    )


def _problem_of(solution: Solution) -> str:
    """Both regressions count as epsilon-svr: the tube that a ν-regression found gives the same model."""
    if solution.classes is None:
        return "epsilon-svr"
    if solution.position is None:
        return "one-class"
    return "c-svc" if solution.rho is None else "nu-svc"
