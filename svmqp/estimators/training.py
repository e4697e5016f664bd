"""From rows and settings to a `Predictor`: scaling, the kernel, and one problem for each pair of classes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp.arrays import Data, Vector
from svmqp.errors import InvalidProblemError, NotSeparableError
from svmqp.estimators.labels import Labels, check_nu
from svmqp.estimators.solver import Solver
from svmqp.io.multiclass import OneAgainstOne, pairs
from svmqp.io.predictor import CLASSIFIERS, Predictor, Verdict
from svmqp.io.scaling import Scaling
from svmqp.kernels.functions import Kernel, Linear, Precomputed, Radial
from svmqp.kernels.moments import column_moments
from svmqp.kernels.named import is_precomputed, make_kernel
from svmqp.model import Model
from svmqp.problems import EpsilonRegression, NuMargin, NuRegression, OneClass, Problem, SoftMargin
from svmqp.problems.validation import as_number, as_rows
from svmqp.solution import Solution

KINDS: dict[str, Callable[..., Problem]] = {
    "c-svc": SoftMargin,
    "nu-svc": NuMargin,
    "epsilon-svr": EpsilonRegression,
    "nu-svr": NuRegression,
    "one-class": lambda X, y, **settings: OneClass(X, **settings),
}
SHOWN = 8  # rows of a witness in a message
MOST_FILLED = 2**25  # entries (256 MB) up to which sparse rows are made dense to be centred


class Fit(NamedTuple):
    predictor: Predictor
    solutions: list[Solution]


@dataclass(frozen=True, eq=False)
class Recipe:
    """What to learn, without the data. `parameters` go to the class of the problem."""

    problem: str = "c-svc"
    parameters: Mapping[str, Any] = field(default_factory=dict)
    standardize: bool = False
    kernel: Any = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0

    def prepare(self, X: Data, weights: Vector | None = None) -> tuple[Data, Kernel, Scaling | None]:
        """The rows that the problem is stated on, its kernel, and the scaling between X and those rows."""
        if self.standardize and is_precomputed(self.kernel):
            raise InvalidProblemError("A precomputed kernel has no features to standardize.")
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
        return isinstance(kernel, Radial) or (isinstance(kernel, Linear) and has_intercept)

    def build(self, X: Data, y: Any, kernel: Kernel, weights: Vector | None = None, **changes: Any) -> Problem:
        return KINDS[self.problem](X, y, kernel=kernel, weights=weights, **{**self.parameters, **changes})

    def build_pair(self, X: Data, labels: Labels, kernel: Kernel, pair: tuple[int, int]) -> Problem:
        rows = labels.rows(pair)
        if len(rows) < X.shape[0]:
            X = X[np.ix_(rows, rows)] if isinstance(kernel, Precomputed) else X[rows]
        y, penalties = labels.classes[labels.codes[rows]], labels.penalties(rows)
        if self.problem != "nu-svc":
            return self.build(X, y, kernel, penalties)
        # Class weights raise the bounds of the heavier class and leave Σα alone, so they never make ν infeasible.
        # A bound above the total weight is never reached, and would only multiply the rounding in the certificate.
        total = labels.weights[rows].sum()
        penalties = np.minimum(penalties / labels.factors[list(pair)].min(), total)
        return self.build(X, y, kernel, penalties, nu=self.parameters["nu"] * (total / penalties.sum()))

    def fit(
        self,
        X: Data,
        y: Any,
        solver: Solver | None = None,
        *,
        weights: Vector | None = None,
        class_weight: Any = None,
        starts: Sequence[Solution] = (),
    ) -> Fit:
        solver, (X, kernel, scaling) = solver or Solver(), self.prepare(X, weights)
        model: Model | OneAgainstOne
        if self.problem in CLASSIFIERS:
            labels = Labels.of(y, weights, class_weight)
            solutions = self._solve_pairs(X, labels, kernel, solver, starts)
            model = labels.join([solution.model for solution in solutions], X)
        else:
            solutions = solver.solve_all([partial(nullcontext, self.build(X, y, kernel, weights))], starts)
            model = solutions[0].model
        return Fit(Predictor(model, self.problem, scaling, certificates=tuple(map(Verdict.of, solutions))), solutions)

    def _solve_pairs(
        self, X: Data, labels: Labels, kernel: Kernel, solver: Solver, starts: Sequence[Solution]
    ) -> list[Solution]:
        if isinstance(kernel, Precomputed) and X.shape[0] != X.shape[1]:
            raise InvalidProblemError(f"With a precomputed kernel X must be the square Gram matrix, not {X.shape}.")
        if self.problem == "nu-svc":
            check_nu(as_number(self.parameters["nu"], "nu", most=1), labels)
        ends = pairs(len(labels.classes))
        return solver.solve_all([partial(self._pair, X, labels, kernel, pair) for pair in ends], starts)

    @contextmanager
    def _pair(self, X: Data, labels: Labels, kernel: Kernel, pair: tuple[int, int]) -> Iterator[Problem]:
        """The problem of one pair. A witness that comes out of its solve is put in terms of all the rows."""
        try:
            yield self.build_pair(X, labels, kernel, pair)
        except NotSeparableError as error:
            weights, (first, second) = np.zeros(X.shape[0]), labels.classes[list(pair)].tolist()
            weights[labels.rows(pair)] = error.witness.weights
            rows = ", ".join(map(str, np.flatnonzero(weights)[:SHOWN])) + ", …" * bool(np.count_nonzero(weights) > SHOWN)
            raise NotSeparableError(
                f"No hard margin separates the classes {first!r} and {second!r}: their convex hulls meet "
                f"(rows {rows}). Use a finite C.",
                replace(error.witness, weights=weights),
            ) from None
