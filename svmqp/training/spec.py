"""What to learn, and the problems that state it on some rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from svmqp.arrays import Data, Vector
from svmqp.errors import InvalidProblemError
from svmqp.kernels import Kernel
from svmqp.kernels.moments import column_moments
from svmqp.kernels.registry import is_precomputed, kernel_parameters, make_kernel
from svmqp.problems import Problem
from svmqp.problems.constraints import PENALTIES
from svmqp.problems.margins import MarginTerms, NuTerms, SoftTerms
from svmqp.problems.registry import ALL_IN_ONE, make_problem
from svmqp.results.models.multiclass import Pair
from svmqp.results.models.scaling import Scaling
from svmqp.training.labels import Labels
from svmqp.training.nu import feasible
from svmqp.validation import as_rows

MOST_FILLED = 2**25  # entries (256 MB) up to which sparse rows are made dense to be centred


@dataclass(frozen=True, eq=False)
class TrainingSpec:
    """What to learn, without the data. `parameters` go to the class of the problem.

    LIBLINEAR's problems have each class against the rest, and a `constant` last feature in place of an intercept.
    """

    problem: str = "c-svc"
    parameters: Mapping[str, Any] = field(default_factory=dict)
    standardize: bool = False
    kernel: Any = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    is_against_rest: bool = False
    constant: float | None = None
    indefinite: str = "error"  # for the kernel "poly"

    @property
    def has_statistics(self) -> bool:
        """Whether `prepare` takes a mean or a variance of the rows."""
        return self.standardize or (self.gamma == "scale" and "gamma" in kernel_parameters(self.kernel))

    @property
    def may_be_indefinite(self) -> bool:
        if isinstance(self.kernel, str):
            is_shifted = self.kernel == "poly" and self.coef0 < 0
            return self.kernel == "sigmoid" or (is_shifted and self.indefinite == "stationary")
        return not getattr(self.kernel, "convex", True) or getattr(self.kernel, "indefinite", "") == "stationary"

    @property
    def margin(self) -> MarginTerms:
        """Of a classifier of two classes."""
        own = {name: value for name, value in self.parameters.items() if name not in PENALTIES}
        return (NuTerms if self.problem == "nu-svc" else SoftTerms)(**own)

    @property
    def is_by_rows(self) -> bool:
        """Whether each term of its problems belongs to one row, and ½‖w‖² is the only penalty."""
        has_penalties = any(self.parameters.get(name, default) != default for name, default in PENALTIES.items())
        return not has_penalties and self.problem not in (*ALL_IN_ONE, "ranking")

    def at(self, **parameters: Any) -> Self:
        return replace(self, parameters={**self.parameters, **parameters})

    def prepare(self, X: Data, weights: Vector | None = None) -> tuple[Data, Kernel, Scaling | None]:
        """The rows that the problem is stated on, its kernel, and the scaling between X and those rows."""
        if self.standardize and is_precomputed(self.kernel):
            raise InvalidProblemError("A precomputed kernel has no features to standardize.")
        if is_precomputed(self.kernel) and X.shape[0] != X.shape[1]:
            raise InvalidProblemError(f"With a precomputed kernel X must be the square Gram matrix, not {X.shape}.")
        rows = as_rows(X, copy=False)
        if self.constant is not None:
            rows = _with_constant(rows, self.constant)
        settings: dict[str, Any] = {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        kernel = make_kernel(self.kernel, rows, weights=weights, standardized=self.standardize, **settings)
        if self.kernel == "poly" and self.coef0 < 0:
            kernel = replace(kernel, indefinite=self.indefinite)  # type: ignore[type-var]
        if not self.standardize:
            return rows, kernel, None
        mean, variance = column_moments(rows, weights)
        if sparse.issparse(rows) and rows.shape[0] * rows.shape[1] > MOST_FILLED and self._ignores_shifts(kernel):
            mean = np.zeros_like(mean)
        scaling = Scaling(mean, np.where(variance > 0, np.sqrt(variance), 1.0))
        return scaling.transform(rows), kernel, scaling

    def _ignores_shifts(self, kernel: Kernel) -> bool:
        has_intercept = self.problem not in ("one-class", *ALL_IN_ONE) and self.parameters.get("intercept", True)
        return kernel.traits.ignores_shifts(has_intercept)

    def build(self, X: Data, y: Any, kernel: Kernel, weights: Vector | None = None, **changes: Any) -> Problem:
        return make_problem(self.problem, X, y, kernel=kernel, weights=weights, **{**self.parameters, **changes})

    def build_pair(self, X: Data, labels: Labels, pair: Pair) -> Problem:
        """X is a workspace of only the pair's rows."""
        y = labels.classes[labels.codes[rows := labels.rows(pair)]]
        if self.problem != "nu-svc":
            return self.build(X, y, X.kernel, labels.penalties(rows))
        nu, penalties = feasible(self.parameters["nu"], labels, pair)
        return self.build(X, y, X.kernel, penalties, nu=nu)


def _with_constant(X: Data, value: float) -> Data:
    column = np.full((X.shape[0], 1), value)
    return sparse.hstack([X, sparse.csr_array(column)], "csr") if sparse.issparse(X) else np.hstack([X, column])
