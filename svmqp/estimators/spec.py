"""What to learn, and the problems that state it on some rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Data, Index, Vector
from svmqp.engine.workspace import Workspace
from svmqp.errors import InvalidProblemError
from svmqp.estimators.labels import Labels
from svmqp.estimators.nu import feasible
from svmqp.kernels import Kernel
from svmqp.kernels.moments import column_moments
from svmqp.kernels.registry import is_precomputed, kernel_parameters, make_kernel
from svmqp.models.multiclass import Pair
from svmqp.models.scaling import Scaling
from svmqp.problems import Problem
from svmqp.problems.base import check_kernel_fits
from svmqp.problems.registry import make_problem
from svmqp.validation import as_rows

MOST_FILLED = 2**25  # entries (256 MB) up to which sparse rows are made dense to be centred


@dataclass(frozen=True, eq=False)
class TrainingSpec:
    """What to learn, without the data. `parameters` go to the class of the problem."""

    problem: str = "c-svc"
    parameters: Mapping[str, Any] = field(default_factory=dict)
    standardize: bool = False
    kernel: Any = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0

    @property
    def has_statistics(self) -> bool:
        """Whether `prepare` takes a mean or a variance of the rows."""
        return self.standardize or (self.gamma == "scale" and "gamma" in kernel_parameters(self.kernel))

    def prepare(self, X: Data, weights: Vector | None = None) -> tuple[Data, Kernel, Scaling | None]:
        """The rows that the problem is stated on, its kernel, and the scaling between X and those rows."""
        if self.standardize and is_precomputed(self.kernel):
            raise InvalidProblemError("A precomputed kernel has no features to standardize.")
        if is_precomputed(self.kernel) and X.shape[0] != X.shape[1]:
            raise InvalidProblemError(f"With a precomputed kernel X must be the square Gram matrix, not {X.shape}.")
        rows = X if is_precomputed(self.kernel) else as_rows(X, copy=False)
        settings: dict[str, Any] = {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        kernel = make_kernel(self.kernel, rows, weights=weights, standardized=self.standardize, **settings)
        if not self.standardize:
            return rows, kernel, None
        mean, variance = column_moments(rows, weights)
        if sparse.issparse(rows) and rows.shape[0] * rows.shape[1] > MOST_FILLED and self._ignores_shifts(kernel):
            mean = np.zeros_like(mean)
        scaling = Scaling(mean, np.where(variance > 0, np.sqrt(variance), 1.0))
        return scaling.transform(rows), kernel, scaling

    def _ignores_shifts(self, kernel: Kernel) -> bool:
        has_intercept = self.problem != "one-class" and self.parameters.get("intercept", True)
        return kernel._is_radial or (kernel._is_linear and has_intercept)

    def build(self, X: Data, y: Any, kernel: Kernel, weights: Vector | None = None, **changes: Any) -> Problem:
        return make_problem(self.problem, X, y, kernel=kernel, weights=weights, **{**self.parameters, **changes})

    def build_pair(self, X: Data, labels: Labels, kernel: Kernel, pair: Pair) -> Problem:
        rows = labels.rows(pair)
        X = kernel._take(X, rows, rows) if len(rows) < X.shape[0] else X
        return self.build_on(shared(X, kernel), labels, kernel, pair, rows)

    def build_on(self, X: Data, labels: Labels, kernel: Kernel, pair: Pair, rows: Index) -> Problem:
        """X has only the pair's rows."""
        y = labels.classes[labels.codes[rows]]
        if self.problem != "nu-svc":
            return self.build(X, y, kernel, labels.penalties(rows))
        nu, penalties = feasible(self.parameters["nu"], labels, pair)
        return self.build(X, y, kernel, penalties, nu=nu)


def shared(X: Data, kernel: Kernel) -> Data | Workspace:
    """Prepared rows need no second check, and no copy, as the problem does not outlive the fit."""
    if kernel._is_opaque:
        return X
    check_kernel_fits(kernel, X)
    return Workspace(kernel, X)
