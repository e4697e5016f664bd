"""From rows and settings to a `Predictor`: scaling, the kernel, and one problem for each pair of classes."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector
from svmqp.dispatch.driver import BatchAnswer, Driver
from svmqp.dispatch.recorded import Batch
from svmqp.engine.workspace import Workspace
from svmqp.errors import NotSeparableError
from svmqp.estimators.calibration import Calibration, stratified_folds
from svmqp.estimators.joining import joined
from svmqp.estimators.labels import Labels
from svmqp.estimators.nu import check_nu
from svmqp.estimators.pairs import Pairs, not_separable
from svmqp.estimators.solved import Solved, without_rows
from svmqp.estimators.solver import Solver, warn_once
from svmqp.estimators.spec import TrainingSpec, shared  # pickles also know the class by this module
from svmqp.kernels import Kernel
from svmqp.models.model import Model
from svmqp.models.predictor import Predictor
from svmqp.packing import Packs
from svmqp.problems import Problem
from svmqp.problems.registry import CLASSIFIERS
from svmqp.solution import Solution
from svmqp.validation import as_number


class TrainingResult(NamedTuple):
    predictor: Predictor
    solved: Solved

    @property
    def solutions(self) -> list[Solution]:
        return self.solved.solutions


def train(
    spec: TrainingSpec,
    X: Data,
    y: Any,
    solver: Solver | None = None,
    *,
    weights: Vector | None = None,
    class_weight: Any = None,
    starts: Sequence[Solution] = (),
    probability: int | Callable[[Labels], Index] | None = None,
    groups: Array | None = None,
) -> TrainingResult:
    """`probability` asks for sigmoids: it is the seed of their folds, or gives the folds. They get half of the time.

    Each of the `groups` stays in one of those folds. A ranking pairs only rows of one group.
    """
    solver, (X, kernel, scaling) = solver or Solver(), spec.prepare(X, weights)
    sigmoids, limit = None, solver.time_limit
    deadline = None if limit is None else time.time() + limit
    if spec.problem in CLASSIFIERS:
        labels = Labels.of(y, weights, class_weight)
        own = solver if probability is None or limit is None else replace(solver, time_limit=limit / 2)
        solved = _classify(spec, X, labels, kernel, own, starts)
        if probability is not None:
            folds = probability(labels) if callable(probability) else stratified_folds(labels, probability, groups)
            sigmoids = Calibration(spec, X, kernel, labels, solved, solver, folds, deadline).sigmoids()
        weights = np.where(labels.codes < 0, 0.0, labels.weights * labels.factors[labels.codes])
    else:
        grouping = {"groups": groups} if groups is not None and spec.problem == "ranking" else {}
        problem = spec.build(shared(X, kernel), y, kernel, weights, **grouping)
        model, batch, others = _solve_one(problem, solver, starts)
        state = Restatement(spec, None, problem.y, None if weights is None else problem.weights)
        solved = Solved.of(X, model, None, batch, others, state)
    warn_once(solved.others.values(), len(solved), solver.warning)
    settings = {name: _plain(value) for name, value in spec.parameters.items()}
    settings["weighted"] = weights is not None and bool((weights != 1).any())
    settings |= {"grouped": groups is not None} if spec.problem == "ranking" else {}
    predictor = Predictor(
        solved.model, spec.problem, scaling, certificates=solved.verdicts(), settings=settings, sigmoids=sigmoids
    )
    return TrainingResult(predictor, solved)


def _classify(
    spec: TrainingSpec, X: Data, labels: Labels, kernel: Kernel, solver: Solver, starts: Sequence[Solution]
) -> Solved:
    nu = as_number(spec.parameters["nu"], "nu", most=1) if spec.problem == "nu-svc" else None
    is_as_stated, state = nu is None or check_nu(nu, labels), Restatement(spec, labels)

    if len(labels.classes) == 2:
        try:
            model, batch, others = _solve_one(spec.build_pair(X, labels, kernel, (0, 1)), solver, starts)
        except NotSeparableError as error:
            raise not_separable(labels, (0, 1), error.witness) from None
        if labels.codes.min() < 0:
            model = replace(model, support=labels.rows((0, 1))[model.support], n_features=X.shape[1])
        return Solved.of(X, model, labels, batch, others, state)
    pairs = Pairs(spec.problem, spec.build_pair, X, labels, kernel, solver)
    batch, others = pairs.solve(starts, spec.build if is_as_stated else None)
    models = {place: solution.model for place, solution in others.items()}
    groups = 2 if nu is not None else int(spec.parameters.get("intercept", True))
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
        return self.spec.build_on(workspace, self.labels, workspace.kernel, pair, self.labels.rows(pair))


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
