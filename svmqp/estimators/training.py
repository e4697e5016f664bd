"""From rows and settings to a `Predictor`: scaling, the kernel, and one problem for each pair of classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp.arrays import Data, Index, Vector
from svmqp.dispatch.driver import BatchAnswer, Driver
from svmqp.dispatch.recorded import Batch
from svmqp.engine.workspace import Workspace
from svmqp.errors import InvalidProblemError, NotSeparableError
from svmqp.estimators.joining import joined
from svmqp.estimators.labels import Labels
from svmqp.estimators.nu import check_nu, feasible, widened
from svmqp.estimators.pairs import Pairs, not_separable
from svmqp.estimators.solved import Solved, without_rows
from svmqp.estimators.solver import Solver, warn_once
from svmqp.kernels import Kernel
from svmqp.kernels.moments import column_moments
from svmqp.kernels.registry import is_precomputed, make_kernel
from svmqp.models.model import Model
from svmqp.models.multiclass import Pair
from svmqp.models.predictor import Predictor
from svmqp.models.scaling import Scaling
from svmqp.packing import Packs
from svmqp.problems import Problem
from svmqp.problems.base import check_kernel_fits
from svmqp.problems.registry import CLASSIFIERS, make_problem
from svmqp.solution import Solution
from svmqp.validation import as_number, as_rows

MOST_FILLED = 2**25  # entries (256 MB) up to which sparse rows are made dense to be centred


class TrainingResult(NamedTuple):
    predictor: Predictor
    solved: Solved

    @property
    def solutions(self) -> list[Solution]:
        return self.solved.solutions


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
        X = kernel._take(X, rows, rows) if len(rows) < X.shape[0] else X
        return self._build_on(_workspace(X, kernel), labels, kernel, pair, rows)

    def _build_on(self, X: Data, labels: Labels, kernel: Kernel, pair: Pair, rows: Index) -> Problem:
        """X has only the pair's rows."""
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
        **grouping: Any,
    ) -> TrainingResult:
        solver, (X, kernel, scaling) = solver or Solver(), self.prepare(X, weights)
        if self.problem in CLASSIFIERS:
            labels = Labels.of(y, weights, class_weight)
            solved = self._classify(X, labels, kernel, solver, starts)
            weights = np.where(labels.codes < 0, 0.0, labels.weights * labels.factors[labels.codes])
        else:
            problem = self.build(_workspace(X, kernel), y, kernel, weights, **grouping)
            model, batch, others = _solve_one(problem, solver, starts)
            state = Restatement(self, None, problem.y, None if weights is None else problem.weights)
            solved = Solved.of(X, model, None, batch, others, state)
        warn_once(solved.others.values(), len(solved), solver.warning)
        settings = {name: _plain(value) for name, value in self.parameters.items()}
        settings["weighted"] = weights is not None and bool((weights != 1).any())
        settings |= {"grouped": bool(grouping)} if self.problem == "ranking" else {}
        predictor = Predictor(solved.model, self.problem, scaling, certificates=solved.verdicts(), settings=settings)
        return TrainingResult(predictor, solved)

    def _classify(self, X: Data, labels: Labels, kernel: Kernel, solver: Solver, starts: Sequence[Solution]) -> Solved:
        nu = as_number(self.parameters["nu"], "nu", most=1) if self.problem == "nu-svc" else None
        is_as_stated, state = nu is None or check_nu(nu, labels), Restatement(self, labels)

        def final(model: Model, place: int) -> Model:
            return model if nu is None or is_as_stated else widened(model, nu, labels, labels.pair(place))

        if len(labels.classes) == 2:
            try:
                model, batch, others = _solve_one(self.build_pair(X, labels, kernel, (0, 1)), solver, starts)
            except NotSeparableError as error:
                raise not_separable(labels, (0, 1), error.witness) from None
            model = final(model, 0)
            if labels.codes.min() < 0:
                model = replace(model, support=labels.rows((0, 1))[model.support], n_features=X.shape[1])
            return Solved.of(X, model, labels, batch, others, state)
        pairs = Pairs(self.problem, self.build_pair, X, labels, kernel, solver)
        batch, others = pairs.solve(starts, self.build if is_as_stated else None)
        models = {place: final(solution.model, place) for place, solution in others.items()}
        groups = 2 if nu is not None else int(self.parameters.get("intercept", True))
        return Solved.of(X, joined(X, labels, kernel, batch, models, groups), labels, batch, others, state)


@dataclass(frozen=True, eq=False)
class Restatement(Packs):
    """States a problem of a fit again, by its number, on a workspace of its rows."""

    spec: TrainingSpec
    labels: Labels | None
    y: Vector | None = None
    weights: Vector | None = None

    def __call__(self, place: int, workspace: Workspace) -> Problem:
        if self.labels is None:
            return self.spec.build(workspace, self.y, workspace.kernel, self.weights)
        pair = self.labels.pair(place)
        return self.spec._build_on(workspace, self.labels, workspace.kernel, pair, self.labels.rows(pair))


def _workspace(X: Data, kernel: Kernel) -> Data | Workspace:
    """Prepared rows need no second check, and no copy, as the problem does not outlive the fit."""
    if kernel._is_opaque:
        return X
    check_kernel_fits(kernel, X)
    return Workspace(kernel, X)


def _solve_one(
    problem: Problem, solver: Solver, starts: Sequence[Solution]
) -> tuple[Model, Batch | None, dict[int, Solution]]:
    answer = Driver(solver.backend).answer(solver.job(problem, starts[0] if len(starts) == 1 else None))
    if isinstance(answer, BatchAnswer):
        return answer.batch.model(problem, answer.presolved), answer.batch, {}
    return answer.model, None, {0: without_rows(answer) if problem._is_plain else answer}


def _plain(setting: Any) -> Any:
    """As JSON takes it, whichever kind of number it came as."""
    if isinstance(setting, bool | np.bool_):
        return bool(setting)
    return str(setting) if isinstance(setting, str) else float(setting)
