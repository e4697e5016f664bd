"""From rows and settings to a `Predictor`: scaling, the kernel, and one problem for each pair of classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp.arrays import Data, Vector
from svmqp.dispatch.driver import solve_many
from svmqp.errors import InvalidProblemError
from svmqp.estimators.labels import Labels
from svmqp.estimators.nu import check_nu, feasible, widened
from svmqp.estimators.pairs import Pairs
from svmqp.estimators.solver import Solver, warn_once
from svmqp.kernels import Kernel
from svmqp.kernels.moments import column_moments
from svmqp.kernels.registry import is_precomputed, make_kernel
from svmqp.models.model import Model
from svmqp.models.multiclass import OneAgainstOne, Pair, pairs
from svmqp.models.predictor import Predictor, Verdict
from svmqp.models.scaling import Scaling
from svmqp.problems import Problem
from svmqp.problems.registry import CLASSIFIERS, make_problem
from svmqp.solution import Solution
from svmqp.validation import as_number, as_rows

MOST_FILLED = 2**25  # entries (256 MB) up to which sparse rows are made dense to be centred


class TrainingResult(NamedTuple):
    predictor: Predictor
    solutions: list[Solution]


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
        if len(rows) < X.shape[0]:
            X = kernel._take(X, rows, rows)
        y = labels.classes[labels.codes[rows]]
        if self.problem != "nu-svc":
            return self.build(X, y, kernel, labels.penalties(rows))
        nu, penalties = feasible(self.parameters["nu"], labels, pair)
        return self.build(X, y, kernel, penalties, nu=nu)

    def fit(
        self,
        X: Data,
        y: Any,
        solver: Solver | None = None,
        *,
        weights: Vector | None = None,
        class_weight: Any = None,
        starts: Sequence[Solution] = (),
    ) -> TrainingResult:
        solver, (X, kernel, scaling) = solver or Solver(), self.prepare(X, weights)
        model: Model | OneAgainstOne
        if self.problem in CLASSIFIERS:
            labels = Labels.of(y, weights, class_weight)
            model, solutions = self._classify(X, labels, kernel, solver, starts)
            weights = np.where(labels.codes < 0, 0.0, labels.penalties(np.arange(X.shape[0])))
        else:
            job = solver.job(self.build(X, y, kernel, weights), starts[0] if starts else None)
            solutions = list(solve_many([job], solver.backend))
            model = solutions[0].model
        warn_once(solutions, solver.warning)
        settings = {name: _plain(value) for name, value in self.parameters.items()}
        settings["weighted"] = weights is not None and bool((weights != 1).any())
        verdicts = tuple(map(Verdict.of, solutions))
        return TrainingResult(
            Predictor(model, self.problem, scaling, certificates=verdicts, settings=settings), solutions
        )

    def _classify(
        self, X: Data, labels: Labels, kernel: Kernel, solver: Solver, starts: Sequence[Solution]
    ) -> tuple[Model | OneAgainstOne, list[Solution]]:
        nu = as_number(self.parameters["nu"], "nu", most=1) if self.problem == "nu-svc" else None
        if nu is not None:
            check_nu(nu, labels)
        solutions = Pairs(self.problem, self.build_pair, X, labels, kernel, solver).solve(starts)
        models = [solution.model for solution in solutions]
        if nu is not None:
            models = [
                widened(model, nu, labels, pair) for model, pair in zip(models, pairs(len(labels.classes)), strict=True)
            ]
        return labels.join(models, X), solutions


def _plain(setting: Any) -> Any:
    """As JSON takes it, whichever kind of number it came as."""
    if isinstance(setting, bool | np.bool_):
        return bool(setting)
    return str(setting) if isinstance(setting, str) else float(setting)
